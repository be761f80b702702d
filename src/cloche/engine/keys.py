"""API keys. The audit log records each that is made or revoked, whichever way in was used."""

import time
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter
from typing import TYPE_CHECKING

from cloche.core.actors import Actor
from cloche.core.audit import AuditEntry, AuditEvent
from cloche.core.callers import Caller, Key
from cloche.core.errors import ClocheError, InvalidInput, Unauthorized
from cloche.core.paging import every
from cloche.core.retention import DAY_S
from cloche.core.settings import Settings

if TYPE_CHECKING:
    from cloche.store.store import Store

MAX_KEYS_PER_USER = 100
_USE_NOTED_EVERY_S = 60
_SPONSOR = "key_sponsor"


@dataclass(frozen=True)
class _Sponsor:
    """The person whose single sign-on a key goes back to. A provider does not say when someone has left.

    So the key works only while they keep signing in, with the role that it took to make it.
    """

    key_id: str
    user: str
    signed_in_at: float


class Keys:
    def __init__(self, settings: Settings, store: "Store") -> None:
        self._settings, self._store = settings, store
        self.authenticate, self.get, self.list = store.keys.authenticate, store.keys.get, store.keys.list

    def create(
        self,
        tenant: str,
        *,
        operator: bool = False,
        user: str | None = None,
        admin: bool = False,
        name: str = "",
        maker: Caller | None = None,
    ) -> tuple[Key, str]:
        """The new key, and its secret. `maker` is None for the command line."""
        if user and len(self.list(Actor(tenant, user))) >= MAX_KEYS_PER_USER:
            raise InvalidInput(f"A user may have {MAX_KEYS_PER_USER} keys. Revoke one first.", param="user")
        with self._store.database.write():
            key, secret = self._store.keys.create(tenant, operator, user=user, admin=admin, name=name)
            if maker and maker.by_sso and maker.user:
                self._put_sponsor(key.tenant, _Sponsor(key.id, maker.user, key.created_at))
            elif maker and maker.key_id and (inherited := self._sponsor(key.tenant, maker.key_id)):
                self._put_sponsor(key.tenant, replace(inherited, key_id=key.id))
            self._audit(tenant, key, "created")
        return key, secret

    def revoke(self, key: Key, by: str | None = None) -> None:
        """`by` is the actor, where one is known."""
        with self._store.database.write():
            self._store.keys.revoke(key.id)
            self._store.documents.delete(key.tenant, _SPONSOR, key.id)
        self._audit(by or key.tenant, key, "revoked")

    def renew(self, person: Caller, now: float) -> None:
        """At a single sign-on. The keys that go back to this person last anew, unless they have lost the role."""
        tenant = Actor(person.tenant)
        sponsored = partial(self._store.documents.list, tenant, _SPONSOR, scope=person.user)
        with self._store.database.write():
            for document in [*every(sponsored, id_of=itemgetter("key_id"))]:
                if key := self.get(document["key_id"]):
                    has_role = person.is_admin or (key.user == person.user and not key.admin)
                    may_keep = has_role and (person.operator or not key.operator)
                    self._put_sponsor(tenant, replace(_Sponsor(**document), signed_in_at=now if may_keep else 0))

    def used(self, key: Key | None) -> Key | None:
        """The same key, or raises if it has lapsed. A store that cannot note its use must not keep it from reading."""
        if key and self._settings.sso_issuer and (sponsor := self._sponsor(key.tenant, key.id)):
            self._check(sponsor)
        if key and (now := time.time()) - (key.last_used_at or 0) >= _USE_NOTED_EVERY_S:
            with suppress(ClocheError):
                self._store.keys.note_use(key.id, now)
        return key

    def _check(self, sponsor: _Sponsor) -> None:
        days = self._settings.sso_key_days
        if time.time() - sponsor.signed_in_at > days * DAY_S:
            raise Unauthorized(
                f"This API key works only if whoever made it has signed in to the console in the last {days:g} days "
                "(CLOCHE_SSO_KEY_DAYS), and still has their role. Signing in renews it."
            )

    def _sponsor(self, tenant: str, key_id: str) -> _Sponsor | None:
        document = self._store.documents.get(tenant, _SPONSOR, key_id)
        return _Sponsor(**document) if document else None

    def _put_sponsor(self, tenant: str, sponsor: _Sponsor) -> None:
        self._store.documents.put(tenant, _SPONSOR, sponsor.key_id, vars(sponsor), scope=sponsor.user)

    def _audit(self, tenant: str, key: Key, outcome: str) -> None:
        detail = " ".join(filter(None, [key.name, key.user and f"for {key.user}"])) or None
        self._store.audit.record(tenant, AuditEntry(event=AuditEvent.KEY, outcome=outcome, name=key.id, detail=detail))
