"""The standard runtime: this Python, and the packages in `standard.lock`."""

import sys
from pathlib import Path

from cloche.core.containers import STANDARD_RUNTIME
from cloche.runtimes.recipe import Recipe

LOCK = Path(__file__).with_name("standard.lock")
PACKAGES = Path(__file__).with_name("standard.in")
PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
# Not polars or duckdb: they start threads, and a template must have one thread when it forks.
PRELOAD = ("numpy", "pandas", "matplotlib.pyplot")


def recipe() -> Recipe:
    return Recipe(name=STANDARD_RUNTIME, python=PYTHON, lock=LOCK.read_text(), preload=PRELOAD)
