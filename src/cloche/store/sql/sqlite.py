"""The default database: one SQLite file in write-ahead mode, shared by every process with the same home.

Before 3.51.3, SQLite can lose commits when one connection checkpoints while another writes (its "WAL-reset bug").
Its own locks do not prevent that: a commit checkpoints after it has let go of the write lock, and a truncating
checkpoint that cannot get that lock goes on without it. So each process has one connection that may write, and it
writes or checkpoints only while it holds a lock on `writing.lock`.
"""

import fcntl
import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import cast

from sqlalchemy import URL, Connection, QueuePool, Table, UpdateBase, create_engine
from sqlalchemy.dialects.sqlite import Insert, insert
from sqlalchemy.exc import DBAPIError

from cloche.core.errors import ClocheError, StorageFull, Unavailable
from cloche.core.sizes import MIB
from cloche.core.syncing import sync, sync_way_to
from cloche.store.blobs.space import disk_full, spare_bytes
from cloche.store.sql import migrate
from cloche.store.sql.database import Values

# Transactions take about a millisecond, so a longer wait means that another process is stuck.
_BUSY_TIMEOUT_MS = 20_000
_POLL_S = 0.001
# Writers wait while the log is emptied. `maintain` does it at the first size, and a commit only at the second.
_LOG_BYTES, _MAX_LOG_PAGES = 4 * MIB, 16_000
_AHEAD_BYTES, _PAGE_BYTES = MIB // 2, 4096
# What the pages of an ordinary execution's commit come to.
_RECORD_BYTES = MIB // 8
# The first that has RETURNING.
_MIN_VERSION = (3, 35)


