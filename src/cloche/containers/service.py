"""Containers, as every way in sees them. Each call names the tenant first, and may wait for the container's lock."""

import io
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from cloche.containers import finding, notices, telling
from cloche.containers.capacity.cpu_queue import CpuQueue, Ticket
from cloche.containers.capacity.cpu_weights import CpuWeights
from cloche.containers.capacity.headroom import Headroom
from cloche.containers.capacity.memory import Admission
from cloche.containers.files.auditing import audit_blocked
from cloche.containers.files.service import ContainerFiles
from cloche.containers.grants.binding import Binding
from cloche.containers.grants.granting import Granting
from cloche.containers.housekeeping import Housekeeping
from cloche.containers.owned import waking
from cloche.containers.owned.container import OwnedContainer
from cloche.containers.owned.owner import Abandoned, Owner
from cloche.containers.owned.shared import Shared
from cloche.containers.owned.states import Rules
from cloche.core.actors import Actor
from cloche.core.cancellation import Cancellation
from cloche.core.containers import NAMED, STANDARD_RUNTIME, Container, ContainerSearch, State
from cloche.core.delivery import Delivery, deliver
from cloche.core.errors import ClocheError, Conflict, ContainerBusy, InvalidInput, TooLarge, Unavailable
from cloche.core.executions import Cell, Execution, ExecutionError, Notice, Output, Status, Variable
from cloche.core.filenames import checked_path
from cloche.core.grants import Reach, granted, reach_of
from cloche.core.ids import new_id
from cloche.core.network import Network, NetworkPolicy, check_within
from cloche.core.paging import Page, Window
from cloche.core.references import Evaluation, Reference
from cloche.core.retention import Keep, Term
from cloche.core.settings import Settings
from cloche.core.sizes import MIB, format_size
from cloche.core.skills import Skill, SkillChoice
from cloche.runtimes.catalog import Catalog
from cloche.runtimes.runtime import Runtime
from cloche.sandbox.interface import Entry, Kind, Outcome, SandboxLost, SnapshotFailed
from cloche.sandbox.tier import Tier
from cloche.store.records.containers import no_such_container
from cloche.store.records.hearings import StoredHearing
from cloche.store.records.ledgers import Ledger
from cloche.store.store import Store

if TYPE_CHECKING:
    from cloche.containers.daemons.service import Daemons

MIN_MEMORY_BYTES = 64 * MIB
MAX_CODE_CHARS = 4 * MIB
MAX_LABEL_CHARS = 512
MAX_METADATA_KEYS = 64
# Most cells are short or wait on something, so a CPU serves several.
_RUNNING_PER_CPU = 8


@dataclass(frozen=True)
class Load:
    """This process's sandboxes and cells, now."""

    awake: int
    frozen: int
    running: int
    waiting: int


