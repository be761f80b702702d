"""Output and failures as text, for protocols that have no place for results, displays or errors."""

import json
from collections.abc import Iterable

from cloche.api.kit.fields import Json
from cloche.core.answers import Answer, AnswerStatus
from cloche.core.executions import Execution, shown_texts
from cloche.core.transcript import FunctionCall


def logs_of(execution: Execution) -> str:
    """All of it as one text."""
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
    error = execution.error
    return (error.traceback or f"{error.name}: {error.message}") if error else ""


def _lines(texts: Iterable[str]) -> str:
    parts = [text for text in texts if text]
    return "".join(text if text.endswith("\n") else f"{text}\n" for text in parts[:-1]) + "".join(parts[-1:])
