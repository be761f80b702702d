"""Running Python and shell commands, in both versions of the API."""

import base64
import re
import shlex

from fastapi import Request, Response
from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from cloche.api.dialects.aca.sessions import Session, TheSession
from cloche.api.kit.fields import Json
from cloche.api.kit.outputs import remarks, value_of
from cloche.api.kit.replies import reply
from cloche.api.kit.routing import TheEngine, new_router
from cloche.api.kit.workers import folded
from cloche.core.cancellation import Cancellation
from cloche.core.errors import InvalidInput, NotFound, Unsupported
from cloche.core.executions import Cell, Execution, Status, picture_type
from cloche.guard.outputs.quarantine import streams_of

router = new_router()
# What a plotting call returns: [<Line2D …>], <Axes: >, Text(0.5, 1.0, 'title'), (array([…]), …, <BarContainer …>).
_PLOT_HANDLE = re.compile(r"[\[(]*(?:<|Text\(|array\(\[+<)|\(array\(")
_AUTOGEN_LISTING = "[d.project_name for d in pkg_resources.working_set]"
_TIMED_OUT, _INTERRUPTED = 124, 137


class NewExecution(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)

    code: str | None = None
    shell_command: str | None = None
    exec_command_and_args: list[str] | None = None
    code_input_type: str = "inline"
    execution_type: str = "synchronous"
    timeout_in_seconds: float | None = Field(None, gt=0)


class Wrapped(BaseModel):
    properties: NewExecution


@router.post("/code/execute")
async def execute_wrapped(body: Wrapped, request: Request, session: TheSession, engine: TheEngine) -> Response:
    execution = await _run(request, session, _cell(body.properties, engine.settings.timeout_s))
    status = "Success" if execution.status is Status.OK else "Failure"
    return reply({"properties": {"status": status, "result": _result(execution), **_streams(execution)}})


@router.post("/executions")
async def execute(body: NewExecution, request: Request, session: TheSession, engine: TheEngine) -> Response:
    return reply(_show(session, await _run(request, session, _cell(body, engine.settings.timeout_s))))


@router.get("/executions/{execution_id}")
def retrieve_execution(execution_id: str, session: TheSession) -> Response:
    execution = session.engine.containers.execution(session.tenant, execution_id)
    if execution is None or execution.container_id != session.existing().id:
        raise NotFound("This session has no such execution.", param="executionId")
    return reply(_show(session, execution))


async def _run(request: Request, session: Session, cell: Cell) -> Execution:
    def work(cancellation: Cancellation) -> Execution:
        return session.engine.containers.run(session.tenant, session.open().id, cell, cancellation=cancellation)

    return await folded(request, work)


def _cell(body: NewExecution, max_timeout_s: float) -> Cell:
    if body.execution_type.lower() != "synchronous":
        raise Unsupported("Asynchronous executions are not supported. Use Synchronous.", param="executionType")
    # Semantic Kernel always sends 100, which must not fail on a server with a lower limit.
    timeout_s = body.timeout_in_seconds and min(body.timeout_in_seconds, max_timeout_s)
    match body.code, body.shell_command, body.exec_command_and_args:
        case str(code), None, None:
            return Cell(_decoded(code, body.code_input_type), timeout_s=timeout_s)
        case None, str(command), None:
            return Cell(command, "shell", timeout_s)
        case None, None, [*words] if words:
            return Cell(shlex.join(words), "shell", timeout_s)
    raise InvalidInput("Send one of code, shellCommand and execCommandAndArgs.", param="code")


def _decoded(code: str, input_type: str) -> str:
    if input_type.lower() == "inline":
        return code
    if input_type.lower() != "inlinebase64":
        raise Unsupported("codeInputType must be Inline or InlineBase64.", param="codeInputType")
    try:
        return base64.b64decode(code, validate=True).decode()
    except ValueError:
        raise InvalidInput("code is not UTF-8 text in base64.", param="code") from None


def _show(session: Session, execution: Execution) -> Json:
    return {
        "id": execution.id,
        "identifier": session.identifier,
        "executionType": "Synchronous",
        "status": _status(execution),
        "result": {"executionResult": _result(execution), **_streams(execution)},
    }


def _status(execution: Execution) -> str:
    if execution.language == "python":
        return {Status.OK: "Succeeded", Status.CANCELLED: "Canceled"}.get(execution.status, "Failed")
    # Clients parse a command's status as a number, so one that never exited gets what a shell would report.
    stopped = _TIMED_OUT if execution.status is Status.TIMEOUT else _INTERRUPTED
    return str(stopped if execution.exit_code is None else execution.exit_code)


def _streams(execution: Execution) -> Json:
    """There is no field for an error, so it follows stderr."""
    failure = streams_of(execution).get("error", "") if execution.exit_code is None else ""
    return {
        "stdout": execution.stdout,
        "stderr": execution.stderr + remarks(execution) + failure,
        "executionTimeInMilliseconds": round(execution.duration_ms),
    }


def _result(execution: Execution) -> object:
    """A reply has one result: the last expression, or the last chart if that expression only drew it."""
    if execution.result is None or _PLOT_HANDLE.match(execution.result):
        for display in reversed(execution.displays):
            if kind := picture_type(display):
                return {"type": "image", "format": kind.removeprefix("image/"), "base64_data": display[kind]}
    if execution.code.rstrip().endswith(_AUTOGEN_LISTING):
        return execution.result or ""  # AutoGen splits this list's text at its line ends, and finds no name in JSON
    return value_of(execution.result or "")
