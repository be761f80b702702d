"""Decides what a file is, and holds it and all that it contains to the allowlist. What is not recognised is refused."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import IO

from cloche.core.policy import Policy
from cloche.guard.files.formats import compound, datasets, images, pdfs, programs, tars, text, zips
from cloche.guard.files.formats.allowance import MAX_DEPTH, Allowance
from cloche.guard.files.formats.content import Extent, Malformed, Stream
from cloche.guard.files.formats.faults import Fault, Rejected, disallowed, macros, overlong, truncated
from cloche.guard.files.formats.kinds import IMAGES, OFFICE, Kind, claimed_kind, fits_name, suffix_of
from cloche.guard.files.formats.members import is_desktop_litter

Scan = Callable[[Iterable[bytes]], None]
"""Reads all of some text, and may raise `Rejected`."""

_SIGNATURES = {
    Kind.PNG: rb"\x89PNG\r\n\x1a\n",
    Kind.JPEG: rb"\xff\xd8\xff",
    Kind.WEBP: rb"RIFF....WEBPVP8",
    Kind.TIFF: rb"II[*+]\0|MM\0[*+]",
    Kind.PDF: rb"(?:\xef\xbb\xbf)?\s{0,8}%PDF-\d\.\d",
    Kind.ARROW: rb"ARROW1\0\0|FEA1\0\0\0\0|\xff\xff\xff\xff...\0.\0\0\0",
    Kind.NUMPY: rb"\x93NUMPY",
    Kind.SQLITE: rb"SQLite format 3\0",
    Kind.XLS: rb"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
    Kind.ZIP: rb"PK\x03\x04|PK\x05\x06",
    Kind.GZIP: rb"\x1f\x8b\x08",
}
# A table's header could start with these, so they count only in what is not text.
_WEAK_SIGNATURES = {Kind.GIF: rb"GIF8[79]a", Kind.PARQUET: rb"PAR[1E]"}
_KNOWN_OTHERS = {
    "a Python pickle": rb"\x80[\x02-\x05]",
    "a 7-Zip archive": rb"7z\xbc\xaf",
    "a RAR archive": rb"Rar!\x1a\x07",
    "a bzip2 file": rb"BZh\d1AY&SY",
    "an xz file": rb"\xfd7zXZ\0",
    "a Zstandard file": rb"\x28\xb5\x2f\xfd",
    "an HDF5 file": rb"\x89HDF\r\n",
    "audio, video or a HEIC image": rb"\0\0\0.ftyp|RIFF....(?:WAVE|AVI )|OggS\0|ID3[\x02-\x04]",
}
_PICKLE_SUFFIXES = ("pkl", "pickle", "joblib")  # the oldest protocol is plain ASCII
_ENDS: dict[Kind, Callable[[Extent], int]] = {
    Kind.PNG: images.png_end,
    Kind.JPEG: images.jpeg_end,
    Kind.GIF: images.gif_end,
    Kind.WEBP: images.webp_end,
    Kind.TIFF: images.tiff_end,
    Kind.PDF: pdfs.pdf_end,
    Kind.PARQUET: datasets.parquet_end,
    Kind.ARROW: datasets.arrow_end,
    Kind.NUMPY: datasets.numpy_end,
    Kind.SQLITE: datasets.sqlite_end,
    Kind.XLS: compound.xls_end,
}
_ARCHIVES = (Kind.ZIP, Kind.TAR, Kind.GZIP)
_VBA_STREAM = "_VBA_PROJECT".encode("utf-16-le")


def _drain(chunks: Iterable[bytes]) -> None:
    deque(chunks, maxlen=0)


@dataclass(frozen=True)
class _Look:
    """`lenient` holds inside an Office file, whose parts may be of any type that does not run."""

    allowance: Allowance
    reads: Iterator[int]
    scan: Scan | None
    depth: int = 0
    lenient: bool = False


def examine(name: str, content: IO[bytes], size: int, policy: Policy, scan: Scan | None = None) -> Kind:
    """Raises `Rejected` unless the file is of an allowed type. Leaves `content` at its start."""
    file = Extent(content, size)
    try:
        return _examine(name, Stream(file.chunks(), file), _Look(Allowance(size, policy), file.reads, scan))
    except Malformed:
        raise Rejected(Fault.DAMAGED, "is truncated: it is shorter than its stated size. Copy it again") from None
    finally:
        content.seek(0)


def _examine(name: str, stream: Stream, look: _Look) -> Kind:
    programs.check_name(name)
    kind = _recognise(name, stream.head)
    if look.lenient and kind not in _ARCHIVES:
        _check_part(kind, stream, look)
        return kind or Kind.TEXT
    if kind is None:
        raise _unrecognised(name, stream.head)
    try:
        kind = _check(kind, name, stream, look)
    except Malformed:
        raise truncated(claimed.noun if (claimed := claimed_kind(name)) in OFFICE and claimed else kind.noun) from None
    # An empty member is a placeholder, but an empty chart.png is no chart.
    if not fits_name(kind, name) and not look.lenient and (stream.head or not look.depth):
        reason = f"is mislabelled: it is named .{suffix_of(name)} but is {kind.noun}. Rename it to .{kind.suffixes[0]}"
        raise Rejected(Fault.MISLABELLED, reason + (" or .csv" if kind is Kind.TEXT else ""))
    return kind


def _recognise(name: str, head: bytes) -> Kind | None:
    is_tar = tars.is_tar(head)
    programs.check_head(head, starts_with_name=is_tar)
    if is_tar:
        return Kind.TAR
    if kind := next((kind for kind, signature in _SIGNATURES.items() if re.match(signature, head, re.DOTALL)), None):
        return kind
    if _known_other(name, head):
        return None
    weak = next((kind for kind, signature in _WEAK_SIGNATURES.items() if re.match(signature, head)), None)
    if weak and not head[:16].translate(None, b"\t\r\n").decode("latin-1").isprintable():
        return weak
    return Kind.TEXT if text.looks_like_text(head) else weak


def _known_other(name: str, head: bytes) -> str | None:
    if suffix_of(name) in _PICKLE_SUFFIXES:
        return "a Python pickle"
    return next((noun for noun, signature in _KNOWN_OTHERS.items() if re.match(signature, head, re.DOTALL)), None)


def _unrecognised(name: str, head: bytes) -> Rejected:
    other, claimed = _known_other(name, head), claimed_kind(name)
    if other or not claimed:
        return disallowed(other or "binary data of an unknown kind")
    reason = f"is mislabelled, damaged or encrypted: it is named as {claimed.noun} but holds unknown binary data"
    return Rejected(Fault.DISALLOWED, f"{reason}. Export it again")


def _check(kind: Kind, name: str, stream: Stream, look: _Look) -> Kind:
    if kind is Kind.TEXT:
        (look.scan or _drain)(text.checked(text.narrowed(stream, stream.head)))
    elif kind in _ARCHIVES:
        if look.depth >= MAX_DEPTH:
            raise Rejected(Fault.UNSAFE_ARCHIVE, f"is nested in {MAX_DEPTH} other archives, too many. Unpack it first")
        return _check_archive(kind, name, stream, replace(look, depth=look.depth + 1))
    else:
        with stream.seekable(look.reads) as file:
            _check_binary(kind, file, look)
    return kind


def _check_binary(kind: Kind, file: Extent, look: _Look) -> None:
    if zips.hides_zip(file, kind):
        raise overlong(kind.noun)
    if (end := _ENDS[kind](file)) > file.size:
        raise Malformed
    if any(chunk.strip(b"\0\xff\r\n\t ") for chunk in file.chunks(end)):
        raise overlong(kind.noun)
    if kind is Kind.XLS:
        _check_part(kind, Stream(file.chunks()), look)
    elif look.scan and kind not in IMAGES:
        look.scan(file.chunks())


def _check_part(kind: Kind | None, stream: Stream, look: _Look) -> None:
    if kind is Kind.XLS:  # any compound file: Office embeds foreign files in one, and keeps text there as UTF-16
        (look.scan or _drain)(chunk.replace(b"\0", b"") for chunk in _without_programs(stream))
    elif kind is Kind.TEXT and look.scan:
        look.scan(text.narrowed(stream, stream.head, errors="replace"))
    _drain(stream)


def _without_programs(chunks: Iterable[bytes]) -> Iterator[bytes]:
    carried = b""
    for chunk in chunks:
        window = carried + chunk
        if programs.WINDOWS_STUB in window:
            raise programs.executable("a file with a Windows program embedded in it")
        if _VBA_STREAM in window:
            raise macros()
        carried = window[-len(programs.WINDOWS_STUB) :]
        yield chunk


def _check_archive(kind: Kind, name: str, stream: Stream, look: _Look) -> Kind:
    allowance = look.allowance
    room = allowance.office if look.lenient else allowance.archives
    if kind is Kind.GZIP:
        inner = Stream(tars.gunzipped(stream, allowance))
        packed_name = re.sub(r"(?i)\.t?gz$", "", name.rpartition("/")[2])
        _check_member(packed_name, room.counted(inner, one_file=not tars.is_tar(inner.head)), look, label=False)
    elif kind is Kind.TAR:
        for member, size, chunks in tars.tar_members(stream, allowance):
            room.expect(0, size)  # a tar packs nothing: its bytes were counted when they were inflated
            _check_member(member, chunks, look)
    else:
        with stream.seekable(look.reads) as file:
            archive = zips.Zip(file, allowance)
            if (kind := archive.kind()) in OFFICE:
                room, look = allowance.office, replace(look, lenient=True)
            sizes = [entry.file_size for entry in archive.files]
            room.expect(sum(sizes), max(sizes, default=0))
            for entry in archive.files:
                _check_member(entry.filename, room.counted(archive.chunks(entry)), look)
    return kind


def _check_member(name: str, chunks: Iterable[bytes], look: _Look, *, label: bool = True) -> None:
    try:
        _examine(name, Stream(chunks), replace(look, lenient=True) if is_desktop_litter(name) else look)
    except Rejected as rejected:
        if label:
            rejected.members.insert(0, name)
        raise
