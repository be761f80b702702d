"""Starts and stops the process that runs the embedded model."""

import contextlib
import json
import math
import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from cloche.core.errors import Unavailable
from cloche.core.steps import step

CONTEXT_TOKENS = 7168  # each takes 72 KiB of memory with SmolLM3, and 192 KiB with SmolLM2
_MAX_WRITE_THREADS = 8  # beyond this, writing waits on memory, not on cores
_MAX_READ_THREADS = 16
# OpenMP spins for a long time at each barrier. When a thread has lost its core, that starves the one it waits for.
_THREADING = {"OMP_WAIT_POLICY": "PASSIVE", "GOMP_SPINCOUNT": "2000"}


class LlamaProcess:
    """llama.cpp's server on a loopback port, behind a key that no other process is told."""

    def __init__(self, weights: Path, primers: Path, primer: Mapping[str, object], threads: int | None) -> None:
        self.key = secrets.token_urlsafe(32)
        with contextlib.suppress(OSError):  # a read-only cache only makes each start slower
            primers.mkdir(parents=True, exist_ok=True)
        cores = usable_cores()
        orders = {
            "weights": str(weights),
            "key": self.key,
            "context_tokens": CONTEXT_TOKENS,
            "write_threads": threads or min(max(cores - 1, 1), _MAX_WRITE_THREADS),
            "read_threads": threads or min(cores, _MAX_READ_THREADS),
            "primers": str(primers),
            "primer": primer,
        }
        with tempfile.TemporaryFile() as log:
            self._child = subprocess.Popen(
                [sys.executable, "-P", Path(__file__).with_name("serve.py")],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=_THREADING | dict(os.environ),
                process_group=0,  # Ctrl-C at a prompt stops one question, not the model
                text=True,
            )
            try:
                self.url = self._await_address(orders)
            finally:
                if not getattr(self, "url", ""):
                    self.close()
            if not self.url:
                log.seek(0)
                raise _failure(weights, self._child.returncode, log.read().decode(errors="replace"))

    @property
    def alive(self) -> bool:
        return self._child.poll() is None

    def close(self) -> None:
        self._child.kill()
        with contextlib.suppress(BrokenPipeError), self._child:
            pass

    def _await_address(self, orders: Mapping[str, object]) -> str:
        assert self._child.stdin
        assert self._child.stdout
        with contextlib.suppress(BrokenPipeError):
            print(json.dumps(orders), file=self._child.stdin, flush=True)
        if (line := self._child.stdout.readline().strip()).startswith("priming"):
            with step("Preparing the model") as report:
                while (line := self._child.stdout.readline().strip()).startswith("priming"):
                    report(float(line.split()[1]))
        return str(line)


def usable_cores(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """A container's CPU quota counts too: threads beyond it are throttled together."""
    cores = len(os.sched_getaffinity(0))
    for names in (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")):
        with contextlib.suppress(OSError, ValueError):
            quota, period = map(int, " ".join((cgroup / name).read_text() for name in names).split())
            if quota > 0:
                cores = min(cores, max(math.floor(quota / period), 1))
    return cores


def _failure(weights: Path, exit_code: int, log: str) -> Unavailable:
    if "libgomp" in log:
        cause = "it needs OpenMP. Install it: apt install libgomp1, or dnf install libgomp"
    elif exit_code == -4:
        cause = "this processor lacks instructions that llama.cpp needs (AVX2)"
    elif not log.strip() or "alloc" in log:
        cause = "it ran out of memory, or was killed. It needs 3.5 GiB"
    else:
        lines = log.strip().splitlines()
        detail = next((line for line in lines if "error" in line.lower()), lines[-1])
        cause = f"{detail[:300]}. If {weights} is damaged, delete it"
    return Unavailable(f"The embedded model did not start: {cause}. Or set CLOCHE_MODEL_URL to use another.")
