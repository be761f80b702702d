"""Waking a container over HTTP: frozen, beside a warm cell; and stored, beside a new Jupyter kernel that reads a CSV.

uv pip install --group bench && python -m benchmarks.waking
"""

import contextlib
import os
import statistics
import subprocess
import sysconfig
import tempfile
import time
from pathlib import Path

from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import KernelManager

from cloche.core.settings import load_settings
from cloche.runtimes.catalog import Catalog
from cloche.runtimes.environment import PREFIX
from tests.support.server import Server, eventually

FROZEN_PAIRS, STORED_PAIRS = 9, 5
FRAME = """
import numpy as np, pandas as pd
rng, rows = np.random.default_rng(0), 1_600_000
df = pd.DataFrame({"id": np.arange(rows), "region": rng.choice(["north", "south", "east", "west"], rows)})
df[list("abcde")] = (rng.random((rows, 5)) * 1000).round(2)
"""
QUESTION = "print(int(df.a.sum()))"


class Container:
    def __init__(self, server):
        self._http = server.http
        self._path = f"/v1/containers/{self._http.post('/v1/containers', json={}).raise_for_status().json()['id']}"

    def run(self, code):
        """What it printed, and how many seconds that took."""
        started = time.perf_counter()
        reply = self._http.post(f"{self._path}/executions", json={"code": code}).raise_for_status().json()
        assert reply["status"] == "ok", reply
        return reply["stdout"], time.perf_counter() - started

    def hibernate(self):
        self._http.post(f"{self._path}/hibernate").raise_for_status()

    def is_frozen(self):
        return self._http.get(self._path).json()["state"] == "frozen"


def in_new_kernel(code):
    """What it printed, and the seconds from nothing to that. The kernel uses the sandbox's Python and packages."""
    (runtime,) = (mount.source for mount in Catalog(load_settings()).get().mounts if mount.target == PREFIX)
    launch = f"import sys; sys.path.append({sysconfig.get_path('purelib')!r}); import ipykernel.kernelapp as app"
    manager = KernelManager(transport="ipc")
    argv = [str(runtime / "bin/python"), "-c", f"{launch}; app.launch_new_instance()", "-f", "{connection_file}"]
    manager._kernel_spec = KernelSpec(argv=argv)
    outputs = []
    started = time.perf_counter()
    manager.start_kernel(stderr=subprocess.DEVNULL)
    client = manager.client()
    try:
        client.start_channels()
        client.wait_for_ready(120)
        reply = client.execute_interactive(code, output_hook=outputs.append, timeout=300)
        seconds = time.perf_counter() - started
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    assert reply["content"]["status"] == "ok", reply
    return "".join(each["content"]["text"] for each in outputs if each["msg_type"] == "stream"), seconds


def frozen_beside_warm(server):
    containers = [Container(server) for _ in range(FROZEN_PAIRS)]
    for container in containers:
        container.run("import pandas as pd; df = pd.DataFrame({'a': range(100)})")
    eventually(lambda: all(container.is_frozen() for container in containers))
    time.sleep(3)  # their snapshots are taken as they freeze
    pairs = []
    for container in containers:
        pair = []
        for _ in range(2):
            time.sleep(0.1)  # the work that follows a cell is not part of the next one
            pair.append(container.run(QUESTION)[1])
        pairs.append(pair)
    return pairs


def jupyter_beside_stored(server, folder):
    csv = str(folder / "frame.csv")
    size, _ = in_new_kernel(f"{FRAME}df.to_csv({csv!r}, index=False); print(df.memory_usage(deep=True).sum())")
    print(f"The frame is {int(size) / 1e6:.0f} MB in memory and {os.path.getsize(csv) / 1e6:.0f} MB as CSV.")
    container = Container(server)
    container.run(FRAME)
    pairs = []
    for _ in range(STORED_PAIRS):
        container.hibernate()
        expected, jupyter_s = in_new_kernel(f"import pandas as pd; df = pd.read_csv({csv!r}); {QUESTION}")
        printed, stored_s = container.run(QUESTION)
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
        contextlib.chdir(name),
        Server(f"{name}/home", idle_timeout_s=1) as server,
    ):
        report("frozen", "warm", frozen_beside_warm(server), "at most 3")
        report("Jupyter and CSV", "stored", jupyter_beside_stored(server, Path(name)), "at least 4")


if __name__ == "__main__":
    main()
