"""Notes the hooks that the user's code hands to Python, where they cannot be read back, to hand them over again."""

import functools
import importlib
import sys
import weakref
from types import FunctionType
from typing import Any

from cloche.guest.snapshot import origins

_REGISTRARS = {
    "atexit": ("register", "unregister"),
    "codecs": ("register", "unregister", "register_error"),
    "os": ("register_at_fork",),
    "sys": ("addaudithook",),
}
Registration = tuple[str, tuple[Any, ...], dict[str, Any]]

registered: dict[str, list[Registration]] = {}
"""By module, in order."""


def watch() -> None:
    for module, names in _REGISTRARS.items():
        for name in names:
            _watch(module, name)


def _watch(module: str, name: str) -> None:
    holder = importlib.import_module(module)
    registrar = getattr(holder, name)

    @functools.wraps(registrar)
    def register(*arguments: Any, **keywords: Any) -> Any:
        result = registrar(*arguments, **keywords)
        if origins.is_users_scope(sys._getframe(1).f_globals):
            registered.setdefault(module, []).append((name, arguments, keywords))
        return result

    register.__module__ = module  # so that it is pickled by its name there
    setattr(holder, name, register)


def finalisers() -> list[tuple[Any, ...]]:
    """What `weakref.finalize` holds, but for the functions of libraries, which clean up after this process."""
    found = []
    for finaliser in list(vars(weakref.finalize)["_registry"]):
        if (held := finaliser.peek()) is not None:
            function = getattr(held[1], "__func__", held[1])
            if type(function) is not FunctionType or origins.is_users(function):
                found.append(held)
    return found


def finalise_again(held: list[tuple[Any, ...]]) -> None:
    for target, function, arguments, keywords in held:
        weakref.finalize(target, function, *arguments, **keywords)


def register_again(module: str, registrations: list[Registration]) -> None:
    for name, arguments, keywords in registrations:
        getattr(sys.modules[module], name)(*arguments, **keywords)
    registered[module] = registrations
