"""JSON documents, for whatever needs no table of its own.

One that is about a container belongs to that container's user. The ids of the rest are apart for each user.
"""

import time
from collections.abc import Callable, Sequence
from typing import Any

from sqlalchemy import ColumnElement, select
from sqlalchemy.exc import IntegrityError

from cloche.core.actors import Actor
from cloche.core.paging import Page, Window
from cloche.store import access
from cloche.store.records.containers import no_such_container
from cloche.store.sql import codec
from cloche.store.sql.database import Database
from cloche.store.sql.listing import Listing
from cloche.store.sql.schema import containers, documents

Document = dict[str, Any]
_KEY = ["tenant", "kind", "id", "user"]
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
        put = self._put
        if container_id:
            named = (containers.c.id == container_id, access.listed(containers, tenant))
            put = put.values(user=select(containers.c.user).where(*named).scalar_subquery())
            del row["user"]
        try:
            with self._database.write() as connection:
                connection.execute(put, row)
        except IntegrityError:
            raise no_such_container(container_id or "") from None

    def get(self, tenant: str, kind: str, id: str) -> Document | None:
        return self._read(_named(tenant, kind, id))

    def get_anyones(self, tenant: str, kind: str, id: str) -> Document | None:
        """For an id that cloche chose, and so no two users have: the document, if the actor may see it."""
        return self._read(access.visible(documents, tenant) & (documents.c.kind == kind) & (documents.c.id == id))

    def acting_on(self, tenant: str, kind: str, id: str) -> Actor:
        """For such an id too: the actor, on behalf of the user whose document it is."""
        query = select(documents.c.user).where(
            access.listed(documents, tenant), documents.c.kind == kind, documents.c.id == id
        )
        with self._database.read() as connection:
            user = connection.scalar(query)
        return Actor.of(tenant) if user is None else Actor.of(tenant).but(on_behalf_of=user or None)

    def _read(self, which: ColumnElement[bool]) -> Document | None:
        with self._database.read() as connection:
            body = connection.scalar(select(documents.c.body).where(which))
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

    def list(
        self, tenant: str, kind: str, window: Window, *, scope: str | None = None, anyones: bool = False
    ) -> Page[Document]:
        within = [documents.c.kind == kind, *([] if scope is None else [documents.c.scope == scope])]
        within += [] if anyones else [_at_hand(tenant)]
        return self._listing.page(tenant, window, lambda row: codec.decode(row.body, dict), within)

    def newest_own(self, tenant: str, kind: str, scope: str) -> str | None:
        """Its id. For a scope that is a name which a user chose, and so must never lead to another user's."""
        within = (access.own(documents, tenant), documents.c.kind == kind, documents.c.scope == scope)
        query = select(documents.c.id).where(*within).order_by(documents.c.seq.desc()).limit(1)
        with self._database.read() as connection:
            newest: str | None = connection.scalar(query)
        return newest

    def of_all_tenants(self, kind: str, least_scope: str, limit: int) -> Sequence[Document]:
        """The newest whose scope sorts at or after that one. For a request that names no tenant."""
        query = select(documents.c.body).where(documents.c.kind == kind, documents.c.scope >= least_scope)
        with self._database.read() as connection:
            bodies = connection.scalars(query.order_by(documents.c.seq.desc()).limit(limit))
            return [codec.decode(body, dict) for body in bodies]

    def delete(self, tenant: str, kind: str, id: str) -> bool:
        """False when there was none."""
        with self._database.write() as connection:
            return bool(connection.execute(documents.delete().where(_named(tenant, kind, id))).rowcount)

    def delete_scope(self, tenant: str, kind: str, scope: str) -> None:
        within = (_at_hand(tenant), documents.c.kind == kind, documents.c.scope == scope)
        with self._database.write() as connection:
            connection.execute(documents.delete().where(*within))


def _at_hand(tenant: str) -> ColumnElement[bool]:
    return access.listed(documents, tenant) & (access.own(documents, tenant) | documents.c.container_id.is_not(None))


def _named(tenant: str, kind: str, id: str) -> ColumnElement[bool]:
    return _at_hand(tenant) & (documents.c.kind == kind) & (documents.c.id == id)


def _row(tenant: str, kind: str, id: str, scope: str, container_id: str | None, body: bytes) -> dict[str, object]:
    place = access.stamp(tenant) | {"kind": kind, "id": id, "scope": scope, "container_id": container_id}
    return place | {"body": body, "created_at": time.time()}
