"""API keys. Only a digest is stored: a key is 256 random bits, so there is nothing for a slow hash to protect."""

import hashlib
import re
import secrets
import time

from sqlalchemy import select

from cloche.core.callers import Key
from cloche.core.errors import InvalidInput, NotFound
from cloche.core.ids import new_id
from cloche.store.sql.database import Database
from cloche.store.sql.schema import keys

_TENANT = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.@-]{0,63}")
_ALL = select(keys.c.id, keys.c.tenant, keys.c.operator, keys.c.created_at)


class Keys:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create(self, tenant: str, operator: bool = False) -> tuple[Key, str]:
        """The secret is returned here and can never be read again."""
        if not _TENANT.fullmatch(tenant):
            raise InvalidInput(
                f"{tenant[:80]!r} cannot name a tenant. Use up to 64 letters, digits and _ . @ -, "
                "starting with a letter or digit.",
                param="tenant",
            )
        key, secret = Key(new_id("key_"), tenant, operator, time.time()), "cloche_" + secrets.token_hex(32)
        with self._database.write() as connection:
            connection.execute(keys.insert(), vars(key) | {"digest": _digest(secret)})
        return key, secret

    def authenticate(self, secret: str) -> Key | None:
        with self._database.read() as connection:
            row = connection.execute(_ALL.where(keys.c.digest == _digest(secret))).first()
        return Key(*row) if row else None

    def get(self, key_id: str) -> Key | None:
        with self._database.read() as connection:
            row = connection.execute(_ALL.where(keys.c.id == key_id)).first()
        return Key(*row) if row else None

    def list(self, tenant: str | None = None) -> list[Key]:
        query = _ALL if tenant is None else _ALL.where(keys.c.tenant == tenant)
        with self._database.read() as connection:
            return [Key(*row) for row in connection.execute(query.order_by(keys.c.seq))]

    def revoke(self, key_id: str) -> None:
        with self._database.write() as connection:
            if not connection.execute(keys.delete().where(keys.c.id == key_id)).rowcount:
                raise NotFound(f"There is no key with the id {key_id[:12]!r}…. `cloche keys list` shows the ids.")


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="surrogatepass")).hexdigest()
