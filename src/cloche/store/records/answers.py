"""Answers, with their inputs and outputs. One in progress belongs to a process, and fails if that process dies."""

import time
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, Select, literal_column, select

from cloche.core.answers import Answer, AnswerStatus, Failure
from cloche.core.errors import NotFound
from cloche.core.paging import Page, Window
from cloche.core.transcript import Item
from cloche.core.verdicts import Grounding, Mode, unquoted
from cloche.store import access
from cloche.store.processes.owners import Owners
from cloche.store.records import items, uses
from cloche.store.sql import codec, schema
from cloche.store.sql.database import Database, unindexed
from cloche.store.sql.listing import Listing
from cloche.store.sql.schema import answers

SERVER_STOPPED = Failure("server_stopped", "The server stopped before the answer was finished. Ask again.", 503)
# A person's cell that runs in the background is stored here meanwhile, under its execution's id.
_IS_CELL = answers.c.id.startswith("exec_")


@dataclass(frozen=True, kw_only=True)
class _Head(Answer):
    """An answer without its items, whose union cannot be decoded by type."""

    items: tuple[Any, ...] = ()


@dataclass(frozen=True)
class _Judged:
    mode: Mode


@dataclass(frozen=True)
class Ended:
    """The few fields of an answer that statistics need. Decoding skips the rest."""

    status: AnswerStatus
    created_at: float
    finished_at: float | None
    grounding: _Judged | None


class Link(NamedTuple):
    """An answer in a chain, with its inputs and then its outputs."""

    id: str
    conversation_id: str | None
    items: tuple[Item, ...]