class Containers(ContainerFiles):
    def __init__(
        self,
        settings: Settings,
        store: Store,
        tier: Tier,
        catalog: Catalog,
        headroom: Headroom | None = None,
        owner: Callable[[Shared], Owner] = Owner,
    ) -> None:
        rules = Rules(settings.idle_timeout_s, settings.session_lifetime_s, settings.snapshot_delay_s)
        self.granting = Granting(settings)
        shared, cpus = Shared(settings, store, tier, catalog, rules, self.granting), len(os.sched_getaffinity(0))
        super().__init__(shared, owner(shared))
        self._shared, self._catalog, self._records = shared, catalog, store.containers
        self._cpu_queue = CpuQueue(settings.max_running or _RUNNING_PER_CPU * cpus, settings.queue_wait_s)
        self._admission = Admission(settings, self._owner, headroom or Headroom())
        self._weights = CpuWeights(self._cpu_queue)
        self._housekeeping = Housekeeping(shared, self._owner, self._admission, self._weights, max(2, cpus // 2))

    def close(self) -> None:
        """A clean stop: running cells are cancelled, and every container is stored. Safe to call twice."""
        if not self._owner.closing:
            self._housekeeping.close()
            self.granting.close()

    def create(
        self,
        tenant: str,
        *,
        name: str = "",
        alias: str | None = None,
        runtime: str = STANDARD_RUNTIME,
        memory_limit_bytes: int | None = None,
        metadata: Mapping[str, str] | None = None,
        keep: Keep | None = None,
        automatic: bool = False,
        told: tuple[Notice, ...] = (),
        network: NetworkPolicy | None = None,
        skills: Sequence[SkillChoice] | None = None,
    ) -> Container:
        """Starts no sandbox: the first cell does. That cell's execution carries the notices in `told`."""
        term = Term.LASTING if alias and alias.startswith(NAMED) else Term.ORDINARY
        _check_label("name", name)
        _check_label("alias", alias or "")
        built, now = self._catalog.get(runtime), time.time()
        chosen = (
            self.granting.skills.choose(self._store, tenant, skills or ()) if skills or self._settings.skills else None
        )
        container = Container(
            id=new_id("cntr_"),
            tenant=str(tenant),
            user=Actor.of(tenant).on_behalf_of,
            name=name,
            alias=alias,
            runtime=built.name,
            runtime_id=built.id,
            memory_limit_bytes=self.memory_limit(runtime, memory_limit_bytes),
            created_at=now,
            last_active_at=now,
            metadata=_checked_metadata(metadata or {}),
            keep=keep or self._settings.keep(term),
            automatic=automatic,
            network=self.network_for(tenant, network) if network else None,
            skills=tuple(chosen.skills.values()) if chosen else (),
        )
        self._store.blobs.check_quota(tenant)
        notice = self.notice_of_expiry(tenant, alias) if alias else None
        with chosen.writing(self._store, container) if chosen else self._store.database.write() as connection:
            self._records.add(container)
            told += chosen.notices() if chosen else ()
            if alias and notice:
                self._store.deletion.forget_expiry(tenant, alias)
                told = (*told, notice)
            if told:
                ownership = self._records.take(tenant, container.id)
                self._store.ledgers.put(connection, container, Ledger(notices=told))
                self._records.release(ownership)
        if network:
            self.granting.vault.put(container, network.values)
        return container

    def notice_of_expiry(self, tenant: str, alias: str) -> Notice | None:
        """For an alias whose container expired, until another takes it."""
        expired_at = self._store.deletion.expired_at(tenant, alias)
        return None if expired_at is None else notices.container_expired(expired_at)

    def memory_limit(self, runtime: str, asked_bytes: int | None) -> int:
        """What a new container of this runtime would get. Raises if it cannot be made as asked."""
        most = self._catalog.get(runtime).limits(self._settings.limits).memory_bytes
        if asked_bytes is not None and not min(MIN_MEMORY_BYTES, most) <= asked_bytes <= most:
            raise InvalidInput(
                f"memory_limit is {format_size(asked_bytes)}; it must be from {format_size(MIN_MEMORY_BYTES)} "
                f"to {format_size(most)} (CLOCHE_MEMORY_LIMIT).",
                param="memory_limit",
            )
        return asked_bytes or most

    def runtime_named(self, name: str) -> Runtime:
        """The runtime that a new container would get."""
        return self._catalog.get(name)

    def network_for(self, tenant: str, policy: NetworkPolicy) -> Network | None:
        """What a container would get. Raises if the operator does not allow all of it."""
        check_within(policy, self._settings.policy_of(tenant).network_allow, "network_policy")
        return Network(policy.hosts, policy.secrets, new_id("") if policy.secrets else "") if policy.hosts else None

    def set_network(self, tenant: str, container_id: str, policy: NetworkPolicy) -> None:
        """Replaces its hosts and its secrets, once any running cell has ended."""
        network = self.network_for(tenant, policy)
        with self._owner.hold(tenant, container_id) as (_, owned):
            owned.set_network(network, policy.values)

    def set_skills(self, tenant: str, container_id: str, choices: Sequence[SkillChoice]) -> None:
        """Replaces those that callers chose. If that changes any, the next cell has a fresh sandbox."""
        container = self._records.get(tenant, container_id)
        chosen = self.granting.skills.choose(self._store, tenant, choices, container)
        if (skills := tuple(chosen.skills.values())) != container.skills:
            with chosen.writing(self._store, container) as connection:
                self._records.lock(connection, tenant, container_id)
            self._set_skills(tenant, container_id, skills)

    def _set_skills(self, tenant: str, container_id: str, skills: tuple[Skill, ...]) -> None:
        with self._owner.hold(tenant, container_id) as (_, owned):
            owned.hibernate()
            owned.record.set_skills(skills)

    def regrant(
        self, tenant: str, container: Container, network: NetworkPolicy | None, skills: Sequence[SkillChoice] | None
    ) -> Container:
        """Applies what a request says of a container that exists. None leaves that as it is."""
        if network is None and skills is None:
            return container
        had = container.network or Network()
        if network and network != NetworkPolicy(had.hosts, had.secrets, self.granting.vault.find(container) or ()):
            self.set_network(tenant, container.id, network)
        if skills is not None:
            self.set_skills(tenant, container.id, skills)
        return self.get(tenant, container.id)

    def reach(self, container: Container) -> Reach:
        return reach_of(self._settings, granted(self._settings, container.tenant, container.network, container.skills))

    def reach_of_new(self, tenant: str, network: NetworkPolicy | None, choices: Sequence[SkillChoice] | None) -> Reach:
        """That of a container which is yet to be made. Raises if it cannot be made as asked."""
        skills: tuple[Skill, ...] = ()
        if choices or self._settings.skills:
            skills = tuple(self.granting.skills.choose(self._store, tenant, choices or ()).skills.values())
        asked = self.network_for(tenant, network) if network else None
        return reach_of(self._settings, granted(self._settings, tenant, asked, skills))

    def runtime_of(self, tenant: str, container_id: str) -> Runtime:
        """The runtime that the container's next cell runs on."""
        return waking.runtime_for(self._catalog, self._records.get(tenant, container_id))

    def by_alias(self, tenant: str, alias: str, **options: Any) -> Container:
        """Found or made. `options` are those of `create`, and apply only to a new one."""
        while (found := self.find(tenant, alias)) is None:
            with suppress(Conflict):  # made by someone else just now
                return self.create(tenant, alias=alias, **options)
        return found

    def find(self, tenant: str, alias: str) -> Container | None:
        found = self._records.by_alias(tenant, alias)
        return self._as_now(found) if found and not self._expire_if_due(found) else None

    def get(self, tenant: str, container_id: str) -> Container:
        found = self._records.get(tenant, container_id)
        if self._expire_if_due(found) or found.has_ended(time.time()):
            raise no_such_container(container_id)
        return self._as_now(found)

    def _expire_if_due(self, container: Container) -> bool:
        """Housekeeping misses a container that expired while no process was running, so a look-up deletes it."""
        return container.has_expired(time.time()) and self._housekeeping.expire(container)

    def list(self, tenant: str, window: Window, search: ContainerSearch | None = None) -> Page[Container]:
        if search and (search.state or search.sort == "memory"):
            return finding.among_the_awake(self._records, tenant, window, search, self._awake(tenant, search))
        page = self._records.list(tenant, window, search)
        return Page([self._as_now(container) for container in page.items], page.has_more)

    def _awake(self, tenant: str, search: ContainerSearch) -> tuple[Container, ...]:
        owned = map(self._as_now, self._records.owned(tenant, search))
        return tuple(container for container in owned if container.state is not State.STORED)

    def _as_now(self, container: Container) -> Container:
        slot = self._owner.find(container.tenant, container.id)
        if slot is None or (owned := slot.owned) is None:
            return container
        meter = owned.meter
        memory_bytes = meter.look().memory_bytes if meter else 0
        return replace(container, state=State.RUNNING if slot.ticket else owned.state, memory_bytes=memory_bytes)

    def delete_ended(self, tenant: str, container_ids: Sequence[str]) -> None:
        """Delete containers that a deletion left with no user. Housekeeping retries any that fail."""
        for container_id in container_ids:
            with suppress(ClocheError):
                self.delete(tenant, container_id)
        self._store.blobs.collect(tenant)

    def delete(self, tenant: str, container_id: str) -> None:
        """Stops its code, and removes its history and every byte that no fork or upload shares."""
        self._records.get(tenant, container_id)  # before anything is stopped
        with self._owner.visiting(tenant, container_id) as slot:
            slot.doomed = True
            try:
                slot.interrupt()
                with self._owner.hold(tenant, container_id, to_delete=True) as (_, owned):
                    self._housekeeping.remove(slot, owned)
            finally:
                slot.doomed = False
        self._store.blobs.collect(tenant)

    def run(
        self,
        tenant: str,
        container_id: str,
        cell: Cell,
        *,
        on_output: Callable[[Output], None] | None = None,
        cancellation: Cancellation | None = None,
        execution_id: str | None = None,
    ) -> Execution:
        """Stored before it returns. A cell that is cancelled before it starts is not stored, and has number 0."""
        delivery = Delivery.current()
        told_up_to = max(
            self._store.hearings.noted(container_id), delivery.carries_up_to(container_id) if delivery else 0
        )
        cell, execution_id = replace(cell, told_up_to=told_up_to), execution_id or new_id("exec_")
        execution = self._run(tenant, container_id, cell, on_output, cancellation, execution_id)
        self.hand_out(tenant, execution)
        return execution

    def hand_out(self, tenant: str, execution: Execution) -> None:
        """Its notices count as given once the reply that is being made has been delivered."""
        if execution.notices:
            deliver(StoredHearing(self._store.hearings, tenant, execution.container_id, execution.number))

    def _run(
        self,
        tenant: str,
        container_id: str,
        cell: Cell,
        on_output: Callable[[Output], None] | None,
        cancellation: Cancellation | None,
        execution_id: str,
    ) -> Execution:
        check_cell(cell)
        self._store.database.check_writable()
        self._store.blobs.storage.check()
        self._store.blobs.check_quota(tenant)
        try:
            with self._ready_to_run(tenant, container_id, cancellation) as (owned, work):
                execution = owned.run(cell, execution_id, on_output, work)
            if execution.files:
                audit_blocked(self._store, tenant, execution.id, execution.files)
            return execution
        except Abandoned:
            return never_started(execution_id, container_id, cell)

    def evaluate(
        self, tenant: str, container_id: str, references: Sequence[Reference], cancellation: Cancellation | None = None
    ) -> Evaluation:
        """Waits for the lock as a cell does, but leaves no trace. It is empty if it was cancelled before it began."""
        with suppress(Abandoned), self._ready_to_run(tenant, container_id, cancellation) as (owned, work):
            evaluation, record = owned.evaluate(references, work), owned.record
            heard = max(self._store.hearings.noted(container_id), record.heard())
            return replace(evaluation, doubted=telling.doubted(record.ledger, record.executions + 1, heard))
        return Evaluation()

    @contextmanager
    def _ready_to_run(
        self, tenant: str, container_id: str, cancellation: Cancellation | None
    ) -> Iterator[tuple[OwnedContainer, Cancellation]]:
        """The container, locked and admitted to the CPUs, and what stops the work in it. Raises `Abandoned`."""
        work = Cancellation()
        with (
            cancellation.calling(work.cancel) if cancellation else nullcontext(),
            self._owner.hold(tenant, container_id, work) as (slot, owned),
            self._ticket(tenant, work) as slot.ticket,
        ):
            try:
                owned.binding.waking = work
                if owned.sandbox is None:
                    # Queued cells hold sandboxes that cannot be evicted, so they may run while this waits for memory.
                    waiting = partial(self._cpu_queue.set_asleep, slot.ticket)
                    with self._admission.room(slot.tenant, owned.wake_bytes, work, waiting), suppress(SandboxLost):
                        owned.wake()
                owned.set_cpu_share(self._weights.for_new_cell(slot.tenant))
                if work.cancelled or self._owner.closing:
                    raise Abandoned
                yield owned, work
            finally:
                slot.ticket = owned.binding.waking = None

    @contextmanager
    def _ticket(self, tenant: str, work: Cancellation) -> Iterator[Ticket]:
        if (ticket := self._cpu_queue.enter(tenant, work)) is None:
            raise Abandoned
        try:
            yield ticket
        finally:
            self._cpu_queue.leave(ticket)

    def run_once(
        self, tenant: str, cell: Cell, files: Mapping[str, str | bytes], datasets: tuple[str, ...] = ()
    ) -> Outcome:
        """Run a cell in a throwaway sandbox. `files` has a digest or the bytes for each name. Nothing is recorded."""
        check_cell(cell)
        built, work = self._catalog.get(), Cancellation()
        with ExitStack() as held:
            contents = {
                name: held.enter_context(
                    io.BytesIO(blob) if isinstance(blob, bytes) else self._store.blobs.open(tenant, blob)
                )
                for name, blob in files.items()
            }
            sizes = {name: content.seek(0, os.SEEK_END) for name, content in contents.items()}
            held.enter_context(self._ticket(tenant, work))
            try:
                with self._admission.room(tenant, sum(sizes.values()), work):
                    limits = built.limits(self._settings.limits)
                    sandbox = Binding(self._shared, tenant).start(built, limits, None, datasets)
                    held.callback(sandbox.close)
                    for name, content in contents.items():
                        content.seek(0)
                        entry = Entry(checked_path(name), Kind.FILE, 0o644, sizes[name], time.time_ns())
                        sandbox.workspace.put(entry, content)
                return sandbox.run(cell)
            except OSError as error:
                raise TooLarge(f"The files do not fit in a sandbox: {error.strerror} (CLOCHE_DISK_LIMIT).") from None
            except SandboxLost as error:
                raise Unavailable(f"The sandbox ended before the code started ({error}). Try again.") from None

    def interrupt(self, tenant: str, container_id: str) -> None:
        """Stop the running cell or, if there is none, the running commands. Cells that are waiting still run."""
        if self._records.get(tenant, container_id).state is State.IDLE:
            raise ContainerBusy(f"Container {container_id} is awake in another cloche process. Interrupt it there.")
        if slot := self._owner.find(tenant, container_id):
            if not slot.ticket and (owned := slot.owned) and owned.has_commands:
                self._daemons.interrupt(tenant, container_id)
            else:
                slot.interrupt()

    # Work beside the cells. These are methods here so that a cluster takes each to the container's owner.
    @cached_property
    def _daemons(self) -> "Daemons":
        from cloche.containers.daemons.service import Daemons

        return Daemons(self._shared, self._owner, self._ready_to_run)

    def ask_daemon(
        self,
        tenant: str,
        container_id: str,
        name: str,
        arguments: dict[str, Any],
        payload: bytes = b"",
        wait_s: float = 0,
        wakes: bool = False,
    ) -> tuple[bytes, bytes]:
        """Its answer as JSON, and its bytes. Both are hostile. Unless this `wakes` one, having none is `DaemonLost`."""
        return self._daemons.ask(tenant, container_id, name, arguments, payload, wait_s, wakes)

    def start_command(self, tenant: str, container_id: str, cell: Cell, arguments: dict[str, Any]) -> tuple[str, int]:
        check_cell(cell)
        return self._daemons.start(tenant, container_id, cell, arguments)

    def command_settled(
        self, tenant: str, container_id: str, command_id: str
    ) -> tuple[Status | None, Execution | None]:
        return self._daemons.settled(tenant, container_id, command_id)

    def expect_upload(self, tenant: str, container_id: str, name: str, sha256: str, media_type: str | None) -> None:
        self._daemons.expect_upload(tenant, container_id, name, sha256, media_type)

    def keep_files(self, tenant: str, container_id: str, after_the_cell: bool) -> None:
        self._daemons.keep_files(tenant, container_id, after_the_cell)

    def measure(self, tenant: str, container_id: str) -> tuple[float, int, int]:
        """The cores and the memory that it is using, and the bytes of its stored files. It wakes nothing."""
        self._records.get(tenant, container_id)
        disk_bytes = sum(kept.size for kept in self._store.files.manifest(container_id))
        slot = self._owner.find(tenant, container_id)
        meter = owned.meter if slot and (owned := slot.owned) else None
        return (*meter.sample(), disk_bytes) if meter else (0, 0, disk_bytes)

    def await_deletion(self, tenant: str, container_id: str) -> None:
        """Returns at once unless one is under way."""
        self._records.get(tenant, container_id)
        while (slot := self._owner.find(tenant, container_id)) and slot.doomed:
            time.sleep(0.01)

    def hibernate(self, tenant: str, container_id: str) -> None:
        """Store a snapshot and drop the sandbox."""
        with self._owner.hold(tenant, container_id) as (_, owned):
            owned.hibernate()

    def move(self, tenant: str, container_id: str, runtime: str) -> None:
        """Put a container on the newest version of a runtime. Its next cell names whatever does not load there."""
        built = self._catalog.get(runtime)
        with self._owner.hold(tenant, container_id) as (_, owned):
            owned.hibernate()
            owned.record.move_to(built, notices.runtime_moved(built.name, built.id))

    def fork(self, tenant: str, container_id: str) -> Container:
        """An independent copy of the files, variables and history. The parent stays as it is."""
        self._store.blobs.check_quota(tenant)
        with self._owner.hold(tenant, container_id) as (_, owned):
            owned.notice_background_work(assume=True)
            with suppress(SnapshotFailed):  # then the copy's first execution names what it lacks
                owned.save()
            fork = owned.record.fork(self._settings.keep())
            self.granting.vault.put(fork, self.granting.vault.find(owned.record.container) or ())
            return fork

    def variables(self, tenant: str, container_id: str) -> tuple[Variable, ...]:
        """Starts no sandbox. For a stored container, these are the variables that its snapshot holds."""
        if self._records.get(tenant, container_id).state is not State.STORED:
            # Another process has it awake, and taking it over would lose its generators and connections.
            ledger, snapshot = self._store.ledgers.get(container_id)
            described = {variable.name: variable for variable in snapshot.variables} if snapshot else {}
            return tuple(described.get(name) or Variable(name, "", "") for name in ledger.names)
        with self._owner.hold(tenant, container_id) as (_, owned):
            return owned.variables()

    def executions(self, tenant: str, container_id: str, window: Window) -> Page[Execution]:
        self._records.get(tenant, container_id)
        return self._store.executions.list(tenant, container_id, window)

    def execution(self, tenant: str, execution_id: str) -> Execution | None:
        return self._store.executions.get(tenant, execution_id)

    def load(self) -> Load:
        live = [owned for slot in self._owner.all() if (owned := slot.owned) and owned.sandbox]
        frozen = sum(owned.state is State.FROZEN for owned in live)
        return Load(len(live) - frozen, frozen, *self._cpu_queue.load())


def never_started(execution_id: str, container_id: str, cell: Cell) -> Execution:
    return Execution(
        id=execution_id,
        container_id=container_id,
        created_at=time.time(),
        code=cell.code,
        language=cell.language,
        status=Status.CANCELLED,
        error=ExecutionError("Cancelled", "The cell was cancelled before it started."),
    )


def check_cell(cell: Cell) -> None:
    if len(cell.code) > MAX_CODE_CHARS:
        raise TooLarge(f"The code is over {MAX_CODE_CHARS:,} characters. Upload data as a file instead.", param="code")
    if cell.timeout_s is not None and not cell.timeout_s > 0:
        raise InvalidInput(f"timeout_s is {cell.timeout_s}; it must be above zero.", param="timeout_s")


def _check_label(field: str, text: str) -> None:
    if len(text) > MAX_LABEL_CHARS:
        raise InvalidInput(f"{field} is over {MAX_LABEL_CHARS} characters. Shorten it.", param=field)


def _checked_metadata(metadata: Mapping[str, str]) -> dict[str, str]:
    if len(metadata) > MAX_METADATA_KEYS or sum(len(key) + len(value) for key, value in metadata.items()) > 64 * 1024:
        raise InvalidInput(f"metadata may have {MAX_METADATA_KEYS} keys and 64 KiB of text.", param="metadata")
    return dict(metadata)
