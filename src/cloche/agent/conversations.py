"""Conversations: lasting transcripts, each of which finds its container again."""

import contextlib
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from cloche.agent.context.excerpt import attached
from cloche.agent.context.history import distinct, with_execution
from cloche.containers.notices import container_replaced
from cloche.containers.service import Containers
from cloche.core.actors import Actor
from cloche.core.answers import Answer, Conversation, ConversationSearch
from cloche.core.containers import Container
from cloche.core.errors import InvalidInput, NotFound
from cloche.core.ids import new_id
from cloche.core.paging import Page, Window
from cloche.core.retention import Keep, Term
from cloche.core.settings import Settings
from cloche.core.transcript import Item, Message
from cloche.store.store import Store

MAX_ITEMS = 10_000
"""A conversation is forked and deleted whole."""
MAX_TITLE_CHARS = 200
_TITLE_CHARS = 100


class Conversations:
    def __init__(
        self, settings: Settings, store: Store, containers: Containers, stop_answers: Callable[[str, str], None]
    ) -> None:
        self._settings, self._store, self._records = settings, store, store.conversations
        self._containers, self._stop_answers = containers, stop_answers

    def create(
        self,
        tenant: str,
        items: Sequence[Item] = (),
        *,
        container_id: str | None = None,
        metadata: dict[str, str] | None = None,
        echo: dict[str, Any] | None = None,
        term: Term = Term.ORDINARY,
    ) -> Conversation:
        """`echo` is kept for a dialect and never read."""
        self._check_uploads(tenant, items)
        now = time.time()
        conversation = Conversation(
            id=new_id("conv_"),
            created_at=now,
            updated_at=now,
            title=_title(items),
            user=Actor.of(tenant).on_behalf_of,
            container_id=container_id and self._containers.get(tenant, container_id).id,
            metadata=metadata or {},
            echo=echo or {},
        )
        self._records.add(tenant, conversation, distinct(items), self._settings.keep(term))
        return conversation

    def get(self, tenant: str, conversation_id: str) -> Conversation:
        return _found(self._records.get(tenant, conversation_id), conversation_id)

    def acting_in(self, tenant: str, conversation_id: str) -> Actor:
        """What a tenant or an administrator adds to a user's conversation is that user's."""
        actor = Actor.of(tenant)
        found = None if actor.is_confined else self._records.get(tenant, conversation_id)
        return actor.but(on_behalf_of=found.user) if found else actor

    def of_container(self, tenant: str, container_id: str) -> Conversation:
        """The latest conversation that used this container, or a new one that will be deleted with it."""
        actor = Actor.of(tenant).but(on_behalf_of=self._containers.get(tenant, container_id).user)
        found = self._records.of_container(actor, container_id)
        return found or self.create(actor, container_id=container_id, term=Term.ATTACHED)

    def keep_of_container(self, tenant: str, conversation_id: str) -> Keep:
        """How long it needs a container to be kept."""
        keep = self._records.keep(tenant, conversation_id)
        return keep if keep and keep.term is Term.LASTING else self._settings.keep()

    def _make_lasting(self, tenant: str, conversation_id: str) -> None:
        """A person works in it turn by turn, as in the console, and will expect to find it and its container again."""
        keep, container_id = self._settings.keep(Term.LASTING), self.get(tenant, conversation_id).container_id
        if container_id and self._store.containers.use(tenant, container_id, keep):
            promised = self._store.containers.get(tenant, container_id).keep
            keep = promised if promised.term is Term.LASTING else keep
        self._records.change(tenant, conversation_id, lambda old: old, at_least=keep)

    def container(self, tenant: str, conversation_id: str) -> Container:
        """Its container, which is made now if it has none or its own is gone."""
        self._make_lasting(tenant, conversation_id)
        known = self.get(tenant, conversation_id).container_id
        if known:
            with contextlib.suppress(NotFound):
                return self._containers.get(tenant, known)
        keep = self.keep_of_container(tenant, conversation_id)
        told = (container_replaced(attachments_return=False),) if known else ()
        actor = self.acting_in(tenant, conversation_id)
        made = self._containers.create(actor, name="auto", keep=keep, automatic=True, told=told)
        changed = self._records.change(
            tenant,
            conversation_id,
            lambda old: replace(old, container_id=made.id) if old.container_id == known else old,
        )
        if changed and changed.container_id == made.id:
            return made
        self._containers.delete(tenant, made.id)  # another request was first
        return self.container(tenant, conversation_id)

    def list(self, tenant: str, window: Window, search: ConversationSearch | None = None) -> Page[Conversation]:
        return self._records.page(tenant, window, search)

    def edit(
        self,
        tenant: str,
        conversation_id: str,
        *,
        title: str | None = None,
        shared: bool | None = None,
        metadata: dict[str, str] | None = None,
    ) -> Conversation:
        """What is None stays as it is. This does not count as a use."""
        changes: dict[str, Any] = {} if title is None else {"title": _checked_title(title), "renamed": True}
        changes |= {name: value for name, value in (("shared", shared), ("metadata", metadata)) if value is not None}
        changed = self._records.change(tenant, conversation_id, lambda old: replace(old, **changes))
        return _found(changed, conversation_id)

    def delete(self, tenant: str, conversation_id: str) -> None:
        """With its answers, and with its automatic container and inline files unless something else uses them."""
        self._stop_answers(tenant, self.get(tenant, conversation_id).id)
        self._containers.delete_ended(tenant, self._store.deletion.conversation(tenant, conversation_id))

    def fork(
        self,
        tenant: str,
        conversation_id: str,
        fork_id: str | None = None,
        *,
        length: int | None = None,
        echo: dict[str, Any] | None = None,
    ) -> Conversation:
        """A copy of the first `length` items, or of all, with a copy of the container as it is now."""
        original, now = self.get(tenant, conversation_id), time.time()
        items, keep = self._records.items(tenant, original.id)[:length], self.keep_of_container(tenant, original.id)
        copy = replace(
            original,
            id=fork_id or new_id("conv_"),
            created_at=now,
            updated_at=now,
            echo=echo or original.echo,
            shared=False,
            bookmark=None,
        )
        if original.container_id:
            with contextlib.suppress(NotFound):  # the copy's first turn then gets the notice of a lost container
                copy = replace(copy, container_id=self._containers.fork(tenant, original.container_id).id)
        with self._store.database.write():
            if copy.container_id and copy.container_id != original.container_id:
                self._store.containers.use(tenant, copy.container_id, keep, automatic=True)
            self._store.forks.add_conversation(tenant, original, copy, items, keep)
        return copy

    def items(self, tenant: str, conversation_id: str, last: int | None = None) -> tuple[Item, ...]:
        """In order: all, or the `last` few. Runs come without their executions, which `filled` adds."""
        return self._records.items(tenant, self.get(tenant, conversation_id).id, last)

    def filled(self, tenant: str, items: Sequence[Item]) -> tuple[Item, ...]:
        return tuple(with_execution(self._containers, tenant, item) for item in items)

    def add_items(self, tenant: str, conversation_id: str, items: Sequence[Item]) -> tuple[Item, ...]:
        self._check_uploads(tenant, items)
        check_room(self._records.length(tenant, conversation_id) + len(items))
        new = distinct(items, self._records.items_among(tenant, conversation_id, [item.id for item in items]))
        _found(self._records.change(tenant, conversation_id, lambda old: _used(old, new), new), conversation_id)
        return new

    def delete_item(self, tenant: str, conversation_id: str, item_id: str) -> None:
        if not self._records.delete_item(tenant, self.get(tenant, conversation_id).id, item_id):
            raise NotFound(f"There is no item {item_id!r} in this conversation.", param="item_id")
        title = _title(self._records.items(tenant, conversation_id))  # the old one may quote what was deleted
        self._records.change(
            tenant, conversation_id, lambda old: replace(old, title=old.title if old.renamed else title, bookmark=None)
        )
        self._store.deletion.scrub_soon()

    def before_deleted(self, tenant: str, conversation_id: str, item_id: str) -> set[str] | None:
        """The ids of the items that came before a deleted one. None if no such item was deleted."""
        return self._records.before_deleted(tenant, self.get(tenant, conversation_id).id, item_id)

    def entitle(self, tenant: str, conversation_id: str, asked: Sequence[Item]) -> None:
        """Note a question before it has an answer, so that a list of conversations shows it at once."""
        self._make_lasting(tenant, conversation_id)
        self._records.change(tenant, conversation_id, lambda old: _used(old, asked))

    def record(self, tenant: str, answer: Answer, items: Sequence[Item] = ()) -> None:
        """Note the answer's container in its conversation, if it has one, and add the items."""

        def after(old: Conversation) -> Conversation:
            container_id = answer.container_id or old.container_id
            bookmark = answer.bookmark if items else old.bookmark
            return replace(_used(old, items), container_id=container_id, file_ids=answer.file_ids, bookmark=bookmark)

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


def _checked_title(title: str) -> str:
    if len(title) > MAX_TITLE_CHARS or not title.strip():
        raise InvalidInput(f"A title has from 1 to {MAX_TITLE_CHARS} characters.", code="invalid_value", param="title")
    return " ".join(title.split())


def _found(conversation: Conversation | None, conversation_id: str) -> Conversation:
    if conversation is None:
        raise NotFound(f"There is no conversation {conversation_id!r}.", param="conversation_id")
    return conversation
