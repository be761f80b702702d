import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import create_engine

from cloche.core.errors import StorageFull, Unavailable
from cloche.store import migrate, schema


def test_migrations_give_the_schema():
    with create_engine("sqlite://").begin() as connection:
        migrate.upgrade(connection)
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []
        assert not migrate.is_due(connection, "memory")
    versions = Path(migrate.__file__).with_name("migrations") / "versions"
    assert tuple(sorted(path.name[:4] for path in versions.glob("*.py"))) == migrate.REVISIONS


def test_older_database_is_migrated(open_store, tmp_path):
    (tmp_path / "home").mkdir()
    with closing(sqlite3.connect(tmp_path / "home/cloche.db")) as database:
        database.execute("CREATE TABLE alembic_version (version_num VARCHAR(32) PRIMARY KEY)")
    key, secret = open_store().keys.create("acme")
    assert open_store().keys.authenticate(secret) == key


def test_first_starts_at_once_all_succeed_without_alembic(open_store, tmp_path):
    code = """
import pathlib, sys
from cloche.core.settings import Settings
from cloche.store.store import Store
print(flush=True); sys.stdin.read()
store = Store(Settings(home=pathlib.Path(sys.argv[1])))
store.sweep(); store.keys.create("acme"); store.close()
sys.exit("alembic" in sys.modules)
"""
    command = [sys.executable, "-c", code, tmp_path / "home"]
    starts = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for _ in range(3)]
    for start in starts:
        with start.stdout:
            start.stdout.readline()
    for start in starts:
        start.stdin.close()
    assert [start.wait() for start in starts] == [0, 0, 0]
    assert len(open_store().keys.list()) == 3


def test_data_from_a_newer_version_is_refused_and_untouched(open_store, tmp_path):
    open_store().close()
    with closing(sqlite3.connect(tmp_path / "home/cloche.db")) as database, database:
        database.execute("UPDATE alembic_version SET version_num = '9999'")
    before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
    with pytest.raises(Unavailable, match="newer version"):
        open_store()
    assert {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")} == before


def test_damaged_database_is_named(open_store, tmp_path):
    (tmp_path / "home").mkdir()
    (tmp_path / "home/cloche.db").write_text("not a database" * 100)
    with pytest.raises(Unavailable, match=r"cloche\.db is damaged"):
        open_store()


def test_home_that_is_a_file_is_named(open_store, tmp_path):
    (tmp_path / "home").touch()
    with pytest.raises(Unavailable, match="CLOCHE_HOME"):
        open_store()


def test_full_database_keeps_earlier_work(store):
    store.documents.put("acme", "note", "early", {"n": 1})
    with store.database.write() as connection:
        connection.exec_driver_sql("PRAGMA max_page_count=1").all()
    with pytest.raises(StorageFull, match="Earlier work is kept"):
        store.documents.put("acme", "note", "late", {"text": "x" * 100_000})
    store.documents.put("acme", "note", "small", {"n": 2})
    found = [store.documents.get("acme", "note", name) for name in ("early", "late", "small")]
    assert found == [{"n": 1}, None, {"n": 2}]


def test_upkeep_empties_a_long_log(store, tmp_path):
    store.documents.put("acme", "note", "long", {"text": "x" * 9 * 2**20})
    store.database.maintain()
    assert (tmp_path / "home/cloche.db-wal").stat().st_size < 2**14
    assert len(store.documents.get("acme", "note", "long")["text"]) == 9 * 2**20
