"""Finds what the user changed outside the namespace: options, their own modules, and patches to libraries."""

import builtins
import contextlib
import importlib
import sys
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any

from cloche.guest.snapshot import (
    background,
    baseline,
    duckdb_state,
    hooks,
    mentions,
    options,
    origins,
    places,
    polars_state,
    standard_streams,
)
from cloche.guest.snapshot.graph import Item
from cloche.guest.snapshot.layout import Role
from cloche.guest.snapshot.recipes import attributes_of, explain, is_atom

_ABSENT = object()
_REBOUND_BY_THE_SHELL = ("sys", "warnings")


def capture(variables: dict[str, Any]) -> tuple[list[Item], list[Item], dict[str, str]]:
    """Items to load before the variables, items to load after them, and what could not even be read."""
    items: list[Item] = []
    lost = {".".join(chain): "what it set is not saved" for chain in places.unreadable()}

    @contextlib.contextmanager
    def reading(name: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # noqa: BLE001 - a deleted folder, a mock, or an unknown version of a library
            lost[name] = explain(error)

    with reading("threads and processes"):
        lost |= background.under_way()
    with reading("patches to libraries"):
        items += _inside_libraries(variables)
    for group in options.GROUPS:
        if (module := sys.modules.get(group.module)) is not None:
            with reading(group.name):
                if changes := _changes(baseline.values.get(group.name, {}), group.read(module)):
                    items.append(Item([group.name], (options.apply, group.name, changes), group.role))
    with reading("standard streams"):
        lost |= standard_streams.unkept(variables)
        items += standard_streams.items()
    with reading("modules and hooks"):
        items += [*_modules(), *_hooks(), *duckdb_state.items(), *polars_state.items()]
    early = [item for item in items if item.role is Role.EARLY]
    return early, [item for item in items if item.role is Role.LATE], lost


def _inside_libraries(variables: dict[str, Any]) -> list[Item]:
    unreadable = places.unreadable()  # they are named now, and not after the next waking
    calls = [chain for chain in mentions.called if chain not in unreadable]
    known = (dict(mentions.aliases), list(mentions.assigned), calls, list(mentions.words))
    items = [Item([name], (places.restore, contents), Role.LATE) for name, contents in places.written()]
    named = {item.names[0] for item in items}
    items += [item for item in _patches(variables) if item.names[0] not in named]
    return [*items, Item(["what cells said to libraries"], (mentions.remember, *known), Role.LATE)]


def _modules() -> Iterator[Item]:
    for name, module in origins.user_modules().items():
        yield Item([f"module {name}"], (register_module, name, module), Role.EARLY)
    for name in sorted(origins.installed_by_hand & sys.modules.keys()):
        yield Item([f"module {name}"], (install_by_hand, name, sys.modules[name]), Role.LATE)


def _hooks() -> Iterator[Item]:
    for name, registered in hooks.registered.items():
        yield Item([f"{name} hooks"], (hooks.register_again, name, list(registered)), Role.LATE)
    if "finalize" in mentions.words:
        yield Item(["weakref.finalize hooks"], (hooks.finalise_again, hooks.finalisers()), Role.LATE)


def _changes(before: dict[str, Any], now: dict[str, Any]) -> dict[str, Any]:
    changed = {name: value for name, value in now.items() if not _same(before.get(name, _ABSENT), value)}
    return changed | dict.fromkeys(before.keys() - now.keys())


def _same(before: Any, now: Any) -> bool:
    """Without asking the values themselves, which may be the user's."""
    if before is now:
        return True
    if type(before) is not type(now):
        return False
    if type(now) is list or type(now) is tuple:
        return len(before) == len(now) and all(map(_same, before, now))
    return is_atom(now) and bool(before == now)


def register_module(name: str, module: ModuleType) -> None:
    sys.modules[name] = module
    package, _, child = name.rpartition(".")
    if package:  # a folder without `__init__.py` is not saved, but imported
        vars(importlib.import_module(package)).setdefault(child, module)


def install_by_hand(name: str, module: Any) -> None:
    origins.installed_by_hand.add(name)
    sys.modules[name] = module


def _patches(variables: dict[str, Any]) -> Iterator[Item]:
    """What was assigned to the libraries that variables name, and to their classes."""
    holders = {}
    imported: Iterator[Any] = (sys.modules.get(chain[0]) for chain in mentions.aliases.values())
    for value in (builtins, *variables.values(), *imported):
        if issubclass(type(value), ModuleType) and origins.is_importable(value) and value.__name__ != "__main__":
            holders.update({id(each): each for each in baseline.perhaps_changed(value)})
        elif type(value) is type and origins.is_importable(value):
            holders[id(value)] = value
    for key, holder in holders.items():
        before = baseline.attributes.get(key, (None, {}))[1]
        is_known = key in baseline.attributes and holder.__name__ not in _REBOUND_BY_THE_SHELL
        for name, value in list(vars(holder).items()):
            if before.get(name, _ABSENT) is not value and _is_patch(name, value, holder, is_known):
                yield Item([f"{holder.__name__}.{name}"], (setattr, holder, name, value), Role.LATE)


def _is_patch(name: str, value: Any, holder: Any, is_known: bool) -> bool:
    """Without a record of how the library was, only the user's own code is recognised."""
    if type(value) in (staticmethod, classmethod, property):
        value = value.fget if type(value) is property else value.__func__
    if holder is sys or (holder is builtins and name.startswith("_")):
        return False
    if origins.is_users(value) or origins.is_users(type(value)):
        return True
    if name.startswith("_") or issubclass(type(value), ModuleType):
        return False
    if not is_known:  # a library's wrapper around the user's code, such as an accessor
        inside = () if issubclass(type(value), type) else (attributes_of(value) or {}).values()
        return any(map(origins.is_users, list(inside)))
    home = value.__globals__.get("__name__", "") if type(value) is FunctionType else type(value).__module__
    return not str(home).startswith(("cloche.", "IPython."))
