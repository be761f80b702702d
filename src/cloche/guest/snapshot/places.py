"""Finds the places inside any library that cells have written to, and carries what is in them now.

`PIL.Image.MAX_IMAGE_PIXELS = None` names its place. `mimetypes.add_type(...)` does not, so the source of that function
is read for what it writes to, and that of the functions that it calls. No statement is ever run again.
"""

import abc
import contextlib
import importlib
import inspect
import random
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from types import FunctionType, MethodType, ModuleType
from typing import Any

from cloche.guest.snapshot import definitions, mentions, origins, statements
from cloche.guest.snapshot.statements import MUTATORS, Chain

_ABSENT = object()
_MAX_DEPTH = 3
_CONTAINERS = (dict, list, set)
_SETTER = re.compile(r"set(_?)(\w+)")
# Kept by `options` in a way of their own, or the property of one process. Nothing at or below these is a place.
_ELSEWHERE = (
    *("__main__", "cloche", "IPython", "builtins", "warnings", "_py_warnings", "signal", "os", "asyncio", "duckdb"),
    *("sys.path", "sys.argv", "sys.modules", "sys.meta_path", "sys.path_hooks"),
    *("sys.stdin", "sys.stdout", "sys.stderr", "sys.__stdin__", "sys.__stdout__", "sys.__stderr__"),
    *("logging.root", "logging.Logger.manager", "random._inst", "numpy.random", "pandas.options", "polars.Config"),
    *("matplotlib.pyplot", "matplotlib._pylab_helpers", "matplotlib.rcParams", "matplotlib.colormaps"),
    *("matplotlib.font_manager.fontManager", "plotly.io.templates", "plotly.io.renderers"),
)
# Calls into C that set something of the process, which is named rather than kept.
_UNREADABLE = {
    *(("os", name) for name in ("nice", "putenv", "unsetenv", "setpriority", "sched_setaffinity")),
    *(("resource", "setrlimit"), ("threading", "stack_size"), ("tracemalloc", "start")),
}


class Kind(StrEnum):
    ATTRIBUTE = "attribute"
    CONTENT = "content"
    """The items of a dictionary, list or set. They are put back into the library's own container."""
    GENERATOR = "generator"
    SUBCLASSES = "subclasses"
    """The classes that are registered with an abstract class."""
    SETTER = "setter"
    """A function in C, such as `setdefaulttimeout`, that has a getter beside it."""


@dataclass(frozen=True)
class _Found:
    """An object, and the way to it from a module."""

    value: Any
    module: str
    path: Chain = ()


Place = tuple[Kind, str, Chain]
_written_to: set[str] = set()


def written() -> Iterator[tuple[str, list[tuple[str, str, Chain, tuple[Any, ...]]]]]:
    """For each statement: a name for it, and the arguments of `restore`."""
    search, seen = _Search(), set()
    chains = [(chain, search.assignment) for chain in mentions.assigned]
    chains += [(chain, search.call) for chain in mentions.called]
    for chain, follow in chains:
        contents = []
        with contextlib.suppress(Exception):  # a name that the library does not have: the statement failed too
            for kind, module, path in follow(_module(chain[0]), chain[1:], 0):
                if (module, path) not in seen:
                    seen.add((module, path))
                    _written_to.add(module)
                    contents.append((kind.value, module, path, values := _read(kind, module, path)))
                    if kind is Kind.ATTRIBUTE and values and origins.singletons.get(id(values[0])) == (module, *path):
                        del origins.singletons[id(values[0])]  # a fresh interpreter has another, or none
        if contents:
            yield ".".join(chain).removesuffix(".__setitem__"), contents


def unreadable() -> list[Chain]:
    return [chain for chain in mentions.called if chain in _UNREADABLE]


def borrowed(variables: dict[str, Any]) -> dict[int, str]:
    """The ways to libraries' own containers that variables name, as after `from mimetypes import types_map`."""
    search, ways = _Search(), {}
    for name, chain in mentions.aliases.items():
        if type(value := variables.get(name)) in _CONTAINERS:
            with contextlib.suppress(Exception):
                found = search.walk(_module(chain[0]), chain[1:])
                if found and found.value is value:
                    ways[id(value)] = f"{found.module}:{'.'.join(found.path)}"
                    mentions.called[(*chain, "__setitem__")] = None
    return ways


