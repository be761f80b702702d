"""Named locks that one thread holds at a time among all the processes that share a store. They end with their owner."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import Connection, select

from cloche.core.cancellation import Cancellation
from cloche.core.errors import ClocheError
from cloche.core.ids import new_id
from cloche.store.processes.owners import Owners
from cloche.store.sql.database import Database
from cloche.store.sql.schema import locks

_POLL_S = 0.1
_RETRY_S = 1


class SharedLocks:
    def __init__(self, database: Database, owners: Owners) -> None:
        self._database, self._owners = database, owners
        self._closed = threading.Event()

    @contextmanager
    def taking(self, name: str, cancellation: Cancellation) -> Iterator[None]:
        """Cancellation ends the wait, and the block then runs without the lock."""
        ticket = new_id("")
        try:
            while not self._take(name, ticket) and not cancellation.wait(_POLL_S):
                pass
            yield
        finally:
            if not self._leave(name, ticket):
                threading.Thread(target=self._insist, args=(name, ticket), name="cloche-lock", daemon=True).start()

    def _take(self, name: str, ticket: str) -> bool:
        take = self._database.insert(locks).on_conflict_do_nothing().returning(locks.c.name)
        with self._database.write(synced=False) as connection:
            holder = connection.scalar(select(locks.c.owner).where(locks.c.name == name))
            if holder and not self._owners.is_alive(holder):
                self.release_all(connection, holder)
            return connection.scalar(take, {"name": name, "owner": self._owners.id, "ticket": ticket}) is not None

    def _leave(self, name: str, ticket: str) -> bool:
        with suppress(ClocheError):
            with self._database.write(synced=False) as connection:
                connection.execute(locks.delete().where(locks.c.name == name, locks.c.ticket == ticket))
            return True
        return False

    def _insist(self, name: str, ticket: str) -> None:
        while not self._closed.wait(_RETRY_S) and not self._leave(name, ticket):
            pass

    def release_all(self, connection: Connection, owner: str) -> None:
        connection.execute(locks.delete().where(locks.c.owner == owner))

    def close(self) -> None:
        self._closed.set()
