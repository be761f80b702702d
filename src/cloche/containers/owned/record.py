"""All that the store has on a container that this process owns, and the fenced writes that change it."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace

from sqlalchemy import Connection

from cloche.containers import notices, telling
from cloche.containers.files.manifest import Manifest
from cloche.containers.owned.states import Session
from cloche.containers.variables import ledger as ledgers
from cloche.core.containers import Container
from cloche.core.errors import ClocheError, NewerData
from cloche.core.executions import Execution, Notice
from cloche.core.ids import new_id
from cloche.core.network import Network
from cloche.core.retention import Keep, Term
from cloche.core.skills import Skill
from cloche.core.verdicts import ArtifactVerdict
from cloche.runtimes.runtime import Runtime
from cloche.sandbox.interface import Entry
from cloche.store.blobs.blobs import Staging
from cloche.store.records.containers import Dispossessed, Ownership
from cloche.store.records.executions import Trace
from cloche.store.records.files import Revision
from cloche.store.records.ledgers import SNAPSHOT_VERSION, Ledger, Snapshot
from cloche.store.sql import codec
from cloche.store.sql.database import CommitUnknown, paced
from cloche.store.store import Store

MAX_PATHS_AT_ONCE = 500
"""Changed in one commit. Other tenants' writes wait for it."""
_UNFINISHED_FORK_S = 3600


