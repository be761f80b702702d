"""Keeps a few sealed, never-used enclosures ready, and refills off the request's path."""

import threading
from collections import deque
from collections.abc import Callable

from cloche.core.errors import ClocheError
from cloche.sandbox.enclosure import Enclosure

# A container's first cell comes right after it takes an enclosure, and should not share the processor with the refill.
_REFILL_DELAY_S = 0.15


class Pool:
    def __init__(self, make: Callable[[bool], Enclosure], size: int) -> None:
        """`make` is told whether the enclosure is for the pool."""
        self._make = make
        self._size = size
        self._ready: deque[Enclosure] = deque()
        self.is_failing = False
        self._wanted = threading.Event()
        self._closed = threading.Event()
        self._refiller = threading.Thread(target=self._refill, name="cloche-pool", daemon=True)
        self._refiller.start()

    @property
    def has_one_ready(self) -> bool:
        return bool(self._ready)

    def take(self) -> Enclosure:
        self._wanted.set()
        while True:
            try:
                enclosure = self._ready.popleft()
            except IndexError:
                return self._make(False)
            if not enclosure.wires.wait_for_death(0):
                return enclosure
            enclosure.close()

    def close(self) -> None:
        self._closed.set()
        self._wanted.set()
        self._refiller.join()
        while self._ready:
            self._ready.pop().close()

    def _refill(self) -> None:
        while not self._closed.is_set():
            # The next `take` meets the same failure itself, and reports it.
            try:
                while len(self._ready) < self._size and not self._closed.is_set():
                    self._ready.append(self._make(True))
                self.is_failing = False
            except (ClocheError, OSError):
                self.is_failing = True
            self._wanted.wait()
            self._closed.wait(_REFILL_DELAY_S)
            self._wanted.clear()
