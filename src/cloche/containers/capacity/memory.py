"""Finds room for a sandbox: store and drop idle ones, least recently used first, then wait briefly, then refuse."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from cloche.containers.capacity.headroom import Headroom
from cloche.containers.owned.owner import Abandoned, Owner, Slot
from cloche.core.cancellation import Cancellation
from cloche.core.containers import State
from cloche.core.errors import ClocheError, Overloaded
from cloche.core.settings import Settings
from cloche.core.sizes import GIB, MIB, format_size
from cloche.sandbox.interface import SnapshotFailed

# What a sandbox comes to after a first, ordinary cell.
_SANDBOX_BYTES = 32 * MIB
_READING_LASTS_S = 0.05
_RETRY_S = 0.05
_FAILED_SAVE_REST_S = 30
# Stopping a smaller cell than this would not save the machine.
_WORTH_STOPPING_BYTES = 256 * MIB


class Admission:
    def __init__(self, settings: Settings, owner: Owner, headroom: Headroom) -> None:
        self._settings, self._owner, self._headroom = settings, owner, headroom
        self._reserve_bytes = settings.memory_reserve_bytes or min(max(headroom.total_bytes // 10, 128 * MIB), 4 * GIB)
        self._lock = threading.Lock()
        self._starting: Counter[str] = Counter()
        self._promised_bytes = 0
        self._available_bytes, self._read_at = 0, -_READING_LASTS_S

    @contextmanager
    def room(
        self, tenant: str, size: int, cancellation: Cancellation, waiting: Callable[[bool], None] = lambda _: None
    ) -> Iterator[None]:
        """Start one sandbox within the block. `size` is what its files and variables take."""
        size += _SANDBOX_BYTES
        deadline = time.monotonic() + self._settings.queue_wait_s
        while want := self._promise(tenant, size):
            if not self._evict(tenant if want == "quota" else None):
                if time.monotonic() >= deadline:
                    raise self._refusal(tenant, want, size)
                waiting(True)
                if cancellation.wait(_RETRY_S):
                    raise Abandoned
                waiting(False)
        try:
            yield
        finally:
            with self._lock:
                self._starting -= Counter([tenant])
                self._promised_bytes -= size
                self._available_bytes -= size  # until the next reading shows it

    def _promise(self, tenant: str, size: int) -> str | None:
        """None when room was set aside. Otherwise what is lacking: "quota" or "memory"."""
        quota = self._settings.policy_of(tenant).max_sandboxes
        elsewhere = 0 if quota is None else self._owner.elsewhere(tenant)
        with self._lock:
            if quota is not None and len(self._live(tenant)) + self._starting[tenant] + elsewhere >= quota:
                return "quota"
            if self._spare_bytes() < size:
                return "memory"
            self._starting[tenant] += 1
            self._promised_bytes += size
        return None

    def spare_bytes(self) -> int:
        with self._lock:
            return self._spare_bytes()

    def _spare_bytes(self) -> int:
        if time.monotonic() - self._read_at >= _READING_LASTS_S:
            self._available_bytes, self._read_at = self._headroom.available_bytes(), time.monotonic()
        return self._available_bytes - self._promised_bytes - self._reserve_bytes

    def _refusal(self, tenant: str, want: str, size: int) -> Overloaded:
        if want == "quota":
            quota = self._settings.policy_of(tenant).max_sandboxes
            reason = f"All {quota} sandboxes that the tenant {tenant} may have are in use (CLOCHE_MAX_SANDBOXES)."
        else:
            reason = (
                f"The machine cannot spare {format_size(size)} for a sandbox and keep "
                f"{format_size(self._reserve_bytes)} free (CLOCHE_MEMORY_RESERVE_BYTES)."
            )
        return Overloaded(f"{reason} Nothing ran. Try again shortly.")

    def _live(self, tenant: str | None) -> list[Slot]:
        slots = (slot for slot in self._owner.all() if tenant in (None, slot.tenant))
        return [slot for slot in slots if (owned := slot.owned) and owned.sandbox]

    def _evict(self, tenant: str | None, *, with_commands: bool = False) -> bool:
        """Store and drop one idle sandbox. One whose snapshot cannot be stored stays.

        Commands give way to a machine that is short of memory, but not to a newcomer.
        """
        for slot in sorted(self._live(tenant), key=_last_to_be_missed):
            if time.monotonic() < slot.save_after:
                continue
            work = Cancellation()
            try:
                with self._owner.hold_for_upkeep(slot, work=work) as owned:
                    if owned is None or (owned.has_commands and not with_commands):
                        continue
                    owned.notice_background_work()
                    owned.save(work)
                    owned.drop()
            except (SnapshotFailed, ClocheError):
                slot.save_after = 0 if work.cancelled else time.monotonic() + _FAILED_SAVE_REST_S
                continue
            self._read_at = -_READING_LASTS_S
            return True
        return False

    def is_short(self) -> bool:
        with self._lock:
            return self._spare_bytes() + self._promised_bytes < 0

    def relieve(self) -> None:
        """Sandboxes grow after they are admitted. Win the reserve back from the idle ones."""
        while (
            not self._owner.closing and self.is_short() and (self._evict(None) or self._evict(None, with_commands=True))
        ):
            pass

    def stop_largest_if_critical(self) -> None:
        """With half of the reserve gone too, one cell fails so that the machine does not."""
        with self._lock:
            if self._spare_bytes() + self._promised_bytes > -self._reserve_bytes // 2:
                return
        running = [(slot, slot.owned) for slot in self._live(None) if slot.ticket]
        sizes = {(s, r): meter.look().memory_bytes for s, r in running if r and (meter := r.meter)}
        if sizes and max(sizes.values()) >= _WORTH_STOPPING_BYTES:
            slot, owned = max(sizes, key=sizes.__getitem__)
            owned.stopped_for_memory = True
            slot.interrupt()


def _last_to_be_missed(slot: Slot) -> tuple[bool, float]:
    owned = slot.owned
    return (owned.state is not State.FROZEN, owned.used_at) if owned else (True, 0)
