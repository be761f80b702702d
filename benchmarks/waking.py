"""Waking a container over HTTP: frozen, beside a warm cell; and stored, beside a new Jupyter kernel that reads a CSV.

After `make bench`: python -m benchmarks.waking
"""

import os
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.container import Tenant
from benchmarks.kernel import Kernel
from tests.support.server import Server, eventually

FROZEN_PAIRS, STORED_PAIRS = 9, 5
FRAME = """
import numpy as np, pandas as pd
rng, rows = np.random.default_rng(0), 1_600_000
df = pd.DataFrame({"id": np.arange(rows), "region": rng.choice(["north", "south", "east", "west"], rows)})
df[list("abcde")] = (rng.random((rows, 5)) * 1000).round(2)
"""
QUESTION = "print(int(df.a.sum()))"


def timed_run(container, code):
    """What it printed, and how many seconds that took."""
    started = time.perf_counter()
    return container.run(code)["stdout"], time.perf_counter() - started


def in_new_kernel(code):
    """What it printed, and the seconds from nothing to that."""
    started = time.perf_counter()
    kernel = Kernel()
    try:
        return kernel.run(code)["stdout"], time.perf_counter() - started
    finally:
        kernel.delete()


def frozen_beside_warm(server):
    containers = [Tenant(server).container() for _ in range(FROZEN_PAIRS)]
    for container in containers:
        container.run("import pandas as pd; df = pd.DataFrame({'a': range(100)})")
    eventually(lambda: all(container.state() == "frozen" for container in containers))
    time.sleep(3)  # their snapshots are taken as they freeze
    pairs = []
    for container in containers:
        pair = []
        for _ in range(2):
            time.sleep(0.1)  # the work that follows a cell is not part of the next one
            pair.append(timed_run(container, QUESTION)[1])
        pairs.append(pair)
    return pairs


def jupyter_beside_stored(server, folder):
    csv = str(folder / "frame.csv")
    size, _ = in_new_kernel(f"{FRAME}df.to_csv({csv!r}, index=False); print(df.memory_usage(deep=True).sum())")
    print(f"The frame is {int(size) / 1e6:.0f} MB in memory and {os.path.getsize(csv) / 1e6:.0f} MB as CSV.")
    container = Tenant(server).container()
    container.run(FRAME)
    pairs = []
    for _ in range(STORED_PAIRS):
        container.hibernate()
        expected, jupyter_s = in_new_kernel(f"import pandas as pd; df = pd.read_csv({csv!r}); {QUESTION}")
        printed, stored_s = timed_run(container, QUESTION)
        assert printed == expected
        pairs.append((jupyter_s, stored_s))
    return pairs


def report(first, second, pairs, target):
    ratios = [a / b for a, b in pairs]
    first_ms, second_ms = (1000 * statistics.median(side) for side in zip(*pairs, strict=True))
    print(f"{first} {first_ms:.1f} ms, {second} {second_ms:.1f} ms, load {os.getloadavg()[0]:.1f}")
    print(f"  ratio {statistics.median(ratios):.1f} ({min(ratios):.1f} to {max(ratios):.1f}); the target is {target}")


def main():
    with (
        tempfile.TemporaryDirectory() as name,
        Server(f"{name}/home", idle_timeout_s=1) as server,
    ):
        report("frozen", "warm", frozen_beside_warm(server), "at most 3")
        report("Jupyter and CSV", "stored", jupyter_beside_stored(server, Path(name)), "at least 4")


if __name__ == "__main__":
    main()
