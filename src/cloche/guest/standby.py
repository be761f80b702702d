"""Rollback: after each cell a sleeping copy of the interpreter is forked, to take over if the next cell kills it."""

import _signal
import contextlib
import fcntl
import os
import resource
import stat
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from time import sleep  # bound now: a cell may replace the module's with a mock

from cloche.guest import processes
from cloche.linux import syscalls

_ALL_SIGNALS = _signal.valid_signals()
_NAP_S, _MAX_NAPS = 0.0001, 10_000


@dataclass(frozen=True)
class Takeover:
    """`exact` is false when threads, child processes, pipes or sockets were left behind."""

    exact: bool


class Standby:
    """`control` is the descriptor on which the host asks for a takeover. gVisor ignores CLONE_PARENT."""

    def __init__(self, control: int, can_clone_parent: bool) -> None:
        self._can_clone_parent = can_clone_parent
        self._control = control
        self._pid: int | None = None
        self._old_pid: int | None = None
        self.forking = False

    def renew(self, own_fds: Collection[int]) -> Takeover | None:
        """Returns None at once in the interpreter, and perhaps much later a `Takeover` in its successor."""
        self._old_pid, self._pid = self._pid, None
        files = {fd: status.st_mode for fd, status in processes.descriptors().items() if fd > 2 and fd not in own_fds}
        # A copy of a pipe or socket would keep its other end waiting after user code had closed it.
        connections = [fd for fd, mode in files.items() if stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)]
        offsets = _read_offsets([fd for fd, mode in files.items() if stat.S_ISREG(mode)])
        exact = not connections and not processes.has_children()
        with self._about_to_fork():
            try:
                with _until_both_leave() if connections else contextlib.nullcontext():
                    self._pid, kept_threads = _fork_sibling(self._can_clone_parent)
                    if not self._pid:
                        _let_go(connections)
            except OSError:
                return None
            if self._pid:
                return None
            self._sleep()
            self._take_over(offsets)
        return Takeover(exact and kept_threads)

    def dismiss_old(self) -> None:
        """After `renew`, and before the next cell."""
        if self._pid:
            _wait_until_apart(self._pid)
        if self._old_pid:
            processes.kill(self._old_pid)
            self._old_pid = None

    @contextlib.contextmanager
    def _about_to_fork(self) -> Iterator[None]:
        """The standby hears no signals, and may use the process slots that are held back from user code."""
        mask = _signal.pthread_sigmask(_signal.SIG_BLOCK, _ALL_SIGNALS)
        slots = resource.getrlimit(resource.RLIMIT_NPROC)
        resource.setrlimit(resource.RLIMIT_NPROC, (slots[1], slots[1]))
        self.forking = True
        try:
            yield
        finally:
            self.forking = False
            resource.setrlimit(resource.RLIMIT_NPROC, slots)
            _signal.pthread_sigmask(_signal.SIG_SETMASK, mask)

    def _sleep(self) -> None:
        try:
            processes.set_oom_score(0)
            os.setsid()
            if os.read(self._control, 1):
                return
        except OSError:
            pass
        os._exit(0)

    def _take_over(self, offsets: dict[int, int]) -> None:
        processes.kill_all_but(())
        self._old_pid = None
        for fd, offset in offsets.items():
            with contextlib.suppress(OSError):  # a library may close its files when it hears of a fork
                os.lseek(fd, offset, os.SEEK_SET)
        # A real fork, so that libc and Python learn that this is a new process.
        try:
            if processes.fork():
                os._exit(0)
        except OSError:
            os._exit(1)
        processes.set_oom_score(1000)


@contextlib.contextmanager
def _until_both_leave() -> Iterator[None]:
    """Around a fork: neither process goes on until the other has finished the block too."""
    reader, writer = os.pipe()
    try:
        yield
    finally:
        os.close(writer)
        os.read(reader, 1)
        os.close(reader)


def _wait_until_apart(pid: int) -> None:
    """Until it has run for a moment, a standby would die with the interpreter's process group, or in its stead."""
    for _ in range(_MAX_NAPS):
        try:
            if os.getsid(pid) == pid:
                return
        except OSError:
            return
        sleep(_NAP_S)


def _let_go(fds: list[int]) -> None:
    """The numbers stay taken, because Python objects will close them one day."""
    for fd in fds:
        os.close(fd)
        with contextlib.suppress(OSError):
            os.dup2(0, fd, inheritable=False)


def _read_offsets(fds: list[int]) -> dict[int, int]:
    """A fork shares offsets. Files open for writing keep what the failed cell wrote, and so keep its offset too."""
    readers = [fd for fd in fds if fcntl.fcntl(fd, fcntl.F_GETFL) & (os.O_ACCMODE | os.O_PATH) == os.O_RDONLY]
    return {fd: os.lseek(fd, 0, os.SEEK_CUR) for fd in readers}


def _fork_sibling(can_clone_parent: bool) -> tuple[int, bool]:
    """Fork a process that is not our child, or `os.wait()` in user code would wait for it.

    Returns its pid, or 0 in it, and there whether every thread was one that its library restarts after a fork.
    """
    if can_clone_parent and processes.thread_count() == 1:
        return syscalls.clone(syscalls.CLONE_PARENT), True
    parent = os.getpid()
    reader, writer = os.pipe()
    try:
        if middle := processes.fork():
            with contextlib.suppress(ChildProcessError):
                os.waitpid(middle, 0)
            os.set_blocking(reader, False)
            return int(os.read(reader, 16)), True
        try:
            # OpenBLAS has by now stopped its threads for the fork. Any that remain are lost to the copy.
            alone = len(os.listdir(f"/proc/{parent}/task")) == 1
            if not (pid := processes.fork()):
                return 0, alone
            os.write(writer, b"%d" % pid)
        except OSError:
            pass
        os._exit(0)
    finally:
        os.close(reader)
        os.close(writer)
