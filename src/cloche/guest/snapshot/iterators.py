"""Keeps an iterator tied to its dictionary or set. Plain pickling copies what is left, and so misses later changes."""

import collections
import ctypes
import gc
import itertools
from typing import Any

from cloche.guest.snapshot import instances
from cloche.guest.snapshot.recipes import Recipe, Reducer, Unsavable, is_atom, left_out

# An `OrderedDict` has one class of iterator. Only the flags in its first field tell what it yields, and in which order.
_BACKWARDS = 1
_METHODS = {2: "keys", 4: "values", 6: "items"}


def _rest(iterator: Any) -> list[Any]:
    """What it has yet to yield, without advancing it. Raises if a change to its collection has broken it."""
    return list(iterator.__reduce__()[1][0])


def _reduce_over_dict(method: str, backwards: bool) -> Reducer:
    def reduce(iterator: Any) -> Recipe | None:
        if not (left := len(_rest(iterator))):
            return None
        mapping = gc.get_referents(iterator)[0]
        return resume, (dict, mapping, method, backwards, dict.__len__(mapping), left)

    return reduce


def _reduce_over_ordered_dict(iterator: Any) -> Recipe | None:
    if not (left := len(_rest(iterator))):
        return None
    mapping = gc.get_referents(iterator)[0]
    if instances.has_users_hooks(type(mapping)):  # loading fills it a second time, which would end the iterator
        raise Unsavable("it is or holds an iterator over an OrderedDict with its own pickling")
    flags = ctypes.c_int.from_address(id(iterator) + object.__basicsize__).value
    method, backwards = _METHODS[flags & ~_BACKWARDS], bool(flags & _BACKWARDS)
    return resume, (collections.OrderedDict, mapping, method, backwards, dict.__len__(mapping), left)


def resume(base: Any, mapping: Any, method: str, backwards: bool, size: int, left: int) -> Any:
    if dict.__len__(mapping) != size:
        raise Unsavable("it holds an iterator over a dictionary that holds the iterator")
    view = getattr(base, method)(mapping)
    return _advanced(reversed(view) if backwards else iter(view), size - left)


def _reduce_over_set(iterator: Any) -> Recipe | None:
    """A frozen set cannot change, and a subclass is put in order only after its iterator is loaded."""
    rest = _rest(iterator)
    members = gc.get_referents(iterator)[0] if rest else None
    return (resume_set, (members, rest)) if type(members) is set else None


def resume_set(members: set[Any], rest: list[Any]) -> Any:
    tail = list(members)[-len(rest) :]
    if len(tail) == len(rest) and all(map(_is_same, tail, rest)):
        return _advanced(iter(members), len(members) - len(rest))
    left_out("an iterator in it has the items that it had left, but no longer follows its set")
    return iter(rest)


def _is_same(one: Any, other: Any) -> bool:
    return one is other or (is_atom(one) and is_atom(other) and one == other)


def _advanced(iterator: Any, steps: int) -> Any:
    collections.deque(itertools.islice(iterator, steps), 0)
    return iterator


REDUCERS: dict[str, Reducer] = {
    **{
        f"builtins.dict_{direction}{part}iterator": _reduce_over_dict(f"{part}s", bool(direction))
        for direction in ("", "reverse")
        for part in ("key", "value", "item")
    },
    "builtins.odict_iterator": _reduce_over_ordered_dict,
    "builtins.set_iterator": _reduce_over_set,
}
