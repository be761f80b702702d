"""Stands in for a cgroup where none is delegated, by reading the sandbox's /proc and signalling its processes.

It acts after the fact: a sandbox can pass its memory limit for as long as one look takes to come round.
"""

import contextlib
import os
import signal
from dataclasses import dataclass

from cloche.linux import syscalls

_TICKS_PER_S = os.sysconf("SC_CLK_TCK")


@dataclass(frozen=True)
class _Process:
    pid: str
    resident_bytes: int
    oom_score: int


class Watchdog:
    def __init__(self, proc: int) -> None:
        self._proc = proc
        self._ceiling_bytes = 0
        self._kills = 0
        self._cpu_s = 0.0

    def set_memory_ceiling(self, ceiling_bytes: int) -> None:
        self._ceiling_bytes = ceiling_bytes

    def enforce(self) -> None:
        """Kill as the kernel would: the standby last, and otherwise the largest first."""
        processes = self._processes()
        if sum(process.resident_bytes for process in processes) <= self._ceiling_bytes:
            return  # an overestimate, but far quicker than the true figure
        if self._proportional_bytes(processes) > self._ceiling_bytes:
            self._kills += 1
            victim = max(processes, key=lambda process: (process.oom_score, process.resident_bytes))
            self._signal(victim.pid, signal.SIGKILL)

    def memory_bytes(self) -> int:
        """The largest process, which is quick to find and counts nothing twice."""
        return max((process.resident_bytes for process in self._processes()), default=0)

    def anonymous_and_shared_bytes(self) -> tuple[int, int]:
        return self.memory_bytes(), 0

    def memory_kills(self) -> int:
        return self._kills

    def cpu_s(self) -> float:
        own_and_children = (self._read(pid, "stat").rpartition(")")[2].split()[11:15] for pid in self._pids())
        self._cpu_s = max(self._cpu_s, sum(int(ticks) for times in own_and_children for ticks in times) / _TICKS_PER_S)
        return self._cpu_s

    def set_frozen(self, frozen: bool) -> None:
        for pid in self._pids():
            self._signal(pid, signal.SIGSTOP if frozen else signal.SIGCONT)

    def _pids(self) -> list[str]:
        """PID 1 is not the user's, and must stay awake to notice the server's end."""
        return [name for name in os.listdir(f"/proc/self/fd/{self._proc}") if name.isdigit() and name != "1"]

    def _processes(self) -> list[_Process]:
        return [
            _Process(pid, self._sum(pid, "status", "RssAnon:", "RssShmem:"), int(self._read(pid, "oom_score_adj") or 0))
            for pid in self._pids()
        ]

    def _proportional_bytes(self, processes: list[_Process]) -> int:
        return sum(self._sum(p.pid, "smaps_rollup", "Pss_Anon:", "Pss_Shmem:") or p.resident_bytes for p in processes)

    def _sum(self, pid: str, name: str, *fields: str) -> int:
        lines = self._read(pid, name).split("\n")
        return sum(int(line.split()[1]) * 1024 for line in lines if line.startswith(fields))

    def _read(self, pid: str, name: str) -> str:
        """Empty for a process that has just ended."""
        try:
            with open(os.open(f"{pid}/{name}", os.O_RDONLY, dir_fd=self._proc), "rb", buffering=0) as file:
                return file.read().decode(errors="replace")
        except OSError:
            return ""

    def _signal(self, pid: str, number: int) -> None:
        with contextlib.suppress(OSError):
            fd = os.open(pid, os.O_RDONLY | os.O_DIRECTORY, dir_fd=self._proc)
            try:
                syscalls.pidfd_send_signal(fd, number)
            finally:
                os.close(fd)
