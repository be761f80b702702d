"""The work that no request waits for: snapshots, ends of sessions, handovers, memory pressure and retention."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import partial

from cloche.containers.capacity.cpu_weights import BACKGROUND_SHARE, IDLE_SHARE, CpuWeights
from cloche.containers.capacity.memory import Admission
from cloche.containers.owned.container import OwnedContainer
from cloche.containers.owned.owner import Owner, Slot
from cloche.containers.owned.shared import Shared
from cloche.containers.owned.states import background_save_is_due, snapshot_is_overdue
from cloche.core.cancellation import Cancellation
from cloche.core.containers import DELETED_AT, Container, State
from cloche.core.errors import ClocheError, NotFound
from cloche.sandbox.interface import SandboxLost, SnapshotFailed

log = logging.getLogger(__name__)

_TICK_S = 0.1
# Each container is visited once a second, a share of them at each tick, so that no tick holds up requests.
_TICKS_PER_ROUND = 10
_UPKEEP_S = 60
_EXPIRY_S = 2
_FAILED_SAVE_REST_S = 30
_OVERDUE_WAIT_S = 0.5
# While cells keep arriving, half of the savers rest, unless the first has been on one snapshot for this long.
_LULL_S = 2
_IDLE_AFTER_S = 1


class Housekeeping:
    def __init__(self, shared: Shared, owner: Owner, admission: Admission, weights: CpuWeights, savers: int) -> None:
        self._shared, self._store = shared, shared.store
        self._owner, self._admission, self._weights, self._savers = owner, admission, weights, savers
        self._stop = threading.Event()
        self._jobs: dict[Hashable, threading.Thread] = {}
        self._to_save: dict[Slot, None] = {}
        self._last_cell_at = self._last_save_at = 0.0
        self._upkeep_at = self._expiry_at = time.monotonic() + 1
        self._thread = threading.Thread(target=self._keep_house, name="cloche-housekeeping", daemon=True)
        self._thread.start()

    def _keep_house(self) -> None:
        tick = 0
        while not self._stop.wait(_TICK_S):
            tick = (tick + 1) % _TICKS_PER_ROUND
            _logged(partial(self._tick, tick))

    def _tick(self, tick: int) -> None:
        self._jobs = {name: thread for name, thread in self._jobs.items() if thread.is_alive()}
        slots = self._owner.all()
        if slots and self._admission.is_short():
            self._spawn("relief", self._admission.relieve)
            self._admission.stop_largest_if_critical()
        self._weights.review(slots)
        for slot in slots[tick::_TICKS_PER_ROUND]:
            _logged(partial(self._visit, slot))
        for saver in range(min(self._savers, len(self._to_save))):
            if self._is_wanted(saver):
                self._spawn(saver, partial(self._save_some, saver))
        if tick == 0:
            self._spawn("tidy", self._tidy)
        if tick % 2 == 0:
            for tenant, container_id in self._store.containers.asked_for():
                self._spawn(container_id, partial(self._owner.hand_over, tenant, container_id))

    def _spawn(self, name: Hashable, job: Callable[[], None]) -> None:
        if name not in self._jobs:
            thread = threading.Thread(target=_logged, args=(job,), name="cloche-upkeep", daemon=True)
            thread.start()
            self._jobs[name] = thread

    def _visit(self, slot: Slot) -> None:
        if (owned := slot.owned) is None:
            return
        self._last_cell_at = max(self._last_cell_at, owned.used_at)
        if owned.state is not State.FROZEN:
            with self._owner.hold_for_upkeep(slot) as idle:
                if idle:
                    self._tend(idle)
                elif not slot.ticket:  # a snapshot that drags on must not starve
                    owned.set_cpu_share(1)
        now = time.monotonic()
        if now >= slot.save_after and (self._is_due(owned, now) or _is_overdue(owned, now)):
            self._to_save[slot] = None

    def _tend(self, owned: OwnedContainer) -> None:
        try:
            if owned.sandbox and owned.state is not State.FROZEN:
                owned.sandbox.police()
                if time.monotonic() - owned.used_at > _IDLE_AFTER_S:
                    owned.set_cpu_share(BACKGROUND_SHARE if owned.has_commands else IDLE_SHARE)
                is_due = background_save_is_due(owned.saved_at, owned.last_save_s, time.monotonic())
                if is_due and owned.record.ledger.background is not None:
                    owned.notice_background_work()
            is_in_use = owned.attended is not None and owned.attended.is_in_use
            if not is_in_use and not self._shared.rules.is_open(owned.record.session, time.time()):
                owned.notice_background_work(assume=True)
                owned.freeze()
        except SandboxLost:
            owned.salvage()

    def _is_due(self, owned: OwnedContainer, now: float) -> bool:
        due = owned.state is State.FROZEN or self._shared.rules.snapshot_is_due(owned.used_at, now)
        return due and owned.unsaved_since is not None

    def _is_wanted(self, saver: int) -> bool:
        lull_began_at = min(self._last_cell_at, self._last_save_at)
        return saver < max(1, self._savers // 2) or time.monotonic() - lull_began_at > _LULL_S

    def _save_some(self, saver: int) -> None:
        while not self._stop.is_set() and self._is_wanted(saver):
            try:
                slot = next(iter(self._to_save))
                del self._to_save[slot]
            except StopIteration:
                return
            except (KeyError, RuntimeError):  # another saver got there first
                continue
            if saver == 0:
                self._last_save_at = time.monotonic()
            _logged(partial(self._save, slot))

    def _save(self, slot: Slot) -> None:
        now, work = time.monotonic(), Cancellation()
        if (owned := slot.owned) is None:
            return
        overdue = _is_overdue(owned, now)
        if not (overdue or self._is_due(owned, now)):
            return
        try:
            with self._owner.hold_for_upkeep(slot, wait_s=_OVERDUE_WAIT_S if overdue else 0, work=work) as idle:
                if idle and not self._stop.is_set():
                    with work.calling(partial(idle.set_cpu_share, 1)):  # a cell is waiting for it to stop
                        idle.save(work, 1 if overdue else BACKGROUND_SHARE)
        except (SnapshotFailed, ClocheError) as error:
            if not work.cancelled:
                slot.save_after = time.monotonic() + max(_FAILED_SAVE_REST_S, 10 * (time.monotonic() - now))
                # A sandbox's own words may hold a user's data.
                log.warning("No snapshot of %s: %s", slot.id, error if isinstance(error, ClocheError) else "it failed")

    def _tidy(self) -> None:
        _logged(self._store.database.maintain)
        if time.monotonic() >= self._upkeep_at:
            self._upkeep_at = time.monotonic() + _UPKEEP_S
            self._store.sweep()
            self._store.usage.sample_storage()
            self._forget_secrets()
            self._store.deletion.scrub_soon()  # a process that deleted something may have died before it could
        if time.monotonic() >= self._expiry_at:
            self._expiry_at = time.monotonic() + _EXPIRY_S
            self._store.deletion.expire(time.time())
            for container in self._store.containers.expired(time.time()):
                self.expire(container)
        self._store.blobs.collect()
        self._store.deletion.scrub()

    def _forget_secrets(self) -> None:
        """Those of containers that another process has deleted, or given others."""
        vault = self._shared.granting.vault
        for tenant, container_id, secrets_id in vault.listing():
            network = None
            with suppress(NotFound):
                network = self._store.containers.get(tenant, container_id).network
            if network is None or network.secrets_id != secrets_id:
                vault.forget(tenant, container_id, secrets_id)

    def expire(self, container: Container) -> bool:
        """Delete one that is past its time. One that is being worked in stays, unless it has a fixed end."""
        tenant, records = container.tenant, self._store.containers

        def is_due(container: Container) -> bool:
            now = time.time()
            return container.has_ended(now) or (
                container.has_expired(now) and not self._store.answers.are_working_in(tenant, container.id)
            )

        if self._stop.is_set() or container.state is not State.STORED or not is_due(container):
            return False
        with suppress(ClocheError), self._owner.visiting(tenant, container.id) as slot:
            if container.has_ended(time.time()):
                slot.interrupt()
            elif slot.work:
                return False
            with self._owner.hold(tenant, container.id, to_delete=True) as (slot, owned):
                if is_due(records.get(tenant, container.id)):
                    self.remove(slot, owned, expired=True)
                    return True
        return False

    def remove(self, slot: Slot, owned: OwnedContainer, *, expired: bool = False) -> None:
        """Delete a container whose lock the caller holds."""
        try:
            self._store.deletion.container(owned.record.ownership, expired=expired)
        except ClocheError:
            with suppress(ClocheError):
                if self._store.containers.get(slot.tenant, slot.id).ends_at == DELETED_AT:
                    owned.drop()  # some of its records are gone, so no more code may run in it
            raise
        self._shared.granting.vault.forget(slot.tenant, slot.id)
        slot.owned = None
        owned.drop()

    def close(self) -> None:
        """Stop what is running, then store and drop every sandbox."""
        self._owner.closing = True
        self._stop.set()
        self._thread.join()
        slots = deque(self._owner.all())
        for slot in slots:
            if slot.ticket or not (slot.owned and slot.owned.sandbox):
                slot.interrupt()
        helpers = []
        with suppress(RuntimeError):  # Python starts no thread once it is exiting
            for _ in range(min(2 * self._savers, len(slots) - 1)):
                helper = threading.Thread(target=self._retire, args=(slots,), name="cloche-stop")
                helper.start()
                helpers.append(helper)
        self._retire(slots)
        for thread in (*helpers, *self._jobs.values()):
            thread.join()
        for step in (self._store.sweep, self._store.usage.sample_storage, self._store.deletion.scrub):
            _logged(step)

    def _retire(self, slots: deque[Slot]) -> None:
        with suppress(IndexError):
            while True:
                _logged(partial(self._retire_one, slots.popleft()))

    def _retire_one(self, slot: Slot) -> None:
        if slot.ticket:
            slot.interrupt()
        with self._owner.hold_for_upkeep(slot, wait_s=None) as owned:
            if owned:
                try:
                    owned.hibernate(in_a_crowd=True)
                finally:
                    owned.drop()


def _is_overdue(owned: OwnedContainer, now: float) -> bool:
    since = owned.unsaved_since
    return since is not None and snapshot_is_overdue(since, owned.last_save_s, now)


def _logged(job: Callable[[], object]) -> None:
    """One failed job must not end the others."""
    try:
        job()
    except ClocheError as error:
        log.warning("Housekeeping: %s", error)
    except Exception:
        log.exception("Housekeeping failed")
