"""Names the work that was under way between cells. No snapshot can carry it, whether or not a variable holds it."""

import _signal
import contextlib
import os
import sys
import threading
from collections.abc import Iterator
from io import FileIO  # bound now: a cell may replace `open` with a mock
from types import FrameType
from typing import Any

from cloche.guest import processes

_RUNNING = "it was still running"
_MAX_NAME_CHARS = 60
_TIMERS = (_signal.ITIMER_REAL, _signal.ITIMER_VIRTUAL, _signal.ITIMER_PROF)
# Threads and processes that only serve a pool, or redraw a progress bar.
_SERVICE_THREADS = (
    "multiprocessing.pool.Pool._handle_",
    "multiprocessing.pool.worker",
    "multiprocessing.queues.Queue._feed",
    "joblib.externals.loky.backend.queues.Queue._feed",
    "tqdm._monitor.",
)
_SERVICE_PROCESSES = (b".resource_tracker import main", b"multiprocessing.forkserver import main")


def under_way() -> dict[str, str]:
    """Names and reasons. The workers of a pool that has nothing to do are no loss."""
    idle_workers = {processes.daemon or 0}
    names = [*_threads(idle_workers), *_processes(idle_workers), *_tasks()]
    if any(_signal.getitimer(timer)[0] for timer in _TIMERS):
        names.append("timer signal.alarm")
    return dict.fromkeys((name[:_MAX_NAME_CHARS].encode(errors="replace").decode() for name in names), _RUNNING)


def at_work(standby: int | None = None) -> list[str]:
    """The threads and processes, which go on while no cell runs. Naming the `standby` spares a look at it.

    The daemon's commands are left out: the host follows those itself, and they outlive a rollback.
    """
    idle_workers = {standby or 0, *processes.beside_cells()}
    return [*_threads(idle_workers), *_processes(idle_workers)]


def _threads(idle_workers: set[int]) -> Iterator[str]:
    stacks = sys._current_frames()
    del stacks[threading.get_ident()]
    known = {thread.ident: thread for thread in threading.enumerate()} if stacks else {}
    for number, top in stacks.items():
        thread = known.get(number)
        if not _is_idle(thread, top, idle_workers):
            kind = "timer" if isinstance(thread, threading.Timer) else "thread"
            yield f"{kind} {thread.name if thread else top.f_code.co_name}"


def _is_idle(thread: Any, top: FrameType, idle_workers: set[int]) -> bool:
    """Judges by the outermost function that the thread runs. Adds the pids of a pool's workers to `idle_workers`."""
    entry, frame = None, top
    while True:
        if frame.f_globals is not vars(threading):
            entry = frame
        if frame.f_back is None:
            break
        frame = frame.f_back
    if entry is None:
        return isinstance(thread, threading.Timer) and thread.finished.is_set()
    name = f"{entry.f_globals.get('__name__')}.{entry.f_code.co_qualname}"
    if name == "concurrent.futures.thread._worker":
        return entry is top and entry.f_locals["work_queue"].empty()
    if name.endswith("._ExecutorManagerThread.run"):  # the standard library's, and joblib's
        idle_workers.update(getattr(thread, "processes", ()))
        return not getattr(thread, "pending_work_items", True)
    if name == "multiprocessing.pool.Pool._handle_workers":
        idle_workers.update(getattr(worker, "pid", 0) for worker in entry.f_locals["pool"])
        return not entry.f_locals["cache"]
    return name.startswith(_SERVICE_THREADS)


def _processes(idle_workers: set[int]) -> Iterator[str]:
    others = sorted(processes.listing() - {1, os.getpid(), *idle_workers})
    own = _read("self", "cmdline") if others else b""
    for pid in others:
        with contextlib.suppress(OSError, ValueError):  # it has ended meanwhile
            command = _read(pid, "cmdline")  # empty for one that has ended, and for the kernel's threads
            _, parent, _, session = _read(pid, "stat").rpartition(b")")[2].split()[:4]
            is_standby = command == own and int(session) == pid and int(parent) != os.getpid()
            if command and not is_standby and not any(mark in command for mark in _SERVICE_PROCESSES):
                words = "forked by a cell" if command == own else command.decode(errors="replace").replace("\0", " ")
                yield f"process {' '.join(words.split())}"


def _read(pid: int | str, name: str) -> bytes:
    with FileIO(f"/proc/{pid}/{name}") as file:
        return file.read()


def _tasks() -> Iterator[str]:
    """Unfinished asyncio tasks and callbacks, which would go on when a later cell awaits."""
    asyncio: Any = sys.modules.get("asyncio")
    policy = asyncio and asyncio.events._event_loop_policy  # asking for the loop would make one
    loop = getattr(getattr(policy, "_local", None), "_loop", None)
    if loop is not None and not loop.is_closed():
        yield from (f"task {task.get_name()}" for task in asyncio.all_tasks(loop))
        waiting = (*getattr(loop, "_scheduled", ()), *getattr(loop, "_ready", ()))
        if not asyncio.all_tasks(loop) and any(not handle.cancelled() for handle in waiting):
            yield "callbacks on the event loop"
