"""A node's hold on its containers: it never takes one from another node, and works on none that it has lost."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from cloche.cluster.calls import NotHere
from cloche.containers.owned.container import OwnedContainer
from cloche.containers.owned.owner import Owner, Slot
from cloche.containers.owned.shared import Shared
from cloche.core.cancellation import Cancellation
from cloche.core.errors import ClocheError, NotFound
from cloche.store.processes.leases import Leases
from cloche.store.records.containers import OwnedElsewhere, Ownership

_LOCK_WAIT_S = 0.2
_HANDED_OFF_AT_ONCE = 4


class NodeOwner(Owner):
    def __init__(self, shared: Shared, leases: Leases) -> None:
        super().__init__(shared)
        self._leases = leases
        self.draining = False
        leases.on_lapse = self._drop_all

    @property
    def leaving(self) -> bool:
        """Whether it is draining and another node can take over. The last node to stop finishes its own work."""
        others = self._leases.others.values()
        return self.draining and any(member.contact and not member.report.draining for member in others)

    @contextmanager
    def hold(
        self, tenant: str, container_id: str, work: Cancellation | None = None, *, to_delete: bool = False
    ) -> Iterator[tuple[Slot, OwnedContainer]]:
        """The fence would refuse a stale owner's write. Reading it first also keeps the code from running."""
        with super().hold(tenant, container_id, work, to_delete=to_delete) as (slot, owned):
            try:
                if owned.sandbox and self._records.holder(tenant, container_id)[1] != owned.record.ownership.fence:
                    raise NotHere
            except (NotHere, NotFound):
                owned.drop()
                raise
            yield slot, owned

    def _take(self, tenant: str, slot: Slot) -> Ownership:
        try:
            ownership = self._records.take(tenant, slot.id)
        except OwnedElsewhere as busy:
            if (member := self._leases.member(busy.owner)) is None or member.contact:
                raise NotHere from None
            ownership = super()._take(tenant, slot)  # a command takes no calls, but hands one over when asked
        if self.leaving:
            self._records.release(ownership)
            raise NotHere
        return ownership

    def elsewhere(self, tenant: str) -> int:
        return sum(owner != self._leases.id for owner in self._records.holders(tenant))

    def _drop_all(self) -> None:
        lost = [(slot, owned) for slot in self.all() if (owned := slot.owned)]
        for slot, _ in lost:
            slot.interrupt()
        threading.Thread(target=self._drop, args=(lost,), name="cloche-lapse", daemon=True).start()

    def _drop(self, lost: list[tuple[Slot, OwnedContainer]]) -> None:
        for slot, stale in lost:
            with self.hold_for_upkeep(slot, wait_s=None) as owned:
                if owned is stale:
                    stale.drop()

    def drain(self) -> None:
        """Store and let go of each container as soon as it is between cells, until the node closes."""
        self.draining = True
        for share in range(_HANDED_OFF_AT_ONCE):
            threading.Thread(target=self._hand_off, args=(share,), name="cloche-drain", daemon=True).start()

    def _hand_off(self, share: int) -> None:
        while not self.closing:
            time.sleep(_LOCK_WAIT_S)
            for slot in self.all():
                if self.leaving and not self.closing and hash(slot.id) % _HANDED_OFF_AT_ONCE == share:
                    with suppress(ClocheError), self.hold_for_upkeep(slot, wait_s=_LOCK_WAIT_S) as owned:
                        if owned and not owned.has_commands:  # those get until the node closes
                            owned.hibernate(in_a_crowd=True)
