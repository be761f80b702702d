"""Uploads that arrive in several requests. Their parts are blobs, so any process can take the next one."""

import hashlib
import os
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from typing import BinaryIO

from cloche.core.actors import Actor
from cloche.core.errors import InvalidInput, NotFound, Overloaded, TooLarge
from cloche.core.ids import new_id
from cloche.core.paging import Window
from cloche.store.blobs.blobs import Blobs, chunks_of
from cloche.store.records.documents import Document, Documents
from cloche.store.sql.database import Database

LIFETIME_S = 3600
MAX_OPEN_PER_TENANT = 256
MAX_PARTS = 4096
_KIND = "partial_upload"
_ANYONE = ""
"""A part comes with its upload's secret and no key, so the records are kept where no tenant is needed to find one."""


@dataclass(frozen=True, kw_only=True)
class PartialUpload:
    """`id` is the digest of its secret; `parts` are the digests of what has come."""

    id: str
    tenant: str
    user: str | None = None
    name: str
    declared_bytes: int | None
    max_bytes: int
    expires_at: float
    received_bytes: int = 0
    parts: list[str] = field(default_factory=list)

    @property
    def actor(self) -> Actor:
        return Actor(self.tenant, self.user)

    def check_offset(self, offset: int) -> None:
        if offset != self.received_bytes:
            raise InvalidInput(f"This part starts at byte {offset}, but {self.received_bytes} have come. Resume there.")


class PartialUploads:
    def __init__(self, database: Database, documents: Documents, blobs: Blobs) -> None:
        self._database, self._documents, self._blobs = database, documents, blobs

    def begin(self, tenant: str, name: str, declared_bytes: int | None, max_bytes: int) -> str:
        """The secret, which is all that the sender of a part needs."""
        if self._documents.list(_ANYONE, _KIND, Window(limit=MAX_OPEN_PER_TENANT - 1), scope=tenant).has_more:
            raise Overloaded(f"This tenant has {MAX_OPEN_PER_TENANT} unfinished uploads. Finish or cancel some.")
        secret, expires_at = new_id(""), time.time() + LIFETIME_S
        upload = PartialUpload(
            id=_digest(secret),
            tenant=str(tenant),
            user=Actor.of(tenant).user,
            name=name,
            declared_bytes=declared_bytes,
            max_bytes=max_bytes,
            expires_at=expires_at,
        )
        self._documents.put(_ANYONE, _KIND, upload.id, asdict(upload), scope=tenant)
        return secret

    def get(self, secret: str) -> PartialUpload:
        return _live(self._documents.get(_ANYONE, _KIND, _digest(secret)))

    def append(self, upload: PartialUpload, content: BinaryIO) -> None:
        if len(upload.parts) >= MAX_PARTS:
            raise TooLarge(f"An upload may have {MAX_PARTS:,} parts. Send larger ones.")
        with self._blobs.staging(upload.tenant) as staging:
            blob = staging.add(content, upload.max_bytes - upload.received_bytes)

            def longer(document: Document | None) -> Document:
                now = _live(document)
                now.check_offset(upload.received_bytes)
                return asdict(
                    replace(now, received_bytes=now.received_bytes + blob.size, parts=[*now.parts, blob.sha256])
                )

            with staging.commit() as connection:
                self._documents.update(_ANYONE, _KIND, upload.id, longer)
                self._blobs.hold(connection, upload.tenant, [(upload.id, blob.sha256)])

    def chunks(self, upload: PartialUpload, last: BinaryIO) -> Iterator[bytes]:
        """The whole file. Its last part need not be stored."""
        size = upload.received_bytes + last.seek(0, os.SEEK_END)
        last.seek(0)
        if upload.declared_bytes not in (None, size):
            raise InvalidInput(
                f"The upload has {size} bytes, but {upload.declared_bytes} were declared. Send it again."
            )
        for sha256 in upload.parts:
            with self._blobs.open(upload.tenant, sha256) as part:
                yield from chunks_of(part)
        yield from chunks_of(last)

    def discard(self, upload: PartialUpload) -> None:
        with self._database.write() as connection:
            self._documents.delete(_ANYONE, _KIND, upload.id)
            self._blobs.release(connection, [upload.id])
        self._blobs.collect(upload.tenant)

    def expire(self, now: float) -> None:
        """Discard a batch of those that were abandoned."""
        for document in self._documents.list(_ANYONE, _KIND, Window(limit=MAX_OPEN_PER_TENANT, order="asc")).items:
            if document["expires_at"] < now:
                self.discard(PartialUpload(**document))


def _live(document: Document | None) -> PartialUpload:
    if document is None or document["expires_at"] < time.time():
        raise NotFound("There is no such upload in progress: it ended, or is over an hour old. Start it again.")
    return PartialUpload(**document)


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
