"""Replies as bytes. Our own values need no validating on the way out, so they bypass the framework's encoder."""

import json
from datetime import UTC, datetime

import msgspec
from fastapi import Request, Response

SSE = "text/event-stream"
SSE_KEEP_ALIVE = b": keep-alive\n\n"
_LAST_YEAR_S = 253_370_764_800


def encode(value: object) -> bytes:
    """JSON for dicts, dataclasses and enums. A lone surrogate, which UTF-8 cannot carry, becomes a question mark."""
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        return json.dumps(msgspec.to_builtins(value), ensure_ascii=False).encode(errors="replace")


def reply(value: object, status: int = 200) -> Response:
    return Response(encode(value), status, media_type="application/json")


def timestamp(unix_s: float) -> str:
    """RFC 3339, in UTC. Held within the years 1970 to 9999: a retention may be endless, and code dates its files."""
    return f"{datetime.fromtimestamp(min(max(unix_s, 0), _LAST_YEAR_S), UTC):%Y-%m-%dT%H:%M:%S.%fZ}"


def own_url(request: Request, path: str) -> str:
    """A URL of this server for this caller. X-Forwarded-Proto is trusted, since it changes only this reply."""
    is_tls = request.headers.get("x-forwarded-proto", "").startswith("https")
    return f"{request.base_url.replace(scheme='https') if is_tls else request.base_url}{path}"


def sse(data: object, event: str | None = None) -> bytes:
    """One server-sent event whose data is JSON."""
    return (f"event: {event}\n".encode() if event else b"") + b"data: " + encode(data) + b"\n\n"
