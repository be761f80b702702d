"""Two nodes on PostgreSQL and S3: a forwarded warm cell beside a local one, what a cell costs the stores, and failover.

Run from the root of a clone, with the programs that .ci/run installs: `python -m benchmarks.cluster`.
"""

import os
import signal
import statistics
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from sqlalchemy import event

from cloche.core.executions import Cell
from cloche.core.settings import load_settings
from cloche.engine.engine import Engine
from tests.support.server import Server
from tests.support.services import AWS, S3, PostgreSQL

PAIRS, COUNTED, IDLE_S = 150, 40, 6
TENANT = "default"


def cpu_s(postgresql):
    """Of the server and its children, living and ended. It includes what idle nodes ask."""
    total, pid = 0, postgresql.process.pid
    for each in [pid, *Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]:
        total += sum(map(int, Path(f"/proc/{each}/stat").read_text().rpartition(")")[2].split()[11:15]))
    return total / os.sysconf("SC_CLK_TCK")


def timed(node, container, nodes):
    """The time that passed, and the CPU time of the servers, which other work on the machine distorts far less."""
    time.sleep(0.06)  # back to back, a cell also waits for the last one's aftermath, which flatters the ratio
    clocks = [~each.process.pid << 3 | 2 for each in nodes]  # what clock_getcpuclockid(3) gives
    used_s, started = sum(map(time.clock_gettime, clocks)), time.perf_counter()
    assert node.run(container, "x += 1")["status"] == "ok"
    return time.perf_counter() - started, sum(map(time.clock_gettime, clocks)) - used_s


def compare(owner, other, container, postgresql):
    nodes = (owner, other)
    for node in nodes * 20:
        timed(node, container, nodes)
    with postgresql.connect() as connection:
        position = "SELECT pg_current_wal_lsn() - '0/0'"
        log_bytes, used_s = -connection.execute(position).fetchone()[0], -cpu_s(postgresql)
        pairs = [(*timed(owner, container, nodes), *timed(other, container, nodes)) for _ in range(PAIRS)]
        log_bytes, used_s = log_bytes + connection.execute(position).fetchone()[0], used_s + cpu_s(postgresql)
    local_s, local_cpu_s, forwarded_s, forwarded_cpu_s = map(statistics.median, zip(*pairs, strict=True))
    print(f"warm cell: local {local_s * 1000:.1f} ms, forwarded {forwarded_s * 1000:.1f} ms")
    print(f"  {forwarded_s / local_s:.2f} times as long; the target is 2")
    print(f"  the nodes' CPU: local {local_cpu_s * 1000:.1f} ms, forwarded {forwarded_cpu_s * 1000:.1f} ms")
    print(f"  PostgreSQL, for each: {used_s / PAIRS * 500:.2f} ms of CPU, {log_bytes / PAIRS / 2:.0f} bytes of log")


class Tally:
    """What one process asks of the stores, for callers and in the background. BEGIN and COMMIT count as statements."""

    def __init__(self, store):
        self.asked, self.background, self.locked_s = Counter(), Counter(), []
        for engine in (store.database.engine, store.database._spare):
            event.listen(engine, "before_cursor_execute", self._statement)
        self._database, self._write, self._locked_at = store.database, store.database.write, {}
        store.database.write = self._transaction
        for client in (store.blobs.storage._client, store.blobs.storage._hasty):
            client.meta.events.register("before-call.s3", lambda model, **_: self._count(model.name))

    def _count(self, what, number=1):
        chore = threading.current_thread().name.startswith("cloche-")
        (self.background if chore else self.asked).update({what: number})

    def _statement(self, connection, cursor, statement, *_):
        self._count("statements")
        if statement.startswith("INSERT INTO holdings"):
            self._locked_at[threading.get_ident()] = time.perf_counter()

    @contextmanager
    def _transaction(self, **options):
        outermost = self._database._transaction is None
        with self._write(**options) as connection:
            yield connection
        if outermost:
            self._count("statements", 2)
            self._count("commits")
            if locked_at := self._locked_at.pop(threading.get_ident(), None):
                self.locked_s.append(time.perf_counter() - locked_at)

    def each(self, label, work, times):
        self.asked.clear()
        for _ in range(times):
            work()
        print(f"{label}: " + ", ".join(f"{count / times:.3g} {what}" for what, count in self.asked.items()))


def count_operations(settings, elsewhere):
    with Engine(settings, lasting=False) as engine:
        containers, tally = engine.containers, Tally(engine._store)
        own = containers.create(TENANT).id

        def cell(code, container=own):
            return lambda: containers.run(TENANT, container, Cell(code))

        cell("import os; x = 0")()
        tally.locked_s.clear()
        tally.each("a warm cell", cell("x += 1"), COUNTED)
        quickest, middle = min(tally.locked_s) * 1000, statistics.median(tally.locked_s) * 1000
        print(f"  it holds its tenant's counters for {middle:.2f} ms (at best {quickest:.2f})")
        tally.each("forwarding it adds", cell("x += 1", elsewhere), COUNTED)
        tally.each("a cell that writes a new file", cell("open(f'{x}.txt', 'w').write(str(x)); x += 1"), 10)
        tally.each("a snapshot, and letting go", lambda: containers.hibernate(TENANT, own), 1)
        tally.each("a cell that wakes it, with 10 files", cell("x"), 1)
        tally.background.clear()
        time.sleep(IDLE_S)
        print(f"an idle node: {tally.background['statements'] / IDLE_S:.1f} statements a second")


def main():
    os.environ.update(AWS)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        postgresql, s3 = stack.enter_context(PostgreSQL()), stack.enter_context(S3())
        shared = {"database_url": postgresql.new_database(), "blob_url": s3.new_prefix()}
        with ThreadPoolExecutor(2) as pool:
            owner, other = pool.map(stack.enter_context, [Server(folder / name, **shared) for name in "ab"])
        container = owner.container()
        owner.run(container, "x = 0")
        assert 'cloche_sandboxes{state="awake"} 1' in owner.http.get("/metrics").text
        compare(owner, other, container, postgresql)
        count_operations(load_settings(home=folder / "c", snapshot_delay_s=3600, **shared), container)
        owner.stop(signal.SIGKILL)
        died = time.monotonic()
        while other.http.post(f"/v1/containers/{container}/executions", json={"code": "x"}).is_error:
            time.sleep(0.5)
        print(f"served by the other node {time.monotonic() - died:.1f} s after a kill; the target is 30")
    print(f"load {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")


if __name__ == "__main__":
    main()
