"""Containers, executions and answers as JSON documents, the same on the command line and over HTTP."""

from dataclasses import dataclass
from typing import Any

import msgspec

from cloche.core import answers
from cloche.core.answers import AnswerStatus, Failure
from cloche.core.containers import NAMED, Container
from cloche.core.executions import Execution, Notice
from cloche.core.files import ContainerFile
from cloche.core.verdicts import Grounding, Mode


def chosen_alias(container: Container) -> str | None:
    """The name that finds it again. The aliases of E2B and dynamic sessions find it only through their own routes."""
    return container.alias.removeprefix(NAMED) if container.alias and container.alias.startswith(NAMED) else None


def execution_document(execution: Execution) -> dict[str, Any]:
    return {"id": execution.id, "object": "container.execution", **msgspec.to_builtins(execution)}


@dataclass(frozen=True, kw_only=True)
class Answer:
    """A finished answer. `files` are those that it made or mentions, charts included. `error` is set if it failed."""

    text: str
    grounding: Grounding
    executions: tuple[Execution, ...]
    files: tuple[ContainerFile, ...]
    notices: tuple[Notice, ...]
    id: str
    status: AnswerStatus
    error: Failure | None
    model: str
    container_id: str | None

    def __str__(self) -> str:
        return self.text


def answer_of(answer: answers.Answer) -> Answer:
    return Answer(
        text=answer.text,
        grounding=answer.grounding or Grounding(Mode.REFUSED, bool(answer.executions)),
        executions=answer.executions,
        files=answer.files,
        notices=answer.all_notices,
        id=answer.id,
        status=answer.status,
        error=answer.error,
        model=answer.model,
        container_id=answer.container_id,
    )


def answer_document(answer: Answer) -> dict[str, Any]:
    executions = [execution_document(execution) for execution in answer.executions]
    return vars(answer) | {"object": "container.answer", "executions": executions}