class AnswerRecords:
    def __init__(self, database: Database, owners: Owners) -> None:
        self._database, self._owners = database, owners
        self._listing = Listing(database, answers)

    def add(
        self, tenant: str, answer: Answer, inputs: Sequence[Item], *, expires_at: float | None, stored: bool = True
    ) -> None:
        """Of one that is not `stored`, only the grounding is kept. One in a conversation lasts as long as that does."""
        row: dict[str, object] = {"id": answer.id, "conversation_id": answer.conversation_id}
        row |= {
            **access.stamp(tenant),
            "stored": stored,
            "previous_id": answer.previous_id,
            "created_at": answer.created_at,
            "expires_at": None if answer.conversation_id else expires_at,
        }
        with self._database.write() as connection:
            if answer.conversation_id:
                c = schema.conversations.c
                named = (c.id == answer.conversation_id, access.visible(schema.conversations, tenant))
                if not connection.scalar(select(c.id).where(*named).with_for_update(read=True)):
                    raise NotFound(f"There is no conversation {answer.conversation_id!r}.", param="conversation")
            connection.execute(answers.insert(), row | self._row(answer if stored else _bare(answer)))
            if stored:
                items.append(connection, tenant, answer.id, inputs)
                items.append(connection, tenant, answer.id, answer.items, output=True)
            uses.add(self._database, connection, tenant, answer.id, _used_by(answer))

    def save(self, tenant: str, answer: Answer, *, stored: bool = True) -> bool:
        """False when it was deleted. Progress is also refused once the answer has been cancelled."""
        conditions, kept = [_named(tenant, answer.id)], answer if stored else _bare(answer)
        if answer.status is AnswerStatus.IN_PROGRESS:
            conditions.append(answers.c.owner.is_not(None))
        with self._database.write() as connection:
            if not connection.execute(answers.update().where(*conditions).values(self._row(kept))).rowcount:
                return False
            items.remove(connection, tenant, answer.id, schema.items.c.output.is_(True))
            items.append(connection, tenant, answer.id, kept.items, output=True)
            uses.add(self._database, connection, tenant, answer.id, _used_by(answer))
        return True

    def are_working_in(self, tenant: str, container_id: str) -> bool:
        """Whether an answer in progress uses the container, in any live process."""
        working = (answers.c.id.in_(uses.users(tenant, container_id)), answers.c.owner.is_not(None))
        with self._database.read() as connection:
            owners = connection.scalars(select(answers.c.owner).where(*working).distinct()).all()
        return any(map(self._owners.is_alive, owners))

    def unquote(
        self, connection: Connection, tenant: str, used_id: str, artifacts: Container[str] | None = None
    ) -> None:
        """Take the data's lines out of the answers that use a container or an upload."""
        query = select(answers.c.seq, answers.c.body).where(answers.c.id.in_(uses.users(tenant, used_id)))
        for row in connection.execute(query.with_for_update()).all():
            head = codec.decode(row.body, _Head)
            if head.grounding and (grounding := unquoted(head.grounding, artifacts)) != head.grounding:
                body = codec.encode(replace(head, grounding=grounding))
                connection.execute(answers.update().where(answers.c.seq == row.seq).values(body=body))

    def is_wanted(self, tenant: str, answer_id: str) -> bool:
        """Whether an answer in progress has been neither cancelled nor deleted, by any process."""
        with self._database.read() as connection:
            return connection.scalar(select(answers.c.owner).where(_named(tenant, answer_id))) is not None

    def cancel(self, tenant: str, answer_id: str) -> None:
        """Mark one that another process is working on. That process notices, stops, and completes the record."""
        if row := self._find(tenant, answer_id):
            self._end(row, AnswerStatus.CANCELLED, None)

    def get(self, tenant: str, answer_id: str, *, unstored_too: bool = False) -> Answer | None:
        row = self._find(tenant, answer_id)
        return self._whole(row) if row and (row.stored or unstored_too) else None

    def grounding(self, tenant: str, reply_id: str) -> Grounding | None:
        """By the id of an answer or of an item that it made. A conversation's id gives its latest answer's."""
        item = schema.items.c
        maker = select(item.holder).where(
            access.visible(schema.items, tenant), item.id == reply_id, item.output.is_(True)
        )
        for names_it, order in (
            (answers.c.id == reply_id, answers.c.seq),
            (answers.c.id.in_(maker), answers.c.seq),  # later ones are forks' copies
            ((answers.c.conversation_id == reply_id) & ~_IS_CELL, answers.c.seq.desc()),
        ):
            query = select(answers).where(access.visible(answers, tenant), names_it).order_by(order)
            with self._database.read() as connection:
                row = connection.execute(query.limit(1)).first()
            if row:
                return self._whole(row).grounding
        return None

    def page(self, tenant: str, window: Window, conversation_id: str | None = None) -> Page[Answer]:
        within: list[ColumnElement[bool]] = [answers.c.stored.is_(True)]
        within += [answers.c.conversation_id == conversation_id] if conversation_id else []
        return self._listing.page(tenant, window, self._whole, within, with_shared=bool(conversation_id))

    def of_conversation(self, tenant: str, conversation_id: str, last: int | None = None) -> list[Answer]:
        """Oldest first. A fork that revision 0001 stored has no copies, and uses its parent's."""
        shown = unindexed(access.visible(answers, tenant), answers.c.stored.is_(True))
        rows: dict[int, Row[Any]] = {}
        with self._database.read() as connection:
            for which in (
                answers.c.conversation_id == conversation_id,
                answers.c.id.in_(uses.used_by(conversation_id)),
            ):
                query = select(answers).where(which, shown).order_by(answers.c.seq.desc()).limit(last)
                rows |= {row.seq: row for row in connection.execute(query)}
        return [self._whole(rows[seq]) for seq in sorted(rows)[-(last or 0) :]]

    def chain(self, tenant: str, answer_id: str, *, back_to: str | None, most: int) -> list[Link]:
        """That answer and its previous ones, oldest first. The chain ends where one has been deleted."""
        a, i = answers.c, schema.items.c
        shown, columns = unindexed(access.visible(answers, tenant), a.stored), (a.id, a.previous_id, a.conversation_id)
        start: Select[*tuple[Any, ...]]
        start = select(*columns, literal_column("1").label("depth")).where(a.id == answer_id, shown)
        found = start.cte("found", recursive=True)
        further = (a.id == found.c.previous_id, found.c.id != (back_to or ""), found.c.depth < most, shown)
        found = found.union_all(select(*columns, found.c.depth + 1).where(*further))
        query = select(found.c.id, found.c.conversation_id, i.kind, i.body)
        query = query.outerjoin_from(found, schema.items, i.holder == found.c.id)
        with self._database.read() as connection:
            rows = connection.execute(query.order_by(found.c.depth.desc(), i.output, i.seq)).all()
        return [
            Link(link_id, conversation_id, tuple(items.decoded(row) for row in its_rows if row.kind))
            for (link_id, conversation_id), its_rows in groupby(rows, itemgetter(0, 1))
        ]

    def items_named(self, tenant: str, ids: Mapping[str, Sequence[str]]) -> list[tuple[str, Item]]:
        """Of any answers or conversations, by the ids of those."""
        with self._database.read() as connection:
            return items.read_named(connection, tenant, ids)

    def ended_since(self, tenant: str, since: float, limit: int) -> list[Ended]:
        """Of those begun since then, the latest that have ended, stored or not."""
        wanted = (access.listed(answers, tenant), answers.c.created_at >= since, answers.c.owner.is_(None), ~_IS_CELL)
        query = select(answers.c.body).where(*wanted).order_by(answers.c.seq.desc()).limit(limit)
        with self._database.read() as connection:
            return [codec.decode(body, Ended) for body in connection.scalars(query)]

    def inputs(self, tenant: str, answer_id: str) -> tuple[Item, ...]:
        with self._database.read() as connection:
            return items.read(connection, tenant, answer_id)

    def item(self, tenant: str, item_id: str) -> Item | None:
        """An item of any answer or conversation."""
        with self._database.read() as connection:
            return items.find(connection, tenant, item_id)

    def _find(self, tenant: str, answer_id: str) -> Row[Any] | None:
        with self._database.read() as connection:
            return connection.execute(select(answers).where(_named(tenant, answer_id))).first()

    def _whole(self, row: Row[Any]) -> Answer:
        if row.owner is not None and not self._owners.is_alive(row.owner):
            self._end(row, AnswerStatus.FAILED, SERVER_STOPPED)
            row = self._find(row.tenant, row.id) or row
        return self._decoded(row)

    def _decoded(self, row: Row[Any]) -> Answer:
        with self._database.read() as connection:
            outputs = items.read(connection, row.tenant, row.id, output=True)
        return Answer(**vars(replace(codec.decode(row.body, _Head), items=outputs)))

    def _end(self, row: Row[Any], status: AnswerStatus, error: Failure | None) -> None:
        """End one that is still in progress, from outside the process that has it."""
        answer = self._decoded(row)
        grounding = Grounding(Mode.REFUSED, bool(answer.items), (error.message if error else "It was cancelled.",))
        ended = replace(answer, status=status, error=error, grounding=grounding, finished_at=time.time())
        with self._database.write() as connection:
            unfinished = _named(row.tenant, row.id) & answers.c.owner.is_not(None)
            connection.execute(answers.update().where(unfinished).values(self._row(ended)))

    def _row(self, answer: Answer) -> dict[str, object]:
        owner = self._owners.id if answer.status is AnswerStatus.IN_PROGRESS else None
        bookmark = None if answer.conversation_id else answer.bookmark  # a conversation keeps only its latest
        return {"owner": owner, "body": codec.encode(replace(answer, items=(), bookmark=bookmark))}


def _bare(answer: Answer) -> Answer:
    return replace(answer, items=(), echo={}, file_ids=(), notices=(), error=None, bookmark=None)


def _used_by(answer: Answer) -> list[str | None]:
    return [
        answer.container_id,
        answer.grounding.receipt_id if answer.grounding else None,
        *uses.uploads_among(answer.file_ids),
    ]


def _named(tenant: str, answer_id: str) -> ColumnElement[bool]:
    return access.visible(answers, tenant) & (answers.c.id == answer_id)
