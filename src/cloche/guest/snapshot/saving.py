"""Writes the state of the interpreter as the parts of a snapshot, and names what it had to leave out."""

import contextlib
import functools
import hashlib
from collections.abc import Callable, Iterator
from json import dumps, loads  # bound now: the user may patch the module
from types import ModuleType
from typing import Any, Protocol

from cloche.guest.snapshot import arrays, child, mentions, origins, places, results, settings
from cloche.guest.snapshot.child import Message
from cloche.guest.snapshot.graph import Graph, Item, NeedsIsolation, fixtures, too_large
from cloche.guest.snapshot.layout import Chunks, Role, size_of
from cloche.guest.snapshot.names import user_names
from cloche.guest.snapshot.recipes import part_of

# Up to here, a namespace of plain data is pickled in the live process: that is sooner done than a fork.
_LIVE_OBJECTS = 10_000
_LIVE_BYTES = 1024 * 1024
_GIVEN_UP_FIRST = {Role.RESULT: 0, Role.VARIABLE: 1}


class Sink(Protocol):
    def begin(self) -> None: ...

    def write(self, data: bytes | bytearray | memoryview, /) -> None: ...

    def end(self) -> None: ...

    def refer(self, sha256: str, /) -> None: ...


def save(
    namespace: dict[str, Any], sink: Sink, known: set[str], max_bytes: int, cancelled: Callable[[], bool]
) -> dict[str, Any] | None:
    """Returns the names saved and the reasons for those lost, or None when cancelled.

    A part whose digest is in `known` is referred to, not written. Raises `OSError` when no snapshot can be made,
    because no process can be forked or the copy died while writing; what the sink has by then is to be thrown away.
    """
    if cancelled():
        return None
    origins.survey()
    variables = {name: namespace[name] for name in user_names(namespace) if name in namespace}
    mentions.catch_up(namespace)
    fixed = places.borrowed(variables) | {id(value): name for name, value in fixtures(namespace).items()}
    early, late, lost = settings.capture(variables)
    fixed |= places.sentinels()
    items = [*early, *_items(variables), *late, *results.items(namespace)]
    job = _Job(fixed, items, list(variables), lost, known, max_bytes)
    try:
        lost = job.save_here(sink)
    except NeedsIsolation:
        try:
            lost = job.save_in_child(sink, cancelled)
        except child.Cancelled:
            return None
    told = {name: reason for name, reason in lost.items() if not results.is_result(name)}
    return {"names": [name for name in variables if name not in lost], "lost": told}


def _items(variables: dict[str, Any]) -> list[Item]:
    """Modules and classes go first, so that no instance comes to own its class."""
    by_identity: dict[int, Item] = {}
    for name, value in variables.items():
        by_identity.setdefault(id(value), Item([], value)).names.append(name)
    return sorted(by_identity.values(), key=lambda item: not issubclass(type(item.value), (ModuleType, type)))


