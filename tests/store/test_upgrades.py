"""What the next revision of the database will meet, tried with one that is made up here."""

import shutil

import pytest
from sqlalchemy import inspect

from cloche.core.errors import NewerData, Unavailable
from cloche.store.sql import migrate, schema
from tests.store.test_blobs import keep
from tests.store.test_opening import execute
from tests.store.test_records import add_container
from tests.support.server import eventually


@pytest.fixture
def next_revision(tmp_path, monkeypatch):
    def plant(*lines):
        scripts = shutil.copytree(migrate._SCRIPTS, tmp_path / "migrations")
        head = "import sqlalchemy as sa\nfrom alembic import op\n"
        head += f"revision, down_revision = '9000', {migrate.REVISIONS[-1]!r}"
        (scripts / "versions/9000.py").write_text("\n    ".join([f"{head}\ndef upgrade():", *lines]))
        monkeypatch.setattr(migrate, "_SCRIPTS", scripts)
        monkeypatch.setattr(migrate, "REVISIONS", (*migrate.REVISIONS, "9000"))

    return plant


def rows(store):
    with store.database.read() as connection:
        lasting = [table for table in schema.metadata.sorted_tables if table is not schema.leases]
        return {table.name: set(connection.execute(table.select())) for table in lasting}


def filled(store):
    store.documents.put("acme", "note", "a", {"n": 1}, container_id=(container := add_container(store)).id)
    keep(store, "a", b"bytes")
    return container


def test_altering_a_table_keeps_the_rows_that_refer_to_it(open_store, next_revision):
    container, before = filled(old := open_store()), rows(old)
    next_revision(
        "with op.batch_alter_table('containers') as table: table.alter_column('name', nullable=True)",
        "with op.batch_alter_table('keys') as table: table.drop_constraint('keys_digest_uq')",
    )
    store = open_store()
    assert rows(store) == before
    store.containers.delete(store.containers.take("acme", container.id))
    assert store.documents.get("acme", "note", "a") is None


@pytest.mark.parametrize("fault", ["raise Unavailable('broken')", "op.execute('DELETE FROM blobs')"])
def test_migration_that_fails_or_strands_rows_changes_nothing(open_store, next_revision, fault):
    filled(old := open_store())
    before = rows(old)
    next_revision("from cloche.core.errors import Unavailable", "op.add_column('keys', sa.Column('x', sa.Text))", fault)
    with pytest.raises(Exception, match=r"broken|without their blobs|holds_blobs_fk"):
        open_store()
    with old.database.read() as connection:
        assert "x" not in [column["name"] for column in inspect(connection).get_columns("keys")]
    assert rows(old) == before


def test_newer_database_is_left_untouched_by_a_process_that_starts_and_by_one_that_was_running(open_store, stored):
    container = filled(running := open_store(lease_s=1))
    with running.database.write() as connection:
        running.blobs.release(connection, ["a"])
    execute(running, "UPDATE alembic_version SET version_num = '9999'")
    before = rows(running), stored()
    for attempt in (
        open_store,
        lambda: running.containers.take("acme", container.id),
        lambda: keep(running, "b", b"more"),
        running.blobs.collect,
        running.database.check_writable,
    ):
        with pytest.raises(NewerData, match="newer version"):
            attempt()
    if hasattr(running.owners, "renew"):
        eventually(lambda: not running.owners.is_in_touch())
    assert (rows(running), stored()) == before


@pytest.mark.parametrize("change", ["UPDATE alembic_version SET version_num = 'ae10'", "DROP TABLE alembic_version"])
def test_database_of_another_program_is_named(open_store, change):
    execute(store := open_store(), change)
    with pytest.raises(Unavailable, match="another program's tables"):
        open_store()
    store._let_go = store.owners.forget = lambda _: None


def test_stored_text_does_not_depend_on_which_characters_this_python_knows(store):
    """U+1FA77 is unassigned to Python 3.11 and printable to 3.12."""
    add_container(store, alias=(alias := "love \U0001fa77\xa0\n"))
    with store.database.read() as connection:
        assert connection.exec_driver_sql("SELECT alias FROM containers").scalar() == alias
