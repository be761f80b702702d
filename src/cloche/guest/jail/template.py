"""The template: a warm interpreter that forks a sandbox for each request. It never sees anyone's code or data.

It is PID 1 of a namespace that holds every sandbox, so none outlives it. Requests come on its standard input.
"""

import contextlib
import json
import os
import shutil
import signal
import socket
import sys
from typing import NoReturn

from cloche.guest import processes
from cloche.guest.cells.shell import Shell
from cloche.guest.interpreter import Interpreter
from cloche.guest.jail.seal import Order, seal
from cloche.guest.libraries import warmup
from cloche.linux import syscalls

_MAX_REQUEST_BYTES = 65536
_MAX_FDS = 16
_NO_ROOT_LOCKED = 0b11


def main() -> None:
    requests = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    setup = json.loads(requests.recv(_MAX_REQUEST_BYTES))
    shell = warmup.prepare(setup["preload"], setup["rehearse"])
    _stop_threads()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the kernel reaps for us, and for each sandbox's PID 1
    syscalls.prctl(syscalls.PR_SET_SECUREBITS, _NO_ROOT_LOCKED)  # so that PID 1 gains no capability by its exec
    own_namespace = os.open("/proc/self/ns/pid", os.O_RDONLY)
    seccomp, reaper = bytes.fromhex(setup["seccomp"]), _reaper_command()
    requests.send(b"ready")
    while True:
        message, fds, _, _ = socket.recv_fds(requests, _MAX_REQUEST_BYTES, _MAX_FDS)
        if not message:
            os._exit(0)
        for fd in fds:
            os.set_inheritable(fd, False)
        lifeline, *others = fds
        order = Order.read(json.loads(message), others, seccomp)
        try:
            syscalls.unshare(syscalls.CLONE_NEWPID)
            os.posix_spawn(reaper[0], reaper, {}, file_actions=_reaper_files(lifeline))
            if not os.fork():
                requests.detach()
                _become_sandbox(shell, order)
        except OSError as error:
            _report(order, error)
        syscalls.setns(own_namespace, syscalls.CLONE_NEWPID)
        for fd in fds:
            os.close(fd)


def _stop_threads() -> None:
    """OpenBLAS stops its threads at the first fork. Any other would be missing, locks held, from every sandbox."""
    if not os.fork():
        os._exit(0)
    os.wait()
    if processes.thread_count() > 1:
        sys.exit("A preloaded module started a thread. Take it out of the runtime's preload list.")


def _reaper_command() -> list[str]:
    """PID 1 has only to exist until the server's lifeline closes. An exec is far cheaper than a second fork."""
    cat = shutil.which("cat")
    return [cat] if cat else [sys.executable, "-I", "-S", "-c", "import os; os.read(0, 1)"]


def _reaper_files(lifeline: int) -> list[tuple[int, int, int]]:
    return [(os.POSIX_SPAWN_DUP2, 0, 1), (os.POSIX_SPAWN_DUP2, 0, 2), (os.POSIX_SPAWN_DUP2, lifeline, 0)]


def _become_sandbox(shell: Shell, order: Order) -> NoReturn:
    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        seal(order)
        interpreter = Interpreter(shell, order.channel, order.control)
        if order.is_for_pool:
            interpreter.rehearse()
        interpreter.serve()
    except Exception as error:  # noqa: BLE001 - a half-sealed process must report and die, never return to the loop
        _report(order, error)
    finally:
        os._exit(1)


def _report(order: Order, error: Exception) -> None:
    with contextlib.suppress(OSError):
        os.write(order.control, f"failed: {error}".encode())
