"""A tenant's own API keys. No key makes one for another tenant: that would open the other's data to it."""

from dataclasses import dataclass, replace
from typing import Literal

from fastapi import Request, Response
from pydantic import StrictBool

from cloche.api.kit.fields import Closed
from cloche.api.kit.replies import reply
from cloche.api.kit.routing import Tenant, TheEngine, by_operator_key, new_router
from cloche.api.kit.shapes import ERRORS, Deleted, Listing, listing
from cloche.core.callers import Key
from cloche.core.errors import NotFound
from cloche.core.paging import Page

router = new_router(tags=["Keys"], responses=ERRORS)
changes = new_router(by_operator_key, tags=["Keys"], responses=ERRORS)


class NewKey(Closed):
    operator: StrictBool = False


@dataclass(frozen=True, kw_only=True)
class KeyObject:
    """`secret` is in the reply that makes the key, and never again."""

    id: str
    object: Literal["key"] = "key"
    tenant: str
    operator: bool
    created_at: int
    secret: str | None = None


@router.get("/keys", response_model=Listing[KeyObject])
def list_keys(engine: TheEngine, tenant: Tenant) -> Response:
    """All of the tenant's, newest first. CLOCHE_API_KEY is not among them."""
    return listing(Page(engine.keys.list(tenant)[::-1], False), _show)


@changes.post("/keys", response_model=KeyObject)
def add_key(engine: TheEngine, tenant: Tenant, body: NewKey | None = None) -> Response:
    """Needs an operator's key."""
    key, secret = engine.keys.create(tenant, operator=bool(body and body.operator))
    return reply(replace(_show(key), secret=secret))


@changes.delete("/keys/{key_id}", response_model=Deleted)
def delete_key(key_id: str, request: Request, engine: TheEngine, tenant: Tenant) -> Response:
    """Needs an operator's key. Browsers that signed in with the revoked key are signed out."""
    key = engine.keys.get(key_id)
    if key is None or key.tenant != tenant:
        raise NotFound("This tenant has no such key. `GET /v1/keys` lists the ids.", param="key_id")
    engine.keys.revoke(key)
    request.app.state.authenticator.forget()
    return reply(Deleted(key.id, "key.deleted"))


def _show(key: Key) -> KeyObject:
    return KeyObject(id=key.id, tenant=key.tenant, operator=key.operator, created_at=int(key.created_at))
