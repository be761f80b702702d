"""Turns readings of one sandbox into the CPU and memory that it has used since the last."""

import time

from cloche.core.sizes import MIB
from cloche.sandbox.driver import Sandbox
from cloche.sandbox.interface import SandboxLost, Usage

_SAMPLE_S = 0.2


class Meter:
    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._last = Usage(0, 0)
        self._last, self._read_at = self.look(), time.monotonic()

    @property
    def read_cpu_s(self) -> float:
        """The sandbox's CPU time at the last reading."""
        return self._last.cpu_s

    def look(self) -> Usage:
        """Safe from any thread. A dead sandbox keeps its last reading."""
        try:
            return self._sandbox.usage()
        except (SandboxLost, OSError):
            return self._last

    def sample(self) -> tuple[float, int]:
        """The cores that it uses over the next moment, and its memory. Safe from any thread."""
        before, started_s = self.look(), time.monotonic()
        time.sleep(_SAMPLE_S)
        after = self.look()
        return max(0, after.cpu_s - before.cpu_s) / (time.monotonic() - started_s), after.memory_bytes

    def read(self, *, frozen: bool = False) -> dict[str, float]:
        """Counters for `Usage.add`. Time spent frozen is free."""
        usage, now = self.look(), time.monotonic()
        mean_mib = (usage.memory_bytes + self._last.memory_bytes) / 2 / MIB
        counters = {
            "cpu_s": max(0, usage.cpu_s - self._last.cpu_s),
            "memory_mib_s": 0 if frozen else mean_mib * (now - self._read_at),
        }
        self._last, self._read_at = usage, now
        return counters
