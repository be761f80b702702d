"""Runs pickling in a forked copy of the interpreter, and gives up on a value that hangs, crashes or never ends."""

import contextlib
import faulthandler
import fcntl
import gc
import io
import os
import resource
import select
import signal
import stat
import struct
import sys
import time
from collections.abc import Callable, Iterator
from enum import IntEnum
from typing import NoReturn

from cloche.guest import processes
from cloche.protocol.frames import MAX_PAYLOAD_BYTES

# Deadlines are in the child's CPU time, and in polls, so that neither a busy machine nor a pause loses anything.
STALLED_CPU_S = 3.0
ITEM_CPU_S = 20.0
BLOCKED_S = 3.0
_BYTES_PER_ALLOWANCE = 400 * 1024 * 1024  # a larger interpreter has larger values, and gets that much more CPU time
CHUNK_BYTES = MAX_PAYLOAD_BYTES
_POLL_MS = 10
_MAX_POLLS_FOR_END = 200
_TICK_S = 0.2
_STACK_BYTES = 96 * 1024 * 1024  # the kernel keeps 128 MiB free below the main stack
_RECURSION_LIMIT = 100_000
_FRAME = struct.Struct("<BI")


class Message(IntEnum):
    ITEM = 1
    TICK = 2
    BEGIN = 3
    DATA = 4
    END = 5
    REFER = 6
    RESULT = 7


class ChildFailed(Exception):
    """The message says what pickling did."""


class ChildKilled(ChildFailed):
    """For want of memory, or by someone outside."""


class Cancelled(Exception):
    pass


class Channel:
    """The child's end of the pipe."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._sent_s = time.monotonic()

    def send(self, message: Message, payload: bytes | bytearray | memoryview = b"") -> None:
        head = _FRAME.pack(message, len(payload))
        # Each write wakes the parent, so a short message goes in one.
        for data in (head + payload,) if len(payload) < select.PIPE_BUF else (head, payload):
            rest = memoryview(data)
            while rest:
                rest = rest[os.write(self._descriptor, rest) :]
        self._sent_s = time.monotonic()

    def tick(self) -> None:
        if time.monotonic() - self._sent_s > _TICK_S:
            self.send(Message.TICK)


@contextlib.contextmanager
def forked(
    work: Callable[[Channel], None], cancelled: Callable[[], bool]
) -> Iterator[Iterator[tuple[Message, memoryview]]]:
    """The messages that `work` sends from a child. Each payload is valid until the next. The child is always reaped."""
    reading, writing = os.pipe()
    with contextlib.ExitStack() as stack:
        stack.callback(os.close, reading)
        with contextlib.suppress(OSError):
            fcntl.fcntl(reading, fcntl.F_SETPIPE_SZ, CHUNK_BYTES)
        try:
            if not (pid := _fork_with_spare_slots()):
                _be_child(work, writing)
        finally:
            os.close(writing)
        stack.callback(_reap, pid)
        stack.enter_context(_spared_by_the_oom_killer())
        yield _Watch(pid, reading, cancelled).messages()


def _fork_with_spare_slots() -> int:
    """User code may have used up the soft limit on processes, so the fork runs under the hard limit."""
    slots = resource.getrlimit(resource.RLIMIT_NPROC)
    resource.setrlimit(resource.RLIMIT_NPROC, (slots[1], slots[1]))
    try:
        return processes.fork()
    finally:
        resource.setrlimit(resource.RLIMIT_NPROC, slots)


def _be_child(work: Callable[[Channel], None], descriptor: int) -> NoReturn:
    try:
        gc.disable()  # a collection would run finalisers, and touch, and so copy, every page
        faulthandler.disable()
        sys.settrace(None)
        sys.setprofile(None)
        processes.set_oom_score(1000)
        _detach_descriptors(keep=descriptor)
        with contextlib.suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_STACK, (_STACK_BYTES, resource.getrlimit(resource.RLIMIT_STACK)[1]))
            sys.setrecursionlimit(_RECURSION_LIMIT)
        work(Channel(descriptor))
    finally:
        os._exit(0)


def _detach_descriptors(keep: int) -> None:
    """Nothing done here may move the live process's file offsets, flush its buffers or speak on its sockets."""
    try:
        descriptors = list(processes.descriptors())
    except OSError:
        descriptors = list(range(1024))
    null = os.open(os.devnull, os.O_RDWR)
    for descriptor in set(descriptors) - {keep, null}:
        with contextlib.suppress(OSError):
            regular = stat.S_ISREG(os.fstat(descriptor).st_mode)
            try:
                # A private reader, for what loads lazily: an image that was opened but not yet decoded.
                private = os.open(f"/proc/self/fd/{descriptor}", os.O_RDONLY) if regular else os.dup(null)
            except OSError:
                os.close(descriptor)
                continue
            if regular:
                os.lseek(private, os.lseek(descriptor, 0, os.SEEK_CUR), os.SEEK_SET)
            os.dup2(private, descriptor)
            os.close(private)


