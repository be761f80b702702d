import subprocess
import sys
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import inspect

from cloche.core.errors import InvalidInput
from cloche.store.sql import migrate, schema


def execute(store, sql):
    with store.database.write() as connection:
        connection.exec_driver_sql(sql)


def constraints(connection):
    """Alembic's comparison passes over the names of some."""
    found = inspect(connection)
    kinds = (found.get_foreign_keys, found.get_unique_constraints, lambda table: [found.get_pk_constraint(table)])
    return {each["name"] for table in schema.metadata.tables for kind in kinds for each in kind(table)}


def test_older_database_is_migrated_to_the_schema(open_store):
    first = open_store()
    with first.database.read() as connection:
        fresh = constraints(connection)
    first.owners.close()
    with first.database.write() as connection:
        schema.metadata.drop_all(connection)
        connection.exec_driver_sql("DELETE FROM alembic_version")
    first.blobs.storage.remove("~cloche", "installation")
    first.owners.close = lambda: None
    store = open_store()
    with store.database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []
        assert not migrate.Stamp("it").is_due(connection)
        assert constraints(connection) == fresh
    key, secret = store.keys.create("acme")
    assert open_store().keys.authenticate(secret) == key


def test_every_revision_is_listed():
    versions = Path(migrate.__file__).with_name("migrations") / "versions"
    assert tuple(sorted(path.name[:4] for path in versions.glob("*.py"))) == migrate.REVISIONS


def test_first_starts_at_once_all_succeed_without_alembic(open_store, environment):
    code = """
import sys
from cloche.core.settings import load_settings
from cloche.store.store import Store
settings = load_settings()
if settings.database_url:
    import cloche.store.blobs.s3, cloche.store.processes.leases
print(flush=True); sys.stdin.read()
store = Store(settings)
store.sweep(); store.keys.create("acme"); store.close()
sys.exit("alembic" in sys.modules)
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    starts = [subprocess.Popen([sys.executable, "-c", code], env=environment, **pipes) for _ in range(3)]
    for start in starts:
        with start.stdout:
            start.stdout.readline()
    for start in starts:
        start.stdin.close()
    assert [start.wait() for start in starts] == [0, 0, 0]
    assert len(open_store().keys.list()) == 3


@pytest.mark.parametrize(
    "wrong",
    [
        {"database_url": "mysql://me:hunter2@127.0.0.1/x"},
        {"database_url": "postgresql://me:hunter2@[127.0.0.1/x"},
        {"blob_url": "gs://hunter2"},
        {"blob_url": "s3://me:hunter2@bucket"},
        {"blob_url": "s3://bucket?secret=hunter2"},
    ],
)
def test_malformed_url_is_named_and_not_quoted(open_store, wrong):
    with pytest.raises(InvalidInput, match=f"CLOCHE_{next(iter(wrong)).upper()}") as refusal:
        open_store(**wrong)
    assert "hunter2" not in str(refusal.value)
