"""Content-addressed bytes. A blob lives while a row in `holds` names it, and is collected when none is left.

Bytes reach the storage only after a hold on them is committed, and leave it only when a transaction has found none.
So no crash strands bytes without a row, and no collection takes a blob that another process is storing.

With PostgreSQL or S3 a removal can arrive late, from a paused node or a slow network, when the same bytes have been
stored again. So there each new row gets a random edition, which ends the blob's name on the storage.
"""

import hashlib
import io
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from sqlalchemy import ColumnElement, Connection, Select, bindparam, select

from cloche.core.errors import ClocheError, NotFound, QuotaExceeded, TooLarge
from cloche.core.ids import new_id
from cloche.core.settings import Settings
from cloche.core.sizes import MIB, format_size
from cloche.store.blobs.checked import Checked, damaged, reading
from cloche.store.blobs.collection import Collector
from cloche.store.blobs.disk import BlobStorage, name_of, side_by_side
from cloche.store.blobs.space import disk_full, spare_bytes, writing_to
from cloche.store.processes.owners import Owners
from cloche.store.records.usage import Usage
from cloche.store.sql.database import BATCH, Database, batches, paced, unindexed
from cloche.store.sql.schema import blobs, holds

CHUNK_BYTES = MIB
STAGING = "staging_"
"""The prefix of the holder's name while a blob is being staged."""
_ZEROS = bytes(CHUNK_BYTES)
# Up to this size a damaged file is refused with its cause. A larger one's download is broken off before its end.
_CHECKED_AT_ONCE_BYTES = 4 * MIB


@dataclass(frozen=True)
class Blob:
    sha256: str
    size: int


def chunks_of(content: BinaryIO | Iterable[bytes]) -> Iterable[bytes]:
    read = getattr(content, "read", None)
    return iter(lambda: read(CHUNK_BYTES), b"") if read else content


