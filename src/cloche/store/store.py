"""Everything that outlives a process: one object, with a small class for each subject."""

import time
from contextlib import ExitStack, suppress

from cloche.core.errors import ClocheError, Unsupported
from cloche.core.settings import Settings
from cloche.store.answers import AnswerRecords
from cloche.store.audit import Audit
from cloche.store.blobs import Blobs
from cloche.store.containers import ContainerRecords
from cloche.store.conversations import ConversationRecords
from cloche.store.database import Database
from cloche.store.documents import Documents
from cloche.store.executions import ExecutionRecords
from cloche.store.files import FileRecords
from cloche.store.keys import Keys
from cloche.store.ledgers import Ledgers
from cloche.store.owners import LocalOwners, Owners
from cloche.store.partial_uploads import PartialUploads
from cloche.store.shelf import FileShelf, Shelf
from cloche.store.space import writing_to
from cloche.store.sqlite import Sqlite
from cloche.store.uploads import UploadRecords
from cloche.store.usage import Usage


class Store:
    """Safe to share between threads, and to open from several processes at once."""

    def __init__(self, settings: Settings) -> None:
        with ExitStack() as opened, writing_to(settings.home):
            settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.database = _open_database(settings)
            opened.callback(self.database.close)
            shelf = _open_shelf(settings)
            self.owners: Owners = LocalOwners(settings.home / "owners")
            opened.pop_all()
        self._closed = False
        self.usage = Usage(self.database)
        self.blobs = Blobs(settings, self.database, shelf, self.owners, self.usage)
        self.keys = Keys(self.database)
        self.documents = Documents(self.database)
        self.audit = Audit(self.database, self.documents, settings.audit_retention_days)
        self.containers = ContainerRecords(self.database, self.owners, self.blobs, self.usage)
        self.executions = ExecutionRecords(self.database, self.usage)
        self.ledgers = Ledgers(self.database, self.blobs)
        self.files = FileRecords(self.database, self.blobs)
        self.uploads = UploadRecords(self.database, self.blobs)
        self.partial_uploads = PartialUploads(self.database, self.documents, self.blobs)
        self.conversations = ConversationRecords(self.database)
        self.answers = AnswerRecords(self.database, self.owners)
        self._retention_s = settings.retention_days * 24 * 3600

    def sweep(self) -> None:
        """Let go of what dead processes held, and remove expired transcripts and the bytes that nothing holds."""
        for owner in self.owners.dead():
            self._let_go(owner)
            self.owners.forget(owner)
        self.conversations.expire(time.time() - self._retention_s)
        self.answers.expire(time.time() - self._retention_s)
        self.partial_uploads.expire(time.time())
        self.blobs.collect()

    def _let_go(self, owner: str) -> None:
        with self.database.write() as connection:
            self.containers.release_all(connection, owner)
            self.blobs.release_kept(connection, owner)

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        self.owners.close()
        with suppress(ClocheError):  # on a full disk, the next sweep does it
            self._let_go(self.owners.id)
            self.owners.forget(self.owners.id)
        self.database.close()


def _open_database(settings: Settings) -> Database:
    if settings.database_url:
        raise Unsupported("CLOCHE_DATABASE_URL is set, but only SQLite in CLOCHE_HOME is supported. Unset it.")
    return Sqlite(settings.home / "cloche.db", survive_power_loss=settings.survive_power_loss)


def _open_shelf(settings: Settings) -> Shelf:
    if settings.blob_url:
        raise Unsupported("CLOCHE_BLOB_URL is set, but only files in CLOCHE_HOME are supported. Unset it.")
    return FileShelf(settings.home / "blobs", survive_power_loss=settings.survive_power_loss)
