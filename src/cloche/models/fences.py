"""The fences manner: a model that cannot call tools writes code blocks, and the loop sees calls all the same."""

import dataclasses
import itertools
import json
import re
import textwrap

from cloche.core.cancellation import Cancellation
from cloche.core.ids import new_id
from cloche.models.port import (
    PYTHON,
    Called,
    Entry,
    Function,
    ModelReply,
    ModelRequest,
    Returned,
    Said,
    Wrapping,
    code_of,
    python_call,
    schema_in_words,
)

_OPENING = re.compile(r"^[ \t]*(`{3,})[ \t]*(python3?|py|call)[ \t]*\r?\n", re.M | re.I)
_HOW_TO_RUN = (
    "To run code, reply with one ```python block and stop. Its output comes in the next message. "
    "A reply with no such block is your final answer."
)
# Without this last word, a small model continues the fenced file list before it with made-up output.
_REMINDER = "(To compute anything, reply with a ```python block. Never write its output yourself.)"
_HOW_TO_CALL = (
    'To call a function, reply with one ```call block that holds {"name": ..., "arguments": {...}} and stop. '
    "Its result comes in the next message. The functions are:"
)


class Fenced(Wrapping):
    def reply(self, request: ModelRequest, *, timeout_s: float, cancellation: Cancellation | None = None) -> ModelReply:
        reply = self._model.reply(without_tools(request), timeout_s=timeout_s, cancellation=cancellation)
        return with_calls(reply, request)


def without_tools(request: ModelRequest) -> ModelRequest:
    """The same request in plain messages. Only its end depends on `tool_choice`, so a cached prefix stays good."""
    others = [function for function in request.functions if function.name != PYTHON.name]
    parts = [request.instructions]
    if len(others) < len(request.functions):
        parts.append(_HOW_TO_RUN)
    if others:
        parts.append("\n".join([_HOW_TO_CALL, *map(_describe, others)]))
    schema = request.output_schema
    if schema is not None:
        parts.append(schema_in_words(schema))
    entries = []
    for entry, following in itertools.zip_longest(request.entries, request.entries[1:]):
        entries.append(_in_words(entry))
        if _HOW_TO_RUN in parts and _is_the_users(entry) and not _is_the_users(following):
            entries.append(Said("user", _REMINDER))
    if request.functions and request.tool_choice != "auto":
        entries.append(Said("user", _demand(request.tool_choice, bool(others))))
    return dataclasses.replace(
        request,
        instructions="\n".join(filter(None, parts)),
        entries=entries,
        functions=(),
        tool_choice="auto",
        output_schema=None if request.callable_names else schema,  # an enforced schema leaves no room for a block
    )


def with_calls(reply: ModelReply, request: ModelRequest) -> ModelReply:
    """Only the first block counts: what follows it is the model's guess at output that it has not seen."""
    names = request.callable_names
    for opening in _OPENING.finditer(reply.text):
        is_code = opening[2].lower() != "call"
        if not (PYTHON.name in names if is_code else names):
            continue
        closing = re.compile(rf"^[ \t]*{opening[1]}`*[ \t]*\r?$", re.M).search(reply.text, opening.end())
        if not closing and reply.cut_short:
            break  # half a program must not run
        body = reply.text[opening.end() : closing.start()] if closing else reply.text[opening.end() :].rstrip("`\n")
        call = python_call(new_id("call_"), textwrap.dedent(body).strip("\r\n")) if is_code else _call_in(body)
        return dataclasses.replace(reply, text=reply.text[: opening.start()].strip(), calls=(call,), cut_short=False)
    return reply


def _is_the_users(entry: Entry | None) -> bool:
    return isinstance(entry, Said) and entry.role == "user"


def _describe(function: Function) -> str:
    return f"- {function.name}: {function.description} Arguments: {json.dumps(dict(function.parameters))}"


def _demand(tool_choice: str, has_others: bool) -> str:
    if tool_choice == "none":
        return "Give your final answer now, with no code."
    if tool_choice == PYTHON.name or not has_others:
        return "Reply with a ```python block."
    return "Reply with a block." if tool_choice == "required" else f"Call {tool_choice} now."


def _in_words(entry: Entry) -> Said:
    if isinstance(entry, Said):
        return entry
    if isinstance(entry, Returned):
        return Said("user", entry.text, entry.pictures)
    code = code_of(entry) if entry.name == PYTHON.name else None
    body = code if code is not None else f'{{"name": {json.dumps(entry.name)}, "arguments": {entry.arguments}}}'
    ticks = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", body))])
    return Said("assistant", f"{ticks}{'call' if code is None else 'python'}\n{body}\n{ticks}")


def _call_in(body: str) -> Called:
    """A malformed block is still a call, of no function, so that the loop tells the model what was wrong."""
    try:
        written = json.loads(body, strict=False)
        return Called(new_id("call_"), str(written["name"]), json.dumps(written.get("arguments", {})))
    except (ValueError, KeyError, TypeError, RecursionError):
        return Called(new_id("call_"), "malformed", json.dumps({"text": body}))
