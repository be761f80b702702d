"""Holds the user's processes to their memory limit, so that passing it costs one process and not the machine."""

import contextlib
import os

from cloche.guest import processes
from cloche.linux.workspace import Folder


class Memory:
    """With `coarse_forks`, as under gVisor, a fork's first write copies 2 MiB, and so soon the whole interpreter."""

    def __init__(self, workspace: Folder, coarse_forks: bool) -> None:
        self._coarse_forks = coarse_forks
        self.limit_bytes = 2**62
        self._workspace = workspace
        self._own_kills = 0
        self._standby_bytes = 0
        self._victim = 0
        self._baseline_bytes = 0
        self._baseline_bytes = self.used_bytes()

    def used_bytes(self) -> int:
        """Beyond what the idle interpreter held at the start, and apart from files."""
        counts = _table("/proc/meminfo")
        held = (counts["Active(anon):"] + counts["Inactive(anon):"]) * 1024
        return max(0, held - self._workspace.used_bytes() - self._baseline_bytes)

    def kills(self) -> int:
        return self._own_kills + _table("/proc/vmstat").get("oom_kill", 0)

    def make_room(self) -> None:
        self._standby_bytes = min(self.limit_bytes, self.used_bytes())

    def enforce(self) -> None:
        """Kill as the kernel would: the standby last, and otherwise the largest first."""
        copies_bytes = self._baseline_bytes * (len(processes.listing()) - 2) if self._coarse_forks else 0
        if self.used_bytes() <= self.limit_bytes + min(self.limit_bytes, self._standby_bytes + copies_bytes):
            return
        candidates = {pid: rank for pid in processes.listing() - {os.getpid()} if (rank := _rank(pid))[1]}
        if candidates and self._victim not in processes.listing():  # the last one has yet to give its memory back
            self._victim = max(candidates, key=candidates.__getitem__)
            self._own_kills += 1
            processes.kill(self._victim)


def _rank(pid: int) -> tuple[int, int]:
    with contextlib.suppress(OSError), open(f"/proc/{pid}/oom_score_adj") as score:
        return int(score.read()), _table(f"/proc/{pid}/status").get("VmRSS:", 0)
    return 0, 0


def _table(path: str) -> dict[str, int]:
    with contextlib.suppress(OSError), open(path, errors="replace") as file:
        return {words[0]: int(words[1]) for words in map(str.split, file) if words[1:2] and words[1].isdecimal()}
    return {}
