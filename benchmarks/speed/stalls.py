"""The longest wait of one tenant's cell while another's container has a great many files, or one huge one."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.container import Tenant
from benchmarks.speed import cells
from benchmarks.speed.figures import Figure, elapsed_ms, shown
from benchmarks.speed.machine import serving, settle

_PAUSE_S = 0.05
_MAX_SLOWDOWN = 50
# Long enough for housekeeping to take up what the request left to it.
_AFTERMATH_S = 1.5
_MANY = "for number in range({}): open(f'{{number}}.txt', 'w').write(str(number))"
_HUGE = "import os\nwith open('huge.bin', 'wb') as file:\n    for _ in range({}): file.write(os.urandom(2**20))"


def measure(scale):
    count, mib = scale(20_000), scale(400)
    with serving() as server:
        quiet, busy = Tenant(server, "quiet").container(cells.FRAME), Tenant(server, "busy")
        settle(server)
        usual_ms = statistics.median(elapsed_ms(quiet.run, cells.WARM, pause_s=_PAUSE_S) for _ in range(40))
        for what, code in ((f"{count:,} files", _MANY.format(count)), (f"a file of {mib} MiB", _HUGE.format(mib))):
            for doing, action in _life(busy.container(), code):
                took_s, worst_ms = _beside(quiet, action)
                detail = f"{shown(worst_ms)} ms against {shown(usual_ms)} ms; the work took {shown(took_s)} s"
                name = f"A neighbour's worst cell while {doing} {what}"
                yield Figure(name, worst_ms / usual_ms, "×", at_most=_MAX_SLOWDOWN, detail=detail)


def _life(container, code):
    forks = []
    yield "writing", lambda: container.run(code)
    yield "forking", lambda: forks.append(container.fork())
    yield "waking", lambda: forks[0].run("pass")
    yield "deleting", lambda: [each.delete() for each in (forks[0], container)]


def _beside(quiet, action):
    """The action's seconds, and the milliseconds of the slowest cell meanwhile."""

    def act():
        took_ms = elapsed_ms(action)
        time.sleep(_AFTERMATH_S)
        return took_ms / 1000

    with ThreadPoolExecutor(1) as pool:
        acting, waits_ms = pool.submit(act), []
        while not acting.done():
            waits_ms.append(elapsed_ms(quiet.run, cells.WARM, pause_s=_PAUSE_S))
    return acting.result(), max(waits_ms)
