"""JSON documents, for whatever needs no table of its own."""

import time
from collections.abc import Callable
from typing import Any

from sqlalchemy import ColumnElement, select
from sqlalchemy.exc import IntegrityError

from cloche.core.paging import Page, Window
from cloche.store.records.containers import no_such_container
from cloche.store.sql import codec
from cloche.store.sql.database import Database
from cloche.store.sql.listing import Listing
from cloche.store.sql.schema import documents

Document = dict[str, Any]
_KEY = ["tenant", "kind", "id"]
_REPLACED = ("scope", "container_id", "body", "expires_at")


class Documents:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._listing = Listing(database, documents)
        insert = database.insert(documents)
        self._put = insert.on_conflict_do_update(
            index_elements=_KEY, set_={name: insert.excluded[name] for name in _REPLACED}
        )
        self._lock = insert.on_conflict_do_update(index_elements=_KEY, set_={"kind": insert.excluded.kind}).returning(
            documents.c.body
        )

    def put(
        self,
        tenant: str,
        kind: str,
        id: str,
        body: Document,
        *,
        scope: str = "",
        container_id: str | None = None,
        expires_at: float | None = None,
    ) -> None:
        """Create or replace. With `container_id`, the document is deleted with that container, which must exist."""
        row = _row(tenant, kind, id, scope, container_id, codec.encode(body)) | {"expires_at": expires_at}
        try:
            with self._database.write() as connection:
                connection.execute(self._put, row)
        except IntegrityError:
            raise no_such_container(container_id or "") from None

    def get(self, tenant: str, kind: str, id: str) -> Document | None:
        with self._database.read() as connection:
            body = connection.scalar(select(documents.c.body).where(_named(tenant, kind, id)))
        return None if body is None else codec.decode(body, dict)

    def update(
        self, tenant: str, kind: str, id: str, change: Callable[[Document | None], Document], *, scope: str = ""
    ) -> Document:
        """Atomic across processes. `change` must be quick; if it raises, nothing changes. `scope` is for a new one."""
        with self._database.write() as connection:
            before = connection.scalar(self._lock, _row(tenant, kind, id, scope, None, b""))
            after = change(codec.decode(before, dict) if before else None)
            connection.execute(documents.update().where(_named(tenant, kind, id)).values(body=codec.encode(after)))
        return after

    def list(self, tenant: str, kind: str, window: Window, *, scope: str | None = None) -> Page[Document]:
        within = [documents.c.kind == kind, *([] if scope is None else [documents.c.scope == scope])]
        return self._listing.page(tenant, window, lambda row: codec.decode(row.body, dict), within)

    def delete(self, tenant: str, kind: str, id: str) -> bool:
        """False when there was none."""
        with self._database.write() as connection:
            return bool(connection.execute(documents.delete().where(_named(tenant, kind, id))).rowcount)

    def delete_scope(self, tenant: str, kind: str, scope: str) -> None:
        within = (documents.c.tenant == tenant, documents.c.kind == kind, documents.c.scope == scope)
        with self._database.write() as connection:
            connection.execute(documents.delete().where(*within))


def _named(tenant: str, kind: str, id: str) -> ColumnElement[bool]:
    return (documents.c.tenant == tenant) & (documents.c.kind == kind) & (documents.c.id == id)


def _row(tenant: str, kind: str, id: str, scope: str, container_id: str | None, body: bytes) -> dict[str, object]:
    place = {"tenant": tenant, "kind": kind, "id": id, "scope": scope, "container_id": container_id}
    return place | {"body": body, "created_at": time.time()}
