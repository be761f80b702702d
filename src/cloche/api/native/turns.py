"""A conversation turn by turn, for a client that may come and go: an answer goes on when nobody is listening."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

from fastapi import Request, Response
from pydantic import BaseModel, ConfigDict, Field

from cloche.api.dialects.openai.shapes import ERRORS, Listing, heavy_listing
from cloche.api.kit.container_shapes import ContainerObject, show_container
from cloche.api.kit.paging import Paging
from cloche.api.kit.replies import SSE, reply
from cloche.api.kit.routing import Tenant, TheEngine, new_router
from cloche.api.kit.workers import Emit, folded, pushed
from cloche.api.native.events import error_event, native_event, output_event, relayed
from cloche.api.native.executions import NewExecution
from cloche.core.answers import Question, user_message
from cloche.core.cancellation import Cancellation
from cloche.core.events import Finished
from cloche.core.executions import Cell
from cloche.core.transcript import CodeRun
from cloche.engine.turns import Turn, turn_of, turns

router = new_router(tags=["Turns"], responses=ERRORS)


@dataclass(frozen=True, kw_only=True)
class TurnObject(Turn):
    object: Literal["conversation.turn"] = "conversation.turn"


class NewTurn(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    question: str = Field(pattern=r"\S", examples=["Which region sold most?"])
    model: str | None = None


@router.get("/conversations/{conversation_id}/turns", response_model=Listing[TurnObject])
def list_turns(conversation_id: str, window: Paging, engine: TheEngine, tenant: Tenant) -> Response:
    return heavy_listing(partial(turns, engine, tenant, conversation_id), window, _show)


@router.post("/conversations/{conversation_id}/turns", response_model=TurnObject)
def ask_in_background(conversation_id: str, body: NewTurn, engine: TheEngine, tenant: Tenant) -> Response:
    """Returns at once, with the question stored. `POST /responses/{id}/cancel` stops the turn."""
    question = Question(items=(user_message(body.question),), model=body.model, conversation_id=conversation_id)
    engine.agent.conversations.entitle(tenant, conversation_id, question.items)
    return reply(_show(turn_of(engine, tenant, engine.agent.start(tenant, question))))


@router.get("/turns/{turn_id}/events", response_class=Response, responses={200: {"content": {SSE: {}}}})
async def follow_turn(turn_id: str, engine: TheEngine, tenant: Tenant) -> Response:
    """A question's events, always from its start: `thinking`, `code`, `output`, `execution`, `notice`, then `turn`."""

    def live(emit: Emit, leaving: Cancellation) -> None:
        for event in relayed(engine.agent.follow(tenant, turn_id, leaving), emit):
            if isinstance(event, Finished):
                emit(_turn_event(turn_of(engine, tenant, event.answer)))

    return pushed(live, failure=error_event)


@router.post(
    "/conversations/{conversation_id}/cells", response_model=TurnObject, responses={200: {"content": {SSE: {}}}}
)
async def run_cell(
    conversation_id: str, body: NewExecution, request: Request, engine: TheEngine, tenant: Tenant
) -> Response:
    """Runs code as a turn, which the model will see. A stream has `output` events, then one `turn` or `error`."""
    conversations, cell = engine.agent.conversations, Cell(body.code, body.language, body.timeout_s)

    def run(stop: Cancellation, emit: Emit | None = None) -> Turn:
        container_id = conversations.container(tenant, conversation_id).id
        on_output = (lambda output: emit(output_event(output))) if emit else None
        execution = engine.containers.run(tenant, container_id, cell, on_output=on_output, cancellation=stop)
        ran = CodeRun(
            id=execution.id, code=cell.code, language=cell.language, container_id=container_id, execution=execution
        )
        if execution.number:
            conversations.add_items(tenant, conversation_id, [ran])
        return turn_of(engine, tenant, ran)

    if body.stream:
        return pushed(lambda emit, stop: emit(_turn_event(run(stop, emit))), failure=error_event)
    return await folded(request, lambda stop: reply(_show(run(stop))))


@router.post("/conversations/{conversation_id}/container", response_model=ContainerObject)
def open_container(conversation_id: str, engine: TheEngine, tenant: Tenant) -> Response:
    """The conversation's container, to put files in. One is made if it has none, or if its own was deleted."""
    container = engine.agent.conversations.container(tenant, conversation_id)
    return reply(show_container(container))


def _turn_event(turn: Turn) -> bytes:
    return native_event("turn", turn=_show(turn))


def _show(turn: Turn) -> TurnObject:
    return TurnObject(**vars(turn))
