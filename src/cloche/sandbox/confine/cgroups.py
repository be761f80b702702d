"""Control groups, v1 or v2, always beneath the server's own: one for each keeper, holding one for each sandbox."""

import contextlib
import errno
import os
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass

from cloche.core.containers import Limits
from cloche.protocol.account import SPARE_PROCESSES

PROGRAM = 0
"""The number of the group that holds a confined program itself, where it is limited as a whole."""
_V1 = ("memory", "pids", "cpu", "cpuacct", "freezer")
_V2 = ("memory", "pids", "cpu")
_NAME = re.compile(r"cloche-(\d+)-[0-9a-f]+")
_SERVER_LEAF = "cloche-server"
_MAX_FILE_BYTES = 16384
_PERIOD_US = 100_000
_REMOVAL_TIMEOUT_S = 20


@dataclass(frozen=True)
class Cgroup:
    """`paths` maps each controller to its folder. Under v2 they are all the same."""

    version: int
    paths: dict[str, str]

    @property
    def folders(self) -> list[str]:
        return sorted(set(self.paths.values()))

    def child(self, name: str | int) -> "Cgroup":
        return Cgroup(self.version, {controller: f"{path}/{name}" for controller, path in self.paths.items()})

    def open_entrances(self) -> list[int]:
        """Files that a process writes 0 to, to join. v1's `tasks` spares the kernel a global lock."""
        name = "tasks" if self.version == 1 else "cgroup.procs"
        return [os.open(f"{folder}/{name}", os.O_WRONLY) for folder in self.folders]

    def set_limits(self, limits: Limits) -> None:
        quota_us = max(1000, round(limits.cpus * _PERIOD_US))
        self.set_memory_ceiling(limits.memory_bytes)
        self._set("pids", "pids.max", limits.max_processes + SPARE_PROCESSES)
        if self.version == 1:
            self._set("memory", "memory.swappiness", 0)
            with _ignoring(errno.EINVAL):  # the server's own quota is lower, and holds
                self._set("cpu", "cpu.cfs_quota_us", quota_us)
        else:
            self._set("cpu", "cpu.max", f"{quota_us} {_PERIOD_US}")
            with _ignoring(errno.ENOENT):  # the kernel has no swap
                self._set("memory", "memory.swap.max", 0)

    def set_memory_ceiling(self, ceiling_bytes: int) -> None:
        with _ignoring(errno.EBUSY):  # more than that is in use; the old ceiling stays
            self._set("memory", "memory.limit_in_bytes" if self.version == 1 else "memory.max", ceiling_bytes)

    def set_cpu_share(self, share: float) -> None:
        """Its weight among its siblings, as a part of the kernel's default."""
        name, default, least = ("cpu.shares", 1024, 2) if self.version == 1 else ("cpu.weight", 100, 1)
        self._set("cpu", name, max(least, round(default * share)))

    def set_idle(self, idle: bool) -> None:
        """An idle group has only the CPU that its siblings leave. Linux 5.14 has no such groups."""
        with _ignoring(errno.ENOENT):
            self._set("cpu", "cpu.idle", int(idle))

    def memory_bytes(self) -> int:
        return int(self._get("memory", "memory.usage_in_bytes" if self.version == 1 else "memory.current"))

    def anonymous_and_shared_bytes(self) -> tuple[int, int]:
        counts = self._table("memory", "memory.stat")
        return counts["rss" if self.version == 1 else "anon"], counts["shmem"]

    def memory_kills(self) -> int:
        return self._table("memory", "memory.oom_control" if self.version == 1 else "memory.events")["oom_kill"]

    def has_reached_its_ceiling(self) -> bool:
        """Kills are counted also when it was the machine, or a group above, that had no more."""
        if self.version == 1:
            return int(self._get("memory", "memory.failcnt")) > 0
        return self._table("memory", "memory.events")["max"] > 0

    def cpu_s(self) -> float:
        if self.version == 1:
            return int(self._get("cpuacct", "cpuacct.usage")) / 1e9
        return self._table("cpu", "cpu.stat")["usage_usec"] / 1e6

    def set_frozen(self, frozen: bool) -> None:
        if self.version == 1:
            self._set("freezer", "freezer.state", "FROZEN" if frozen else "THAWED")
        else:
            self._set("cpu", "cgroup.freeze", int(frozen))

    def _get(self, controller: str, name: str) -> str:
        return _read(f"{self.paths[controller]}/{name}")

    def _table(self, controller: str, name: str) -> dict[str, int]:
        words = self._get(controller, name).split()
        return dict(zip(words[::2], map(int, words[1::2]), strict=True))

    def _set(self, controller: str, name: str, value: object) -> None:
        _write(f"{self.paths[controller]}/{name}", str(value))


