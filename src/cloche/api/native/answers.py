"""Asking a container's own conversation, as `cloche ask --container` does. This is what `cloche.connect()` calls."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from fastapi import Request, Response
from pydantic import BaseModel, ConfigDict, Field

from cloche.api.kit.replies import SSE, reply
from cloche.api.kit.routing import Tenant, TheEngine, new_router
from cloche.api.kit.shapes import ERRORS
from cloche.api.kit.workers import Emit, PushedStream, folded
from cloche.api.native.events import error_event, native_event, relayed
from cloche.api.native.executions import ExecutionObject
from cloche.core.cancellation import Cancellation
from cloche.core.events import Event, fold
from cloche.engine.views import Answer, answer_document, answer_of

router = new_router(tags=["Answers"], responses=ERRORS)


class NewQuestion(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    question: str = Field(pattern=r"\S", examples=["Which region sold most?"])
    model: str | None = None
    instructions: str | None = None
    stream: bool | None = False


@dataclass(frozen=True, kw_only=True)
class AnswerObject(Answer):
    object: Literal["container.answer"]
    executions: tuple[ExecutionObject, ...]


@router.post("/containers/{container_id}/answers", response_model=AnswerObject, responses={200: {"content": {SSE: {}}}})
async def ask(container_id: str, body: NewQuestion, request: Request, engine: TheEngine, tenant: Tenant) -> Response:
    """A stream has `thinking`, `code`, `output`, `execution` and `notice` events, then one `answer` or `error`."""

    def events(stop: Cancellation) -> Iterator[Event]:
        return engine.questions.ask(
            tenant,
            body.question,
            container_id=container_id,
            model=body.model,
            instructions=body.instructions,
            cancellation=stop,
        )

    def live(emit: Emit, stop: Cancellation) -> None:
        answer = answer_of(fold(relayed(events(stop), emit)))
        emit(native_event("answer", answer=answer_document(answer)))

    if body.stream:
        return PushedStream(live, failure=error_event)
    return await folded(request, lambda stop: reply(answer_document(answer_of(fold(events(stop))))))
