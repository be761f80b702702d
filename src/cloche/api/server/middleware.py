"""Around every request: its id, its failure in its dialect's shape, its log line and its metrics."""

import logging
import time
from collections.abc import Sequence

from fastapi import Response
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cloche.api.kit.dialect import Dialect
from cloche.api.server.delivering import Confirming
from cloche.api.server.failures import explain
from cloche.api.server.logs import request_id
from cloche.api.server.metrics import Metrics
from cloche.core.ids import new_id

_log = logging.getLogger("cloche.access")
PROBES = ("/healthz", "/metrics")


class RequestMiddleware:
    """A path that belongs to no dialect gets the first dialect's shape of error."""

    def __init__(self, app: ASGIApp, dialects: Sequence[Dialect], metrics: Metrics) -> None:
        self._app, self._metrics = Confirming(app), metrics
        self._fallback = dialects[0]
        self._dialects = sorted((each for each in dialects if each.prefix), key=lambda each: -len(each.prefix))
        self._aliases = [(each.alias, each.prefix) for each in dialects if each.alias]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        for alias, prefix in self._aliases:
            if found := alias.match(scope["path"]):
                scope["path"] = prefix + scope["path"][found.end() :]
        started_s, status, path = time.perf_counter(), 0, scope["path"]
        request_id.set(identifier := new_id("req_"))

        async def stamped(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                stamps = ((b"x-request-id", identifier.encode()), (b"x-content-type-options", b"nosniff"))
                message["headers"] = [*message.get("headers", ()), *stamps]
            await send(message)

        self._metrics.in_flight.inc()
        try:
            await self._app(scope, receive, stamped)
        except Exception as error:  # noqa: BLE001 - every failure becomes a reply
            response = self._render(scope, path, error)
            if not status:
                await response(scope, receive, stamped)
        finally:
            self._metrics.in_flight.dec()
            self._record(scope, path, status, time.perf_counter() - started_s)

    def _dialect(self, path: str) -> Dialect | None:
        return next((each for each in self._dialects if f"{path}/".startswith(f"{each.prefix}/")), None)

    def _render(self, scope: Scope, path: str, raised: Exception) -> Response:
        error = explain(raised)
        scope["cloche.error"] = error.code
        response = (self._dialect(path) or self._fallback).error(error)
        if isinstance(raised, HTTPException):
            response.headers.update(raised.headers or {})
        if error.status == 401:
            response.headers["www-authenticate"] = "Bearer"
        if retry_after_s := getattr(error, "retry_after_s", None):
            response.headers["retry-after"] = str(retry_after_s)
        elif error.status >= 500:
            # OpenAI's and Anthropic's SDKs would send the request again, and it may have had effects.
            response.headers["x-should-retry"] = "false"
        return response

    def _record(self, scope: Scope, path: str, status: int, duration_s: float) -> None:
        """The path and the query may hold file names and tokens, so only the route's pattern is kept."""
        dialect, pattern = self._dialect(path), getattr(scope.get("route"), "path", "/*")
        route = (dialect.prefix if dialect else "") + pattern
        self._metrics.record(scope["method"], route, status, duration_s)
        if status == 200 and path in PROBES:
            return
        caller = scope.get("cloche.caller")
        scope["cloche.logged"] = fields = {
            "method": scope["method"],
            "route": route,
            "status": status,
            "duration_ms": round(duration_s * 1000, 2),
            "tenant": caller and str(caller.tenant),
            "user": caller and caller.user,
            "key_id": caller and caller.key_id,
            "error": scope.get("cloche.error"),
        }
        _log.info("request", extra={"fields": fields})
