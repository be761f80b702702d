"""The host's conversation with one guest: frames both ways, its output drained all the while, and no endless wait."""

import contextlib
import socket
import threading
import time
from collections.abc import Iterable

from cloche.linux.pipes import Ended, Piece
from cloche.protocol.frames import encode
from cloche.protocol.requests import DOORS, MAX_OPEN
from cloche.sandbox.capture import Capture
from cloche.sandbox.enclosure import Enclosure
from cloche.sandbox.interface import SandboxLost
from cloche.sandbox.requests import Requests
from cloche.sandbox.wire import FrameReader, Message

TICK_S = 0.025
_TURN_S = 0.005
# Past this many pieces of output in one request, pause between them: a flood then comes in few large ones, cheaply.
_EAGER_PIECES, _FLOOD_PAUSE_S = 64, 0.0005
# Floods pause one at a time, so that any number of them cost the host no more than one does.
_FLOOD_LOCK = threading.Lock()


class Died(SandboxLost):
    def __init__(self) -> None:
        super().__init__("The interpreter has ended.")


class Link:
    def __init__(self, enclosure: Enclosure) -> None:
        self._enclosure = enclosure
        self._wires = enclosure.wires
        self.requests = Requests(enclosure)
        self._frames = FrameReader()
        self._capture: Capture | None = None
        self._pieces = 0
        self._next_police_s = 0.0

    def listen(self, capture: Capture | None) -> None:
        """With no capture, output and the guest's requests wait for the next cell."""
        self.requests.admit(capture is not None)
        self._capture, self._pieces = capture, 0
        self._next_police_s = time.monotonic() + TICK_S

    def send(self, deadline_s: float, **message: object) -> None:
        self.write(encode(message), deadline_s)

    def write(self, data: bytes, deadline_s: float) -> None:
        """Raises `TimeoutError` if the guest does not read it in time."""
        rest = memoryview(data)
        try:
            while rest := rest[self._wires.write(rest) :]:
                self._read(writing=True)
                if time.monotonic() > deadline_s:
                    raise TimeoutError
        except Ended:
            raise Died from None

    def receive(self) -> tuple[Message, bytes] | None:
        """The next frame, or None after at most a tick."""
        if frame := self._frames.take():
            return frame
        try:
            self._read(writing=False)
        except Ended:
            raise Died from None
        return self._frames.take()

    def attend(self, serving: bool) -> None:
        """Carries the guest's connections, without waiting. Frames and output stay where they are."""
        self.requests.admit(serving)
        try:
            self._read(writing=True)
        except Ended:
            raise Died from None
        finally:
            self.requests.admit(False)

    def await_connection(self, greeting: bytes, deadline_s: float) -> socket.socket:
        """The one that starts with `greeting`. Others stay in line for the next cell."""
        arrivals = self._wires.arrivals
        with contextlib.suppress(Ended):
            while time.monotonic() < deadline_s:
                self._wires.read(0, output=False, writing=True, accepting=len(arrivals) < MAX_OPEN)
                for arrival in arrivals:
                    with contextlib.suppress(OSError):
                        if arrival[1].recv(len(greeting), socket.MSG_PEEK | socket.MSG_DONTWAIT) == greeting:
                            arrival[1].recv(len(greeting))
                            arrivals.remove(arrival)
                            return arrival[1]
                time.sleep(_TURN_S)
        raise ConnectionError("it did not connect")

    def drain_output(self) -> None:
        self._deliver(self._wires.rest_of_output())

    def discard_frames(self) -> None:
        """Drop what a dead interpreter left half sent."""
        self._frames = FrameReader()
        self._wires.discard_frames()

    def _read(self, writing: bool) -> None:
        before, accepting = self._pieces, self.requests.has_room()
        # A connection that is waiting its turn wakes nobody when that comes.
        timeout_s = _TURN_S if self._capture and not accepting else TICK_S
        self._deliver(self._wires.read(timeout_s, output=bool(self._capture), writing=writing, accepting=accepting))
        while self._wires.arrivals and accepting:
            door, connection = self._wires.arrivals.pop(0)
            self.requests.take(DOORS[door], connection)
            accepting = self.requests.has_room()
        if self._pieces > max(before, _EAGER_PIECES):
            with _FLOOD_LOCK:
                time.sleep(_FLOOD_PAUSE_S)
        if time.monotonic() > self._next_police_s:
            self._enclosure.police()
            if self.requests.in_use:
                self.requests.tend()
            self._next_police_s = time.monotonic() + TICK_S

    def _deliver(self, pieces: Iterable[Piece]) -> None:
        for source, data in pieces:
            if source == "channel":
                self._frames.feed(data)
            elif self._capture:
                self._pieces += 1
                self._capture.write(source, data)
