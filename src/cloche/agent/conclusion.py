"""Turns the way that a loop ended into an answer: its message, citations, grounding and receipt."""

import logging
import time
from dataclasses import replace

from cloche.agent.context.prompt import last_question
from cloche.agent.loop import Ending, Loop
from cloche.agent.task import Task
from cloche.core.answers import Answer, AnswerStatus, Failure
from cloche.core.errors import ClocheError, explain_os_error
from cloche.core.ids import new_id
from cloche.core.policy import GuardLevel
from cloche.core.references import Evaluation
from cloche.core.transcript import Citation, CodeRun, Message
from cloche.core.verdicts import ArtifactVerdict, Mode
from cloche.receipts.issuing import Receipts

_log = logging.getLogger("cloche.agent")


def concluded(answer: Answer, task: Task, ending: Ending) -> Answer:
    judgement, draft = ending.reviewed.judgement, ending.reviewed.draft
    has_text = not ending.calls and ending.status in (AnswerStatus.COMPLETED, AnswerStatus.INCOMPLETE)
    items = answer.items + ending.calls
    if has_text:
        text = judgement.text
        if not text and ending.status is AnswerStatus.COMPLETED:
            text = " ".join(["The model stopped before it answered.", *judgement.grounding.reasons])
        is_explanation = text != draft and (judgement.grounding.mode is Mode.REFUSED or not judgement.text)
        message = Message(
            id=new_id("msg_"),
            role="assistant",
            text=text,
            citations=_citations(answer, task, ending),
            answer_id=answer.id,
            withheld=is_explanation,
        )
        items = (*items, message)
    return replace(answer, status=ending.status, items=items, grounding=judgement.grounding)


def interrupted(answer: Answer, loop: Loop, failure: Failure | None) -> Answer:
    """An answer that failed, or without a failure was cancelled. What it ran is still accounted for."""
    reason = failure.message if failure else "The answer was cancelled."
    return replace(
        answer,
        status=AnswerStatus.FAILED if failure else AnswerStatus.CANCELLED,
        error=failure,
        grounding=loop.without_text(GuardLevel.REPORT, reason).judgement.grounding,
    )


def signed(answer: Answer, tenant: str, task: Task, receipts: Receipts, evaluation: Evaluation) -> Answer:
    assert answer.grounding is not None
    asked = task.history.items[last_question(task.history.items)]
    receipt_id = receipts.issue(
        tenant,
        question=asked.text if isinstance(asked, Message) else "",
        text=answer.text,
        grounding=answer.grounding,
        container_id=answer.container_id,
        executions=answer.executions,
        evaluation=evaluation,
        model=answer.model,
        interpreter_offered=task.container is not None,
        status=answer.status,
    )
    return replace(answer, grounding=replace(answer.grounding, receipt_id=receipt_id))


def failed(answer: Answer, error: Exception) -> Answer:
    """For a failure in the making of the record itself. Text that could not be recorded is not delivered."""
    runs = tuple(item for item in answer.items if isinstance(item, CodeRun))
    return replace(answer, status=AnswerStatus.FAILED, items=runs, error=failure_of(error), finished_at=time.time())


def failure_of(error: Exception) -> Failure:
    known = error if isinstance(error, ClocheError) else explain_os_error(error)
    if known:
        return Failure(known.code, known.message, known.status)
    _log.error("an answer failed", exc_info=error)
    return Failure("internal_error", "cloche failed unexpectedly. Its log has the cause.")


def _citations(answer: Answer, task: Task, ending: Ending) -> tuple[Citation, ...]:
    if task.container is None:
        return ()
    cited = [each for each in ending.reviewed.judgement.citations if each.file.id]
    paths = {citation.file.path for citation in cited}
    paused = _before_the_function_calls(task)
    made = {file.path: file for run in paused if run.execution for file in run.execution.files}
    files = [file for path, file in made.items() if path not in paths and file.verdict is ArtifactVerdict.ACCEPTED]
    runs = [*paused, *(item for item in answer.items if isinstance(item, CodeRun))]
    charts = [chart for run in runs for chart in run.charts or (run.execution.charts if run.execution else ())]
    return (*cited, *map(Citation, files + charts))


def _before_the_function_calls(task: Task) -> list[CodeRun]:
    """Runs that no message has followed yet: their answer stopped to call the caller's functions."""
    runs: list[CodeRun] = []
    for item in task.history.items:
        if isinstance(item, Message):
            runs = []
        elif isinstance(item, CodeRun):
            runs.append(item)
    return runs
