"""Standard streams that a cell redirected or reconfigured, and descriptors that it holds as plain numbers."""

import stat
import sys
from typing import Any

from cloche.guest import processes
from cloche.guest.snapshot import mentions
from cloche.guest.snapshot.graph import Item, fixtures
from cloche.guest.snapshot.layout import Role
from cloche.guest.streams import FIRST_PRIVATE_FD

_OPTIONS = ("encoding", "errors", "line_buffering", "write_through")


def items() -> list[Item]:
    found, standard = [], fixtures({})
    for name in ("stdin", "stdout", "stderr"):
        stream = getattr(sys, name, None)
        if own := next((each for each in (name, f"__{name}__") if each in standard), None):
            options = {option: getattr(standard[own], option) for option in _OPTIONS}
            found.append(Item([f"options of sys.{name}"], (reconfigure, f"__{name}__", options), Role.LATE))
        if name not in standard and stream is not getattr(sys, f"__{name}__"):
            found.append(Item([f"sys.{name}"], (redirect, name, stream), Role.LATE))
    return found


def reconfigure(name: str, options: dict[str, Any]) -> None:
    getattr(sys, name).reconfigure(**options)


def redirect(name: str, stream: Any) -> None:
    setattr(sys, name, stream)


def unkept(variables: dict[str, Any]) -> dict[str, str]:
    """The descriptors that waking loses, with reasons.

    The interpreter keeps private copies of descriptors 1 and 2. One that matches no such copy was redirected.
    """
    files = {fd: (status.st_dev, status.st_ino, status.st_mode) for fd, status in processes.descriptors().items()}
    spares = {file for fd, file in files.items() if fd >= FIRST_PRIVATE_FD}
    moved: list[int] = [
        fd for fd in (1, 2) if fd in files and (files[fd] not in spares or files.get(1) == files.get(2))
    ]
    moved += [0] if 0 in files and not stat.S_ISCHR(files[0][2]) else []
    lost = {f"file descriptor {fd}": "it was redirected" for fd in moved}
    if not mentions.words.keys().isdisjoint(("mkstemp", "os.open", "os.pipe", "os.dup")):
        for name, value in variables.items():
            if type(value) is int and 2 < value < FIRST_PRIVATE_FD and value in files:
                lost[f"file descriptor {value}"] = f"it was open, and {name} has its number"
    return lost
