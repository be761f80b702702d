"""PostgreSQL through PgBouncer in transaction mode, where each transaction may run in another client's session."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from cloche.core.settings import Settings
from cloche.store.copying import copy
from cloche.store.store import Store
from tests.store.test_blobs import keep
from tests.support.server import Server
from tests.support.services import PgBouncer

pytestmark = pytest.mark.slow


@pytest.fixture
def backend(postgresql):
    with PgBouncer(postgresql) as pooler:
        yield {"database_url": pooler.through(postgresql.new_database())}


def test_stores_that_start_and_work_at_once_keep_everything(open_store, tmp_path):
    def work(number):
        store = open_store()
        for turn in range(12):
            keep(store, f"{number}.{turn}", f"{number}.{turn}".encode())
            store.documents.update("acme", "note", "count", lambda old: {"n": (old or {"n": 0})["n"] + 1})
        return store

    with ThreadPoolExecutor(4) as pool:
        stores = list(pool.map(work, range(4)))
    with closing(Store(Settings(home=tmp_path / "backup"))) as backup:
        assert copy(stores[0], backup).blobs == 48
        assert backup.documents.get("acme", "note", "count") == {"n": 48}


def test_nothing_is_left_in_a_session(store, backend, postgresql):
    for turn in range(12):
        keep(store, str(turn), b"bytes")
    left = """SELECT (SELECT count(*) FROM pg_prepared_statements), (SELECT count(*) FROM pg_cursors WHERE name != ''),
        (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'), current_setting('lock_timeout')"""
    with postgresql.connect(backend["database_url"]) as other:
        assert {other.execute(left, prepare=False).fetchone() for _ in range(6)} == {(0, 0, 0, "0")}


@pytest.mark.parametrize(("usual", "used"), [("off", "on"), ("remote_apply", "remote_apply")])
def test_commits_wait_for_the_disk_and_for_whatever_more_the_operator_chose(
    open_store, backend, postgresql, usual, used
):
    with postgresql.connect() as connection:
        name = backend["database_url"].rpartition("/")[2]
        connection.execute(f"ALTER DATABASE {name} SET synchronous_commit = {usual}")
    with open_store().database.write() as connection:
        assert connection.exec_driver_sql("SHOW synchronous_commit").scalar() == used


def test_server_runs_cells_and_wakes_containers(backend, tmp_path):
    with Server(tmp_path, **backend) as server:
        container = server.container()
        for turn in range(8):
            assert server.run(container, f"x = {turn}; open('a.txt', 'w').write(str(x))")["status"] == "ok"
        server.http.post(f"/v1/containers/{container}/hibernate").raise_for_status()
        assert server.run(container, "x, open('a.txt').read()")["result"] == "(7, '7')"
        assert '"level":"warning"' not in server.log
