"""Containers in a cluster. What needs a container's owner goes to it; everything else is read from the shared store.

Every way in uses these methods, so no dialect knows about nodes. A call is repeated only when it is certain that
nothing was done, so no cell runs twice.
"""

import inspect
import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, cast, get_type_hints

import msgspec

from cloche.cluster import placement
from cloche.cluster.calls import CANCEL, SECRETS, Call, NotHere, Reply
from cloche.cluster.ownership import NodeOwner
from cloche.cluster.peers import Peers, Severed, Unreachable
from cloche.cluster.rates import RateShares
from cloche.containers.grants.vault import Values
from cloche.containers.service import Containers, never_started
from cloche.core.actors import Actor
from cloche.core.cancellation import Cancellation
from cloche.core.containers import Container, ContainerSearch
from cloche.core.errors import ClocheError, OutcomeUnknown
from cloche.core.executions import Output
from cloche.core.ids import new_id
from cloche.core.references import Evaluation
from cloche.core.settings import Settings
from cloche.runtimes.catalog import Catalog
from cloche.sandbox.tier import Tier
from cloche.store.processes.leases import Contact, Leases, Member, Report
from cloche.store.sql.postgres import Postgres
from cloche.store.store import Store

if TYPE_CHECKING:
    from cloche.cluster.listener import Listener

OnOutput = Callable[[Output], None] | None

# A dead owner's containers are free after one lease, and a little more.
_PATIENCE_LEASES = 2
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.01, 0.5
_LAST_REPLIES_S = 5
# The methods of `Containers` that need the container's owner. Their arguments and results travel by their annotations.
_RUNS_CODE = ("_run", "evaluate", "ask_daemon", "start_command", "expect_upload")
_REPEATABLE = ("evaluate", "variables", "hibernate")
_AT_OWNER = {*_RUNS_CODE, *_REPEATABLE, "interrupt", "move", "fork", "delete", "_put", "attach", "delete_file"}
_AT_OWNER |= {"set_network", "_set_skills", "command_settled", "keep_files", "measure", "await_deletion"}
# These do not travel. The bytes of a staging are in the shared store already, and the caller's keeps them there.
_LOCAL = ("self", "on_output", "cancellation", "staging")