class Record:
    """Its fields change only after a commit, so a write that fails leaves them true.

    After a commit that may or may not have happened, it is `in_doubt`, and writes no more.
    """

    def __init__(self, store: Store, ownership: Ownership, disk_bytes: int) -> None:
        self._store, self.ownership = store, ownership
        self.container, self.in_doubt = ownership.container, False
        self.executions, self._history_bytes = ownership.executions, ownership.history_bytes
        started_at, active_at = ownership.session_started_at, ownership.session_active_at
        self.session = Session(started_at, active_at) if started_at and active_at else None
        self.ledger, self.snapshot = (Ledger(), None) if ownership.is_first else store.ledgers.get(self.container.id)
        kept = [] if ownership.is_first else store.files.manifest(self.container.id)
        self.manifest = Manifest(self.container, kept, disk_bytes)

    @contextmanager
    def writing(self, staging: Staging | None = None, **row: object) -> Iterator[Connection]:
        if self.in_doubt:
            raise Dispossessed(f"Container {self.container.id} must be read from the store again. Try again.")
        try:
            with staging.commit() if staging else self._store.database.write() as connection:
                self._store.containers.fenced(connection, self.ownership, **row)
                yield connection
        except CommitUnknown:
            self.in_doubt = True
            raise

    def amend(self, ledger: Ledger, snapshot: Snapshot | None, revision: Revision, staging: Staging | None) -> None:
        with self.writing(staging) as connection:
            self._store.files.revise(connection, self.container, revision)
            self._store.ledgers.put(connection, self.container, ledger)
            if snapshot is not self.snapshot:
                self._store.ledgers.put_snapshot(connection, self.container, snapshot)
        self.ledger, self.snapshot = ledger, snapshot

    def store_ahead(self, revision: Revision, seen: Mapping[bytes, Entry]) -> Revision:
        """Store a large change from the sandbox in steps. Returns what is left of it: all of a small one.

        Meanwhile the ledger says that the files are stored in part, until the caller's commit puts back its own.
        """
        if max(len(revision.old), len(revision.new)) <= MAX_PATHS_AT_ONCE:
            return revision
        for step in revision.steps():
            self.amend(ledgers.told(self.ledger, notices.STORED_IN_PART), self.snapshot, step, None)
            self.manifest.accept(step, {kept.path: seen[kept.path] for kept in step.new})
            self._store.database.give_way()
        return Revision()

    def note(self, ledger: Ledger) -> None:
        if ledger != self.ledger:
            self.amend(ledger, self.snapshot, Revision(), None)

    def move_to(self, runtime: Runtime, notice: Notice) -> None:
        ledger = ledgers.told(self.ledger, notice)
        with self.writing(runtime=runtime.name, runtime_id=runtime.id) as connection:
            self._store.ledgers.put(connection, self.container, ledger)
        self.container, self.ledger = replace(self.container, runtime=runtime.name, runtime_id=runtime.id), ledger

    def set_network(self, network: Network | None) -> None:
        with self.writing(network=network and codec.encode(network)):
            pass
        self.container = replace(self.container, network=network)

    def set_skills(self, skills: tuple[Skill, ...]) -> None:
        with self.writing(skills=codec.encode(skills)):
            pass
        self.container = replace(self.container, skills=skills)

    def mark(self, counters: dict[str, float], **row: object) -> None:
        with self.writing(None, **row):
            self._store.usage.add(self.container.actor, **counters)

    def add_execution(
        self,
        execution: Execution,
        trace: Trace,
        ledger: Ledger,
        revision: Revision,
        session: Session,
        counters: dict[str, float],
        staging: Staging,
    ) -> None:
        """The one commit that an execution waits for."""
        body, tenant = codec.encode(execution), self.container.tenant
        late = [file.id for file in execution.files if file.verdict is ArtifactVerdict.BUDGET_EXCEEDED]
        for batch in paced(self._store.database, late[:-MAX_PATHS_AT_ONCE]):  # these have been stored already
            with self.writing() as connection:
                self._store.files.block(connection, tenant, batch, ArtifactVerdict.BUDGET_EXCEEDED)
        with self.writing(
            staging,
            executions=execution.number,
            history_bytes=self._history_bytes + len(body),
            last_active_at=session.active_at,
            session_started_at=session.started_at,
            session_active_at=session.active_at,
            frozen=False,
        ) as connection:
            self._store.executions.add(connection, tenant, execution, body, trace)
            if revision.old or revision.new:
                self._store.files.revise(connection, self.container, revision)
            if late:
                self._store.files.block(connection, tenant, late[-MAX_PATHS_AT_ONCE:], ArtifactVerdict.BUDGET_EXCEEDED)
            for chart in execution.charts:
                self._store.files.add_loose(connection, tenant, chart)
            if ledger != self.ledger:
                self._store.ledgers.put(connection, self.container, ledger)
            self._store.usage.add(self.container.actor, executions=1, **counters)
        self.executions, self.ledger, self.session = execution.number, ledger, session
        self._history_bytes += len(body)

    def heard(self) -> int:
        """The last execution whose notices were delivered, where that matters."""
        return self._store.hearings.stored(self.container.tenant, self.container.id) if self.ledger.unheard else 0

    def settled_ledger(self) -> Ledger:
        """The ledger as it would be if the interpreter were gone now. All that reads the snapshot starts here."""
        if self.snapshot and self.snapshot.version > SNAPSHOT_VERSION:
            raise NewerData(
                f"The variables of {self.container.id} were stored by a newer version of cloche (snapshot format "
                f"{self.snapshot.version}; this one reads up to {SNAPSHOT_VERSION}). Nothing was changed, and its "
                "files can still be downloaded. Upgrade cloche to run code in it."
            )
        if self.ledger.settled == self.executions and self.ledger.background is None:
            return self.ledger
        return ledgers.settled(self.ledger, self.snapshot, self._store.executions.steps(self.container.id))

    def fork(self, keep: Keep) -> Container:
        """A new container with the stored files, snapshot and history. It shares their blobs."""
        store, now = self._store, time.time()
        parent = store.containers.get(self.container.tenant, self.container.id)
        child = replace(parent, id=new_id("cntr_"), alias=None, created_at=now, last_active_at=now)
        child = replace(
            child, keep=parent.keep if parent.keep.term is Term.CHOSEN else keep, ends_at=None, automatic=False
        )
        heard = max(store.hearings.noted(parent.id), self.heard())
        ledger = telling.for_a_fork(self.settled_ledger(), heard)
        with self.writing(last_active_at=now) as connection:
            # The copying takes many commits. Until the last, it is a container that says so and will expire.
            store.containers.add(replace(child, ends_at=now + _UNFINISHED_FORK_S))
            store.forks.share(connection, parent.id, child)
            store.ledgers.put(connection, child, ledgers.told(ledger, notices.FORKED_IN_PART))
            store.ledgers.put_snapshot(connection, child, self.snapshot)
            ownership = store.containers.take(child.tenant, child.id)
            store.containers.fenced(connection, ownership, executions=self.executions)
        try:
            store.forks.copy_files(parent.id, ownership, list(self.manifest.kept.values()))
            store.forks.copy_executions(parent.id, ownership)
            with self.writing() as connection:
                store.containers.release(ownership)
                store.ledgers.put(connection, child, ledger)
                store.containers.end_at(child.tenant, child.id, None)
        except ClocheError:
            with suppress(ClocheError):
                store.deletion.container(ownership)
            raise
        return child
