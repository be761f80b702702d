"""The HTTP client under every request to a model's server: it bounds each reply, and follows no redirect."""

import os
from collections.abc import AsyncIterator, Mapping
from contextvars import ContextVar
from functools import partial
from typing import Any

import httpx2

from cloche.models.endpoint import CONNECT_TIMEOUT_S, MAX_REPLY_BYTES, Endpoint

NO_KEY = "no-key"
"""For an SDK that insists on a key. It is never sent."""
OPENAI_HOST = "api.openai.com"
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_NO_LIMITS = httpx2.Limits(max_connections=None)
_READ_TIMEOUT_S = 86_400  # the deadline is the Caller's

trace_headers: ContextVar[Mapping[str, str] | None] = ContextVar("trace_headers", default=None)
"""Set around a model call that is traced, so that the model's server can continue the trace."""


class ReplyTooLarge(Exception):
    pass


def open_client(endpoint: Endpoint) -> httpx2.AsyncClient:
    return httpx2.AsyncClient(
        timeout=httpx2.Timeout(_READ_TIMEOUT_S, connect=CONNECT_TIMEOUT_S),
        limits=_NO_LIMITS,
        # A transport of our own keeps a proxy in the environment away from a local server.
        transport=httpx2.AsyncHTTPTransport(limits=_NO_LIMITS) if endpoint.host in _LOOPBACK else None,
        event_hooks={"request": [partial(_set_headers, endpoint)], "response": [_bound]},
    )


async def _set_headers(endpoint: Endpoint, request: httpx2.Request) -> None:
    request.headers["Accept-Encoding"] = "identity"  # a compressed reply could inflate past the limit
    if traced := trace_headers.get():
        request.headers.update(traced)
    if endpoint.host != OPENAI_HOST:  # its SDK takes these from the environment, whichever server it is sent to
        custom = (line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines())
        for name in ("OpenAI-Organization", "OpenAI-Project", *custom):
            request.headers.pop(name, None)
    if request.headers.get("Authorization") == f"Bearer {NO_KEY}":
        del request.headers["Authorization"]


async def _bound(response: httpx2.Response) -> None:
    response.stream = _Bounded(response.stream)


class _Bounded(httpx2.AsyncByteStream):
    def __init__(self, stream: Any) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            if (size := size + len(chunk)) > MAX_REPLY_BYTES:
                raise ReplyTooLarge
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
