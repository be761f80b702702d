"""Files that belong to a tenant rather than to a container."""

from typing import Any

from sqlalchemy import Connection, Row, select

from cloche.core.errors import NotFound
from cloche.core.files import Upload
from cloche.core.paging import Page, Window
from cloche.store.blobs.blobs import Blobs
from cloche.store.sql.database import Database
from cloche.store.sql.listing import Listing
from cloche.store.sql.schema import uploads


class UploadRecords:
    def __init__(self, database: Database, blobs: Blobs) -> None:
        self._database, self._blobs = database, blobs
        self._listing = Listing(database, uploads)

    def add(self, connection: Connection, tenant: str, upload: Upload) -> None:
        connection.execute(uploads.insert(), vars(upload) | {"tenant": tenant})
        self._blobs.hold(connection, tenant, [(upload.id, upload.sha256)])

    def get(self, tenant: str, upload_id: str, connection: Connection | None = None) -> Upload:
        """With a transaction's connection, the upload cannot be deleted before that ends."""
        query = select(uploads).where(uploads.c.id == upload_id, uploads.c.tenant == tenant)
        if connection:
            row = connection.execute(query.with_for_update(read=True)).first()
        else:
            with self._database.read() as reader:
                row = reader.execute(query).first()
        if row is None:
            raise _no_such_upload(upload_id)
        return _upload(row)

    def list(self, tenant: str, window: Window, purpose: str | None = None) -> Page[Upload]:
        only = [] if purpose is None else [uploads.c.purpose == purpose]
        return self._listing.page(tenant, window, _upload, only=only)

    def delete(self, tenant: str, upload_id: str) -> None:
        with self._database.write() as connection:
            named = (uploads.c.id == upload_id, uploads.c.tenant == tenant)
            if not connection.execute(uploads.delete().where(*named)).rowcount:
                raise _no_such_upload(upload_id)
            self._blobs.release(connection, [upload_id])


def _no_such_upload(upload_id: str) -> NotFound:
    return NotFound(f"There is no file {upload_id[:80]!r}. Upload it again.", param="file_id")


def _upload(row: Row[Any]) -> Upload:
    return Upload(**{name: getattr(row, name) for name in Upload.__dataclass_fields__})
