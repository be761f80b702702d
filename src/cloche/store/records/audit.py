"""The audit log: each tenant's verdicts in order. Entries outlive the containers that they speak of."""

from collections.abc import Callable

import msgspec

from cloche.core.audit import AuditEntry, AuditEvent
from cloche.core.paging import Page, Window
from cloche.core.retention import DAY_S
from cloche.store.records.documents import Documents

RECEIPT_KIND = "receipt"
AUDIT_KIND = "audit"


class Audit:
    """`listeners` hear of each entry that this process records."""

    def __init__(self, documents: Documents, retention_days: float) -> None:
        self._documents = documents
        self._retention_s = retention_days * DAY_S
        self.listeners: list[Callable[[AuditEntry], None]] = []

    def record(self, tenant: str, entry: AuditEntry) -> None:
        body, expires_at = msgspec.to_builtins(entry), entry.created_at + self._retention_s
        self._documents.put(tenant, AUDIT_KIND, entry.id, body, scope=entry.event.value, expires_at=expires_at)
        for listener in self.listeners:
            listener(entry)

    def list(self, tenant: str, window: Window, event: AuditEvent | None = None) -> Page[AuditEntry]:
        page = self._documents.list(tenant, AUDIT_KIND, window, scope=event.value if event else None)
        return Page([msgspec.convert(body, AuditEntry) for body in page.items], page.has_more)
