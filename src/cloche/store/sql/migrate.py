"""Brings a database to this version's schema. Alembic is slow to import, so only an older database loads it."""

import re
from pathlib import Path

from sqlalchemy import Column, Connection, MetaData, PrimaryKeyConstraint, String, Table, inspect, text

from cloche.core.errors import NewerData, Unavailable
from cloche.store.sql import schema

REVISIONS = ("0001", "0002", "0003", "0004")
"""The files in `migrations/versions`, oldest first."""
READ_REVISION = "SELECT version_num FROM alembic_version"
_SCRIPTS = Path(__file__).with_name("migrations")

_version = Table(
    "alembic_version",
    MetaData(),
    Column("version_num", String(32), nullable=False),
    PrimaryKeyConstraint("version_num", name="alembic_version_pkc"),
)


class Stamp:
    """The revision of one database. It is read at the start, and again in every transaction that writes.

    So a process that is still running when a newer version migrates the database changes nothing from then on.
    """

    def __init__(self, where: str) -> None:
        self._where = where
        self._seen: str | None = None

    def is_due(self, connection: Connection) -> bool:
        """Only reads. Refuses a database that a newer version wrote, or another program."""
        tables = set(inspect(connection).get_table_names())
        revision = connection.scalar(text(READ_REVISION)) if _version.name in tables else None
        foreign = not re.fullmatch(r"\d{4}", revision) if revision else bool(tables & schema.metadata.tables.keys())
        if foreign:
            raise Unavailable(f"{self._where} has another program's tables. Give cloche a database of its own.")
        self.check(revision)
        return revision != REVISIONS[-1]

    def check(self, revision: str | None) -> None:
        self._seen = revision
        self.check_last_seen()

    def check_last_seen(self) -> None:
        if self._seen is not None and self._seen not in REVISIONS:
            raise NewerData(
                f"{self._where} was written by a newer version of cloche (schema {self._seen}; this one knows up to "
                f"{REVISIONS[-1]}), so this one leaves it as it is. Upgrade cloche, and start it again."
            )


def bring_up_to_date(connection: Connection) -> None:
    """Runs in the caller's transaction, which must keep other migrations out."""
    if inspect(connection).has_table(_version.name):
        if connection.dialect.name == "postgresql":  # waits for the writes of older nodes, and holds back their next
            connection.exec_driver_sql(f"LOCK TABLE {_version.name}")
        _upgrade(connection)
        return
    schema.metadata.create_all(connection, checkfirst=False)
    _version.create(connection)
    connection.execute(_version.insert().values(version_num=REVISIONS[-1]))


def _upgrade(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_SCRIPTS).replace("%", "%%"))
    command.upgrade(config, "head")
