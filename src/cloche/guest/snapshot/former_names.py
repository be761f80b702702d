"""Finds our own functions and classes under the names that they had when a snapshot was made.

A pickle names one where a variable held it, or a library's function that we had replaced. It also names the module
whose globals a function uses, as the argument of a call.
"""

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

MOVED = {
    "cloche.guest.account": "cloche.protocol.account",
    "cloche.guest.cells": "cloche.guest.cells.running",
    "cloche.guest.charts": "cloche.guest.libraries.charts",
    "cloche.guest.fonts": "cloche.guest.libraries.fonts",
    "cloche.guest.hints": "cloche.guest.cells.hints",
    "cloche.guest.import_hooks": "cloche.guest.libraries.import_hooks",
    "cloche.guest.libraries": "cloche.guest.libraries.adapt",
    "cloche.guest.mappings": "cloche.guest.libraries.mappings",
    "cloche.guest.pdf_fonts": "cloche.guest.libraries.pdf_fonts",
    "cloche.guest.shell": "cloche.guest.cells.shell",
    "cloche.guest.syscalls": "cloche.linux.syscalls",
    "cloche.guest.tracebacks": "cloche.guest.cells.tracebacks",
}
_RENAMED = {("cloche.guest.mappings", "_WatchedMap"): "WatchedMap"}
# The globals that the stored code of a module that is gone still reads.
_GONE = {"cloche.guest.lettering": {"_answers": None}}
_TAKE_A_MODULE = {
    ("importlib", "import_module"),
    ("cloche.guest.snapshot.definitions", "import_module"),
    ("cloche.guest.snapshot.origins", "find_singleton"),
}


def find(module: str, name: str, find_class: Callable[[str, str], Any]) -> Any:
    """For a snapshot of format 1."""
    found = find_class(MOVED.get(module, module), _RENAMED.get((module, name), name))
    return functools.partial(_with_module, found) if (module, name) in _TAKE_A_MODULE else found


def _with_module(function: Callable[..., Any], module: str, *rest: Any) -> Any:
    if module in _GONE:
        stand_in = ModuleType(module)
        vars(stand_in).update(_GONE[module])
        return stand_in
    return function(MOVED.get(module, module), *rest)
