"""The part of a stored history that a turn reads, so that its cost does not grow with the history. No I/O.

It begins where the last prompt began. A few items are carried over from before that: the system messages, the runs
that still count as evidence with their questions, and attachments that no answer has been given yet.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from cloche.agent.context.memory import digest_after
from cloche.core.transcript import Bookmark, CodeRun, FunctionCall, FunctionResult, Item, Message, is_for_code

MAX_READ_ITEMS = 6000
"""However large the model's context is."""
MIN_RECALLED_RUNS = 50
"""The latest runs whose output is shown to the model and counts as evidence."""
_FORGOTTEN_TOGETHER = 25  # one at a time would change the prompt's start in every turn
# Some clients send a new system message with each turn, and together those would come to fill the context.
_FIRST_SYSTEM_MESSAGES, _LAST_SYSTEM_MESSAGES = 10, 40
# In contexts, by the length of the text alone: when `bounded` cuts, and what it leaves.
_MOST, _LEFT = 3, 2


class Held(NamedTuple):
    """An item, and the id of the conversation or answer that it is stored under."""

    holder: str
    item: Item


@dataclass(frozen=True, kw_only=True)
class Excerpt:
    """`recent` are the items from the `bookmark` on, or all of them. `file_ids` are those that answers were given."""

    recent: tuple[Held, ...] = ()
    carried: tuple[Held, ...] = ()
    bookmark: Bookmark | None = None
    file_ids: tuple[str, ...] = ()
    context_chars: int = 0

    @cached_property
    def items(self) -> tuple[Item, ...]:
        """For the prompt. Where they begin in the middle of a turn, its question comes first."""
        return (*self._question, *(each.item for each in self.recent))

    @property
    def older(self) -> tuple[Item, ...]:
        """The rest of what is carried."""
        return tuple(each.item for each in self.carried if each.item not in self._question)

    @cached_property
    def _question(self) -> list[Item]:
        is_within_turn = self.recent and not is_question(self.recent[0].item)
        return [each.item for each in self.carried if is_question(each.item)][-1:] if is_within_turn else []

    def recalled(self, runs: Sequence[str]) -> Sequence[str]:
        """Of the ids of the runs that were read, oldest first, those that still count."""
        unread = self.bookmark.unread_runs if self.bookmark else 0
        forgotten = max(unread + len(runs) - MIN_RECALLED_RUNS, 0) // _FORGOTTEN_TOGETHER * _FORGOTTEN_TOGETHER
        return runs[max(forgotten - unread, 0) :]

    def bounded(self) -> "Excerpt":
        """For what no prompt has cut: items that were added in bulk, or one turn that goes on and on."""
        least_chars = _MOST * self.context_chars / MAX_READ_ITEMS
        sizes = [max(_chars(each.item), least_chars) for each in self.recent]
        if (left := sum(sizes)) <= _MOST * self.context_chars:
            return self
        index = 0
        while left > _LEFT * self.context_chars:
            left, index = left - sizes[index], index + 1
        places = list(self._places())
        later = [place for place in places if place >= index]
        questions = [place for place in later if is_question(self.recent[place].item)]
        return self._cut_at((questions or later or places[-1:] or [0])[0])

    def from_question(self, question_id: str, described_until: float) -> "Excerpt":
        """Without the turns that a prompt left out. It may begin earlier, since a new question is not stored yet."""
        named = next((at for at, each in enumerate(self.recent) if each.item.id == question_id), len(self.recent))
        places = (place for place in self._places() if place <= named and is_question(self.recent[place].item))
        return self._cut_at(max(places, default=0), described_until)

    def _places(self) -> Iterator[int]:
        """Where a cut parts no call from its result, or from the code that made it."""
        unanswered: set[str] = set()
        for index, (_, item) in enumerate(self.recent):
            if not (unanswered or is_for_code(item) or isinstance(item, FunctionResult)):
                yield index
            if isinstance(item, FunctionCall):
                unanswered.add(item.call_id)
            elif isinstance(item, FunctionResult):
                unanswered.discard(item.call_id)

    def _cut_at(self, index: int, described_until: float = 0) -> "Excerpt":
        passed, recent = self.recent[:index], self.recent[index:]
        if all(_is_system(each.item) for each in passed):
            return self
        before, old = (*self.carried, *passed), self.bookmark or Bookmark(holder="", first="")
        carried = self._to_carry(before, recent)
        bookmark = Bookmark(
            holder=recent[0].holder,
            first=recent[0].item.id,
            carried=_by_holder(carried),
            unread_runs=old.unread_runs + len(_runs(before)) - len(_runs(carried)),
            digest=digest_after(old.digest, _as_prompted(self.items[: len(self._question) + index])),
            described_until=max(old.described_until, described_until),
            context_chars=self.context_chars,
        )
        return replace(self, recent=recent, carried=carried, bookmark=bookmark)

    def _to_carry(self, before: Sequence[Held], recent: Sequence[Held]) -> tuple[Held, ...]:
        recalled, given = set(self.recalled(_runs((*before, *recent)))), set(self.file_ids)
        by_text = {
            item.text: at for at, (_, item) in enumerate(before) if isinstance(item, Message) and _is_system(item)
        }
        system = sorted(by_text.values())
        wanted, question = {*system[:_FIRST_SYSTEM_MESSAGES], *system[-_LAST_SYSTEM_MESSAGES:]}, list[int]()
        for index, (_, item) in enumerate(before):
            question = [index] if is_question(item) else question
            if isinstance(item, CodeRun) and item.id in recalled:
                wanted.update(question, [index])
            elif not given.issuperset(attached([item])):
                wanted.add(index)
        if not is_question(recent[0].item):
            wanted.update(question)
        return tuple(before[index] for index in sorted(wanted))


def is_question(item: Item) -> bool:
    return isinstance(item, Message) and item.role == "user"


def attached(items: Iterable[Item]) -> tuple[str, ...]:
    """A file that a function returned to code is not among them: it goes to that code alone."""
    with_files = (item for item in items if isinstance(item, Message | FunctionResult) and not is_for_code(item))
    return tuple(file_id for item in with_files for file_id in item.file_ids)


def _is_system(item: Item) -> bool:
    return isinstance(item, Message) and item.role == "system"


def _runs(among: Iterable[Held]) -> list[str]:
    return list(dict.fromkeys(item.id for _, item in among if isinstance(item, CodeRun)))


def _as_prompted(items: Iterable[Item]) -> Iterable[Item]:
    """Without the calls that code made, and with a run that waited for those only once."""
    return {item.id: item for item in items if not is_for_code(item)}.values()


def _by_holder(among: Iterable[Held]) -> dict[str, tuple[str, ...]]:
    ids: dict[str, tuple[str, ...]] = {}
    for holder, item in among:
        ids[holder] = (*ids.get(holder, ()), item.id)
    return ids


def _chars(item: Item) -> int:
    if is_for_code(item):
        return 0
    if isinstance(item, Message | CodeRun):
        return len(item.text if isinstance(item, Message) else item.code)
    return len(item.arguments if isinstance(item, FunctionCall) else item.output)
