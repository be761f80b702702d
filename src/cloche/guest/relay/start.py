"""Prepares the machine as its root, and starts the interpreter as its user."""

import os
import resource
import shutil
import socket
import sys
import traceback
from typing import NoReturn

from cloche.guest import processes
from cloche.linux import syscalls
from cloche.linux.pipes import Pipes
from cloche.protocol import account
from cloche.protocol.account import USER_ID
from cloche.protocol.packets import Setup

_CGROUPS = "/run/cgroup"


def start_interpreter(setup: Setup) -> tuple[Pipes, socket.socket]:
    """Its pipes and its control socket. From here on this process, too, is the user to the file system."""
    account.mount_folders(setup.disk_bytes, USER_ID, count_files=not setup.gvisor)
    channel, their_channel = socket.socketpair()
    control, their_control = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    os.setgroups([])
    os.setegid(USER_ID)
    os.seteuid(USER_ID)  # so that the user owns these pipes, and can open /dev/stdout
    stdout, stderr = os.pipe(), os.pipe()
    if not os.fork():
        _become_interpreter(setup, their_channel.detach(), their_control.detach(), stdout[1], stderr[1])
    for fd in (their_channel.detach(), their_control.detach(), stdout[1], stderr[1]):
        os.close(fd)
    ends = (channel.detach(), stdout[0], stderr[0])
    for fd in ends:
        os.set_blocking(fd, False)
    return Pipes(*ends), control


def _become_interpreter(setup: Setup, channel: int, control: int, stdout: int, stderr: int) -> NoReturn:
    try:
        os.seteuid(0)
        os.setsid()
        _limit_processes(setup)
        os.setresgid(USER_ID, USER_ID, USER_ID)
        os.setresuid(USER_ID, USER_ID, USER_ID)
        syscalls.prctl(syscalls.PR_SET_DUMPABLE, 1)
        syscalls.prctl(syscalls.PR_SET_NO_NEW_PRIVS, 1)
        syscalls.load_seccomp(bytes.fromhex(setup.seccomp))
        os.environ.clear()
        os.environ.update(setup.env)

        from cloche.guest.interpreter import Interpreter
        from cloche.guest.libraries import warmup

        for fd in processes.descriptors().keys() - {1, 2, channel, control, stdout, stderr}:
            os.close(fd)
        os.set_inheritable(os.open(os.devnull, os.O_RDONLY), True)
        shell = warmup.prepare(setup.preload, rehearse=bool(setup.preload))
        _empty_folders()
        for own, standard in ((stdout, 1), (stderr, 2)):
            os.dup2(own, standard)
            os.close(own)
        Interpreter(shell, channel, control, can_clone_parent=not setup.gvisor).serve()
    except Exception:  # noqa: BLE001 - the host shows the end of this log
        traceback.print_exc(file=sys.stderr)
    finally:
        os._exit(1)


def _empty_folders() -> None:
    """What libraries wrote as they loaded is not the container's. A jail's sandbox does not see it either."""
    for folder in account.FOLDERS:
        for entry in os.scandir(folder):
            (shutil.rmtree if entry.is_dir(follow_symlinks=False) else os.unlink)(entry)


def _limit_processes(setup: Setup) -> None:
    account.set_limits(setup.max_processes)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if setup.gvisor:
        syscalls.mount("none", _CGROUPS, "cgroup", options="pids")
        os.mkdir(f"{_CGROUPS}/user")
        for name, value in (("pids.max", setup.max_processes), ("cgroup.procs", os.getpid())):
            with open(f"{_CGROUPS}/user/{name}", "w") as file:
                file.write(str(value))
