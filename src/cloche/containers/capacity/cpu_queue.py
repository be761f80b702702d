"""Admits cells to the CPUs: so many at once, then a short queue that tenants share fairly, then `Overloaded`."""

import threading
from collections import Counter
from dataclasses import dataclass, field

from cloche.core.cancellation import Cancellation
from cloche.core.errors import Overloaded

WAITING_PER_RUNNING = 8
# Cells that sleep need no CPU, but each holds a thread.
_SLEEPING_PER_RUNNING = 16


@dataclass(eq=False)
class Ticket:
    tenant: str
    admitted: bool = False
    asleep: bool = False
    called: threading.Event = field(default_factory=threading.Event)


class CpuQueue:
    """A tenant with nothing running never waits, so busy neighbours cannot shut it out."""

    def __init__(self, max_running: int, wait_s: float) -> None:
        self._max_running, self._wait_s = max_running, wait_s
        self._lock = threading.Lock()
        self._running: Counter[str] = Counter()
        self._awake = 0
        self._waiting: list[Ticket] = []

    def enter(self, tenant: str, cancellation: Cancellation) -> Ticket | None:
        """None when cancelled while waiting. Otherwise `leave` must follow."""
        ticket = Ticket(tenant)
        with self._lock:
            if not self._running[tenant] or self._has_room():
                self._admit(ticket)
                return ticket
            self._waiting.append(ticket)
            self._shed()
        try:
            with cancellation.calling(ticket.called.set):
                ticket.called.wait(self._wait_s)
        except BaseException:
            self.leave(ticket)
            raise
        with self._lock:
            if ticket.admitted:
                return ticket
            if ticket in self._waiting:
                self._waiting.remove(ticket)
        if cancellation.cancelled:
            return None
        raise Overloaded(
            f"The server is running all the code that it may ({self._max_running} cells, CLOCHE_MAX_RUNNING). "
            "Nothing ran. Try again shortly."
        )

    def leave(self, ticket: Ticket) -> None:
        with self._lock:
            if ticket in self._waiting:
                self._waiting.remove(ticket)
            if ticket.admitted:
                ticket.admitted = False
                self._running -= Counter([ticket.tenant])
                self._awake -= not ticket.asleep
                self._call_next()

    def set_asleep(self, ticket: Ticket, asleep: bool) -> None:
        """A cell that is using no CPU does not count toward `max_running` until it does."""
        with self._lock:
            if ticket.admitted:
                self._awake += ticket.asleep - asleep
                ticket.asleep = asleep
                self._call_next()

    def load(self) -> tuple[int, int]:
        """Cells running, and cells waiting."""
        with self._lock:
            return self._running.total(), len(self._waiting)

    def _has_room(self) -> bool:
        return self._awake < self._max_running and self._running.total() < self._max_running * _SLEEPING_PER_RUNNING

    def _admit(self, ticket: Ticket) -> None:
        ticket.admitted = True
        self._running[ticket.tenant] += 1
        self._awake += 1

    def _call_next(self) -> None:
        while self._waiting:
            ticket = min(self._waiting, key=lambda ticket: self._running[ticket.tenant])
            if self._running[ticket.tenant] and not self._has_room():
                return
            self._waiting.remove(ticket)
            self._admit(ticket)
            ticket.called.set()

    def _shed(self) -> None:
        """A full queue turns away the newest request of the tenant that has the most in it."""
        if len(self._waiting) > self._max_running * WAITING_PER_RUNNING:
            counts = Counter(ticket.tenant for ticket in self._waiting)
            ticket = max(reversed(self._waiting), key=lambda ticket: counts[ticket.tenant])
            self._waiting.remove(ticket)
            ticket.called.set()
