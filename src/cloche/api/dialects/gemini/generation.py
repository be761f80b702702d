"""generateContent and its stream. The history that the caller replays leads to the container."""

from collections.abc import Iterator

from fastapi import Request, Response

from cloche.api.dialects.gemini.outputs import Responses
from cloche.api.dialects.gemini.questions import NewContent, read_question
from cloche.api.dialects.gemini.wire import error_body, versioned_router
from cloche.api.kit.headers import in_named_container
from cloche.api.kit.replies import reply, sse
from cloche.api.kit.routing import Tenant, TheEngine
from cloche.api.kit.workers import folded, streamed
from cloche.core.cancellation import Cancellation
from cloche.core.errors import Unsupported
from cloche.core.events import Event

router = versioned_router("/{version}/models")


@router.post("/{model:path}:generateContent")
@router.post("/{model:path}:streamGenerateContent")
async def generate(model: str, body: NewContent, request: Request, engine: TheEngine, tenant: Tenant) -> Response:
    # Pydantic AI raises at a `fileData` part, and its caller would lose the whole answer.
    names_files = "pydantic-ai/" not in request.headers.get("user-agent", "")
    responses = Responses(engine, tenant, body.notices, names_files=names_files)

    def events(stop: Cancellation) -> Iterator[Event]:
        question = in_named_container(request, engine, tenant, read_question(engine, tenant, model, body))
        return engine.agent.ask(tenant, question, stop)

    if request.scope["path"].endswith(":generateContent"):
        return await folded(request, lambda stop: reply(responses.whole(events(stop))))
    if request.query_params.get("alt") != "sse":
        return await folded(request, lambda stop: reply(list(responses.chunks(events(stop)))))
    return streamed(
        lambda stop: map(sse, responses.chunks(events(stop))),
        failure=lambda error: sse(error_body(error)),
        keep_alive=b"\n",  # the SDK reads a comment as JSON
    )


@router.post("/{model:path}:{method}")
def refuse_other_methods(method: str) -> Response:
    raise Unsupported(f"{method[:80]} is not supported. cloche has generateContent and streamGenerateContent.")
