"""Responses: ask, stream, fetch, cancel and delete."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from fastapi import Depends, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from cloche.api.dialects.openai.outputs import View, list_of_items, show_item, show_response, view_of
from cloche.api.dialects.openai.questions import NewResponse, read_question, wants_outputs
from cloche.api.dialects.openai.stream import Stream
from cloche.api.kit.headers import in_named_container
from cloche.api.kit.paging import Paging
from cloche.api.kit.replies import SSE, reply
from cloche.api.kit.routing import Tenant, TheEngine, new_router
from cloche.api.kit.shapes import ERRORS, Deleted, heavy_listing
from cloche.api.kit.workers import folded, streamed
from cloche.core.answers import Answer, Question
from cloche.core.cancellation import Cancellation
from cloche.core.errors import Unsupported
from cloche.core.events import fold
from cloche.engine.engine import Engine

router = new_router(tags=["Responses"], responses=ERRORS)
_OR_A_STREAM: dict[int | str, dict[str, Any]] = {200: {"content": {SSE: {}}}}


async def _outputs_asked_for(
    include: Annotated[list[str] | None, Query()] = None,
    bracketed: Annotated[list[str] | None, Query(alias="include[]", include_in_schema=False)] = None,
) -> bool:
    return wants_outputs([*(include or ()), *(bracketed or ())])


WithOutputs = Annotated[bool, Depends(_outputs_asked_for)]
"""The query parameter `include`, which the SDKs spell `include[]`."""


async def respond(
    request: Request, engine: Engine, tenant: str, body: NewResponse, read: Callable[[], Question]
) -> Response:
    """`read` is called in a thread, since reading a request may store its files."""

    def question() -> Question:
        return in_named_container(request, engine, tenant, read())

    outputs = wants_outputs(body.include)
    if body.stream:
        stream = Stream(outputs)
        return streamed(lambda stop: stream.chunks(engine.agent.ask(tenant, question(), stop)), failure=stream.failure)

    def work(stop: Cancellation) -> Response:
        if body.background:
            return _shown(engine.agent.start(tenant, question()), outputs)
        return _shown(fold(engine.agent.ask(tenant, question(), stop)), outputs)

    return await folded(request, work)


@router.post("/responses", responses=_OR_A_STREAM)
async def create_response(body: NewResponse, request: Request, engine: TheEngine, tenant: Tenant) -> Response:
    """The reply is OpenAI's response object, with `grounding` and `notices` beside its fields."""
    return await respond(request, engine, tenant, body, lambda: read_question(engine, tenant, body))


@router.get("/responses")
def list_responses(
    window: Paging, outputs: WithOutputs, engine: TheEngine, tenant: Tenant, conversation: str | None = None
) -> Response:
    read = partial(engine.agent.answers, tenant, conversation_id=conversation)
    return heavy_listing(read, window, lambda answer: show_response(answer, view_of(answer, outputs)))


@router.post("/responses/compact", include_in_schema=False)
@router.post("/responses/input_tokens", include_in_schema=False)
def refuse_token_work() -> Response:
    raise Unsupported("cloche neither counts nor compacts input. It shortens a long history by itself.")


@router.get("/responses/{response_id}", responses=_OR_A_STREAM)
async def retrieve_response(
    response_id: str,
    outputs: WithOutputs,
    engine: TheEngine,
    tenant: Tenant,
    stream: bool = False,
    starting_after: int = -1,
) -> Response:
    if not stream:
        return await run_in_threadpool(lambda: _shown(engine.agent.answer(tenant, response_id), outputs))
    resumed = Stream(outputs, starting_after)
    return streamed(
        lambda stop: resumed.chunks(engine.agent.follow(tenant, response_id, stop)), failure=resumed.failure
    )


@router.post("/responses/{response_id}/cancel")
def cancel_response(response_id: str, engine: TheEngine, tenant: Tenant) -> Response:
    return _shown(engine.agent.cancel(tenant, response_id), outputs=False)


@router.delete("/responses/{response_id}", response_model=Deleted)
def delete_response(response_id: str, engine: TheEngine, tenant: Tenant) -> Response:
    engine.agent.delete(tenant, response_id)
    return reply(Deleted(response_id, "response"))


@router.get("/responses/{response_id}/input_items")
def list_input_items(
    response_id: str, window: Paging, outputs: WithOutputs, engine: TheEngine, tenant: Tenant
) -> Response:
    items, filled = engine.agent.inputs(tenant, response_id), engine.agent.conversations.filled
    return list_of_items(items, window, lambda item: show_item(filled(tenant, [item])[0], View(outputs)))


def _shown(answer: Answer, outputs: bool) -> Response:
    return reply(show_response(answer, view_of(answer, outputs)))
