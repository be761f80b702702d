"""Keeps a few sealed, never-used enclosures ready, and refills off the request's path."""

import contextlib
import threading
from collections import deque
from collections.abc import Callable, Mapping
from typing import Literal

from cloche.core.errors import ClocheError
from cloche.sandbox.enclosure import Enclosure

# A container's first cell comes right after it takes an enclosure, and should not share the processor with the refill.
_REFILL_DELAY_S = 0.15

Rehearsal = Literal["table", "chart"]
"""The work that a pooled enclosure goes through while it waits, so that the same work is quick in its first cell."""


class Pool:
    def __init__(self, make: Callable[[Rehearsal | None], Enclosure], sizes: Mapping[Rehearsal, int]) -> None:
        self._make = make
        self._sizes = sizes
        self._ready: dict[Rehearsal, deque[Enclosure]] = {"table": deque(), "chart": deque()}
        self._wanted = threading.Event()
        self._closed = threading.Event()
        self._refiller = threading.Thread(target=self._refill, name="cloche-pool", daemon=True)
        self._refiller.start()

    def take(self, to_draw: bool) -> Enclosure:
        """One that has drawn holds more memory, so it goes only to a container that is about to draw."""
        self._wanted.set()
        return (self._next("chart") if to_draw else None) or self._next("table") or self._make(None)

    def close(self) -> None:
        self._closed.set()
        self._wanted.set()
        self._refiller.join()
        for ready in self._ready.values():
            while ready:
                ready.pop().close()

    def _next(self, rehearsal: Rehearsal) -> Enclosure | None:
        while True:
            try:
                enclosure = self._ready[rehearsal].popleft()
            except IndexError:
                return None
            if not enclosure.wires.wait_for_death(0):
                return enclosure
            enclosure.close()

    def _refill(self) -> None:
        while not self._closed.is_set():
            # The next `take` meets the same failure itself, and reports it.
            with contextlib.suppress(ClocheError):
                for rehearsal, size in self._sizes.items():
                    while len(self._ready[rehearsal]) < size and not self._closed.is_set():
                        self._ready[rehearsal].append(self._make(rehearsal))
            self._wanted.wait()
            self._closed.wait(_REFILL_DELAY_S)
            self._wanted.clear()
