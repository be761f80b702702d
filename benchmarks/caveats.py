"""What observation costs: a sandbox with it beside one without, in one run.

    python -m benchmarks.caveats [ROWS]...     the default is one million rows, and ten million

Times are CPU seconds of the sandbox's interpreter, from the start of one cell to the start of the next, so they hold
all that is done after the cell's own code. Each figure is the median of the ratios of alternating pairs.
"""

import contextlib
import statistics
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from cloche.core.executions import Cell, Status
from cloche.core.settings import load_settings
from cloche.core.sizes import GIB
from cloche.runtimes.catalog import Catalog
from cloche.sandbox.tiers import open_tier

TABLES = """
import numpy as np, pandas as pd
rng = np.random.default_rng(0)
orders = pd.DataFrame({{"customer": rng.integers(0, 10_100, {rows}), "amount": rng.random({rows})}})
customers = pd.DataFrame({{"customer": range(10_000), "segment": rng.choice(list("abcde"), 10_000)}})
"""
JOIN = "print(orders.merge(customers, on='customer').groupby('segment').amount.sum())"
SMALL = """
import pandas as pd
pd.DataFrame({"k": list("abc") * 300, "v": range(900)}).to_csv("small.csv", index=False)
df = pd.read_csv("small.csv")
"""
WARM_CELLS = {"no table": "x = 1 + 1", "a group-by of a table": "print(df.groupby('k').v.mean())"}
FIRST_CELL = "import pandas as pd; print(pd.DataFrame({'k': list('abc') * 300, 'v': range(900)}).groupby('k').v.mean())"
CPU = "print(__import__('time').process_time())"
OWN = "print(open('/proc/self/smaps_rollup').read().partition('Private_Dirty:')[2].split()[0])"
PEAK = "print(open('/proc/self/status').read().partition('VmHWM:')[2].split()[0])"


def printed(sandbox, code):
    outcome = sandbox.run(Cell(code))
    assert outcome.status is Status.OK, outcome
    return outcome.stdout


def cpu_s(sandbox, code, times):
    """Of the interpreter, and of this process, which is the host."""
    before = float(printed(sandbox, CPU)) + time.process_time()
    for _ in range(times):
        printed(sandbox, code)
    return (float(printed(sandbox, CPU)) + time.process_time() - before) / times


def compare(name, pair, code, *, pairs, times=1):
    for sandbox in pair:
        printed(sandbox, code)
    found = []
    for number in range(pairs):
        order = pair[:: 1 if number % 2 else -1]
        seconds = {id(sandbox): cpu_s(sandbox, code, times) for sandbox in order}
        found.append([seconds[id(sandbox)] for sandbox in pair])
    ratio = statistics.median(on / off for on, off in found)
    print(
        f"{name}: {ratio:.3f} times the CPU time ({statistics.median(off for _, off in found) * 1000:.2f} ms)",
        flush=True,
    )


@contextlib.contextmanager
def sandboxes(tier, runtimes, limits, setup):
    with contextlib.ExitStack() as stack:
        pair = [stack.enter_context(contextlib.closing(tier.start(runtime, limits))) for runtime in runtimes]
        for sandbox in pair if setup else ():
            printed(sandbox, setup)
        yield pair


def first_results(tier, runtimes, limits):
    times, sizes = [], []
    for _ in range(15):
        with sandboxes(tier, runtimes, limits, "") as pair:
            on, off = (printed(each, f"{FIRST_CELL}\n{CPU}\n{OWN}").split()[-2:] for each in pair)
            times.append(float(on[0]) / float(off[0]))
            sizes.append(int(on[1]) / int(off[1]))
    print(f"A first result: {statistics.median(times):.3f} times the CPU time")
    print(f"  {statistics.median(sizes):.3f} times the private memory ({int(off[1]) / 1024:.1f} MiB)")


def main(sizes):
    with tempfile.TemporaryDirectory() as home:
        settings = load_settings(home=Path(home), pool_size=0)
        on = Catalog(settings).get()
        runtimes = [on, replace(on, id=f"{on.id}-off", env={**on.env, "OBSERVE_DATA": "false"})]
        limits = replace(settings.limits, memory_bytes=3 * GIB)
        with contextlib.closing(open_tier(settings, lasting=True)) as tier:
            with sandboxes(tier, runtimes, limits, SMALL) as pair:
                seen = [bool(sandbox.run(Cell("df.v.sum()")).observations) for sandbox in pair]
                assert seen == [True, False]
                for name, code in WARM_CELLS.items():
                    compare(f"A warm cell, {name}", pair, code, pairs=21, times=10)
            first_results(tier, runtimes, limits)
            for rows in sizes:
                with sandboxes(tier, runtimes, limits, TABLES.format(rows=rows)) as pair:
                    compare(f"A join and group-by of {rows:,} rows", pair, JOIN, pairs=25)
                    on_kib, off_kib = (int(printed(sandbox, PEAK)) for sandbox in pair)
                    print(f"  {on_kib / off_kib:.3f} times the peak memory ({off_kib // 1024} MiB)")


if __name__ == "__main__":
    main([int(rows) for rows in sys.argv[1:]] or [1_000_000, 10_000_000])
