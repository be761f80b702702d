"""One piece of work at a time on a container, in order of arrival. Background work gives way to a caller."""

import threading
from collections import deque

from cloche.core.cancellation import Cancellation
from cloche.core.errors import Overloaded

# Each waiting request holds a thread.
MAX_WAITING = 64


class ContainerLock:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._taken = False
        self._waiting: deque[threading.Event] = deque()
        self._yielding: Cancellation | None = None

    def take(
        self, cancellation: Cancellation | None = None, timeout_s: float | None = None, *, bounded: bool = True
    ) -> bool:
        """False when cancelled or out of time before the lock came."""
        with self._lock:
            if not self._taken:
                self._taken = True
                return True
            if bounded and len(self._waiting) >= MAX_WAITING:
                raise Overloaded(f"{MAX_WAITING} requests are already waiting for this container. Try again shortly.")
            self._waiting.append(called := threading.Event())
            yielding = self._yielding
        try:
            if yielding:
                yielding.cancel()
            with (cancellation or Cancellation()).calling(called.set):
                called.wait(timeout_s)
        except BaseException:
            if not self._withdraw(called):
                self.leave()
            raise
        return not self._withdraw(called)

    def _withdraw(self, called: threading.Event) -> bool:
        """False when it is too late, for the lock has been handed over."""
        with self._lock:
            if waiting := called in self._waiting:
                self._waiting.remove(called)
            return waiting

    def take_if_free(self, yielding: Cancellation | None = None) -> bool:
        """`yielding` is cancelled as soon as anyone waits."""
        with self._lock:
            if self._taken:
                return False
            self._taken, self._yielding = True, yielding
            return True

    def leave(self) -> None:
        with self._lock:
            self._yielding = None
            if self._waiting:
                self._waiting.popleft().set()
            else:
                self._taken = False
