"""The tool that runs code. Its text is bound for a model, so it is quarantined and fenced."""

from mcp import types
from pydantic import Field

from cloche.api.dialects.mcp.containers import MAX_TEXT_CHARS, Chooser, ContainerId, RuntimeName
from cloche.api.dialects.mcp.files import described
from cloche.api.dialects.mcp.server import Tool, tool
from cloche.api.kit.fields import Closed
from cloche.core.cancellation import Cancellation
from cloche.core.executions import WEB_PICTURES, Cell, Execution, Notice, Status
from cloche.core.verdicts import Caveat
from cloche.guard.caveats.wording import caveats_in
from cloche.guard.outputs.fence import screen
from cloche.guard.outputs.quarantine import present

MAX_FILES = 200
_WHAT = (
    "Run Python in a notebook that has the usual data libraries and no network. Files are in /mnt/data, and "
    "read_table(path) loads a CSV or spreadsheet as a pandas frame, and read_text(path) a document or scan. "
    "A pickle cannot be downloaded, but skops and ONNX can. Charts that you draw come back as images."
)
_KEPT = "Variables and files are kept between calls."
_NOT_KEPT = "To keep variables and files, pass the container_id of an earlier result; without it the notebook is new."


class Code(Closed):
    code: str = Field(description="The Python source of one cell.")
    container_id: ContainerId = ""


class CodeInRuntime(Code):
    runtime: RuntimeName = ""


def code_tool(chooser: Chooser, name: str, description: str | None = None, arguments: type[Code] = Code) -> Tool:
    def run(given: Code, cancellation: Cancellation) -> types.CallToolResult:
        container_id = chooser.choose(given.container_id, given.runtime if isinstance(given, CodeInRuntime) else "")
        execution = chooser.containers.run(chooser.tenant, container_id, Cell(given.code), cancellation=cancellation)
        result = _result(execution)
        result.content += chooser.take_news(container_id)
        return result

    what = f"{_WHAT} {_KEPT if chooser.keeps else _NOT_KEPT}"
    return tool(name, f"{description}\n{what}" if description else what, arguments, run)


def _result(execution: Execution) -> types.CallToolResult:
    presented = present(execution, max_chars=MAX_TEXT_CHARS)
    content: list[types.ContentBlock] = [types.TextContent(text=presented.text)]
    for display in execution.displays:
        if kind := next((kind for kind in WEB_PICTURES if kind in display), None):
            content.append(types.ImageContent(data=display[kind], mime_type=kind))
    # Many clients show a model the structured result too, so its texts are the screened ones.
    texts = {name: presented.evidence.get(name, "") for name in ("stdout", "stderr", "result", "error")}
    facts = {"container_id": execution.container_id, "execution_id": execution.id, "status": execution.status.value}
    lists = {"files": [*map(described, execution.files[:MAX_FILES])], "notices": [*map(_notice, execution.notices)]}
    lists["caveats"] = [*map(_caveat, caveats_in(execution.parts, execution.id))]
    whole = facts | texts | lists | {"total_files": len(execution.files)}
    return types.CallToolResult(content=content, structured_content=whole, is_error=execution.status is not Status.OK)


def _caveat(caveat: Caveat) -> dict[str, object]:
    return {"code": caveat.code, "message": screen(caveat.message, max_chars=MAX_TEXT_CHARS).text}


def _notice(notice: Notice) -> dict[str, object]:
    message, *lost = (screen(text, max_chars=MAX_TEXT_CHARS).text for text in (notice.message, *notice.lost))
    return {"code": notice.code, "message": message, "lost": lost}
