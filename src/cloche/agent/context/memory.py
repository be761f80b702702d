"""Remembers how the model read each recent turn, so that the next turn's prompt can start with the very same text.

The transcript holds neither a turn's briefing, nor what the model said between calls, nor a repair. They quote data, so
they are kept only in memory. A turn that is forgotten costs a server its cached work on that turn, and nothing else.
"""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from cloche.core.actors import Actor
from cloche.core.transcript import CodeRun, FunctionCall, Item, Message
from cloche.models.port import Briefed, Entry, Returned, chars_of

MAX_KEPT_CHARS = 32_000_000
_TURN_CHARS = 1000  # what an empty turn takes

Step = tuple[Entry, ...]
"""Entries that stay or go together, such as a call and its result."""


@dataclass(frozen=True)
class Read:
    """A turn without its question, its answer and its outputs, which the transcript has.

    `sources` name the container and the uploads that it may quote. `runs` has the execution's id for each call's.
    """

    opening: tuple[Briefed, ...]
    work: tuple[Step, ...]
    runs: dict[str, str]
    sources: frozenset[str]

    @property
    def chars(self) -> int:
        return _TURN_CHARS + sum(chars_of(entry) for step in (self.opening, *self.work) for entry in step)


class Memory:
    def __init__(self) -> None:
        self._turns: OrderedDict[bytes, Read] = OrderedDict()
        self._chars = 0
        self._lock = threading.Lock()

    def keep(self, key: bytes, read: Read) -> None:
        with self._lock:
            if earlier := self._turns.pop(key, None):
                self._chars -= earlier.chars
            self._turns[key] = read
            self._chars += read.chars
            while self._chars > MAX_KEPT_CHARS:
                self._chars -= self._turns.popitem(last=False)[1].chars

    def get(self, key: bytes) -> Read | None:
        with self._lock:
            if key in self._turns:
                self._turns.move_to_end(key)
            return self._turns.get(key)


class Recall:
    """One answer's use of the memory. A turn is found by all that led to it, since replayed items get new ids.

    `setting` is whatever else the model's words depend on. `sources` are as they are now. `digest` stands for the
    items that come before those which it is shown.
    """

    def __init__(self, memory: Memory, tenant: str, setting: str, sources: frozenset[str], digest: str = "") -> None:
        self._memory, self.sources, self._digest = memory, sources, digest
        # With the user, or two who ask the same would be given each other's briefing.
        self._setting = hashlib.sha256(ascii((tenant, Actor.of(tenant).on_behalf_of, setting)).encode())

    def pass_over(self, items: Sequence[Item]) -> None:
        self._digest = digest_after(self._digest, items)

    def turn(self, work: Sequence[Item]) -> Read | None:
        """The turn whose question was last passed over, unless something that it may quote has been deleted."""
        read = self._memory.get(self._key(work))
        return read if read and read.sources <= self.sources else None

    def keep(
        self, opening: tuple[Briefed, ...], steps: Sequence[Step], work: Sequence[Item], sources: frozenset[str]
    ) -> None:
        results = [entry for step in steps for entry in step if isinstance(entry, Returned)]
        runs = {entry.call_id: entry.execution.id for entry in results if entry.execution}
        bare = tuple(tuple(map(_bare, step)) for step in steps)
        briefed = tuple(replace(entry, profiles=()) for entry in opening)
        self._memory.keep(self._key(work), Read(briefed, bare, runs, self.sources | sources))

    def _key(self, work: Sequence[Item]) -> bytes:
        key = self._setting.copy()
        key.update(self._digest.encode())
        key.update(b"".join(_mark(item) for item in work if isinstance(item, CodeRun | FunctionCall)))
        return key.digest()


def digest_after(digest: str, items: Iterable[Item]) -> str:
    for item in items:
        digest = hashlib.sha256(digest.encode() + _mark(item)).hexdigest()
    return digest


def _mark(item: Item) -> bytes:
    if isinstance(item, Message):
        return ascii((item.role, item.text)).encode()
    if isinstance(item, CodeRun):
        return ascii((item.id,)).encode()
    return ascii((item.call_id, item.arguments if isinstance(item, FunctionCall) else item.output)).encode()


def _bare(entry: Entry) -> Entry:
    return Returned(entry.call_id, entry.words) if isinstance(entry, Returned) else entry
