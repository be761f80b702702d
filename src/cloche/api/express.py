"""A shorter way to the busiest routes. The framework's matching and injection cost more than a warm cell does.

A route marked `@express` is declared, documented and checked like any other. Only the way to its function differs.
"""

import inspect
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeVar, get_args

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError
from starlette.routing import compile_path
from starlette.types import ASGIApp, Receive, Scope, Send

from cloche.api.kit.dialect import Dialect
from cloche.api.kit.routing import CheckedRoute
from cloche.core.cancellation import Cancellation

F = TypeVar("F", bound=Callable[..., Response | Awaitable[Response]])
_MARKED: set[object] = set()


def express(endpoint: F) -> F:
    """Put it below the router's decorator. It may take `request`, `engine`, `tenant`, `body` and path strings."""
    _MARKED.add(endpoint)
    return endpoint


class _Lane:
    def __init__(self, prefix: str, route: CheckedRoute) -> None:
        self.route = route
        self.pattern = compile_path(prefix + route.path)[0]
        parameters = inspect.signature(route.endpoint).parameters
        self._names = parameters.keys()
        if unknown := self._names - {"request", "engine", "tenant", "body", *self.pattern.groupindex}:
            raise TypeError(f"An express route cannot take {', '.join(unknown)}.")
        self._is_async = inspect.iscoroutinefunction(route.endpoint)
        self._body = body = parameters.get("body")
        self._model: type[BaseModel] | None = (get_args(body.annotation) or [body.annotation])[0] if body else None

    async def serve(self, request: Request) -> Response:
        caller = request.scope.get("cloche.caller")
        offered = {"request": request, "engine": request.app.state.engine, "tenant": caller and caller.tenant}
        offered |= request.path_params | {"body": await self._validated(request)}
        arguments = {name: offered[name] for name in self._names}
        endpoint = self.route.endpoint
        response: Response = await (
            endpoint(**arguments)
            if self._is_async
            else request.app.state.workers.start(lambda _: endpoint(**arguments), Cancellation())
        )
        return response

    async def _validated(self, request: Request) -> Any:
        if self._body is None or self._model is None:
            return None
        value = await request.json() if await request.body() else None
        if value is None and self._body.default is None:
            return None
        try:
            return self._model.model_validate(value)
        except ValidationError as error:
            faults = error.errors(include_url=False, include_input=False)
            raise RequestValidationError([{**each, "loc": ("body", *each["loc"])} for each in faults]) from None


class Express:
    def __init__(self, app: ASGIApp, dialects: Sequence[Dialect]) -> None:
        self._app = app
        self._lanes = [
            _Lane(dialect.prefix, route)
            for dialect in dialects
            for router in dialect.routers
            for route in router.routes
            if isinstance(route, CheckedRoute) and route.endpoint in _MARKED
        ]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        for lane in self._lanes if scope["type"] == "http" else ():
            if scope["method"] in (lane.route.methods or ()) and (match := lane.pattern.fullmatch(scope["path"])):
                scope["route"], scope["path_params"] = lane.route, match.groupdict()
                response = await lane.serve(await lane.route.checked(scope, receive))
                await response(scope, receive, send)
                return
        await self._app(scope, receive, send)
