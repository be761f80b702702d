"""Lets answers take turns at a conversation or a container, so that the cells of two answers never interleave."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from cloche.core.cancellation import Cancellation
from cloche.store.processes.locks import SharedLocks


class Queues:
    """With `shared`, the first in each process's line also takes turns with those of other processes."""

    def __init__(self, shared: SharedLocks | None = None) -> None:
        self._shared = shared
        self._changed = threading.Condition()
        self._lines: dict[tuple[str, str], deque[object]] = {}

    @contextmanager
    def turn(self, tenant: str, key: str | None, cancellation: Cancellation) -> Iterator[None]:
        """Wait for those who came earlier with this key. Cancellation ends the wait; no key means no wait."""
        if key is None:
            yield
            return
        ticket = object()
        with self._changed:
            line = self._lines.setdefault((tenant, key), deque())
            line.append(ticket)
        try:
            with cancellation.calling(self._wake), self._changed:
                self._changed.wait_for(lambda: line[0] is ticket or cancellation.cancelled)
            with self._shared.taking(key, cancellation) if self._shared else nullcontext():
                yield
        finally:
            with self._changed:
                line.remove(ticket)
                if not line:
                    del self._lines[tenant, key]
                self._changed.notify_all()

    def _wake(self) -> None:
        with self._changed:
            self._changed.notify_all()
