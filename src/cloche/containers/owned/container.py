"""A container that this process owns, and its sandbox if it has one. Only the holder of its lock may call it."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from cloche.containers import notices, telling
from cloche.containers.capacity.meter import Meter
from cloche.containers.files.charts import with_charts
from cloche.containers.files.scanning import Changes, find_changes
from cloche.containers.grants.binding import Binding
from cloche.containers.grants.request import Running
from cloche.containers.grants.vault import Values
from cloche.containers.owned import waking
from cloche.containers.owned.record import Record
from cloche.containers.owned.shared import Shared
from cloche.containers.owned.states import NEXT_STATE, Change
from cloche.containers.variables import ledger as ledgers
from cloche.containers.variables import snapshots
from cloche.containers.variables.listing import with_the_rest
from cloche.containers.variables.staleness import words_of
from cloche.core.cancellation import Cancellation
from cloche.core.containers import State
from cloche.core.errors import ClocheError, InvalidInput, OutcomeUnknown, StorageFull, Unavailable
from cloche.core.executions import Cell, Execution, Notice, Output, Status, Variable
from cloche.core.files import ContainerFile
from cloche.core.network import Network
from cloche.core.parts import Written
from cloche.core.references import Evaluation, Reference
from cloche.guard.budget import held_to
from cloche.guard.caveats.lineage import as_parts, without_examples
from cloche.guard.outputs.quarantine import screen_displays
from cloche.sandbox.driver import Sandbox
from cloche.sandbox.interface import Memory, MustMove, Outcome, SandboxLost, SnapshotFailed
from cloche.store.blobs.blobs import Staging
from cloche.store.records.containers import Dispossessed, Ownership
from cloche.store.records.executions import Trace
from cloche.store.records.files import Revision
from cloche.store.records.ledgers import Snapshot

if TYPE_CHECKING:
    from cloche.containers.daemons.attended import Attended


@dataclass(frozen=True)
class _Effects:
    names: tuple[str, ...]
    words: tuple[str, ...]
    starts_work: bool = False


class OwnedContainer:
    def __init__(self, shared: Shared, ownership: Ownership) -> None:
        self._shared, self._store = shared, shared.store
        self.record = Record(shared.store, ownership, shared.settings.disk_limit)
        self.id, self.tenant = ownership.container.id, ownership.container.tenant
        self.binding = Binding(shared, self.tenant)
        self.sandbox: Sandbox | None = None
        self.meter: Meter | None = None
        self.attended: Attended | None = None
        self.state = State.STORED
        self.used_at = time.monotonic()
        self.unsaved_since: float | None = None
        self.last_save_s = self.saved_at = 0.0
        self.stopped_for_memory = False
        self._saved_cpu_s = 0.0
        self._uploads_told = False
        self._timeout_s = shared.settings.timeout_s
        self._memory_bytes = ownership.container.memory_limit_bytes
        # Files that background work wrote, found by a save. The next execution lists them.
        self._unreported: dict[str, ContainerFile] = {}
        # What cells did to variables. If a commit fails, this goes into the next one.
        self._unrecorded: _Effects | None = None

    def _change(self, change: Change) -> None:
        self.state = NEXT_STATE[self.state][change]

    @property
    def wake_bytes(self) -> int:
        """The memory that its files and variables take in a sandbox."""
        snapshot = self.record.snapshot
        return self.record.manifest.size + min(snapshot.size if snapshot else 0, self._memory_bytes)

    def wake(self) -> Sandbox:
        if self.sandbox is None:
            self.sandbox, limits = waking.wake(self._shared, self.record, self.binding)
            self._timeout_s, self._uploads_told = limits.timeout_s, False
            self._change("wake")
            self.meter = Meter(self.sandbox)
            self._saved_cpu_s = self.meter.read_cpu_s
        elif self.state is State.FROZEN:
            self.sandbox.thaw()
            self._metered()
            self._change("wake")
        self.place_files()
        return self.sandbox

    @property
    def has_commands(self) -> bool:
        """Safe without the lock."""
        return bool((attended := self.attended) and attended.running)

    def start_daemon(self, sandbox: Sandbox) -> None:
        """Unless it has a live one. Raises `OSError` if none can be started."""
        from cloche.containers.daemons.attended import Attended
        from cloche.sandbox.daemon import Daemon

        if self.attended:
            sandbox.attend(serving=False)  # on some tiers, only this shows that one has ended
        if self.attended is None or not self.attended.daemon.is_alive():
            self._close_daemon()
            self.attended = Attended(Daemon(sandbox.start_daemon(), sandbox.slowness))

    def _close_daemon(self) -> None:
        if attended := self.attended:
            self.attended = None
            attended.daemon.close()

    def record_command(self, cell: Cell, execution_id: str, started_at: float, outcome: Outcome) -> Execution:
        """One that the daemon ran, with the files that have changed."""
        self.wake()
        self.stopped_for_memory, self.used_at = False, time.monotonic()
        self.unsaved_since = self.unsaved_since or self.used_at
        with self._store.blobs.staging(self.tenant) as staging:
            return self._record(cell, execution_id, started_at, outcome, staging)

    def keep_callers_files(self) -> str | None:
        """After a change through the daemon. Returns why some could not be stored, if so."""
        no_room = self._keep_files()
        self.record.mark(self._metered(), last_active_at=time.time(), frozen=False)
        return no_room

    def set_cpu_share(self, share: float) -> None:
        """Safe without the lock."""
        if sandbox := self.sandbox:
            sandbox.set_cpu_share(share)

    def place_files(self) -> None:
        """Give an awake sandbox what callers added, and take away what they deleted."""
        if self.sandbox and self.state is not State.FROZEN and self.record.manifest.unplaced:
            self._uploads_told = False
            waking.place_files(self.record, self.sandbox, self._store.blobs)

    def run(
        self, cell: Cell, execution_id: str, on_output: Callable[[Output], None] | None, cancellation: Cancellation
    ) -> Execution:
        started_at, self.stopped_for_memory = time.time(), False
        if self._unrecorded:
            # SDKs retry the failure, so no code runs again until the store takes a write.
            record = self.record
            record.amend(ledgers.told(record.ledger, notices.UNRECORDED), record.snapshot, Revision(), None)
        outcome = self._attempt(Running(cell, execution_id, on_output), cancellation)
        if outcome.memory is Memory.KEPT:
            before = self._unrecorded or _Effects(self.record.ledger.names, ())
            kept = tuple(name for name in before.names if name not in outcome.moved_on)
            words = words_of(cell.code, cell.context) if cell.language == "python" else ()
            names = kept if outcome.names is None else outcome.names
            self._unrecorded = _Effects(names, before.words + words, before.starts_work or outcome.starts_work)
        try:
            with self._store.blobs.staging(self.tenant) as staging:
                return self._record(cell, execution_id, started_at, outcome, staging)
        except StorageFull as error:
            raise type(error)(f"The code ran, but its record was not stored. {error}", code=error.code) from error
        except (Unavailable, Dispossessed) as error:  # SDKs would retry either, and so run the code twice
            if isinstance(error, Dispossessed):
                self.drop()
            raise OutcomeUnknown(f"The code ran, but its record may not have been stored. {error}") from error
        finally:
            self.used_at = time.monotonic()
            if outcome.memory is Memory.NEEDS_MOVING:
                self._move()
            elif outcome.memory is Memory.LOST:
                self.drop()

    def _move(self) -> None:
        """The next cell gets a fresh sandbox, with the variables that a snapshot can carry."""
        with suppress(ClocheError, SnapshotFailed):  # the ledger names whatever this fails to keep
            self.save()
        self.drop()

    def _attempt(self, running: Running, cancellation: Cancellation) -> Outcome:
        """A sandbox may have died while idle. The cell never started then, so it is safe to try another."""
        cell, on_output = running.cell, running.on_output
        if self.sandbox and self.sandbox.is_outdated():
            # Its imports would fail. The runtime is mended first, since saving needs it too.
            self._shared.tier.prepare(waking.runtime_for(self._shared.catalog, self.record.container))
            self.hibernate()
        for _ in range(3):
            try:
                sandbox = self.wake()
                if cell.timeout_s and cell.timeout_s > self._timeout_s:
                    raise InvalidInput(
                        f"timeout_s is {cell.timeout_s:g}; the limit is {self._timeout_s:g} (CLOCHE_TIMEOUT_S).",
                        param="timeout_s",
                    )
                if cell.with_daemon:
                    with suppress(OSError):  # the cell may be the one that frees some processes
                        self.start_daemon(sandbox)
                self.unsaved_since = self.unsaved_since or time.monotonic()
                self._change("run")
                try:
                    bound = self.binding.begin(running, sandbox, was_at_work=self.record.ledger.background is not None)
                    outcome = sandbox.run(replace(bound, uploads=self.untold_uploads()), on_output, cancellation)
                finally:
                    self._change("finish")
                    self.binding.end()
                self._uploads_told |= outcome.status in (Status.OK, Status.ERROR)
                return outcome
            except SandboxLost as error:
                failure: Exception = error
                self.salvage()
            except MustMove as error:
                failure = error
                self.record.note(ledgers.told(self.record.ledger, notices.restarted({})))
                self._move()
        raise Unavailable(f"The sandbox keeps ending before the code starts ({failure}). Run `cloche doctor`.")

    def untold_uploads(self) -> tuple[ContainerFile, ...]:
        """The uploads that the sandbox does not know of yet. It keeps their text from becoming formulas."""
        if self._uploads_told or not self.record.manifest.kept:
            return ()
        return tuple(file for file in self._store.files.current(self.id) if file.source == "user")

    def _record(
        self, cell: Cell, execution_id: str, started_at: float, outcome: Outcome, staging: Staging
    ) -> Execution:
        record, ledger = self.record, ledgers.rolled_back(self.record.ledger, outcome.moved_on)
        changes = self._scan(staging)
        parts, dropped = screen_displays(outcome.parts)
        if not self._shared.settings.policy_of(self.tenant).profile_rows:
            parts = without_examples(parts)
        told: tuple[Notice, ...] = (*_fate_of_variables(outcome), *changes.notices, *dropped)
        told += tuple(self.binding.take_notices())
        if self.stopped_for_memory and outcome.status is Status.CANCELLED:
            outcome, told = replace(outcome, status=Status.OUT_OF_MEMORY), (*told, notices.HOST_SHORT_OF_MEMORY)
        told, ledger = telling.tell(
            ledger, record.executions + 1, told, heard=record.heard(), on_their_way=cell.told_up_to
        )
        files = [*self._still_unreported(changes.revision), *changes.revision.versions]
        written = (Written(file) for file in files if file.source != "user")
        execution = Execution(
            id=execution_id,
            container_id=self.id,
            number=record.executions + 1,
            created_at=started_at,
            code=cell.code,
            language=cell.language,
            status=outcome.status,
            parts=(*parts, *self.binding.take_received(), *written, *as_parts(changes.flaws)),
            truncated=outcome.truncated,
            error=outcome.error,
            exit_code=outcome.exit_code,
            notices=told,
            duration_ms=outcome.duration_ms,
        )
        if cell.budget_bytes is not None:
            policy = self._shared.settings.policy_of(self.tenant)
            execution = with_charts(held_to(cell.budget_bytes, execution), staging, policy)
        trace = Trace(undone=True)
        if self._unrecorded:
            ledger = replace(ledger, names=self._unrecorded.names)
            made = set(ledger.names).difference(record.ledger.names)
            trace = Trace(made=tuple(made), words=self._unrecorded.words)
            if self._unrecorded.starts_work:
                ledger = ledgers.at_work(ledger, trace.words)
        session, began = self._shared.rules.after_cell(record.session, started_at, time.time())
        counters = self._metered() | {"sessions": began}
        self._store_ahead(changes)
        record.add_execution(execution, trace, ledger, changes.revision, session, counters, staging)
        self._unreported, self._unrecorded = {}, None
        self._accept(changes)
        return execution

    def _still_unreported(self, revision: Revision) -> list[ContainerFile]:
        if not self._unreported:
            return []
        rows = set(self.record.manifest.kept.values()).difference(revision.old).union(revision.new)
        current = {kept.file_id for kept in rows}
        return [file for file in self._unreported.values() if file.id in current]

    def _scan(self, staging: Staging) -> Changes:
        if self.sandbox is None:
            return Changes()
        policy = self._shared.settings.policy_of(self.tenant)
        changes = find_changes(self.record.manifest, self.sandbox.workspace, self._store, staging, policy)
        if any(file.source == "user" for file in changes.revision.versions):
            self._uploads_told = False
        return changes

    def _store_ahead(self, changes: Changes) -> None:
        """If a later commit fails, the next execution lists whichever of these files were stored."""
        self._unreported |= {file.path: file for file in changes.revision.versions}
        changes.revision = self.record.store_ahead(changes.revision, changes.seen)

    def _accept(self, changes: Changes) -> None:
        self.record.manifest.accept(changes.revision, changes.seen)
        self.record.manifest.complete = changes.complete

    def _metered(self) -> dict[str, float]:
        return self.meter.read(frozen=self.state is State.FROZEN) if self.meter else {}

    def set_network(self, network: Network | None, values: Values) -> None:
        if network and self.sandbox and not self.binding.grants.network:
            self.hibernate()  # a sandbox gets its proxy before any code runs, since libraries look for one only once
        self.record.set_network(network)
        self._shared.granting.vault.put(self.record.container, values)
        if self.sandbox:
            self.binding.rebind(self.record.container)

    def evaluate(self, references: Sequence[Reference], cancellation: Cancellation) -> Evaluation:
        """It changes nothing, so nothing is recorded. Notices from waking wait for the next cell."""
        for _ in range(3):
            try:
                values = self.wake().evaluate(references, cancellation)
                return Evaluation(tuple(references), values, self.record.executions)
            except SandboxLost as error:
                failure = error
                self.salvage()
            finally:
                self.used_at = time.monotonic()
        raise Unavailable(f"The sandbox keeps ending ({failure}). Run `cloche doctor`.")

    def variables(self) -> tuple[Variable, ...]:
        """From the snapshot wherever that is what waking would give."""
        if self.sandbox and self.unsaved_since is not None:
            try:
                self.set_cpu_share(1)
                described = self.wake().variables()
                return with_the_rest(described, self.record.ledger.names[len(described) :])
            except SandboxLost:
                self.salvage()
        snapshot = self.record.snapshot or Snapshot()
        if self.sandbox is None:
            self.record.note(self.record.settled_ledger())
        names = dict.fromkeys(name for name in self.record.ledger.names if self.sandbox or name not in snapshot.lost)
        return with_the_rest([variable for variable in snapshot.variables if variable.name in names], names)

    def notice_background_work(self, *, assume: bool = False) -> None:
        """Threads and child processes change variables and files between cells. They cannot without CPU time.

        That misses only what they finished during the last save, so where one more save is cheap, `assume` it.
        """
        awake = self.state is State.IDLE
        if self.unsaved_since is None and awake and (assume or self._cpu_s() > self._saved_cpu_s):
            self.unsaved_since = time.monotonic()

    def _cpu_s(self) -> float:
        return self.meter.look().cpu_s if self.meter else 0

    def save(self, cancellation: Cancellation | None = None, cpu_share: float = 1) -> None:
        """Store the files and variables. A snapshot that fails leaves the previous one."""
        if self.sandbox is None or self.unsaved_since is None:
            return
        record, was_frozen, started = self.record, self.state is State.FROZEN, time.monotonic()
        try:
            sandbox = self.wake()
            sandbox.set_cpu_share(1 if cancellation and cancellation.cancelled else cpu_share)
            no_room = self._keep_files()
            with self._store.blobs.staging(self.tenant) as staging:
                cancellation = cancellation or Cancellation()
                snapshot, state = snapshots.take(sandbox, staging, record.snapshot, self._memory_bytes, cancellation)
                record.amend(ledgers.saved(record.ledger, snapshot, record.executions), snapshot, Revision(), staging)
            if record.ledger.background is not None and not (state.at_work or state.must_move or self.has_commands):
                no_room = self._keep_files()  # the work may have written its last since the scan above
                self._close_background()
            if no_room:
                raise StorageFull(f"Some of the container's files could not be stored. {no_room}")
            self.unsaved_since, self.last_save_s = None, time.monotonic() - started
            self._saved_cpu_s, self.saved_at = self._cpu_s(), time.monotonic()
            if state.must_move:
                self.drop()
        except SandboxLost:
            self.salvage()
        finally:
            if was_frozen:
                self.freeze()

    def _close_background(self) -> None:
        self.record.note(replace(self.record.ledger, background=None))

    def _keep_files(self) -> str | None:
        """Returns why some could not be stored, if so."""
        record = self.record
        with self._store.blobs.staging(self.tenant) as staging:
            changes = self._scan(staging)
            if changes.revision.old or changes.revision.new:
                ledger = ledgers.told(record.ledger, *changes.notices)
                self._store_ahead(changes)
                record.amend(ledger, record.snapshot, changes.revision, staging)
        self._accept(changes)
        return changes.no_room

    def freeze(self) -> None:
        if self.sandbox and self.state is not State.FROZEN:
            self.sandbox.freeze()
            counters = self._metered()
            self._change("freeze")
            self.record.mark(counters, frozen=True)

    def hibernate(self, *, in_a_crowd: bool = False) -> None:
        """Store everything and drop the sandbox. When the store has no room, raises and keeps the sandbox."""
        self.notice_background_work(assume=not in_a_crowd or self.record.ledger.background is not None)
        with suppress(SnapshotFailed):  # no later try would do better, and the ledger names what it costs
            self.save()
            if self.sandbox:  # the work ends with this snapshot, which names it
                self._close_background()
        self.drop()

    def salvage(self) -> None:
        """The interpreter is dead, but its files may still be there."""
        with suppress(StorageFull):
            self._keep_files()
        self.drop()

    def drop(self) -> None:
        if self.sandbox is None:
            return
        counters = self._metered()
        sandbox, self.sandbox, self.meter = self.sandbox, None, None
        self.unsaved_since, self._unrecorded = None, None
        self._change("drop")
        self._close_daemon()
        sandbox.set_cpu_share(1)  # dying takes CPU too, and is waited for
        sandbox.close()
        self.record.manifest.detach()
        with suppress(ClocheError):
            self._store.usage.add(self.record.container.actor, **counters)


def _fate_of_variables(outcome: Outcome) -> tuple[Notice, ...]:
    if outcome.memory is Memory.LOST:
        return (notices.INTERPRETER_LOST,)
    if outcome.memory is Memory.KEPT:
        missed = (notices.variables_lost(dict(outcome.missed)),) if outcome.missed else ()
        return missed + (notices.restarted(outcome.moved_on),) * outcome.restarted
    return (notices.restarted({}),) * outcome.restarted + (notices.rolled_back(outcome.moved_on),)
