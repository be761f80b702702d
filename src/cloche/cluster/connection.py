"""One TLS connection between nodes, carrying length-prefixed JSON. One thread uses it at a time."""

import socket
import ssl
import time
from collections.abc import Callable
from typing import TypeVar

from cloche.core.sizes import GIB, KIB
from cloche.linux.pipes import wait_for
from cloche.store.sql import codec

T = TypeVar("T")

MAX_FRAME_BYTES = GIB
_HEAD_BYTES = 4
# Longer than a stream may wait for a slow reader.
_SEND_TIMEOUT_S = 120
_POLL_S = 0.1


def tune(link: socket.socket) -> None:
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    link.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option, value in ((socket.TCP_KEEPIDLE, 15), (socket.TCP_KEEPINTVL, 5), (socket.TCP_KEEPCNT, 3)):
        link.setsockopt(socket.IPPROTO_TCP, option, value)


def for_at_most(limit_s: float) -> Callable[[], None]:
    """A `waiting` for `Connection.receive`."""
    deadline = time.monotonic() + limit_s

    def waiting() -> None:
        if time.monotonic() > deadline:
            raise TimeoutError

    return waiting


class Connection:
    """Every failure is an `OSError`."""

    def __init__(self, link: ssl.SSLSocket) -> None:
        self._link = link

    def send(self, value: object) -> None:
        body = codec.encode(value)
        self._link.settimeout(_SEND_TIMEOUT_S)
        self._link.sendall(len(body).to_bytes(_HEAD_BYTES) + body)

    def receive(self, kind: type[T], waiting: Callable[[], None] | None, max_bytes: int = MAX_FRAME_BYTES) -> T:
        """`waiting` is called ten times a second in a silence, and raises to give up. Without it there is no limit."""
        self._link.settimeout(_POLL_S if waiting else None)
        size = int.from_bytes(self._read(_HEAD_BYTES, waiting))
        if size > max_bytes:
            raise ConnectionError("the frame is too large")
        try:
            return codec.decode(self._read(size, waiting), kind)
        except (ValueError, RecursionError):
            raise ConnectionError("the frame is malformed") from None

    def _read(self, count: int, waiting: Callable[[], None] | None) -> bytes:
        pieces = []
        while count:
            try:
                piece = self._link.recv(min(count, 16 * KIB))
            except TimeoutError as error:
                if waiting is None or error.errno:  # with a number, it is the kernel that gave up
                    raise
                waiting()
                continue
            if not piece:
                raise ConnectionError("the other node hung up")
            pieces.append(piece)
            count -= len(piece)
        return b"".join(pieces)

    def is_open(self) -> bool:
        """For an idle connection, which becomes readable only when the other end closes it."""
        return not wait_for(self._link.fileno(), 0)

    def close(self) -> None:
        self._link.close()
