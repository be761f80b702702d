"""Gives a fork its own copy of its parent's history, so that nothing which happens to the parent can reach it.

Each copy has a new id, worked out from the fork's id and the old one. So a conversation that is forked after its
container finds the copies of its executions and files without being told.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection, Row, func, select

from cloche.core.answers import Conversation
from cloche.core.containers import Container
from cloche.core.retention import Keep
from cloche.core.sizes import MIB
from cloche.core.transcript import Item
from cloche.store import access
from cloche.store.blobs.blobs import Blobs
from cloche.store.records import received, uses
from cloche.store.records.audit import RECEIPT_KIND
from cloche.store.records.containers import ContainerRecords, Ownership
from cloche.store.records.conversations import ConversationRecords
from cloche.store.records.files import FileRecords, Kept, Revision
from cloche.store.records.usage import Usage
from cloche.store.sql import codec, schema
from cloche.store.sql.database import BATCH, Database, paced
from cloche.store.sql.schema import answers, containers, documents, executions, files, holds

# A field of a stored record that holds an id. It cannot match inside a string, where JSON escapes each quote.
_ID_FIELD = re.compile(rb'(id": ?")([a-z]+_[0-9a-f]{32})(?=")')
# Copying more in one transaction would hold up other writers.
_BYTES_AT_ONCE = 4 * MIB


def inherited_id(fork_id: str, old_id: str) -> str:
    return f"{old_id.partition('_')[0]}_{hashlib.sha256(f'{fork_id} {old_id}'.encode()).hexdigest()[:32]}"


class Forks:
    def __init__(
        self,
        database: Database,
        blobs: Blobs,
        usage: Usage,
        container_records: ContainerRecords,
        file_records: FileRecords,
        conversations: ConversationRecords,
    ) -> None:
        self._database, self._blobs, self._usage, self._conversations = database, blobs, usage, conversations
        self._containers, self._files = container_records, file_records

    def share(self, connection: Connection, parent_id: str, fork: Container) -> None:
        """What is not copied: the parent's receipts and inline uploads, and what its code received."""
        received.hold(self._blobs, connection, fork.tenant, fork.id, received.held_by(connection, parent_id))
        receipts = select(documents.c.id).where(documents.c.container_id == parent_id, documents.c.kind == RECEIPT_KIND)
        shared = connection.scalars(receipts.union(uses.used_by(parent_id))).all()
        uses.add(self._database, connection, fork.tenant, fork.id, shared)

    def copy_files(self, parent_id: str, ownership: Ownership, manifest: Sequence[Kept]) -> None:
        """Every version, the charts and the workspace, in several transactions. Their bytes are shared."""
        fork, c = ownership.container, files.c
        with self._database.read() as connection:
            ids = connection.scalars(select(c.id).where(c.container_id == parent_id).order_by(c.seq)).all()
        for batch in paced(self._database, ids):
            with self._writing(ownership) as connection:
                versions = connection.execute(select(files).where(c.id.in_(batch)).order_by(c.seq))
                if copies := [_copy(row, id=inherited_id(fork.id, row.id), container_id=fork.id) for row in versions]:
                    connection.execute(files.insert(), copies)
                held = connection.execute(select(holds.c.holder, holds.c.sha256).where(holds.c.holder.in_(batch)))
                wanted = [(inherited_id(fork.id, id), sha256) for id, sha256 in held]
                self._blobs.hold(connection, fork.tenant, wanted, fork.id)
        for batch in paced(self._database, manifest):
            rows = [replace(kept, file_id=kept.file_id and inherited_id(fork.id, kept.file_id)) for kept in batch]
            with self._writing(ownership) as connection:
                self._files.revise(connection, fork, Revision(new=rows))

    def copy_executions(self, parent_id: str, ownership: Ownership) -> None:
        """In several transactions. The caller must keep the parent from changing."""
        fork = ownership.container
        names, c = self._names(parent_id, fork.id), executions.c
        for first, last in self._spans(parent_id):
            query = select(executions).where(c.container_id == parent_id, c.number.between(first, last))
            with self._database.read() as connection:
                copies = [
                    _copy(row, id=names[row.id], container_id=fork.id, body=_renamed(row.body, names))
                    for row in connection.execute(query.order_by(c.number))
                ]
            size = sum(len(copy["body"]) for copy in copies)
            self._database.give_way()
            with self._writing(ownership) as connection:
                grown = {"history_bytes": containers.c.history_bytes + size}
                connection.execute(containers.update().where(containers.c.id == fork.id).values(grown))
                connection.execute(executions.insert(), copies)
                self._usage.grow(connection, fork.tenant, size, at_once=True)
                self._blobs.check_quota(fork.tenant, connection)

    def add_conversation(
        self, tenant: str, parent: Conversation, fork: Conversation, kept: Sequence[Item], keep: Keep
    ) -> None:
        """With copies of the `kept` items, and of the answers that made them. Only runs and answers get new ids."""
        names = {parent.id: fork.id}
        if parent.container_id and fork.container_id and parent.container_id != fork.container_id:
            names |= self._names(parent.container_id, fork.container_id)
        kept_ids, a, i = {item.id for item in kept}, answers.c, schema.items.c
        shown = (a.conversation_id == parent.id) | a.id.in_(uses.used_by(parent.id))
        query = (
            select(answers).where(shown, access.visible(answers, tenant), a.stored, a.owner.is_(None)).order_by(a.seq)
        )
        with self._database.write() as connection:
            turns = []
            for answer in connection.execute(query).all():
                rows = connection.execute(select(schema.items).where(i.holder == answer.id).order_by(i.seq)).all()
                if any(row.output and row.id in kept_ids for row in rows):
                    turns.append((answer, [row for row in rows if not row.output or row.id in kept_ids]))
                    names[answer.id] = inherited_id(fork.id, answer.id)
            self._conversations.add(tenant, fork, [_renamed_item(item, names) for item in kept], keep)
            for answer, rows in turns:
                copy_id, body = names[answer.id], _renamed(answer.body, names)
                copy = _copy(answer, id=copy_id, conversation_id=fork.id, expires_at=None, body=body)
                connection.execute(answers.insert(), copy)
                connection.execute(schema.items.insert(), list(_item_copies(rows, copy_id, names)))
                used = connection.scalars(uses.used_by(answer.id)).all()
                uses.add(self._database, connection, tenant, copy_id, [names.get(each, each) for each in used])

    @contextmanager
    def _writing(self, ownership: Ownership) -> Iterator[Connection]:
        with self._database.write() as connection:
            self._containers.fenced(connection, ownership)
            yield connection

    def _names(self, parent_id: str, fork_id: str) -> dict[str, str]:
        """Old ids to new, for a container and all that is in it."""
        queries = [select(table.c.id).where(table.c.container_id == parent_id) for table in (executions, files)]
        with self._database.read() as connection:
            old = [each for query in queries for each in connection.scalars(query)]
        return {parent_id: fork_id} | {each: inherited_id(fork_id, each) for each in old}

    def _spans(self, parent_id: str) -> Iterator[tuple[int, int]]:
        """The first and last number of each batch of executions."""
        c = executions.c
        query = select(c.number, func.length(c.body)).where(c.container_id == parent_id).order_by(c.number)
        with self._database.read() as connection:
            sizes = connection.execute(query).all()
        first, total = None, 0
        for number, size in sizes:
            first, total = first or number, total + size
            if total >= _BYTES_AT_ONCE or number - first >= BATCH or number == sizes[-1].number:
                yield first, number
                first, total = None, 0


def _copy(row: Row[Any], **changes: object) -> dict[str, Any]:
    return {name: value for name, value in row._asdict().items() if name != "seq"} | changes


def _item_copies(rows: Iterable[Row[Any]], holder: str, names: Mapping[str, str]) -> Iterator[dict[str, Any]]:
    return (_copy(row, holder=holder, id=names.get(row.id, row.id), body=_renamed(row.body, names)) for row in rows)


def _renamed_item(item: Item, names: Mapping[str, str]) -> Item:
    return codec.decode(_renamed(codec.encode(item), names), type(item))


def _renamed(body: bytes, names: Mapping[str, str]) -> bytes:
    """On the JSON, so that it covers every record's every field, whichever revision wrote it."""
    return _ID_FIELD.sub(lambda found: found[1] + names.get(old := found[2].decode(), old).encode(), body)
