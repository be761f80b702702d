"""Signing a browser in and out. Its cookie then stands for a key."""

import time
from dataclasses import dataclass
from typing import Literal

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import Field

from cloche.api.kit.cookies import check_own_page, cookie_name, host_of, origin_of, signed_in_as
from cloche.api.kit.fields import Closed
from cloche.api.kit.replies import reply
from cloche.api.kit.routing import TheCaller, TheEngine, new_router
from cloche.api.kit.shapes import ERRORS
from cloche.core.callers import Caller
from cloche.core.errors import InvalidInput, TooLarge
from cloche.engine.sign_ins import REMEMBERED_S, SignIns

entrance = new_router(None, tags=["Sign-in"], responses=ERRORS)
router = new_router(tags=["Sign-in"], responses=ERRORS)
_MAX_BODY_BYTES = 4096
COOKIE_PATH = "/v1"


class Credential(Closed):
    key: str | None = Field(None, description="An API key.")
    link: str | None = Field(None, description="The token in the link that `cloche serve` prints.")


@dataclass(frozen=True, kw_only=True)
class SignInObject:
    object: Literal["sign_in"] = "sign_in"
    tenant: str
    user: str | None
    admin: bool
    operator: bool
    key_id: str | None
    may_make_keys: bool
    signed_in_as: str


_BODY = {"required": True, "content": {"application/json": {"schema": Credential.model_json_schema()}}}


@entrance.post("/sign_in", response_model=SignInObject, openapi_extra={"security": [], "requestBody": _BODY})
async def sign_in(request: Request, engine: TheEngine) -> Response:
    """Sets an HttpOnly cookie. Needs the header `X-Cloche-Console`, as does each later change made with the cookie."""
    check_own_page(request, engine.settings)
    credential, now = await _credential(request), time.time()
    if credential.link:
        caller = await run_in_threadpool(engine.sign_ins.redeem, credential.link, now)
    else:
        caller = await request.app.state.authenticator.identify(credential.key)
    caller = request.app.state.authenticator.admit(request, caller)
    response = _shown(caller)
    await run_in_threadpool(start_sign_in, request, response, caller, origin_of(request))
    return response


def start_sign_in(request: Request, response: Response, caller: Caller, origin: str) -> None:
    sign_ins: SignIns = request.app.state.engine.sign_ins
    token = sign_ins.start(caller, host_of(request), time.time())
    end_sign_in(request)
    response.set_cookie(
        cookie_name(request),
        token,
        int(sign_ins.lifetime_s(caller) + REMEMBERED_S),
        path=COOKIE_PATH,
        secure=origin.startswith("https"),
        httponly=True,
        samesite="strict",
    )


def end_sign_in(request: Request) -> None:
    """The one that the browser has, if any. That also ends the streams that its pages have open."""
    if token := request.cookies.get(cookie_name(request)):
        request.app.state.engine.sign_ins.end(token)


@router.get("/sign_in", response_model=SignInObject)
async def read_sign_in(caller: TheCaller) -> Response:
    """Who the cookie or the key stands for."""
    return _shown(caller)


@router.delete("/sign_in", response_model=SignInObject)
def sign_out(request: Request, caller: TheCaller) -> Response:
    end_sign_in(request)
    response = _shown(caller)
    response.delete_cookie(cookie_name(request), COOKIE_PATH, httponly=True, samesite="strict")
    return response


async def _credential(request: Request) -> Credential:
    """Anyone may call, so the body gets far less room than a known caller's."""
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > _MAX_BODY_BYTES:
            raise TooLarge(f"A sign-in may have {_MAX_BODY_BYTES:,} bytes. Send only the key.")
    try:
        return Credential.model_validate_json(body)
    except ValueError:
        raise InvalidInput("Send a JSON object with a `key` or a `link`.") from None


def _shown(caller: Caller) -> Response:
    shown = SignInObject(
        tenant=str(caller.tenant),
        user=caller.user,
        admin=caller.is_admin,
        operator=caller.operator,
        key_id=caller.key_id,
        may_make_keys=caller.may_make_keys,
        signed_in_as=signed_in_as(caller),
    )
    return reply(shown)
