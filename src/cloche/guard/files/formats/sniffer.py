"""Holds a file, and all that it contains, to the allowlist. What is not recognised is refused, except in an archive."""

import hashlib
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import IO

from cloche.core.files import UNKNOWN_MEDIA_TYPE
from cloche.core.policy import Policy
from cloche.guard.files.formats import compression, ends, letters, programs, riders, seven_zips, tars, text, zips
from cloche.guard.files.formats.allowance import MAX_DEPTH, Allowance, Room
from cloche.guard.files.formats.choice import Choice, choice_of
from cloche.guard.files.formats.compound import Compound
from cloche.guard.files.formats.content import Extent, Malformed, Stream
from cloche.guard.files.formats.faults import Fault, Rejected, disallowed, overlong, truncated
from cloche.guard.files.formats.kinds import (
    ARCHIVES,
    COMPOUND,
    COMPRESSED,
    OFFICE,
    Kind,
    claimed_kind,
    fits_name,
    media_type_of,
    suffix_of,
)
from cloche.guard.files.formats.members import is_desktop_litter
from cloche.guard.files.formats.signatures import SHORT, never_allowed, recognise

Scan = Callable[[Iterable[bytes]], None]
"""Reads all of some text, and may raise `Rejected`."""
Members = Iterable[tuple[str, Iterable[bytes]]]

_VBA_STREAM = "_vba_project".encode("utf-16-le")
_PACKED_SUFFIX = re.compile(r"\.(?:t?gz|t?bz2|t?xz|t?zst)$", re.IGNORECASE)
_WITHOUT_TEXT = ("image", "audio", "video", "font", "mesh", "model")


@dataclass(frozen=True)
class Examined:
    """`macros` has the SHA-256 of each piece that could run when the file is opened."""

    media_type: str
    macros: frozenset[str]


class _Place(Enum):
    ALONE = auto()
    MEMBER = auto()
    """Of an archive. It may be a script, of an unknown type, or under any suffix."""
    PART = auto()
    """Of an Office file or a message. It may be anything that does not run."""


