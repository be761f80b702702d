"""Hooks into `import`, to adapt each library as it loads, and to find modules that appear between cells."""

import importlib
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from cloche.protocol.account import WRITABLE

Adapter = Callable[[Any], None]

_listings_kept: tuple[int, str | None] = (0, None)
"""How many listings `forget_listings` last left, and the newest of them."""


class _Finder:
    def __init__(self, adapters: dict[str, Adapter]) -> None:
        self._adapters = adapters

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        adapt = self._adapters.get(name)
        spec = PathFinder.find_spec(name, path, target) if adapt else None
        if not (adapt and spec and spec.loader and "-packages/" in (spec.origin or "")):
            return None
        loader: Any = spec.loader

        def exec_module(module: ModuleType) -> None:
            del loader.exec_module
            loader.exec_module(module)
            adapt(module)

        loader.exec_module = exec_module
        return spec


class _StandIn:
    def __init__(self, name: str, other: str) -> None:
        self._name, self._other = name, other

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != self._name or not PathFinder.find_spec(self._other.partition(".")[0]):
            return None
        loader: Any = self
        return ModuleSpec(name, loader)

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[self._name] = importlib.import_module(self._other)


def stand_in(name: str, other: str) -> None:
    """Importing `name` gives the module `other`, unless one of that name is installed."""
    sys.meta_path.append(_StandIn(name, other))


def install(adapters: dict[str, Adapter]) -> None:
    sys.meta_path.insert(sys.meta_path.index(PathFinder), _Finder(adapters))  # after the one for packages on demand
    for name, adapt in adapters.items():
        if name in sys.modules:
            adapt(sys.modules[name])


def forget_listings() -> None:
    """A module that was uploaded or written a moment ago must be importable."""
    global _listings_kept
    listings = sys.path_importer_cache
    # The paths lie all over the heap, and after a fork merely looking at one copies its page: under gVisor, 2 MiB.
    if _listings_kept == (len(listings), next(reversed(listings), None)):
        return
    for path in list(listings):
        if path.startswith(WRITABLE) or not path.startswith("/"):
            listings.pop(path, None)
    _listings_kept = (len(listings), next(reversed(listings), None))
