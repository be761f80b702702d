"""What host and relay say over their one stream. A packet is a kind, a length and bytes. No I/O."""

import struct
from enum import IntEnum

HEADER = struct.Struct(">BI")
MAX_PACKET_BYTES = 2**20
PIECE_BYTES = 2**17


class Tag(IntEnum):
    CHANNEL = 1
    """Bytes of the interpreter's own frames, either way."""
    STDOUT = 2
    STDERR = 3
    CALL = 4
    """From the host: a JSON array of a name and arguments."""
    DATA = 5
    """Either way: part of a file's content or of a listing, before the call or reply that it belongs to."""
    REPLY = 6
    """JSON, to a call that has an answer."""
    NEWS = 7
    """JSON, from the relay, whenever the interpreter ends or a process is killed for memory."""


def pack(tag: Tag, data: bytes | memoryview) -> bytes:
    return HEADER.pack(tag, len(data)) + data


class PacketReader:
    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, data: bytes) -> list[tuple[Tag, bytes]]:
        """The packets that are now whole. Raises `ValueError` on an unknown kind or a size over the limit."""
        self._buffer += data
        packets = []
        while len(self._buffer) >= HEADER.size:
            tag, size = HEADER.unpack_from(self._buffer)
            if size > MAX_PACKET_BYTES:
                raise ValueError("a packet is over the size limit")
            if len(self._buffer) < HEADER.size + size:
                break
            packets.append((Tag(tag), bytes(self._buffer[HEADER.size : HEADER.size + size])))
            del self._buffer[: HEADER.size + size]
        return packets
