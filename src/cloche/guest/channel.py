"""The guest's end of the socket to the host. A frame is two lengths, a JSON object, and raw bytes."""

import socket
import struct
import threading
from json import JSONDecoder, JSONEncoder
from typing import Any

from cloche.guest import interrupts
from cloche.guest.pipes import wait_for

HEADER = struct.Struct(">II")
MAX_MESSAGE_BYTES = 24 * 2**20
MAX_PAYLOAD_BYTES = 2**20

Message = dict[str, Any]
# Made now: a cell may replace what is in the module.
_to_json, _from_json = JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode, JSONDecoder().raw_decode


def encode(message: Message, payload_bytes: int = 0) -> bytes:
    body = _to_json(message).encode(errors="replace")
    return HEADER.pack(len(body), payload_bytes) + body


class Channel:
    def __init__(self, fd: int) -> None:
        self._socket = socket.socket(fileno=fd)
        self._socket.setblocking(True)
        self._sending = threading.RLock()

    def fileno(self) -> int:
        """-1 in a process that user code forked."""
        return self._socket.fileno()

    def send(self, message: Message, payload: bytes | memoryview = b"") -> None:
        frame = encode(message, len(payload))
        with self._sending, interrupts.deferred():
            self._socket.sendall(frame)
            if payload:
                self._socket.sendall(payload)

    def receive(self) -> Message:
        """The host's frames carry no payload; a snapshot's bytes follow their frame unframed."""
        size, _ = HEADER.unpack(self.read(HEADER.size))
        message: Message = _from_json(self.read(size).decode())[0]
        return message

    def read(self, size: int) -> bytearray:
        buffer = bytearray(size)
        rest = memoryview(buffer)
        while rest:
            count = self._socket.recv_into(rest)
            if not count:
                raise EOFError
            rest = rest[count:]
        return buffer

    def has_input(self, timeout_s: float = 0) -> bool:
        return wait_for(self.fileno(), timeout_s)

    def resume(self) -> None:
        """Forget what was meant for an interpreter that has died."""
        self._sending = threading.RLock()
        while self.has_input() and self._socket.recv(MAX_PAYLOAD_BYTES):
            pass

    def close(self) -> None:
        self._socket.close()
