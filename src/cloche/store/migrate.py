"""Brings a database to this version's schema. Alembic is slow to import, so only an older database loads it."""

from pathlib import Path

from sqlalchemy import Column, Connection, MetaData, PrimaryKeyConstraint, String, Table, inspect, select

from cloche.core.errors import NewerData
from cloche.store import schema

REVISIONS = ("0001",)
"""The files in `migrations/versions`, oldest first."""

_version = Table(
    "alembic_version",
    MetaData(),
    Column("version_num", String(32), nullable=False),
    PrimaryKeyConstraint("version_num", name="alembic_version_pkc"),
)


def is_due(connection: Connection, where: str) -> bool:
    """Only reads. Refuses a database that a newer version wrote."""
    if not inspect(connection).has_table(_version.name):
        return True
    revision = connection.scalar(select(_version.c.version_num))
    if revision is not None and revision not in REVISIONS:
        raise NewerData(
            f"{where} was written by a newer version of cloche (schema {revision}; this one knows up to "
            f"{REVISIONS[-1]}). Nothing was changed. Upgrade cloche, or set another CLOCHE_HOME."
        )
    return bool(revision != REVISIONS[-1])


def bring_up_to_date(connection: Connection) -> None:
    """Runs in the caller's transaction, which must keep other processes out."""
    if inspect(connection).has_table(_version.name):
        upgrade(connection)
        return
    schema.metadata.create_all(connection, checkfirst=False)
    _version.create(connection)
    connection.execute(_version.insert().values(version_num=REVISIONS[-1]))


def upgrade(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    command.upgrade(config, "head")
