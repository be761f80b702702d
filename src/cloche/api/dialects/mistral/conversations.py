"""Conversations: start, append, restart, read and delete."""

from collections.abc import Callable, Iterator

from fastapi import Request, Response
from fastapi.responses import StreamingResponse

from cloche.api.dialects.mistral.entries import show_entry, show_response
from cloche.api.dialects.mistral.shapes import NEWEST_FIRST, PageOrAll, ThePage
from cloche.api.dialects.mistral.stream import Stream, failure
from cloche.api.dialects.mistral.turns import ECHO, Append, Asking, Restart, Start, Turn, Turns
from cloche.api.kit.fields import Json
from cloche.api.kit.headers import in_named_container
from cloche.api.kit.replies import encode, reply, timestamp
from cloche.api.kit.routing import Tenant, TheEngine, new_router
from cloche.api.kit.workers import folded, streamed
from cloche.core.answers import Conversation
from cloche.core.cancellation import Cancellation
from cloche.core.errors import Unsupported
from cloche.core.events import fold
from cloche.core.paging import every
from cloche.core.transcript import Item, Message
from cloche.engine.engine import Engine

router = new_router(prefix="/v1")


@router.post("/conversations")
async def start(body: Start, request: Request, engine: TheEngine, tenant: Tenant) -> Response:
    return await _respond(request, engine, tenant, body, lambda turns: turns.start(body))


@router.post("/conversations/{conversation_id}")
async def append(conversation_id: str, body: Append, request: Request, engine: TheEngine, tenant: Tenant) -> Response:
    return await _respond(request, engine, tenant, body, lambda turns: turns.append(conversation_id, body))


@router.post("/conversations/{conversation_id}/restart")
async def restart(conversation_id: str, body: Restart, request: Request, engine: TheEngine, tenant: Tenant) -> Response:
    return await _respond(request, engine, tenant, body, lambda turns: turns.restart(conversation_id, body))


@router.get("/conversations")
def list_conversations(page: ThePage, engine: TheEngine, tenant: Tenant) -> Response:
    found = every(lambda window: engine.agent.conversations.list(tenant, window), NEWEST_FIRST)
    return reply(page.of(_show(conversation) for conversation in found if ECHO in conversation.echo))


@router.get("/conversations/{conversation_id}")
def retrieve_conversation(conversation_id: str, engine: TheEngine, tenant: Tenant) -> Response:
    return reply(_show(Turns(engine, tenant).conversation(conversation_id)))


@router.delete("/conversations/{conversation_id}")
def delete_conversation(conversation_id: str, engine: TheEngine, tenant: Tenant) -> Response:
    engine.agent.conversations.delete(tenant, Turns(engine, tenant).conversation(conversation_id).id)
    return Response(status_code=204)


@router.get("/conversations/{conversation_id}/history")
def retrieve_history(conversation_id: str, page: PageOrAll, engine: TheEngine, tenant: Tenant) -> Response:
    items = _items(engine, tenant, conversation_id)
    head = {"object": "conversation.history", "conversation_id": conversation_id, "has_more": page.stop < len(items)}

    def pieces() -> Iterator[bytes]:
        """One entry at a time, since all their outputs together may not fit in memory."""
        yield encode(head).removesuffix(b"}") + b',"entries":['
        for index, item in enumerate(items[page]):
            yield (b"," if index else b"") + encode(show_entry(*engine.agent.conversations.filled(tenant, [item])))
        yield b"]}"

    return StreamingResponse(pieces(), media_type="application/json")


@router.get("/conversations/{conversation_id}/messages")
def retrieve_messages(conversation_id: str, page: PageOrAll, engine: TheEngine, tenant: Tenant) -> Response:
    said = [item for item in _items(engine, tenant, conversation_id) if isinstance(item, Message)]
    head = {"object": "conversation.messages", "conversation_id": conversation_id, "has_more": page.stop < len(said)}
    return reply(head | {"messages": [show_entry(message) for message in said[page]]})


@router.post("/chat/completions")
def refuse_chat_completions() -> Response:
    raise Unsupported("Chat completions are not supported. Start a conversation with a model and no tools.")


async def _respond(
    request: Request, engine: Engine, tenant: str, body: Asking, read: Callable[[Turns], Turn]
) -> Response:
    def chunks(stop: Cancellation) -> Iterator[bytes]:
        turn = read(turns := Turns(engine, tenant))
        with turns.undone_if_refused(turn):
            events = engine.agent.ask(tenant, in_named_container(request, engine, tenant, turn.question), stop)
        return Stream(turn.conversation_id, turn.agent_id, turn.notices).chunks(events)

    def whole(stop: Cancellation) -> Response:
        turn = read(turns := Turns(engine, tenant))
        with turns.undone_if_refused(turn):
            answer = fold(engine.agent.ask(tenant, in_named_container(request, engine, tenant, turn.question), stop))
        return reply(show_response(answer, turn.conversation_id, turn.agent_id, turn.notices))

    return streamed(chunks, failure=failure) if body.stream else await folded(request, whole)


def _items(engine: Engine, tenant: str, conversation_id: str) -> tuple[Item, ...]:
    return engine.agent.conversations.items(tenant, Turns(engine, tenant).conversation(conversation_id).id)


def _show(conversation: Conversation) -> Json:
    kept = conversation.echo[ECHO]
    maker = {name: kept[name] for name in ("agent_id", "agent_version")} if "agent_id" in kept else kept["setup"]
    times = {"created_at": timestamp(conversation.created_at), "updated_at": timestamp(conversation.updated_at)}
    return {"object": "conversation", "id": conversation.id, **times, **maker, **kept["labels"]}
