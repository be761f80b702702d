"""The standard runtime: this Python, the packages in `standard.lock`, and the host's system folders."""

import hashlib
import platform
import sys
from pathlib import Path

from cloche.core.containers import STANDARD_RUNTIME
from cloche.runtimes import environment
from cloche.runtimes.runtime import Runtime

LOCK = Path(__file__).with_name("standard.lock")
# Not polars or duckdb: they start threads, and a template must have one thread when it forks.
PRELOAD = ("numpy", "pandas", "matplotlib.pyplot")


def runtime_id(lock: str) -> str:
    identity = f"{lock}\n{sys.version_info.major}.{sys.version_info.minor}\n{platform.machine()}"
    return "rt_" + hashlib.sha256(identity.encode()).hexdigest()[:32]


def load(cache: Path) -> Runtime:
    lock = LOCK.read_text()
    identifier = runtime_id(lock)
    folder = environment.ensure(cache / "runtimes", identifier, lock, STANDARD_RUNTIME)
    return Runtime(
        name=STANDARD_RUNTIME,
        id=identifier,
        python_version=platform.python_version(),
        python=environment.PYTHON,
        packages=environment.packages(folder),
        mounts=environment.mounts(folder),
        preload=PRELOAD,
    )
