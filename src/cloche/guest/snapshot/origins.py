"""Tells what a fresh interpreter has anyway, and is saved by name, from what the user made, and is saved by value."""

import functools
import importlib
import os
import sys
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any

from cloche.guest.snapshot.recipes import Recipe, Unsavable, attributes_of, is_atom, two_steps

HEAP_TYPE = 1 << 9
"""A flag of a class. One that lacks it is written in C."""

_library_folders: list[str] = []
_preloaded: list[str] = []
_scanned: set[str] = set()
_user_files: dict[str, bool] = {}
_candidates: set[str] = set()
installed_by_hand: set[str] = set()
"""Names that code put in `sys.modules` itself."""
singletons: dict[int, tuple[str, str]] = {}
"""Where libraries keep their one-of-a-kind objects, by `id`: sentinels, `os.environ`, the global generators."""


def find_library_folders() -> None:
    """Until this has run, every Python file counts as the user's, and that verdict is remembered."""
    _library_folders[:] = [os.path.join(path, "") for path in sys.path if os.path.isabs(path) and path != os.getcwd()]


def record() -> None:
    survey()
    _preloaded[:] = sys.modules


def imported_later() -> list[str]:
    """The modules that a fresh interpreter lacks. Even reading the others would copy pages shared with the template."""
    if not _preloaded:
        return list(sys.modules)
    at_least = len(sys.modules) - len(_preloaded)
    names: list[str] = []
    try:
        for name in reversed(sys.modules):
            if name == _preloaded[-1] and len(names) >= at_least:
                break
            names.append(name)
    except RuntimeError:  # a thread is importing
        return list(sys.modules)
    return names


def survey() -> None:
    """Look through the modules that were imported since the last call."""
    for name in set(imported_later()) - _scanned:
        _scanned.add(name)
        module = sys.modules.get(name)
        if not issubclass(type(module), ModuleType) or name == "__main__":
            continue
        if is_user_module(module):
            _candidates.add(name)
        elif name not in ("sys", "builtins"):  # these hold the last result and the last exception
            _find_singletons(name, attributes_of(module) or {})


def _find_singletons(module: str, attributes: dict[str, Any]) -> None:
    package = module.partition(".")[0].lstrip("_")
    for name, value in list(attributes.items()):
        kind = type(value)
        if issubclass(kind, (type, ModuleType, FunctionType, BuiltinFunctionType, MethodType)) or name == "__spec__":
            continue
        if kind is object or (package != "logging" and str(kind.__module__).partition(".")[0].lstrip("_") == package):
            singletons.setdefault(id(value), (module, name))


def reduce_singleton(value: Any) -> Recipe | None:
    """It stays the library's own object. Its simple attributes come along, as in `plt.cm.viridis.set_bad("red")`."""
    module, name = singletons[id(value)]
    if (attributes_of(sys.modules.get(module)) or {}).get(name) is not value:
        return None
    simple = {key: each for key, each in (attributes_of(value) or {}).items() if is_atom(each) or is_array(each)}
    return two_steps(find_singleton, (module, name, type(value).__name__), update_attributes, simple or None)


def is_array(value: Any) -> bool:
    return type(value) is getattr(sys.modules.get("numpy"), "ndarray", None)


def find_singleton(module: str, name: str, type_name: str) -> Any:
    value = getattr(importlib.import_module(module), name)
    if type(value).__name__ != type_name:
        raise Unsavable(f"it was {module}.{name}, which a fresh interpreter does not have")
    return value


def update_attributes(value: Any, attributes: dict[str, Any]) -> None:
    object.__getattribute__(value, "__dict__").update(attributes)


def user_modules() -> dict[str, Any]:
    return {name: sys.modules[name] for name in sorted(_candidates) if is_user_module(sys.modules.get(name))}


def is_user_module(module: Any) -> bool:
    """Whether the user made it, or it came from a Python file of theirs, which may have changed or gone since."""
    attributes = attributes_of(module) or {}
    if type(module) is ModuleType and attributes.get("__spec__") is None and "__file__" not in attributes:
        return attributes.get("__name__") in installed_by_hand
    return _is_users_file(attributes)


def _is_users_file(attributes: dict[str, Any]) -> bool:
    path, name = attributes.get("__file__"), attributes.get("__name__")
    if type(path) is not str or type(name) is not str or name.partition(".")[0] in ("cloche", "__main__"):
        return False
    if path not in _user_files:
        known = not path.endswith(".py") or path.startswith(tuple(_library_folders))
        depth = name.count(".") + 1 + path.endswith("__init__.py")
        _user_files[path] = not known and not _holds_installed_packages(path.rsplit("/", depth)[0])
    return _user_files[path]


@functools.cache
def _holds_installed_packages(folder: str) -> bool:
    try:
        return any(name.endswith((".dist-info", ".egg-info")) for name in os.listdir(folder))
    except OSError:
        return False


def is_users_scope(scope: dict[str, Any]) -> bool:
    return scope.get("__name__") == "__main__" or _is_users_file(scope)


def is_users(definition: Any) -> bool:
    """Whether a function or class was written in a cell or in one of the user's modules."""
    if type(definition) is FunctionType:
        return is_users_scope(definition.__globals__)
    if not issubclass(type(definition), type):
        return False
    module = vars(type)["__dict__"].__get__(definition).get("__module__")
    return type(module) is str and (module == "__main__" or is_user_module(sys.modules.get(module)))


def is_importable(definition: Any) -> bool:
    """Whether a fresh interpreter finds this very module, function or class under its name."""
    if issubclass(type(definition), ModuleType):
        name = (attributes_of(definition) or {}).get("__name__", "")
        return sys.modules.get(name) is definition and not is_user_module(definition)
    if is_users(definition):
        return False
    if issubclass(type(definition), type) and not definition.__flags__ & HEAP_TYPE:
        return True
    module = getattr(definition, "__module__", None)
    if type(module) is not str or module == "__main__" or is_user_module(found := sys.modules.get(module)):
        return False
    for name in getattr(definition, "__qualname__", "<unnamed>").split("."):
        found = getattr(found, name, None)
    return found is definition
