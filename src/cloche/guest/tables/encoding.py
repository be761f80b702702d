"""Turns a file's bytes into text, and names the encoding unless it is UTF-8. chardet does the guessing."""

import contextlib
import re

from .report import Doubt, Report, TableError

# What programs save today. Offered every encoding that it knows, chardet misread twice as many short files.
_CANDIDATES = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874", "koi8-r", "mac-roman"),
    *("cp932", "cp949", "gb18030", "euc-jp", "big5"),
)
_SAMPLE_BYTES = 1 << 18
_SURE = 0.1
# How an 8-bit encoding shows the UTF-8 for an accented letter or a curly quote.
_GARBLED_UTF8 = re.compile("[ÃĂ][\xa0-\xbf]|â€")


def decode(content: bytes, name: str, given: str | None, report: Report) -> tuple[str, str]:
    """The text, and the encoding that it was read in."""
    if given:
        try:
            return _trimmed(content.decode(given)), given
        except UnicodeError:
            raise TableError(f"{name} is not valid {given}. Leave encoding out, or give another.") from None
    # UTF-8 needs no guess, and so does not wait for chardet to load. Zero bytes may pad the end of a file.
    with contextlib.suppress(UnicodeDecodeError):
        if "\0" not in (text := content.decode().rstrip("\0"))[:_SAMPLE_BYTES]:
            return _trimmed(text), "utf-8-sig" if text.startswith("\ufeff") else "utf-8"
    return _guessed(content, name, report)


def _guessed(content: bytes, name: str, report: Report) -> tuple[str, str]:
    import chardet

    # Plain ASCII tells nothing, so the sample starts just before the first other byte, on a character's boundary.
    first = re.search(rb"[\0\x80-\xff]", content)
    start = first.start() // 256 * 256 if first else 0
    sample = content[start : start + _SAMPLE_BYTES]
    guess = chardet.detect(sample, include_encodings=_CANDIDATES, compat_names=False)
    if not (encoding := guess["encoding"]):
        raise TableError(f"{name} is binary data, not text or a table: it may be encrypted, damaged or mislabelled.")
    text, seen = content.decode(encoding, "replace"), sample.decode(encoding, "replace")
    word = re.search(r"\w{0,12}[^\x00-\x7f]\w{0,12}", seen)
    # Most such files are in Windows-1252, so a weak guess is worth a doubt when it reads the file another way.
    weak = guess["confidence"] < _SURE and text != content.decode("cp1252", "replace")
    say = report.doubt if weak else report.note
    say(f"encoding guessed as {encoding}", example=word[0] if word else "", fix="else give encoding=")
    if "\ufffd" in text or _GARBLED_UTF8.search(seen):
        fix = "read_table(open(path, errors='replace')) reads what is UTF-8"
        report.doubt(
            f"some bytes are not {encoding}: the file mixes encodings or is truncated", fix=fix, kind=Doubt.VALUES
        )
    return _trimmed(text), encoding


def _trimmed(text: str) -> str:
    return text.lstrip("\ufeff").rstrip("\x1a").replace("\0", "")
