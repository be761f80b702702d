"""A workspace inside another kernel. Its listing is hostile: each path is checked before the host uses it."""

import contextlib
import errno
import io
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, BinaryIO

import msgspec

from cloche.linux.workspace import MAX_DEPTH, MAX_PATH_BYTES, Entry, Kind, Scan
from cloche.protocol.account import MAX_FILES, SCRATCH
from cloche.protocol.packets import MAX_PACKET_BYTES, PIECE_BYTES, Tag, from_row, to_row
from cloche.sandbox.relayed.stream import Stream

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_ROOTS = {folder.encode() for folder in SCRATCH}
_Hex = Annotated[str, msgspec.Meta(pattern=r"\A(?:[0-9a-f]{2})*\Z", max_length=8192)]
_Mode = Annotated[int, msgspec.Meta(ge=0, le=0o777)]
_Size = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
_Time = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]
_Row = tuple[_Hex, Kind, _Mode, _Size, _Time, _Hex, tuple[int, int, int, int] | None]


class RelayedWorkspace:
    def __init__(self, stream: Stream) -> None:
        self._stream = stream

    def scan(self) -> Scan:
        complete, listing = self._stream.ask(bool, "scan")
        return read_listing(listing, bool(complete))

    @contextlib.contextmanager
    def open(self, path: bytes) -> Iterator[BinaryIO]:
        self._stream.ask(None, "open", path.hex())
        try:
            yield io.BufferedReader(_RemoteFile(self._stream), MAX_PACKET_BYTES)
        finally:
            self._stream.order("close")

    def put(self, entry: Entry, content: BinaryIO | None = None) -> Entry:
        row = to_row(entry)
        if entry.kind is not Kind.FILE:
            self._stream.ask(_Row, "put", row)
            return entry
        self._stream.ask(None, "create", row)
        while content and (piece := content.read(PIECE_BYTES)):
            self._stream.send(Tag.DATA, piece)
        written, _ = self._stream.ask(_Row, "finish", row)
        if not written or written[:2] != tuple(row[:2]):
            raise OSError(errno.EIO, "The sandbox wrote another file")
        return from_row(written)

    def remove(self, path: bytes) -> None:
        self._stream.ask(None, "remove", path.hex())


def read_listing(listing: bytes, complete: bool) -> Scan:
    """Keeps the entries that a real folder could have held: plain names, each once, beneath a listed folder."""
    try:
        rows = msgspec.json.decode(listing, type=list[_Row])
    except (ValueError, RecursionError):
        raise OSError(errno.EIO, "The sandbox sent a malformed listing") from None
    entries: dict[bytes, Entry] = {}
    for entry in map(from_row, rows[:MAX_FILES]):
        parent, slash, name = entry.path.rpartition(b"/")
        placed = not slash or parent in _ROOTS or (parent in entries and entries[parent].kind is Kind.FOLDER)
        plain = name not in (b"", b".", b"..") and b"\0" not in name + entry.target
        if placed and plain and len(entry.path) <= MAX_PATH_BYTES and entry.path.count(b"/") < MAX_DEPTH:
            entries.setdefault(entry.path, entry)
    return Scan(list(entries.values()), complete and len(entries) == len(rows))


class _RemoteFile(io.RawIOBase):
    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._offset = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer)[:MAX_PACKET_BYTES]
        data = self._stream.ask(None, "read", self._offset, len(view))[1][: len(view)]
        view[: len(data)] = data
        self._offset += len(data)
        return len(data)
