"""What goes with a record when it is deleted or expires, and what stays because something else uses it."""

import hashlib
import threading
import time
from collections.abc import Collection, Sequence

from sqlalchemy import ColumnElement, Connection, Delete, Table, or_, select, true

from cloche.core.actors import Actor
from cloche.core.containers import DELETED_AT, Container
from cloche.core.files import ContainerFile
from cloche.core.retention import DAY_S, Term
from cloche.core.settings import Settings
from cloche.core.verdicts import PROFILE
from cloche.store import access
from cloche.store.blobs.blobs import Blobs
from cloche.store.records import uses
from cloche.store.records.answers import AnswerRecords
from cloche.store.records.audit import RECEIPT_KIND
from cloche.store.records.containers import ContainerRecords, Ownership
from cloche.store.records.documents import Documents
from cloche.store.records.uploads import AUTOMATIC_KIND, no_such_upload
from cloche.store.sql import schema
from cloche.store.sql.database import BATCH, Database, batches
from cloche.store.sql.schema import answers, audit, containers, conversations, documents, entries, items, uploads

EXPIRED_KIND = "expired_alias"
# For each kind of record. A command sweeps as it ends, and should not wait for a long backlog.
_EXPIRING_S = 2
# What is left of an answer that was not to be stored. No caller can delete it, so it keeps nothing alive.
_IS_TRACE = ~answers.c.stored & answers.c.owner.is_(None)
# The key of each table that grows with a container, and how many rows go at once. Those with bodies may be large.
_CONTENTS = ((entries.c.key, BATCH), (schema.files.c.seq, BATCH), (schema.executions.c.seq, 50), (documents.c.seq, 50))


