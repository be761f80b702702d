"""Remembers how a fresh interpreter looks, so that a snapshot holds only what the user changed."""

import contextlib
import sys
from typing import Any

from cloche.guest.snapshot import options, origins
from cloche.guest.snapshot.recipes import attributes_of

modules: set[str] = set()
values: dict[str, dict[str, Any]] = {}
"""By the name of each group of options."""
attributes: dict[int, tuple[Any, dict[str, Any]]] = {}
"""Of the modules that users import, and of the classes in those, by `id`."""


def record() -> None:
    """Call it once, after the runtime's imports and before any user's code."""
    origins.record()
    for group in options.GROUPS:
        if group.module in sys.modules and not group.always:
            with contextlib.suppress(Exception):  # an unknown version of a library; then all of it counts as changed
                values[group.name] = group.read(sys.modules[group.module])
    modules.update(sys.modules)
    for name, module in list(sys.modules.items()):
        if name == "matplotlib.pyplot" or not ("." in name or name.startswith("_")):
            for holder in holders_in(module):
                attributes[id(holder)] = holder, dict(vars(holder))


def holders_in(module: Any) -> list[Any]:
    """A module, and those of its public classes whose attributes can be set."""
    found = attributes_of(module)
    if found is None:
        return []
    immutable = 1 << 8
    classes = [each for name, each in list(found.items()) if issubclass(type(each), type) and not name.startswith("_")]
    return [module, *(each for each in classes if not each.__flags__ & immutable and not origins.is_users(each))]
