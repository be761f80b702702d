"""Shows transcript items and answers as OpenAI's items and responses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fastapi import Response

from cloche.api.kit.attachments import basename
from cloche.api.kit.fields import Json
from cloche.api.kit.outputs import logs_of
from cloche.api.kit.run_tokens import token_of
from cloche.api.kit.shapes import heavy_listing
from cloche.core.answers import Answer, AnswerStatus, Failure
from cloche.core.errors import InvalidInput
from cloche.core.executions import Execution, Status, picture_type
from cloche.core.paging import Page, Window
from cloche.core.transcript import Citation, CodeRun, FunctionCall, Item, Message

ECHO = "openai"
"""The key in `Answer.echo` for the request's fields that a response repeats."""
OUTPUT_SUFFIX, PROGRAM_SUFFIX = "_output", "_program"
"""Some runs are shown as two items. The second has the run's id with one of these suffixes."""
_DEFAULTS: Json = {"tools": [], "tool_choice": "auto", "parallel_tool_calls": True, "metadata": {}, "store": True}


@dataclass(frozen=True)
class View:
    """`outputs` fills in what code printed. With `structured`, the guard's refusal is a `refusal` part, not text."""

    outputs: bool = False
    structured: bool = False


def view_of(answer: Answer, outputs: bool) -> View:
    text = answer.echo.get(ECHO, {}).get("text") or {}
    return View(outputs, (text.get("format") or {}).get("type") in ("json_schema", "json_object"))


def show_response(answer: Answer, view: View) -> Json:
    echo = _DEFAULTS | answer.echo.get(ECHO, {})
    is_cut = answer.status is AnswerStatus.INCOMPLETE
    finished_at = answer.finished_at if answer.status is AnswerStatus.COMPLETED else None
    return {
        "id": answer.id,
        "object": "response",
        "created_at": int(answer.created_at),
        "completed_at": finished_at and int(finished_at),
        "status": answer.status,
        "model": answer.model,
        **echo,
        "output": [shown for item in answer.items for shown in show_item(item, view, is_cut=is_cut)],
        "error": answer.error and _error(answer.error),
        "incomplete_details": {"reason": "max_output_tokens"} if is_cut else None,
        "background": answer.background,
        "conversation": answer.conversation_id and {"id": answer.conversation_id},
        "previous_response_id": answer.previous_id,
        "usage": None if answer.status is AnswerStatus.IN_PROGRESS else _usage(answer),
        "grounding": answer.grounding,
        "notices": [*echo.get("notices", ()), *answer.all_notices],
    }


def show_item(item: Item, view: View, *, is_cut: bool = False) -> list[Json]:
    """A shell run is two items, and so is the start of a run that waits for functions. Anything else is one."""
    if isinstance(item, Message):
        status = "incomplete" if is_cut else "completed"
        return [
            {"type": "message", "id": item.id, "role": item.role, "status": status, "content": _content(item, view)}
        ]
    if isinstance(item, CodeRun) and item.span != "whole":
        return [code_call(item, view), program(item)] if item.span == "start" else [program_output(item)]
    if isinstance(item, CodeRun):
        return [shell_call(item), shell_output(item)] if item.language == "shell" else [code_call(item, view)]
    head = {"id": item.id, "call_id": item.call_id, "status": "completed"}
    if isinstance(item, FunctionCall):
        caller = {"caller": {"type": "program", "caller_id": _program_id(item.run)}} if item.run else {}
        return [{"type": "function_call", **head, "name": item.name, "arguments": item.arguments, **caller}]
    return [{"type": "function_call_output", **head, "output": item.output}]


def list_of_items(
    items: Sequence[Item],
    window: Window,
    show: Callable[[Item], list[Json]],
    before_deleted: Callable[[str], set[str] | None] = lambda item_id: None,
) -> Response:
    """`show` is called only for the page, since it may have to read executions.

    `before_deleted` gives the ids of the items that came before a deleted one, which a page may follow.
    """
    places = [(item, part, item_id) for item in items for part, item_id in enumerate(ids_of(item))]
    if window.order == "desc":
        places.reverse()
    starts = {None: 0} | {item_id: start for start, (_, _, item_id) in enumerate(places, 1)}
    if window.after and window.after not in starts and (ids := before_deleted(item_id_in(window.after))) is not None:
        earlier = sum(item.id in ids for item, _, _ in places)
        starts[window.after] = earlier if window.order == "asc" else len(places) - earlier

    def read(window: Window) -> Page[Json]:
        if (start := starts.get(window.after)) is None:
            raise InvalidInput("after is not the id of an item in this list.", param="after")
        end = start + window.limit
        return Page([show(item)[part] for item, part, _ in places[start:end]], end < len(places))

    return heavy_listing(read, window, dict)