def sentinels() -> dict[int, str]:
    """The ways to the markers that a library keeps in a table, and may have put in one of its places."""
    ways = {}
    for module in _written_to:
        for name, table in list(getattr(sys.modules.get(module), "__dict__", {}).items()):
            for key, value in list(table.items()) if type(table) is dict and not name.startswith("__") else ():
                if type(key) is str and "sentinel" in type(value).__name__.lower():
                    ways[id(value)] = f"{module}:{name}:{key}"
    return ways


def follow_way(way: str) -> Any:
    module, path, *key = way.split(":", 2)
    found = find(module, path.split("."))
    return found[key[0]] if key else found


def find(module: str, path: Chain | list[str]) -> Any:
    value = importlib.import_module(module)
    for name in path:
        value = getattr(value, name)
    return value


def _module(name: str) -> _Found:
    return _Found(sys.modules[name], name)


class _Search:
    def __init__(self) -> None:
        self._followed: set[tuple[int, int]] = set()
        self._packages = tuple(f"{name}." for name in _ELSEWHERE)
        self._objects = set()
        for name in _ELSEWHERE:
            top, *path = name.split(".")
            with contextlib.suppress(KeyError, TypeError):
                value = sys.modules[top]
                for step in path:
                    value = vars(value)[step]
                self._objects.add(id(value))
        self._objects.add(id(sys.modules["os"].environ))

    def _is_open(self, found: _Found) -> bool:
        value = found.value
        if id(value) in self._objects or ".".join((found.module, *found.path, "")).startswith(self._packages):
            return False
        return not (origins.is_user_module(value) or origins.is_users(value) or origins.is_users(type(value)))

    def walk(self, found: _Found | None, names: Chain) -> _Found | None:
        """Follows attributes. None if one is missing, is the user's own, or is listed in `_ELSEWHERE`."""
        for name in names:
            if found is None or not self._is_open(found):
                return None
            value = _attribute(found.value, name)
            if value is _ABSENT:
                return None
            if isinstance(value, ModuleType) and origins.is_importable(value):
                found = _Found(value, value.__name__)
            elif isinstance(value, type) and origins.is_importable(value):
                found = _Found(value, value.__module__, tuple(value.__qualname__.split(".")))
            else:
                found = _Found(value, found.module, (*found.path, name))
        return found if found and self._is_open(found) else None

    def assignment(self, start: _Found, names: Chain, depth: int) -> Iterator[Place]:
        holder = self.walk(start, names[:-1])
        if holder and names and self._is_open(_Found(None, holder.module, path := (*holder.path, names[-1]))):
            yield Kind.ATTRIBUTE, holder.module, path

    def call(self, start: _Found, names: Chain, depth: int) -> Iterator[Place]:
        holder = self.walk(start, names[:-1])
        if holder is None or not names:
            return
        name, value = names[-1], holder.value
        if isinstance(value, _CONTAINERS) and name in MUTATORS:
            yield Kind.CONTENT, holder.module, holder.path
        elif type(value) is tuple and name == "__setitem__":  # of a table inside it
            yield Kind.ATTRIBUTE, holder.module, holder.path
        elif isinstance(value, random.Random):
            yield Kind.GENERATOR, holder.module, holder.path
        elif isinstance(value, abc.ABCMeta) and getattr(value, name) == abc.ABCMeta.register.__get__(value):
            yield Kind.SUBCLASSES, holder.module, holder.path
        elif callee := self.walk(holder, (name,)):
            if isinstance(callee.value, FunctionType | MethodType | type):
                yield from self._inside(callee.value, holder, depth)
            elif not depth and _getter(value, name):
                yield Kind.SETTER, holder.module, (*holder.path, name)

    def _inside(self, callee: Any, holder: _Found, depth: int) -> Iterator[Place]:
        bound = callee.__self__ if type(callee) is MethodType else None
        function = inspect.unwrap(getattr(callee, "__init__" if isinstance(callee, type) else "__func__", callee))
        if type(function) is not FunctionType or depth >= _MAX_DEPTH or id(bound) in self._objects:
            return
        home = _Found(sys.modules.get(name := function.__globals__.get("__name__", "")), name)
        if (id(function), id(bound)) in self._followed or home.value is None or not self._is_open(home):
            return
        self._followed.add((id(function), id(bound)))
        code, effects = function.__code__, statements.in_function(function.__code__)
        own = None if bound is None else self._owner(bound, holder, home)

        def places(chains: list[Chain], follow: Callable[[_Found, Chain, int], Iterator[Place]]) -> Iterator[Place]:
            for chain in chains:
                first, *rest = (*effects.shortcuts.get(chain[0], chain[:1]), *chain[1:]) if chain[1:] else chain
                if first in effects.aliases and (alias := effects.aliases[first])[0] in sys.modules:
                    yield from follow(_module(alias[0]), (*alias[1:], *rest), depth + 1)
                elif own and (first,) == code.co_varnames[:1]:
                    yield from follow(own, tuple(rest), depth + 1)
                elif first not in code.co_varnames and first not in code.co_cellvars:
                    yield from follow(home, (first, *rest), depth + 1)

        # A call that is passed nothing does housekeeping, such as making a table on first use. Alone, it is no setting.
        passing = [chain for chain in effects.called if chain not in effects.bare]
        found = [*places(effects.assigned, self.assignment), *places(passing, self.call)]
        yield from found
        if found:
            yield from places(effects.bare, self.call)

    def _owner(self, bound: Any, holder: _Found, home: _Found) -> _Found | None:
        """Where a method's object is, also when a module offers the method as a function."""
        if bound is holder.value:
            return holder
        name = next((name for name, each in list(vars(home.value).items()) if each is bound), None)
        return self.walk(home, (name,)) if name else None