class Sqlite:
    def __init__(self, path: Path, *, survive_power_loss: bool) -> None:
        if sqlite3.sqlite_version_info < _MIN_VERSION:
            raise Unavailable(
                f"This Python has SQLite {sqlite3.sqlite_version}, and cloche needs 3.35 or newer. Install cloche on "
                "a Python that brings its own, as `uv python install` does, or set CLOCHE_DATABASE_URL."
            )
        self._path, self._log = path, Path(f"{path}-wal")
        self._stamp, self._migrating = migrate.Stamp(str(path)), False
        self._survive_power_loss = survive_power_loss
        self.engine = create_engine(
            URL.create("sqlite", database=str(path)),
            creator=self._connect,
            poolclass=QueuePool,
            pool_size=8,
            max_overflow=-1,
            hide_parameters=True,
        )
        # Threads wait here, not in SQLite, which sleeps for milliseconds between its tries.
        self._lock = threading.RLock()
        self._writing = False
        with ExitStack() as opened, self._explained():
            opened.callback(self.engine.dispose)
            self._lock_file = opened.enter_context(path.with_name("writing.lock").open("a"))
            self._writer = opened.enter_context(self.engine.connect())
            self._driver = cast(sqlite3.Connection, self._writer.connection.driver_connection)
            self._driver.execute("PRAGMA query_only=OFF")
            self._prepare()
            self._opened = opened.pop_all()

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self._path, timeout=_BUSY_TIMEOUT_MS / 1000, isolation_level=None, check_same_thread=False
        )
        connection.executescript(
            "PRAGMA query_only=ON; PRAGMA synchronous=NORMAL; PRAGMA foreign_keys=ON; PRAGMA secure_delete=ON;"
            f"PRAGMA wal_autocheckpoint={_MAX_LOG_PAGES}"
        )
        return connection

    def _prepare(self) -> None:
        # Changing the journal mode does not wait for other connections, so first starts take turns.
        with open(self._path.with_suffix(".lock"), "a") as turn:
            fcntl.flock(turn, fcntl.LOCK_EX)
            due = self._stamp.is_due(self._writer)
            self._writer.rollback()
            self._keep_private()
            self._driver.execute("PRAGMA journal_mode=WAL").fetchall()
            if due:
                if self._survive_power_loss:
                    sync_way_to(self._path.parent)
                self._migrate()
            elif self._survive_power_loss:
                # A process that was killed in a commit left it readable but not synced. Blobs go on its word.
                with suppress(FileNotFoundError):
                    sync(self._log)

    def _keep_private(self) -> None:
        """It holds the key that signs receipts, and a copied home may have lost its modes. New logs take the file's."""
        for path in (self._path, self._log, f"{self._path}-shm"):
            with suppress(OSError):
                if os.stat(path).st_mode & 0o077:
                    os.chmod(path, 0o600)

    def _migrate(self) -> None:
        # To alter a table, Alembic drops it and makes it anew. With foreign keys on, every row that refers to it goes.
        self._driver.execute("PRAGMA foreign_keys=OFF")
        self._migrating = True
        with self.write() as connection:
            migrate.bring_up_to_date(connection)
            if orphan := self._driver.execute("PRAGMA foreign_key_check").fetchone():
                raise Unavailable(
                    f"Upgrading {self._path} would leave rows of {orphan[0]} without their {orphan[2]}, so it was not "
                    "upgraded. Use the earlier version of cloche, and report this."
                )
        self._migrating = False
        self._driver.execute("PRAGMA foreign_keys=ON")

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with self._explained(), self.engine.connect() as connection:
            yield connection

    @contextmanager
    def read_as_of_now(self) -> Iterator[Connection]:
        with self.read() as connection:
            connection.exec_driver_sql("BEGIN")
            yield connection

    @contextmanager
    def write(self, *, synced: bool = True) -> Iterator[Connection]:
        with self._lock:
            if self._writing:
                yield self._writer
                return
            with self._alone():
                self._writing = True
                try:
                    with self._explained(), self._writer.begin():
                        level = "FULL" if synced and self._survive_power_loss else "NORMAL"
                        self._driver.execute(f"PRAGMA synchronous={level}")
                        self._driver.execute("BEGIN IMMEDIATE")
                        if not self._migrating:
                            self._stamp.check(self._driver.execute(migrate.READ_REVISION).fetchall()[0][0])
                        yield self._writer
                finally:
                    self._writing = False
                    if self._driver.in_transaction:
                        self._driver.rollback()

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """No other process writes or checkpoints meanwhile. Call it with the lock that keeps out other threads."""
        if self._writer.closed:
            raise Unavailable("cloche is stopping. Try again when it is back.")
        deadline_s = time.monotonic() + _BUSY_TIMEOUT_MS / 1000
        try:
            while not self._try_file_lock():
                if time.monotonic() > deadline_s:
                    raise self._locked()
                time.sleep(_POLL_S)
            yield
        finally:
            fcntl.flock(self._lock_file, fcntl.LOCK_UN)

    def _try_file_lock(self) -> bool:
        with suppress(BlockingIOError):
            fcntl.flock(self._lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        return False

    def _locked(self) -> Unavailable:
        return Unavailable(f"Another process has kept {self._path} locked for too long. Try again, or stop it.")

    def give_way(self) -> None:
        with self._lock:
            if self._writing:  # the caller's own transaction, which this work has joined
                return
        # Neither lock is fair, so a writer that came straight back would get both again.
        time.sleep(2 * _POLL_S)
        self.maintain()  # often, so that each emptying of the log is short
        time.sleep(2 * _POLL_S)

    def last(self, connection: Connection, statement: UpdateBase, rows: Sequence[Values]) -> None:
        connection.execute(statement, rows)

    def insert(self, table: Table) -> Insert:
        return insert(table)

    def scrub(self) -> bool:
        with self._lock, self._alone(), self._explained():
            self._driver.execute("PRAGMA busy_timeout=20").fetchall()
            try:
                busy = self._driver.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
            finally:
                self._driver.execute(f"PRAGMA busy_timeout={_BUSY_TIMEOUT_MS}").fetchall()
            if not busy and self._survive_power_loss:
                sync(self._log)  # or a power cut could give the log its old bytes back
        return not busy

    def check_writable(self) -> None:
        self._stamp.check_last_seen()
        if spare_bytes(self._path.parent, reserve_bytes=_RECORD_BYTES) < 0:
            raise disk_full(self._path.parent)

    def maintain(self) -> None:
        with suppress(FileNotFoundError):
            log_bytes = os.stat(self._log).st_size
            # On a disk that is nearly full, the log must not eat what is kept for the database.
            is_cramped = spare_bytes(self._path.parent) < _LOG_BYTES
            if log_bytes > (_LOG_BYTES // 32 if is_cramped else _LOG_BYTES):
                self.scrub()
            elif self._survive_power_loss and not is_cramped:
                self._lengthen_log(log_bytes)

    def _lengthen_log(self, log_bytes: int) -> None:
        """Keeps zeros ahead of the commits: one that makes the file grow has to sync its new length too.

        SQLite reads a log up to its first invalid frame. Appending overwrites nothing, so this needs no lock.
        """
        with suppress(OSError), open(os.open(self._log, os.O_RDWR | os.O_APPEND), "r+b", buffering=0) as log:
            # Any stretch of frames that is longer than a page holds a header, which is never all zeros.
            if log_bytes < _AHEAD_BYTES or any(os.pread(log.fileno(), 2 * _PAGE_BYTES, log_bytes - _AHEAD_BYTES)):
                log.write(bytes(_AHEAD_BYTES))
                os.fdatasync(log.fileno())

    def close(self) -> None:
        with self._lock:
            self._opened.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (DBAPIError, sqlite3.Error) as error:
            explanation = self._explain(error.orig if isinstance(error, DBAPIError) else error)
            if explanation is None:
                raise
            raise explanation from error

    def _explain(self, error: BaseException | None) -> ClocheError | None:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        unwritable = code in (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY)
        if code == sqlite3.SQLITE_FULL or (unwritable and spare_bytes(self._path.parent) <= 0):
            return disk_full(self._path.parent)
        if code == sqlite3.SQLITE_TOOBIG:
            return StorageFull("A record is larger than SQLite can hold. Write large output to a file instead.")
        if code == sqlite3.SQLITE_BUSY:
            return self._locked()
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return Unavailable(f"{self._path} is damaged ({error}). Restore a backup, or set another CLOCHE_HOME.")
        if unwritable:
            return Unavailable(f"Cannot write {self._path} ({error}). Check its disk, its owner and CLOCHE_HOME.")
        return None
