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
from cloche.engine.keys import Keys

if TYPE_CHECKING:
    from cloche.store.store import Store

SIGN_IN_S = 30 * 86_400
LINK_S = 12 * 3600
REMEMBERED_S = 30 * 86_400
"""How long after its end a browser can still be told that its sign-in expired."""
_NO_TENANT = ""
_SIGN_IN, _LINK = "sign_in", "sign_in_link"
_PRUNED_AT_ONCE = 20


class SignIns:
    """Only a digest of each token is stored."""

    def __init__(self, settings: Settings, store: "Store") -> None:
        self._settings, self._keys, self._documents = settings, Keys(settings, store), store.documents

    def new_link(self, now: float) -> str:
        return self._keep(_LINK, secrets.token_hex(32), {}, now, LINK_S)

    def redeem(self, token: str, now: float) -> Caller:
        """Once only, because the link stays behind in a terminal or a log."""
        link = self._documents.get(_NO_TENANT, _LINK, _digest(token))
        if not (link and now < link["expires_at"] and self._documents.delete(_NO_TENANT, _LINK, link["id"])):
            raise Unauthorized("This link was used already, or has expired. Sign in with an API key.", code="bad_link")
        return Caller(DEFAULT_TENANT, operator=True)

    def start(self, caller: Caller, host: str, now: float) -> str:
        if caller.by_sso:
            self._keys.renew(caller, now)
        token = secrets.token_hex(32)
        known = vars(caller) | {"tenant": str(caller.tenant)}
        fields = {"caller": known, "host": host, "seal": self._seal(token, caller)}
        return self._keep(_SIGN_IN, token, fields, now, self.lifetime_s(caller))

    def lifetime_s(self, caller: Caller) -> float:
        """A provider does not say when someone has left, so its word is good for a shorter time."""
        return self._settings.sso_sign_in_s if caller.by_sso else SIGN_IN_S

    def caller(self, token: str, host: str, now: float | None = None) -> Caller:
        """A sign-in ends with the key that began it."""
        found = self._documents.get(_NO_TENANT, _SIGN_IN, _digest(token))
        if not found or found["host"] != host:
            raise Unauthorized("This sign-in has ended. Sign in again.", code="signed_out")
        if found["expires_at"] <= (now or time.time()):
            raise Unauthorized("This sign-in has expired. Sign in again.", code="sign_in_expired")
        caller = Caller(**found["caller"])
        if caller.key_id and not self._keys.used(self._keys.get(caller.key_id)):
            raise Unauthorized("The key that you signed in with was revoked. Sign in with another.", code="key_revoked")
        if not caller.key_id and found["seal"] != self._seal(token, caller):
            raise Unauthorized("The server's settings for signing in have changed. Sign in again.", code="signed_out")
        return caller

    def end(self, token: str) -> None:
        self._documents.delete(_NO_TENANT, _SIGN_IN, _digest(token))

    def _seal(self, token: str, caller: Caller) -> str:
        """An HMAC of the settings that let the caller in. They cannot be revoked, so changing them ends the sign-in."""
        settings = self._settings
        rules = [each for each in vars(settings).items() if each[0].startswith("sso_") and "secret" not in each[0]]
        configured = repr(rules) if caller.by_sso else settings.api_key or ""
        return hmac.new(token.encode(), configured.encode(errors="replace"), "sha256").hexdigest()

    def _keep(self, kind: str, token: str, fields: dict[str, Any], now: float, lifetime_s: float) -> str:
        for old in self._documents.list(_NO_TENANT, kind, Window(None, _PRUNED_AT_ONCE, "asc")).items:
            if old["expires_at"] + REMEMBERED_S <= now:
                self._documents.delete(_NO_TENANT, kind, old["id"])
        digest = _digest(token)
        self._documents.put(_NO_TENANT, kind, digest, fields | {"id": digest, "expires_at": now + lifetime_s})
        return token


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
