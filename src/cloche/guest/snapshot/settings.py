"""Finds what the user changed outside the namespace: options, their own modules, and patches to libraries."""

import builtins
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
from cloche.guest.snapshot.recipes import explain, is_atom

_ABSENT = object()
_REBOUND_BY_THE_SHELL = ("sys", "warnings")


def capture(variables: dict[str, Any]) -> tuple[list[Item], list[Item], dict[str, str]]:
    """Items to load before the variables, items to load after them, and what could not even be read."""
    items, lost = [], background.under_way() | standard_streams.unkept(variables)
    for group in options.GROUPS:
        if (module := sys.modules.get(group.module)) is None:
            continue
        try:
            changes = _changes(baseline.values.get(group.name, {}), group.read(module))
        except Exception as error:  # noqa: BLE001 - a deleted folder, or an unknown version of a library
            lost[group.name] = explain(error)
            continue
        if changes:
            items.append(Item([group.name], (options.apply, group.name, changes), group.role))
    for name, module in origins.user_modules().items():
        items.append(Item([f"module {name}"], (register_module, name, module), Role.EARLY))
    items += [*duckdb_state.items(), *polars_state.items(), *standard_streams.items()]
    for name, registered in hooks.registered.items():
        items.append(Item([f"{name} hooks"], (hooks.register_again, name, list(registered)), Role.LATE))
    unreadable = places.unreadable()
    lost |= {".".join(chain): "what it set cannot be read" for chain in unreadable}
    calls = [chain for chain in mentions.called if chain not in unreadable]
    known = (dict(mentions.aliases), list(mentions.assigned), calls, list(mentions.words))
    items.append(Item(["what cells said to libraries"], (mentions.remember, *known), Role.LATE))
    inside = [Item([name], (places.restore, contents), Role.LATE) for name, contents in places.written()]
    named = {item.names[0] for item in inside}
    inside += [item for item in _patches(variables) if item.names[0] not in named]
    early = [item for item in items if item.role is Role.EARLY]
    return early, [*inside, *(item for item in items if item.role is Role.LATE)], lost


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
    if not is_known or name.startswith("_") or issubclass(type(value), ModuleType):
        return False
    home = value.__globals__.get("__name__", "") if type(value) is FunctionType else type(value).__module__
    return not str(home).startswith(("cloche.", "IPython."))
