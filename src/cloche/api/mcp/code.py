"""The tool that runs code. Its text is bound for a model, so it is quarantined and fenced."""

from dataclasses import replace
from typing import Any

from mcp import types

from cloche.agent.engine import Engine
from cloche.agent.history import History
from cloche.agent.workbench import Workbench
from cloche.core.answers import Interpreter
from cloche.core.cancellation import Cancellation
from cloche.core.errors import InvalidInput
from cloche.core.executions import Cell, Execution, Status
from cloche.guard.fence import fence
from cloche.guard.quarantine import present

MAX_TEXT_CHARS = 20_000
_PICTURES = ("image/png", "image/jpeg")
_DESCRIPTION = (
    "Run Python in a notebook that has the usual data libraries and no network. Files are in /mnt/data. "
    "To keep variables and files, pass the container_id of an earlier result; without it the notebook is new."
)
_ARGUMENTS = {
    "type": "object",
    "properties": {
        "code": {"type": "string", "description": "The Python source of one cell."},
        "container_id": {"type": "string", "description": "From an earlier result."},
    },
    "required": ["code"],
    "additionalProperties": False,
}


def code_tool(name: str, description: str | None = None) -> types.Tool:
    return types.Tool(
        name=name, description="\n".join(filter(None, [description, _DESCRIPTION])), input_schema=_ARGUMENTS
    )


def run_code(
    engine: Engine, tenant: str, interpreter: Interpreter, arguments: dict[str, Any], cancellation: Cancellation
) -> types.CallToolResult:
    """`interpreter` says where code runs when the arguments name no container."""
    code, container_id = arguments.get("code"), arguments.get("container_id")
    if (
        not isinstance(code, str)
        or not isinstance(container_id, str | None)
        or arguments.keys() - {"code", "container_id"}
    ):
        raise InvalidInput("The arguments are `code` and, if you have one, `container_id`. Both are strings.")
    interpreter = replace(interpreter, container_id=container_id or interpreter.container_id)
    workbench = Workbench(engine.settings, engine.containers, tenant, interpreter, History((), (), None, ()))
    execution = engine.containers.run(tenant, workbench.open(), Cell(code), cancellation=cancellation)
    result = _result(execution)
    if interpreter.container_id is None:
        told = [f'This is a new container. To keep its state, pass container_id="{execution.container_id}" next time.']
        if attached := [file.path for file in workbench.files() if file.source == "user"]:
            told.append(fence("\n".join(attached), "files", max_chars=MAX_TEXT_CHARS))
        result.content.append(types.TextContent(text="\n".join(told)))
    return result


def _result(execution: Execution) -> types.CallToolResult:
    presented = present(execution, max_chars=MAX_TEXT_CHARS)
    content: list[types.ContentBlock] = [types.TextContent(text=presented.text)]
    for display in execution.displays:
        content += [types.ImageContent(data=display[kind], mime_type=kind) for kind in _PICTURES if kind in display][:1]
    # Many clients show a model the structured result too, so its texts are the screened ones.
    texts = {name: presented.evidence.get(name, "") for name in ("stdout", "stderr", "result", "error")}
    files = [
        {"id": file.id, "path": file.path, "bytes": file.bytes, "sha256": file.sha256, "verdict": file.verdict.value}
        for file in execution.files
    ]
    notices = [{"code": notice.code, "message": notice.message, "lost": [*notice.lost]} for notice in execution.notices]
    facts = {"container_id": execution.container_id, "execution_id": execution.id, "status": execution.status.value}
    return types.CallToolResult(
        content=content,
        structured_content=facts | texts | {"files": files, "notices": notices},
        is_error=execution.status is not Status.OK,
    )
