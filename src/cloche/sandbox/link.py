"""The host's conversation with one guest: frames both ways, its output drained all the while, and no endless wait."""

import contextlib
import os
import select
import time

from cloche.core.executions import Stream
from cloche.guest.channel import encode
from cloche.sandbox.capture import Capture
from cloche.sandbox.enclosure import Enclosure
from cloche.sandbox.interface import SandboxLost
from cloche.sandbox.wire import FrameReader, Message

TICK_S = 0.025
_READ_BYTES = 256 * 1024
_MAX_DRAIN_READS = 8
# Past this many reads in one request, pause between them: a flood is then read in a few large pieces, cheaply.
_EAGER_READS, _FLOOD_PAUSE_S = 64, 0.0005


class Died(SandboxLost):
    """The interpreter has ended. Its standby may still be there."""


class Link:
    def __init__(self, enclosure: Enclosure) -> None:
        self._enclosure = enclosure
        self._frames = FrameReader()
        self._streams: dict[int, Stream] = {enclosure.stdout: "stdout", enclosure.stderr: "stderr"}
        self._capture: Capture | None = None
        self._reads = 0
        self._next_police_s = 0.0

    def listen(self, capture: Capture | None) -> None:
        """With no capture, output waits in its pipes for the next cell."""
        self._capture, self._reads = capture, 0
        self._next_police_s = time.monotonic() + TICK_S

    def is_dead(self) -> bool:
        return wait_for(self._enclosure.death, 0)

    def send(self, deadline_s: float, **message: object) -> None:
        self.write(encode(message), deadline_s)

    def write(self, data: bytes, deadline_s: float) -> None:
        """Raises `TimeoutError` if the guest does not read it in time."""
        rest = memoryview(data)
        while rest:
            try:
                rest = rest[os.write(self._enclosure.channel, rest) :]
            except BlockingIOError:
                if self._enclosure.death in self._poll(select.POLLOUT):
                    raise Died("The interpreter has ended.") from None
                if time.monotonic() > deadline_s:
                    raise TimeoutError from None
            except OSError:
                raise Died("The interpreter has ended.") from None

    def receive(self) -> tuple[Message, bytes] | None:
        """The next frame, or None after at most a tick."""
        if frame := self._frames.take():
            return frame
        ready = self._poll(select.POLLIN)
        if self._enclosure.channel in ready:
            data = _read(self._enclosure.channel)
            if data == b"":
                raise Died("The interpreter has ended.")
            self._frames.feed(data or b"")
        elif self._enclosure.death in ready:
            raise Died("The interpreter has ended.")
        return self._frames.take()

    def drain_output(self) -> None:
        """What is in the pipes now. A child that goes on writing cannot hold up the reply."""
        for fd in list(self._streams):
            for _ in range(_MAX_DRAIN_READS):
                if not self._read_output(fd):
                    break

    def discard_frames(self) -> None:
        """Drop what a dead interpreter left half sent."""
        self._frames = FrameReader()
        for _ in range(_MAX_DRAIN_READS):
            if not _read(self._enclosure.channel):
                break

    def _poll(self, channel_event: int) -> set[int]:
        poller = select.poll()
        poller.register(self._enclosure.channel, channel_event)
        poller.register(self._enclosure.death, select.POLLIN)
        for fd in self._streams if self._capture else ():
            poller.register(fd, select.POLLIN)
        ready = {fd for fd, _ in poller.poll(TICK_S * 1000)}
        for fd in ready & self._streams.keys():
            self._read_output(fd)
            self._reads += 1
            if self._reads > _EAGER_READS:
                time.sleep(_FLOOD_PAUSE_S)
        if time.monotonic() > self._next_police_s:
            self._enclosure.police()
            self._next_police_s = time.monotonic() + TICK_S
        return ready

    def _read_output(self, fd: int) -> bool:
        data = _read(fd)
        if data == b"":
            del self._streams[fd]
        elif data and self._capture:
            self._capture.write(self._streams[fd], data)
        return bool(data)


def wait_for(fd: int, timeout_s: float) -> bool:
    """Whether the descriptor became readable. Never `select`: a server has more descriptors than it can take."""
    poller = select.poll()
    poller.register(fd, select.POLLIN)
    return bool(poller.poll(timeout_s * 1000))


def _read(fd: int) -> bytes | None:
    """None when there is nothing yet, and empty at the end."""
    with contextlib.suppress(BlockingIOError):
        try:
            return os.read(fd, _READ_BYTES)
        except ConnectionError:
            return b""
    return None