class Tree(Cgroup):
    """A confined program's group. Its keeper creates and removes it, so that it never exists without one."""

    @classmethod
    def plan(cls) -> "Tree | None":
        """None where this process may not make cgroups. Also removes what dead servers left."""
        own = delegated()
        if not own:
            return None
        for name in {name for folder in own.folders for name in os.listdir(folder)}:
            if (match := _NAME.fullmatch(name)) and not os.path.exists(f"/proc/{match[1]}"):
                remove(own.child(name).folders, timeout_s=1)
        return cls(own.version, own.child(f"cloche-{os.getpid()}-{os.urandom(4).hex()}").paths)

    def add(self, number: int, limits: Limits) -> Cgroup:
        group = self.child(number)
        try:
            for folder in group.folders:
                os.mkdir(folder)
            group.set_limits(limits)
        except OSError:
            remove(group.folders)
            raise
        return group


def delegated() -> Cgroup | None:
    """The server's own cgroup, if groups with every needed controller can be made beneath it."""
    own = _own_folders()
    if all(os.access(own.get(controller, ""), os.W_OK) for controller in _V1):
        return Cgroup(1, {controller: own[controller] for controller in _V1})
    with contextlib.suppress(OSError):
        if os.access(folder := _unified(own), os.W_OK) and not _lacking(folder):
            _hand_down_controllers(folder)
            return Cgroup(2, dict.fromkeys(_V2, folder))
    return None


def withheld() -> list[str]:
    """The controllers that the server's v2 group lacks, if it is otherwise the server's to divide."""
    with contextlib.suppress(OSError):
        if os.access(folder := _unified(_own_folders()), os.W_OK):
            return _lacking(folder)
    return []


def _unified(own: dict[str, str]) -> str:
    return own.get("", "").removesuffix(f"/{_SERVER_LEAF}")


def _lacking(folder: str) -> list[str]:
    offered = _read(f"{folder}/cgroup.controllers").split()
    return [controller for controller in _V2 if controller not in offered]


def create(folders: list[str]) -> None:
    for folder in folders:
        os.mkdir(folder)
        if os.path.exists(f"{folder}/cgroup.subtree_control"):
            _enable_controllers(folder)


def remove(folders: list[str], timeout_s: float = _REMOVAL_TIMEOUT_S) -> None:
    """Remove these groups and those beneath them, once their processes, already killed, have gone."""
    deadline_s = time.monotonic() + timeout_s
    pause_s = 0.001
    while groups := [group for folder in folders for group, _, _ in os.walk(folder, topdown=False)]:
        for group in groups:
            with contextlib.suppress(OSError):  # under v1 a frozen process does not die
                _write(f"{group}/freezer.state", "THAWED")
            with contextlib.suppress(OSError):
                os.rmdir(group)
        if time.monotonic() > deadline_s or not any(map(os.path.exists, folders)):
            return
        time.sleep(pause_s)
        pause_s = min(pause_s * 1.5, 0.05)


def _hand_down_controllers(folder: str) -> None:
    """A v2 group may hold processes or hand controllers down, not both. Only this process is ever moved aside."""
    try:
        _enable_controllers(folder)
    except OSError:
        if _read(f"{folder}/cgroup.procs").split() != [str(os.getpid())]:
            raise
        os.makedirs(f"{folder}/{_SERVER_LEAF}", exist_ok=True)
        _write(f"{folder}/{_SERVER_LEAF}/cgroup.procs", "0")
        _enable_controllers(folder)


def _enable_controllers(folder: str) -> None:
    _write(f"{folder}/cgroup.subtree_control", " ".join(f"+{controller}" for controller in _V2))


def _own_folders() -> dict[str, str]:
    """By controller, with v2 under the empty name."""
    with open("/proc/self/cgroup") as file:
        rows = [line.rstrip("\n").split(":", 2) for line in file]
    paths = {controller: path for _, controllers, path in rows for controller in controllers.split(",")}
    folders = {}
    with open("/proc/self/mountinfo") as file:
        for fields in map(str.split, file):
            root, mount_point, kind, options = fields[3], fields[4], fields[-3], fields[-1]
            for controller in {"cgroup": options.split(","), "cgroup2": [""]}.get(kind, []):
                if controller in paths and not (inside := os.path.relpath(paths[controller], root)).startswith(".."):
                    folders[controller] = os.path.normpath(f"{mount_point}/{inside}")
    return folders


def _read(path: str) -> str:
    """Each cell reads several of these, and a file object costs more than the kernel's answer, which comes whole."""
    fd = os.open(path, os.O_RDONLY)
    try:
        return os.read(fd, _MAX_FILE_BYTES).decode()
    finally:
        os.close(fd)


def _write(path: str, text: str) -> None:
    fd = os.open(path, os.O_WRONLY)
    try:
        os.write(fd, text.encode())
    finally:
        os.close(fd)


@contextlib.contextmanager
def _ignoring(code: int) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno != code:
            raise
