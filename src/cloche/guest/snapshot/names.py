"""Tells the user's variables from what the shell keeps in the same namespace."""

import re
from types import FunctionType, MethodType, ModuleType
from typing import Any

IN_CONTEXT = "@ctx_"
"""Between cells, another context's variable is in the namespace too, as `NAME@ctx_ID`. See `cells.contexts`."""
contexts: dict[str, ModuleType] = {}
# `_` is both the last result and a place to throw things, so it is kept as a result is. `_i` and `_1` are the user's.
_HISTORY = re.compile(r"_{1,3}|_[iod]h|_exit_code")
ABOUT_CELLS = ("__name__", "__doc__", "__annotations__", "__annotate__", "__conditional_annotations__")
_MODULE_ATTRIBUTES = frozenset(
    {*ABOUT_CELLS, "__package__", "__loader__", "__spec__", "__builtin__", "__builtins__", "__warningregistry__"}
)
# A user may rebind these (`open = prices["open"]`), so they are told by their value.
_PROVIDED = frozenset({"In", "Out", "exit", "quit", "open", "get_ipython", "display", "read_table", "read_sql"})


def context(name: str) -> ModuleType:
    """The `__main__` of a context other than the default one."""
    return contexts.setdefault(name, ModuleType("__main__"))


def user_names(namespace: dict[str, Any]) -> list[str]:
    """The user's variables, in the order in which they were first bound. Runs no user code."""
    return [name for name, value in list(namespace.items()) if type(name) is str and _is_users(name, value, namespace)]


def _is_users(name: str, value: Any, namespace: dict[str, Any]) -> bool:
    if name.startswith("_"):
        return name not in _MODULE_ATTRIBUTES and not _HISTORY.fullmatch(name)
    return name not in _PROVIDED or not _is_provided(name, value, namespace)


def _is_provided(name: str, value: Any, namespace: dict[str, Any]) -> bool:
    if name in ("In", "Out"):
        return value is namespace.get("_ih" if name == "In" else "_oh", namespace)
    if type(value) is MethodType:
        value = value.__func__
    home = value.__globals__.get("__name__") if type(value) is FunctionType else type(value).__module__
    if name == "display":  # a builtin, so one in the namespace was imported by the user
        return str(home).startswith("cloche.guest.")
    return str(home).startswith(("IPython.", "cloche.guest."))