class Node(Containers):
    """One process in a cluster. A command only calls other nodes; a server also takes calls, after `join`."""

    def __init__(self, settings: Settings, store: Store, tier: Tier, catalog: Catalog) -> None:
        self._leases = cast(Leases, store.owners)
        for method in _AT_OWNER:
            setattr(self, method, partial(self._at_owner, method))
        super().__init__(settings, store, tier, catalog, owner=partial(NodeOwner, leases=self._leases))
        self._node_owner = cast(NodeOwner, self._owner)
        self._peers = Peers(self._leases)
        self.granting.vault.ask_elsewhere = self._secrets_elsewhere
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
            self._listener.contact, lambda: replace(self._report(), requests_per_s=self.shares.reading())
        )

    def is_in_touch(self) -> bool:
        """Whether this node has lately renewed its lease."""
        return self._leases.is_in_touch()

    def drain(self) -> None:
        """Take no more containers, and pass on those that are here."""
        self.drained_by = time.monotonic() + self._settings.stop_grace_s
        self._node_owner.drain()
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
        busy = sum(self._cpu_queue.load()) / self._cpus
        draining = self._node_owner.draining or self._node_owner.closing
        return Report(spare_bytes=self._admission.spare_bytes(), busy=busy, draining=draining)

    def _awake(self, tenant: str, search: ContainerSearch) -> tuple[Container, ...]:
        """Each node measures its own. Those of a node that does not answer stay as the store has them."""
        found = {each.id: each for each in super()._awake(tenant, search)}
        for owner in set(self._records.holders(tenant)) - {self._leases.id}:
            if (member := self._leases.member(owner)) and member.contact:
                call = Call("_awake", {"tenant": tenant, "search": search}, new_id("call_"), node=owner)
                with suppress(ClocheError):
                    found |= {
                        each.id: each for each in self._forward(member.contact, call, None, None) if each.memory_bytes
                    }
        return tuple(found.values())

    def _at_owner(self, method: str, *args: Any, **kwargs: Any) -> Any:
        given = inspect.signature(getattr(Containers, method)).bind(self, *args, **kwargs).arguments
        on_output, cancellation = given.get("on_output"), given.get("cancellation")
        arguments = {name: value for name, value in given.items() if name not in _LOCAL}
        call = Call(method, arguments, new_id("call_"), streamed=on_output is not None)
        deadline, pause_s, shunned = None, _FIRST_PAUSE_S, set[str]()
        while True:
            member = self._whose(call, shunned)
            try:
                if member is None:
                    return self._perform(call, on_output, cancellation)
                assert member.contact
                return self._forward(member.contact, replace(call, node=member.id), on_output, cancellation)
            except (NotHere, Unreachable):
                deadline = deadline or time.monotonic() + _PATIENCE_LEASES * self._settings.lease_s
                if time.monotonic() > deadline or self._node_owner.closing:
                    raise
            shunned |= {member.id} if member else set()
            if (cancellation or Cancellation()).wait(pause_s):
                if method == "_run":
                    return never_started(given["execution_id"], given["container_id"], given["cell"])
                return Evaluation()
            pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)

    def _whose(self, call: Call, shunned: set[str]) -> Member | None:
        """The node that has the container, or should get it. None is this one."""
        tenant, container_id = call.arguments["tenant"], call.arguments["container_id"]
        if (slot := self._node_owner.find(tenant, container_id)) and slot.owned:
            return None
        owner, _ = self._records.holder(tenant, container_id)
        if owner == self._leases.id:
            return None
        if owner and (member := self._leases.member(owner)):
            return member if member.contact else None
        # A call that starts no sandbox needs no memory, so this node can serve it.
        if self._listener is None or not (call.method in _RUNS_CODE or self._node_owner.draining):
            return None
        nodes = [member for member in self._leases.others.values() if member.contact]
        quota = self._settings.policy_of(tenant).max_sandboxes
        if quota is not None and len(holders := self._records.holders(tenant)) >= quota:
            # One of the tenant's sandboxes must make way, which only the node that has it can see to.
            return next((member for member in nodes if [member.id] == holders[:1]), None)
        # A draining node has nowhere else to turn, so it tries the same nodes again.
        untried = [member for member in nodes if member.id not in shunned]
        return placement.choose(self._report(), untried or (nodes if self._node_owner.draining else []))

    def _forward(self, contact: Contact, call: Call, on_output: OnOutput, cancellation: Cancellation | None) -> Any:
        tenant = call.arguments["tenant"]
        sent = replace(call, arguments=call.arguments | {"tenant": str(tenant)}, actor=vars(Actor.of(tenant)))
        try:
            reply = self._peers.call(contact, sent, on_output, cancellation)
            return msgspec.convert(reply.value, _annotations(call.method)["return"])
        except Severed:
            if call.method in _REPEATABLE:
                raise NotHere from None
            with suppress(ClocheError):  # perhaps only the reply was lost
                execution_id = call.arguments.get("execution_id")
                if execution_id and (execution := self.execution(tenant, execution_id)):
                    return execution
            raise OutcomeUnknown(
                "The container's node was lost during this request, which may have had its effect, and was not sent "
                "again. Whatever the container's executions and files list was kept; its next execution names any "
                "variables that were not."
            ) from None

    def _secrets_elsewhere(self, container: Container) -> Values | None:
        assert container.network
        asked = {"tenant": container.tenant, "container_id": container.id, "secrets_id": container.network.secrets_id}
        for member in list(self._leases.others.values()):
            with suppress(ClocheError, Severed):
                call = Call(SECRETS, asked, node=member.id)
                if member.contact and (values := self._peers.call(member.contact, call).value):
                    return tuple(values)
        return None

    def _answer(self, call: Call, send: Callable[[Reply], None]) -> Reply:
        if call.method == CANCEL:
            if running := self._cells.get(call.id):
                running.cancel()
            return Reply()
        if call.method == SECRETS:
            return Reply(value=self.granting.vault.held(**call.arguments))
        if call.node != self._leases.id or self._node_owner.closing or call.method not in (*_AT_OWNER, "_awake"):
            raise NotHere
        kinds = _annotations(call.method)
        arguments = {name: msgspec.convert(each, kinds[name]) for name, each in call.arguments.items()}
        call = replace(call, arguments=arguments | {"tenant": Actor(arguments["tenant"]).but(**call.actor)})
        cancellation = self._cells[call.id] = Cancellation()

        def pass_on(output: Output) -> None:
            try:
                send(Reply(output=output))
            except OSError:  # as when a client leaves
                cancellation.cancel()

        try:
            return Reply(value=self._perform(call, pass_on if call.streamed else None, cancellation))
        finally:
            del self._cells[call.id]

    def _perform(self, call: Call, on_output: OnOutput, cancellation: Cancellation | None) -> Any:
        local = {"on_output": on_output, "cancellation": cancellation, "staging": None}
        taken = {name: value for name, value in local.items() if name in _annotations(call.method)}
        return getattr(Containers, call.method)(self, **call.arguments, **taken)


def _annotations(method: str) -> dict[str, Any]:
    return get_type_hints(getattr(Containers, method))
