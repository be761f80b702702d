"""What all of Gemini's routes share: the key, the version in the path, protobuf's JSON, and errors."""

from typing import Annotated, TypeVar

from fastapi import APIRouter, Depends, Request, Response
from pydantic import BaseModel, BeforeValidator, ConfigDict
from pydantic.alias_generators import to_camel

from cloche.api.kit.auth import presented_key
from cloche.api.kit.fields import Json
from cloche.api.kit.replies import reply
from cloche.api.kit.routing import Identify, new_router
from cloche.core.callers import Caller
from cloche.core.errors import ClocheError, NotFound

T = TypeVar("T")
_VERSIONS = ("v1", "v1beta", "v1alpha")
_STATUSES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    409: "ABORTED",
    429: "RESOURCE_EXHAUSTED",
    502: "UNAVAILABLE",
    503: "UNAVAILABLE",
    507: "RESOURCE_EXHAUSTED",
}

Repeated = Annotated[list[T], BeforeValidator(lambda value: value if isinstance(value, list) else [value])]
"""A list, or its one member alone."""


class Proto(BaseModel):
    """Each field may be in camel case or in snake case: one request of the SDK's has both."""

    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True)


class ClosedProto(Proto):
    model_config = ConfigDict(extra="forbid")


async def _by_key(request: Request) -> Caller:
    caller: Caller = await request.app.state.authenticator.identify(
        presented_key(request) or request.query_params.get("key")
    )
    return caller


async def _known_version(version: str) -> None:
    if version not in _VERSIONS:
        raise NotFound(f"The API's version must be one of {', '.join(_VERSIONS)}.", code="unknown_route")


def versioned_router(prefix: str = "/{version}", identify: Identify = _by_key) -> APIRouter:
    return new_router(identify, prefix=prefix, dependencies=[Depends(_known_version)])


def error_body(error: ClocheError) -> Json:
    status = _STATUSES.get(error.status, "INTERNAL" if error.status >= 500 else "INVALID_ARGUMENT")
    cause = {
        "@type": "type.googleapis.com/google.rpc.ErrorInfo",
        "reason": error.code.upper(),
        "domain": "cloche",
        "metadata": {"param": error.param} if error.param else {},
    }
    return {"error": {"code": error.status, "message": error.message, "status": status, "details": [cause]}}


def error_reply(error: ClocheError) -> Response:
    response = reply(error_body(error), error.status)
    if not hasattr(error, "retry_after_s"):
        # Without this, the SDK sends a refused part of an upload twice more, and waits seven seconds.
        response.headers["x-goog-upload-status"] = "final"
    return response
