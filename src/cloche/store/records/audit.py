"""The audit log: each tenant's verdicts in order. Entries outlive the containers that they speak of."""

from collections.abc import Callable

import msgspec
from sqlalchemy import select

from cloche.core.audit import AuditEntry, AuditEvent
from cloche.core.paging import Page, Window
from cloche.store.records.documents import Documents
from cloche.store.sql.database import BATCH, Database
from cloche.store.sql.schema import documents

RECEIPT_KIND = "receipt"
_KIND = "audit"
_DAY_S = 86_400


class Audit:
    """`listeners` hear of each entry that this process records."""

    def __init__(self, database: Database, records: Documents, retention_days: float) -> None:
        self._database, self._documents = database, records
        self._retention_s = retention_days * _DAY_S
        self.listeners: list[Callable[[AuditEntry], None]] = []

    def record(self, tenant: str, entry: AuditEntry) -> None:
        self._documents.put(tenant, _KIND, entry.id, msgspec.to_builtins(entry), scope=entry.event.value)
        for listener in self.listeners:
            listener(entry)

    def list(self, tenant: str, window: Window, event: AuditEvent | None = None) -> Page[AuditEntry]:
        page = self._documents.list(tenant, _KIND, window, scope=event.value if event else None)
        return Page([msgspec.convert(body, AuditEntry) for body in page.items], page.has_more)

    def expire(self, now: float) -> bool:
        """Delete a batch of old entries, and of old receipts that have no container. Whether there may be more."""
        c = documents.c
        old = (c.kind.in_((_KIND, RECEIPT_KIND)), c.container_id.is_(None), c.created_at < now - self._retention_s)
        with self._database.read() as connection:
            expired = connection.scalars(select(c.seq).where(*old).limit(BATCH)).all()
        if expired:
            with self._database.write() as connection:
                connection.execute(documents.delete().where(c.seq.in_(expired), *old))
        return len(expired) == BATCH
