"""The snapshot format: how pickles and the buffers that they refer to are laid out in parts.

Part 0 is a header, a JSON manifest and everything small. Each large piece is a part of its own, whose bytes do not
depend on where it stands, so that it has the same digest for as long as it is unchanged.
"""

import struct
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from json import dumps, loads

VERSION = 2
MAGIC = b"cloche-snapshot\n"
LARGE_BYTES = 128 * 1024  # below this, a part's own file and row cost more than storing its bytes again
MAX_PARTS = 4096
_HEADER = struct.Struct(f"<{len(MAGIC)}sIII")  # magic, version, manifest size, CRC-32 of the rest of part 0

Chunks = list[bytes | bytearray | memoryview]


class Role(StrEnum):
    VARIABLE = "variable"
    EARLY = "early"
    """A setting that is applied as soon as it is loaded, because loading variables may depend on it."""
    LATE = "late"
    """A setting that is applied last, because it could disturb loading or be disturbed by it."""
    RESULT = "result"
    """A cell's result, such as `_`. It is pickled after all else, so that no variable depends on it."""


@dataclass(frozen=True)
class Segment:
    """One value: the piece that is its pickle, the pieces that this refers to by position, and the names for it."""

    names: list[str]
    role: Role
    piece: int
    buffers: list[int]


@dataclass(frozen=True)
class Manifest:
    """Segments are in loading order, and each refers only to earlier ones. `order` is that of the namespace."""

    segments: list[Segment]
    order: list[str]
    lost: dict[str, str]


def size_of(chunks: Iterable[bytes | bytearray | memoryview]) -> int:
    return sum(map(len, chunks))


def pack(manifest: Manifest, pieces: list[Chunks]) -> list[Chunks]:
    """Arrange pieces in parts, without copying them."""
    sizes = [size_of(piece) for piece in pieces]
    groups = _group(manifest, sizes)
    places = {}
    for part, group in enumerate(groups):
        offset = 0
        for piece in group:
            places[piece] = (part, offset, sizes[piece])
            offset += sizes[piece]
    parts = [[chunk for piece in group for chunk in pieces[piece]] for group in groups]
    text = dumps(
        {
            "segments": [[each.names, each.role, each.piece, each.buffers] for each in manifest.segments],
            "order": manifest.order,
            "lost": manifest.lost,
            "places": [places[piece] for piece in range(len(pieces))],
            "sizes": [size_of(part) for part in parts],
        },
        separators=(",", ":"),
    ).encode()
    checksum = zlib.crc32(text)
    for chunk in parts[0]:
        checksum = zlib.crc32(chunk, checksum)
    parts[0][:0] = [_HEADER.pack(MAGIC, VERSION, len(text), checksum), text]
    return parts


def _group(manifest: Manifest, sizes: list[int]) -> list[list[int]]:
    """The pieces of each part. A segment's small pieces stay together, since they tend to change together."""
    candidates, placed = [], set()
    for segment in manifest.segments:
        fresh = [piece for piece in (segment.piece, *segment.buffers) if piece not in placed]
        placed.update(fresh)
        candidates += [[piece] for piece in fresh if sizes[piece] >= LARGE_BYTES]
        candidates.append([piece for piece in fresh if sizes[piece] < LARGE_BYTES])
    weighed = sorted(((sum(sizes[piece] for piece in group), group) for group in candidates), reverse=True)
    own = [group for size, group in weighed[: MAX_PARTS - 1] if size >= LARGE_BYTES]
    return [[piece for _, group in weighed[len(own) :] for piece in group], *own]


class Reader:
    """A snapshot that has been checked to be whole. Raises `ValueError` for one that is not, or is too new."""

    def __init__(self, parts: list[bytearray]) -> None:
        if not parts or len(parts[0]) < _HEADER.size or not parts[0].startswith(MAGIC):
            raise ValueError("the snapshot is corrupt: it has no header")
        _, version, length, checksum = _HEADER.unpack_from(parts[0])
        if not 1 <= version <= VERSION:
            raise ValueError(f"the snapshot has format {version}, and this cloche reads {VERSION}; upgrade cloche")
        if zlib.crc32(memoryview(parts[0])[_HEADER.size :]) != checksum:
            raise ValueError("the snapshot is corrupt: its checksum is wrong")
        self.version: int = version
        self._start = _HEADER.size + length
        try:
            fields = loads(parts[0][_HEADER.size : self._start])
        except ValueError:  # the checksum does not cover the header's own length
            raise ValueError("the snapshot is corrupt: its index cannot be read") from None
        if fields["sizes"] != [len(parts[0]) - self._start, *map(len, parts[1:])]:
            raise ValueError("the snapshot is corrupt: a part is missing or has the wrong size")
        segments = [Segment(names, Role(role), *pieces) for names, role, *pieces in fields["segments"]]
        self.manifest = Manifest(segments, fields["order"], fields["lost"])
        self._parts = parts
        self._places: list[tuple[int, int, int]] = fields["places"]
        self._buffers: dict[int, bytearray] = {}

    def take(self, piece: int) -> bytearray:
        """A piece that is wanted once. If it is a whole part, its memory goes when the caller is done with it."""
        part, offset, size = self._places[piece]
        if part and size == len(self._parts[part]):
            whole, self._parts[part] = self._parts[part], bytearray()
            return whole
        offset += 0 if part else self._start
        return self._parts[part][offset : offset + size]

    def buffer(self, piece: int) -> bytearray:
        """The same object for every segment that refers to it."""
        if piece not in self._buffers:
            self._buffers[piece] = self.take(piece)
        return self._buffers[piece]
