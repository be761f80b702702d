"""The route that answers a chat."""

from collections.abc import Iterator
from dataclasses import replace

from fastapi import Request, Response

from cloche.api.dialects.chat.links import Linker
from cloche.api.dialects.chat.outputs import View, failure_chunk
from cloche.api.dialects.chat.questions import NewCompletion, hints_in, read_question
from cloche.api.kit.headers import CONTAINER, named_in
from cloche.api.kit.replies import SSE, reply
from cloche.api.kit.routing import Tenant, TheEngine, new_router
from cloche.api.kit.shapes import ERRORS
from cloche.api.kit.workers import folded, streamed
from cloche.core.answers import CodeTool
from cloche.core.cancellation import Cancellation
from cloche.core.events import Event
from cloche.engine.chats import ChatContainer

router = new_router(tags=["Chat"], responses=ERRORS)


@router.post("/chat/completions", responses={200: {"content": {SSE: {}}}})
async def create_chat_completion(body: NewCompletion, request: Request, engine: TheEngine, tenant: Tenant) -> Response:
    """The reply is OpenAI's chat completion, with `grounding`, `notices` and `container_id` beside its fields."""
    view = View(
        linker=Linker(engine, tenant, request),
        hints=hints_in(body),
        structured=body.output_schema is not None,
        streams_usage=bool(body.stream_options and body.stream_options.include_usage),
    )

    def events(stop: Cancellation) -> Iterator[Event]:
        question = read_question(engine, tenant, body)
        if chat_id := named_in(request, CONTAINER):
            # Open WebUI asks for a title first of all, so this may be where a chat gets the files that waited for it.
            container = ChatContainer(engine, tenant, chat_id).open()
            question = replace(question, interpreter=CodeTool(container_id=container.id))
        return engine.agent.ask(tenant, question, stop)

    if body.stream:
        return streamed(lambda stop: view.chunks(events(stop)), failure=failure_chunk)
    return await folded(request, lambda stop: reply(view.whole(events(stop))))
