"""Removes the blobs that nothing holds: first their rows, then their bytes."""

from sqlalchemy import bindparam, exists, select, tuple_

from cloche.store.blobs.disk import BlobStorage, name_of, side_by_side
from cloche.store.records.usage import Usage
from cloche.store.sql.database import BATCH, Database
from cloche.store.sql.schema import blobs, discards, documents, holds, locks

PROFILE_KIND = "profile"
"""Documents of this kind describe the blob whose digest is their scope, and go with it."""
COPYING = "copying"
"""The lock that a copy of the store holds. Nothing is collected meanwhile."""

_IS_DOUBTED = blobs.c.doubted == True  # noqa: E712
_ANY_WORK = select(exists().where(_IS_DOUBTED), select(discards).exists())
_LOCK_DOUBTED = select(blobs.c.tenant, blobs.c.sha256).where(_IS_DOUBTED).limit(BATCH).with_for_update(skip_locked=True)
_COPYING = select(locks.c.name).where(locks.c.name == COPYING)
_THESE = _IS_DOUBTED & tuple_(blobs.c.tenant, blobs.c.sha256).in_(bindparam("these", expanding=True))
_IS_HELD = exists().where(holds.c.tenant == blobs.c.tenant, holds.c.sha256 == blobs.c.sha256)
_REMOVE_UNHELD = blobs.delete().where(_THESE, ~_IS_HELD).returning(blobs)
_TRUST = blobs.update().where(_THESE).values(doubted=False)
_REMOVE_PROFILES = documents.delete().where(
    documents.c.kind == PROFILE_KIND, documents.c.tenant == bindparam("of"), documents.c.scope == bindparam("digest")
)


class Collector:
    """With `editions`, no name is used twice, so bytes are removed after the transaction and as late as need be."""

    def __init__(self, database: Database, storage: BlobStorage, usage: Usage, *, editions: bool) -> None:
        self._database, self._storage, self._usage, self._editions = database, storage, usage, editions
        self._discard = database.insert(discards).on_conflict_do_nothing()

    def collect(self) -> None:
        with self._database.read() as connection:
            doubted, discarded = connection.execute(_ANY_WORK).one()
        while doubted and self._judge_some():
            pass
        while (discarded or (doubted and self._editions)) and self._remove_some():
            pass

    def _judge_some(self) -> bool:
        """Whether there may be more."""
        with self._database.write() as connection:
            batch = [tuple(row) for row in connection.execute(_LOCK_DOUBTED)]
            # Asked once the rows are locked: a copy that begins later sees the same holds on them as this does.
            if not batch or connection.scalar(_COPYING):
                return False
            gone = connection.execute(_REMOVE_UNHELD, {"these": batch}).all()
            connection.execute(_TRUST, {"these": batch})
            for row in gone:
                # A profile quotes its file, so it must not outlive it.
                connection.execute(_REMOVE_PROFILES, {"of": row.tenant, "digest": row.sha256})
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