class _Job:
    def __init__(
        self,
        fixed: dict[int, str],
        items: list[Item],
        order: list[str],
        lost: dict[str, str],
        known: set[str],
        max_bytes: int,
    ) -> None:
        self.fixed, self.items, self.order = fixed, items, order
        self.lost, self.known, self.max_bytes = lost, known, max_bytes

    def save_here(self, sink: Sink) -> dict[str, str]:
        with contextlib.closing(Graph(self.fixed, _LIVE_BYTES, lambda _: None, _LIVE_OBJECTS)) as graph:
            graph.add_all(self.items)
            has_doubts = graph.holding_addresses() or graph.holding_identities()
            if has_doubts or sum(size for _, size in graph.sizes()) > _LIVE_BYTES:
                raise NeedsIsolation
            graph.objects_left = None
            parts = [b"".join(part) for part in graph.finish(self.order, self.lost)]
        if size_of(parts) > self.max_bytes:
            raise NeedsIsolation
        self._send([[part] for part in parts], functools.partial(_deliver, sink), lambda: None)
        return self.lost

    def save_in_child(self, sink: Sink, cancelled: Callable[[], bool]) -> dict[str, str]:
        """Each value that stops a child is left out, and another child starts over.

        One kill may be the machine's doing, so only the second is held against a value.
        """
        killed_at: list[list[str] | None] = []
        while True:
            current = None
            try:
                with child.forked(self._work, cancelled) as messages:
                    for message, payload in messages:
                        if message is Message.RESULT:
                            return dict(loads(bytes(payload)))
                        current = loads(bytes(payload)) if message is Message.ITEM else None
                        _deliver(sink, message, payload)
            except child.ChildFailed as failure:
                if isinstance(failure, child.ChildKilled) and current and current not in killed_at:
                    killed_at.append(current)
                    continue
                if not current:
                    raise OSError(f"the snapshot could not be written: {failure}") from None
                self.lost.update(dict.fromkeys(current, str(failure)))

    def _work(self, channel: child.Channel) -> None:
        def progress(item: Item | None) -> None:
            if item is None:
                channel.tick()
            else:
                channel.send(Message.ITEM, dumps(item.names).encode())

        arrays.note_lenders(item.value for item in self.items)
        while (parts := self._attempt(progress)) is None:
            pass
        channel.send(Message.ITEM, b"[]")
        self._send(parts, channel.send, channel.tick)
        channel.send(Message.RESULT, dumps(self.lost).encode())

    def _attempt(self, progress: Callable[[Item | None], None]) -> list[Chunks] | None:
        """The parts, or None after giving up more items: others may have referred to those, so all start over."""
        with contextlib.closing(Graph(self.fixed, self.max_bytes, progress, None)) as graph:
            return self._fill(graph)

    def _fill(self, graph: Graph) -> list[Chunks] | None:
        graph.add_all([item for item in self.items if item.names[0] not in self.lost])
        self.lost.update(graph.lost)
        if stale := graph.holding_addresses():
            for item in stale:
                self.lost.update(dict.fromkeys(item.names, "it holds the id() of an object, which waking changes"))
            return None
        for item in graph.holding_identities():
            self.lost[part_of(item.names[0])] = "it seems to hold an object's id() or hash(), which waking changes"
        parts = graph.finish(self.order, self.lost)
        excess = sum(map(size_of, parts)) - self.max_bytes
        if excess <= 0 or not graph.sizes():
            return parts
        for item, size in sorted(graph.sizes(), key=lambda pair: (_GIVEN_UP_FIRST.get(pair[0].role, 2), -pair[1])):
            self.lost.update(dict.fromkeys(item.names, too_large(self.max_bytes)))
            if (excess := excess - size) <= 0:
                break
        return None

    def _send(self, parts: list[Chunks], send: Callable[[Message, Any], None], tick: Callable[[], None]) -> None:
        for part in parts:
            if self.known:
                digest = hashlib.sha256()
                for chunk in _bounded(part):
                    digest.update(chunk)
                    tick()
                if digest.hexdigest() in self.known:
                    send(Message.REFER, digest.hexdigest().encode())
                    continue
            send(Message.BEGIN, b"")
            for chunk in _bounded(part):
                send(Message.DATA, chunk)
            send(Message.END, b"")


def _bounded(part: Chunks) -> Iterator[bytearray | memoryview]:
    """The same bytes, in chunks that are neither tiny nor huge."""
    gathered = bytearray()
    for chunk in part:
        if len(gathered) + len(chunk) > child.CHUNK_BYTES and gathered:
            yield gathered
            gathered = bytearray()
        if len(chunk) <= child.CHUNK_BYTES:
            gathered += chunk
            continue
        for start in range(0, len(chunk), child.CHUNK_BYTES):
            yield memoryview(chunk)[start : start + child.CHUNK_BYTES]
    if gathered:
        yield gathered


def _deliver(sink: Sink, message: Message, payload: Any) -> None:
    if message is Message.BEGIN:
        sink.begin()
    elif message is Message.DATA:
        sink.write(payload)
    elif message is Message.END:
        sink.end()
    elif message is Message.REFER:
        sink.refer(bytes(payload).decode())
