"""Messages. Nothing is kept between them but the container, the grounding and the receipt."""

import math
import time
from collections.abc import Iterator
from functools import partial

from fastapi import Request, Response

from cloche.api.dialects.anthropic import stream
from cloche.api.dialects.anthropic.errors import identified
from cloche.api.dialects.anthropic.outputs import View
from cloche.api.dialects.anthropic.questions import NewMessage, read_question, read_tools
from cloche.api.dialects.anthropic.skills import skills_of
from cloche.api.kit.headers import in_named_container
from cloche.api.kit.replies import reply
from cloche.api.kit.routing import Tenant, TheEngine, new_router
from cloche.api.kit.workers import folded, streamed
from cloche.core.cancellation import Cancellation
from cloche.core.errors import NotFound, Unsupported
from cloche.core.events import Event, fold
from cloche.engine.engine import Engine

router = new_router(prefix="/v1/messages")


@router.post("")
async def create_message(body: NewMessage, request: Request, engine: TheEngine, tenant: Tenant) -> Response:
    offer = read_tools(body.tools or ())
    view = View(
        as_bash=offer.as_bash,
        code_tool=offer.code_tool,
        structured=body.output_schema is not None,
        notices=body.notices,
        expiry_of=partial(_expiry_of, engine, tenant),
        skills_of=partial(skills_of, engine, tenant),
    )

    def events(stop: Cancellation) -> Iterator[Event]:
        question = in_named_container(request, engine, tenant, read_question(engine, tenant, body, offer))
        return engine.agent.ask(tenant, question, stop)

    if body.stream:
        return identified(streamed(lambda stop: stream.chunks(events(stop), view), failure=stream.failure))
    return identified(await folded(request, lambda stop: reply(view.message(fold(events(stop))))))


def _expiry_of(engine: Engine, tenant: str, container_id: str) -> float:
    try:
        return engine.containers.get(tenant, container_id).expires_at or math.inf
    except NotFound:
        return time.time()


@router.api_route("/{feature:path}", methods=["GET", "POST", "DELETE"])
def refuse_the_rest() -> Response:
    raise Unsupported("Token counting and message batches are not supported. Send each message by itself.")
