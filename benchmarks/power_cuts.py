"""What surviving a power cut costs: two servers on one disk, with and without it, take turns.

python -m benchmarks.power_cuts
"""

import statistics
import tempfile
import time
from pathlib import Path

from tests.support.server import Server

CELLS = {
    "A warm cell": (101, "n += 1"),
    "A cell that writes a file": (51, "n += 1; print(n, file=open('a.txt', 'w'))"),
    "A cell that writes 200 files": (7, "n += 1\nfor i in range(200): print(n, i, file=open(f'{i}.txt', 'w'))"),
}


def seconds(server, container, code):
    time.sleep(0.03)  # the work that follows a cell is not part of the next one
    started = time.perf_counter()
    assert server.run(container, code)["status"] == "ok"
    return time.perf_counter() - started


def main():
    # Not /tmp, which may be in memory.
    with (
        tempfile.TemporaryDirectory(dir="/var/tmp") as folder,
        Server(Path(folder, "synced")) as synced,
        Server(Path(folder, "unsynced"), survive_power_loss=False) as unsynced,
    ):
        places = [(server, server.container()) for server in (synced, unsynced)]
        for place in places:
            seconds(*place, "n = 0")
        for name, (count, code) in CELLS.items():
            pairs = [[seconds(*place, code) for place in places] for _ in range(count)]
            with_ms, without_ms = (statistics.median(times) * 1000 for times in zip(*pairs, strict=True))
            print(f"{name}: {with_ms / without_ms:.2f}x ({with_ms:.1f} ms and {without_ms:.1f} ms)")


if __name__ == "__main__":
    main()
