"""The host's end of the connection to a sandbox's daemon. Any thread may ask, and all that comes back is hostile.

It has no thread: one of those who are waiting reads, and files away the others' answers.
"""

import errno
import itertools
import select
import socket
import threading
import time
from collections.abc import Callable, Mapping

import msgspec

from cloche.core.errors import (
    ClocheError,
    Conflict,
    DaemonLost,
    InvalidInput,
    NotFound,
    Overloaded,
    StorageFull,
    TooLarge,
)
from cloche.linux.pipes import read_some, wait_for
from cloche.protocol.frames import HEADER, MAX_MESSAGE_BYTES, MAX_PAYLOAD_BYTES, encode

PATIENCE_S = 60
MAX_WAITING = 512
LOST = (
    "The sandbox's commands and watchers have ended: it was paused, moved or stopped, or the process that runs them "
    "was killed. Start them again."
)
_SHORTEST_TICK_S, _LONGEST_TICK_S = 0.002, 0.025
_MAX_MESSAGE_CHARS = 1000
_ERRORS: dict[int, tuple[type[ClocheError], str]] = {
    errno.ENOENT: (NotFound, ""),
    errno.ESRCH: (NotFound, ""),
    errno.EEXIST: (Conflict, ""),
    errno.EFBIG: (TooLarge, ""),
    errno.EAGAIN: (Overloaded, ""),
    errno.ENOSPC: (StorageFull, " The sandbox's disk (CLOCHE_DISK_LIMIT) or its terminals are used up."),
    errno.EROFS: (InvalidInput, " Only /home/user, /mnt/data, /workspace and /tmp can be written to."),
}


class _Reply(msgspec.Struct):
    id: int
    value: msgspec.Raw = msgspec.Raw(b"null")
    errno: int | None = None
    message: str = ""


class Daemon:
    """`attend` is called many times a second while anyone waits, since some tiers move no byte without it."""

    def __init__(self, connection: socket.socket, slowness: float) -> None:
        connection.setblocking(False)
        self._socket, self._patience_s = connection, PATIENCE_S * slowness
        self._changed = threading.Condition()
        self._numbers = itertools.count()
        self._replies: dict[int, tuple[_Reply, bytes] | None] = {}
        self._unsent, self._unread = bytearray(b"\n"), bytearray()
        self._is_read = self._is_lost = False
        self._active_at = 0.0

    def is_alive(self) -> bool:
        with self._changed:
            return not self._is_lost and not wait_for(self._socket.fileno(), 0, select.POLLRDHUP)

    def close(self) -> None:
        with self._changed:
            self._is_lost = True
            if not self._is_read:  # or else the reader closes it, so that its number is not reused under it
                self._socket.close()
            self._changed.notify_all()

    def ask(
        self, name: str, arguments: Mapping[str, object], payload: bytes, wait_s: float, attend: Callable[[], None]
    ) -> tuple[bytes, bytes]:
        """The answer as JSON, and its bytes. A daemon that does not answer in time is given up."""
        deadline_s = time.monotonic() + wait_s + self._patience_s
        with self._changed:
            if len(self._replies) >= MAX_WAITING:
                raise Overloaded(f"{MAX_WAITING} requests are already waiting for this sandbox. Try again shortly.")
            self._replies[number := next(self._numbers)] = None
            self._unsent += encode({"id": number, "name": name, "arguments": arguments, "wait_s": wait_s}, len(payload))
            self._unsent += payload
            self._active_at = time.monotonic()
            self._send()
        try:
            attend()
            while (answer := self._await(number, attend)) is None:
                if time.monotonic() > deadline_s:
                    self.close()
        finally:
            with self._changed:
                del self._replies[number]
        reply, payload = answer
        if reply.errno is not None:
            kind, advice = _ERRORS.get(reply.errno, (InvalidInput, ""))
            raise kind(f"{reply.message[:_MAX_MESSAGE_CHARS]}.{advice}")
        return bytes(reply.value), payload

    def _await(self, number: int, attend: Callable[[], None]) -> tuple[_Reply, bytes] | None:
        with self._changed:
            if self._replies[number]:
                return self._replies[number]
            if self._is_lost:
                raise DaemonLost(LOST)
            if self._is_read:
                self._changed.wait(1)
                return None
            self._is_read = True
        try:
            while not (self._replies[number] or self._is_lost) and self._read_once(attend):
                pass
        finally:
            with self._changed:
                self._is_read = False
                if self._is_lost:
                    self._socket.close()
                self._changed.notify_all()
        return None

    def _read_once(self, attend: Callable[[], None]) -> bool:
        """False once a second, for a look at the clock."""
        began_s = time.monotonic()
        tick_s = min(max((began_s - self._active_at) / 4, _SHORTEST_TICK_S), _LONGEST_TICK_S)
        if not wait_for(self._socket.fileno(), tick_s, select.POLLIN | select.POLLOUT * bool(self._unsent)):
            attend()
        with self._changed:
            self._send()
            try:
                data = read_some(self._socket.fileno())
                self._is_lost |= data == b""
                if data:
                    self._active_at = time.monotonic()
                    self._unread += data
                    self._file_replies()
            except (OSError, ValueError, RecursionError):
                self._is_lost = True
        return int(began_s) == int(time.monotonic())

    def _send(self) -> None:
        try:
            if self._unsent and not self._is_lost:
                del self._unsent[: self._socket.send(self._unsent, socket.MSG_NOSIGNAL)]
                self._active_at = time.monotonic()
        except BlockingIOError:
            pass
        except OSError:
            self._is_lost = True

    def _file_replies(self) -> None:
        """Raises `ValueError` if the daemon broke the rules."""
        while len(self._unread) >= HEADER.size:
            message_bytes, payload_bytes = HEADER.unpack_from(self._unread)
            if message_bytes > MAX_MESSAGE_BYTES or payload_bytes > MAX_PAYLOAD_BYTES:
                raise ValueError("a frame is over the size limit")
            if len(self._unread) < (end := (middle := HEADER.size + message_bytes) + payload_bytes):
                return
            reply = msgspec.json.decode(bytes(self._unread[HEADER.size : middle]), type=_Reply)
            if self._replies.get(reply.id, True) is not None:
                raise ValueError("an answer to no question")
            self._replies[reply.id] = reply, bytes(self._unread[middle:end])
            del self._unread[:end]
            self._changed.notify_all()
