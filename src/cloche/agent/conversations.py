"""Conversations: lasting transcripts, each of which finds its container again."""

import contextlib
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from cloche.agent.context.history import attached, distinct, with_execution
from cloche.containers.service import Containers
from cloche.core.answers import Answer, Conversation
from cloche.core.containers import Container
from cloche.core.errors import InvalidInput, NotFound
from cloche.core.ids import new_id
from cloche.core.paging import Page, Window
from cloche.core.transcript import Item, Message
from cloche.store.store import Store

MAX_ITEMS = 10_000
"""A conversation is read whole for each question."""
_TITLE_CHARS = 100


class Conversations:
    def __init__(self, store: Store, containers: Containers) -> None:
        self._records, self._containers = store.conversations, containers

    def create(
        self,
        tenant: str,
        items: Sequence[Item] = (),
        *,
        container_id: str | None = None,
        metadata: dict[str, str] | None = None,
        echo: dict[str, Any] | None = None,
    ) -> Conversation:
        """`echo` is kept for a dialect and never read."""
        self._check_uploads(tenant, items)
        now = time.time()
        conversation = Conversation(
            id=new_id("conv_"),
            created_at=now,
            updated_at=now,
            title=_title(items),
            container_id=container_id and self._containers.get(tenant, container_id).id,
            metadata=metadata or {},
            echo=echo or {},
        )
        self._records.add(tenant, conversation, distinct(items))
        return conversation

    def get(self, tenant: str, conversation_id: str) -> Conversation:
        return _found(self._records.get(tenant, conversation_id), conversation_id)

    def of_container(self, tenant: str, container_id: str) -> Conversation:
        """The latest conversation that used this container, or a new one for it."""
        return self._records.of_container(tenant, container_id) or self.create(tenant, container_id=container_id)

    def container(self, tenant: str, conversation_id: str) -> Container:
        """Its container, which is made now if it has none or its own is gone."""
        known = self.get(tenant, conversation_id).container_id
        if known:
            with contextlib.suppress(NotFound):
                return self._containers.get(tenant, known)
        made = self._containers.create(tenant, name="auto")
        changed = self._records.change(
            tenant,
            conversation_id,
            lambda old: replace(old, container_id=made.id) if old.container_id == known else old,
        )
        if changed and changed.container_id == made.id:
            return made
        self._containers.delete(tenant, made.id)  # another request was first
        return self.container(tenant, conversation_id)

    def list(self, tenant: str, window: Window) -> Page[Conversation]:
        return self._records.page(tenant, window)

    def set_metadata(self, tenant: str, conversation_id: str, metadata: dict[str, str]) -> Conversation:
        changed = self._records.change(tenant, conversation_id, lambda old: replace(old, metadata=metadata))
        return _found(changed, conversation_id)

    def delete(self, tenant: str, conversation_id: str) -> None:
        """Its container stays, so that the files which it cited can still be fetched."""
        self._records.delete(tenant, self.get(tenant, conversation_id).id)

    def fork(
        self, tenant: str, conversation_id: str, *, length: int | None = None, echo: dict[str, Any] | None = None
    ) -> Conversation:
        """A copy of the first `length` items, or of all, with a copy of the container as it is now."""
        original, now = self.get(tenant, conversation_id), time.time()
        container_id = original.container_id
        if container_id:
            with contextlib.suppress(NotFound):  # the copy's first turn then gets the notice of a lost container
                container_id = self._containers.fork(tenant, container_id).id
        copy = replace(original, id=new_id("conv_"), created_at=now, updated_at=now, container_id=container_id)
        copy = replace(copy, echo=echo or original.echo)
        self._records.add(tenant, copy, self._records.items(tenant, original.id)[:length])
        return copy

    def items(self, tenant: str, conversation_id: str) -> tuple[Item, ...]:
        """In order. Runs come without their executions, which `filled` adds."""
        return self._records.items(tenant, self.get(tenant, conversation_id).id)

    def filled(self, tenant: str, items: Sequence[Item]) -> tuple[Item, ...]:
        return tuple(with_execution(self._containers, tenant, item) for item in items)

    def add_items(self, tenant: str, conversation_id: str, items: Sequence[Item]) -> tuple[Item, ...]:
        self._check_uploads(tenant, items)
        before = self.items(tenant, conversation_id)
        check_room(len(before) + len(items))
        new = distinct(items, before)
        _found(self._records.change(tenant, conversation_id, lambda old: _used(old, new), new), conversation_id)
        return new

    def delete_item(self, tenant: str, conversation_id: str, item_id: str) -> None:
        if not self._records.delete_item(tenant, self.get(tenant, conversation_id).id, item_id):
            raise NotFound(f"There is no item {item_id!r} in this conversation.", param="item_id")

    def entitle(self, tenant: str, conversation_id: str, asked: Sequence[Item]) -> None:
        """Note a question before it has an answer, so that a list of conversations shows it at once."""
        self._records.change(tenant, conversation_id, lambda old: _used(old, asked))

    def record(self, tenant: str, answer: Answer, items: Sequence[Item] = ()) -> None:
        """Note the answer's container in its conversation, if it has one, and add the items."""

        def after(old: Conversation) -> Conversation:
            container_id = answer.container_id or old.container_id
            return replace(_used(old, items), container_id=container_id, file_ids=answer.file_ids)

        if answer.conversation_id:
            self._records.change(tenant, answer.conversation_id, after, items)

    def _check_uploads(self, tenant: str, items: Sequence[Item]) -> None:
        for file_id in set(attached(items)):
            self._containers.uploads.get(tenant, file_id)


def check_room(items: int) -> None:
    if items > MAX_ITEMS:
        raise InvalidInput(
            f"A conversation holds at most {MAX_ITEMS:,} items. Start a new one with the same container.", param="input"
        )


def _used(conversation: Conversation, items: Sequence[Item]) -> Conversation:
    return replace(conversation, updated_at=time.time(), title=conversation.title or _title(items))


def _title(items: Sequence[Item]) -> str:
    asked = next((item.text for item in items if isinstance(item, Message) and item.role == "user"), "")
    return " ".join(asked[: 4 * _TITLE_CHARS].split())[:_TITLE_CHARS]


def _found(conversation: Conversation | None, conversation_id: str) -> Conversation:
    if conversation is None:
        raise NotFound(f"There is no conversation {conversation_id!r}.", param="conversation_id")
    return conversation
