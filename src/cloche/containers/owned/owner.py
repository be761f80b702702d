"""The containers that this process owns: taking one, from another process if need be, and letting it go."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from cloche.containers.capacity.cpu_queue import Ticket
from cloche.containers.owned.container import OwnedContainer
from cloche.containers.owned.lock import ContainerLock
from cloche.containers.owned.shared import Shared
from cloche.core.actors import Actor
from cloche.core.cancellation import Cancellation
from cloche.core.containers import DELETED_AT
from cloche.core.errors import ClocheError, Unavailable
from cloche.store.records.containers import Dispossessed, Handover, OwnedElsewhere, Ownership, no_such_container

# An idle owner agrees within one round of housekeeping, so one that has not by now is running code.
_AGREEMENT_WAIT_S = 4
# ... and once it has agreed, only its snapshot is left to wait for.
_HANDOVER_WAIT_S = 180
# A request lapses when the owner cannot store the container, or a third process gets it first.
_MAX_ASKS = 10
_POLL_S = 0.02


class Abandoned(Exception):
    """The wait for the lock was cancelled, or ran out."""


@dataclass(eq=False)
class Slot:
    """A container that is owned here, or that someone here is waiting for. `work` stops what holds its lock."""

    tenant: str
    id: str
    lock: ContainerLock = field(default_factory=ContainerLock)
    owned: OwnedContainer | None = None
    work: Cancellation | None = None
    ticket: Ticket | None = None
    doomed: bool = False
    visitors: int = 0
    save_after: float = 0

    def interrupt(self) -> None:
        if work := self.work:
            work.cancel()


class Owner:
    """A container is owned while it has a sandbox or a piece of work in hand, and no longer."""

    def __init__(self, shared: Shared) -> None:
        self._shared, self._records = shared, shared.store.containers
        self._lock = threading.Lock()
        self._slots: dict[tuple[str, str], Slot] = {}
        self.closing = False

    def find(self, tenant: str, container_id: str) -> Slot | None:
        return self._slots.get((tenant, container_id))

    def elsewhere(self, tenant: str) -> int:
        """The tenant's sandboxes on other nodes of a cluster."""
        return 0

    def all(self) -> list[Slot]:
        with self._lock:
            return list(self._slots.values())

    @contextmanager
    def visiting(self, tenant: str, container_id: str) -> Iterator[Slot]:
        with self._lock:
            slot = self._slots.get(key := (str(tenant), container_id)) or self._slots.setdefault(key, Slot(*key))
            slot.visitors += 1
        try:
            yield slot
        finally:
            with self._lock:
                slot.visitors -= 1
                if not slot.visitors and slot.owned is None:
                    del self._slots[key]

    @contextmanager
    def hold(
        self, tenant: str, container_id: str, work: Cancellation | None = None, *, to_delete: bool = False
    ) -> Iterator[tuple[Slot, OwnedContainer]]:
        """Wait for the container and own it. `work` is cancelled by an interrupt, a deletion or a stop."""
        with self.visiting(tenant, container_id) as slot:
            self._check_access(tenant, slot)  # or a stranger would wait in its queue
            if not slot.lock.take(work, bounded=not to_delete):
                raise Abandoned
            with self._holding(slot, work):
                if self.closing:
                    raise Unavailable("cloche is stopping. Nothing ran. Try again when it is back.")
                if slot.doomed and not to_delete:
                    raise no_such_container(container_id)
                self._check_access(tenant, slot)
                if slot.owned is None:
                    slot.owned = self._admit(self._take(tenant, slot))
                if slot.owned.record.container.ends_at == DELETED_AT and not to_delete:
                    raise no_such_container(container_id)
                yield slot, slot.owned

    def _check_access(self, tenant: str, slot: Slot) -> None:
        """For a container that is owned here already. Taking one asks the store anyway."""
        if (owned := slot.owned) and not Actor.of(tenant).may_change(owned.record.container.user):
            self._records.get(tenant, slot.id)

    @contextmanager
    def hold_for_upkeep(
        self, slot: Slot, *, wait_s: float | None = 0, work: Cancellation | None = None
    ) -> Iterator[OwnedContainer | None]:
        """The container, locked for background work, or None. Without a wait, `work` gives way to whoever arrives."""
        with self.visiting(slot.tenant, slot.id) as slot:
            if slot.lock.take_if_free(work) if wait_s == 0 else slot.lock.take(None, wait_s, bounded=False):
                with self._holding(slot, work):
                    yield slot.owned
            else:
                yield None

    @contextmanager
    def _holding(self, slot: Slot, work: Cancellation | None) -> Iterator[None]:
        slot.work = work
        try:
            yield
        except Dispossessed:
            if slot.owned:
                slot.owned.drop()
            raise
        finally:
            try:
                slot.work = None
                if (owned := slot.owned) and owned.record.in_doubt:
                    owned.drop()  # the next holder starts from what the store really has
                if (owned := slot.owned) and owned.sandbox is None:
                    slot.owned = None
                    with suppress(ClocheError):  # then it stays in our name until someone asks for it
                        self._records.release(owned.record.ownership)
            finally:
                slot.lock.leave()

    def _admit(self, ownership: Ownership) -> OwnedContainer:
        try:
            return OwnedContainer(self._shared, ownership)
        except BaseException:
            self._records.release(ownership)
            raise

    def _take(self, tenant: str, slot: Slot) -> Ownership:
        started = agreed_at = time.monotonic()
        asks = 0
        while True:
            try:
                return self._records.take(tenant, slot.id)
            except OwnedElsewhere as busy:
                now = time.monotonic()
                agreed_at = now if busy.handover is Handover.AGREED else agreed_at
                cancelled = self.closing or (slot.work is not None and slot.work.cancelled)
                asks += busy.handover is None
                late = now - agreed_at > _AGREEMENT_WAIT_S or now - started > _HANDOVER_WAIT_S
                if cancelled or late or asks > _MAX_ASKS:
                    self._records.move_handover(slot.id, busy.owner, Handover.ASKED, None)
                    if cancelled and slot.work:
                        raise Abandoned from None
                    raise
                if busy.handover is None:
                    self._records.move_handover(slot.id, busy.owner, None, Handover.ASKED)
            time.sleep(_POLL_S)

    def hand_over(self, tenant: str, container_id: str) -> None:
        """Give a container to the process that asked for it, unless it stays busy."""
        me = self._shared.store.owners.id
        with self.visiting(tenant, container_id) as slot:
            if not slot.lock.take(None, _AGREEMENT_WAIT_S, bounded=False):
                return
            with self._holding(slot, None):
                if not self._records.move_handover(container_id, me, Handover.ASKED, Handover.AGREED):
                    return
                try:
                    owned = slot.owned = slot.owned or self._admit(self._records.take(tenant, container_id))
                    owned.hibernate()
                except BaseException:
                    self._records.move_handover(container_id, me, Handover.AGREED, None)
                    raise
                slot.owned = None
                self._records.release(owned.record.ownership)
                # Or else a request that is queued here would take it back before the other process looks again.
                time.sleep(3 * _POLL_S)
