"""Asking a container's own conversation, as `cloche ask --container` does. This is what `cloche.connect()` calls."""

from collections.abc import Iterable, Iterator

from fastapi import Request, Response
from pydantic import BaseModel, ConfigDict, Field

from cloche.api.bridge import Emit, folded, pushed
from cloche.api.native.executions import error_event, execution_event, output_event
from cloche.api.openai.shapes import ERRORS
from cloche.api.replies import SSE, reply, sse
from cloche.api.routing import Tenant, TheEngine, new_router
from cloche.client.documents import Answer, answer_document, answer_of
from cloche.client.embedded import ask_in
from cloche.core.cancellation import Cancellation
from cloche.core.events import CodeFinished, CodeOutput, CodeStarted, Event, Noticed, Thinking, fold

router = new_router(tags=["Answers"], responses=ERRORS)


class NewQuestion(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    question: str = Field(pattern=r"\S", examples=["Which region sold most?"])
    model: str | None = None
    instructions: str | None = None
    stream: bool | None = False


@router.post("/containers/{container_id}/answers", response_model=Answer, responses={200: {"content": {SSE: {}}}})
async def ask(container_id: str, body: NewQuestion, request: Request, engine: TheEngine, tenant: Tenant) -> Response:
    """A stream has `thinking`, `code`, `output`, `execution` and `notice` events, then one `answer` or `error`."""

    def events(stop: Cancellation) -> Iterator[Event]:
        model, instructions = body.model, body.instructions
        return ask_in(
            engine, tenant, container_id, body.question, model=model, instructions=instructions, cancellation=stop
        )

    def live(emit: Emit, stop: Cancellation) -> None:
        answer = answer_of(fold(relayed(events(stop), emit)))
        emit(sse({"type": "answer", "answer": answer_document(answer)}, "answer"))

    if body.stream:
        return pushed(live, failure=error_event)
    return await folded(request, lambda stop: reply(answer_document(answer_of(fold(events(stop))))))


def relayed(events: Iterable[Event], emit: Emit) -> Iterator[Event]:
    for event in events:
        match event:
            case Thinking(repairing):
                emit(sse({"type": "thinking", "repairing": repairing}, "thinking"))
            case CodeStarted(run):
                emit(sse({"type": "code", "execution_id": run.id, "code": run.code}, "code"))
            case CodeOutput(_, output):
                emit(output_event(output))
            case CodeFinished(run) if run.execution:
                emit(execution_event(run.execution))
            case Noticed(notice):
                emit(sse({"type": "notice", "notice": notice}, "notice"))
        yield event