class Blobs:
    def __init__(
        self, settings: Settings, database: Database, storage: BlobStorage, owners: Owners, usage: Usage
    ) -> None:
        self._settings, self._database, self._owners, self._usage = settings, database, owners, usage
        self.storage = storage
        self._hold = database.insert(holds).on_conflict_do_nothing()
        self._enter = database.insert(blobs).on_conflict_do_nothing().returning(blobs)
        self._editions = bool(settings.database_url or settings.blob_url)
        self.collect = Collector(database, storage, usage, editions=self._editions).collect

    def staging(self, tenant: str) -> "Staging":
        return Staging(self, self._database, self._owners, tenant)

    def name(self, tenant: str, sha256: str) -> str:
        """The blob's name on the storage. It stays the same for as long as the blob is held."""
        if not self._editions:
            return sha256
        with self._database.read() as connection:
            return name_of(sha256, connection.scalar(_row_of(tenant, sha256)))

    def open(self, tenant: str, sha256: str) -> BinaryIO:
        """Checked against its hash: a small one now, and a large one as `Checked` says. Raises `Damaged`."""
        with self._database.read() as connection:
            row = connection.execute(_row_of(tenant, sha256)).first()
        with suppress(FileNotFoundError), reading():
            if row:
                stored = self.storage.open(tenant, name_of(sha256, row.edition))
                content = io.BufferedReader(Checked(stored, sha256, row.bytes))
                if row.bytes > _CHECKED_AT_ONCE_BYTES:
                    return content
                with content:
                    return io.BytesIO(content.read())
        raise NotFound("The file's bytes are no longer in the store. Upload it, or make it, again.")

    def verified(self, tenant: str, blob: Blob) -> Iterator[bytes]:
        """The blob's chunks. Raises `Damaged` before the last one, and also for a blob that is missing."""
        try:
            with reading(), self.storage.open(tenant, self.name(tenant, blob.sha256)) as stored:
                yield from chunks_of(io.BufferedReader(Checked(stored, blob.sha256, blob.size)))
        except FileNotFoundError:
            raise damaged(blob.sha256) from None

    def lock(self, connection: Connection, tenant: str, sha256: str) -> bool:
        """Keep a blob from being collected until the transaction ends. False when it is gone already."""
        return connection.scalar(_row_of(tenant, sha256).with_for_update(read=True)) is not None

    def hold(
        self, connection: Connection, tenant: str, wanted: Iterable[tuple[str, str]], keeper: str | None = None
    ) -> None:
        """`wanted` are pairs of holder and digest. Each blob must be staged, or have a hold already."""
        rows = [{"holder": holder, "sha256": sha256, "tenant": tenant, "keeper": keeper} for holder, sha256 in wanted]
        if rows:
            connection.execute(self._hold, rows)

    def release(self, connection: Connection, holders: Sequence[str]) -> None:
        for batch in batches(holders):
            self._release(connection, holds.c.holder.in_(batch))

    def release_kept(self, connection: Connection, keeper: str) -> None:
        self._release(connection, holds.c.keeper == keeper)

    def release_many(self, *, holder: str | None = None, keeper: str | None = None) -> None:
        """All of one holder's or one keeper's, in as many transactions as they need."""
        which = holds.c.holder == holder if holder else holds.c.keeper == keeper
        with self._database.read() as connection:
            # In the order of their digests, each batch changes few of the database's pages.
            rows = connection.execute(
                select(holds.c.holder, holds.c.sha256).where(which).order_by(holds.c.sha256)
            ).all()
        for batch in paced(self._database, rows):
            holders, digests = map(set, zip(*batch, strict=True))
            these = holds.c.sha256.in_(digests) if holder else holds.c.holder.in_(holders)
            with self._database.write() as connection:
                self._release(connection, these & (which if holder else unindexed(which)))

    def _release(self, connection: Connection, which: ColumnElement[bool]) -> None:
        rows = connection.execute(holds.delete().where(which).returning(holds.c.tenant, holds.c.sha256)).all()
        if rows:
            self._database.last(connection, _DOUBT, [{"of": tenant, "digest": sha256} for tenant, sha256 in set(rows)])

    def enter(self, connection: Connection, tenant: str, staged: Sequence[Blob]) -> dict[str, str]:
        """Give rows to new blobs, and count them toward the tenant's quota. Returns their names, by digest."""
        # The update locks the rows that exist, so that no collection takes them before the hold is committed.
        connection.execute(_DOUBT, [{"of": tenant, "digest": blob.sha256} for blob in staged])
        alike = {"tenant": tenant, "doubted": True, "edition": os.urandom(8).hex() if self._editions else ""}
        rows = [alike | {"sha256": blob.sha256, "bytes": blob.size} for blob in staged]
        new = connection.execute(self._enter, rows).all()
        if added := sum(row.bytes for row in new):
            self._usage.grow(connection, tenant, added, at_once=True)
            self.check_quota(tenant, connection)
        return {row.sha256: name_of(row.sha256, row.edition) for row in new}

    def check_quota(self, tenant: str, connection: Connection | None = None) -> None:
        quota = self._settings.policy_of(tenant).max_stored_bytes
        if quota is not None and self._usage.stored_bytes(tenant, connection) > quota:
            raise QuotaExceeded(
                f"The tenant {tenant} may store {format_size(quota)} (CLOCHE_MAX_STORED_BYTES), and this needs more. "
                "Earlier work is kept. Delete containers or files, or raise the quota."
            )

    def room_bytes(self, tenant: str) -> int | None:
        """What the tenant's quota leaves, if it has one."""
        quota = self._settings.policy_of(tenant).max_stored_bytes
        return None if quota is None else quota - self._usage.stored_bytes(tenant)


_DOUBT = (
    blobs.update().where(blobs.c.tenant == bindparam("of"), blobs.c.sha256 == bindparam("digest")).values(doubted=True)
)


def _row_of(tenant: str, sha256: str) -> Select[str, int]:
    return select(blobs.c.edition, blobs.c.bytes).where(blobs.c.tenant == tenant, blobs.c.sha256 == sha256)


