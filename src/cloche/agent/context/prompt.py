"""The entries that the model reads. Each round and each turn extends the last, so that a server can reuse its work."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from cloche.agent.context.excerpt import is_question
from cloche.agent.context.fitting import LEFT_OUT, fitted
from cloche.agent.context.memory import Memory, Read, Recall, Step
from cloche.agent.tools import call_of, name_for_model
from cloche.core.transcript import CodeRun, FunctionCall, FunctionResult, Item, Message
from cloche.models.port import Briefed, Called, Described, Entry, Picture, Returned, Said, chars_of

_OUTPUT_UNKNOWN = "(The output of this run is not on record. Run it again if you need it.)"


@dataclass(frozen=True)
class View:
    """The pictures that go with an item, and the words that say what they are."""

    words: str = ""
    pictures: tuple[Picture, ...] = ()

    def after(self, text: str) -> str:
        return "\n".join(filter(None, [text, self.words]))


@dataclass(frozen=True)
class Omitted:
    """What stays of the turns before a prompt's items: system messages, and profiles of the files that were there."""

    system: Sequence[Message]
    described_until: float


class Prompt:
    """A file is described once, before the first question that found it. The rest of a briefing comes with each."""

    def __init__(
        self,
        items: Sequence[Item],
        briefing: Briefed | None,
        max_output_chars: int,
        read_chars: Callable[[Entry], int] = chars_of,
        views: Mapping[str, View] | None = None,
        recall: Recall | None = None,
        omitted: Omitted | None = None,
    ) -> None:
        self._max_output_chars, self._read_chars, self._views = max_output_chars, read_chars, views or {}
        self._recall = recall or Recall(Memory(), "", "", frozenset())
        self._results = _results_of(items)
        self._sizes: dict[int, tuple[Entry, int]] = {}
        # A model that reads only the short briefing has no use for these.
        self._undescribed = [each for each in (briefing.described if briefing else ()) if read_chars(each)]
        starts = sorted({0, *(index for index, item in enumerate(items) if is_question(item))})
        self._past = [self._remains(omitted)] if omitted else []
        self._items, self._starts = items, [0] * len(self._past) + starts
        self._past += [self._earlier(items[start:end]) for start, end in itertools.pairwise(starts)]
        self._is_excerpt, self._dropped = omitted is not None, 0
        asked, self._done = items[starts[-1] : starts[-1] + 1], items[starts[-1] + 1 :]
        self._recall.pass_over(asked)
        read = self._recall.turn(self._done) if self._done else None  # it paused, and now goes on
        if read and read.sources == self._recall.sources:
            self._opening = self._as_before(read.opening)
        else:
            self._opening = (*self._undescribed, *([replace(briefing, described=())] if briefing else []))
        self._question = [*((entry,) for entry in self._opening), *self._steps(asked)]
        self._work = self._work_of(self._done, read)
        self.chars = 0
        """The size of the entries that were last given out."""
        self.shortened = False

    def add(self, *entries: Entry) -> None:
        self._work.append(entries)

    def entries(self, room_chars: int) -> list[Entry]:
        steps, self._dropped = fitted(self._past, self._question, self._work, room_chars, self._chars)
        self.chars = sum(map(self._chars, steps))
        self.shortened = self._is_excerpt or steps != [*itertools.chain(*self._past), *self._question, *self._work]
        return [entry for step in steps for entry in step]

    def can_shrink(self, room_chars: int) -> bool:
        steps, _ = fitted(self._past, self._question, self._work, room_chars, self._chars)
        return sum(map(self._chars, steps)) < self.chars

    def cut(self) -> tuple[str, float] | None:
        """If the entries last given out lacked turns: the first question in them, and what `Omitted` must describe."""
        if not self._dropped:
            return None
        gone = (step[0] for turn in self._past[: self._dropped] for step in turn)
        return self._items[self._starts[self._dropped]].id, max(
            (e.since for e in gone if isinstance(e, Described)), default=0
        )

    def remember(self, made: Sequence[Item], sources: frozenset[str]) -> None:
        """`made` are the runs and calls that this answer adds to the transcript."""
        if not any(isinstance(item, Message) for item in self._done):
            self._recall.keep(self._opening, self._work, [*self._done, *made], sources)

    def _chars(self, step: Step) -> int:
        for entry in step:
            if id(entry) not in self._sizes:
                self._sizes[id(entry)] = (entry, self._read_chars(entry))  # held, so that its id is not used again
        return sum(self._sizes[id(entry)][1] for entry in step)

    def _remains(self, omitted: Omitted) -> list[Step]:
        described = self._as_before([each for each in self._undescribed if each.since <= omitted.described_until])
        return [*self._steps(omitted.system), *((entry,) for entry in described), (LEFT_OUT,)]

    def _earlier(self, turn: Sequence[Item]) -> list[Step]:
        asked, rest = turn[:1], turn[1:]
        work = list(itertools.takewhile(lambda item: not isinstance(item, Message), rest))
        self._recall.pass_over(asked)
        read = self._recall.turn(work)
        self._recall.pass_over(rest)
        if read:
            opening = self._as_before(read.opening)
        else:
            times = [item.execution.created_at for item in work if isinstance(item, CodeRun) and item.execution]
            opening = self._as_before([each for each in self._undescribed if times and each.since <= times[-1]])
        steps = [*self._steps(asked), *self._work_of(work, read), *self._steps(rest[len(work) :])]
        return [*((entry,) for entry in opening), *steps]

    def _as_before(self, opening: Sequence[Briefed]) -> tuple[Briefed, ...]:
        """Without a profile that has changed or that an earlier turn has. The others now count as described."""
        waiting = {each.text: each for each in self._undescribed}  # as they are now: attaching a file changes `since`
        now = (waiting.get(entry.text) if isinstance(entry, Described) else entry for entry in opening)
        kept = tuple(entry for entry in now if entry)
        self._undescribed = [each for each in self._undescribed if all(each.text != entry.text for entry in kept)]
        return kept

    def _work_of(self, items: Sequence[Item], read: Read | None) -> list[Step]:
        """With the model's own words and ids where they are remembered. Outputs always come from the transcript."""
        if read is None or any(isinstance(item, Message) for item in items):
            return self._steps(items)
        runs = {item.id: item for item in items if isinstance(item, CodeRun)}
        theirs = {item.call_id: item for item in items if isinstance(item, FunctionCall)}
        steps, found = [], 0
        for step in read.work:
            told = {entry.call_id: entry for entry in step if isinstance(entry, Returned)}
            for call_id in (entry.call_id for entry in step if isinstance(entry, Called)):
                if item := runs.get(read.runs.get(call_id, "")) or theirs.get(call_id):
                    told[call_id], found = self._returned(item, call_id, told.get(call_id)), found + 1
                elif call_id not in told:
                    return self._steps(items)
            steps.append((*(entry for entry in step if not isinstance(entry, Returned)), *told.values()))
        return steps if found == len(runs) + len(theirs) else self._steps(items)

    def _steps(self, items: Sequence[Item]) -> list[Step]:
        steps: list[Step] = []
        for item in items:
            if isinstance(item, Message):
                view = self._views.get(item.id, View())
                if text := view.after(item.text):
                    steps.append((Said(item.role, text, view.pictures),))
            elif isinstance(item, FunctionCall):
                call = Called(item.call_id, name_for_model(item.name), item.arguments)
                steps.append((call, self._returned(item, call.call_id)))
            elif isinstance(item, CodeRun):
                call = call_of("call_" + item.id[-24:], item.code, item.language)
                steps.append((call, self._returned(item, call.call_id)))
        return steps

    def _returned(self, item: CodeRun | FunctionCall, call_id: str, before: Returned | None = None) -> Returned:
        if isinstance(item, FunctionCall):
            result = self._results[item.id]
            view = self._views.get(result.id, View())
            return Returned(call_id, view.after(result.output), pictures=view.pictures)
        if item.execution is None:
            return Returned(call_id, _OUTPUT_UNKNOWN)
        view = self._views.get(item.id, View())
        # What the loop added, such as advice on a repeated cell, stands before the view's words.
        words = before.words if before and before.words.endswith(view.words) else view.words
        return Returned(call_id, words, item.execution, self._max_output_chars, view.pictures)


def last_question(items: Sequence[Item]) -> int:
    """The index of the user's last message; 0 when there is none."""
    return max((index for index, item in enumerate(items) if is_question(item)), default=0)


def _results_of(items: Sequence[Item]) -> dict[str, FunctionResult]:
    """By the id of each call's item. Calls that are far apart may have one `call_id`, and then each has the next."""
    by_call_id = {item.call_id: item for item in items if isinstance(item, FunctionResult)}
    results = {}
    for item in reversed(items):
        if isinstance(item, FunctionResult):
            by_call_id[item.call_id] = item
        elif isinstance(item, FunctionCall):
            results[item.id] = by_call_id[item.call_id]
    return results
