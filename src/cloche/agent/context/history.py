"""What came before a question: the earlier items, and the container that they ran in.

History arrives by conversation, by previous answer or replayed by the caller. However it comes, a run's code and
output are read from the store, so a caller cannot make up evidence.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import dropwhile, starmap, takewhile

from cloche.agent.context.excerpt import MAX_READ_ITEMS, Excerpt, Held
from cloche.containers.service import Containers
from cloche.core.answers import Answer, AnswerStatus, Conversation, Question
from cloche.core.errors import InvalidInput, NotFound
from cloche.core.executions import Execution
from cloche.core.ids import new_id
from cloche.core.transcript import Bookmark, CodeRun, FunctionCall, FunctionResult, Item, Message, is_for_code
from cloche.store.store import Store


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
    excerpt: Excerpt = field(default_factory=Excerpt)
    older: tuple[Item, ...] = ()
    """The few that the excerpt carries over from before `items`."""
    length: int = 0
    """Of `items`, with those of a conversation that were not read."""

    @property
    def known(self) -> tuple[Item, ...]:
        return (*self.older, *self.items)


def recall(store: Store, tenant: str, question: Question, context_chars: int) -> History:
    excerpt, container_id = _earlier(store, tenant, question, context_chars)
    before, unread = [*excerpt.older, *excerpt.items], 0
    if excerpt.bookmark and (holder := question.conversation_id):
        before = store.conversations.items_among(tenant, holder, [item.id for item in question.items])
        unread = store.conversations.length(tenant, holder) - len(excerpt.items)
    new = distinct(question.items, before)
    items = excerpt.items + new
    _check_calls_are_answered(items)
    waiting = _waiting(items) if question.interpreter else None
    # A stored run that waited is there twice, by its start and by its end.
    items = distinct((item for item in items if not is_for_code(item)), [waiting.run] if waiting else [])
    if not items:
        raise InvalidInput("There is nothing to answer: send a message.", param="input")
    older = distinct(excerpt.older, items)
    runs = [item.id for item in (*older, *items) if isinstance(item, CodeRun)]
    executions = store.executions.several(tenant, excerpt.recalled(runs))
    older, items = (tuple(_with(item, executions.get(item.id)) for item in part) for part in (older, items))
    container_id = (
        container_id
        or _container_of_runs([*older, *items, *([waiting.run] if waiting else [])])
        or _container_of_message(store, tenant, new)
    )
    is_detached = container_id is None and _is_replayed_without_record(store, tenant, new)
    return History(
        items, new, container_id, excerpt.file_ids, waiting, is_detached, excerpt, older, unread + len(items)
    )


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
    return _with(item, containers.execution(tenant, item.id)) if isinstance(item, CodeRun) else item


def _with(item: Item, execution: Execution | None) -> Item:
    if not isinstance(item, CodeRun):
        return item
    if execution is None:
        return replace(item, execution=None) if item.execution else item
    return replace(CodeRun.of(execution), id=item.id, charts=item.charts, span=item.span)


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


def _earlier(store: Store, tenant: str, question: Question, context_chars: int) -> tuple[Excerpt, str | None]:
    """With the container that it ended in."""
    conversation_id = question.conversation_id or question.aside_from
    if conversation_id and question.previous_id:
        raise InvalidInput("Name a conversation or a previous response, not both.", param="previous_response_id")
    end: Answer | Conversation
    if question.previous_id:
        end, read = _previous(store, tenant, question.previous_id), _of_chain
    elif not conversation_id:
        return Excerpt(), None
    elif conversation := store.conversations.get(tenant, conversation_id):
        end, read = conversation, _of_conversation
    else:
        raise NotFound(f"There is no conversation {conversation_id!r}.", param="conversation")
    excerpt = Excerpt(file_ids=end.file_ids, context_chars=context_chars)
    # A larger context has room for more than the bookmark leaves, and the bookmark's item may have been deleted.
    if (mark := end.bookmark) and mark.context_chars >= context_chars and (recent := read(store, tenant, end.id, mark)):
        carried = tuple(starmap(Held, store.answers.items_named(tenant, mark.carried)))
        excerpt = replace(excerpt, recent=recent, carried=carried, bookmark=mark)
    else:
        excerpt = replace(excerpt, recent=read(store, tenant, end.id, None))
    return excerpt.bounded(), end.container_id


def _previous(store: Store, tenant: str, answer_id: str) -> Answer:
    answer = store.answers.get(tenant, answer_id)
    if answer is None:
        raise NotFound(
            f"There is no previous response {answer_id!r}. It was deleted, or was made without `store`.",
            code="previous_response_not_found",
            param="previous_response_id",
        )
    if answer.status is AnswerStatus.IN_PROGRESS:
        raise InvalidInput(
            f"{answer_id} is still in progress. Wait for it, or cancel it.", param="previous_response_id"
        )
    return answer


def _of_conversation(store: Store, tenant: str, holder: str, bookmark: Bookmark | None) -> tuple[Held, ...]:
    """Here and below: from the bookmark on, and nothing if its item is gone."""
    records = store.conversations
    items = records.items_from(tenant, holder, bookmark.first) if bookmark else records.items(tenant, holder)
    return tuple(Held(holder, item) for item in items)


def _of_chain(store: Store, tenant: str, holder: str, bookmark: Bookmark | None) -> tuple[Held, ...]:
    links = store.answers.chain(tenant, holder, back_to=bookmark.holder if bookmark else None, most=MAX_READ_ITEMS)
    held = tuple(Held(link.id, item) for link in links for item in link.items)
    if links and (root := links[0].conversation_id) and (bookmark is None or bookmark.holder == root):
        ids = {item.id for item in links[0].items}
        held = (
            *takewhile(lambda each: each.item.id not in ids, _of_conversation(store, tenant, root, bookmark)),
            *held,
        )
    if bookmark is None:
        return held
    return tuple(dropwhile(lambda each: (each.holder, each.item.id) != (bookmark.holder, bookmark.first), held))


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