def _attribute(holder: Any, name: str) -> Any:
    """A module's `__getattr__` may import, or warn. What it gave the cell is among the modules by now."""
    if isinstance(holder, ModuleType) and name not in vars(holder):
        if (below := sys.modules.get(f"{holder.__name__}.{name}")) is not None:
            return below
        with warnings.catch_warnings(action="ignore"):
            return getattr(holder, name, _ABSENT)
    return getattr(holder, name, _ABSENT)


def _getter(holder: Any, setter: str) -> Any:
    if isinstance(holder, ModuleType) and (match := _SETTER.fullmatch(setter)):
        return getattr(holder, f"get{match[1]}{match[2]}", None) or getattr(holder, match[2], None)
    return None


def _read(kind: Kind, module: str, path: Chain) -> tuple[Any, ...]:
    """One value, or none for an attribute that is not there."""
    holder, name = find(module, path[:-1]), path[-1]
    if kind is Kind.SETTER:
        return (_getter(holder, name)(),)
    if kind is Kind.ATTRIBUTE:
        is_own = isinstance(holder, type | ModuleType)
        value = vars(holder).get(name, _ABSENT) if is_own else getattr(holder, name, _ABSENT)
        return () if value is _ABSENT else (value,)
    value = getattr(holder, name)
    if kind is Kind.CONTENT:
        return (dict(dict.items(value)) if isinstance(value, dict) else list(value),)
    return (value.getstate() if kind is Kind.GENERATOR else definitions.registered_with(value),)


def restore(contents: list[tuple[str, str, Chain, tuple[Any, ...]]]) -> None:
    # An attribute may be what holds another place, so the shortest ways go first.
    for kind, module, path, values in sorted(contents, key=lambda each: (each[0] != Kind.ATTRIBUTE, len(each[2]))):
        holder, name = find(module, path[:-1]), path[-1]
        if not values:
            with contextlib.suppress(AttributeError):
                delattr(holder, name)
        elif kind == Kind.ATTRIBUTE:
            setattr(holder, name, values[0])
        else:
            _WRITERS[Kind(kind)](getattr(holder, name), values[0])


def _write_content(container: Any, content: Any) -> None:
    if isinstance(container, list):
        container[:] = content
    elif isinstance(container, set):
        container.intersection_update(content)
        container.update(content)
    else:
        for key in container.keys() - content.keys():
            del container[key]
        for key, value in content.items():
            container[key] = value


def _write_subclasses(kind: Any, subclasses: list[type]) -> None:
    for subclass in filter(None, subclasses):
        kind.register(subclass)


def _call_setter(setter: Any, value: Any) -> None:
    try:
        setter(value)
    except TypeError:  # it takes apart what its getter gives as one
        setter(**value) if type(value) is dict else setter(*value)


_WRITERS: dict[Kind, Any] = {
    Kind.CONTENT: _write_content,
    Kind.GENERATOR: lambda generator, state: generator.setstate(state),
    Kind.SUBCLASSES: _write_subclasses,
    Kind.SETTER: _call_setter,
}
