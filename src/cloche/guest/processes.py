"""The other processes and threads in this sandbox."""

import contextlib
import fcntl
import os
import random
import signal
import warnings
from collections.abc import Collection, Iterator
from io import BufferedReader, FileIO
from os import listdir  # bound now: a cell may replace the module's with a mock

_MAX_SWEEPS = 8
daemon: int | None = None
"""Its pid, once the host has asked for one."""


def fork() -> int:
    """Python reseeds `random` in a forked child; a seeded sequence must carry on instead."""
    state = random.getstate()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        pid = os.fork()
    if not pid:
        random.setstate(state)
    return pid


def listing() -> set[int]:
    return {int(name) for name in listdir("/proc") if name.isdigit()}


def beside_cells() -> set[int]:
    """The daemon and its running commands. No cell started them, so no cell's end is theirs."""
    if daemon is None:
        return set()
    children: dict[int, list[int]] = {}
    for pid in listing():
        with contextlib.suppress(OSError, IndexError), FileIO(f"/proc/{pid}/stat") as file:
            children.setdefault(int(file.read().rpartition(b")")[2].split()[1]), []).append(pid)
    family = [daemon]
    for pid in family:
        family += children.pop(pid, ())
    return set(family)


def kill_all_but(spared: Collection[int]) -> None:
    """Sweeps again for as long as new ones appear, since a process may fork while the list is read."""
    seen = {1, os.getpid(), *spared}
    for _ in range(_MAX_SWEEPS):
        found = listing() - seen - beside_cells()
        if not found:
            return
        for pid in found:
            kill(pid)
        seen |= found


def kill(pid: int) -> None:
    with contextlib.suppress(OSError):
        os.kill(pid, signal.SIGKILL)


def threads() -> list[str]:
    return listdir("/proc/self/task")


def thread_count() -> int:
    return len(threads())


def has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def descriptors() -> dict[int, os.stat_result]:
    found = {}
    for fd in map(int, listdir("/proc/self/fd")):
        with contextlib.suppress(OSError):  # the listing's own descriptor is gone by now
            found[fd] = os.fstat(fd)
    return found


@contextlib.contextmanager
def opened_to_read(path: str | os.PathLike[str]) -> Iterator[BufferedReader]:
    """A file of the user's, for cloche's own reading.

    Closing any descriptor of a file ends every POSIX lock that the process has on it, such as SQLite's. So where the
    user's code has the file open to read and write, its descriptor is borrowed.
    """
    wanted = os.stat(path)
    for fd, status in descriptors().items():
        if os.path.samestat(status, wanted) and fcntl.fcntl(fd, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDWR:
            offset = os.lseek(fd, 0, os.SEEK_CUR)
            try:
                with open(fd, "rb", closefd=False) as file:
                    file.seek(0)
                    yield file
            finally:
                os.lseek(fd, offset, os.SEEK_SET)
            return
    with open(path, "rb") as file:
        yield file


def set_oom_score(score: int) -> None:
    """Who the kernel kills first when the sandbox is out of memory: 1000 before 0."""
    with contextlib.suppress(OSError):
        fd = os.open("/proc/self/oom_score_adj", os.O_WRONLY)
        try:
            os.write(fd, b"%d" % score)
        finally:
            os.close(fd)
