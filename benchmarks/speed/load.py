"""A server under load: crowded, churned, shared with bad neighbours, and asked for twice what it can do."""

import contextlib
import itertools
import os
import statistics
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from benchmarks.container import Refused, Tenant
from benchmarks.speed import cells
from benchmarks.speed.figures import Figure, elapsed_ms, p99, shown
from benchmarks.speed.machine import census, database_descriptors, held_mib, resident_mib, serving, settle, together
from cloche.containers.capacity.cpu_queue import WAITING_PER_RUNNING

_CORES = len(os.sched_getaffinity(0))
_PAUSE_S = 0.02
_MAX_SLOWDOWN = 5
# Sandboxes for each core, what they run again and again, and how that must end. Each is bounded if no limit holds.
_NUISANCES = {
    "spin": (8, "while True: pass", "timeout"),
    "flood output": (2, "while True: print('spam' * 2000)", "timeout"),
    "fill their memory": (1, "hoard = None; hoard = [b'x' * 2**20 for _ in range(768)]", "out_of_memory"),
}
_NUISANCE_TIMEOUT_S = 3
_WORK = "import time\nuntil = time.process_time() + 0.05\nwhile time.process_time() < until: pass\nn += 1"


def _latencies(containers, count):
    turns = itertools.islice(itertools.cycle(containers), count)
    return [elapsed_ms(container.run, cells.WARM, pause_s=_PAUSE_S) for container in turns]


def _slowdown(name, usual, loaded, more=""):
    p99s, medians = ([shown(of(samples)) for samples in (loaded, usual)] for of in (p99, statistics.median))
    detail = "p99 {} ms against {} ms; median {} ms against {} ms".format(*p99s, *medians)
    return Figure(name, p99(loaded) / p99(usual), "×", at_most=_MAX_SLOWDOWN, detail=detail + more)


def crowd(scale):
    count, samples = scale(500, least=10), scale(500, least=100)
    with serving() as server:
        tenant = Tenant(server)
        alone = tenant.container(cells.FRAME)
        settle(server)
        usual, before_mib = _latencies([alone], samples), held_mib()
        # No snapshot can hold a generator, so only a sandbox that stayed alive has its own.
        code = f"{cells.FRAME}own = (number for number in [%d])"
        live = together(lambda number: tenant.container(code % number), range(count))
        # This starts at once, while the crowd's snapshots are still being taken.
        yield _slowdown(f"A warm cell's p99 beside {count} live containers", usual, _latencies([alone], samples))
        yield _slowdown("The same, with each cell in another of them", usual, _latencies(live, samples))
        size = f"{shown((held_mib() - before_mib) / count)} MiB each"
        kept = sum(each.attempt("next(own)")["result"] == str(number) for number, each in enumerate(live))
        yield Figure("Containers that kept their own state", kept, at_least=count, detail=size)


def churn(scale):
    count = scale(5000, least=20)
    with serving() as server:
        tenant = Tenant(server)

        def live_and_die(number):
            tenant.container(f"open('note.txt', 'w').write('{number}')").delete()

        def take_stock():
            tenant.hang_up()
            settle(server, for_s=2)
            return census(server), resident_mib(server), held_mib()

        together(live_and_die, range(scale(200, least=20)))  # threads, connections and caches reach their working size
        before, before_mib, machine_mib = take_stock()
        each_ms = elapsed_ms(together, live_and_die, range(count)) / count
        after, after_mib, machine_after_mib = take_stock()
        yield Figure(f"Time for each of {count:,} containers made, run and deleted", each_ms, " ms")
        for kind, was in before.items():
            yield Figure(f"Leaked {kind}", after[kind] - was, at_most=0, detail=f"{was} before")
        yield Figure("Descriptors in the database's pool", database_descriptors(server), at_most=24)
        detail = f"{before_mib:.0f} MiB before"
        yield Figure("Growth of the server's processes", after_mib - before_mib, " MiB", at_most=24, detail=detail)
        yield Figure("Growth of the machine's memory", machine_after_mib - machine_mib, " MiB", at_most=100)


def neighbours(scale):
    samples = scale(400, least=100)
    with serving() as server:
        quiet, loud = Tenant(server, "quiet").container(cells.FRAME), Tenant(server, "loud")
        for name, (per_core, code, ending) in _NUISANCES.items():
            nuisances = [loud.container("pass", memory_limit="256m") for _ in range(per_core * _CORES)]
            settle(server)
            usual = _latencies([quiet], samples)
            with _repeating(nuisances, code) as endings:
                time.sleep(0.5)
                loaded = _latencies([quiet], samples)
            assert endings[ending], f"the neighbours did not {name}: {endings}"
            yield _slowdown(f"A quiet tenant's p99 beside {len(nuisances)} that {name}", usual, loaded)
            for nuisance in nuisances:
                nuisance.delete()


@contextlib.contextmanager
def _repeating(containers, code):
    """Yields a count of how the cells ended, which is filled when the block ends."""
    over, endings = threading.Event(), Counter()

    def repeat(container):
        statuses = []
        while not over.is_set():
            statuses.append(container.attempt(code, timeout_s=_NUISANCE_TIMEOUT_S)["status"])
        return statuses

    with ThreadPoolExecutor(len(containers)) as pool:
        results = pool.map(repeat, containers)
        try:
            yield endings
        finally:
            over.set()
        endings.update(itertools.chain.from_iterable(results))


def overload(scale):
    """Twice as many clients as may run and wait, and as sandboxes that may be live."""
    max_running = scale(2 * _CORES)
    capacity = max_running * (1 + WAITING_PER_RUNNING)
    with serving(max_running=max_running, max_sandboxes=capacity) as server:
        tenant = Tenant(server)
        containers = [tenant.container("n = 0") for _ in range(2 * capacity)]
        probe = tenant.container("n = 0")
        settle(server, for_s=3)
        usual, deadline = _latencies([probe], 100), time.monotonic() + scale(15, least=3)
        tallies = together(lambda container: _press(container, deadline), containers, len(containers))
        recovered = _latencies([probe], 200)[100:]
        total = sum(tallies, Counter())
        served, refused = total.pop("ok", 0), total.pop("HTTP 429", 0)
        yield Figure(f"Cells served to {len(containers)} clients at twice capacity", served, at_least=1)
        yield Figure("Refused with 429 and Retry-After", refused, at_least=1)
        yield Figure("Any other reply", total.total(), at_most=0, detail=", ".join(total))
        counts = [container.attempt("n")["result"] for container in containers]
        wrong = sum(count != str(tally["ok"]) for count, tally in zip(counts, tallies, strict=True))
        yield Figure("Containers that lost a cell, or ran a refused one", wrong, at_most=0)
        after_ms, before_ms = statistics.median(recovered), statistics.median(usual)
        detail = f"{shown(after_ms)} ms against {shown(before_ms)} ms"
        yield Figure(
            "A warm cell two seconds later, against before", after_ms / before_ms, "×", at_most=2, detail=detail
        )


def _press(container, deadline):
    tally = Counter()
    while time.monotonic() < deadline:
        try:
            tally[container.attempt(_WORK)["status"]] += 1
        except Refused as refusal:
            tally[f"HTTP {refusal.status}" + ("" if refusal.retry_after else " with no Retry-After")] += 1
            time.sleep(float(refusal.retry_after or 1))
    return tally
