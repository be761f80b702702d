"""Shows the long steps of a first run on standard error. Several may go on at once, in any threads.

A terminal has a bar for each step under way. A log has a line when one begins, at each quarter, and when it ends.
"""

import atexit
import functools
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

Report = Callable[[float], None]
"""Takes the share of the step that is done, from 0 to 1."""

_lock = threading.Lock()


@contextmanager
def step(label: str) -> Iterator[Report]:
    started_s = time.monotonic()
    _tell(f"{label}. This happens once.")
    with _bar(label) if sys.stderr.isatty() else _lines(label) as report:
        yield report
    _tell(f"{label}: done in {time.monotonic() - started_s:.0f} s.")


@contextmanager
def _lines(label: str) -> Iterator[Report]:
    told = 0

    def report(share: float) -> None:
        nonlocal told
        if told < (quarters := int(share * 4)) < 4:
            told = quarters
            _tell(f"{label}: {quarters * 25}%")

    yield report


@contextmanager
def _bar(label: str) -> Iterator[Report]:
    with _lock:
        bars = _bars()
        task = bars.add_task(label, total=None)
        bars.start()
    try:
        yield lambda share: bars.update(task, total=1, completed=share)
    finally:
        with _lock:
            bars.remove_task(task)
            if not bars.tasks:
                bars.stop()


@functools.cache
def _bars() -> "Progress":
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    columns = (*Progress.get_default_columns()[:3], TimeElapsedColumn())
    console = Console(stderr=True)
    bars = Progress(*columns, console=console, refresh_per_second=4, transient=True, redirect_stdout=False)
    atexit.register(bars.live.stop)  # after Ctrl-C a step in another thread never ends, and the cursor is hidden
    return bars


def _tell(line: str) -> None:
    with _lock:
        print(line, file=sys.stderr, flush=True)
