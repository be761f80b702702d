"""Runs a cell in a context: a namespace and a working folder of its own, in the one interpreter.

Between cells, every context's variables are also in the default namespace, as `NAME@ctx_ID`. Snapshots, rollback and
the host's ledger thus keep them, or name them as lost, one by one and like any others.
"""

import contextlib
import os
import sys
from collections.abc import Iterator
from typing import Any

from cloche.guest.cells.shell import Shell
from cloche.guest.libraries import plain_data
from cloche.guest.snapshot import names
from cloche.protocol.account import WORKSPACE

_FOLDER = "__working_folder__"
_lent: set[str] = set()


@contextlib.contextmanager
def entered(
    shell: Shell, name: str = "", folder: str = WORKSPACE, with_data: bool = False, ends: bool = False
) -> Iterator[None]:
    """The default context has no `name`. One that `ends` is emptied."""
    main = shell.user_ns
    _take_back(main)
    try:
        with (
            _named(shell, name, folder) if name else _default(folder),
            plain_data.shown(shell) if with_data else contextlib.nullcontext(),
        ):
            yield
    finally:
        if ends and name:
            vars(names.contexts.pop(name)).clear()
        elif ends:
            for variable in names.user_names(main):
                del main[variable]
            _go_to(WORKSPACE)
        _lend(main)


def catch_up(main: dict[str, Any]) -> None:
    """With what threads have done in other contexts since the last cell."""
    _take_back(main)
    _lend(main)


@contextlib.contextmanager
def _default(folder: str) -> Iterator[None]:
    """`folder` is another name for the workspace, where every interpreter starts."""
    if _working_folder() == WORKSPACE:
        _go_to(folder)
    yield


@contextlib.contextmanager
def _named(shell: Shell, name: str, folder: str) -> Iterator[None]:
    module = names.context(name)
    before, folder_before = (shell.user_module, shell.user_ns, sys.modules["__main__"]), _working_folder()
    shell.user_module, shell.user_ns, sys.modules["__main__"] = module, vars(module), module
    _go_to(folder)
    _go_to(vars(module).pop(_FOLDER, folder))
    try:
        yield
    finally:
        if (now := _working_folder()) != folder and os.path.isdir(folder):
            vars(module)[_FOLDER] = now
        shell.user_module, shell.user_ns, sys.modules["__main__"] = before
        _go_to(folder_before)


def _go_to(folder: str) -> None:
    with contextlib.suppress(OSError):  # code has removed it, or taken its permissions away
        os.chdir(folder)


def _working_folder() -> str:
    with contextlib.suppress(OSError):  # it was removed
        return os.getcwd()
    return WORKSPACE


def _take_back(main: dict[str, Any]) -> None:
    """A name that was not lent came from a snapshot. One that is missing was unbound by a rollback."""
    found = {key: main.pop(key) for key in list(main) if type(key) is str and names.IN_CONTEXT in key}
    for key in _lent.symmetric_difference(found):
        variable, _, name = key.rpartition("@")
        if key in found:
            vars(names.context(name))[variable] = found[key]
        else:
            vars(names.context(name)).pop(variable, None)
    _lent.clear()


def _lend(main: dict[str, Any]) -> None:
    for name, module in names.contexts.items():
        own = vars(module)
        lent = {f"{variable}@{name}": own[variable] for variable in names.user_names(own) if variable in own}
        main.update(lent)
        _lent.update(lent)
