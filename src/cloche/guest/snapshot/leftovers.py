"""Carries the attributes that an object's own `__getstate__` or `__reduce__` leaves out or changes."""

import datetime
import functools
import itertools
import sys
from types import FunctionType, MemberDescriptorType, MethodType
from typing import Any

from cloche.guest.snapshot import instances, origins
from cloche.guest.snapshot.recipes import Recipe, Unsavable, afterwards, attributes_of, is_atom, left_out

_ABSENT = object()
_MAX_DEPTH = 4
_DATA = ("numpy", "pandas", "polars", "decimal", "fractions", "pathlib")


def reduce_hooked(value: Any) -> Any:
    """The user's hooks run, since they may refuse, or open something again. Then the object is made what it was."""
    kind = type(value)
    before = dict(attributes_of(value) or {})
    recipe = object.__getattribute__(value, "__reduce_ex__")(5)
    after = attributes_of(value) or {}
    if before.keys() != after.keys() or any(before[name] is not after[name] for name in before):
        raise Unsavable(f"pickling a {kind.__name__} changes it")
    base = next(each for each in kind.__mro__ if not origins.is_users(each))
    if isinstance(recipe, str):  # "find me under this name", which only loading will bind
        return instances.reduce_plain(value, base) if base in instances.BASES else recipe
    if base in instances.BASES:
        afterwards(make_exact, value, kind, (base, before, instances.slots_of(value), instances.items_of(value, base)))
        instances.keep_order(value, base)
    elif issubclass(kind, BaseException):
        afterwards(instances.fill_exception, value, instances.state_of_exception(value))
    else:
        keep_users_attributes(value, recipe, overwrite=True)
    return recipe


def make_exact(value: Any, kind: type, state: tuple[Any, dict[str, Any], dict[str, Any], Any]) -> None:
    base, attributes, slots, items = state
    if type(value) is not kind:
        return left_out(f"a {kind.__name__} in it pickles itself as a {type(value).__name__}")
    if (own := attributes_of(value)) is not None:
        own.clear()
        own.update(attributes)
    if items is not None:
        base.clear(value)
    return instances.fill_plain(value, (base, None, slots, items))


def reduce_by_library(value: Any) -> Any:
    if id(value) in origins.singletons:
        return None
    recipe = value.__reduce_ex__(5)
    if not isinstance(recipe, str):
        # The recipe may call the class. A subclass's `__init__` then sets its attributes to their first values again.
        keep_users_attributes(value, recipe, overwrite=origins.is_users(type(value)))
    return recipe


def keep_users_attributes(value: Any, recipe: Recipe = (), *, overwrite: bool = False) -> None:
    """A library leaves out its own caches on purpose. What it drops of the user's is public data, or their code.

    If the class is the user's subclass or Python's own, so is any attribute whose name the library does not use.
    """
    kind = type(value)
    is_subclass = origins.is_users(kind)
    goes_by_name = is_subclass or str(kind.__module__).partition(".")[0] in sys.stdlib_module_names

    def is_kept(name: str, each: Any) -> bool:
        if goes_by_name and name not in _names_used_by(tuple(itertools.filterfalse(origins.is_users, kind.__mro__))):
            return True
        is_public_data = not name.startswith("_") and _is_data(each, _MAX_DEPTH)
        return (overwrite or each is not None) and (is_public_data or _is_users(each))

    state = recipe[2] if len(recipe) > 2 and type(recipe[2]) is dict else {}
    dropped = {
        name: each
        for name, each in (attributes_of(value) or {}).items()
        if state.get(name, _ABSENT) is not each and type(name) is str and is_kept(name, each)
    }
    if dropped:
        afterwards(origins.update_attributes if overwrite else add_missing, value, dropped)
    if is_subclass and (names := users_slots(kind)):
        slots = {name: each for name, each in instances.slots_of(value).items() if name in names}
        afterwards(instances.fill_plain, value, (object, None, slots, None))


def users_slots(kind: type) -> list[str]:
    own = (each for each in kind.__mro__ if origins.is_users(each))
    return [name for each in own for name, member in vars(each).items() if type(member) is MemberDescriptorType]


@functools.cache
def _names_used_by(bases: tuple[type, ...]) -> set[str]:
    """The attributes that these classes define, or that their methods name."""
    names: set[str] = set()
    for base in bases:
        names.update(vars(base))
        for member in vars(base).values():
            if type(function := member.fget if type(member) is property else member) is FunctionType:
                names.update(name for name in function.__code__.co_names if name not in function.__globals__)
                for constant in function.__code__.co_consts:
                    texts = constant if type(constant) in (tuple, frozenset) else (constant,)
                    names.update(text for text in texts if type(text) is str)
    return names


def add_missing(value: Any, attributes: dict[str, Any]) -> None:
    if (own := attributes_of(value)) is not None:
        own.update({name: each for name, each in attributes.items() if own.get(name) is None or _is_users(each)})


def _is_users(value: Any) -> bool:
    if type(value) is MethodType:
        value = value.__func__
    return origins.is_users(value if type(value) is FunctionType else type(value))


def _is_data(value: Any, depth: int) -> bool:
    kind = type(value)
    if kind in (list, tuple, set, frozenset, dict):
        members = (*value, *value.values()) if kind is dict else value
        return depth > 0 and all(_is_data(each, depth - 1) for each in members)
    is_library_data = str(kind.__module__).partition(".")[0] in _DATA or isinstance(value, datetime.date)
    return is_atom(value) or is_library_data or _is_users(value)
