"""The host's handle on one confined program, which runs under a keeper with a socket as its standard input."""

import contextlib
import json
import os
import socket
import subprocess
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from cloche.core.containers import Limits
from cloche.linux import syscalls
from cloche.runtimes.runtime import Mount
from cloche.sandbox.confine import apparmor, cgroups, identity, sharing

_MAX_LOG_BYTES = 1500


@dataclass(frozen=True, kw_only=True)
class Program:
    """It sees `mounts`, `files` and empty `folders`, all read-only, a small /tmp, and no network.

    It is root of its own user namespace, and keeps the capabilities of that only if `capable`.
    """

    argv: Sequence[str]
    mounts: Sequence[Mount]
    env: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)
    folders: Sequence[str] = ()
    links: Mapping[str, str] = field(default_factory=dict)
    """Each is made unless a mount has its place."""
    capable: bool = True
    seccomp: str = ""
    """A compiled filter on its system calls, in hexadecimal."""
    time_slice_us: int | None = None
    gives_way: bool = False
    """Until `stop_giving_way`, it has only the CPU that nothing else wants. That takes a cgroup."""


class Confined:
    def __init__(self, program: Program, socket_kind: int, tree: cgroups.Tree | None, limits: Limits | None) -> None:
        """With `limits`, the program itself runs in `tree`; without, the caller fills the tree."""
        self.identities = identity.available()
        self._tree = tree
        self._gives_way = program.gives_way
        self._closing = threading.Lock()
        self._orders, their_orders = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        plan = vars(program) | {
            "orders": their_orders.fileno(),
            "mounts": [(str(mount.source), mount.target) for mount in program.mounts],
            "identities": vars(self.identities),
            "cgroup": tree and vars(tree),
            "limits": limits and vars(limits),
        }
        self._log = os.fdopen(syscalls.memfd_create("log"), "rb")
        os.fchmod(self._log.fileno(), 0o666)  # so that the program can open /dev/stdout
        self.socket, theirs = socket.socketpair(socket.AF_UNIX, socket_kind)
        # Not an argument, which every user of the host can read, and which Linux limits to 128 KiB.
        with theirs, their_orders, open(syscalls.memfd_create("plan"), "w") as file:
            json.dump(plan, file)
            file.seek(0)
            self._keeper = subprocess.Popen(
                [*apparmor.keeper_command(), str(file.fileno())],
                pass_fds=[file.fileno(), their_orders.fileno()],
                stdin=theirs.fileno(),
                stdout=self._log,
                stderr=self._log,
                start_new_session=True,
            )

    def is_alive(self) -> bool:
        return self._keeper.poll() is None

    def share(self, sandbox: int, folders: Sequence[tuple[str, str]]) -> None:
        """Mount sources at targets, read-only, for one of its forks, given by pidfd. Raises `OSError`."""
        sharing.order(self._orders, sandbox, folders)

    def stop_giving_way(self) -> None:
        with contextlib.suppress(OSError):  # it has ended, and its cgroup is going
            if self._tree and self._gives_way:
                self._tree.set_idle(False)

    def mount_terminals(self, sandbox: int) -> None:
        sharing.order(self._orders, sandbox, sharing.TERMINALS_ONLY)

    def last_words(self) -> str:
        """The end of what it wrote. Only for a failure to start: later on, a guest may have chosen the words."""
        with self._closing:
            if self._log.closed:
                return ""
            size = os.fstat(self._log.fileno()).st_size
            tail = os.pread(self._log.fileno(), size, max(0, size - _MAX_LOG_BYTES))
        return tail.decode(errors="replace").strip()

    def close(self) -> None:
        """The keeper sees the socket close, as it would if this process were killed, and removes everything."""
        with self._closing:
            with contextlib.suppress(OSError):
                self.socket.shutdown(socket.SHUT_RDWR)
            self.stop_giving_way()  # dying takes CPU too
            self._keeper.wait()
            if self._tree:
                cgroups.remove(self._tree.folders)  # in case the keeper was killed
            self.socket.close()
            self._orders.close()
            self._log.close()
