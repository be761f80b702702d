"""Locks on files. A fork loses those of the process, and shares those of an open file."""

import contextlib
import fcntl
import os
import struct
from io import FileIO  # bound now: a cell may replace `open` with a mock
from typing import NamedTuple

_REGION = struct.Struct("hhqqi4x")  # struct flock: type, whence, start, length, pid
_COMMANDS = {b"POSIX": fcntl.F_SETLK, b"OFDLCK": fcntl.F_OFD_SETLK}


class Lock(NamedTuple):
    kind: bytes
    is_exclusive: bool
    start: int
    length: int

    @property
    def is_shared_by_forks(self) -> bool:
        return self.kind != b"POSIX"


def held_through(fd: int) -> tuple[Lock, ...]:
    """The locks that this descriptor holds. Always empty under gVisor, which does not list them."""
    with FileIO(f"/proc/self/fdinfo/{fd}") as info:
        rows = [line.split() for line in info.read().splitlines() if line.startswith(b"lock:")]
    return tuple(
        Lock(kind, mode == b"WRITE", int(start), 0 if end == b"EOF" else int(end) - int(start) + 1)
        for _, _, kind, _, mode, *_, start, end in rows
        if kind == b"FLOCK" or kind in _COMMANDS
    )


def is_locked_by_another(fd: int) -> bool:
    answer = fcntl.fcntl(fd, fcntl.F_GETLK, _REGION.pack(fcntl.F_WRLCK, os.SEEK_SET, 0, 0, 0))
    return bool(_REGION.unpack(answer)[0] != fcntl.F_UNLCK)


def release(fd: int) -> None:
    """Drops `flock` and open-file locks. The standby shares those, so any that the failed cell took are still held."""
    with contextlib.suppress(OSError):
        fcntl.flock(fd, fcntl.LOCK_UN)
        fcntl.fcntl(fd, fcntl.F_OFD_SETLK, _REGION.pack(fcntl.F_UNLCK, os.SEEK_SET, 0, 0, 0))


def take(fd: int, lock: Lock) -> None:
    if lock.kind == b"FLOCK":
        fcntl.flock(fd, (fcntl.LOCK_EX if lock.is_exclusive else fcntl.LOCK_SH) | fcntl.LOCK_NB)
    else:
        mode = fcntl.F_WRLCK if lock.is_exclusive else fcntl.F_RDLCK
        fcntl.fcntl(fd, _COMMANDS[lock.kind], _REGION.pack(mode, os.SEEK_SET, lock.start, lock.length, 0))
