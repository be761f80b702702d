"""The database of a cluster: PostgreSQL, at READ COMMITTED, through a small pool of connections."""

import os
import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, cast

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus
from sqlalchemy import Connection, Engine, Table, UpdateBase, create_engine, event, func
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import DBAPIError, DisconnectionError
from sqlalchemy.exc import TimeoutError as NoConnectionFree

from cloche.core.errors import ClocheError, InvalidInput, StorageFull, TooLarge, Unavailable
from cloche.linux.pipes import wait_for
from cloche.store.sql import migrate
from cloche.store.sql.database import CommitUnknown, Values

# Without these, a connection across a broken network waits for a quarter of an hour. The URL may override them.
_DEFAULTS = {
    "application_name": "cloche",
    "client_encoding": "utf8",
    "connect_timeout": "10",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "keepalives_count": "3",
    "tcp_user_timeout": "10000",
}
_POOL_WAIT_S = 30
# For one transaction only, so that they hold behind a pooler. Both are a last resort: see `Leases.reap`.
_LIMITS = "SET LOCAL lock_timeout = '60s'; SET LOCAL idle_in_transaction_session_timeout = '120s'"
# Every level but `off` waits for the server's own disk, and an operator may have chosen one that waits for more.
_SYNCED = "SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'"
_MIGRATION_LOCK = int.from_bytes(b"cloche")


@dataclass
class _Transaction:
    connection: Connection
    last: dict[UpdateBase, list[Values]] = field(default_factory=dict)


class Postgres:
    def __init__(self, url: str, *, connections: int, survive_power_loss: bool) -> None:
        try:
            self._parameters: dict[str, Any] = _DEFAULTS | conninfo_to_dict(url)
        except psycopg.Error:
            # libpq's message quotes the URL, password and all.
            raise InvalidInput("CLOCHE_DATABASE_URL is malformed. Write postgresql://USER@HOST/DATABASE.") from None
        self.writer = "cloche"
        """The name that this process's open transactions show in pg_stat_activity."""
        self._begin = f"BEGIN ISOLATION LEVEL READ COMMITTED; {_LIMITS}"
        self._begin += f"; {_SYNCED}" * survive_power_loss
        self._current = threading.local()
        self.stamp = migrate.Stamp("The database at CLOCHE_DATABASE_URL")
        self._read_revision = ""
        self.engine = self._pool(connections)
        self._spare = self._pool(1)
        try:
            self._prepare()
        except BaseException:
            self.close()
            raise

    def _pool(self, size: int) -> Engine:
        engine = create_engine(
            "postgresql+psycopg://",
            # Behind a pooler the next transaction may be in another session, so nothing is prepared or set in one.
            creator=lambda: psycopg.connect(**self._parameters, autocommit=True, prepare_threshold=None),
            pool_size=size,
            max_overflow=0,
            pool_timeout=_POOL_WAIT_S,
            pool_use_lifo=True,
            hide_parameters=True,
            use_native_hstore=False,
        )
        event.listen(engine, "checkout", _refuse_if_hung_up)
        return engine

    def _prepare(self) -> None:
        with self.read() as connection:
            encoding = _driver(connection).info.parameter_status("server_encoding")
            if encoding not in ("UTF8", "SQL_ASCII"):
                raise InvalidInput(
                    f"The database at CLOCHE_DATABASE_URL is in {encoding}, which cannot hold every name. "
                    "Make one with `createdb --encoding UTF8 --template template0`."
                )
            due = self.stamp.is_due(connection)
        if due:
            with self.write() as connection:
                connection.exec_driver_sql("SET LOCAL lock_timeout = 0")  # another node's migration may be long
                connection.execute(func.pg_advisory_xact_lock(_MIGRATION_LOCK).select())
                if self.stamp.is_due(connection):
                    migrate.bring_up_to_date(connection)
        self._read_revision = migrate.READ_REVISION

    @property
    def _transaction(self) -> _Transaction | None:
        return getattr(self._current, "transaction", None)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        # Were each writer to wait for a second connection, a full pool would never free one.
        if transaction := self._transaction:
            yield transaction.connection
            return
        with _explained(), self.engine.connect() as connection:
            yield connection

    @contextmanager
    def urgently(self) -> Iterator[Connection]:
        """Single statements on a connection that no request can be holding."""
        with _explained(), self._spare.connect() as connection:
            yield connection

    @contextmanager
    def read_as_of_now(self) -> Iterator[Connection]:
        with _explained(), self.engine.connect() as connection, connection.begin():
            begin = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL idle_in_transaction_session_timeout = 0"
            _driver(connection).execute(begin)
            yield connection

    @contextmanager
    def write(self, *, synced: bool = True) -> Iterator[Connection]:
        """All are synced, because the nodes outlive the database's power cut and rely on their fences."""
        if transaction := self._transaction:
            yield transaction.connection
            return
        with _explained(), self.engine.connect() as connection, connection.begin():
            driver = _driver(connection)
            begin = f"{self._begin}; SET LOCAL application_name = '{self.writer}'; {self._read_revision}"
            results = driver.execute(begin)
            while results.nextset():
                pass
            if self._read_revision:
                self.stamp.check(results.fetchall()[0][0])
            self._current.transaction = transaction = _Transaction(connection)
            try:
                yield connection
            finally:
                self._current.transaction = None
            for statement, rows in sorted(transaction.last.items(), key=lambda each: str(each[0].table)):
                connection.execute(statement, sorted(rows, key=lambda row: tuple(row.values())))
            _commit(driver)

    def give_way(self) -> None:
        """Writers run side by side."""

    def last(self, connection: Connection, statement: UpdateBase, rows: Sequence[Values]) -> None:
        cast(_Transaction, self._transaction).last.setdefault(statement, []).extend(rows)

    def insert(self, table: Table) -> sqlite.Insert:
        return cast(sqlite.Insert, postgresql.insert(table))  # alike, given `index_elements` by name

    def scrub(self) -> bool:
        """What deleted rows leave behind goes with the server's own vacuum and log retention."""
        return True

    def check_writable(self) -> None:
        """A node reads its claim just before each cell, and that finds a database that is away."""
        self.stamp.check_last_seen()

    def maintain(self) -> None:
        """The server does its own."""

    def local_address(self) -> str:
        """This machine's address on the network that leads to the database."""
        with self.read() as connection, socket.socket(fileno=os.dup(_driver(connection).fileno())) as link:
            return "127.0.0.1" if link.family == socket.AF_UNIX else str(link.getsockname()[0])

    def close(self) -> None:
        self.engine.dispose()
        self._spare.dispose()


