"""Asking in our own terms: a question or a cell is the next turn of a conversation."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import dropwhile

from cloche.agent.service import Agent
from cloche.agent.tools import Tools
from cloche.containers.service import Containers
from cloche.core.answers import Answer, CodeTool, Conversation, Question, user_message
from cloche.core.cancellation import Cancellation
from cloche.core.errors import Conflict, InvalidInput, NotFound
from cloche.core.events import Event, Started
from cloche.core.executions import Cell, Output
from cloche.core.paging import Page, Window
from cloche.core.transcript import CodeRun, Item, Message
from cloche.engine.repeats import Repeats
from cloche.engine.views import Step, Turn, execution_of
from cloche.store.store import Store

_FIRST_READ = 5
"""Answers that are read beyond a page of turns, at first."""
_ITEMS_IN_TURN = 4


class Questions:
    def __init__(self, store: Store, containers: Containers, agent: Agent) -> None:
        self._answers, self._containers = store.answers, containers
        self._agent, self._conversations = agent, agent.conversations
        self._once = Repeats(agent.queues).once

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
        answer_id: str | None = None,
    ) -> Iterator[Event]:
        """Asks in a conversation, or in a container's own one. Without `cancellation` it runs in the background."""
        question = Question(
            items=(user_message(text),),
            model=model,
            instructions=instructions,
            interpreter=CodeTool(container_id=container_id),
            conversation_id=conversation_id or self._conversations.of_container(tenant, container_id or "").id,
            background=cancellation is None,
            answer_id=answer_id,
        )
        if conversation_id:
            self._conversations.entitle(tenant, conversation_id, question.items)
        return self._agent.ask(tenant, question, cancellation)

    def start_question(self, tenant: str, conversation_id: str, text: str, model: str | None, key: str | None) -> Turn:
        """Returns at once. Here and below, a request with the `key` of an earlier one gets what that one made."""

        def start(turn_id: str) -> Turn:
            started = next(self.ask(tenant, text, conversation_id=conversation_id, model=model, answer_id=turn_id))
            assert isinstance(started, Started)
            return self.turn_of(tenant, started.answer)

        find = partial(self.turn, tenant)
        turn = self._once(tenant, key, within=conversation_id, prefix="resp_", find=find, make=start)
        _check_repeat(key, turn.question == text)
        return turn

    def start_cell(self, tenant: str, conversation_id: str, cell: Cell, key: str | None) -> Turn:
        """Returns at once."""
        start = partial(self._agent.cells.start, tenant, conversation_id, cell)
        return self._cell_once(tenant, conversation_id, cell, key, start)

    def run_cell(
        self,
        tenant: str,
        conversation_id: str,
        cell: Cell,
        key: str | None,
        on_output: Callable[[Output], None] | None,
        stop: Cancellation,
    ) -> Turn:
        run = partial(self._agent.cells.run, tenant, conversation_id, cell, on_output=on_output, stop=stop)
        return self._cell_once(tenant, conversation_id, cell, key, run)

    def _cell_once(
        self, tenant: str, conversation_id: str, cell: Cell, key: str | None, run: Callable[[str], Answer | CodeRun]
    ) -> Turn:
        def make(turn_id: str) -> Turn:
            return self.turn_of(tenant, run(turn_id))

        find = partial(self.turn, tenant)
        turn = self._once(tenant, key, within=conversation_id, prefix="exec_", find=find, make=make)
        _check_repeat(key, turn.steps[0].code == cell.code)
        return turn

    def fork(self, tenant: str, conversation_id: str, key: str | None) -> Conversation:
        find, make = (
            partial(self._conversations.get, tenant),
            partial(self._conversations.fork, tenant, conversation_id),
        )
        return self._once(tenant, key, within=conversation_id, prefix="conv_", find=find, make=make)

    def turn(self, tenant: str, turn_id: str) -> Turn:
        entry = self._answers.get(tenant, turn_id) or self._answers.item(tenant, turn_id)
        if not isinstance(entry, Answer | CodeRun):
            raise NotFound(f"There is no turn {turn_id[:80]!r}.", param="turn_id")
        return self.turn_of(tenant, entry)

    def on_record(self, tenant: str, answer_id: str) -> Answer | None:
        """Without its executions. One that was not to be stored has no items, but names its container."""
        return self._answers.get(tenant, answer_id, unstored_too=True)

    def follow(self, tenant: str, turn_id: str, leaving: Cancellation) -> Iterator[Event]:
        """A turn's events from its start. A cell that has ended has none left: `turn` has all of it."""
        self.turn(tenant, turn_id)
        with suppress(NotFound):
            yield from self._agent.follow(tenant, turn_id, leaving)

    def cancel(self, tenant: str, turn_id: str) -> Turn:
        """One that has ended stays as it is."""
        with suppress(NotFound):  # a cell is no answer once it has ended
            self._agent.cancel(tenant, turn_id)
        return self.turn(tenant, turn_id)

    def turns(self, tenant: str, conversation_id: str, window: Window) -> Page[Turn]:
        """Those in progress, stopped or failed are among them, and so are the ones that a fork inherited."""
        count = _FIRST_READ + window.limit if window.order == "desc" else None
        while True:
            entries, is_whole = self._latest(tenant, conversation_id, count)
            entries = entries[:: 1 if window.order == "asc" else -1]
            starts = {None: 0} | {entry.id: start for start, entry in enumerate(entries, 1)}
            rest = entries[starts.get(window.after, len(entries)) :]
            if count is None or is_whole or len(rest) > window.limit:
                break
            count *= 4
        if window.after not in starts:
            raise InvalidInput("`after` is not a turn of this conversation. Use the last id of a page.", param="after")
        return Page([self.turn_of(tenant, entry) for entry in rest[: window.limit]], len(rest) > window.limit)

    def _latest(self, tenant: str, conversation_id: str, count: int | None) -> tuple[list[Answer | CodeRun], bool]:
        """The turns among the last `count` answers and their share of items, and whether there are no others."""
        items = self._conversations.items(tenant, conversation_id, count and count * _ITEMS_IN_TURN)
        answers, ran_at = self._answers.of_conversation(tenant, conversation_id, count), partial(self._ran_at, tenant)
        if count is None or (len(answers) < count and len(items) < count * _ITEMS_IN_TURN):
            return _in_order(answers, items, ran_at), True
        # The order is known only as far back as both reach.
        if len(answers) == count:
            made = {item.id for answer in answers for item in answer.items}
            items = tuple(dropwhile(lambda item: item.id not in made, items))
        read = {item.id for item in items}

        def is_too_early(entry: Answer | CodeRun) -> bool:
            return isinstance(entry, Answer) and read.isdisjoint(item.id for item in entry.items)

        return list(dropwhile(is_too_early, _in_order(answers, items, ran_at))), False

    def turn_of(self, tenant: str, entry: Answer | CodeRun) -> Turn:
        if isinstance(entry, CodeRun):
            step = self._step(tenant, entry)
            return Turn(id=entry.id, created_at=step.execution.created_at if step.execution else 0, steps=(step,))
        if entry.is_cell:
            steps = tuple(self._step(tenant, item) for item in entry.items if isinstance(item, CodeRun))
            return Turn(id=entry.id, created_at=entry.created_at, status=entry.status, steps=steps, error=entry.error)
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

    def _ran_at(self, tenant: str, run: CodeRun) -> float:
        execution = self._containers.execution(tenant, run.id)
        return execution.created_at if execution else 0


def check_tools(question: Question) -> None:
    """Raise what asking would, so that a bad setup is never stored."""
    Tools(question)


def _check_repeat(key: str | None, is_same: bool) -> None:
    if key is not None and not is_same:
        raise Conflict("This Idempotency-Key was used for another request. Send a new one.", param="Idempotency-Key")


def _in_order(
    answers: list[Answer], items: tuple[Item, ...], ran_at: Callable[[CodeRun], float]
) -> list[Answer | CodeRun]:
    """A run that belongs to no answer goes after the answer that it follows in the transcript.

    An answer that was stopped before it did anything is not in the transcript, so there the time decides.
    """
    answer_of = {item.id: index for index, answer in enumerate(answers) for item in answer.items}
    recorded = {answer_of.get(item.id) for item in items}
    placed: list[tuple[int, Answer | CodeRun]] = list(enumerate(answers))
    place = -1
    for item in items:
        place = answer_of.get(item.id, place)
        if isinstance(item, CodeRun) and item.id not in answer_of:
            while (after := place + 1) < len(answers) and after not in recorded:
                if answers[after].created_at > ran_at(item):
                    break
                place = after
            placed.append((place, item))
    return [entry for _, entry in sorted(placed, key=lambda each: each[0])]
