"""Works out a text file's encoding: a byte-order mark, then UTF-8, then a guess that is always named."""

import codecs
import re
from collections import Counter

from .report import Report, TableError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_SAMPLE_BYTES = 1 << 16
_ONE_BYTE = ["cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp874", "koi8_r", "cp850", "mac_roman"]
# The first bytes of each script's everyday characters. Statistics fail on the few words of a short table; this does
# not. Korean's range lies inside Chinese's, so it comes first.
_EVERYDAY_LEADS = {
    "cp932": range(0x81, 0x99),
    "cp949": range(0xB0, 0xC9),
    "gb18030": [0xA1, 0xA3, *range(0xB0, 0xD8)],
    "euc_jp": [0xA1, 0xA4, 0xA5, *range(0xB0, 0xD0)],
    "cp950": range(0xA1, 0xC7),
}
_KANA = re.compile(r"[ぁ-ヶ]{2}")
_HALF_WIDTH = re.compile(r"[｡-ﾟ]")
# Read as cp1252, Czech or Turkish shows only ordinary letters, but in a mix that no Western language has.
_ALPHABETS = {
    "cp1252": ["àâçéèêëîïôùûüœ", "äöüßé", "áéíñóúüº", "áàâãçéêíóôõúº", "àèéìòù", "æøåé", "áðéíóúýþæö", "õäöåüšž"],
    "cp1250": ["áäčďéěíĺľňóôŕřšťúůýž", "ąćęłńóśźż", "áéíóöőúüű", "čćđšž", "ăâîşţ"],
    "cp1254": ["âçğıİîöşûü"],
    "cp1257": ["ąčęėįšųūž", "āčēģīķļņšūž"],
}
# How cp1252 shows the é, è, ä, ü, á, à, ç and ê of old Mac exports: inside a word, where no capital or symbol belongs.
_MAC_ACCENTS = re.compile(r"[a-z][ŽŠŸ‡ˆ\x8d\x8f\x90](?![@-`])")
_SELDOM_WESTERN = re.compile(r"[šžýþð³¹º¿õ\x8d\x9d]", re.IGNORECASE)
# What Western text does not hold: runs of accented letters, or a symbol inside a word.
_NOT_WESTERN = re.compile(r"[^\x00-\x7f]{3}|[\x81\x8d\x8f\x90\x9dƒ]|[A-Za-z][£¥¦¨¯³¹¼½¾¿ˆ˜‚„†‡‰‹][a-z]")
_BEYOND_ASCII = re.compile(r"[^\x00-\x7f]")
_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x19]")
_WESTERN = "".join(bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(256))


def is_plain_utf8(start: bytes) -> bool:
    """Whether the start of a file is UTF-8 text. It may end in the middle of a character."""
    try:
        codecs.getincrementaldecoder("utf-8")().decode(start)
    except UnicodeDecodeError:
        return False
    return b"\0" not in start


def decode(content: bytes, name: str, given: str | None, report: Report) -> tuple[str, str]:
    """The text, and the encoding that it was read in."""
    encoding = given or _marked(content)
    if encoding:
        text = _decode_as(content, encoding, name, report)
        if not given:
            report.note(f"encoding {encoding}")
    else:
        text, encoding = _decode_unmarked(content, name, report)
    start = text[:_SAMPLE_BYTES].rstrip("\0")
    if len(_CONTROLS.findall(start)) > 4 + len(start) / 50:
        raise TableError(f"{name} is binary data, not text or a table: it may be encrypted, damaged or mislabelled.")
    return text.lstrip("\ufeff").rstrip("\x1a").replace("\0", ""), encoding


