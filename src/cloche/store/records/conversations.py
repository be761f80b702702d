"""Conversations and their items."""

from collections.abc import Callable, Sequence

from sqlalchemy import ColumnElement, Connection, select

from cloche.core.answers import Conversation
from cloche.core.paging import Page, Window
from cloche.core.retention import Keep, Term
from cloche.core.transcript import Item
from cloche.store.records import items, uses
from cloche.store.sql import codec, schema
from cloche.store.sql.database import Database
from cloche.store.sql.listing import Listing
from cloche.store.sql.schema import conversations


class ConversationRecords:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._listing = Listing(database, conversations)

    def add(self, tenant: str, conversation: Conversation, first: Sequence[Item], keep: Keep) -> None:
        with self._database.write() as connection:
            row = {"tenant": tenant, "id": conversation.id} | _row(conversation, keep)
            connection.execute(conversations.insert(), row)
            self._append(connection, tenant, conversation, first)

    def keep(self, tenant: str, conversation_id: str) -> Keep | None:
        query = select(conversations.c.term, conversations.c.keep_s).where(_named(tenant, conversation_id))
        with self._database.read() as connection:
            row = connection.execute(query).first()
        return Keep(Term(row.term), row.keep_s) if row else None

    def get(self, tenant: str, conversation_id: str) -> Conversation | None:
        return self._latest(_named(tenant, conversation_id))

    def of_container(self, tenant: str, container_id: str) -> Conversation | None:
        return self._latest((conversations.c.tenant == tenant) & (conversations.c.container_id == container_id))

    def page(self, tenant: str, window: Window) -> Page[Conversation]:
        return self._listing.page(tenant, window, lambda row: codec.decode(row.body, Conversation))

    def change(
        self,
        tenant: str,
        conversation_id: str,
        change: Callable[[Conversation], Conversation],
        new: Sequence[Item] = (),
        at_least: Keep | None = None,
    ) -> Conversation | None:
        """Apply `change` and append `new`, atomically. None when there is no such conversation."""
        named = _named(tenant, conversation_id)
        with self._database.write() as connection:
            row = connection.execute(select(conversations).where(named).with_for_update()).first()
            if row is None:
                return None
            changed, keep = change(codec.decode(row.body, Conversation)), Keep(Term(row.term), row.keep_s)
            connection.execute(
                conversations.update().where(named).values(_row(changed, keep.raised_to(at_least or keep)))
            )
            self._append(connection, tenant, changed, new)
        return changed

    def items(self, tenant: str, conversation_id: str) -> tuple[Item, ...]:
        with self._database.read() as connection:
            return items.read(connection, tenant, conversation_id)

    def delete_item(self, tenant: str, conversation_id: str, item_id: str) -> bool:
        with self._database.write() as connection:
            return items.remove(connection, tenant, conversation_id, schema.items.c.id == item_id)

    def _append(self, connection: Connection, tenant: str, conversation: Conversation, new: Sequence[Item]) -> None:
        items.append(connection, tenant, conversation.id, new)
        used = {conversation.container_id, *conversation.file_ids, *uses.named_in(new)}
        uses.add(self._database, connection, tenant, conversation.id, used)

    def _latest(self, condition: ColumnElement[bool]) -> Conversation | None:
        query = select(conversations.c.body).where(condition).order_by(conversations.c.updated_at.desc()).limit(1)
        with self._database.read() as connection:
            body = connection.scalar(query)
        return None if body is None else codec.decode(body, Conversation)


def _named(tenant: str, conversation_id: str) -> ColumnElement[bool]:
    return (conversations.c.tenant == tenant) & (conversations.c.id == conversation_id)


def _row(conversation: Conversation, keep: Keep) -> dict[str, object]:
    return {
        "container_id": conversation.container_id,
        "updated_at": conversation.updated_at,
        "term": keep.term.value,
        "keep_s": keep.seconds,
        "expires_at": keep.until(conversation.updated_at),
        "body": codec.encode(conversation),
    }
