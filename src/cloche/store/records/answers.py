"""Answers, with their inputs and outputs. One in progress belongs to a process, and fails if that process dies."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import ColumnElement, Row, select

from cloche.core.answers import Answer, AnswerStatus, Failure
from cloche.core.paging import Page, Window
from cloche.core.transcript import Item
from cloche.core.verdicts import Grounding, Mode
from cloche.store.processes.owners import Owners
from cloche.store.records import items
from cloche.store.sql import codec, schema
from cloche.store.sql.database import Database
from cloche.store.sql.listing import Listing
from cloche.store.sql.schema import answers

SERVER_STOPPED = Failure("server_stopped", "The server stopped before the answer was finished. Ask again.", 503)


@dataclass(frozen=True, kw_only=True)
class _Head(Answer):
    """An answer without its items, whose union cannot be decoded by type."""

    items: tuple[Any, ...] = ()


@dataclass(frozen=True)
class _Judged:
    mode: Mode


@dataclass(frozen=True)
class Ended:
    """The little of an answer that statistics need. Decoding skips the rest."""

    status: AnswerStatus
    created_at: float
    finished_at: float | None
    grounding: _Judged | None


class AnswerRecords:
    def __init__(self, database: Database, owners: Owners) -> None:
        self._database, self._owners = database, owners
        self._listing = Listing(database, answers)

    def add(self, tenant: str, answer: Answer, inputs: Sequence[Item]) -> None:
        with self._database.write() as connection:
            connection.execute(answers.insert(), self._new_row(tenant, answer, stored=True))
            items.append(connection, tenant, answer.id, inputs)

    def add_grounding(self, tenant: str, answer: Answer) -> None:
        """For an answer that is not to be stored: only `grounding` will find it."""
        bare = replace(answer, items=(), echo={}, file_ids=(), notices=(), error=None)
        with self._database.write() as connection:
            connection.execute(answers.insert(), self._new_row(tenant, bare, stored=False))

    def save(self, tenant: str, answer: Answer) -> bool:
        """False when it was deleted. Progress is also refused once the answer has been cancelled."""
        conditions = [_named(tenant, answer.id)]
        if answer.status is AnswerStatus.IN_PROGRESS:
            conditions.append(answers.c.owner.is_not(None))
        with self._database.write() as connection:
            if not connection.execute(answers.update().where(*conditions).values(self._row(answer))).rowcount:
                return False
            items.remove(connection, tenant, answer.id, schema.items.c.output.is_(True))
            items.append(connection, tenant, answer.id, answer.items, output=True)
        return True

    def is_wanted(self, tenant: str, answer_id: str) -> bool:
        """Whether an answer in progress has been neither cancelled nor deleted, by any process."""
        with self._database.read() as connection:
            return connection.scalar(select(answers.c.owner).where(_named(tenant, answer_id))) is not None

    def cancel(self, tenant: str, answer_id: str) -> None:
        """Mark one that another process is working on. That process notices, stops, and completes the record."""
        if row := self._find(tenant, answer_id):
            self._end(row, AnswerStatus.CANCELLED, None)

    def get(self, tenant: str, answer_id: str) -> Answer | None:
        row = self._find(tenant, answer_id)
        return self._whole(row) if row and row.stored else None

    def grounding(self, tenant: str, reply_id: str) -> Grounding | None:
        """By the id of an answer or of an item that it made. A conversation's id gives its latest answer's."""
        item = schema.items.c
        maker = select(item.holder).where(item.tenant == tenant, item.id == reply_id, item.output.is_(True))
        for names_it in (answers.c.id == reply_id, answers.c.id.in_(maker), answers.c.conversation_id == reply_id):
            query = select(answers).where(answers.c.tenant == tenant, names_it).order_by(answers.c.seq.desc())
            with self._database.read() as connection:
                row = connection.execute(query.limit(1)).first()
            if row:
                return self._whole(row).grounding
        return None

    def page(self, tenant: str, window: Window, conversation_id: str | None = None) -> Page[Answer]:
        within: list[ColumnElement[bool]] = [answers.c.stored.is_(True)]
        within += [answers.c.conversation_id == conversation_id] if conversation_id else []
        return self._listing.page(tenant, window, self._whole, within)

    def of_conversation(self, tenant: str, conversation_id: str) -> list[Answer]:
        """Oldest first: its own, and for a fork those whose output it inherited."""
        held, made = schema.items.alias("held"), schema.items.alias("made")
        same = (made.c.tenant == held.c.tenant) & (made.c.id == held.c.id) & made.c.output.is_(True)
        inherited = select(made.c.holder).join_from(held, made, same).where(held.c.holder == conversation_id)
        own = select(answers.c.id).where(answers.c.conversation_id == conversation_id)
        query = select(answers).where(answers.c.id.in_(own.union(inherited)), answers.c.stored.is_(True))
        with self._database.read() as connection:
            rows = connection.execute(query.order_by(answers.c.seq)).all()
        return [self._whole(row) for row in rows if row.tenant == tenant]

    def ended_since(self, tenant: str, since: float, limit: int) -> list[Ended]:
        """Of those begun since then, the latest that have ended, stored or not."""
        wanted = (answers.c.tenant == tenant, answers.c.created_at >= since, answers.c.owner.is_(None))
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

    def delete(self, tenant: str, answer_id: str) -> None:
        with self._database.write() as connection:
            if connection.execute(answers.delete().where(_named(tenant, answer_id))).rowcount:
                items.remove(connection, tenant, answer_id)

    def expire(self, before: float) -> bool:
        """Delete a batch of those made before then, unless their conversation lives on. Whether there may be more."""
        lives = select(schema.conversations.c.id).where(schema.conversations.c.id == answers.c.conversation_id).exists()
        return items.expire(self._database, answers, (answers.c.created_at < before) & ~lives)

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

    def _new_row(self, tenant: str, answer: Answer, *, stored: bool) -> dict[str, object]:
        fixed = {"tenant": tenant, "id": answer.id, "conversation_id": answer.conversation_id, "stored": stored}
        return self._row(answer) | fixed | {"created_at": answer.created_at}

    def _row(self, answer: Answer) -> dict[str, object]:
        owner = self._owners.id if answer.status is AnswerStatus.IN_PROGRESS else None
        return {"owner": owner, "body": codec.encode(replace(answer, items=()))}


def _named(tenant: str, answer_id: str) -> ColumnElement[bool]:
    return (answers.c.tenant == tenant) & (answers.c.id == answer_id)
