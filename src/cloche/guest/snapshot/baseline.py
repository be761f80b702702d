"""Remembers how a fresh interpreter looks, so that a snapshot holds only what the user changed."""

import contextlib
import ctypes
import gc
import sys
from typing import Any

from cloche.guest.snapshot import hooks, options, origins
from cloche.guest.snapshot.recipes import attributes_of

values: dict[str, dict[str, Any]] = {}
"""By the name of each group of options."""
attributes: dict[int, tuple[Any, dict[str, Any]]] = {}
"""Of the modules that users import, and of the classes in those, by `id`."""
_stamps: dict[int, list[tuple[int, int, int]]] = {}
"""For each of those modules: the `id` of it and of each class, and the address and version of their dictionaries."""


def record() -> None:
    """Call it once, after the runtime's imports and before any user's code."""
    origins.find_library_folders()
    hooks.watch()
    for group in options.GROUPS:
        if group.module in sys.modules and not group.always:
            with contextlib.suppress(Exception):  # an unknown version of a library; then all of it counts as changed
                values[group.name] = group.read(sys.modules[group.module])
    origins.record()  # after the groups, since reading one may import modules
    for name, module in list(sys.modules.items()):
        if name == "matplotlib.pyplot" or not ("." in name or name.startswith("_")):
            _record_module(module)


def _record_module(module: Any) -> None:
    stamps = []
    for holder in _holders_in(module):
        own = vars(holder)
        address = id(own if type(own) is dict else gc.get_referents(own)[0])
        attributes[id(holder)] = holder, dict(own)
        stamps.append((id(holder), address, _version(address)))
    if _dictionaries_have_versions():
        _stamps[id(module)] = stamps


def perhaps_changed(module: Any) -> list[Any]:
    """Which of a module and its classes may have been assigned to, by the versions of their dictionaries.

    Comparing every attribute of pandas and numpy would copy 5 MiB of pages from the template.
    """
    if id(module) not in _stamps:
        return _holders_in(module)
    return [attributes[key][0] for key, address, version in _stamps[id(module)] if _version(address) != version]


def _version(address: int) -> int:
    """The counter of PEP 509, which follows a dictionary's header and length."""
    return ctypes.c_uint64.from_address(address + object.__basicsize__ + ctypes.sizeof(ctypes.c_ssize_t)).value


def _dictionaries_have_versions() -> bool:
    trial = {"key": 1}
    before = _version(id(trial))
    trial["key"] = 2
    return _version(id(trial)) != before


def _holders_in(module: Any) -> list[Any]:
    """A module, and those of its public classes whose attributes can be set."""
    found = attributes_of(module)
    if found is None:
        return []
    immutable = 1 << 8
    classes = [each for name, each in list(found.items()) if issubclass(type(each), type) and not name.startswith("_")]
    return [module, *(each for each in classes if not each.__flags__ & immutable and not origins.is_users(each))]
