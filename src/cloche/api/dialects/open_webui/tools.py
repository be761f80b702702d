"""What Open WebUI gives its model: a prompt, and a tool for each operation in an OpenAPI document.

All of it is bound for a model, so whatever comes from a sandbox is screened and fenced.
"""

from dataclasses import replace

from fastapi import Request, Response
from pydantic import BaseModel, Field

from cloche.api.dialects.open_webui.chats import CHAT, TheChat, as_its_user
from cloche.api.dialects.open_webui.files import file_at
from cloche.api.kit.fields import Json
from cloche.api.kit.replies import reply
from cloche.api.kit.routing import new_router
from cloche.api.kit.workers import folded
from cloche.core.cancellation import Cancellation
from cloche.core.errors import NotFound
from cloche.core.executions import WEB_PICTURES, Cell, Execution
from cloche.core.files import WORKSPACE
from cloche.engine.chats import ChatContainer
from cloche.guard.outputs.fence import fence
from cloche.guard.outputs.quarantine import present

MAX_TEXT_CHARS = 20_000
MAX_PICTURES = 8
router = new_router(as_its_user)


class Code(BaseModel):
    code: str = Field(description="The Python source of one cell.")


class Command(BaseModel):
    command: str = Field(description="A bash command.")


def _tool(name: str, description: str, arguments: type[BaseModel]) -> Json:
    body = {"required": True, "content": {"application/json": {"schema": arguments.model_json_schema()}}}
    return {f"/{name}": {"post": {"operationId": name, "description": description, "requestBody": body}}}


_RUNNING = _tool(
    "run_python",
    "Run Python in this chat's notebook, which has the usual data libraries. Variables and files are kept between "
    f"calls. Files are in {WORKSPACE}. read_table(path) loads a CSV or spreadsheet as a pandas frame, and "
    "read_text(path) a document or scan. The user sees a chart or a file only once you call display_file on it.",
    Code,
) | _tool("run_command", f"Run a shell command in {WORKSPACE}, beside the notebook.", Command)


def _displaying(description: str) -> Json:
    path = {"name": "path", "in": "query", "required": True, "schema": {"type": "string"}}
    parameters = [path | {"description": f"Such as {WORKSPACE}/chart.png."}]
    return {
        "/files/display": {"get": {"operationId": "display_file", "description": description, "parameters": parameters}}
    }


@router.get("/api/config")
async def show_features() -> Response:
    return reply({"features": {"terminal": False, "notebooks": False, "system": True}})


@router.get("/openapi.json")
async def list_tools() -> Response:
    return _document(_RUNNING | _displaying("Show the user a chart or a file, which they can then download."))


@router.get("/files.json")
async def list_tools_for_files() -> Response:
    """For when cloche is also the model, which runs code itself. Open WebUI refuses a server with no tool at all."""
    return _document(_displaying("Open a preview of a file, only if the user asks for one. Charts show without it."))


@router.get("/system")
def show_prompt(request: Request, chat: TheChat) -> Response:
    """It is asked for at the start of each turn, so this is where a new chat gets the files that waited for it."""
    prompt = f"This chat has a workspace, {WORKSPACE}, which keeps its files. Compute figures with run_python."
    files = chat.engine.containers.current_files(chat.tenant, chat.open().id) if CHAT in request.headers else []
    if attached := "\n".join(sorted(file.path for file in files if file.source == "user")):
        prompt += f" The user has attached:\n{fence(attached, 'files', max_chars=MAX_TEXT_CHARS, seed='')}"
    return reply({"prompt": prompt})


@router.post("/run_python")
async def run_python(body: Code, request: Request, chat: TheChat) -> Response:
    return await _run(request, chat, Cell(body.code))


@router.post("/run_command")
async def run_command(body: Command, request: Request, chat: TheChat) -> Response:
    return await _run(request, chat, Cell(body.command, "shell"))


@router.get("/files/display")
def display_file(path: str, chat: TheChat) -> Response:
    """A blocked file is an error, so that the model does not tell the user that it is there."""
    try:
        file = file_at(chat, path)
    except NotFound:
        return reply({"path": path, "exists": False})
    chat.engine.containers.open_file(chat.tenant, file.id).close()
    return reply({"path": file.path, "exists": True})


def _document(paths: Json) -> Response:
    return reply({"openapi": "3.1.0", "info": {"title": "cloche", "version": "1"}, "paths": paths})


async def _run(request: Request, chat: ChatContainer, cell: Cell) -> Response:
    # With a budget, the charts that a cell only shows are kept as files, which `display_file` needs.
    cell = replace(cell, budget_bytes=chat.engine.settings.policy_of(chat.tenant).budget_bytes)

    def work(cancellation: Cancellation) -> Response:
        return reply(_result(chat.engine.containers.run(chat.tenant, chat.open().id, cell, cancellation=cancellation)))

    return await folded(request, work)


def _result(execution: Execution) -> Json:
    """Open WebUI takes the data URLs out, and shows them to the model alone."""
    shown = [(kind, display[kind]) for display in execution.displays for kind in WEB_PICTURES if kind in display]
    result = {
        "status": execution.status,
        "output": present(execution, max_chars=MAX_TEXT_CHARS).text,
        "exit_code": execution.exit_code,
        "pictures": [f"data:{kind};base64,{''.join(content.split())}" for kind, content in shown[:MAX_PICTURES]],
        "show_with_display_file_inline": [chart.path for chart in execution.charts],
    }
    return {name: value for name, value in result.items() if value not in (None, [])}
