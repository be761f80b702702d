"""Saves the history of cells. A result that cannot be saved is named only when a later cell reads it."""

import builtins
import re
from typing import Any

from cloche.guest.cells import history
from cloche.guest.snapshot.graph import Item
from cloche.guest.snapshot.layout import Role

_NAME = re.compile(r"(part of )?((builtins\.)?_{1,3}|Out\[.*\])", re.DOTALL)


def items(namespace: dict[str, Any]) -> list[Item]:
    """A cell may bind `_` itself, which then hides the last result."""
    entries: list[tuple[str, dict[Any, Any], Any]] = [(name, namespace, name) for name in history.LAST]
    entries += [(f"builtins.{name}", vars(builtins), name) for name in history.LAST]
    entries += [(f"Out[{key}]", history.outputs, key) for key in list(history.outputs) if type(key) in (int, str)]
    return [
        Item(["the history of cells"], (restore_inputs, list(history.inputs), dict(history.missing)), Role.LATE),
        *(Item([name], (bind, held, key, held[key]), Role.RESULT) for name, held, key in entries if key in held),
    ]


def is_result(name: str) -> bool:
    return bool(_NAME.fullmatch(name))


def restore_inputs(inputs: list[str], missing: dict[str, str]) -> None:
    history.inputs[:] = inputs
    history.missing.update(missing)


def bind(holder: dict[Any, Any], key: Any, value: Any) -> None:
    holder[key] = value
