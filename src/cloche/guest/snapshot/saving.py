"""Writes the state of the interpreter as the parts of a snapshot, and names what it had to leave out."""

import hashlib
from collections.abc import Iterator
from json import dumps, loads  # bound now: the user may patch the module
from types import ModuleType
from typing import Any

from cloche.guest.channel import Channel
from cloche.guest.snapshot import arrays, child, mentions, origins, places, results, settings
from cloche.guest.snapshot.child import Message
from cloche.guest.snapshot.graph import Graph, Item, fixtures, too_large
from cloche.guest.snapshot.layout import Chunks, Role, size_of
from cloche.guest.snapshot.names import user_names
from cloche.guest.snapshot.recipes import part_of

_FRAMES = {Message.BEGIN: "part", Message.DATA: "chunk", Message.END: "part_end"}
_GIVEN_UP_FIRST = {Role.RESULT: 0, Role.VARIABLE: 1}


def save(namespace: dict[str, Any], host: Channel, known: set[str], max_bytes: int) -> dict[str, Any] | None:
    """Returns the names saved and the reasons for those lost, or None when the host has sent another request.

    A part whose digest is in `known` is referred to, not written. Raises `OSError` when no snapshot can be made,
    because no process can be forked or the copy died while writing; what the host has by then is to be thrown away.
    """
    if host.has_input():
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
        lost = job.run(host)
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

    def run(self, host: Channel) -> dict[str, str]:
        """Each value that stops a child is left out, and another child starts over.

        One kill may be the machine's doing, so only the second is held against a value.
        """
        killed_at: list[list[str] | None] = []
        while True:
            current = None
            try:
                with child.forked(self._work, host.has_input) as messages:
                    for message, payload in messages:
                        if message is Message.RESULT:
                            return dict(loads(bytes(payload)))
                        current = loads(bytes(payload)) if message is Message.ITEM else None
                        if message is Message.REFER:
                            host.send({"type": "known_part", "sha256": bytes(payload).decode()})
                        elif message in _FRAMES:
                            host.send({"type": _FRAMES[message]}, payload)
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
        while (parts := self._attempt(Graph(self.fixed, self.max_bytes, progress))) is None:
            pass
        channel.send(Message.ITEM, b"[]")
        self._send(parts, channel)
        channel.send(Message.RESULT, dumps(self.lost).encode())

    def _attempt(self, graph: Graph) -> list[Chunks] | None:
        """The parts, or None after giving up more items: others may have referred to those, so all start over."""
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

    def _send(self, parts: list[Chunks], channel: child.Channel) -> None:
        for part in parts:
            if self.known:
                digest = hashlib.sha256()
                for chunk in _bounded(part):
                    digest.update(chunk)
                    channel.tick()
                if digest.hexdigest() in self.known:
                    channel.send(Message.REFER, digest.hexdigest().encode())
                    continue
            channel.send(Message.BEGIN)
            for chunk in _bounded(part):
                channel.send(Message.DATA, chunk)
            channel.send(Message.END)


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
