"""A cold `cloche run` of a pandas one-liner, beside the runtime's own Python doing the same with no sandbox."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from cloche.core.settings import load_settings
from cloche.runtimes.catalog import Catalog
from cloche.runtimes.environment import PREFIX

CODE = "import pandas as pd; print(pd.DataFrame({'v': range(100)}).v.mean())"
PAIRS = 7


def seconds(argv, env):
    started = time.perf_counter()
    assert subprocess.run(argv, env=env, capture_output=True, check=True).stdout == b"49.5\n"
    return time.perf_counter() - started


def main():
    (runtime,) = (mount.source for mount in Catalog(load_settings()).get().mounts if mount.target == PREFIX)
    sides = [[Path(sys.executable).with_name("cloche"), "run", "-c", CODE], [runtime / "bin/python", "-c", CODE]]
    with tempfile.TemporaryDirectory() as home:
        env = os.environ | {"CLOCHE_HOME": home}
        # The first pair makes the database and fills the page cache.
        _, *pairs = [[seconds(argv, env) for argv in sides] for _ in range(PAIRS + 1)]
    ratios = [ours / plain for ours, plain in pairs]
    ours_s, plain_s = map(statistics.median, zip(*pairs, strict=True))
    print(f"cloche run {ours_s:.2f} s, plain Python {plain_s:.2f} s, load {os.getloadavg()[0]:.1f}")
    print(f"{statistics.median(ratios):.2f} times as long ({min(ratios):.2f} to {max(ratios):.2f}); the target is 2")


if __name__ == "__main__":
    main()
