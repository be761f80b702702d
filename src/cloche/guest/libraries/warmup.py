"""Does once, in the template, the work that every sandbox would otherwise repeat."""

import builtins
import contextlib
import gc
import importlib
import linecache
import multiprocessing.context
import sys
from collections.abc import Sequence
from typing import Any

from cloche.guest.cells import history, shell
from cloche.guest.cells.running import CellRunner
from cloche.guest.libraries import adapt, fonts
from cloche.guest.packages import on_demand
from cloche.guest.snapshot import baseline

# Typical work, so that lazy imports and caches are filled before the fork. Each is filed under what it needs.
_REHEARSALS = {
    "pandas": """
import io, pandas as pd
frame = pd.read_csv(io.StringIO("k,day,v\\na,2024-01-05,1.5\\nb,2024-02-06,2\\na,2024-03-07,"), parse_dates=["day"])
means = pd.DataFrame({"k": list("abab"), "v": range(4)}).groupby("k").v.mean()
str(frame.describe()), str(means), frame.k.value_counts(), frame.sort_values("v").to_csv()
frame.head()
""",
    "matplotlib.pyplot": """
import matplotlib.pyplot as plt, pandas as pd
pd.Series([1.5, 2], ["a", "b"]).plot.bar(title="t")
plt.plot([0, 1], label="l"); plt.legend(); plt.tight_layout(); plt.show()
""",
}


def prepare(preload: Sequence[str], rehearse: bool) -> shell.Shell:
    gc.disable()
    on_demand.is_paused = True
    ready = shell.create()
    adapt.adapt()
    _fork_workers()
    for name in preload:
        importlib.import_module(name)
    if rehearse:
        _rehearse(ready)
    on_demand.is_paused = False
    baseline.record()
    gc.freeze()  # or the collector, by looking at shared objects, would copy their pages into every sandbox
    gc.enable()
    return ready


def _fork_workers() -> None:
    """Python 3.14 starts a pool's workers afresh, where they cannot find a cell's functions. Code may still choose."""
    contexts: Any = multiprocessing.context
    contexts._default_context._default_context = contexts._concrete_contexts["fork"]


def _rehearse(ready: shell.Shell) -> None:
    before = dict(ready.user_ns)
    ready.on_display = lambda bundle: None
    runner = CellRunner(ready)
    for module, code in _REHEARSALS.items():
        if module in sys.modules:
            with contextlib.suppress(ImportError):
                runner.run(code)
            runner.show_charts()
    if "pandas" in sys.modules:
        with contextlib.suppress(ImportError):
            vars(builtins)["read_table"] = importlib.import_module("cloche.guest.tables").read_table
    adapt.reseed()  # each fork does so again, and would otherwise be the first to import what that needs
    fonts.close_all()
    ready.user_ns.clear()
    ready.user_ns.update(before)
    history.clear()
    linecache.clearcache()
    gc.collect()
