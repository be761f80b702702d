"""Finds the variables that hold given objects, however deep. Runs no code of the user's."""

import gc
import sys
from collections.abc import Collection, Iterator
from types import ModuleType
from typing import Any

from cloche.guest.snapshot.names import user_names
from cloche.guest.snapshot.recipes import ATOM_TYPE_IDS


def holders_of(wanted: Collection[int], namespace: dict[str, Any]) -> dict[str, set[int]]:
    """For each variable that reaches any of these ids, those that it reaches. No path leads through a module."""
    modules = [module for module in list(sys.modules.values()) if issubclass(type(module), ModuleType)]
    clear = {id(namespace), *map(id, modules), *map(id, gc.get_referents(*modules))}
    found = {}
    for name in user_names(namespace):
        reached = _reached_from(namespace[name], clear)
        if held := reached.intersection(wanted):
            found[name] = held
        else:
            clear |= reached
    return found


def _reached_from(value: object, clear: set[int]) -> set[int]:
    reached: set[int] = set()
    level = [value]
    while level:
        fresh = {id(each): each for each in level if id(type(each)) not in ATOM_TYPE_IDS}
        level = [each for key, each in fresh.items() if key not in reached and key not in clear and _is_followed(each)]
        reached.update(map(id, level))
        level = [*gc.get_referents(*level), *_inside_arrays(level)]
    return reached


def _is_followed(value: object) -> bool:
    """A library's class belongs to no variable."""
    return not issubclass(type(value), type) or type.__getattribute__(value, "__module__") == "__main__"


def _inside_arrays(values: list[object]) -> Iterator[object]:
    """The garbage collector does not look into numpy's arrays."""
    if numpy := sys.modules.get("numpy"):
        for value in values:
            if issubclass(type(value), numpy.ndarray):
                yield numpy.ndarray.base.__get__(value)
                if (plain := numpy.asarray(value)).dtype == object:
                    yield from plain.flat
