"""A tenant's API keys, as `cloche keys` manages them."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from fastapi import Request, Response
from pydantic import Field, StrictBool

from cloche.api.kit.fields import Closed
from cloche.api.kit.replies import reply
from cloche.api.kit.routing import Tenant, TheCaller, TheEngine, new_router
from cloche.api.kit.shapes import ERRORS, Deleted, Listing, listing
from cloche.core.actors import checked_user
from cloche.core.callers import Key
from cloche.core.errors import Forbidden, InvalidInput, NotFound
from cloche.core.paging import Page

router = new_router(tags=["Keys"], responses=ERRORS)
_NEEDS_AN_ADMIN = "This needs an administrator's or an operator's key. `cloche keys create --admin` makes one."


class NewKey(Closed):
    name: str = ""
    user: str | None = Field(default=None, description="Whose work it sees. The caller's user, unless given.")
    admin: StrictBool = False
    operator: StrictBool = False


@dataclass(frozen=True, kw_only=True)
class KeyObject:
    """`secret` is in the reply that makes the key, and never again."""

    id: str
    object: Literal["key"] = "key"
    name: str
    tenant: str
    user: str | None
    admin: bool
    operator: bool
    created_at: int
    last_used_at: int | None
    secret: str | None = None


@router.get("/keys", response_model=Listing[KeyObject])
def list_keys(engine: TheEngine, tenant: Tenant) -> Response:
    """A user's own, or all of the tenant's, newest first. CLOCHE_API_KEY is not among them."""
    return listing(Page(engine.keys.list(tenant)[::-1], False), _show)


@router.post("/keys", response_model=KeyObject)
def add_key(request: Request, engine: TheEngine, caller: TheCaller, body: NewKey | None = None) -> Response:
    """For administrators, and for people who came by single sign-on. No key gets more than its maker has."""
    body = body or NewKey()
    user = caller.user if body.user is None else checked_user(body.user)
    if not caller.may_make_keys or (not caller.is_admin and (body.admin or user != caller.user)):
        raise Forbidden(_NEEDS_AN_ADMIN)
    if body.operator and not caller.operator:
        raise Forbidden("Only an operator can make an operator's key.", param="operator")
    if user is None and "cloche.sign_in" in request.scope:
        raise InvalidInput(
            "A key made in the console is a user's, so name the user. `cloche keys create` makes one for the tenant.",
            code="missing_required_parameter",
            param="user",
        )
    key, secret = engine.keys.create(
        caller.tenant, operator=body.operator, user=user, admin=body.admin, name=body.name, maker=caller
    )
    return reply(replace(_show(key), secret=secret))


@router.delete("/keys/{key_id}", response_model=Deleted)
def delete_key(key_id: str, request: Request, engine: TheEngine, caller: TheCaller) -> Response:
    """Users revoke their own, and administrators any. Browsers that signed in with it are signed out."""
    if caller.user is None and not caller.is_admin:
        raise Forbidden(_NEEDS_AN_ADMIN)
    key = next((key for key in engine.keys.list(caller.tenant) if key.id == key_id), None)
    if key is None:
        raise NotFound("There is no such key. `GET /v1/keys` lists the ids.", param="key_id")
    if key.operator > caller.operator or key.admin > caller.is_admin:
        raise Forbidden("That key may do more than yours, so yours cannot revoke it.", param="key_id")
    engine.keys.revoke(key, by=caller.tenant)
    request.app.state.authenticator.forget()
    return reply(Deleted(key.id, "key.deleted"))


def _show(key: Key) -> KeyObject:
    times: dict[str, Any] = {
        "created_at": int(key.created_at),
        "last_used_at": key.last_used_at and int(key.last_used_at),
    }
    return KeyObject(**vars(key) | times)
