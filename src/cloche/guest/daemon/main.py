"""The daemon's loop. It has one thread, since threads count against the user's limit on processes."""

import errno
import os
import select
import signal
import socket
import time
from collections.abc import Callable

from cloche.guest.daemon import files
from cloche.guest.daemon.answers import NotYet, WithBytes
from cloche.guest.daemon.commands import Commands
from cloche.guest.daemon.watchers import Watchers
from cloche.linux.pipes import read_some
from cloche.protocol.frames import HEADER, Message, decode, encode


class Daemon:
    def __init__(self, host: socket.socket) -> None:
        self._host = host
        self._commands, self._watchers = Commands(), Watchers()
        self._handlers: dict[str, Callable[..., object]] = (
            files.HANDLERS | self._commands.handlers() | self._watchers.handlers()
        )
        self._held: list[tuple[float, Message]] = []
        self._signals, wakeup = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
        # The shell that started it ignores the last two, and a command would inherit that, but not a handler.
        for number in (signal.SIGCHLD, signal.SIGINT, signal.SIGQUIT):
            signal.signal(number, lambda *_: None)

    def serve(self) -> None:
        while True:
            ready = self._wait()
            read_some(self._signals)
            if self._host.fileno() in ready:
                request = self._receive()
                self._held.append((time.monotonic() + request["wait_s"], request))
            self._commands.move(ready)
            self._watchers.move()
            self._held = [held for held in self._held if not self._answer(*held)]

    def _wait(self) -> dict[int, int]:
        poller = select.poll()
        wanted = dict.fromkeys((self._host.fileno(), self._signals, *self._watchers.descriptors()), select.POLLIN)
        for fd, events in (wanted | self._commands.wanted()).items():
            poller.register(fd, events)
        soonest = min((deadline for deadline, _ in self._held), default=None)
        return dict(poller.poll(None if soonest is None else max(0, soonest - time.monotonic()) * 1000))

    def _receive(self) -> Message:
        message_bytes, payload_bytes = HEADER.unpack(self._read(HEADER.size))
        request = decode(self._read(message_bytes))
        if payload_bytes:
            request["arguments"]["content"] = self._read(payload_bytes)
        return request

    def _read(self, size: int) -> bytearray:
        data = bytearray()
        while len(data) < size:
            if not (more := self._host.recv(size - len(data))):
                raise EOFError
            data += more
        return data

    def _answer(self, deadline: float, request: Message) -> bool:
        reply: Message
        payload = b""
        try:
            value = self._handlers[request["name"]](**request["arguments"])
            if isinstance(value, WithBytes):
                value, payload = value
            reply = {"value": value}
        except NotYet:
            if time.monotonic() < deadline:
                return False
            reply = {"value": None}
        except OSError as error:
            place = f"{os.fsdecode(error.filename)}: " if isinstance(error.filename, str | bytes) else ""
            reply = {"errno": error.errno or errno.EINVAL, "message": f"{place}{error.strerror or error}"}
        except Exception as error:  # noqa: BLE001 - one bad request, such as a NUL in a path, must end no command
            reply = {"errno": errno.EINVAL, "message": str(error)}
        self._host.sendall(encode(reply | {"id": request["id"]}, len(payload)) + payload)
        return True


def main() -> None:
    Daemon(socket.socket(fileno=0)).serve()
