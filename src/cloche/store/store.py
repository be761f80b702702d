"""Everything that outlives a process: one object, with a small class for each subject."""

import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, cast

from cloche.core.errors import ClocheError
from cloche.core.settings import Settings
from cloche.store.backends import open_database, open_storage, pair
from cloche.store.blobs.blobs import Blobs
from cloche.store.blobs.space import writing_to
from cloche.store.deletion import Deletion
from cloche.store.forks import Forks
from cloche.store.processes.locks import SharedLocks
from cloche.store.processes.owners import LocalOwners, Owners
from cloche.store.records.answers import AnswerRecords
from cloche.store.records.audit import Audit
from cloche.store.records.containers import ContainerRecords
from cloche.store.records.conversations import ConversationRecords
from cloche.store.records.documents import Documents
from cloche.store.records.executions import ExecutionRecords
from cloche.store.records.files import FileRecords
from cloche.store.records.hearings import Hearings
from cloche.store.records.keys import Keys
from cloche.store.records.ledgers import Ledgers
from cloche.store.records.partial_uploads import PartialUploads
from cloche.store.records.uploads import UploadRecords
from cloche.store.records.usage import Usage
from cloche.store.retention import Retention
from cloche.store.sql.database import Database

if TYPE_CHECKING:
    from cloche.store.sql.postgres import Postgres


class Store:
    """Safe to share between threads, and to open from several processes at once."""

    def __init__(self, settings: Settings) -> None:
        with ExitStack() as opened, writing_to(settings.home):
            settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.database = open_database(settings)
            opened.callback(self.database.close)
            storage = open_storage(settings)
            opened.callback(storage.close)
            self.owners = _open_owners(settings, self.database, self._let_go)
            opened.pop_all()
        self._closed = False
        self.usage = Usage(self.database)
        self.blobs = Blobs(settings, self.database, storage, self.owners, self.usage)
        self.keys = Keys(self.database)
        self.documents = Documents(self.database)
        self.audit = Audit(self.database, settings.audit_retention_days)
        self.containers = ContainerRecords(self.database, self.owners, self.blobs, self.usage)
        self.executions = ExecutionRecords(self.database, self.usage)
        self.ledgers = Ledgers(self.database, self.blobs)
        self.hearings = Hearings(self.database, self.documents)
        self.files = FileRecords(self.database, self.blobs)
        self.uploads = UploadRecords(self.database, self.blobs)
        self.partial_uploads = PartialUploads(self.database, self.documents, self.blobs)
        self.conversations = ConversationRecords(self.database)
        self.answers = AnswerRecords(self.database, self.owners)
        self.locks = SharedLocks(self.database, self.owners)
        self.deletion = Deletion(settings, self.database, self.blobs, self.containers, self.answers, self.documents)
        self.forks = Forks(self.database, self.blobs, self.usage, self.containers, self.files, self.conversations)
        self.retention = Retention(settings, self.database, self.documents)
        try:
            pair(settings, self.database, storage, self.owners.scratch)
            self.owners.start()
        except BaseException:
            self.close()
            raise

    def sweep(self) -> None:
        """Let go of what dead processes held, and remove expired records and the bytes that nothing holds."""
        for owner in self.owners.dead():
            self._let_go(owner)
            self.owners.forget(owner)
        now = time.time()
        self.deletion.expire(now)
        self.partial_uploads.expire(now)
        self.blobs.collect()

    def _let_go(self, owner: str) -> None:
        self.blobs.release_many(keeper=owner)
        with self.database.write() as connection:
            self.containers.release_all(connection, owner)
            self.locks.release_all(connection, owner)

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        self.locks.close()
        self.owners.close()
        with suppress(ClocheError):  # on a full disk, the next sweep does it
            self._let_go(self.owners.id)
            self.owners.forget(self.owners.id)
        self.blobs.storage.close()
        self.database.close()


def _open_owners(settings: Settings, database: Database, let_go: Callable[[str], None]) -> Owners:
    if not settings.database_url:
        return LocalOwners(settings.home / "owners")
    from cloche.store.processes.leases import Leases

    return Leases(cast("Postgres", database), settings.home / "owners", settings.lease_s, let_go)
