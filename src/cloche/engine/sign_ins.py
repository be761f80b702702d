"""Browsers' sign-ins, and the links that start one. They are stored, so they outlive a restart and hold on any node."""

import hashlib
import hmac
import secrets
import time
from typing import TYPE_CHECKING, Any

from cloche.core.callers import Caller
from cloche.core.containers import DEFAULT_TENANT
from cloche.core.errors import Unauthorized
from cloche.core.paging import Window
from cloche.core.settings import Settings

if TYPE_CHECKING:
    from cloche.store.store import Store

SIGN_IN_S = 30 * 86_400
LINK_S = 12 * 3600
_NO_TENANT = ""
_SIGN_IN, _LINK = "sign_in", "sign_in_link"
_PRUNED_AT_ONCE = 20


class SignIns:
    """Only a digest of each token is stored."""

    def __init__(self, settings: Settings, store: "Store") -> None:
        self._settings, self._store, self._documents = settings, store, store.documents

    def new_link(self, now: float) -> str:
        return self._keep(_LINK, secrets.token_hex(32), {}, now, LINK_S)

    def redeem(self, token: str, now: float) -> Caller:
        """Once only, because the link stays behind in a terminal or a log."""
        if not self._find(_LINK, token, now) or not self._documents.delete(_NO_TENANT, _LINK, _digest(token)):
            raise Unauthorized("This link was used already, or has expired. Sign in with an API key.", code="bad_link")
        return Caller(DEFAULT_TENANT, operator=True)

    def start(self, caller: Caller, host: str, now: float) -> str:
        token = secrets.token_hex(32)
        fields = {"caller": vars(caller), "host": host, "seal": self._seal(token)}
        return self._keep(_SIGN_IN, token, fields, now, SIGN_IN_S)

    def caller(self, token: str, host: str, now: float | None = None) -> Caller:
        """A sign-in ends with the key that began it."""
        found = self._find(_SIGN_IN, token, now or time.time())
        if found and found["host"] == host:
            caller = Caller(**found["caller"])
            if self._store.keys.get(caller.key_id) if caller.key_id else found["seal"] == self._seal(token):
                return caller
        raise Unauthorized("This sign-in has ended. Sign in again.", code="signed_out")

    def end(self, token: str) -> None:
        self._documents.delete(_NO_TENANT, _SIGN_IN, _digest(token))

    def _seal(self, token: str) -> str:
        """An HMAC of CLOCHE_API_KEY. That key cannot be revoked, so changing it is what ends its sign-ins."""
        configured = (self._settings.api_key or "").encode(errors="replace")
        return hmac.new(token.encode(), configured, "sha256").hexdigest()

    def _find(self, kind: str, token: str, now: float) -> dict[str, Any] | None:
        found = self._documents.get(_NO_TENANT, kind, _digest(token))
        return found if found and now < found["expires_at"] else None

    def _keep(self, kind: str, token: str, fields: dict[str, Any], now: float, lifetime_s: float) -> str:
        for old in self._documents.list(_NO_TENANT, kind, Window(None, _PRUNED_AT_ONCE, "asc")).items:
            if old["expires_at"] <= now:
                self._documents.delete(_NO_TENANT, kind, old["id"])
        digest = _digest(token)
        self._documents.put(_NO_TENANT, kind, digest, fields | {"id": digest, "expires_at": now + lifetime_s})
        return token


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
