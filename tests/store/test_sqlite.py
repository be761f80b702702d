import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest
from sqlalchemy.exc import OperationalError

from cloche.core.errors import StorageFull, Unavailable
from cloche.store.sql import sqlite


@pytest.fixture
def backend():
    return {}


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


def test_commits_overwrite_zeros_in_the_log_and_a_copy_of_it_recovers(open_store, tmp_path):
    store, log = open_store(), tmp_path / "home/cloche.db-wal"
    assert store.database.scrub()
    for number in range(8):
        store.database.maintain()
        size = log.stat().st_size
        store.documents.put("acme", "note", str(number), {"text": "x" * 200_000})
        assert log.stat().st_size == size
    for _ in range(9):
        store.database.maintain()
    assert log.stat().st_size <= size + 2**19
    copy = tmp_path / "copy.db"
    # Another process copies them: closing the database's file here would end this one's locks on it.
    subprocess.run(["cp", log.with_name("cloche.db"), copy], check=True)
    shutil.copy(log, f"{copy}-wal")
    with closing(sqlite3.connect(copy)) as recovered:
        assert recovered.execute("SELECT count(*) FROM documents WHERE kind = 'note'").fetchone() == (8,)


def test_log_is_not_checkpointed_while_another_process_writes(open_store, tmp_path, monkeypatch):
    """SQLite's own checkpoints go ahead then, which is what its WAL-reset bug needs."""
    writer, other, file = open_store(), open_store(), tmp_path / "home/cloche.db"
    writer.documents.put("acme", "note", "early", {"text": "ROWMARK"})
    monkeypatch.setattr(sqlite, "_BUSY_TIMEOUT_MS", 100)
    with writer.database.write(), pytest.raises(Unavailable, match="locked for too long"):
        other.database.scrub()
    assert b"ROWMARK" not in file.read_bytes()
    assert other.database.scrub()
    assert b"ROWMARK" in file.read_bytes()


def test_no_process_writes_until_a_commit_and_its_checkpoint_have_returned(open_store, monkeypatch):
    first, second = open_store(), open_store()
    monkeypatch.setattr(sqlite, "_BUSY_TIMEOUT_MS", 100)
    with first.database.write() as connection:
        connection.exec_driver_sql("COMMIT")  # SQLite's own lock is free from here on
        with pytest.raises(Unavailable, match="locked for too long"):
            second.documents.put("acme", "note", "late", {"n": 1})
    second.documents.put("acme", "note", "late", {"n": 2})
    assert first.documents.get("acme", "note", "late") == {"n": 2}


def test_connection_that_takes_no_lock_cannot_write(store):
    with store.database.read() as connection, pytest.raises(OperationalError, match="readonly"):
        connection.exec_driver_sql("DELETE FROM documents")


def test_only_the_owner_can_read_the_signing_key_even_in_a_home_that_was_copied(open_store, tmp_path):
    (home := tmp_path / "home").mkdir(mode=0o755)
    for _ in range(2):
        open_store().keys.create("acme")
        assert [path.stat().st_mode & 0o777 for path in home.glob("cloche.db*")] == [0o600] * 3
        for path in home.glob("cloche.db*"):
            path.chmod(0o644)


def test_old_sqlite_is_named(open_store, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(Unavailable, match=r"needs 3\.35"):
        open_store()
