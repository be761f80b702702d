"""`run_code`: one cell, streamed as lines of JSON."""

import json
import time
from collections.abc import Iterator
from contextlib import suppress

from fastapi import Response
from pydantic import BaseModel

from cloche.api.dialects.e2b import contexts
from cloche.api.dialects.e2b.access import TheSandbox, by_token
from cloche.api.dialects.e2b.network import sealed_remark
from cloche.api.dialects.e2b.sandboxes import Sandboxes
from cloche.api.kit.bodies import parse_json
from cloche.api.kit.fields import Json
from cloche.api.kit.outputs import remarks, value_of
from cloche.api.kit.routing import Tenant, TheEngine, new_router
from cloche.api.kit.workers import Emit, PushedStream, Severed
from cloche.core.cancellation import Cancellation
from cloche.core.errors import ClocheError
from cloche.core.executions import Cell, Execution, Output, Status
from cloche.core.parts import Display

router = new_router(by_token)
_FORMATS = {
    "text/plain": "text",
    "text/html": "html",
    "text/markdown": "markdown",
    "text/latex": "latex",
    "image/svg+xml": "svg",
    "image/png": "png",
    "image/jpeg": "jpeg",
    "application/pdf": "pdf",
    "application/json": "json",
    "application/javascript": "javascript",
    "application/vnd.cloche.table+json": "data",
    "application/vnd.cloche.chart+json": "chart",
}


class NewExecution(BaseModel):
    code: str
    language: str | None = None
    context_id: str | None = None
    env_vars: dict[str, str] | None = None


@router.get("/health")
async def health() -> Response:
    """The token's check has already refused a sandbox that is not running."""
    return Response(status_code=204)


@router.post("/execute")
async def execute(body: NewExecution, sandbox: TheSandbox, engine: TheEngine, tenant: Tenant) -> Response:
    context = contexts.found(sandbox, body.context_id or contexts.DEFAULT.id)
    cell = Cell(
        body.code,
        contexts.LANGUAGES[contexts.checked_language(body.language or context.language)],
        env=tuple(sandbox.variables(body.env_vars).items()),
        context=contexts.for_a_cell(context),
        with_daemon=True,
    )

    def work(emit: Emit, cancellation: Cancellation) -> None:
        execution = engine.containers.run(
            tenant, sandbox.id, cell, on_output=lambda output: emit(_line(_output(output))), cancellation=cancellation
        )
        # The SDK knows that a sandbox was killed by the connection breaking.
        if execution.status is Status.CANCELLED and Sandboxes(engine, tenant).is_gone(sandbox.id):
            raise Severed
        if error := execution.error:
            for said in sealed_remark(engine, tenant, sandbox.id, f"{error.message}\n{execution.stderr}"):
                emit(_line(_output(Output("stderr", f"cloche: {said}\n"))))
        emit(b"".join(map(_line, _ending(execution))))

    # The SDK's `timeout` is a limit on silence, so a keep-alive would defeat it.
    # The JavaScript SDK starts that clock only once it has the headers.
    return PushedStream(work, failure=_failure, media_type="application/x-ndjson", keep_alive=b"", begin_after_s=0.02)


def _line(event: Json) -> bytes:
    """In ASCII, because the SDK also ends a line at U+2028 and its kin."""
    return json.dumps(event).encode() + b"\n"


def _output(output: Output) -> Json:
    return {"type": output.stream, "text": output.text, "timestamp": time.time_ns()}


def _failure(error: ClocheError) -> bytes:
    return _line({"type": "error", "name": type(error).__name__, "value": error.message, "traceback": ""})


def _ending(execution: Execution) -> Iterator[Json]:
    if said := remarks(execution):
        yield _output(Output("stderr", said))
    displays, main = list(execution.displays), execution.result_display
    if execution.result is not None and main is None:
        displays.append(main := {"text/plain": execution.result})
    for display in displays:
        yield {"type": "result", "is_main_result": display is main, **_formats(display)}
    if error := execution.error:
        yield {"type": "error", "name": error.name, "value": error.message, "traceback": error.traceback}
    yield {"type": "number_of_executions", "execution_count": execution.number}


def _formats(display: Display) -> Json:
    forms = {kind: _parsed(content) if kind.endswith("json") else content for kind, content in display.items()}
    formats = {_FORMATS[kind]: content for kind, content in forms.items() if kind in _FORMATS}
    formats = {name: each for name, each in formats.items() if name not in ("data", "chart") or isinstance(each, dict)}
    formats["extra"] = {kind: content for kind, content in forms.items() if kind not in _FORMATS}
    # As at E2B, a string comes without its quotation marks, and a dict or a list also as JSON.
    if text := display.get("text/plain"):
        value = value_of(text)
        if isinstance(value, str):
            formats["text"] = value
        elif isinstance(value, dict | list):
            formats.setdefault("json", value)
    return formats


def _parsed(content: str) -> object:
    """Within the limits on a request's JSON; past them it stays text."""
    with suppress(ClocheError):
        return parse_json(content.encode(errors="replace"))
    return content
