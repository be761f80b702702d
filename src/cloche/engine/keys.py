"""API keys. The audit log records each that is made or revoked, whichever way in was used."""

from typing import TYPE_CHECKING

from cloche.core.audit import AuditEntry, AuditEvent
from cloche.core.callers import Key

if TYPE_CHECKING:
    from cloche.store.store import Store


class Keys:
    def __init__(self, store: "Store") -> None:
        self._store = store
        self.authenticate, self.get, self.list = store.keys.authenticate, store.keys.get, store.keys.list

    def create(self, tenant: str, *, operator: bool) -> tuple[Key, str]:
        """The new key, and its secret."""
        key, secret = self._store.keys.create(tenant, operator)
        self._store.audit.record(tenant, AuditEntry(event=AuditEvent.KEY, outcome="created", name=key.id))
        return key, secret

    def revoke(self, key: Key) -> None:
        self._store.keys.revoke(key.id)
        self._store.audit.record(key.tenant, AuditEntry(event=AuditEvent.KEY, outcome="revoked", name=key.id))
