"""An execution as text or as a JSON value, for protocols that have no place for results, displays or notices."""

import ast
import json
import re
from collections.abc import Iterable

from cloche.api.kit.fields import Json
from cloche.core.answers import Answer, AnswerStatus
from cloche.core.executions import Execution, Notice, Status, shown_texts
from cloche.core.transcript import FunctionCall

MAX_LITERAL_CHARS = 100_000
"""A result is untrusted, and its syntax tree takes some hundred times its size."""
_NUMPY_NUMBER = re.compile(r"np\.(?:float|u?int)\d+\(([^()]*)\)|np\.(True|False)_")
_QUIET_ESCAPE = re.compile(r"\\[\\'\"nrtxuU]")


def logs_of(execution: Execution) -> str:
    """Standard output and error, displays, the result and the error, as one text."""
    return _lines(
        [execution.stdout, execution.stderr, *shown_texts(execution.displays, execution.result), _failure(execution)]
    )


def stdout_of(execution: Execution) -> str:
    """What was printed and shown, then the value of the last expression."""
    return _lines([execution.stdout, *shown_texts(execution.displays, execution.result)])


def stderr_of(execution: Execution) -> str:
    return _lines([execution.stderr, _failure(execution)])


def unfinished(answer: Answer) -> str | None:
    """What to say in place of an answer that failed or was cancelled."""
    if answer.status not in (AnswerStatus.FAILED, AnswerStatus.CANCELLED):
        return None
    return f"The answer was not finished. {answer.error.message if answer.error else 'It was cancelled.'}"


def arguments_of(call: FunctionCall) -> Json:
    """The loop hands over only calls whose arguments are one JSON object."""
    arguments: Json = json.loads(call.arguments, strict=False)
    return arguments


def _failure(execution: Execution) -> str:
    """The traceback of a cell that was stopped shows only where it had got to, so the cause follows it."""
    if (error := execution.error) is None:
        return ""
    has_cause = error.traceback and execution.status is Status.ERROR
    return error.traceback if has_cause else _lines([error.traceback, f"{error.name}: {error.message}"])


def _lines(texts: Iterable[str]) -> str:
    parts = [text for text in texts if text]
    return "".join(text if text.endswith("\n") else f"{text}\n" for text in parts[:-1]) + "".join(parts[-1:])


def value_of(result: str) -> object:
    """The JSON value that a result's text spells: 43 for "43". Any other result stays as its text."""
    if len(result) > MAX_LITERAL_CHARS or "\\" in _QUIET_ESCAPE.sub("", result):  # the parser would print a warning
        return result
    number = _NUMPY_NUMBER.fullmatch(result)
    try:
        value = ast.literal_eval(number[1] or number[2] if number else result)
        return json.loads(json.dumps(value, allow_nan=False, ensure_ascii=False).encode())
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError, OverflowError):
        return result


def is_news(notice: Notice) -> bool:
    """Readers take any remark for trouble, so a waking that lost nothing says nothing."""
    return bool(notice.lost) or notice.code != "state_restored"


def remarks(execution: Execution) -> str:
    """Lines for stderr."""
    said = [notice.message for notice in execution.notices if is_news(notice)]
    said += ["The output was too long and was cut (CLOCHE_MAX_OUTPUT_BYTES)."] * execution.truncated
    new_line = "\n" if said and execution.stderr and not execution.stderr.endswith("\n") else ""
    return new_line + "".join(f"cloche: {line}\n" for line in said)
