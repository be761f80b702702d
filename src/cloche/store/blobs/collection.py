"""Removes the blobs that nothing holds: first their rows, then their bytes."""

from sqlalchemy import exists, select, tuple_

from cloche.store.blobs.disk import BlobStorage, name_of, side_by_side
from cloche.store.records.usage import Usage
from cloche.store.sql.database import BATCH, Database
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

    def collect(self) -> None:
        with self._database.read() as connection:
            doubted, discarded = connection.execute(
                select(exists().where(_IS_DOUBTED), select(discards).exists())
            ).one()
        while doubted and self._judge_some():
            pass
        while (discarded or (doubted and self._editions)) and self._remove_some():
            pass

    def _judge_some(self) -> bool:
        """Whether there may be more."""
        with self._database.write() as connection:
            doubted = select(blobs.c.tenant, blobs.c.sha256).where(_IS_DOUBTED).limit(BATCH)
            batch = [tuple(row) for row in connection.execute(doubted.with_for_update(skip_locked=True))]
            # Asked once the rows are locked: a copy that begins later sees the same holds on them as this does.
            if not batch or connection.scalar(select(locks.c.name).where(locks.c.name == COPYING)):
                return False
            these = _IS_DOUBTED & tuple_(blobs.c.tenant, blobs.c.sha256).in_(batch)
            gone = connection.execute(blobs.delete().where(these, ~_IS_HELD).returning(blobs)).all()
            connection.execute(blobs.update().where(these).values(doubted=False))
            for row in gone:
                # A profile quotes its file, so it must not outlive it.
                of_it = (documents.c.tenant == row.tenant, documents.c.scope == row.sha256)
                connection.execute(documents.delete().where(documents.c.kind == PROFILE_KIND, *of_it))
                self._usage.grow(connection, row.tenant, -row.bytes)
                name = name_of(row.sha256, row.edition)
                if self._editions:
                    connection.execute(self._discard, {"tenant": row.tenant, "name": name})
                else:
                    self._storage.remove(row.tenant, name)
            # Bytes that a power cut brought back without their row would never be removed.
            self._storage.settle(() if self._editions else (row.tenant for row in gone))
        return len(batch) == BATCH

    def _remove_some(self) -> bool:
        """Whether there may be more."""
        with self._database.read() as connection:
            batch = [tuple(row) for row in connection.execute(select(discards).limit(BATCH))]
        if batch:
            side_by_side(self._storage, lambda place: self._storage.remove(*place), batch)
            self._storage.settle(tenant for tenant, _ in batch)
            with self._database.write() as connection:
                connection.execute(discards.delete().where(tuple_(*discards.c).in_(batch)))
        return len(batch) == BATCH
