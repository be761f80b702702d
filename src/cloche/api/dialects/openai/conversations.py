"""Conversations and their items. Listing, searching, renaming, sharing and forking them are our own additions."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

from fastapi import Response
from pydantic import StrictBool

from cloche.api.dialects.openai.inputs import Inputs
from cloche.api.dialects.openai.outputs import View, ids_of, item_id_in, list_of_items, show_item
from cloche.api.dialects.openai.questions import Metadata
from cloche.api.dialects.openai.responses import WithOutputs
from cloche.api.kit.fields import Closed, Json, Label
from cloche.api.kit.paging import Paging, Sought
from cloche.api.kit.replies import reply
from cloche.api.kit.routing import RepeatKey, Tenant, TheEngine, new_router
from cloche.api.kit.shapes import ERRORS, Deleted, Listing, listing
from cloche.core.answers import Conversation, ConversationSearch
from cloche.core.errors import NotFound
from cloche.core.paging import Page
from cloche.core.transcript import Item, Message
from cloche.engine.engine import Engine

router = new_router(tags=["Conversations"], responses=ERRORS)


class NewConversation(Closed):
    items: list[Json] | None = None
    metadata: Metadata | None = None
    container_id: Label | None = None
    safety_identifier: str | None = None


class ConversationChange(Closed):
    metadata: Metadata | None = None
    title: str | None = None
    shared: StrictBool | None = None


class NewItems(Closed):
    items: list[Json]


@dataclass(frozen=True, kw_only=True)
class ConversationObject:
    id: str
    object: Literal["conversation"] = "conversation"
    created_at: int
    metadata: dict[str, str]
    updated_at: int
    title: str
    container_id: str | None
    user: str | None
    shared: bool


@router.post("/conversations", response_model=ConversationObject)
def create_conversation(engine: TheEngine, tenant: Tenant, body: NewConversation | None = None) -> Response:
    body = body or NewConversation()
    items = Inputs(engine, tenant).read(body.items or (), "items")
    made = engine.agent.conversations.create(tenant, items, container_id=body.container_id, metadata=body.metadata)
    return reply(_show(made))


@router.get("/conversations", response_model=Listing[ConversationObject])
def list_conversations(
    window: Paging,
    engine: TheEngine,
    tenant: Tenant,
    q: Sought = None,
    user: Sought = None,
    shared: bool = False,
    sort: Literal["last_used", "created"] = "last_used",
) -> Response:
    """Each word of `q` begins a word of the title or of a question. `shared` gives those that anyone has shared."""
    search = ConversationSearch(text=q or "", user=user, shared=shared, sort=sort)
    return listing(engine.agent.conversations.list(tenant, window, search), _show)


@router.get("/conversations/{conversation_id}", response_model=ConversationObject)
def retrieve_conversation(conversation_id: str, engine: TheEngine, tenant: Tenant) -> Response:
    return reply(_show(engine.agent.conversations.get(tenant, conversation_id)))


@router.post("/conversations/{conversation_id}", response_model=ConversationObject)
def update_conversation(conversation_id: str, body: ConversationChange, engine: TheEngine, tenant: Tenant) -> Response:
    """What is left out stays. Everyone in the tenant can read a `shared` one, with its container."""
    metadata = (body.metadata or {}) if "metadata" in body.model_fields_set else None
    edit = partial(engine.agent.conversations.edit, tenant, conversation_id)
    return reply(_show(edit(title=body.title, shared=body.shared, metadata=metadata)))


@router.delete("/conversations/{conversation_id}", response_model=Deleted)
def delete_conversation(conversation_id: str, engine: TheEngine, tenant: Tenant) -> Response:
    engine.agent.conversations.delete(tenant, conversation_id)
    return reply(Deleted(conversation_id, "conversation.deleted"))


@router.post("/conversations/{conversation_id}/fork", response_model=ConversationObject)
def fork_conversation(conversation_id: str, engine: TheEngine, tenant: Tenant, key: RepeatKey = None) -> Response:
    """A copy of the conversation, with a copy of its container."""
    return reply(_show(engine.questions.fork(tenant, conversation_id, key)))


@router.post("/conversations/{conversation_id}/items")
def add_items(
    conversation_id: str, body: NewItems, outputs: WithOutputs, engine: TheEngine, tenant: Tenant
) -> Response:
    conversations = engine.agent.conversations
    conversations.get(tenant, conversation_id)
    added = conversations.add_items(tenant, conversation_id, Inputs(engine, tenant).read(body.items, "items"))
    return listing(Page([shown for item in added for shown in _show_item(engine, tenant, outputs, item)], False), dict)


@router.get("/conversations/{conversation_id}/items")
def list_items(
    conversation_id: str, window: Paging, outputs: WithOutputs, engine: TheEngine, tenant: Tenant
) -> Response:
    is_first_page = window.order == "desc" and window.after is None
    items = engine.agent.conversations.items(tenant, conversation_id, window.limit + 1 if is_first_page else None)
    before_deleted = partial(engine.agent.conversations.before_deleted, tenant, conversation_id)
    return list_of_items(items, window, partial(_show_item, engine, tenant, outputs), before_deleted)


@router.get("/conversations/{conversation_id}/items/{item_id}")
def retrieve_item(
    conversation_id: str, item_id: str, outputs: WithOutputs, engine: TheEngine, tenant: Tenant
) -> Response:
    for item in engine.agent.conversations.items(tenant, conversation_id):
        if item_id in ids_of(item):
            return reply(_show_item(engine, tenant, outputs, item)[ids_of(item).index(item_id)])
    raise NotFound(f"There is no item {item_id!r} in this conversation.", param="item_id")


@router.delete("/conversations/{conversation_id}/items/{item_id}", response_model=ConversationObject)
def delete_item(conversation_id: str, item_id: str, engine: TheEngine, tenant: Tenant) -> Response:
    """A shell call and its output go together, so deleting a run again is no error."""
    conversations, own_id = engine.agent.conversations, item_id_in(item_id)
    try:
        conversations.delete_item(tenant, conversation_id, own_id)
    except NotFound:
        if not own_id.startswith("exec_") or conversations.before_deleted(tenant, conversation_id, own_id) is None:
            raise
    return reply(_show(conversations.get(tenant, conversation_id)))


def _show(conversation: Conversation) -> ConversationObject:
    return ConversationObject(
        id=conversation.id,
        created_at=int(conversation.created_at),
        metadata=conversation.metadata,
        updated_at=int(conversation.updated_at),
        title=conversation.title,
        container_id=conversation.container_id,
        user=conversation.user,
        shared=conversation.shared,
    )


def _show_item(engine: Engine, tenant: str, outputs: bool, item: Item) -> list[Json]:
    """An answer's message also names its response, which has the grounding."""
    shown = show_item(engine.agent.conversations.filled(tenant, [item])[0], View(outputs))
    return [shown[0] | {"response_id": item.answer_id}] if isinstance(item, Message) and item.answer_id else shown
