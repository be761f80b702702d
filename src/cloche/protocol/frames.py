"""What host and interpreter say over their socket. A frame is two lengths, a JSON object, and raw bytes. No I/O."""

import struct
from json import JSONDecoder, JSONEncoder
from typing import Any

HEADER = struct.Struct(">II")
MAX_MESSAGE_BYTES = 24 * 2**20
MAX_PAYLOAD_BYTES = 2**20

Message = dict[str, Any]
# Made now: a cell may replace what is in the module.
_to_json, _from_json = JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode, JSONDecoder().raw_decode


def encode(message: Message, payload_bytes: int = 0) -> bytes:
    body = _to_json(message).encode(errors="replace")
    return HEADER.pack(len(body), payload_bytes) + body


def decode(body: bytes | bytearray) -> Message:
    """For the guest, which trusts the host. The host checks what it reads, in `sandbox.wire`."""
    message: Message = _from_json(body.decode())[0]
    return message
