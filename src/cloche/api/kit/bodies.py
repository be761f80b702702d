"""Reads a request's body within stated limits, and refuses what is past them before doing any work on it."""

from collections.abc import AsyncIterator
from itertools import accumulate
from typing import Any

import msgspec
from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from starlette.types import Receive

from cloche.core.errors import InvalidInput, TooLarge
from cloche.core.sizes import format_size

MAX_DEPTH = 64
# Parsed, a value takes up to a hundred times its text, so a limit on bytes alone would not bound memory.
MAX_VALUES = 250_000
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))


async def bounded(request: Request, max_bytes: int, refusal: TooLarge) -> AsyncIterator[bytes]:
    """The body's chunks. One that declares too many bytes is refused before any is read."""
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise refusal
    received = 0
    async for chunk in request.stream():
        received += len(chunk)
        if received > max_bytes:
            yield chunk[: max_bytes - received]  # it may hold the file's name
            raise refusal
        yield chunk


async def read_body(request: Request) -> bytes:
    max_bytes = request.app.state.engine.settings.max_request_bytes
    refusal = TooLarge(
        f"The request is over the limit of {format_size(max_bytes)} (CLOCHE_MAX_REQUEST_BYTES). Upload data as a file."
    )
    try:
        return b"".join([chunk async for chunk in bounded(request, max_bytes, refusal)])
    except TooLarge:
        await audit_oversized(request, "", refusal)  # only a file inside it makes a request this large
        raise


async def audit_oversized(request: Request, name: str, refusal: TooLarge) -> None:
    """For an upload that is refused before it reaches the gate, which audits the others. `name` may be unknown."""
    if caller := request.scope.get("cloche.caller"):
        audit, container_id = request.app.state.engine.files.audit_refusal, request.path_params.get("container_id")
        await run_in_threadpool(audit, caller.tenant, name or "(unnamed)", refusal, container_id)


def parse_json(text: bytes) -> Any:
    """Strict JSON: valid UTF-8, no lone surrogates, no NaN."""
    _check_shape(text)
    try:
        return msgspec.json.decode(text.removeprefix(b"\xef\xbb\xbf"))
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        cause = "it is not UTF-8" if isinstance(error, UnicodeDecodeError) else str(error)
        cause = cause.removeprefix("JSON is malformed: ")
        if "surrogate" in cause or ("truncated" in cause and b"\\ud" in text[-16:].lower()):
            cause = "a string holds half of a surrogate pair, which is not a character"
        raise InvalidInput(f"The request's body is not valid JSON: {cause}.", code="invalid_json") from None


def _check_shape(text: bytes) -> None:
    """Counts values and depth in linear time, without building anything."""
    if len(text) < MAX_VALUES and text.count(b"[") + text.count(b"{") <= MAX_DEPTH:
        return
    too_many = TooLarge(f"The request holds more than {MAX_VALUES:,} JSON values. Upload data as a file.")
    unescaped = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    if unescaped.count(b'"') > 4 * MAX_VALUES:
        raise too_many
    structure = b"".join(unescaped.split(b'"')[::2])
    brackets = structure.translate(None, _NOT_BRACKETS)
    if structure.count(b",") > MAX_VALUES or len(brackets) > 2 * MAX_VALUES:
        raise too_many
    if max(accumulate(1 if bracket in b"[{" else -1 for bracket in brackets), default=0) > MAX_DEPTH:
        raise InvalidInput(f"The request's JSON is nested more than {MAX_DEPTH} levels deep.", code="invalid_json")


async def until_disconnect(receive: Receive) -> None:
    """Discards whatever is left of the body."""
    while (await receive())["type"] != "http.disconnect":
        pass