@contextlib.contextmanager
def _spared_by_the_oom_killer() -> Iterator[None]:
    """The interpreter and its forked copy are nearly the same size. If memory runs out, the copy must be killed."""
    processes.set_oom_score(500)
    try:
        yield
    finally:
        processes.set_oom_score(1000)


def _reap(pid: int) -> None:
    with contextlib.suppress(ProcessLookupError, ChildProcessError):  # the user may have set SIGCHLD to be ignored
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)


class _Watch:
    def __init__(self, pid: int, descriptor: int, cancelled: Callable[[], bool]) -> None:
        self._pid, self._descriptor, self._cancelled = pid, descriptor, cancelled
        self._clock = (~pid << 3) | 2  # what clock_getcpuclockid(3) returns, which Python does not offer
        self._poll = select.poll()
        self._poll.register(descriptor, select.POLLIN)
        self._started_s = time.monotonic()
        self._allowance = max(1.0, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / _BYTES_PER_ALLOWANCE)
        self._cpu_s = self._item_cpu_s = self._message_cpu_s = 0.0

    def messages(self) -> Iterator[tuple[Message, memoryview]]:
        space = memoryview(bytearray(_FRAME.size))
        while True:
            kind, size = _FRAME.unpack(self._fill(space[: _FRAME.size]))
            if size > len(space):
                space = memoryview(bytearray(size))
            payload = self._fill(space[:size])
            self._message_cpu_s = self._read_clock()
            if kind != Message.TICK:
                self._item_cpu_s = self._message_cpu_s
                yield Message(kind), payload
            elif self._cpu_s - self._item_cpu_s > ITEM_CPU_S * self._allowance:
                raise ChildFailed("pickling it did not end in time")

    def _read_clock(self) -> float:
        try:
            self._cpu_s = time.clock_gettime(self._clock)
        except OSError:  # a kernel that does not tell: the wall clock has to do
            self._cpu_s = time.monotonic() - self._started_s
        return self._cpu_s

    def _was_killed(self) -> bool:
        with contextlib.suppress(OSError):  # the user may have set SIGCHLD to be ignored
            for _ in range(_MAX_POLLS_FOR_END):  # its pipe closes a moment before it ends
                if ending := os.waitid(os.P_PID, self._pid, os.WEXITED | os.WNOWAIT | os.WNOHANG):
                    return (ending.si_code, ending.si_status) == (os.CLD_KILLED, signal.SIGKILL)
                select.poll().poll(_POLL_MS)
        return False

    def _is_waiting_for_cpu(self) -> bool:
        with contextlib.suppress(OSError), io.FileIO(f"/proc/{self._pid}/stat") as status:
            return status.read().rpartition(b")")[2].startswith(b" R")
        return False

    def _fill(self, space: memoryview) -> memoryview:
        filled = idle_polls = 0
        while filled < len(space):
            if self._cancelled():
                raise Cancelled
            if self._poll.poll(_POLL_MS):
                count = os.readv(self._descriptor, [space[filled:]])
                if not count:
                    failure = ChildKilled if self._was_killed() else ChildFailed
                    raise failure("pickling it crashed or ran out of memory")
                filled += count
                continue
            idle_polls += not self._is_waiting_for_cpu()
            used_s = self._read_clock() - self._message_cpu_s
            waited_s = idle_polls * _POLL_MS / 1000
            # Under a fiftieth of a core is sleeping, or polling for something that will not come.
            if used_s > STALLED_CPU_S * self._allowance or (waited_s > BLOCKED_S and used_s < waited_s / 50):
                raise ChildFailed("pickling it hung")
        return space