def _marked(content: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if content.startswith(mark):
            return encoding
    start = content[:1024]
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 8 and min(even, odd) < max(even, odd) / 8:
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _decode_as(content: bytes, encoding: str, name: str, report: Report) -> str:
    decoder = codecs.getincrementaldecoder(encoding)()
    try:
        text = decoder.decode(content)
    except UnicodeError:
        raise TableError(f"{name} is not valid {encoding}. Leave encoding out, or give another.") from None
    if decoder.getstate()[0]:
        report.doubt("the file ends inside a character, so it is truncated", fix="upload it again")
    return text


def _decode_unmarked(content: bytes, name: str, report: Report) -> tuple[str, str]:
    try:
        return content.decode(), "utf-8-sig" if content.startswith(codecs.BOM_UTF8) else "utf-8"
    except UnicodeDecodeError as error:
        if error.reason == "unexpected end of data" and not content[: error.start].isascii():
            return _decode_as(content, "utf-8", name, report), "utf-8"
        at = content.rfind(b"\n", 0, error.start) + 1
    sample = content[max(0, at - _SAMPLE_BYTES) : at + _SAMPLE_BYTES]
    sample = b"\n".join(line for line in sample.splitlines() if not line.isascii())
    if _is_partly_utf8(sample):
        report.doubt("UTF-8 mixed with other bytes, which were read as cp1252", fix="check accented text")
        escaped = content.decode(errors="surrogateescape")
        return escaped.translate({0xDC00 + byte: _WESTERN[byte] for byte in range(128, 256)}), "cp1252"
    encoding = _guess(sample)
    text = content.decode(encoding, "replace")
    word = re.search(r"\w{0,12}[^\x00-\x7f]\w{0,12}", sample.decode(encoding, "replace"))
    report.note(f"encoding guessed as {encoding}", example=word[0] if word else "", fix="else give encoding=")
    if "\ufffd" in text:
        report.doubt(f"some bytes are not valid {encoding} and became \ufffd", fix="give encoding=")
    return text, encoding


def _is_partly_utf8(sample: bytes) -> bool:
    lines = sample.splitlines()
    characters = _BEYOND_ASCII.findall(sample.decode(errors="replace"))
    mostly = len(characters) > max(2 * characters.count("\ufffd"), 4)
    return mostly or sum(is_plain_utf8(line + b"\n") for line in lines) * 3 > len(lines)


def _guess(sample: bytes) -> str:
    western = "".join(_WESTERN[byte] for byte in sample)
    beyond = len(_BEYOND_ASCII.findall(western))
    if len(_MAC_ACCENTS.findall(western)) * 3 > beyond and not re.search(r"[^\x00-\x7f]{3}", western):
        return "mac_roman"
    if _SELDOM_WESTERN.search(western) and (encoding := _by_alphabet(sample)):
        return encoding
    if len(_NOT_WESTERN.findall(western)) * 20 <= beyond:
        return "cp1252"
    shares = {encoding: _everyday_share(sample, encoding) for encoding in _EVERYDAY_LEADS}
    best = max(shares, key=shares.__getitem__)
    if shares[best] >= 0.8:
        return best
    import charset_normalizer

    words = b" ".join(re.findall(rb"[A-Za-z]{0,20}[\x80-\xff][A-Za-z\x80-\xff]*", sample))
    match = charset_normalizer.from_bytes(words, cp_isolation=[*_ONE_BYTE, *_EVERYDAY_LEADS]).best()
    return match.encoding if match else "cp1252"


def _by_alphabet(sample: bytes) -> str | None:
    """The encoding in which the accented letters are one language's, when in cp1252 they are not."""
    in_words = b"".join(re.findall(rb"(?<=[A-Za-z])[\x80-\xff]|[\x80-\xff](?=[A-Za-z])", sample))
    in_words = in_words.translate(None, "„“”‘’–—…°".encode("cp1252") + b"\xa0")
    if len(set(in_words)) < 4:
        return None
    shares = {}
    for encoding, alphabets in _ALPHABETS.items():
        letters = Counter(in_words.decode(encoding, "replace"))
        shares[encoding] = max(sum(letters[one] for one in {*own, *own.upper()}) for own in alphabets) / len(in_words)
    best = max(shares, key=shares.__getitem__)
    return best if shares[best] >= 0.97 and shares["cp1252"] < 0.9 else None


def _everyday_share(sample: bytes, encoding: str) -> float:
    text = sample.decode(encoding, "replace")
    # Half-width kana are one byte each, like any alphabet's letters, so only other kana vouch for them.
    characters = _BEYOND_ASCII.findall(_HALF_WIDTH.sub("", text) if _KANA.search(text) else text)
    coded = [character.encode(encoding, "replace") for character in characters]
    lowest_trail = 0x40 if encoding in ("cp932", "cp950") else 0xA1
    everyday = [len(code) == 2 and code[0] in _EVERYDAY_LEADS[encoding] and code[1] >= lowest_trail for code in coded]
    return (sum(everyday) - 5 * characters.count("\ufffd")) / max(len(coded), 1)
