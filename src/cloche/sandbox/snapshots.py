"""Takes a snapshot's parts from the guest. The host sees only bytes, and counts them itself."""

import time
from collections.abc import Callable, Collection, Iterator

from cloche.core.cancellation import Cancellation
from cloche.core.sizes import format_size
from cloche.sandbox.interface import SandboxLost, SavedState, SnapshotFailed
from cloche.sandbox.link import Link
from cloche.sandbox.wire import Chunk, KnownPart, Message, PartEnd, PartStart, Saved, Unsaved

MAX_PARTS = 4096
_WHOLE_TRANSFER = 15
"""A whole transfer may take this many times the driver's patience."""


class Saving:
    def __init__(self, link: Link, serial: int, cancellation: Cancellation, patience_s: float) -> None:
        self._link = link
        self._serial = serial
        self._cancellation = cancellation
        self._patience_s = patience_s
        self._deadline_s = time.monotonic() + patience_s * _WHOLE_TRANSFER
        self._cancel_sent = False
        self._ending: Saved | Unsaved | None = None
        self._bytes = 0

    def receive(
        self, store_part: Callable[[Iterator[bytes]], str], known: Collection[str], max_bytes: int
    ) -> SavedState | Exception:
        """A failure that leaves the interpreter in good order, such as a full disk, is returned and not raised."""
        self._link.send(self._deadline_s, type="save", serial=self._serial, known=list(known), max_bytes=max_bytes)
        try:
            return self._receive(store_part, known, max_bytes)
        except (SandboxLost, TimeoutError):
            raise
        except Exception as error:  # noqa: BLE001 - whatever the store raised goes to the caller
            self._cancel()
            while not self._ending:
                self._next()
            return error

    def _receive(
        self, store_part: Callable[[Iterator[bytes]], str], known: Collection[str], max_bytes: int
    ) -> SavedState:
        parts: list[str] = []
        while not self._ending:
            match self._next():
                case PartStart(), _:
                    parts.append(store_part(self._chunks(max_bytes)))
                case KnownPart(sha256=digest), _:
                    if digest not in known:
                        raise SnapshotFailed("The snapshot refers to a part that this container never stored.")
                    parts.append(digest)
            if len(parts) > MAX_PARTS:
                raise SnapshotFailed(f"The snapshot has more than {MAX_PARTS} parts.")
        if not isinstance(saved := self._ending, Saved):
            raise SnapshotFailed("The snapshot was cancelled.")
        return SavedState(tuple(parts), saved.variables, saved.names, saved.lost, saved.at_work)

    def _chunks(self, max_bytes: int) -> Iterator[bytes]:
        while not self._ending:
            match self._next():
                case Chunk(), payload:
                    self._bytes += len(payload)
                    if self._bytes > max_bytes:
                        raise SnapshotFailed(f"The snapshot is over its limit of {format_size(max_bytes)}.")
                    yield payload
                case PartEnd(), _:
                    return
        raise SnapshotFailed("The snapshot was cancelled.")

    def _next(self) -> tuple[Message, bytes] | None:
        if self._cancellation.cancelled:
            self._cancel()
        if time.monotonic() > self._deadline_s:
            raise TimeoutError
        frame = self._link.receive()
        if frame and isinstance(frame[0], Saved | Unsaved) and frame[0].serial == self._serial:
            self._ending = frame[0]
        return frame

    def _cancel(self) -> None:
        if not self._cancel_sent and not self._ending:
            self._cancel_sent = True
            self._deadline_s = time.monotonic() + self._patience_s
            self._link.send(self._deadline_s, type="cancel")
