"""Routers whose routes know the caller before they read a byte, and read JSON only within its limits."""

import re
from collections.abc import Awaitable, Callable, Coroutine
from functools import cached_property
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute
from starlette.routing import Match
from starlette.types import Scope

from cloche.api.kit.auth import presented_key
from cloche.api.kit.bodies import parse_json, read_body
from cloche.api.kit.cookies import check_own_page, check_same_caller, cookie_name, host_of
from cloche.core.callers import Caller
from cloche.core.errors import Forbidden, InvalidInput
from cloche.core.sizes import KIB
from cloche.engine.engine import Engine

Identify = Callable[[Request], Awaitable[Caller]]
_PARSED_ON_THE_LOOP_BYTES = 256 * KIB


async def by_key(request: Request) -> Caller:
    """Without a key, the console's cookie stands for the one that it signed in with."""
    state, key = request.app.state, presented_key(request)
    if key is None and (token := request.cookies.get(cookie_name(request))):
        check_own_page(request, state.engine.settings)
        signed_in: Caller = await run_in_threadpool(state.engine.sign_ins.caller, token, host_of(request))
        request.scope["cloche.sign_in"] = (token, host_of(request))
        return signed_in
    caller: Caller = await state.authenticator.identify(key)
    return caller


def new_router(identify: Identify | None = by_key, *, operator: bool = False, **options: Any) -> APIRouter:
    """`identify` says who is calling, or raises; with None the routes are open to anyone.

    A route may take a pydantic model as its body, or await `request.json()` or `request.body()`: all are bounded.
    """

    class Route(APIRoute):
        def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
            handle = super().get_route_handler()

            async def after_checks(request: Request) -> Response:
                return await handle(
                    await _checked(request, identify, operator=operator, takes_json=bool(self.body_field))
                )

            return after_checks

    return _Router(route_class=Route, **options)


class _Router(APIRouter):
    """The framework tries every route of every dialect in turn. Most routers can be passed over at a glance."""

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        return super().matches(scope) if self._beginnings.search(scope["path"]) else (Match.NONE, {})

    @cached_property
    def _beginnings(self) -> re.Pattern[str]:
        """What each route's path has before its first parameter. The dialect's prefix comes before that."""
        beginnings = {getattr(route, "path", "").partition("{")[0] for route in self.routes}
        return re.compile("|".join(map(re.escape, beginnings)))


async def _checked(request: Request, identify: Identify | None, *, operator: bool, takes_json: bool) -> Request:
    scope = request.scope
    if takes_json:
        # `curl -d` labels JSON as a form.
        others = [header for header in scope["headers"] if header[0] != b"content-type"]
        scope["headers"] = [*others, (b"content-type", b"application/json")]
    request = BoundedRequest(scope, request.receive)
    if identify:
        caller = request.app.state.authenticator.admit(request, await identify(request))
        if "cloche.sign_in" in scope:
            check_same_caller(request, caller)
        if operator and not caller.operator:
            raise Forbidden("This route needs an operator's key. `cloche keys create --operator` makes one.")
    if "\0" in scope["path"] or b"%00" in scope["query_string"]:
        raise InvalidInput("The URL holds a NUL character. Remove it.")
    # The framework would hide the cause of a failure to parse, so parse first.
    if takes_json and await request.body():
        await request.json()
    return request


class BoundedRequest(Request):
    async def body(self) -> bytes:
        if not hasattr(self, "_body"):
            self._body = await read_body(self)
        return self._body

    async def json(self) -> Any:
        if not hasattr(self, "_json"):
            text = await self.body()
            small = len(text) <= _PARSED_ON_THE_LOOP_BYTES
            self._json = parse_json(text) if small else await run_in_threadpool(parse_json, text)
        return self._json


def engine_and_tenant(request: Request) -> tuple[Engine, str]:
    """For the routes that every first cell waits for. It spares the framework solving `TheEngine` and `Tenant`."""
    return request.app.state.engine, request.scope["cloche.caller"].tenant


# These are async so that the framework calls them on the loop, without a thread each.
async def _engine(request: Request) -> Engine:
    engine: Engine = request.app.state.engine
    return engine


async def _caller(request: Request) -> Caller:
    caller: Caller = request.scope["cloche.caller"]
    return caller


async def _tenant(request: Request) -> str:
    tenant: str = request.scope["cloche.caller"].tenant
    return tenant


async def _body(request: Request) -> bytes:
    return await request.body()


TheEngine = Annotated[Engine, Depends(_engine)]
TheCaller = Annotated[Caller, Depends(_caller)]
Tenant = Annotated[str, Depends(_tenant)]
"""An `Actor`: passed on as it is, it holds the engine to what the caller's user may see."""
Body = Annotated[bytes, Depends(_body)]
RepeatKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        min_length=1,
        max_length=255,
        description="Any text of your own. A repeat of the request with the same text gets what the first one made.",
    ),
]
