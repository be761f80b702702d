"""Signs the paths that open with no key, and checks their tokens. Nothing is stored for a link."""

import hmac
import re
import secrets
from functools import cached_property
from typing import TYPE_CHECKING

from cloche.core.errors import Forbidden
from cloche.core.settings import Settings

if TYPE_CHECKING:
    from cloche.store.store import Store

_KEY = ("", "link_key", "key")  # no tenant has the empty name, and every node of a cluster reads this one row
_TOKEN = re.compile(r"(?P<tenant>.{1,64})\.(?P<expires_at>[0-9]{1,20})\.(?P<signature>[0-9a-f]{32})")


class Links:
    def __init__(self, settings: Settings, store: "Store") -> None:
        self._lifetime_s, self._documents = settings.link_lifetime_s, store.documents

    def token(self, tenant: str, path: str, now: float) -> str:
        """The caller has checked that this actor may see what the path names."""
        expires_at = str(int(now + self._lifetime_s) + 1)
        return f"{tenant}.{expires_at}.{self._signature(tenant, expires_at, path)}"

    def tenant_of(self, token: str, path: str, now: float) -> str:
        """Raises unless the token was made for this path, and has time left."""
        parts = _TOKEN.fullmatch(token)
        if not parts or not hmac.compare_digest(
            parts["signature"], self._signature(parts["tenant"], parts["expires_at"], path)
        ):
            raise Forbidden("This link is not valid. Check that all of it was copied.", code="invalid_link")
        if int(parts["expires_at"]) <= now:
            raise Forbidden("This link has expired. Ask for a new one in the chat.", code="link_expired")
        return parts["tenant"]

    def _signature(self, tenant: str, expires_at: str, path: str) -> str:
        return hmac.new(self._key, ascii((str(tenant), expires_at, path)).encode(), "sha256").hexdigest()[:32]

    @cached_property
    def _key(self) -> bytes:
        kept = self._documents.get(*_KEY) or self._documents.update(
            *_KEY, lambda theirs: theirs or {"secret": secrets.token_hex(32)}
        )
        return bytes.fromhex(kept["secret"])
