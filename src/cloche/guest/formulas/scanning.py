"""Finds the text in a file that starts with "=", as hashes that outlast trimming, a change of case and quoting."""

import contextlib
import hashlib
import io
import re
from collections.abc import Iterator
from typing import IO, Any

from cloche.guest.formulas.binary import READERS

MAX_COMPARED_CHARS = 64
_TAIL_CHARS = 512
_HEAD_BYTES = 512
_CHUNK_BYTES = 4 << 20
_ZIP, _GZIP, _XZ, _ZSTD = b"PK\x03\x04", b"\x1f\x8b", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"
_BZIP2 = re.compile(rb"BZh\d1AY")
# 7-Zip, Avro, DuckDB, ORC and SPSS pack their text, and no reader here unpacks it.
_UNSEARCHABLE = re.compile(rb"7z\xbc\xaf|Obj\x01|.{8}DUCK.\0|ORC.{0,64}\0|\$FL[23]@", re.DOTALL)
_IMAGES = (b"\x89PNG", b"\xff\xd8\xff", b"GIF87a", b"GIF89a", b"II*\0", b"MM\0*")
_CODE = (".py", ".ipynb")  # a formula in an uploaded script is one that code wrote

# Go's and Java's JSON writers spell "=" as an escape, and so do some that write HTML.
_SPELLED = re.compile(r"\\u003[dD]|&#0*61;|&#[xX]0*3[dD];")
_START = re.compile(r"""=(?:(?<![^\s,;|>"'\[{~^#\ufeff\0-\x1f]=)|(?<=\\[nrt]=))""")
_START_IN_SHEET = re.compile(r"<(?:\w+:)?[tv](?: [^<>]*)?>\s*(?==)")  # and never in <f>, which holds a real formula
_BETWEEN_RUNS = re.compile(r"</(?:\w+:)?t></(?:\w+:)?r><(?:\w+:)?r[ >].{0,2000}?<(?:\w+:)?t(?: [^<>]*)?>", re.DOTALL)
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|[nrt])")
_END = re.compile(r"[,;|<\]}~#\0-\x1f]| |\Z")
_IGNORED = re.compile(r"""[^!-~]|["'\\]""")


def keys_of_text(text: str) -> Iterator[str]:
    """A string is uploaded text if one of these is among a file's keys."""
    text = _first_line(text[:_TAIL_CHARS])
    yield _key(text)
    # Code may have put words after a whole cell: name + " (copy)".
    yield from (_key(text[: space.start()], whole=True) for space in re.finditer(" ", text))


def keys_in(file: IO[bytes], name: str) -> Iterator[str]:
    """The file's dialect is not known, so each place where a value could end gives a key.

    Raises if the file's text cannot be known.
    """
    for tail in _tails(file, name):
        tail = _first_line(tail)
        for end in _END.finditer(tail):
            value = _reduced(tail[: end.start()])
            if len(value) >= MAX_COMPARED_CHARS:
                yield _key(value)
                break
            if value.strip("=") or not tail[: end.start()].isascii():
                yield _key(value)
                if end[0] != " " and value.count("(") == value.count(")"):
                    yield _key(value, whole=True)


def is_plainly_free(file: IO[bytes]) -> bool:
    """True for a picture, and for text with no "=" however spelled. That is quick to see even in a large file."""
    head = file.read(_HEAD_BYTES)
    if head.startswith(tuple(READERS)) or _is_archive(head) or _UNSEARCHABLE.match(head):
        return False
    return _is_picture(head) or not any(map(_may_hold_sign, _chunks(file)))


def _is_archive(head: bytes) -> bool:
    return head.startswith((_ZIP, _GZIP, _XZ, _ZSTD)) or bool(_BZIP2.match(head)) or head[257:262] == b"ustar"


def _is_picture(head: bytes) -> bool:
    return head.startswith(_IMAGES) or (head.startswith(b"RIFF") and head[8:12] == b"WEBP")


def _may_hold_sign(chunk: bytes) -> bool:
    return b"=" in chunk or (b"\\" in chunk and b"\\u003" in chunk) or (b"&" in chunk and b"&#" in chunk)


def _key(text: str, *, whole: bool = False) -> str:
    return hashlib.blake2b(_reduced(text)[:MAX_COMPARED_CHARS].encode() + b"\n" * whole, digest_size=8).hexdigest()


def _reduced(text: str) -> str:
    """Without whatever an encoding, a dialect's quoting or ordinary cleaning may change."""
    return _IGNORED.sub("", text).lower()


def _first_line(text: str) -> str:
    """With JSON's and XML's escapes undone. Line breaks straight after the sign do not count."""
    import html

    text = html.unescape(_ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else "\n", text))
    return re.split(r"[\r\n\t]", "=" + text[1:].lstrip(), maxsplit=1)[0]


def _tails(file: IO[bytes], name: str) -> Iterator[str]:
    """What follows each "=" that may start a value, with the sign."""
    head = file.read(_HEAD_BYTES)
    file.seek(0)
    if _is_picture(head) or name.endswith(_CODE):
        return
    if _UNSEARCHABLE.match(head):
        raise ValueError(f"{name} cannot be searched")
    if _is_archive(head):
        for member, member_name in _members(file, name, head):
            yield from _tails(member, member_name)
        return
    read = next((read for start, read in READERS.items() if head.startswith(start)), _texts)
    start = _START_IN_SHEET if name.startswith("xl/") and read is _texts else _START
    for text in read(file):
        if name.startswith(("xl/", "word/", "ppt/")):
            text = _BETWEEN_RUNS.sub("", text)
        text = _SPELLED.sub("=", text)
        for found in start.finditer(text):
            at = text.index("=", found.end() - 1)
            yield text[at : at + _TAIL_CHARS]


def _members(file: IO[bytes], name: str, head: bytes) -> Iterator[tuple[Any, str]]:
    """The gate has already bounded their depth and size."""
    import bz2
    import gzip
    import lzma
    import tarfile
    import zipfile

    if head.startswith(_GZIP):
        yield gzip.GzipFile(fileobj=file), name.removesuffix(".gz")
    elif _BZIP2.match(head):
        yield bz2.BZ2File(file), name.removesuffix(".bz2")
    elif head.startswith(_XZ):
        with lzma.open(file) as unpacked:
            yield unpacked, name.removesuffix(".xz")
    elif head.startswith(_ZSTD):
        import pyarrow as pa

        # Its stream cannot seek, so the whole is held.
        yield io.BytesIO(pa.input_stream(pa.py_buffer(file.read()), "zstd").read()), name.removesuffix(".zst")
    elif head.startswith(_ZIP):
        with zipfile.ZipFile(file) as archive:
            for member in archive.namelist():
                with archive.open(member) as content:
                    yield content, member
    else:
        with tarfile.open(fileobj=file) as packed:
            yield from ((packed.extractfile(each), each.name) for each in packed if each.isfile())


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    """The file in overlapping chunks, so that the text after each "=" is whole in at least one."""
    file.seek(0)
    chunk = b""
    while more := file.read(_CHUNK_BYTES):
        chunk = chunk[-8 * _TAIL_CHARS :] + more
        yield chunk


def _texts(file: IO[bytes]) -> Iterator[str]:
    for chunk in filter(_may_hold_sign, _chunks(file)):
        text = chunk.decode(errors="replace")
        if "\0" in text or "\ufffd" in text[4:-4]:
            from cloche.guest.tables.encoding import decode
            from cloche.guest.tables.report import Report, TableError

            with contextlib.suppress(TableError):  # a document's binary part, such as a font
                text = decode(chunk, "", None, Report())[0]
        yield text
