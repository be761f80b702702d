"""Asking in our own terms: a question or a cell is the next turn of a conversation."""

from collections.abc import Callable, Iterator

from cloche.agent.service import Agent
from cloche.agent.tools import Tools
from cloche.containers.service import Containers
from cloche.core.answers import Answer, CodeTool, Question, user_message
from cloche.core.cancellation import Cancellation
from cloche.core.errors import InvalidInput
from cloche.core.events import Event
from cloche.core.executions import Cell, Output
from cloche.core.paging import Page, Window
from cloche.core.transcript import CodeRun, Item, Message
from cloche.engine.views import Step, Turn, execution_of
from cloche.store.store import Store


class Questions:
    def __init__(self, store: Store, containers: Containers, agent: Agent) -> None:
        self._answers, self._containers = store.answers, containers
        self._agent, self._conversations = agent, agent.conversations

    def ask(
        self,
        tenant: str,
        text: str,
        *,
        conversation_id: str | None = None,
        container_id: str | None = None,
        model: str | None = None,
        instructions: str | None = None,
        cancellation: Cancellation | None = None,
    ) -> Iterator[Event]:
        """Asks in a conversation, or in a container's own one. Without `cancellation` it runs in the background."""
        question = Question(
            items=(user_message(text),),
            model=model,
            instructions=instructions,
            interpreter=CodeTool(container_id=container_id),
            conversation_id=conversation_id or self._conversations.of_container(tenant, container_id or "").id,
            background=cancellation is None,
        )
        if conversation_id:
            self._conversations.entitle(tenant, conversation_id, question.items)
        return self._agent.ask(tenant, question, cancellation)

    def run_cell(
        self,
        tenant: str,
        conversation_id: str,
        cell: Cell,
        on_output: Callable[[Output], None] | None,
        stop: Cancellation,
    ) -> Turn:
        """Run the caller's cell as a turn. The model later sees it as a run of its own."""
        container_id = self._conversations.container(tenant, conversation_id).id
        execution = self._containers.run(tenant, container_id, cell, on_output=on_output, cancellation=stop)
        ran = CodeRun(
            id=execution.id, code=cell.code, language=cell.language, container_id=container_id, execution=execution
        )
        if execution.number:
            self._conversations.add_items(tenant, conversation_id, [ran])
        return self.turn_of(tenant, ran)

    def turns(self, tenant: str, conversation_id: str, window: Window) -> Page[Turn]:
        """Those in progress, stopped or failed are among them, and so are the ones that a fork inherited."""
        items = self._conversations.items(tenant, conversation_id)
        entries = _in_order(self._answers.of_conversation(tenant, conversation_id), items)
        entries = entries[:: 1 if window.order == "asc" else -1]
        ids = [entry.id for entry in entries]
        if window.after is not None and window.after not in ids:
            raise InvalidInput("`after` is not a turn of this conversation. Use the last id of a page.", param="after")
        rest = entries[ids.index(window.after) + 1 :] if window.after else entries
        return Page([self.turn_of(tenant, entry) for entry in rest[: window.limit]], len(rest) > window.limit)

    def turn_of(self, tenant: str, entry: Answer | CodeRun) -> Turn:
        if isinstance(entry, CodeRun):
            step = self._step(tenant, entry)
            return Turn(id=entry.id, created_at=step.execution.created_at if step.execution else 0, steps=(step,))
        asked = [i.text for i in self._answers.inputs(tenant, entry.id) if isinstance(i, Message) and i.role == "user"]
        return Turn(
            id=entry.id,
            created_at=entry.created_at,
            finished_at=entry.finished_at,
            question=asked[-1] if asked else "",
            status=entry.status,
            steps=tuple(self._step(tenant, item) for item in entry.items if isinstance(item, CodeRun)),
            text=entry.text,
            withheld=any(isinstance(item, Message) and item.withheld for item in entry.items),
            grounding=entry.grounding,
            files=entry.files,
            notices=entry.notices,
            error=entry.error,
            model=entry.model,
        )

    def _step(self, tenant: str, run: CodeRun) -> Step:
        execution = run.execution or self._containers.execution(tenant, run.id)
        return Step(run.id, run.code, run.language, execution_of(execution) if execution else None)


def check_tools(question: Question) -> None:
    """Raise what asking would, so that a bad setup is never stored."""
    Tools(question)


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
