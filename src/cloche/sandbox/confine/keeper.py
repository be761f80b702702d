"""A small process on the host that starts one program inside a read-only root, and cleans up after it.

Its standard input is the program's socket. When the server's end closes, by a stop or by `kill -9`, the keeper kills
the program, which as PID 1 takes every sandbox in it along, and removes their cgroups.
"""

import contextlib
import json
import os
import resource
import select
import signal
import socket
import stat
import sys
from typing import Any, NoReturn

from cloche.core.containers import Limits
from cloche.linux import syscalls
from cloche.linux.syscalls import MS_BIND, MS_NODEV, MS_NOEXEC, MS_NOSUID, MS_PRIVATE, MS_REC
from cloche.protocol.account import HOME, HOSTNAME
from cloche.sandbox.confine import cgroups, sharing
from cloche.sandbox.confine.identity import Identities

NAMESPACES = (
    syscalls.CLONE_NEWUSER
    | syscalls.CLONE_NEWNS
    | syscalls.CLONE_NEWPID
    | syscalls.CLONE_NEWNET
    | syscalls.CLONE_NEWIPC
    | syscalls.CLONE_NEWUTS
)
_MAX_LOG_BYTES = 2**20
_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")
_LINKS = {"/dev/fd": "/proc/self/fd"} | {
    f"/dev/{name}": f"/proc/self/fd/{fd}" for fd, name in enumerate(("stdin", "stdout", "stderr"))
}


def main(plan: dict[str, Any]) -> None:
    # A service manager signals every process at once, and the server needs its sandboxes to store their variables.
    signal.signal(signal.SIGTERM, lambda *_: None)
    os.set_inheritable(plan["orders"], False)  # whoever has it can have any folder mounted
    identities = Identities(**plan["identities"])
    tree = cgroups.Tree(**plan["cgroup"]) if plan["cgroup"] else None
    folders, pid = tree.folders if tree else [], 0
    try:
        cgroups.create(folders)
        if tree and plan["gives_way"]:
            tree.set_idle(True)
        group = tree.add(cgroups.PROGRAM, Limits(**plan["limits"])) if tree and plan["limits"] else None
        entrances = group.open_entrances() if group else []
        mapped, announce = os.pipe()
        if not (pid := syscalls.clone(NAMESPACES)):
            os.close(announce)
            _become_program(plan, identities, mapped, entrances)
        identities.map_into(pid)
        os.write(announce, b".")
        _serve_until_either_ends(pid, socket.socket(fileno=plan["orders"]), identities)
    finally:
        if pid:
            os.kill(pid, signal.SIGKILL)
        cgroups.remove(folders)
        if pid:
            os.waitpid(pid, 0)


def _serve_until_either_ends(pid: int, orders: socket.socket, identities: Identities) -> None:
    poller, program = select.poll(), syscalls.pidfd_open(pid)
    poller.register(0, select.POLLRDHUP)
    poller.register(program, select.POLLIN)
    poller.register(orders, select.POLLIN)
    while [fd for fd, _ in poller.poll()] == [orders.fileno()] and sharing.obey(orders, program, identities):
        pass


def _become_program(plan: dict[str, Any], identities: Identities, mapped: int, entrances: list[int]) -> NoReturn:
    try:
        if os.read(mapped, 1):
            for fd in entrances:
                os.write(fd, b"0")
            syscalls.unshare(syscalls.CLONE_NEWCGROUP)
            os.umask(0o022)
            syscalls.mount("none", "/", flags=MS_REC | MS_PRIVATE)
            # Opened while still the host's user, who can enter a private home folder.
            sources = {target: _locate(source) for source, target in plan["mounts"]}
            sources |= {device: _locate(device) for device in _DEVICES}
            identities.assume()
            free = {
                path: text
                for path, text in plan["links"].items()
                if not any(f"{target}/".startswith(f"{path}/") for target in sources)
            }
            _build_root(sources | free, plan["files"], plan["folders"])
            socket.sethostname(HOSTNAME)
            if not plan["capable"]:
                syscalls.drop_capabilities()
                syscalls.prctl(syscalls.PR_SET_NO_NEW_PRIVS, 1)
                resource.setrlimit(resource.RLIMIT_FSIZE, (_MAX_LOG_BYTES, _MAX_LOG_BYTES))
            if plan["time_slice_us"]:
                with contextlib.suppress(OSError):  # a container may forbid it, which costs only speed
                    syscalls.set_time_slice(plan["time_slice_us"])
            if plan["seccomp"]:
                syscalls.load_seccomp(bytes.fromhex(plan["seccomp"]))
            syscalls.prctl(syscalls.PR_SET_PDEATHSIG, signal.SIGKILL)
            os.execve(plan["argv"][0], plan["argv"], plan["env"])
    except OSError as error:
        print(error, file=sys.stderr, flush=True)
    finally:
        os._exit(1)


def _locate(source: str) -> int | str:
    """A descriptor to mount, or the text of a link such as /bin -> usr/bin."""
    if os.path.dirname(source) == "/" and os.path.islink(source):
        return os.readlink(source)
    return os.open(source, os.O_PATH)


def _build_root(sources: dict[str, int | str], files: dict[str, str], folders: list[str]) -> None:
    syscalls.mount("tmpfs", "/tmp", "tmpfs", MS_NOSUID, "size=1m,mode=755")
    os.chdir("/tmp")
    for folder in ("/proc", "/tmp", HOME, *folders):
        os.makedirs(f".{folder}", exist_ok=True)
    for path, content in files.items():
        with open(_place(path), "w") as file:
            file.write(content)
    for target, source in (sources | _LINKS).items():
        _attach(source, _place(target))
    syscalls.make_read_only(".")
    # The kernel allows a new /proc only while the host's is still in view.
    syscalls.mount("proc", "proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC)
    # Libraries write caches as they load. Each sandbox mounts its own folder over this one.
    syscalls.mount("tmpfs", f".{HOME}", "tmpfs", MS_NOSUID | MS_NODEV, "size=64m,mode=700")
    syscalls.mount(f".{HOME}", "tmp", flags=MS_BIND)
    syscalls.pivot_to_working_directory()


def _place(target: str) -> str:
    os.makedirs(f".{os.path.dirname(target)}", exist_ok=True)
    return f".{target}"


def _attach(source: int | str, place: str) -> None:
    if isinstance(source, str):
        os.symlink(source, place)
        return
    with contextlib.suppress(FileExistsError):
        if stat.S_ISDIR(os.fstat(source).st_mode):
            os.mkdir(place)
        else:
            os.mknod(place)
    syscalls.mount(f"/proc/self/fd/{source}", place, flags=MS_BIND | MS_REC)


def probe() -> int:
    """Makes the namespaces and one mount in them, as `main` would. It starts nothing."""
    if pid := syscalls.clone(NAMESPACES):
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    syscalls.mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC)
    return 0


if __name__ == "__main__":
    try:
        if sys.argv[1] == "probe":
            with contextlib.suppress(OSError), open("/proc/self/attr/apparmor/current") as profile:
                print(profile.read(), flush=True)
            sys.exit(probe())
        with open(int(sys.argv[1])) as given:
            text = given.read()
        main(json.loads(text))
    except OSError as failure:
        sys.exit(str(failure))
