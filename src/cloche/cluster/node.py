"""Containers in a cluster. What needs a container's owner goes to it; everything else is read from the shared store.

Every way in uses these methods, so no dialect knows about nodes. A call is repeated only when it is certain that
nothing was done, so no cell runs twice.
"""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, TypeVar, cast

from cloche.cluster import placement
from cloche.cluster.calls import Call, NotHere, Reply, Verb
from cloche.cluster.ownership import NodeOwner
from cloche.cluster.peers import Peers, Severed, Unreachable
from cloche.cluster.rates import RateShares
from cloche.containers.service import Containers, never_started
from cloche.core.cancellation import Cancellation
from cloche.core.containers import Container
from cloche.core.errors import ClocheError, OutcomeUnknown
from cloche.core.executions import Cell, Execution, Output, Variable
from cloche.core.files import ContainerFile
from cloche.core.ids import new_id
from cloche.core.references import Evaluation, Reference
from cloche.core.settings import Settings
from cloche.runtimes.catalog import Catalog
from cloche.sandbox.interface import Tier
from cloche.store.blobs.blobs import Blob, Staging
from cloche.store.processes.leases import Door, Leases, Member, Report
from cloche.store.sql.postgres import Postgres
from cloche.store.store import Store

if TYPE_CHECKING:
    from cloche.cluster.listener import Listener

T = TypeVar("T")
OnOutput = Callable[[Output], None] | None

# A dead owner's containers are free after one lease, and a little more.
_PATIENCE_LEASES = 2
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.01, 0.5
_LAST_REPLIES_S = 5
_RUNS_CODE = (Verb.RUN, Verb.EVALUATE)


