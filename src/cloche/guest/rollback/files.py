"""An open file as it was before a cell, and whether the cell has changed it since."""

import contextlib
import fcntl
import os
import stat
from dataclasses import dataclass, replace
from typing import Self

from cloche.guest.rollback import locks
from cloche.protocol.account import WRITABLE

Inode = tuple[int, int]

# A database that keeps its file locked may write only to one of these, which need not be open yet.
_LOGS = (".wal", "-wal", "-journal")
SQLITE_INDEX = "-shm"
"""Readers write to it too, and SQLite rebuilds it from the log. So only the log tells of a change."""


@dataclass(frozen=True)
class OpenFile:
    fd: int
    inode: Inode
    path: str
    flags: int
    offset: int
    size: int
    mtime_ns: int
    can_change: bool
    held_locks: tuple[locks.Lock, ...]
    is_locked: bool = False
    logs: tuple[tuple[int, int] | None, ...] = ()

    @classmethod
    def note(cls, fd: int, status: os.stat_result) -> Self | None:
        """None for a descriptor that can neither read nor write."""
        if (flags := fcntl.fcntl(fd, fcntl.F_GETFL)) & os.O_PATH:
            return None
        path, offset = _path_of(fd), os.lseek(fd, 0, os.SEEK_CUR)
        can_change = path.startswith((*WRITABLE, "/memfd:"))
        held = locks.held_through(fd) if can_change else ()
        return cls(fd, inode_of(status), path, flags, offset, status.st_size, status.st_mtime_ns, can_change, held)

    def seen_from_standby(self) -> Self:
        """Only another process can ask about the interpreter's locks."""
        if not self.can_change or not self.is_open():
            return self
        # The standby's copy would keep the file locked after a cell had closed it.
        if any(lock.is_shared_by_forks for lock in self.held_locks):
            with contextlib.suppress(OSError):
                self._replace(os.open(f"/proc/self/fd/{self.fd}", self.flags & (os.O_ACCMODE | os.O_APPEND)))
        with contextlib.suppress(OSError):
            if locks.is_locked_by_another(self.fd):
                return replace(self, is_locked=True, logs=_logs_of(self.path))
        return self

    def is_open(self) -> bool:
        """A library may close its files when it hears of a fork."""
        try:
            return inode_of(os.fstat(self.fd)) == self.inode
        except OSError:
            return False

    def has_changed(self, *, only_in_size: bool) -> bool:
        """A reader can go on with a file that was renamed or removed. A writer's work would go astray."""
        status = os.fstat(self.fd)
        if not stat.S_ISREG(status.st_mode) or not self.can_change:
            return False
        if self.flags & os.O_ACCMODE != os.O_RDONLY and _path_of(self.fd) != self.path:
            return True
        if self.path.endswith(SQLITE_INDEX):
            return False
        is_written = status.st_size != self.size or (status.st_mtime_ns != self.mtime_ns and not only_in_size)
        return is_written or (self.is_locked and _logs_of(self.path) != self.logs)

    def put_back(self) -> None:
        os.lseek(self.fd, self.offset, os.SEEK_SET)
        for lock in self.held_locks:
            locks.take(self.fd, lock)

    def cut_off(self) -> None:
        """Reading and writing fail from now on. The number stays taken, because its owner will close it one day."""
        self._replace(os.open("/", os.O_PATH))

    def _replace(self, other: int) -> None:
        os.dup2(other, self.fd, inheritable=os.get_inheritable(self.fd))
        os.close(other)


def inode_of(status: os.stat_result) -> Inode:
    return status.st_dev, status.st_ino


def _path_of(fd: int) -> str:
    return os.readlink(f"/proc/self/fd/{fd}")


def _logs_of(path: str) -> tuple[tuple[int, int] | None, ...]:
    return tuple(_stamp(path + ending) for ending in _LOGS)


def _stamp(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns
