"""Conversations and their items."""

from collections.abc import Callable, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, select, true

from cloche.core.answers import Conversation, ConversationSearch
from cloche.core.paging import Page, Window
from cloche.core.retention import Keep, Term
from cloche.core.transcript import Item, Message
from cloche.store import access
from cloche.store.records import items, uses, words
from cloche.store.sql import codec
from cloche.store.sql.database import Database, batches, unindexed
from cloche.store.sql.listing import Listing
from cloche.store.sql.schema import conversations


class ConversationRecords:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._listings = {
            "created": Listing(database, conversations),
            "last_used": Listing(database, conversations, order=("updated_at", "seq")),
        }

    def add(self, tenant: str, conversation: Conversation, first: Sequence[Item], keep: Keep) -> None:
        with self._database.write() as connection:
            row = {"tenant": str(tenant), "user": conversation.user or "", "id": conversation.id}
            connection.execute(conversations.insert(), row | _row(conversation, keep))
            words.add(self._database, connection, tenant, conversation.id, [conversation.title])
            self._append(connection, tenant, conversation, first)

    def keep(self, tenant: str, conversation_id: str) -> Keep | None:
        query = select(conversations.c.term, conversations.c.keep_s).where(_named(tenant, conversation_id))
        with self._database.read() as connection:
            row = connection.execute(query).first()
        return Keep(Term(row.term), row.keep_s) if row else None

    def get(self, tenant: str, conversation_id: str) -> Conversation | None:
        return self._latest(_named(tenant, conversation_id))

    def of_container(self, tenant: str, container_id: str) -> Conversation | None:
        return self._latest(
            unindexed(access.visible(conversations, tenant)) & (conversations.c.container_id == container_id)
        )

    def of_containers(self, tenant: str, container_ids: Sequence[str]) -> dict[str, Conversation]:
        """The latest in each container that has one."""
        c = conversations.c
        found: list[Row[Any]] = []
        with self._database.read() as connection:
            for batch in batches(container_ids):
                query = select(c.container_id, c.body).where(unindexed(access.listed(conversations, tenant)))
                found += connection.execute(query.where(c.container_id.in_(batch)).order_by(c.updated_at))
        return {row.container_id: codec.decode(row.body, Conversation) for row in found}

    def page(self, tenant: str, window: Window, search: ConversationSearch | None = None) -> Page[Conversation]:
        search, only = search or ConversationSearch(), []
        if search.shared:
            only.append(conversations.c.shared == true())
        if search.user is not None:
            only.append(conversations.c.user == search.user)
        among, sought = None, words.words_in([search.text], words.MAX_SOUGHT)
        if search.text.strip():
            # The database sorts a few matches. Where there are many, testing rows in their order soon fills a page.
            with self._database.read() as connection:
                among = words.few_having(connection, tenant, sought)
            only += words.had(sought) if among is None else []
        return self._listings[search.sort].page(
            tenant,
            window,
            lambda row: codec.decode(row.body, Conversation),
            only=only,
            with_shared=search.shared,
            among=among,
        )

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
            old, keep = codec.decode(row.body, Conversation), Keep(Term(row.term), row.keep_s)
            changed = change(old)
            connection.execute(
                conversations.update().where(named).values(_row(changed, keep.raised_to(at_least or keep)))
            )
            if changed.title != old.title:
                self._index_anew(connection, tenant, changed)
            self._append(connection, tenant, changed, new)
        return changed

    def items(self, tenant: str, conversation_id: str, last: int | None = None) -> tuple[Item, ...]:
        with self._database.read() as connection:
            if last is None:
                return items.read(connection, tenant, conversation_id)
            return items.read_last(connection, tenant, conversation_id, last)

    def items_from(self, tenant: str, conversation_id: str, item_id: str) -> tuple[Item, ...]:
        with self._database.read() as connection:
            return items.read_from(connection, tenant, conversation_id, item_id)

    def length(self, tenant: str, conversation_id: str) -> int:
        with self._database.read() as connection:
            return items.count(connection, tenant, conversation_id)

    def items_among(self, tenant: str, conversation_id: str, item_ids: Sequence[str]) -> list[Item]:
        with self._database.read() as connection:
            return [item for _, item in items.read_named(connection, tenant, {conversation_id: item_ids})]

    def delete_item(self, tenant: str, conversation_id: str, item_id: str) -> bool:
        with self._database.write() as connection:
            query = select(conversations.c.body).where(_named(tenant, conversation_id))
            body = connection.scalar(query.with_for_update())
            if body is None or not items.leave_gap(connection, tenant, conversation_id, item_id):
                return False
            self._index_anew(connection, tenant, codec.decode(body, Conversation))
        return True

    def before_deleted(self, tenant: str, conversation_id: str, item_id: str) -> set[str] | None:
        with self._database.read() as connection:
            return items.before_gap(connection, tenant, conversation_id, item_id)

    def _index_anew(self, connection: Connection, tenant: str, conversation: Conversation) -> None:
        asked = _questions(items.read(connection, tenant, conversation.id))
        words.clear(connection, conversation.id)
        words.add(self._database, connection, tenant, conversation.id, [conversation.title, *asked])

    def _append(self, connection: Connection, tenant: str, conversation: Conversation, new: Sequence[Item]) -> None:
        items.append(connection, tenant, conversation.id, new)
        words.add(self._database, connection, tenant, conversation.id, _questions(new))
        used = {conversation.container_id, *uses.uploads_among(conversation.file_ids), *uses.named_in(new)}
        uses.add(self._database, connection, tenant, conversation.id, used)

    def _latest(self, condition: ColumnElement[bool]) -> Conversation | None:
        query = select(conversations.c.body).where(condition).order_by(conversations.c.updated_at.desc()).limit(1)
        with self._database.read() as connection:
            body = connection.scalar(query)
        return None if body is None else codec.decode(body, Conversation)


def _questions(among: Sequence[Item]) -> list[str]:
    return [item.text for item in among if isinstance(item, Message) and item.role == "user"]


def _named(tenant: str, conversation_id: str) -> ColumnElement[bool]:
    return access.visible(conversations, tenant) & (conversations.c.id == conversation_id)


def _row(conversation: Conversation, keep: Keep) -> dict[str, object]:
    return {
        "container_id": conversation.container_id,
        "updated_at": conversation.updated_at,
        "shared": conversation.shared,
        "term": keep.term.value,
        "keep_s": keep.seconds,
        "expires_at": keep.until(conversation.updated_at),
        "body": codec.encode(conversation),
    }