class Deletion:
    """Only its owner may delete a container. So one that has lost its last user is given an end, and returned."""

    def __init__(
        self,
        settings: Settings,
        database: Database,
        blobs: Blobs,
        container_records: ContainerRecords,
        answer_records: AnswerRecords,
        document_records: Documents,
    ) -> None:
        self._settings, self._database, self._blobs = settings, database, blobs
        self._containers, self._answers, self._documents = container_records, answer_records, document_records
        self._unscrubbed = threading.Event()

    def container(self, ownership: Ownership, *, expired: bool = False) -> None:
        tenant, container_id = ownership.container.tenant, ownership.container.id
        if self._is_large(container_id):
            self._empty(ownership, expired=expired)
        with self._database.write() as connection:
            self._containers.fenced(connection, ownership)
            container = self._containers.locked(connection, tenant, container_id)
            _bequeath_receipts(connection, tenant, container_id)
            own = (conversations.c.container_id == container_id) & (conversations.c.term == Term.ATTACHED)
            used = self._remove_conversations(connection, own)
            if container.automatic:
                unstored = answers.c.id.in_(uses.users(tenant, container_id)) & _IS_TRACE
                used |= _remove(connection, answers, unstored)
            self._answers.unquote(connection, tenant, container_id)
            self._containers.delete(ownership)
            self._let_go(connection, tenant, used | uses.drop(connection, [container_id]))
            if expired:
                self._note_expiry(container)
        self.scrub_soon()

    def _note_expiry(self, container: Container) -> None:
        if container.alias and not container.has_ended(now := time.time()):
            until = now + self._settings.audit_retention_days * DAY_S
            self._documents.put(container.actor, EXPIRED_KIND, _digest(container.alias), {"at": now}, expires_at=until)

    def _is_large(self, container_id: str) -> bool:
        many = (
            select(key).where(key.table.c.container_id == container_id).offset(at_once).limit(1).exists()
            for key, at_once in _CONTENTS
        )
        with self._database.read() as connection:
            return bool(connection.scalar(select(or_(*many))))

    def _empty(self, ownership: Ownership, *, expired: bool) -> None:
        """In many transactions. The first ends the container, so housekeeping finishes whatever a crash leaves."""
        tenant, container_id = ownership.container.tenant, ownership.container.id
        with self._database.write() as connection:
            self._containers.fenced(connection, ownership)
            if expired:
                self._note_expiry(self._containers.locked(connection, tenant, container_id))
            self._containers.end_at(tenant, container_id, DELETED_AT)
            _bequeath_receipts(connection, tenant, container_id)
        for key, at_once in _CONTENTS:
            its_own = key.table.c.container_id == container_id
            some = key.in_(select(key).where(its_own).limit(at_once).correlate(None))
            # Only the entries' key is the same in other containers.
            remove = key.table.delete().where(some, its_own if key.table is entries else true())
            while self._changed(remove) == at_once:
                self._database.give_way()
        self._blobs.release_many(keeper=container_id)

    def _changed(self, statement: Delete) -> int:
        with self._database.write() as connection:
            return connection.execute(statement).rowcount

    def expired_at(self, tenant: str, alias: str) -> float | None:
        """When the last container with this alias expired, unless the alias has been used again."""
        return (self._documents.get(tenant, EXPIRED_KIND, _digest(alias)) or {}).get("at")

    def forget_expiry(self, tenant: str, alias: str) -> None:
        self._documents.delete(tenant, EXPIRED_KIND, _digest(alias))

    def conversation(self, tenant: str, conversation_id: str) -> list[str]:
        named = access.visible(conversations, tenant) & (conversations.c.id == conversation_id)
        with self._database.write() as connection:
            ended = self._let_go(connection, tenant, self._remove_conversations(connection, named))
        self.scrub_soon()
        return ended

    def answer(self, tenant: str, answer_id: str, also: Collection[str] = ()) -> list[str]:
        """`also` is what it made after its row was deleted."""
        with self._database.write() as connection:
            used = _remove(connection, answers, access.visible(answers, tenant) & (answers.c.id == answer_id))
            ended = self._let_go(connection, tenant, used.union(also))
        self.scrub_soon()
        return ended

    def inline_files(self, tenant: str, answer_id: str) -> None:
        """Those that came inside a request whose answer is not stored, unless something else uses them."""
        u = schema.uses.c
        theirs = select(uploads.c.id).where(uploads.c.id.in_(uses.used_by(answer_id)), uploads.c.automatic)
        with self._database.write() as connection:
            for upload_id in connection.scalars(theirs.where(access.visible(uploads, tenant))).all():
                if connection.scalar(uses.users(tenant, upload_id).where(u.user_id != answer_id).limit(1)) is None:
                    self._remove_uploads(connection, uploads.c.id == upload_id)
                    self.scrub_soon()
                connection.execute(schema.uses.delete().where(u.user_id == answer_id, u.used_id == upload_id))

    def upload(self, tenant: str, upload_id: str) -> None:
        with self._database.write() as connection:
            if not self._remove_uploads(connection, access.visible(uploads, tenant) & (uploads.c.id == upload_id)):
                raise no_such_upload(upload_id)
        self.scrub_soon()

    def quotations(
        self, connection: Connection, tenant: str, container_id: str, files: Sequence[ContainerFile]
    ) -> None:
        """Of a container's files that are being deleted. A claim does not say which file's profile it quotes."""
        if files:
            self._answers.unquote(connection, tenant, container_id, {PROFILE, *(file.path for file in files)})
            self.scrub_soon()

    def expire(self, now: float) -> None:
        """Everything but containers. A container has a period of its own, so it does not go with its users."""
        for table in (conversations, answers, uploads, documents, audit):
            deadline_s = time.monotonic() + _EXPIRING_S
            while self._expire_some(table, now) and time.monotonic() < deadline_s:
                self._database.give_way()

    def _expire_some(self, table: Table, now: float) -> bool:
        """Whether there may be more."""
        due = table.c.expires_at <= now
        with self._database.read() as connection:
            found = connection.scalars(select(table.c.seq).where(due).limit(BATCH)).all()
        if not found:
            return False
        which = table.c.seq.in_(found) & due  # asked again, for one may have been used since
        with self._database.write() as connection:
            if table is conversations:
                self._remove_unused_uploads(connection, self._remove_conversations(connection, which))
            elif table is answers:
                self._remove_unused_uploads(connection, _remove(connection, answers, which))
            elif table is uploads:
                self._remove_uploads(connection, which)
            elif table is audit:
                connection.execute(audit.delete().where(which))
            else:
                # A receipt waits for its answer.
                connection.execute(table.update().where(which, ~_is_unused(table)).values(expires_at=now + DAY_S))
                connection.execute(table.delete().where(which))
        self.scrub_soon()
        return len(found) == BATCH

    def scrub_soon(self) -> None:
        self._unscrubbed.set()

    def scrub(self) -> None:
        """Clear the database's log of what was deleted, if anything was."""
        if self._unscrubbed.is_set():
            self._unscrubbed.clear()
            if not self._database.scrub():
                self._unscrubbed.set()

    def _remove_conversations(self, connection: Connection, which: ColumnElement[bool]) -> set[str]:
        """With their answers. Returns what they all used."""
        ids = connection.scalars(select(conversations.c.id).where(which).with_for_update()).all()
        used: set[str] = set()
        for batch in batches(ids):
            used |= _remove(connection, conversations, conversations.c.id.in_(batch))
            used.update(connection.scalars(select(answers.c.id).where(answers.c.conversation_id.in_(batch))))
        # A fork that revision 0001 stored has no answers of its own, and uses its parent's.
        at_home = select(conversations.c.id).where(conversations.c.id == answers.c.conversation_id).exists()
        for batch in batches(sorted(used)):
            used |= _remove(connection, answers, answers.c.id.in_(batch) & ~at_home & _is_unused(answers))
        return used

    def _let_go(self, connection: Connection, tenant: str, used: Collection[str]) -> list[str]:
        """Of these, delete what is automatic and has no user left."""
        self._remove_unused_uploads(connection, used)
        ended: list[str] = []
        for batch in batches(sorted(used)):
            loose = (documents.c.kind == RECEIPT_KIND, documents.c.container_id.is_(None), _is_unused(documents))
            connection.execute(
                documents.delete().where(access.visible(documents, tenant), documents.c.id.in_(batch), *loose)
            )
            c, u = containers.c, schema.uses.c
            # Locked first, or of two last users that go at once, each would see the other.
            automatic = (
                select(c.id).where(c.id.in_(batch), access.visible(containers, tenant), c.automatic).with_for_update()
            )
            is_trace = select(answers.c.id).where(answers.c.id == u.user_id, _IS_TRACE).exists()
            is_used = select(u.user_id).where(u.used_id == c.id, u.tenant == tenant, ~is_trace).exists()
            unused = (c.id.in_(connection.scalars(automatic).all()), ~is_used)
            ending = containers.update().where(*unused).values(ends_at=DELETED_AT, due_at=DELETED_AT)
            ended += connection.scalars(ending.returning(containers.c.id))
        return ended

    def _remove_unused_uploads(self, connection: Connection, used: Collection[str]) -> None:
        for batch in batches(sorted(used)):
            self._remove_uploads(connection, uploads.c.id.in_(batch) & uploads.c.automatic & _is_unused(uploads))

    def _remove_uploads(self, connection: Connection, which: ColumnElement[bool]) -> bool:
        u = uploads.c
        gone = connection.execute(uploads.delete().where(which).returning(u.tenant, u.user, u.id)).all()
        for tenant, user, upload_id in gone:
            self._documents.delete_scope(Actor(tenant, user or None), AUTOMATIC_KIND, upload_id)
            self._answers.unquote(connection, tenant, upload_id, {PROFILE})
        self._blobs.release(connection, [row.id for row in gone])
        return bool(gone)


def _remove(connection: Connection, table: Table, which: ColumnElement[bool]) -> set[str]:
    """Conversations or answers, with their items. Returns what they used."""
    gone: Sequence[str] = connection.scalars(table.delete().where(which).returning(table.c.id)).all()
    for batch in batches(gone):
        connection.execute(items.delete().where(items.c.holder.in_(batch)))
    return uses.drop(connection, gone)


def _is_unused(table: Table) -> ColumnElement[bool]:
    return ~uses.is_used(table.c.tenant, table.c.id)


def _bequeath_receipts(connection: Connection, tenant: str, container_id: str) -> None:
    """A signed receipt cannot be copied under a new id, so it passes to a fork that shares its history."""
    d, u = documents.c, schema.uses.c
    heirs = select(u.user_id).where(u.used_id == d.id, u.tenant == tenant, u.user_id != container_id)
    heirs = heirs.join(containers, containers.c.id == u.user_id)
    its_own = (d.container_id == container_id, d.kind == RECEIPT_KIND, heirs.exists())
    connection.execute(documents.update().where(*its_own).values(container_id=heirs.limit(1).scalar_subquery()))


def _digest(alias: str) -> str:
    return hashlib.sha256(alias.encode(errors="surrogatepass")).hexdigest()
