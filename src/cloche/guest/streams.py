"""Standard output and error as real descriptors that the host drains, kept usable whatever a cell does to them."""

import contextlib
import fcntl
import os
import sys
from typing import TextIO

from cloche.linux import syscalls

_NAMES = {1: "stdout", 2: "stderr"}
FIRST_PRIVATE_FD = 200
"""The interpreter's own descriptors sit above the numbers that code closes or reuses by habit."""


def set_aside(fd: int) -> int:
    copy: int = fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, FIRST_PRIVATE_FD)
    return copy


class Streams:
    def __init__(self) -> None:
        self.spares = {fd: set_aside(fd) for fd in _NAMES}
        # A wrapper that is collected closes the descriptor beneath it, so none ever is.
        self._seen: list[TextIO] = [sys.stdout, sys.stderr]
        for fd, name in _NAMES.items():
            setattr(sys, f"__{name}__", self._open(fd))

    def repair(self) -> None:
        for fd, name in _NAMES.items():
            try:
                os.fstat(fd)
            except OSError:
                os.dup2(self.spares[fd], fd)
            if _is_closed(getattr(sys, name, None)):
                self._open(fd)

    def flush(self) -> None:
        self._seen += [stream for stream in (sys.stdout, sys.stderr) if stream not in self._seen]
        for stream in self._seen:
            with contextlib.suppress(Exception):
                stream.flush()
        syscalls.flush_c_streams()

    def _open(self, fd: int) -> TextIO:
        # By line, so that prints keep their order with those of child processes, and stream as they happen.
        stream = os.fdopen(fd, "w", buffering=1, encoding="utf-8", errors="backslashreplace", closefd=False)
        setattr(sys, _NAMES[fd], stream)
        self._seen.append(stream)
        return stream


def _is_closed(stream: object) -> bool:
    try:
        return stream is None or getattr(stream, "closed", False) is True
    except ValueError:  # detached
        return True
