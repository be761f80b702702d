"""Which of the processes that share a PostgreSQL database are alive: each renews a lease on the database's clock.

An owner is alive exactly as long as its row exists. A row that has expired is deleted by whoever notices, in the
transaction that raises the fence of each of its containers. So no local clock decides anything, and an owner that
finds its row gone knows that it can no longer write. It carries on under a new id, owning nothing.
"""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sqlalchemy import Double, Row, bindparam, cast, column, func, select, table, text

from cloche.core.errors import ClocheError
from cloche.core.ids import new_id
from cloche.store.processes.owners import LocalOwners
from cloche.store.sql import codec, migrate
from cloche.store.sql.postgres import Postgres
from cloche.store.sql.schema import leases

log = logging.getLogger(__name__)

_BEATS_PER_LEASE = 10
_NOW = cast(func.extract("epoch", func.clock_timestamp()), Double)
_STARTED = cast(func.extract("epoch", func.pg_postmaster_start_time()), Double)
_TERM = bindparam("term_s", type_=Double)
# Nobody could renew while the database was down, so after its start everyone gets a whole term.
_EXPIRED = (leases.c.expires_at < _NOW) & (_STARTED + _TERM < _NOW)
_RENEW = leases.update().where(leases.c.owner == bindparam("me")).values(expires_at=_NOW + _TERM)
_MEMBERS = select(leases.c.owner, leases.c.door, leases.c.report, _EXPIRED.label("expired"))
_SESSIONS = table("pg_stat_activity", column("pid"), column("application_name"))


@dataclass(frozen=True)
class Contact:
    """How to call a node. `certificate` proves the node to a caller, and `token` the caller to the node."""

    host: str
    port: int
    certificate: str
    token: str = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class Report:
    """What a node last said of itself. `busy` is cells for each CPU; `requests_per_s` is by tenant."""

    spare_bytes: int = 0
    busy: float = 0
    draining: bool = False
    requests_per_s: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Member:
    """A process with a lease. Only a server has a `contact`, because a command takes no calls."""

    id: str
    contact: Contact | None
    report: Report


class Leases:
    """`let_go` frees what an owner held, within the caller's transaction."""

    def __init__(self, database: Postgres, folder: Path, term_s: float, let_go: Callable[[str], None]) -> None:
        self._database, self._term_s, self._let_go = database, term_s, let_go
        self._local = LocalOwners(folder)
        self.scratch = self._local.scratch
        self.others: dict[str, Member] = {}
        """As of the last renewal."""
        self.on_lapse: Callable[[], None] = lambda: None
        self._contact: Contact | None = None
        self._report: Callable[[], Report] = Report
        self._expired: list[str] = []
        self._lock = threading.Lock()
        self._stop = threading.Event()
        self._threads: list[threading.Thread] = []
        self._renewed_at = self._patient_until = time.monotonic()
        try:
            self._enrol()
        except BaseException:
            self._local.close()
            raise

    def start(self) -> None:
        self.renew()
        self.reap()
        # Reaping can wait for locks, and a renewal must never wait.
        for job in (self.renew, self.reap):
            self._threads.append(threading.Thread(target=self._repeat, args=(job,), name="cloche-lease", daemon=True))
            self._threads[-1].start()

    def _repeat(self, job: Callable[[], None]) -> None:
        while not self._stop.wait(self._term_s / _BEATS_PER_LEASE):
            try:
                job()
            except ClocheError as error:
                log.warning("Lease: %s", error)
            except Exception:
                log.exception("Keeping the lease failed")

    def _enrol(self) -> None:
        owner = new_id("owner_")
        with self._database.urgently() as connection:
            row = {"owner": owner, "term_s": self._term_s, **self._news()}
            connection.execute(leases.insert().values(expires_at=_NOW + _TERM), row)
        self.id = self._database.writer = owner

    def _news(self) -> dict[str, bytes]:
        return {"door": codec.encode(self._contact), "report": codec.encode(self._report())}

    def advertise(self, contact: Contact, report: Callable[[], Report]) -> None:
        self._contact, self._report = contact, report
        self.renew()

    def renew(self) -> None:
        with self._lock:
            with self._database.urgently() as connection:
                # Once a newer version has migrated the database, the lease lapses and the containers go to its nodes.
                self._database.stamp.check(connection.scalar(text(migrate.READ_REVISION)))
                held = connection.execute(_RENEW, {"me": self.id, "term_s": self._term_s, **self._news()}).rowcount
                rows = connection.execute(_MEMBERS.where(leases.c.owner != self.id), {"term_s": self._term_s}).all()
            if not self.is_in_touch():
                # What kept this process from the database may have kept the others too. Give them time to come back.
                self._patient_until = time.monotonic() + self._term_s / 2
            self._renewed_at = time.monotonic()
            self.others = {row.owner: _member(row) for row in rows}
            self._expired = [row.owner for row in rows if row.expired]
            if not held:
                log.warning("The lease lapsed, so this process's containers are now for others to take.")
                self._enrol()
                self.on_lapse()

    def is_in_touch(self) -> bool:
        return time.monotonic() - self._renewed_at < self._term_s / 2

    def reap(self) -> None:
        """Revoke the leases that had expired at the last renewal, unless they have been renewed since."""
        if time.monotonic() < self._patient_until or not self.is_in_touch():
            return
        for owner in self._expired:
            gone, term = (leases.c.owner == owner) & _EXPIRED, {"term_s": self._term_s}
            # A process that was paused in a transaction still holds its locks. Ending it needs the same user.
            with suppress(ClocheError), self._database.urgently() as connection:
                stuck = _SESSIONS.c.application_name.in_(select(leases.c.owner).where(gone))
                connection.execute(select(func.pg_terminate_backend(_SESSIONS.c.pid)).where(stuck), term)
            with self._database.write() as connection:
                if connection.execute(leases.delete().where(gone), term).rowcount:
                    self._let_go(owner)
                    self.others = {name: member for name, member in self.others.items() if name != owner}

    def member(self, owner: str) -> Member | None:
        """A node's contact never changes, so the database is read only for a process with no known contact."""
        if (known := self.others.get(owner)) and known.contact:
            return known
        with self._database.read() as connection:
            row = connection.execute(_MEMBERS.where(leases.c.owner == owner), {"term_s": self._term_s}).first()
        return _member(row) if row else None

    def is_alive(self, owner: str) -> bool:
        return owner == self.id or self.member(owner) is not None

    def dead(self) -> list[str]:
        """Only the folders that processes on this machine left: `reap` sees to the rest."""
        return self._local.dead()

    def forget(self, owner: str) -> None:
        self._local.forget(self._local.id if owner == self.id else owner)
        if owner == self.id:
            with self._database.write() as connection:
                connection.execute(leases.delete().where(leases.c.owner == owner))

    def close(self) -> None:
        self._stop.set()
        for thread in self._threads:
            thread.join()
        self._local.close()


def _member(row: Row[Any, Any, Any, bool]) -> Member:
    contact = None if row.door == b"null" else codec.decode(row.door, Contact)
    return Member(row.owner, contact, codec.decode(row.report, Report))
