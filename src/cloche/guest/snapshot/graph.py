"""Pickles each variable by itself, yet keeps one object one object.

The first variable to reach an object owns it. Later ones refer to it as (segment, position), and each segment ends with
a second pickle that lists what others want from it. So a variable that fails, now or while loading, takes with it only
those that hold a part of it. Variables that run the user's code go last: they are the ones that fail or meddle.
"""

import builtins
import collections
import contextlib
import io
import marshal
import math
import struct
import sys
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import cloudpickle

from cloche.guest.cells import history
from cloche.guest.snapshot import identities, layout, mentions, origins, recipes, sets
from cloche.guest.snapshot.layout import Chunks, Manifest, Role, Segment
from cloche.guest.snapshot.names import contexts
from cloche.guest.snapshot.recipes import Buffer, Call, Recipe, Unsavable, explain, part_of
from cloche.guest.snapshot.reducers import Treatment, treatment_of

_SHORT = 256  # shorter texts, and tuples a sixteenth as long, are cheaper to repeat than to keep track of
_LOWEST_ADDRESS, _HIGHEST_ADDRESS = 1 << 44, 1 << 48  # where 64-bit Linux puts the heap
NAN = struct.Struct("<dI")
_MAX_NANS = 10_000
MAX_RESULT_BYTES = 16 * 1024 * 1024  # that only `_` holds: a frame that was merely shown must not double a snapshot
_STANDARD_STREAMS = {"stdin": (0, "<stdin>"), "stdout": (1, "<stdout>"), "stderr": (2, "<stderr>")}
_KEYED = (dict, set, frozenset, collections.OrderedDict, collections.defaultdict, collections.Counter)


@dataclass(frozen=True)
class Item:
    """Something to save: a value and all its names, or a setting as a function and its arguments."""

    names: list[str]
    value: Any
    role: Role = Role.VARIABLE


class _Postponed(BaseException):
    pass


class _Afterwards:
    """Stands for the calls that reducers have asked for by the time that it is pickled."""


@dataclass(frozen=True)
class _Set:
    """Stands for a set, since a pickler lets no reducer near one. It keeps the set's `id` from being used again."""

    value: Any
    recipe: Recipe


def fixtures(namespace: dict[str, Any]) -> dict[str, Any]:
    """Objects that every interpreter has its own of."""
    found: dict[str, Any] = {
        "namespace": namespace,
        "builtins": vars(builtins),
        "path": sys.path,
        "modules": sys.modules,
        "In": history.inputs,
        "Out": history.outputs,
    }
    found |= {name: vars(module) for name, module in contexts.items()}
    for name in ("__stdin__", "__stdout__", "__stderr__", "stdout", "stderr"):
        stream = getattr(sys, name, None)  # unless a cell has redirected it
        own = _STANDARD_STREAMS[name.strip("_")]
        with contextlib.suppress(ValueError):  # it was detached
            if type(stream) is io.TextIOWrapper and getattr(stream.buffer, "name", None) in own:
                found[name] = stream
    return found | {"math.nan": math.nan, "numpy.nan": getattr(sys.modules.get("numpy"), "nan", math.nan)}


