"""A conversation as people read it: each question with its answer, and the cells that they ran between."""

from dataclasses import dataclass

from cloche.core.answers import Answer, AnswerStatus, Failure
from cloche.core.errors import InvalidInput
from cloche.core.executions import Language, Notice
from cloche.core.files import ContainerFile
from cloche.core.paging import Page, Window
from cloche.core.transcript import CodeRun, Item, Message
from cloche.core.verdicts import Grounding
from cloche.engine.engine import Engine
from cloche.engine.views import Execution, execution_of


@dataclass(frozen=True)
class Step:
    """`execution` is null when the code could not be run, or its container has been deleted."""

    id: str
    code: str
    language: Language
    execution: Execution | None


@dataclass(frozen=True, kw_only=True)
class Turn:
    """A question and its answer, whose id it has. With no `question`, it is one cell that the caller ran.

    `withheld` says that `text` is the guard's explanation. `grounding` is null until an answer has ended.
    """

    id: str
    created_at: float
    finished_at: float | None = None
    question: str | None = None
    status: AnswerStatus = AnswerStatus.COMPLETED
    steps: tuple[Step, ...] = ()
    text: str = ""
    withheld: bool = False
    grounding: Grounding | None = None
    files: tuple[ContainerFile, ...] = ()
    notices: tuple[Notice, ...] = ()
    error: Failure | None = None
    model: str | None = None


def turns(engine: Engine, tenant: str, conversation_id: str, window: Window) -> Page[Turn]:
    """Those in progress, stopped or failed are among them, and so are the ones that a fork inherited."""
    items = engine.agent.conversations.items(tenant, conversation_id)
    entries = _in_order(engine.store.answers.of_conversation(tenant, conversation_id), items)
    entries = entries[:: 1 if window.order == "asc" else -1]
    ids = [entry.id for entry in entries]
    if window.after is not None and window.after not in ids:
        raise InvalidInput("`after` is not a turn of this conversation. Use the last id of a page.", param="after")
    rest = entries[ids.index(window.after) + 1 :] if window.after else entries
    return Page([turn_of(engine, tenant, entry) for entry in rest[: window.limit]], len(rest) > window.limit)


def turn_of(engine: Engine, tenant: str, entry: Answer | CodeRun) -> Turn:
    if isinstance(entry, CodeRun):
        step = _step(engine, tenant, entry)
        return Turn(id=entry.id, created_at=step.execution.created_at if step.execution else 0, steps=(step,))
    asked = [
        i.text for i in engine.store.answers.inputs(tenant, entry.id) if isinstance(i, Message) and i.role == "user"
    ]
    return Turn(
        id=entry.id,
        created_at=entry.created_at,
        finished_at=entry.finished_at,
        question=asked[-1] if asked else "",
        status=entry.status,
        steps=tuple(_step(engine, tenant, item) for item in entry.items if isinstance(item, CodeRun)),
        text=entry.text,
        withheld=any(isinstance(item, Message) and item.withheld for item in entry.items),
        grounding=entry.grounding,
        files=entry.files,
        notices=entry.notices,
        error=entry.error,
        model=entry.model,
    )


def _step(engine: Engine, tenant: str, run: CodeRun) -> Step:
    execution = run.execution or engine.containers.execution(tenant, run.id)
    return Step(run.id, run.code, run.language, execution_of(execution) if execution else None)


def _in_order(answers: list[Answer], items: tuple[Item, ...]) -> list[Answer | CodeRun]:
    """A run that belongs to no answer goes after the answer that it follows in the transcript."""
    answer_of = {item.id: index for index, answer in enumerate(answers) for item in answer.items}
    placed: list[tuple[int, Answer | CodeRun]] = list(enumerate(answers))
    place = -1
    for item in items:
        place = answer_of.get(item.id, place)
        if isinstance(item, CodeRun) and item.id not in answer_of:
            placed.append((place, item))
    return [entry for _, entry in sorted(placed, key=lambda each: each[0])]
