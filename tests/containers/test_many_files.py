"""Many files are written, forked and deleted in short transactions, and a failure between two of those is told."""

import time
from contextlib import contextmanager

import pytest
from sqlalchemy import event, func, select

from cloche.containers import notices
from cloche.core.errors import ClocheError, NotFound, Unavailable
from cloche.core.executions import Cell
from cloche.core.paging import Window
from cloche.core.verdicts import ArtifactVerdict
from cloche.store.records.files import Kept, Revision
from cloche.store.sql import schema
from cloche.store.sql.database import BATCH
from tests.store.test_blobs import keep

COUNT = 3 * BATCH + 1
WRITE = f"for n in range({COUNT}): open(f'{{n}}.txt', 'w').write(str(n))"
CHECK = "import os; len(os.listdir()), all(open(name).read() + '.txt' == name for name in os.listdir())"


@pytest.fixture
def node(start):
    return start(survive_power_loss=False)


@contextmanager
def rows_changed(database):
    """By each transaction. Other writers wait for as long as one lasts."""
    counts, total = [], database._driver.total_changes

    def count(_):
        counts.append(database._driver.total_changes - total - sum(counts))

    event.listen(database._writer, "commit", count)
    yield counts
    event.remove(database._writer, "commit", count)


@contextmanager
def failing(owner, name, *, after):
    """The store goes away once this method has been called so often."""
    real, calls = getattr(owner, name), iter(range(after))

    def fail(*arguments, **options):
        if next(calls, None) is None:
            raise Unavailable("The store went away.")
        return real(*arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, name, fail)
        with pytest.raises(ClocheError, match="went away"):
            yield


def rows_left(store):
    tables = (schema.containers, schema.entries, schema.files, schema.executions, schema.holds, schema.blobs)
    with store.database.read() as connection:
        return sum(connection.scalar(select(func.count()).select_from(table)) for table in tables)


def test_no_transaction_grows_with_the_files(node):
    box = node.box()
    with rows_changed(node.store.database) as counts:
        written = box.run(WRITE)
        fork = box.fork()
        box.delete()
        woken = fork.run(CHECK)
        assert fork.read(fork.file_at("7.txt")) == b"7"
        assert fork.get().ends_at is None
        fork.delete()
    assert (len(written.files), written.notices) == (COUNT, ())
    assert (woken.result, woken.notices) == (f"({COUNT}, True)", ())
    assert max(counts) < 5 * BATCH  # a file has a version, an entry and a hold for each
    assert (rows_left(node.store), node.blobs(), node.store.usage.stored_bytes(box.tenant)) == (0, [], 0)


def test_files_over_the_budget_are_all_blocked(node):
    box = node.box()
    execution = node.containers.run(box.tenant, box.id, Cell(WRITE, budget_bytes=20))
    assert box.current_files() == list(execution.files)
    assert sum(file.verdict is ArtifactVerdict.BUDGET_EXCEEDED for file in execution.files) > COUNT - 20


def test_a_change_that_was_cut_short_is_told_and_its_files_are_whole(node):
    box = node.box("1")
    with failing(node.store.files, "revise", after=1):
        box.run(WRITE)
    node.restart(crash=True)
    execution = box.run(CHECK)
    assert execution.result == f"({BATCH}, True)"
    assert notices.STORED_IN_PART in execution.notices


def test_the_next_cell_completes_a_change_that_was_cut_short(node):
    box = node.box()
    with failing(node.store.files, "revise", after=1):
        box.run(WRITE)
    execution = box.run("import os; os.remove('0.txt')")
    assert {file.id for file in execution.files} == {file.id for file in box.current_files()}
    assert len(execution.files) == COUNT - 1


def test_no_step_removes_a_file_before_its_new_name_is_stored():
    old, new = ([Kept(b"%s%d" % (start, n), "file", 0) for n in range(COUNT)] for start in (b"a", b"b"))
    paths = set(old)
    for step in Revision(old, new).steps():
        paths = paths.difference(step.old).union(step.new)
        assert len(paths) >= COUNT
    assert paths == set(new)


def test_an_unfinished_fork_says_so_and_an_unfinished_deletion_is_finished(node):
    box = node.box(WRITE)
    with pytest.MonkeyPatch.context() as patch, failing(node.store.files, "revise", after=2):
        patch.setattr(node.store.deletion, "container", lambda _: None)  # as when the process is killed
        box.fork()
    unfinished = node.containers.list(box.tenant, Window()).items[0]
    assert time.time() < unfinished.expires_at < time.time() + 2 * 3600
    assert notices.FORKED_IN_PART in node.containers.run(box.tenant, unfinished.id, Cell("1")).notices
    node.containers.delete(box.tenant, unfinished.id)

    with failing(node.store.blobs, "release_many", after=0):
        try:
            box.delete()
        finally:
            for attempt in (box.get, lambda: box.run("1")):
                with pytest.raises(NotFound):
                    attempt()
    node.restart(crash=True)
    with pytest.raises(NotFound):
        box.get()
    node.store.blobs.collect()
    assert (rows_left(node.store), node.blobs()) == (0, [])


def test_a_request_does_not_collect_for_other_tenants(node):
    node.containers.close()  # or housekeeping would
    store = node.store
    for tenant in ("busy", "quiet"):
        keep(store, tenant, b"bytes", tenant)
    with store.database.write() as connection:
        store.blobs.release(connection, ["busy", "quiet"])
    store.blobs.collect("quiet")
    assert [path.parent.name for path in node.blobs()] == ["busy"]
