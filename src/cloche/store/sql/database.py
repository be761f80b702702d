"""Transactions. `Database` is what the rest of the store sees; `sqlite.py` or `postgres.py` is behind it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from sqlalchemy import ColumnElement, Connection, Engine, Table, UpdateBase, and_, case
from sqlalchemy.dialects.sqlite import Insert

from cloche.core.errors import OutcomeUnknown

Values = Mapping[str, Any]
BATCH = 200
"""Rows for one statement: within every database's limit on parameters, and short enough not to hold up writers."""


def batches(items: Sequence[Any]) -> Iterator[Sequence[Any]]:
    return (items[start : start + BATCH] for start in range(0, len(items), BATCH))


def paced(database: "Database", items: Sequence[Any]) -> Iterator[Sequence[Any]]:
    """Batches for a transaction each, with room for other writers in between."""
    for number, batch in enumerate(batches(items)):
        if number:
            database.give_way()
        yield batch


def unindexed(*conditions: ColumnElement[bool]) -> ColumnElement[bool]:
    """Tested on rows that another condition finds. SQLite thinks a tenant has ten rows, and would read them all."""
    return case((and_(*conditions), 1), else_=0) == 1


class CommitUnknown(OutcomeUnknown):
    """The connection broke during a commit."""


class Database(Protocol):
    """A full disk is raised as `StorageFull`, and a database that is away or damaged as `Unavailable`."""

    engine: Engine

    def read(self) -> AbstractContextManager[Connection]:
        """Each statement sees what was committed before it."""

    def read_as_of_now(self) -> AbstractContextManager[Connection]:
        """Every statement sees the same moment, however long the block lasts."""

    def write(self, *, synced: bool = True) -> AbstractContextManager[Connection]:
        """One transaction, committed when the block ends. A `write` within another joins it. Keep it short.

        One that is not `synced` may be undone by this machine's power cut, though never while a later one stays. That
        suits a record of what a process holds, since the cut ends the process too.
        """

    def give_way(self) -> None:
        """Let other writers go first. Call it between the transactions of a long piece of work."""

    def last(self, connection: Connection, statement: UpdateBase, rows: Sequence[Values]) -> None:
        """Run it by the end of this transaction. For rows that many transactions change, such as a tenant's counters.

        Where writers run side by side, these are then locked briefly and in one order, so that none deadlock.
        """

    def insert(self, table: Table) -> Insert:
        """An INSERT that has `on_conflict_do_nothing`, `on_conflict_do_update` and `excluded`."""

    def scrub(self) -> bool:
        """Remove what deleted rows left in the log. False when that has to be tried again later."""

    def check_writable(self) -> None:
        """Raise what a write is sure to raise, before code runs that could not then be recorded. Must be quick."""

    def maintain(self) -> None:
        """Do now, off the path of requests, the upkeep that some commit would otherwise pay for."""

    def close(self) -> None: ...