class Staging:
    """Bytes on their way in: `add` them, look at them with `open`, then `commit` rows that hold them.

    Use it in a `with`. Whatever no row came to hold is thrown away.
    """

    def __init__(self, store: Blobs, database: Database, owners: Owners, tenant: str) -> None:
        self._blobs, self._database, self._owners, self._tenant = store, database, owners, tenant
        self._spooled: dict[Blob, Path] = {}
        self._pin: str | None = None
        self._pinned = 0

    def __enter__(self) -> "Staging":
        return self

    def __exit__(self, *_: object) -> None:
        for path in self._spooled.values():
            path.unlink(missing_ok=True)
        if self._pin:
            # If this fails too, the pin goes when its owner does.
            with suppress(ClocheError):
                self._blobs.release_many(holder=self._pin)
                self._blobs.collect(self._tenant)

    def add(self, content: BinaryIO | Iterable[bytes], max_bytes: int) -> Blob:
        """Raises `TooLarge` as soon as the content passes `max_bytes`. The content's own errors pass through."""
        path = self._owners.scratch / new_id("")
        try:
            blob = spool(chunks_of(content), path, max_bytes)
        except BaseException:
            path.unlink(missing_ok=True)
            raise
        if self._spooled.setdefault(blob, path) != path:
            path.unlink()
        return blob

    def open(self, blob: Blob) -> BinaryIO:
        path = self._spooled.get(blob)
        return path.open("rb") if path else self._blobs.open(self._tenant, blob.sha256)

    def publish(self) -> None:
        """Move what was added to the storage, where it is safe from collection until this staging ends."""
        if not self._spooled:
            return
        pin, names = self._pin or new_id(STAGING), dict[str, str]()
        for batch in paced(self._database, sorted(self._spooled, key=lambda blob: blob.sha256)):
            with self._database.write() as connection:
                names |= self._blobs.enter(connection, self._tenant, batch)
                self._blobs.hold(connection, self._tenant, [(pin, blob.sha256) for blob in batch], self._owners.id)
            self._pin, self._pinned = pin, self._pinned + len(batch)

        def put(blob: Blob) -> None:
            name = names.get(blob.sha256) or self._blobs.name(self._tenant, blob.sha256)
            self._blobs.storage.put(self._tenant, name, self._spooled[blob])
            self._spooled.pop(blob).unlink(missing_ok=True)

        for batch in batches(list(self._spooled)):
            side_by_side(self._blobs.storage, put, batch)
        self._blobs.storage.settle([self._tenant])

    def discard(self) -> None:
        """Throw away what was added and not yet published."""
        while self._spooled:
            self._spooled.popitem()[1].unlink(missing_ok=True)

    @contextmanager
    def commit(self) -> Iterator[Connection]:
        """Publish, then give the transaction in which to take holds."""
        self.publish()
        are_few = self._pinned <= BATCH  # more are let go when the staging ends, so that this commit stays short
        with self._database.write() as connection:
            yield connection
            if self._pin and are_few:
                self._blobs.release(connection, [self._pin])
        if are_few:
            self._pin, self._pinned = None, 0


def spool(chunks: Iterable[bytes], path: Path, max_bytes: int) -> Blob:
    digest, size, home = hashlib.sha256(), 0, path.parents[2]
    with writing_to(home):
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        for chunk in chunks:
            if size + len(chunk) > max_bytes:
                raise TooLarge(f"The content is larger than {format_size(max_bytes)}.")
            digest.update(chunk)
            if chunk != _ZEROS:  # a hole stays a hole
                _write(descriptor, memoryview(chunk), size, home)
            size += len(chunk)
        with writing_to(home):
            os.ftruncate(descriptor, size)
    finally:
        os.close(descriptor)
    return Blob(digest.hexdigest(), size)


def _write(descriptor: int, chunk: memoryview, offset: int, home: Path) -> None:
    with writing_to(home):
        if spare_bytes(home) < len(chunk):
            raise disk_full(home)
        while chunk:
            written = os.pwrite(descriptor, chunk, offset)
            chunk, offset = chunk[written:], offset + written
