"""Removes the blobs that nothing holds: first their rows, then their bytes."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, exists, select, tuple_

from cloche.store.blobs.disk import BlobStorage, name_of, side_by_side
from cloche.store.records.usage import Usage
from cloche.store.sql.database import BATCH, Database, unindexed
from cloche.store.sql.schema import blobs, discards, documents, holds, locks

PROFILE_KIND = "profile"
"""Documents of this kind describe the blob whose digest is their scope, and go with it."""
COPYING = "copying"
"""The lock that a copy of the store holds. Nothing is collected meanwhile."""

_IS_DOUBTED = blobs.c.doubted == True  # noqa: E712
_IS_HELD = exists().where(holds.c.tenant == blobs.c.tenant, holds.c.sha256 == blobs.c.sha256)


class Collector:
    """With `editions`, no name is used twice, so bytes are removed after the transaction and as late as need be."""

    def __init__(self, database: Database, storage: BlobStorage, usage: Usage, *, editions: bool) -> None:
        self._database, self._storage, self._usage, self._editions = database, storage, usage, editions
        self._discard = database.insert(discards).on_conflict_do_nothing()

    def collect(self, tenant: str | None = None) -> None:
        """Remove the blobs that nothing holds. A request names its tenant, so that it waits for no other's."""
        waiting = _IS_DOUBTED if tenant is None else _IS_DOUBTED & unindexed(blobs.c.tenant == tenant)
        discarded = select(discards) if tenant is None else select(discards).where(discards.c.tenant == tenant)
        with self._database.read() as connection:
            doubted, left = connection.execute(select(exists().where(waiting), discarded.exists())).one()
        while doubted and self._judge_some(waiting):
            self._database.give_way()
        while (left or (doubted and self._editions)) and self._remove_some(discarded):
            self._database.give_way()

    def _judge_some(self, waiting: ColumnElement[bool]) -> bool:
        """Whether there may be more."""
        with ExitStack() as kept_open, self._database.write() as connection:
            doubted = select(blobs.c.tenant, blobs.c.sha256).where(waiting).limit(BATCH)
            batch = connection.execute(doubted.with_for_update(skip_locked=True)).all()
            # Asked once the rows are locked: a copy that begins later sees the same holds on them as this does.
            if not batch or connection.scalar(select(locks.c.name).where(locks.c.name == COPYING)):
                return False
            for tenant in {row.tenant for row in batch}:
                digests = [row.sha256 for row in batch if row.tenant == tenant]
                these = (blobs.c.tenant == tenant, blobs.c.sha256.in_(digests))
                gone = connection.execute(blobs.delete().where(*these, ~_IS_HELD).returning(blobs)).all()
                connection.execute(blobs.update().where(*these).values(doubted=False))
                if gone:
                    self._forget(connection, tenant, gone, kept_open)
        return len(batch) == BATCH

    def _forget(self, connection: Connection, tenant: str, gone: Sequence[Row[Any]], kept_open: ExitStack) -> None:
        # A profile quotes its file, so it must not outlive it.
        of_them = (documents.c.tenant == tenant, documents.c.scope.in_([row.sha256 for row in gone]))
        connection.execute(documents.delete().where(documents.c.kind == PROFILE_KIND, *of_them))
        self._usage.grow(connection, tenant, -sum(row.bytes for row in gone))
        if self._editions:
            names = [{"tenant": tenant, "name": name_of(row.sha256, row.edition)} for row in gone]
            connection.execute(self._discard, names)
            return
        for row in gone:
            name = name_of(row.sha256, row.edition)
            # Freeing blocks is slow. Those of an open file are freed when it is closed, after the transaction.
            with suppress(OSError):
                kept_open.enter_context(self._storage.open(tenant, name))
            self._storage.remove(tenant, name)
        # Bytes that a power cut brought back without their row would never be removed.
        self._storage.settle([tenant])

    def _remove_some(self, discarded: Select[Any]) -> bool:
        """Whether there may be more."""
        with self._database.read() as connection:
            batch = [tuple(row) for row in connection.execute(discarded.limit(BATCH))]
        if batch:
            side_by_side(self._storage, lambda place: self._storage.remove(*place), batch)
            self._storage.settle(tenant for tenant, _ in batch)
            with self._database.write() as connection:
                connection.execute(discards.delete().where(tuple_(*discards.c).in_(batch)))
        return len(batch) == BATCH
