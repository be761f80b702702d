"""Leads a model that is too small to run an analysis by itself. No I/O.

It reads worked examples in place of instructions. The coach decides whether code or an answer comes next, and writes
the line that loads the table; the model writes the rest.
"""

import dataclasses
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from cloche.models.embedded import answers, examples
from cloche.models.embedded.columns import with_narrow_drops, with_real_names
from cloche.models.embedded.imports import with_imports, without_imports
from cloche.models.embedded.reading import Situation, brief, situation_of
from cloche.models.fences import with_calls, without_tools
from cloche.models.instructions import instructions
from cloche.models.port import (
    PYTHON,
    Briefed,
    Called,
    Entry,
    ModelReply,
    ModelRequest,
    Returned,
    Said,
    chars_of,
    code_of,
    python_call,
)

MAX_FAILURES = 4
_CODE_TOKENS = 400
_ANSWER_TOKENS = 200
_SMALL_TALK_WORDS = 3
_CODE_OPENING = "```python\n"
_MAX_LINES = 18
_RETRY_TEMPERATURE = 0.8
_ASKS_FOR_CHANGE = re.compile(
    r"\b(?:add|creat|generat|engineer|new (?:col|feat|var)|replac|fill|imput|convert|normali[sz]|standardi[sz]|scal"
    r"|encod|transform|renam)",
    re.I,
)


@dataclass(frozen=True)
class Step:
    """What to send to llama.cpp. The model continues `opening`; `finish` makes the whole text a reply."""

    request: ModelRequest
    options: Mapping[str, Any]
    finish: Callable[[ModelReply], ModelReply]
    opening: str = ""


def room_chars(context_tokens: int) -> int:
    """The loop sets room aside for the instructions, which this model never reads."""
    return (context_tokens - examples.MAX_TOKENS - _CODE_TOKENS) * 5 // 2 + len(instructions(None))


def read_chars(entry: Entry) -> int:
    return chars_of(_as_read(entry))


def next_step(request: ModelRequest) -> Step | ModelReply:
    """A reply, where the model could only make it worse."""
    if [function.name for function in request.functions] != [PYTHON.name]:
        return _unled(request)
    now = situation_of(request.entries)
    may_run = request.tool_choice != "none" and len(now.dead_ends) < MAX_FAILURES
    if may_run and (request.tool_choice != "auto" or _needs_code(now)):
        return _code_step(request, now)
    if request.output_schema is not None:
        return _unled(dataclasses.replace(request, tool_choice="none"))
    if now.outcome is None:
        return _open_step(request, now)
    if (text := answers.without_model(now)) is not None:
        return ModelReply(text)
    return Step(
        _primed(_without(request, now.dead_ends[now.outcome.dead_end :]), [], _ANSWER_TOKENS),
        {"stop": ["```"]},
        lambda reply: ModelReply(answers.checked(reply, now), (), reply.input_tokens, reply.output_tokens),
    )


def _needs_code(now: Situation) -> bool:
    if now.outcome is not None:
        return now.outcome.dead_end
    return now.has_data and len(now.question.split()) > _SMALL_TALK_WORDS


def _code_step(request: ModelRequest, now: Situation) -> Step:
    """Shown its failed code, the model mostly copies it. So it is shown that once, and otherwise starts afresh."""
    failures = len(now.dead_ends)
    opening = _CODE_OPENING + (f"{now.load_line}\n" if now.load_line else "")
    opening += _example(now).start if now.load_line and not failures else ""
    forgotten = now.dead_ends[1:] if failures == 2 else now.dead_ends
    step_request = _primed(_without(request, forgotten), [Said("assistant", opening)], _CODE_TOKENS)
    if failures:
        step_request = dataclasses.replace(step_request, temperature=max(request.temperature or 0, _RETRY_TEMPERATURE))

    def finish(reply: ModelReply) -> ModelReply:
        if reply.cut_short and step_request.max_output_tokens == _CODE_TOKENS:  # it rambled: keep the whole lines
            reply = dataclasses.replace(reply, text=reply.text[: reply.text.rindex("\n") + 1], cut_short=False)
        return _as_call(reply, request, now)

    return Step(step_request, {"grammar": _code_grammar(now), "seed": failures}, finish, opening)


def _without(request: ModelRequest, call_ids: Sequence[str]) -> ModelRequest:
    entries = [entry for entry in request.entries if isinstance(entry, Said) or entry.call_id not in call_ids]
    return dataclasses.replace(request, entries=entries)


def _code_grammar(now: Situation) -> str:
    """A few lines, and no comments. Left free, the model "cleans" the table in ways that nobody asked for."""
    may_change = not now.load_line or len(now.dead_ends) > 1 or _ASKS_FOR_CHANGE.search(now.question)
    start = r"[^`#\n]" if may_change else r'([^`#d\n] | "d" [^f\n])'
    return rf'root ::= ({start} [^\n]* "\n"){{1,{_MAX_LINES}}} "```"'


def _open_step(request: ModelRequest, now: Situation) -> Step:
    """The model chooses between code and words."""
    return Step(_primed(request, [], _CODE_TOKENS), {}, lambda reply: _as_call(reply, request, now))


def _unled(request: ModelRequest) -> Step:
    """Other functions, or none: the examples would only mislead."""
    plain = _limited(
        without_tools(dataclasses.replace(request, entries=[*map(_as_read, request.entries)])), _CODE_TOKENS
    )
    return Step(plain, {}, lambda reply: with_calls(reply, request))


def _as_call(reply: ModelReply, request: ModelRequest, now: Situation) -> ModelReply:
    reply = with_calls(reply, request)
    calls = (python_call(call.call_id, _mended(code_of(call) or "", now)) for call in reply.calls[:1])
    return dataclasses.replace(reply, calls=tuple(calls))


def _mended(code: str, now: Situation) -> str:
    columns = now.columns if now.load_line else ()  # an earlier turn may have changed those of its `df`
    return with_imports(with_narrow_drops(with_real_names(code, columns), columns, now.question), now.variables)


def _primed(request: ModelRequest, ending: Sequence[Entry], max_tokens: int) -> ModelRequest:
    """The primer must open the prompt unchanged, so a caller's instructions come after it, as the user's."""
    own = request.instructions.removeprefix(instructions(None)).strip()
    entries = [*([Said("system", own)] if own else []), *map(_as_read, request.entries)]
    plain = [
        Said("user", entry.text) if isinstance(entry, Said) and entry.role == "system" else entry
        for entry in without_tools(ModelRequest("", entries)).entries
    ]
    shown = [*examples.PRIMER, *_example(situation_of(request.entries)).entries]
    primed = ModelRequest("", [*shown, *plain, *ending], temperature=request.temperature, top_p=request.top_p)
    return _limited(dataclasses.replace(primed, max_output_tokens=request.max_output_tokens), max_tokens)


def _example(now: Situation) -> examples.Example:
    return examples.example_for(now.question, has_table=bool(now.columns))


def _limited(request: ModelRequest, max_tokens: int) -> ModelRequest:
    limit = min(request.max_output_tokens or max_tokens, max_tokens)
    return dataclasses.replace(request, max_output_tokens=limit, temperature=request.temperature or 0)


def _as_read(entry: Entry) -> Entry:
    if isinstance(entry, Called):
        code = code_of(entry)
        return entry if code is None else python_call(entry.call_id, without_imports(code))
    if isinstance(entry, Returned):
        return Returned(entry.call_id, brief(entry))
    return Said("user", entry.short_text) if isinstance(entry, Briefed) else entry