def _driver(connection: Connection) -> psycopg.Connection[Any]:
    return cast(psycopg.Connection[Any], connection.connection.driver_connection)


def _refuse_if_hung_up(driver: psycopg.Connection[Any], *_: object) -> None:
    """A server speaks on an idle connection only to end it. Looking for that costs no round trip."""
    if driver.closed or wait_for(driver.fileno(), 0):
        raise DisconnectionError


def _commit(driver: psycopg.Connection[Any]) -> None:
    if driver.info.transaction_status != TransactionStatus.INTRANS:
        # After a statement has failed, COMMIT would roll back and report success.
        raise Unavailable("The database gave up this change, and nothing of it was stored. Try again.")
    try:
        driver.commit()
    except psycopg.OperationalError as error:
        raise CommitUnknown(
            "The database went away while this change was being stored, so it may or may not have been. "
            "Look before you send it again."
        ) from error


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except NoConnectionFree as error:
        raise Unavailable("Every database connection is busy (CLOCHE_DATABASE_CONNECTIONS). Try again.") from error
    except (DBAPIError, psycopg.Error) as error:
        # Rolling back on a broken connection fails too, and must not hide what went wrong first.
        cause = error.orig if isinstance(error, DBAPIError) else error
        first = cause.__context__ if cause else None
        explanation = first if isinstance(first, ClocheError) else _explain(cause)
        if explanation is None:
            raise
        raise explanation from error


def _explain(error: BaseException | None) -> ClocheError | None:
    errors = psycopg.errors
    if isinstance(error, errors.DiskFull):
        return StorageFull("The database's disk is full. Earlier work is kept. Free some space, or delete containers.")
    if isinstance(error, errors.ProgramLimitExceeded):
        return TooLarge("A name is longer than the database can index. Shorten it.")
    if isinstance(error, errors.InsufficientPrivilege):
        return Unavailable("The user in CLOCHE_DATABASE_URL may not create or use cloche's tables. Make it the owner.")
    away = (psycopg.OperationalError, errors.ReadOnlySqlTransaction, errors.IdleInTransactionSessionTimeout)
    if isinstance(error, away):
        # The end of libpq's first line has the cause, and neither the host nor any row's data.
        cause = str(error).partition("\n")[0].rpartition("failed: ")[2].removeprefix("FATAL:").strip(" .")
        return Unavailable(f"The database is unavailable ({cause}). Try again shortly, or check CLOCHE_DATABASE_URL.")
    return None