class Node(Containers):
    """A command is one too, but it takes no calls: only a server `join`s."""

    def __init__(self, settings: Settings, store: Store, tier: Tier, catalog: Catalog) -> None:
        self._leases = cast(Leases, store.owners)
        super().__init__(settings, store, tier, catalog, owner=partial(NodeOwner, leases=self._leases))
        self._tenancy = cast(NodeOwner, self._owner)
        self._peers = Peers(self._leases)
        self._listener: Listener | None = None
        self._cells: dict[str, Cancellation] = {}
        self._cpus = len(os.sched_getaffinity(0))
        self.shares = RateShares(self._leases)
        self.drained_by = 0.0
        """The monotonic time until which a stopping node lets work finish."""

    def join(self) -> None:
        from cloche.cluster.listener import Listener  # slow to import

        host = self._settings.node_host or cast(Postgres, self._store.database).local_address()
        self._listener = Listener(host, self._settings.node_port, self._answer)
        self._leases.advertise(
            self._listener.door, lambda: replace(self._report(), requests_per_s=self.shares.reading())
        )

    def is_in_touch(self) -> bool:
        """Whether this node has lately renewed its lease."""
        return self._leases.is_in_touch()

    def drain(self) -> None:
        """Take no more containers, and pass on those that are here."""
        self.drained_by = time.monotonic() + self._settings.stop_grace_s
        self._tenancy.drain()
        with suppress(ClocheError):
            self._leases.renew()

    def close(self) -> None:
        if self._listener:
            self._listener.await_calls(self.drained_by - time.monotonic())
        super().close()
        if self._listener:
            self._listener.await_calls(_LAST_REPLIES_S)
            self._listener.close()
        self._peers.close()

    def _report(self) -> Report:
        busy = sum(self._gate.load()) / self._cpus
        draining = self._tenancy.draining or self._tenancy.closing
        return Report(spare_bytes=self._admission.spare_bytes(), busy=busy, draining=draining)

    def _run(
        self,
        tenant: str,
        container_id: str,
        cell: Cell,
        on_output: OnOutput,
        cancellation: Cancellation | None,
        execution_id: str,
    ) -> Execution:
        call = Call(Verb.RUN, tenant, container_id, execution_id, cell, on_output is not None)
        execution = self._at_owner(call, on_output, cancellation).execution
        return execution or never_started(call.subject, container_id, cell)

    def evaluate(
        self, tenant: str, container_id: str, references: Sequence[Reference], cancellation: Cancellation | None = None
    ) -> Evaluation:
        call = Call(Verb.EVALUATE, tenant, container_id, new_id("eval_"), references=tuple(references))
        return self._at_owner(call, None, cancellation).evaluation or Evaluation()

    def interrupt(self, tenant: str, container_id: str) -> None:
        self._at_owner(Call(Verb.INTERRUPT, tenant, container_id))

    def variables(self, tenant: str, container_id: str) -> tuple[Variable, ...]:
        return self._at_owner(Call(Verb.VARIABLES, tenant, container_id)).variables

    def hibernate(self, tenant: str, container_id: str) -> None:
        self._at_owner(Call(Verb.HIBERNATE, tenant, container_id))

    def move(self, tenant: str, container_id: str, runtime: str) -> None:
        self._at_owner(Call(Verb.MOVE, tenant, container_id, runtime))

    def fork(self, tenant: str, container_id: str) -> Container:
        return self.get(tenant, self._at_owner(Call(Verb.FORK, tenant, container_id)).container_id)

    def delete(self, tenant: str, container_id: str) -> None:
        self._at_owner(Call(Verb.DELETE, tenant, container_id))

    def _put(
        self, tenant: str, container_id: str, path: bytes, blob: Blob, media_type: str, staging: Staging | None
    ) -> ContainerFile:
        """The bytes are already in the shared store, and the caller's staging keeps them there. Only a name travels."""
        call = Call(Verb.ADD_FILE, tenant, container_id, os.fsdecode(path), blob=blob, media_type=media_type)
        return _given(self._at_owner(call).file)

    def attach(self, tenant: str, container_id: str, upload_id: str, *, prefixed: bool = True) -> ContainerFile:
        return _given(self._at_owner(Call(Verb.ATTACH, tenant, container_id, upload_id, prefixed=prefixed)).file)

    def delete_file(self, tenant: str, container_id: str, file_id: str) -> None:
        self._at_owner(Call(Verb.DELETE_FILE, tenant, container_id, file_id))

    def _at_owner(self, call: Call, on_output: OnOutput = None, cancellation: Cancellation | None = None) -> Reply:
        """A call that is cancelled before any node has taken it gives an empty reply."""
        deadline, pause_s, shunned = None, _FIRST_PAUSE_S, set[str]()
        while True:
            member = self._whose(call, shunned)
            try:
                if member is None:
                    return self._perform(call, on_output, cancellation)
                return self._forward(_given(member.door), replace(call, node=member.id), on_output, cancellation)
            except (NotHere, Unreachable):
                deadline = deadline or time.monotonic() + _PATIENCE_LEASES * self._settings.lease_s
                if time.monotonic() > deadline or self._tenancy.closing:
                    raise
            shunned |= {member.id} if member else set()
            if (cancellation or Cancellation()).wait(pause_s):
                return Reply()
            pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)

    def _whose(self, call: Call, shunned: set[str]) -> Member | None:
        """The node that has the container, or should get it. None is this one."""
        if (slot := self._tenancy.find(call.tenant, call.container_id)) and slot.owned:
            return None
        owner, _ = self._records.holder(call.tenant, call.container_id)
        if owner == self._leases.id:
            return None
        if owner and (member := self._leases.member(owner)):
            return member if member.door else None
        # What starts no sandbox needs no room.
        if self._listener is None or not (call.verb in _RUNS_CODE or self._tenancy.draining):
            return None
        nodes = [member for member in self._leases.others.values() if member.door]
        quota = self._settings.policy_of(call.tenant).max_sandboxes
        if quota is not None and len(holders := self._records.holders(call.tenant)) >= quota:
            # One of the tenant's sandboxes must make way, which only the node that has it can see to.
            return next((member for member in nodes if [member.id] == holders[:1]), None)
        # A draining node has nowhere else to turn, so it tries the same nodes again.
        untried = [member for member in nodes if member.id not in shunned]
        return placement.choose(self._report(), untried or (nodes if self._tenancy.draining else []))

    def _forward(self, door: Door, call: Call, on_output: OnOutput, cancellation: Cancellation | None) -> Reply:
        try:
            return self._peers.call(door, call, on_output, cancellation)
        except Severed:
            if call.verb in (Verb.VARIABLES, Verb.EVALUATE, Verb.HIBERNATE):  # twice is no worse than once
                raise NotHere from None
            with suppress(ClocheError):  # perhaps only the reply was lost
                if call.verb is Verb.RUN and (execution := self.execution(call.tenant, call.subject)):
                    return Reply(execution=execution)
            raise OutcomeUnknown(
                "The container's node was lost during this request, which may have had its effect, and was not sent "
                "again. Whatever the container's executions and files list was kept; its next execution names any "
                "variables that were not."
            ) from None

    def _answer(self, call: Call, send: Callable[[Reply], None]) -> Reply:
        if call.verb is Verb.CANCEL:
            if running := self._cells.get(call.subject):
                running.cancel()
            return Reply()
        if call.node != self._leases.id or self._tenancy.closing:
            raise NotHere
        if call.verb not in _RUNS_CODE:
            return self._perform(call, None, None)
        cancellation = self._cells[call.subject] = Cancellation()

        def pass_on(output: Output) -> None:
            try:
                send(Reply(output=output))
            except OSError:  # as when a client leaves
                cancellation.cancel()

        try:
            return self._perform(call, pass_on if call.streamed else None, cancellation)
        finally:
            del self._cells[call.subject]

    def _perform(self, call: Call, on_output: OnOutput, cancellation: Cancellation | None) -> Reply:
        which = (call.tenant, call.container_id)
        match call.verb:
            case Verb.RUN:
                execution = super()._run(*which, _given(call.cell), on_output, cancellation, call.subject)
                return Reply(execution=execution)
            case Verb.EVALUATE:
                return Reply(evaluation=super().evaluate(*which, call.references, cancellation))
            case Verb.VARIABLES:
                return Reply(variables=super().variables(*which))
            case Verb.FORK:
                return Reply(container_id=super().fork(*which).id)
            case Verb.ADD_FILE:
                path = os.fsencode(call.subject)
                return Reply(file=super()._put(*which, path, _given(call.blob), call.media_type, None))
            case Verb.ATTACH:
                return Reply(file=super().attach(*which, call.subject, prefixed=call.prefixed))
            case Verb.MOVE:
                super().move(*which, call.subject)
            case Verb.DELETE_FILE:
                super().delete_file(*which, call.subject)
            case verb:
                do = {Verb.INTERRUPT: super().interrupt, Verb.HIBERNATE: super().hibernate, Verb.DELETE: super().delete}
                do[verb](*which)
        return Reply()


def _given(value: T | None) -> T:
    if value is None:
        raise ValueError("a call or its reply lacks a field that its verb needs")
    return value
