"""Whether a warm cell costs more with a long history, many unchanged files or many stored containers.

Run it from the project's root: python -m benchmarks.growth
"""

import os
import statistics
import tempfile
import time
from pathlib import Path

from tests.support.server import Server

PAIRS = 61
USUAL = {"executions": 100, "files": 10, "containers": 500}


def container(server, executions=0, files=0):
    made = server.container()
    server.run(made, f"x = 0\nfor n in range({files}): open(f'{{n}}.txt', 'w').write(str(n) * 10_000)")
    for _ in range(executions):
        server.run(made, "x += 1")
    return server, made


def cell_s(server, container_id):
    time.sleep(0.03)
    started = time.perf_counter()
    assert server.run(container_id, "x += 1")["status"] == "ok"
    return time.perf_counter() - started


def compare(name, usual, tenfold):
    """The sides take turns, so that noise falls on both."""
    pairs = [(cell_s(*usual), cell_s(*tenfold)) for _ in range(PAIRS)]
    usual_ms, tenfold_ms = (1000 * statistics.median(side) for side in zip(*pairs, strict=True))
    ratio = statistics.median(second / first for first, second in pairs)
    print(f"{USUAL[name]} and {10 * USUAL[name]} {name}: {usual_ms:.1f} ms and {tenfold_ms:.1f} ms, {ratio:.2f} times")


def main():
    with tempfile.TemporaryDirectory() as homes, Server(Path(homes, "a")) as small, Server(Path(homes, "b")) as large:
        for name in ("executions", "files"):
            compare(name, *(container(small, **{name: USUAL[name] * times}) for times in (1, 10)))
        for server, times in ((small, 1), (large, 10)):
            for _ in range(USUAL["containers"] * times):
                server.container()
        compare("containers", container(small), container(large))
    print(f"load {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
