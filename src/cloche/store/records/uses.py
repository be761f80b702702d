"""Which records rely on which. What cloche made by itself for a request is deleted with the last of its users.

A user, here, is not a person but a conversation, an answer or a container. It may use a container, an upload,
an answer or a receipt.
"""

from collections.abc import Iterable, Sequence

from sqlalchemy import ColumnElement, Connection, Select, select

from cloche.core.actors import Actor
from cloche.core.transcript import CodeRun, FunctionResult, Item, Message
from cloche.store import access
from cloche.store.sql.database import Database, batches
from cloche.store.sql.schema import containers, uploads, uses


def add(database: Database, connection: Connection, tenant: str, user_id: str, used: Iterable[str | None]) -> None:
    ids = _without_others(connection, tenant, sorted(set(filter(None, used))))
    if ids:
        rows = [{"tenant": tenant, "user_id": user_id, "used_id": used_id} for used_id in ids]
        connection.execute(database.insert(uses).on_conflict_do_nothing(), rows)
    # An automatic upload has a deadline only in case nothing comes to use it.
    for batch in batches(uploads_among(ids)):
        waiting = (access.visible(uploads, tenant), uploads.c.id.in_(batch), uploads.c.expires_at.is_not(None))
        connection.execute(uploads.update().where(*waiting, uploads.c.automatic).values(expires_at=None))


def _without_others(connection: Connection, tenant: str, ids: list[str]) -> list[str]:
    """Drops other users' ids. A replayed history may name any, and must not change when their records are deleted."""
    others: set[str] = set()
    for table in (containers, uploads) if Actor.of(tenant).is_confined else ():
        for batch in batches(ids):
            others.update(
                connection.scalars(select(table.c.id).where(table.c.id.in_(batch), ~access.listed(table, tenant)))
            )
    return [each for each in ids if each not in others]


def drop(connection: Connection, user_ids: Sequence[str]) -> set[str]:
    """Returns the ids of what they used."""
    forget = uses.delete().returning(uses.c.used_id)
    return {used for ids in batches(user_ids) for used in connection.scalars(forget.where(uses.c.user_id.in_(ids)))}


def users(tenant: str, used_id: str) -> Select[str]:
    return select(uses.c.user_id).where(uses.c.used_id == used_id, uses.c.tenant == tenant)


def used_by(user_id: str) -> Select[str]:
    return select(uses.c.used_id).where(uses.c.user_id == user_id)


def is_used(tenant: ColumnElement[str], used_id: ColumnElement[str]) -> ColumnElement[bool]:
    return select(uses.c.user_id).where(uses.c.used_id == used_id, uses.c.tenant == tenant).exists()


def named_in(items: Iterable[Item]) -> set[str | None]:
    """The uploads that messages and functions attach, and the containers that runs ran in."""
    named: set[str | None] = set()
    for item in items:
        if isinstance(item, Message | FunctionResult):
            named.update(uploads_among(item.file_ids))
        elif isinstance(item, CodeRun) and (item.container_id or "").startswith("cntr_"):
            named.add(item.container_id)
    return named


def uploads_among(file_ids: Iterable[str]) -> list[str]:
    """A caller could give the id of any kind of record as a file's."""
    return [each for each in file_ids if each.startswith("file-")]
