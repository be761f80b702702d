"""Errors as Anthropic words them."""

from fastapi import Response

from cloche.api.kit.fields import Json
from cloche.api.kit.replies import reply
from cloche.api.server.logs import request_id
from cloche.core.answers import Failure
from cloche.core.errors import ClocheError, Unsupported

_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    409: "conflict_error",
    413: "request_too_large",
    429: "rate_limit_error",
    503: "overloaded_error",
}


def error_detail(error: ClocheError | Failure) -> Json:
    kind = _TYPES.get(error.status, "api_error" if error.status >= 500 else "invalid_request_error")
    return {"type": kind, "message": error.message, "code": error.code}


def error_body(error: ClocheError) -> Json:
    detail = error_detail(error) | {"param": error.param}
    if isinstance(error, Unsupported) and error.param == "thread":
        # The SDK's tool runner asks for a thread by default. On this code it sends the whole history instead.
        detail["details"] = {"error_code": "thread_unsupported_request"}
    return {"type": "error", "error": detail, "request_id": request_id.get()}


def error_reply(error: ClocheError) -> Response:
    return identified(reply(error_body(error), error.status))


def identified(response: Response) -> Response:
    """Adds the request's id, in the header where the SDK looks for it."""
    response.headers["request-id"] = request_id.get() or ""
    return response
