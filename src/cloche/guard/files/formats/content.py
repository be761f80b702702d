"""Two ways to read a file in bounded memory: once from start to end, or at any offset."""

import struct
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Any

from cloche.core.sizes import KIB, MIB

CHUNK_BYTES = 256 * KIB
HEAD_BYTES = 4 * KIB
_SPOOL_BYTES = 8 * MIB
# Enough for a 512 MiB GIF, whose blocks are the smallest of any allowed type. Members share it with their archive.
_MAX_READS = 3_000_000


class Malformed(Exception):
    """The structure points outside the file, contradicts itself, or has too many pieces."""


class Extent:
    """The first `size` bytes of a seekable file. Whatever is written beyond them meanwhile is never read."""

    def __init__(self, file: IO[bytes], size: int, reads: Iterator[int] | None = None) -> None:
        self.file = file
        self.size = size
        self.reads = reads or iter(range(_MAX_READS))

    def read(self, offset: int, count: int) -> bytes:
        if offset < 0 or count < 0 or offset + count > self.size or next(self.reads, None) is None:
            raise Malformed
        self.file.seek(offset)
        data = self.file.read(count)
        if len(data) != count:
            raise Malformed
        return data

    def read_up_to(self, offset: int, count: int) -> bytes:
        return self.read(offset, min(count, self.size - offset))

    def unpack(self, layout: str, offset: int) -> tuple[Any, ...]:
        return struct.unpack(layout, self.read(offset, struct.calcsize(layout)))

    def tail(self, count: int) -> bytes:
        return self.read_up_to(max(0, self.size - count), count)

    def chunks(self, start: int = 0) -> Iterator[bytes]:
        for offset in range(start, self.size, CHUNK_BYTES):
            yield self.read_up_to(offset, CHUNK_BYTES)


class Stream:
    """Bytes that are read once, such as an archive's member while it is inflated. `head` is there to look at first."""

    def __init__(self, chunks: Iterable[bytes], whole: Extent | None = None) -> None:
        self._chunks = iter(chunks)
        self._whole = whole
        self._buffer = b""
        self._offset = 0
        self.head = self.peek(HEAD_BYTES)

    def peek(self, count: int) -> bytes:
        while len(self._buffer) - self._offset < count and (chunk := next(self._chunks, None)) is not None:
            self._buffer, self._offset = self._buffer[self._offset :] + chunk, 0
        return self._buffer[self._offset : self._offset + count]

    def read(self, count: int) -> bytes:
        data = self.peek(count)
        self._offset += len(data)
        return data

    def take(self, count: int) -> Iterator[bytes]:
        """Exactly the next `count` bytes."""
        while count:
            if not (chunk := self.read(min(count, CHUNK_BYTES))):
                raise Malformed
            count -= len(chunk)
            yield chunk

    def __iter__(self) -> Iterator[bytes]:
        while chunk := self.read(CHUNK_BYTES):
            yield chunk

    @contextmanager
    def seekable(self, reads: Iterator[int]) -> Iterator[Extent]:
        """All of it, for a format that is read from its end. A large member waits in a nameless temporary file."""
        if self._whole:
            yield self._whole
            return
        with tempfile.SpooledTemporaryFile(_SPOOL_BYTES) as spool:
            yield Extent(spool, sum(spool.write(chunk) for chunk in self), reads)
