"""An answer in progress: its events so far, which listeners can follow from the start, and its wait in line."""

import threading
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace

from cloche.core.answers import Answer, Failure
from cloche.core.cancellation import Cancellation
from cloche.core.events import (
    Answered,
    CodeFinished,
    CodeStarted,
    Event,
    Finished,
    FunctionCalled,
    Noticed,
    Started,
)
from cloche.core.transcript import CodeRun, FunctionCall, Item, Message
from cloche.store.processes.locks import SharedLocks


class Job:
    def __init__(self, answer: Answer) -> None:
        self.first = self.answer = answer
        """As it began, and as it stands now."""
        self.stopped_by: Failure | None = None
        self.uploads: set[str] = set()
        """The digests of the callers' files that the model was told about."""
        self.cancellation = Cancellation()
        self.done = threading.Event()
        self._events: list[Event] = [Started(answer)]
        self._changed = threading.Condition()

    def emit(self, event: Event) -> None:
        with self._changed:
            self.answer = _after(self.answer, event)
            self._events.append(event)
            self._changed.notify_all()
        if isinstance(event, Finished):
            self.done.set()

    def stop_for(self, failure: Failure) -> None:
        if not self.cancellation.cancelled:
            self.stopped_by = failure
            self.cancellation.cancel()

    def lead(self, cancellation: Cancellation) -> Iterator[Event]:
        """Every event, for the one caller on whom the work depends: it stops when they cancel or leave."""
        try:
            with cancellation.calling(self.cancellation.cancel):
                yield from self.follow(Cancellation())
        finally:
            if not self.done.is_set():
                self.cancellation.cancel()

    def follow(self, leaving: Cancellation) -> Iterator[Event]:
        """Every event, until the last or until `leaving` is cancelled. Leaving does not stop the work."""
        seen = 0
        with leaving.calling(self._wake):
            while not leaving.cancelled:
                with self._changed:
                    while seen == len(self._events) and not leaving.cancelled:
                        self._changed.wait()
                    news = self._events[seen:]
                seen += len(news)
                yield from news
                if news and isinstance(news[-1], Finished):
                    return

    def _wake(self) -> None:
        with self._changed:
            self._changed.notify_all()


def closing_events(answer: Answer) -> Iterator[Event]:
    """What is held back until the answer has been judged and recorded."""
    yield from events_of_items([item for item in answer.items if not isinstance(item, CodeRun)])
    yield Finished(answer)


def events_of_items(items: Sequence[Item]) -> Iterator[Event]:
    for item in items:
        if isinstance(item, CodeRun):
            yield CodeStarted(replace(item, execution=None))
            yield CodeFinished(item)
        elif isinstance(item, Message):
            yield Answered(item)
        elif isinstance(item, FunctionCall):
            yield FunctionCalled(item)


def _after(answer: Answer, event: Event) -> Answer:
    match event:
        case CodeStarted(run):
            return replace(answer, container_id=run.container_id)
        case CodeFinished(run):
            return replace(answer, items=(*answer.items, run))
        case Noticed(notice):
            return replace(answer, notices=(*answer.notices, notice))
        case Finished():
            return event.answer
    return answer


class Queues:
    """One answer at a time in a conversation or a container, so that the cells of two never interleave.

    With `shared`, the first in each process's line also waits for those of other processes.
    """

    def __init__(self, shared: SharedLocks | None = None) -> None:
        self._shared = shared
        self._changed = threading.Condition()
        self._lines: dict[tuple[str, str], deque[object]] = {}

    @contextmanager
    def first_in_line(self, tenant: str, key: str | None, cancellation: Cancellation) -> Iterator[None]:
        """Wait for those who came earlier with this key. Cancellation ends the wait; no key means no wait."""
        if key is None:
            yield
            return
        ticket = object()
        with self._changed:
            line = self._lines.setdefault((tenant, key), deque())
            line.append(ticket)
        try:
            with cancellation.calling(self._wake), self._changed:
                self._changed.wait_for(lambda: line[0] is ticket or cancellation.cancelled)
            with self._shared.taking(key, cancellation) if self._shared else nullcontext():
                yield
        finally:
            with self._changed:
                line.remove(ticket)
                if not line:
                    del self._lines[tenant, key]
                self._changed.notify_all()

    def _wake(self) -> None:
        with self._changed:
            self._changed.notify_all()