class Graph:
    """One pass over the items. `progress` hears of each item as it starts, and of None while it is under way."""

    def __init__(self, fixed: dict[int, str], max_bytes: int, progress: Callable[[Item | None], None]) -> None:
        """`fixed` has a name for the `id` of each object that a fresh interpreter has too."""
        self.max_bytes, self.progress = max_bytes, progress
        self.fixtures = fixed
        self.atoms: dict[int, tuple[bytes]] = {}
        self.memory = identities.Addresses() if "id" in mentions.words or "hash" in mentions.words else None
        self.has_users_instances = False
        self.treatments: dict[int, tuple[type, Treatment]] = {}
        self.nans: dict[int, tuple[float, bytes]] = {}
        self.owners: dict[int, int] = {}
        self.buffers: dict[Hashable, Buffer] = {}
        self.picklers: list[_Pickler] = []
        self.lost: dict[str, str] = {}
        self.roots: set[int] = set()
        self.waiting: set[int] = set()
        self.allows_users_code = False

    def add_all(self, items: list[Item]) -> None:
        self.roots = {id(item.value) for item in items}
        self.atoms = _atoms(items)
        results = [item for item in items if item.role is Role.RESULT]
        items = self._add(item for item in items if item.role is not Role.RESULT)
        self.allows_users_code = True
        # These run the user's code. If one holds another, the holder is pickled later, so that it does not own the
        # other and take it along when it fails.
        self.waiting = {id(item.value) for item in items}
        items = self._add(items)
        self.waiting.clear()
        self._add([*reversed(items), *results])

    def _add(self, items: Iterable[Item]) -> list[Item]:
        postponed = []
        for item in items:
            self.progress(item)
            self.waiting.discard(id(item.value))
            try:
                self._pickle(item)
            except _Postponed:
                postponed.append(item)
            except BaseException as error:  # noqa: BLE001 - a `__reduce__` may even call `sys.exit`
                self.lost.update(dict.fromkeys(item.names, explain(error)))
        return postponed

    def _pickle(self, item: Item, *, in_full: bool = True) -> None:
        """If only what the value's own pickling leaves out cannot be saved, it goes without that."""
        owned, buffered = len(self.owners), len(self.buffers)
        pickler = _Pickler(self, item)
        try:
            pickler.dump(Call(recipes.first, item.value, _Afterwards() if in_full else None))
        except BaseException as error:
            _truncate(self.owners, owned)
            _truncate(self.buffers, buffered)
            if not (pickler.is_past_value and isinstance(error, Exception)):
                raise
            recipes.pending.clear()
            self._pickle(item, in_full=False)
            self.lost[part_of(item.names[0])] = f"its own pickling leaves something out, and {explain(error)}"
        else:
            self.picklers.append(pickler)
        finally:
            recipes.pending.clear()

    def treatment(self, kind: type) -> Treatment:
        if id(kind) not in self.treatments:
            self.treatments[id(kind)] = kind, treatment_of(kind)
        return self.treatments[id(kind)][1]

    def holding_addresses(self) -> list[Item]:
        """The items that hold the `id()` of a saved object, which will be another number after waking."""
        return [
            pickler.item
            for pickler in self.picklers
            if not pickler.keeps_addresses and any(each in self.owners for each in pickler.addresses)
        ]

    def holding_identities(self) -> list[Item]:
        """The items that hold what looks like an `id()`, or the `hash()` of an object, after code has asked for one."""
        is_doubtful = self.has_users_instances and "hash" in mentions.words
        return [
            pickler.item
            for pickler in self.picklers
            if pickler.item.role is Role.VARIABLE and not pickler.keeps_addresses
            if pickler.has_identity or (is_doubtful and pickler.has_mixed_hash)
        ]

    def sizes(self) -> list[tuple[Item, int]]:
        return [(pickler.item, pickler.output.size) for pickler in self.picklers]

    def finish(self, order: list[str], lost: dict[str, str]) -> list[Chunks]:
        pieces: list[Chunks] = [[buffer.memory] for buffer in self.buffers.values()]
        positions = {key: position for position, key in enumerate(self.buffers)}
        segments = []
        for pickler in self.picklers:
            self.progress(pickler.item)
            pickler.finish()
            buffers = [positions[key] for key in pickler.buffers]
            segments.append(Segment(pickler.item.names, pickler.item.role, len(pieces), buffers))
            pieces.append(pickler.output.chunks)
        return layout.pack(Manifest(segments, order, lost), pieces)


def _atoms(items: list[Item]) -> dict[int, tuple[bytes]]:
    """A short text or a number that a variable names is one object wherever it is met, so that `is` finds it.

    Each pickle has the whole value, and so depends on no other.
    """
    found = {}
    for item in items:
        kind, value = type(item.value), item.value
        if ((kind is str or kind is bytes) and 1 < len(value) < _SHORT) or kind is float or kind is int:
            is_common = kind is int and -5 <= value <= 256  # Python has only one of each
            if not is_common and len(packed := marshal.dumps((item.names[0], value))) < _SHORT:
                found[id(value)] = (packed,)
    return found


def _truncate(table: dict[Any, Any], length: int) -> None:
    while len(table) > length:
        table.popitem()


class _Output:
    def __init__(self, graph: Graph, max_bytes: int) -> None:
        self.graph, self.max_bytes = graph, min(max_bytes, graph.max_bytes)
        self.chunks: Chunks = []
        self.size = 0

    def write(self, chunk: Any) -> None:
        self.chunks.append(chunk if type(chunk) is bytes else bytes(chunk))
        self.count(len(self.chunks[-1]))

    def count(self, size: int) -> None:
        self.size += size
        if self.size > self.graph.max_bytes:
            raise Unsavable(too_large(self.graph.max_bytes))
        if self.size > self.max_bytes:
            raise Unsavable(f"it is over {self.max_bytes >> 20} MiB, and no variable held it")
        self.graph.progress(None)