def ids_of(item: Item) -> tuple[str, ...]:
    if not isinstance(item, CodeRun):
        return (item.id,)
    if item.span != "whole":
        return (item.id, item.id + PROGRAM_SUFFIX) if item.span == "start" else (item.id + OUTPUT_SUFFIX,)
    return (item.id, item.id + OUTPUT_SUFFIX) if item.language == "shell" else (item.id,)


def item_id_in(shown_id: str) -> str:
    """The id of the transcript's item: the shown id without its suffix."""
    return shown_id.removesuffix(OUTPUT_SUFFIX).removesuffix(PROGRAM_SUFFIX)


def code_call(run: CodeRun, view: View) -> Json:
    """Code that raised still `completed`, as at OpenAI: its traceback is its output.

    A run with no record, because it never started or its container was deleted, is `incomplete`.
    """
    statuses = {Status.OK: "completed", Status.ERROR: "completed", Status.CANCELLED: "incomplete"}
    unrecorded = "interpreting" if run.span == "start" else "incomplete"
    return {
        "type": "code_interpreter_call",
        "id": run.id,
        "status": statuses.get(run.execution.status, "failed") if run.execution else unrecorded,
        "code": run.code,
        "container_id": run.container_id or "",
        "outputs": _outputs(run.execution) if view.outputs and run.execution else None,
    }


def program(run: CodeRun) -> Json:
    """What a call from code names as its caller. The run's own item comes before it."""
    head = {"type": "program", "id": run.id + PROGRAM_SUFFIX, "call_id": _program_id(run)}
    return {**head, "code": run.code, "fingerprint": token_of(run)}


def program_output(run: CodeRun) -> Json:
    ran = run.execution
    return {
        "type": "program_output",
        "id": run.id + OUTPUT_SUFFIX,
        "call_id": _program_id(run),
        "status": "completed" if ran and ran.status in (Status.OK, Status.ERROR) else "incomplete",
        "result": logs_of(ran) if ran else "",
    }


def _program_id(run: CodeRun) -> str:
    """It must differ from the run's id, because the Agents SDK drops a call that has the id of another."""
    return f"call_{run.id}"


def shell_call(run: CodeRun) -> Json:
    return {
        "type": "shell_call",
        "id": run.id,
        "call_id": run.id,
        "status": "completed",
        "action": {"commands": [run.code], "timeout_ms": None, "max_output_length": None},
        "environment": {"type": "container_reference", "container_id": run.container_id or ""},
    }


def shell_output(run: CodeRun) -> Json:
    ran = run.execution
    return {
        "type": "shell_call_output",
        "id": run.id + OUTPUT_SUFFIX,
        "call_id": run.id,
        "status": "completed" if ran and ran.status is not Status.CANCELLED else "incomplete",
        "max_output_length": None,
        "output": [_shell_result(ran)] if ran else [],
    }


def _shell_result(execution: Execution) -> Json:
    if execution.exit_code is not None and execution.status is not Status.TIMEOUT:
        outcome = {"type": "exit", "exit_code": execution.exit_code}
        return {"stdout": execution.stdout, "stderr": execution.stderr, "outcome": outcome}
    killed = {"type": "timeout"} if execution.status is Status.TIMEOUT else {"type": "exit", "exit_code": 137}
    cause = execution.error.message if execution.error else ""
    return {"stdout": execution.stdout, "stderr": execution.stderr + cause, "outcome": killed}


def _outputs(execution: Execution) -> list[Json]:
    shown = ((kind, display[kind]) for display in execution.displays if (kind := picture_type(display)))
    pictures = [{"type": "image", "url": f"data:{kind};base64,{content}"} for kind, content in shown]
    logs = logs_of(execution)
    return [{"type": "logs", "logs": logs}, *pictures] if logs else pictures


def _content(message: Message, view: View) -> list[Json]:
    if message.role != "assistant":
        files = [{"type": "input_file", "file_id": file_id} for file_id in message.file_ids]
        return [{"type": "input_text", "text": message.text}, *files]
    if message.withheld and view.structured:
        return [{"type": "refusal", "refusal": message.text}]
    annotations = [_annotation(citation) for citation in message.citations]
    return [{"type": "output_text", "text": message.text, "annotations": annotations, "logprobs": []}]


def _annotation(citation: Citation) -> Json:
    return {
        "type": "container_file_citation",
        "container_id": citation.file.container_id,
        "file_id": citation.file.id,
        "filename": basename(citation.file),
        "start_index": citation.start,
        "end_index": citation.end,
    }


def _error(failure: Failure) -> Json:
    """The SDK knows only a few codes, so ours goes in `type`."""
    code = {400: "invalid_prompt", 429: "rate_limit_exceeded"}.get(failure.status, "server_error")
    return {"code": code, "type": failure.code, "message": failure.message}


def _usage(answer: Answer) -> Json:
    return {
        "input_tokens": answer.usage.input,
        "output_tokens": answer.usage.output,
        "total_tokens": answer.usage.input + answer.usage.output,
        "input_tokens_details": {"cached_tokens": answer.usage.cached, "cache_write_tokens": answer.usage.cache_write},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
