"""Replies as bytes. Our own values need no validating on the way out, so they bypass the framework's encoder."""

import json

import msgspec
from fastapi import Response

SSE = "text/event-stream"
SSE_KEEP_ALIVE = b": keep-alive\n\n"


def encode(value: object) -> bytes:
    """JSON for dicts, dataclasses and enums. A lone surrogate, which UTF-8 cannot carry, becomes a question mark."""
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        return json.dumps(msgspec.to_builtins(value), ensure_ascii=False).encode(errors="replace")


def reply(value: object, status: int = 200) -> Response:
    return Response(encode(value), status, media_type="application/json")


def sse(data: object, event: str | None = None) -> bytes:
    """One server-sent event whose data is JSON."""
    return (f"event: {event}\n".encode() if event else b"") + b"data: " + encode(data) + b"\n\n"