def too_large(max_bytes: int) -> str:
    return f"it does not fit in a snapshot, which is limited to {max_bytes:,} bytes"


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, graph: Graph, item: Item) -> None:
        self.graph, self.item, self.index = graph, item, len(graph.picklers)
        self.output = _Output(graph, MAX_RESULT_BYTES if item.role is Role.RESULT else graph.max_bytes)
        self.sets: dict[int, _Set | None] = {}
        self.buffers: dict[Hashable, int] = {}
        self.exports: dict[int, tuple[int, Any]] = {}
        self.addresses: set[int] = set()
        self.keyed: list[Any] = []
        self.has_users_hash = self.keeps_addresses = self.is_past_value = False
        self.has_identity = self.has_mixed_hash = False
        super().__init__(self.output, protocol=5)

    def finish(self) -> None:
        doubtful = self.keyed if self.has_users_hash else []
        keyed = [(each, len(each)) for each in doubtful if not all(type(key) is str for key in each)]
        self.dump(([value for _, value in self.exports.values()], keyed))

    def persistent_id(self, value: Any) -> Any:
        """Called for every object, so the commonest go first."""
        kind, graph = type(value), self.graph
        if graph.memory:
            self.has_identity = self.has_identity or graph.memory.are_in(value)
            self.has_mixed_hash |= identities.may_be_mixed_hash(value)
        if kind is str or kind is bytes:
            if len(value) < _SHORT:
                return graph.atoms.get(id(value))
        elif kind is float:
            return graph.atoms.get(id(value)) if value == value else self._nan(value)
        elif value is None or kind is bool:
            return None
        elif kind is int:
            if _LOWEST_ADDRESS < value < _HIGHEST_ADDRESS and not value & 7:
                self.addresses.add(value)
            return graph.atoms.get(id(value))
        elif kind is tuple and len(value) < _SHORT // 16 and (id(value) not in graph.roots or not value):
            return None
        reference = self._reference(value, kind)
        return self._set(value) if reference is None and (kind is set or kind is frozenset) else reference

    def _set(self, value: Any) -> _Set | None:
        if id(value) not in self.sets:
            recipe = sets.reduce_set(value)
            self.sets[id(value)] = _Set(value, recipe) if recipe else None
        return self.sets[id(value)]

    def _nan(self, value: float) -> str | bytes | None:
        """A NaN equals nothing, so `in` and dictionaries find it only by its identity."""
        graph = self.graph
        if id(value) in graph.fixtures:
            return graph.fixtures[id(value)]
        if id(value) not in graph.nans and len(graph.nans) < _MAX_NANS:
            graph.nans[id(value)] = value, NAN.pack(value, len(graph.nans))
        return graph.nans.get(id(value), (value, None))[1]

    def _reference(self, value: Any, kind: type) -> Any:
        graph, key = self.graph, id(value)
        owner = graph.owners.get(key)
        if owner is not None:
            if owner == self.index:
                return None
            exports = graph.picklers[owner].exports
            return owner, exports.setdefault(key, (len(exports), value))[0]
        if key in graph.fixtures:
            return graph.fixtures[key]
        if kind is Buffer or (kind is bytearray and len(value) >= layout.LARGE_BYTES):
            return self._buffer(value if kind is Buffer else Buffer(key, memoryview(value), value))
        if key in graph.waiting:
            raise _Postponed
        if kind is dict or kind is list or not self._is_shared_anyway(value, kind):
            graph.owners[key] = self.index
            if kind in _KEYED:
                self.keyed.append(value)
        return None

    def _is_shared_anyway(self, value: Any, kind: type) -> bool:
        treatment = self.graph.treatment(kind)
        if treatment.is_definition:
            return origins.is_importable(value)
        return treatment.is_value and id(value) not in self.graph.roots

    def _buffer(self, buffer: Buffer) -> int:
        if buffer.key not in self.graph.buffers:
            self.graph.buffers[buffer.key] = buffer
            self.output.count(len(buffer.memory))
        return self.buffers.setdefault(buffer.key, len(self.buffers))

    def reducer_override(self, value: Any) -> Any:
        graph = self.graph
        if type(value) is _Set:
            return value.recipe
        if type(value) is _Afterwards:  # pickling these calls may ask for more
            self.is_past_value, calls, recipes.pending[:] = True, list(recipes.pending), ()
            return recipes.first, (None, calls, _Afterwards()) if calls else (None,)
        treatment = graph.treatment(type(value))
        if treatment.runs_users_code and not graph.allows_users_code:
            raise _Postponed
        self.has_users_hash |= treatment.has_users_hash
        self.keeps_addresses |= treatment.keeps_addresses
        graph.has_users_instances |= treatment.is_hashed_by_address
        recipe = treatment.reducer(value) if treatment.reducer else None
        if recipe is None and id(value) in origins.singletons:
            recipe = origins.reduce_singleton(value)
        return super().reducer_override(value) if recipe is None else recipe
