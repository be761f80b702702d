"""What came before a question: the earlier items, and the container that they ran in.

History arrives by conversation, by previous answer or replayed by the caller. However it comes, a run's code and
output are read from the store, so a caller cannot make up evidence.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from cloche.containers.service import Containers
from cloche.core.answers import AnswerStatus, Question
from cloche.core.errors import InvalidInput, NotFound
from cloche.core.ids import new_id
from cloche.core.transcript import CodeRun, FunctionCall, FunctionResult, Item, Message, is_for_code
from cloche.store.store import Store

MAX_LINKED_ANSWERS = 200
"""How far a chain of previous answers is followed. No model's context holds more."""
MIN_RECALLED_RUNS = 50
"""The latest runs whose output is shown to the model and counts as evidence."""
_FORGOTTEN_TOGETHER = 25  # one at a time would change the prompt's start in every turn


@dataclass(frozen=True)
class Waiting:
    """A run that stopped for the caller's functions, and the results that the caller has now sent."""

    run: CodeRun
    results: tuple[FunctionResult, ...]


@dataclass(frozen=True)
class History:
    """`new` are the question's own items. `items` are what the model reads, of those and of the earlier ones.

    `file_ids` are the uploads that earlier answers were given. `is_detached` says that the caller replayed the model's
    earlier work with nothing that leads to its container, so nobody knows whether it had one.
    """

    items: tuple[Item, ...]
    new: tuple[Item, ...]
    container_id: str | None
    file_ids: tuple[str, ...]
    waiting: Waiting | None = None
    is_detached: bool = False


