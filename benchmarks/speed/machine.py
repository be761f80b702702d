"""A server to measure, a watch on the machine's free memory while it runs, and a count of what it holds."""

import contextlib
import os
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from cloche.containers.capacity.headroom import Headroom
from cloche.core.sizes import GIB, MIB, format_size
from cloche.sandbox.confine import cgroups
from tests.support.server import Server

CLIENTS = 4
_FLOOR_BYTES = GIB
_WATCH_S = 0.1
# What cannot be dropped and read again. It takes in the kernel's share: page tables, stacks, namespaces and cgroups.
_HELD = ("AnonPages:", "Shmem:", "PageTables:", "KernelStack:", "SUnreclaim:", "Percpu:")
_QUIET_CPU_SHARE = 0.1


@contextlib.contextmanager
def serving(**settings):
    """`cloche serve` with its default settings, but for these. It is killed if the machine's memory runs low."""
    with tempfile.TemporaryDirectory() as home, Server(home, **{"pool_size": None, **settings}) as server:
        over, short = threading.Event(), threading.Event()
        watcher = threading.Thread(target=_watch, args=(server, over, short))
        watcher.start()
        try:
            yield server
        finally:
            over.set()
            watcher.join()
            server.process.kill()  # a clean stop would store every container, in a home that is about to go
            if short.is_set():
                sys.exit(f"Stopped: under {format_size(_FLOOR_BYTES)} of memory was free. Try a smaller --scale.")


def _watch(server, over, short):
    headroom = Headroom()
    while not over.wait(_WATCH_S):
        if headroom.available_bytes() < _FLOOR_BYTES:
            short.set()
            server.process.kill()
            return


def together(work, items, clients=CLIENTS):
    with ThreadPoolExecutor(clients) as pool:
        return list(pool.map(work, items))


def held_mib():
    """The whole machine's, so nothing else may be running."""
    kib = dict(line.split()[:2] for line in Path("/proc/meminfo").read_text().splitlines())
    return sum(int(kib.get(name, 0)) for name in _HELD) / 1024


def family(server):
    process = psutil.Process(server.process.pid)
    return [process, *process.children(recursive=True)]


def _total(processes, measure):
    total = 0
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess, psutil.AccessDenied, OSError):
            total += measure(process)
    return total


def cpu_s(processes):
    return _total(processes, lambda process: sum(process.cpu_times()[:2]))


def settle(server, for_s=0.3, timeout_s=600):
    """Wait until the server has refilled its pool and finished whatever else it had begun."""
    deadline = time.monotonic() + timeout_s
    while time.monotonic() < deadline:
        processes = family(server)
        before = cpu_s(processes)
        time.sleep(for_s)
        quiet = cpu_s(processes) - before < _QUIET_CPU_SHARE * for_s and family(server) == processes
        # On a busy machine, a process that has used little CPU may only be waiting for it.
        if quiet and not _total(processes, lambda process: process.status() == psutil.STATUS_RUNNING):
            return
    sys.exit(f"The server was still busy {timeout_s} s after its last request.")


def census(server):
    processes, own = family(server), cgroups.delegated()
    trees = [
        tree for folder in (own.folders if own else ()) for tree in Path(folder).glob(f"cloche-{processes[0].pid}-*")
    ]
    return {
        "processes": len(processes),
        "descriptors": _total(processes, psutil.Process.num_fds) - database_descriptors(server),
        "mounts": _total(processes, lambda process: Path(f"/proc/{process.pid}/mounts").read_text().count("\n")),
        "cgroups": sum(1 for tree in trees for _ in os.walk(tree)),
    }


def database_descriptors(server):
    """These are pooled, so their number follows the most readers that there have been at once."""
    return sum(".db" in Path(file.path).name for file in psutil.Process(server.process.pid).open_files())


def resident_mib(server=None):
    """Of the server's processes, or else of this one and all beneath it. A shared page counts once."""
    processes = family(server) if server else [psutil.Process(), *psutil.Process().children(recursive=True)]
    return _total(processes, lambda process: process.memory_full_info().pss) / MIB
