"""Making and revoking keys, which the audit log records whichever way in was used."""

from cloche.core.audit import AuditEntry, AuditEvent
from cloche.store.records.keys import Key
from cloche.store.store import Store


def create_key(store: Store, tenant: str, *, operator: bool) -> tuple[Key, str]:
    """With its secret."""
    key, secret = store.keys.create(tenant, operator)
    store.audit.record(tenant, AuditEntry(event=AuditEvent.KEY, outcome="created", name=key.id))
    return key, secret


def revoke_key(store: Store, key: Key) -> None:
    store.keys.revoke(key.id)
    store.audit.record(key.tenant, AuditEntry(event=AuditEvent.KEY, outcome="revoked", name=key.id))
