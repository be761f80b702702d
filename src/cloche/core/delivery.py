"""A notice counts as given only once the reply that carries it has reached its reader. Until then it comes again.

A way in opens a `Delivery` around the work for one reply, and confirms it when the reply is out. Whatever hands out an
execution meanwhile adds it to that delivery. Where none is open, to return the execution is to deliver it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol, Self

_open: ContextVar["Delivery | None"] = ContextVar("delivery", default=None)


class Hearing(Protocol):
    """The record of whether one execution's notices were heard."""

    @property
    def container_id(self) -> str: ...

    @property
    def number(self) -> int: ...

    def note(self, *, heard: bool) -> None:
        """Quick, and known at once throughout this process."""

    def store(self) -> None:
        """What was noted. It may block."""


class Delivery:
    def __init__(self) -> None:
        self._hearings: dict[str, Hearing] = {}
        self._failed = False

    @staticmethod
    def current() -> "Delivery | None":
        return _open.get()

    @contextmanager
    def opened(self) -> Iterator[Self]:
        token = _open.set(self)
        try:
            yield self
        finally:
            _open.reset(token)

    @property
    def carries_notices(self) -> bool:
        return bool(self._hearings) and not self._failed

    def carries_up_to(self, container_id: str) -> int:
        """The last of a container's executions whose notices it has. One reply need not say a thing twice."""
        return hearing.number if (hearing := self._hearings.get(container_id)) else 0

    def add(self, hearing: Hearing) -> None:
        if hearing.number > self.carries_up_to(hearing.container_id):
            self._hearings = self._hearings | {hearing.container_id: hearing}  # another thread may be reading

    def note(self, *, heard: bool) -> None:
        for hearing in self._hearings.values():
            hearing.note(heard=heard)

    def store(self) -> None:
        for hearing in self._hearings.values():
            hearing.store()

    def confirm(self) -> None:
        if self.carries_notices:
            self.note(heard=True)
            self.store()

    def retract(self) -> None:
        """The reply was sent, but turned out not to have been read."""
        self.note(heard=False)
        self.store()


@contextmanager
def delivering() -> Iterator[Delivery]:
    """For a reply that has reached its reader when the block ends without an error."""
    with Delivery().opened() as delivery:
        yield delivery
    delivery.confirm()


def fail_delivery() -> None:
    """The reply that is being made will go out with an error in place of its notices."""
    if delivery := _open.get():
        delivery._failed = True


def deliver(hearing: Hearing) -> None:
    if delivery := _open.get():
        delivery.add(hearing)
    else:
        hearing.note(heard=True)
        hearing.store()