@dataclass(frozen=True)
class _Look:
    allowance: Allowance
    reads: Iterator[int]
    scan: Scan | None
    choice: Choice
    macros: set[str] = field(default_factory=set)
    depth: int = 0
    place: _Place = _Place.ALONE

    def read(self, chunks: Iterable[bytes]) -> None:
        (self.scan or _drain)(chunks)

    def within(self, place: _Place) -> "_Look":
        if self.depth >= MAX_DEPTH:
            raise Rejected(Fault.UNSAFE_ARCHIVE, f"is nested in {MAX_DEPTH} other archives, too many. Unpack it first")
        return replace(self, depth=self.depth + 1, place=_Place.PART if self.place is _Place.PART else place)

    @property
    def room(self) -> Room:
        return self.allowance.office if self.place is _Place.PART else self.allowance.archives

    def as_macros(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        digest = hashlib.sha256()
        for chunk in chunks:
            digest.update(chunk)
            yield chunk
        self.macros.add(digest.hexdigest())


def _drain(chunks: Iterable[bytes]) -> None:
    deque(chunks, maxlen=0)


def examine(
    name: str, content: IO[bytes], size: int, policy: Policy, scan: Scan | None = None, *, as_member: bool = False
) -> Examined:
    """Raises `Rejected` unless the file is of an allowed type. Leaves `content` at its start.

    With `as_member`, it may be whatever an archive may hold.
    """
    file = Extent(content, size)
    place = _Place.MEMBER if as_member else _Place.ALONE
    look = _Look(Allowance(size, policy), file.reads, scan, choice_of(policy.allowed_types), place=place)
    try:
        kind = _examine(name, Stream(file.chunks(), file), look)
    except Malformed:
        raise Rejected(Fault.DAMAGED, "is truncated: it is shorter than its stated size. Copy it again") from None
    finally:
        content.seek(0)
    return Examined(media_type_of(kind, name) if kind else UNKNOWN_MEDIA_TYPE, frozenset(look.macros))


def _examine(name: str, stream: Stream, look: _Look) -> Kind | None:
    programs.check_name(name)
    if look.place is not _Place.MEMBER and (script := programs.as_script(name, stream.head)):
        raise script
    kind, claimed = recognise(name, stream.head, quickly=look.place is _Place.PART), claimed_kind(name)
    if look.place is _Place.PART and kind not in ARCHIVES:
        _check_part(kind, stream, look)
        return kind
    if kind is None:
        _check_unknown(name, stream, look)
        return None
    try:
        kind = _check(kind, name, stream, look)
    except Malformed:
        alike = claimed and claimed in (OFFICE if kind is Kind.ZIP else COMPOUND if kind is Kind.XLS else ())
        raise truncated(claimed.noun if claimed and alike else kind.noun) from None
    if look.place is not _Place.PART and (stream.head or not look.depth):
        look.choice.check(kind, name)
    # An empty archive's content is a placeholder, but an empty chart.png is no chart.
    if look.place is _Place.ALONE and not fits_name(kind, name) and (stream.head or not look.depth):
        reason = f"is mislabelled: it is named .{suffix_of(name)} but is {kind.noun}. Rename it to .{kind.suffixes[0]}"
        raise Rejected(Fault.MISLABELLED, reason + (" or .csv" if kind is Kind.TEXT else ""))
    return kind


def _check_unknown(name: str, stream: Stream, look: _Look) -> None:
    if never := never_allowed(name, stream.head):
        raise disallowed(never)
    if not look.choice.adds(name) and (look.place is _Place.ALONE or look.choice.only):
        if not (claimed := claimed_kind(name)):
            raise disallowed("binary data of an unknown kind")
        reason = f"is mislabelled, damaged or encrypted: it is named as {claimed.noun} but holds unknown binary data"
        raise Rejected(Fault.DISALLOWED, f"{reason}. Export it again")
    _check_harmless(stream, look)


def _check_harmless(stream: Stream, look: _Look) -> None:
    """For what may be text, binary data, or text and then numbers. Source code may quote what gives a program away."""

    def checked(file: Extent) -> Iterator[bytes]:
        for chunk, window in riders.windows(file.chunks()):
            if not text.is_text(chunk):
                _drain(riders.without_programs([window]))
            yield chunk

    with stream.seekable(look.reads) as file:
        if zips.hides_zip(file):
            raise overlong("data of an unknown kind")
        look.read(text.narrowed(checked(file), stream.head, errors="replace"))


def _check(kind: Kind, name: str, stream: Stream, look: _Look) -> Kind:
    # A short signature, or the look of text, may be chance in a member of an unknown type.
    is_free = look.choice.adds(name) or (look.place is _Place.MEMBER and claimed_kind(name) is not kind)
    if is_free and (kind is Kind.TEXT or kind in SHORT):
        _check_harmless(stream, look)
    elif kind is Kind.TEXT:
        look.read(text.checked(text.narrowed(stream, stream.head)))
    elif kind in COMPRESSED:
        inside = look.within(look.place)
        inner = Stream(compression.unpacked(kind, stream, look.allowance))
        counted = inside.room.counted(inner, one_file=not tars.is_tar(inner.head))
        _examine(_PACKED_SUFFIX.sub("", name.rpartition("/")[2]), Stream(counted), inside)
    elif kind is Kind.TAR:
        inside = look.within(_Place.MEMBER)
        # A tar packs nothing: its bytes were counted when they were inflated.
        _check_members(_expected(tars.tar_members(stream, look.allowance), inside.room), inside)
    else:
        with stream.seekable(look.reads) as file:
            return _check_file(kind, file, look)
    return kind


def _check_file(kind: Kind, file: Extent, look: _Look) -> Kind:
    if kind is Kind.ZIP:
        return _check_zip(file, look)
    if kind is Kind.XLS:
        return _check_compound(file, look)
    if kind is Kind.SEVEN_ZIP:
        inside = look.within(_Place.MEMBER)
        members = _expected(seven_zips.members(file, look.allowance), inside.room)
        _check_members(((name, inside.room.counted(chunks)) for name, chunks in members), inside)
    elif kind is Kind.RTF:
        ends.check_whole(kind, file)
        look.read(letters.checked_rtf(file.chunks()))
    elif kind in (Kind.EML, Kind.MBOX):
        _check_mail(kind, file, look)
    else:
        ends.check_whole(kind, file)
        if kind is Kind.RDATA:  # R can be made to run code as it loads one
            look.read(look.as_macros(file.chunks()))
        elif look.scan and kind.family not in _WITHOUT_TEXT:
            look.scan(file.chunks())
    return kind


def _check_zip(file: Extent, look: _Look) -> Kind:
    archive = zips.Zip(file, look.allowance)
    kind = archive.kind()
    inside = look.within(_Place.PART if kind in OFFICE else _Place.MEMBER)
    sizes = [entry.file_size for entry in archive.files]
    inside.room.expect(sum(sizes), max(sizes, default=0))

    def members() -> Members:
        for entry in archive.files:
            chunks = inside.room.counted(archive.chunks(entry))
            yield entry.filename, look.as_macros(chunks) if kind in OFFICE and zips.is_macro_part(entry) else chunks

    _check_members(members(), inside)
    if archive.has_macro_sheets():  # they can run what any cell holds, so all of the file counts
        _drain(look.as_macros(file.chunks()))
    return kind


def _check_compound(file: Extent, look: _Look) -> Kind:
    compound = Compound(file)
    if (kind := compound.kind) is None:
        raise disallowed("a compound file that is no document, workbook, presentation or message")
    compound.check_password()
    # A ZIP in a message's last sectors is an attachment, and is checked as one.
    if kind is not Kind.MSG and zips.hides_zip(file, kind):
        raise overlong(kind.noun)
    ends.check_end(kind, file, compound.end())
    for name in compound.attachment_names():
        _check_attached_name(name)
    if kind is Kind.MSG:
        inside = look.within(_Place.PART)
        for chunks in compound.attachments():
            _check_attachment("an attachment", chunks, inside)
    _check_part(Kind.XLS, Stream(file.chunks()), look)
    if compound.has_macros():
        _drain(look.as_macros(file.chunks()))
    return kind


def _check_mail(kind: Kind, file: Extent, look: _Look) -> None:
    look.read(text.checked(file.chunks()))
    if kind is Kind.EML:
        letters.check_message_end(file)
    inside = look.within(_Place.PART)
    for names, chunks in letters.attachments(file):
        for name in names:
            _check_attached_name(name)
        _check_attachment(names[0] if names else "an attachment", chunks, inside)


def _check_attachment(name: str, chunks: Iterable[bytes], look: _Look) -> None:
    look.allowance.count_members(1)
    with _named(name):
        stream = Stream(chunks)
        if never := never_allowed(name, stream.head):
            raise disallowed(never)
        _examine(name, stream, look)


def _check_attached_name(name: str) -> None:
    with _named(name):
        programs.check_name(name)
        if script := programs.as_script(name, b""):
            raise script


def _check_part(kind: Kind | None, stream: Stream, look: _Look) -> None:
    if kind is Kind.XLS:  # any compound file: Office embeds foreign files in one, and keeps text there as UTF-16
        look.read(chunk.replace(b"\0", b"") for chunk in _noting_vba(riders.without_programs(stream), look))
    elif kind in (Kind.TEXT, Kind.RTF) and look.scan:
        look.scan(text.narrowed(stream, stream.head, errors="replace"))
    _drain(stream)


def _noting_vba(chunks: Iterable[bytes], look: _Look) -> Iterator[bytes]:
    digest, has_vba = hashlib.sha256(), False
    for chunk, window in riders.windows(chunks):
        digest.update(chunk)
        has_vba = has_vba or _VBA_STREAM in window.lower()
        yield chunk
    if has_vba:
        look.macros.add(digest.hexdigest())


def _expected(members: Iterable[tuple[str, int, Iterator[bytes]]], room: Room) -> Members:
    for name, size, chunks in members:
        room.expect(0, size)
        yield name, chunks


def _check_members(members: Members, look: _Look) -> None:
    """Scripts pass as part of a project, and not in an archive that holds nothing else."""
    script, is_project = None, False
    for name, chunks in members:
        with _named(name):
            stream = Stream(chunks)
            if is_desktop_litter(name):
                _examine("", stream, replace(look, place=_Place.PART))
                continue
            _examine(name, stream, look)
            _drain(stream)
        if found := programs.as_script(name, stream.head):
            script = script or found
            found.members.append(name)
        else:
            is_project = True
    if script and not is_project:
        raise script


@contextmanager
def _named(member: str) -> Iterator[None]:
    try:
        yield
    except Rejected as rejected:
        rejected.members.insert(0, member)
        raise
