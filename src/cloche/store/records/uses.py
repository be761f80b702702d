"""Which records rely on which. What cloche made by itself for a request is deleted with the last of its users.

A user is a conversation, an answer or a container. It may use a container, an upload, an answer or a receipt.
"""

from collections.abc import Iterable, Sequence

from sqlalchemy import ColumnElement, Connection, Select, select

from cloche.core.transcript import CodeRun, Item, Message
from cloche.store.sql.database import Database, batches
from cloche.store.sql.schema import uploads, uses


def add(database: Database, connection: Connection, tenant: str, user_id: str, used: Iterable[str | None]) -> None:
    ids = sorted(set(filter(None, used)))
    if ids:
        rows = [{"tenant": tenant, "user_id": user_id, "used_id": used_id} for used_id in ids]
        connection.execute(database.insert(uses).on_conflict_do_nothing(), rows)
    # An automatic upload has a deadline only in case nothing comes to use it.
    for batch in batches([each for each in ids if each.startswith("file-")]):
        waiting = (uploads.c.tenant == tenant, uploads.c.id.in_(batch), uploads.c.expires_at.is_not(None))
        connection.execute(uploads.update().where(*waiting, uploads.c.automatic).values(expires_at=None))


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
    """The uploads that messages attach, and the containers that runs ran in."""
    named: set[str | None] = set()
    for item in items:
        if isinstance(item, Message):
            named.update(item.file_ids)
        elif isinstance(item, CodeRun):
            named.add(item.container_id)
    return named
