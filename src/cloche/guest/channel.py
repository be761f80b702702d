"""The guest's end of the socket to the host."""

import socket
import threading

from cloche.guest import interrupts
from cloche.linux.pipes import wait_for
from cloche.protocol.frames import HEADER, MAX_PAYLOAD_BYTES, Message, decode, encode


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
        return decode(self.read(size))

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
