"""The streaming form of the Connect protocol: one enveloped message in, and many out."""

import struct
from collections.abc import Callable

from fastapi import Response

from cloche.api.dialects.e2b.sandboxes import Sandboxes
from cloche.api.kit.bodies import parse_json
from cloche.api.kit.fields import Json
from cloche.api.kit.replies import encode
from cloche.api.kit.workers import Emit, PushedStream
from cloche.core.cancellation import Cancellation
from cloche.core.errors import ClocheError, DaemonLost, InvalidInput, NotFound

_ENVELOPE = struct.Struct(">BI")
_MESSAGE, _END = 0, 2
_CODES = {400: "invalid_argument", 404: "not_found", 410: "aborted", 413: "invalid_argument", 429: "resource_exhausted"}


def opened(body: bytes) -> object:
    if body[: _ENVELOPE.size] != _ENVELOPE.pack(_MESSAGE, max(0, len(body) - _ENVELOPE.size)):
        raise InvalidInput("The body must be one uncompressed message of application/connect+json.")
    return parse_json(body[_ENVELOPE.size :])


def message(content: Json) -> bytes:
    return _enveloped(_MESSAGE, content)


def end(code: str | None = None, said: str = "") -> bytes:
    return _enveloped(_END, {"error": {"code": code, "message": said}} if code else {})


def stream(
    work: Callable[[Emit, Cancellation], None], sandboxes: Sandboxes, sandbox_id: str, keep_alive: Json
) -> Response:
    def until_killed(emit: Emit, left: Cancellation) -> None:
        try:
            work(emit, left)
        except (DaemonLost, NotFound):
            if not sandboxes.is_gone(sandbox_id):
                raise
            emit(end("unavailable", "The sandbox was killed or reached its end of life"))

    media_type = "application/connect+json"
    return PushedStream(until_killed, failure=_failure, media_type=media_type, keep_alive=message(keep_alive))


def _failure(error: ClocheError) -> bytes:
    return end(_CODES.get(error.status, "internal"), error.message)


def _enveloped(flag: int, content: Json) -> bytes:
    return _ENVELOPE.pack(flag, len(text := encode(content))) + text
