"""Runs the parts that are asked for, prints each figure beside its target, and exits 1 if any falls short."""

import argparse
import os
import shutil
import sys
import time
from functools import partial
from pathlib import Path

from benchmarks.speed import costs, figures, jupyter, load, peers, stalls, tiers, turns
from cloche.core.settings import Isolation

CHART = Path(__file__).parents[2] / "docs/benchmark.png"
PARTS = {
    "jupyter": jupyter.compare,
    "wasi-python": peers.wasi_python,
    "sandlock": peers.sandlock,
    "crowd": load.crowd,
    "churn": load.churn,
    "neighbours": load.neighbours,
    "overload": load.overload,
    "growth": costs.growth,
    "turns": turns.measure,
    "stalls": stalls.measure,
    "host": costs.host,
    **{tier.value: partial(tiers.measure, tier) for tier in Isolation},
    "embedded": tiers.embedded,
}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; by default, all but microvm"
    )
    parser.add_argument("--scale", type=float, default=1, help="multiplies every count and duration; try 0.1")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - PARTS.keys():
        parser.error(f"there is no part named {', '.join(sorted(unknown))}")
    if not 0 < arguments.scale <= 100:
        parser.error("--scale must be above 0 and at most 100")
    left_out = {"microvm"} if shutil.which("runsc") else {"microvm", "gvisor"}
    short = []
    for name in arguments.parts or [name for name in PARTS if name not in left_out]:
        measured = run(name, figures.Scale(arguments.scale))
        short += [figure.name for figure in measured if figure.is_short]
        # A quick trial must not replace the README's chart.
        if name == "jupyter" and arguments.scale >= 1:
            CHART.write_bytes(jupyter.chart(measured))
    if not arguments.parts:
        print(f"\nNot run: {', '.join(sorted(left_out))}. Name a part to run it.")
    sys.exit("\nShort of the target:\n  " + "\n  ".join(short) if short else 0)


def run(name, scale):
    print(f"\n{name}: {len(os.sched_getaffinity(0))} cores, load {os.getloadavg()[0]:.1f}\n\n{figures.HEADING}")
    started, measured = time.monotonic(), []
    for figure in PARTS[name](scale):
        print(figure.row(), flush=True)
        measured.append(figure)
    print(f"\n{name} took {time.monotonic() - started:.0f} s")
    return measured


if __name__ == "__main__":
    main()