def recall(store: Store, containers: Containers, tenant: str, question: Question) -> History:
    earlier = _earlier(store, tenant, question)
    new = distinct(question.items, earlier.items)
    items = earlier.items + new
    if not items:
        raise InvalidInput("There is nothing to answer: send a message.", param="input")
    _check_calls_are_answered(items)
    waiting = _waiting(items) if question.interpreter else None
    # A stored run that waited is there twice, by its start and by its end.
    items = distinct((item for item in items if not is_for_code(item)), [waiting.run] if waiting else [])
    runs = [item.id for item in items if isinstance(item, CodeRun)]
    recent = set(runs[max(len(runs) - MIN_RECALLED_RUNS, 0) // _FORGOTTEN_TOGETHER * _FORGOTTEN_TOGETHER :])
    items = tuple(with_execution(containers, tenant, item) if item.id in recent else _bare(item) for item in items)
    container_id = (
        earlier.container_id
        or _container_of_runs([*items, waiting.run] if waiting else items)
        or _container_of_message(store, tenant, new)
    )
    is_detached = container_id is None and _is_replayed_without_record(store, tenant, new)
    return History(items, new, container_id, earlier.file_ids, waiting, is_detached)


def _waiting(items: Sequence[Item]) -> Waiting | None:
    """There is one when the last that the model's side did was a call from code."""
    results: list[FunctionResult] = []
    for item in reversed(items):
        if isinstance(item, FunctionResult):
            results += [item] if is_for_code(item) else []
        elif isinstance(item, CodeRun):
            return Waiting(item, tuple(results)) if results else None
        elif not results and (isinstance(item, FunctionCall) or item.role == "assistant"):
            break
    return None


def with_execution(containers: Containers, tenant: str, item: Item) -> Item:
    """A run as the store knows it. Other items are unchanged."""
    if not isinstance(item, CodeRun):
        return item
    execution = containers.execution(tenant, item.id)
    if execution is None:
        return _bare(item)
    return replace(CodeRun.of(execution), id=item.id, charts=item.charts, span=item.span)


def attached(items: Iterable[Item]) -> tuple[str, ...]:
    """A file that a function returned to code is not among them: it goes to that code alone."""
    with_files = (item for item in items if isinstance(item, Message | FunctionResult) and not is_for_code(item))
    return tuple(file_id for item in with_files for file_id in item.file_ids)


def distinct(items: Iterable[Item], before: Iterable[Item] = ()) -> tuple[Item, ...]:
    """Give each item an id of its own, which paging needs. A run that is already there is left out."""
    seen = {item.id for item in before}
    kept = []
    for item in items:
        if item.id in seen:
            if isinstance(item, CodeRun):
                continue
            item = replace(item, id=new_id("msg_" if isinstance(item, Message) else "fc_"))
        seen.add(item.id)
        kept.append(item)
    return tuple(kept)


def _bare(item: Item) -> Item:
    return replace(item, execution=None) if isinstance(item, CodeRun) else item


def _earlier(store: Store, tenant: str, question: Question) -> History:
    if question.conversation_id and question.previous_id:
        raise InvalidInput("Name a conversation or a previous response, not both.", param="previous_response_id")
    if question.previous_id:
        return _of_answer(store, tenant, question.previous_id)
    if not question.conversation_id:
        return History((), (), None, ())
    conversation = store.conversations.get(tenant, question.conversation_id)
    if conversation is None:
        raise NotFound(f"There is no conversation {question.conversation_id!r}.", param="conversation")
    items = store.conversations.items(tenant, conversation.id)
    return History(items, (), conversation.container_id, conversation.file_ids)


def _of_answer(store: Store, tenant: str, answer_id: str) -> History:
    last = answer = store.answers.get(tenant, answer_id)
    if last is None:
        raise NotFound(
            f"There is no previous response {answer_id!r}. It was deleted, or was made without `store`.",
            code="previous_response_not_found",
            param="previous_response_id",
        )
    if last.status is AnswerStatus.IN_PROGRESS:
        raise InvalidInput(
            f"{answer_id} is still in progress. Wait for it, or cancel it.", param="previous_response_id"
        )
    items: tuple[Item, ...] = ()
    for _ in range(MAX_LINKED_ANSWERS):
        if answer is None:
            break
        turn = store.answers.inputs(tenant, answer.id) + answer.items
        items = turn + items
        if answer.conversation_id:
            items = _before(store.conversations.items(tenant, answer.conversation_id), turn) + items
        answer = store.answers.get(tenant, answer.previous_id) if answer.previous_id else None
    return History(items, (), last.container_id, last.file_ids)


def _before(items: tuple[Item, ...], turn: Sequence[Item]) -> tuple[Item, ...]:
    ids = {item.id for item in turn}
    return items[: next((index for index, item in enumerate(items) if item.id in ids), len(items))]


def _container_of_runs(items: Sequence[Item]) -> str | None:
    return next(
        (item.container_id for item in reversed(items) if isinstance(item, CodeRun) and item.container_id), None
    )


def _container_of_message(store: Store, tenant: str, items: Sequence[Item]) -> str | None:
    """Some frameworks replay only the messages. The last one's id, or a file that one cites, still leads there."""
    said = [item for item in items if isinstance(item, Message) and item.role == "assistant"]
    known = store.answers.item(tenant, said[-1].id) if said else None
    answer = store.answers.get(tenant, known.answer_id) if isinstance(known, Message) and known.answer_id else None
    cited = (citation.file.container_id for message in reversed(said) for citation in message.citations)
    return (answer and answer.container_id) or next(cited, None)


def _is_replayed_without_record(store: Store, tenant: str, items: Sequence[Item]) -> bool:
    """Only an id counts. Two people can have the very same text, and must not get each other's container by it."""
    for item in reversed(items):
        if isinstance(item, CodeRun):
            return True
        if isinstance(item, FunctionCall):
            return store.answers.item(tenant, item.id) is None
        if isinstance(item, Message) and item.role == "assistant":
            known = store.answers.item(tenant, item.id)
            return not (isinstance(known, Message) and known.answer_id)
    return False


def _check_calls_are_answered(items: Sequence[Item]) -> None:
    calls = {item.call_id for item in items if isinstance(item, FunctionCall)}
    results = {item.call_id for item in items if isinstance(item, FunctionResult)}
    if strays := results - calls:
        raise InvalidInput(f"No function call was found for the output with call_id {min(strays)!r}.", param="input")
    if waiting := calls - results:
        raise InvalidInput(f"No output was found for the function call {min(waiting)!r}. Send one.", param="input")
