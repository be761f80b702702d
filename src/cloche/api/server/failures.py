"""Turns whatever a request raised into an error that a dialect can render."""

import logging

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from cloche.api.kit import fields
from cloche.api.server.logs import request_id
from cloche.core.errors import ClocheError, InvalidInput, NotFound, explain_os_error

_log = logging.getLogger("cloche.api")
_MAX_NAME_CHARS = 80


class InternalError(ClocheError):
    status = 500
    code = "internal_error"


def explain(error: BaseException) -> ClocheError:
    """A fault of ours is logged here, and the caller is told only where to find it."""
    if isinstance(error, ClocheError):
        return error
    if isinstance(error, RequestValidationError):
        return _name_the_field(error)
    if isinstance(error, HTTPException):
        return _from_framework(error)
    if isinstance(error, ClientDisconnect):
        return InvalidInput("The connection closed before the request was complete. Nothing was stored.")
    if known := explain_os_error(error):
        return known
    _log.error("request failed", exc_info=error)
    return InternalError(f"cloche failed unexpectedly. The server's log has the cause under {request_id.get()}.")


def _from_framework(error: HTTPException) -> ClocheError:
    if error.status_code == 404:
        return NotFound(
            "cloche has no such route. Either the base URL is wrong (it ends in /v1, or in a vendor's prefix such as "
            "/anthropic), or this part of the vendor's API is not supported.",
            code="unknown_route",
        )
    explained = ClocheError(f"{error.detail}.", code="method_not_allowed" if error.status_code == 405 else None)
    explained.status = error.status_code
    return explained


def _name_the_field(error: RequestValidationError) -> ClocheError:
    # A union reports a fault for each of its members. The deepest comes from the member that the caller meant.
    fault = max(error.errors(), key=lambda fault: len(_path(fault["loc"])))
    param = fields.param(*(step if isinstance(step, int) else step[:_MAX_NAME_CHARS] for step in _path(fault["loc"])))
    if not param and fault["type"] in ("missing", "model_type", "model_attributes_type"):
        return InvalidInput("The request's body must be a JSON object.")
    if fault["type"] == "missing":
        return InvalidInput(f"Missing required parameter: {param}.", code="missing_required_parameter", param=param)
    if fault["type"] == "extra_forbidden":
        return InvalidInput(f"Unknown parameter: {param}. Remove it.", code="unknown_parameter", param=param)
    reason = fault["msg"].removeprefix("Value error, ")[:500].rstrip(".")
    return InvalidInput(f"Invalid {param or 'request'}: {reason}.", code="invalid_value", param=param or None)


def _path(location: tuple[str | int, ...]) -> list[str | int]:
    """The fields on the way to a fault, without the names that pydantic gives to a union's members."""
    members = ("str", "int", "float", "bool", "constrained-str")
    return [
        step
        for step in location[1:]
        if isinstance(step, int) or not (step in members or "[" in step or step.lstrip("_")[:1].isupper())
    ] or [step for step in location[1:2] if isinstance(step, str) and "[" not in step]
