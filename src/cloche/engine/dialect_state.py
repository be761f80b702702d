"""What a dialect knows of a container beyond what cloche does: one record, which is deleted with it."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, Generic, Protocol, TypeVar

import msgspec

from cloche.core.errors import NotFound
from cloche.core.paging import Page, Window
from cloche.engine.engine import Engine


class About(Protocol):
    @property
    def id(self) -> str:
        """The container's."""

    @property
    def ends_at(self) -> float | None:
        """When the container is to be deleted, even if it is in use."""


T = TypeVar("T", bound=About)


def of_all_tenants(engine: Engine, kind: str, record: type[T], least_scope: str, limit: int) -> list[T]:
    """For finding out who is calling. Nothing in them may reach the caller before that is known."""
    return [msgspec.convert(each, record) for each in engine._store.documents.of_all_tenants(kind, least_scope, limit)]


class DialectState(Generic[T]):
    """One tenant's records of one kind."""

    def __init__(self, engine: Engine, tenant: str, kind: str, record: type[T]) -> None:
        self.containers, self.tenant = engine.containers, tenant
        self._store, self._kind, self._record = engine._store, kind, record

    def add(self, record: T) -> T:
        """A container that has one keeps it, as when a request is repeated."""
        return self.find(record.id) or self._put(record)

    def find(self, container_id: str) -> T | None:
        with suppress(NotFound):
            return self.get(container_id)
        return None

    def get(self, container_id: str) -> T:
        self.containers.get(self.tenant, container_id)  # which knows whether it has ended
        return self._read(self._store.documents.get(self.tenant, self._kind, container_id))

    def scope_of(self, record: T) -> str:
        """What a record can be listed by."""
        return ""

    def ids(self, window: Window, scope: str | None = None) -> Page[str]:
        page = self._store.documents.list(self.tenant, self._kind, window, scope=scope)
        return Page([document["id"] for document in page.items], page.has_more)

    def newest_own(self, scope: str) -> str | None:
        """Its id. Unlike `ids`, it leaves out other users' records even for an administrator."""
        return self._store.documents.newest_own(self.tenant, self._kind, scope)

    def change(self, container_id: str, change: Callable[[T], T]) -> T:
        self.get(container_id)
        with self._store.database.write() as connection:
            self._store.containers.locked(connection, self.tenant, container_id)
            return self._put(change(self._read(self._store.documents.get(self.tenant, self._kind, container_id))))

    def _put(self, record: T) -> T:
        with self._store.database.write():
            self._store.containers.end_at(self.tenant, record.id, record.ends_at)
            body, scope = msgspec.to_builtins(record), self.scope_of(record)
            self._store.documents.put(self.tenant, self._kind, record.id, body, scope=scope, container_id=record.id)
        return record

    def _read(self, document: dict[str, Any] | None) -> T:
        if document is None:
            raise NotFound("That container was made through another API. Use that one.")
        return msgspec.convert(document, self._record)
