"""Rollback: after each cell a sleeping copy of the interpreter is forked, to take over if the next cell kills it."""

import _signal
import contextlib
import gc
import os
import resource
import select
import stat
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from time import sleep  # bound now: a cell may replace the module's with a mock
from typing import Any

from cloche.guest import processes
from cloche.guest.rollback.checkpoint import Checkpoint
from cloche.linux import syscalls

_ALL_SIGNALS = _signal.valid_signals()
_CONNECTIONS = (stat.S_IFIFO, stat.S_IFSOCK)
_NAP_S, _MAX_NAPS = 0.0001, 10_000


@dataclass(frozen=True)
class Takeover:
    """`exact` is false when threads, processes, pipes, sockets or a library's own files were left behind.

    `lost` has the variables that held something which the failed cell changed, with reasons.
    """

    exact: bool
    lost: dict[str, str]


class Standby:
    """`control` is the descriptor on which the host asks for a takeover. gVisor ignores CLONE_PARENT."""

    def __init__(self, control: int, namespace: dict[str, Any], can_clone_parent: bool) -> None:
        self._namespace = namespace
        self._can_clone_parent = can_clone_parent
        self._control = control
        self.pid: int | None = None
        self._old_pid: int | None = None
        self.forking = False

    def renew(self, own_fds: Collection[int], meanwhile: Callable[[], None]) -> Takeover | None:
        """Returns None at once in the interpreter, and perhaps much later a `Takeover` in its successor.

        Under gVisor the interpreter has to wait for a second fork, and calls `meanwhile` first.
        """
        self._old_pid, self.pid = self.pid, None
        files = {fd: status for fd, status in processes.descriptors().items() if fd > 2 and fd not in own_fds}
        # A copy of a pipe or socket would keep its other end waiting after user code had closed it.
        connections = [fd for fd, status in files.items() if stat.S_IFMT(status.st_mode) in _CONNECTIONS]
        exact = not connections and not processes.has_children()
        interpreter = os.getpid()
        with self._about_to_fork():
            try:
                checkpoint = Checkpoint(files)
                with _until_both_leave() if connections or checkpoint.has_files else contextlib.nullcontext():
                    self.pid, kept_threads = _fork_sibling(self._can_clone_parent, meanwhile)
                    if not self.pid:
                        _let_go(connections)
                        checkpoint.finish_in_standby()
            except OSError:
                if os.getpid() != interpreter:
                    os._exit(1)
                return None
            if self.pid:
                checkpoint.wait_for_clock()
                return None
            self._sleep()
            self._take_over()
            losses = checkpoint.recover(self._namespace, had_threads=not kept_threads)
            if not (exact := exact and kept_threads and losses.is_complete):
                gc.freeze()  # this process only has a snapshot left to give, and must run no stale object's finaliser
        return Takeover(exact, losses.names)

    def dismiss_old(self) -> None:
        """After `renew`, and before the next cell."""
        if self.pid:
            _wait_until_apart(self.pid)
        if self._old_pid:
            processes.kill(self._old_pid)
            self._old_pid = None

    @contextlib.contextmanager
    def _about_to_fork(self) -> Iterator[None]:
        """The standby hears no signals, and may use the process slots that are held back from user code.

        It collects no garbage, or a forgotten file would be flushed, or a temporary folder removed, by both processes.
        """
        was_collecting = gc.isenabled()
        gc.disable()
        mask = _signal.pthread_sigmask(_signal.SIG_BLOCK, _ALL_SIGNALS)
        slots = resource.getrlimit(resource.RLIMIT_NPROC)
        resource.setrlimit(resource.RLIMIT_NPROC, (slots[1], slots[1]))
        self.forking = True
        try:
            yield
        finally:
            self.forking = False
            if was_collecting:
                gc.enable()
            resource.setrlimit(resource.RLIMIT_NPROC, slots)
            _signal.pthread_sigmask(_signal.SIG_SETMASK, mask)

    def _sleep(self) -> None:
        try:
            processes.set_oom_score(0)
            os.setsid()
            # Were it waiting in `read`, one that has been killed but has yet to run could take its successor's order.
            waiting = select.poll()
            waiting.register(self._control, select.POLLIN)
            waiting.poll()
            if os.read(self._control, 1):
                return
        except OSError:
            pass
        os._exit(0)

    def _take_over(self) -> None:
        processes.kill_all_but(())
        self._old_pid = None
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
        with contextlib.suppress(OSError):  # a library may have closed it when it heard of the fork
            os.close(fd)
            os.dup2(0, fd, inheritable=False)


def _fork_sibling(can_clone_parent: bool, meanwhile: Callable[[], None]) -> tuple[int, bool]:
    """Fork a process that is not our child, or `os.wait()` in user code would wait for it.

    Returns its pid, or 0 in it, and there whether every thread was one that its library restarts after a fork.
    """
    has_one_thread = processes.thread_count() == 1
    if can_clone_parent and has_one_thread:
        return syscalls.clone(syscalls.CLONE_PARENT), True
    # What Python and its libraries do at a fork would copy much of the heap, in each of the two new processes.
    fork = syscalls.bare_fork if has_one_thread else processes.fork
    parent = os.getpid()
    reader, writer = os.pipe()
    try:
        if middle := fork():
            if has_one_thread:
                with contextlib.suppress(Exception):  # a cell may have broken what it uses
                    meanwhile()
            with contextlib.suppress(ChildProcessError):
                os.waitpid(middle, 0)
            os.set_blocking(reader, False)
            return int(os.read(reader, 16)), True
        try:
            # OpenBLAS has by now stopped its threads for the fork. Any that remain are lost to the copy.
            alone = has_one_thread or len(os.listdir(f"/proc/{parent}/task")) == 1
            if not (pid := fork()):
                return 0, alone
            os.write(writer, b"%d" % pid)
        except OSError:
            pass
        os._exit(0)
    finally:
        os.close(reader)
        os.close(writer)
