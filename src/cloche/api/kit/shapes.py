"""The shapes that all routes under /v1 share: errors, lists and deletions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

from fastapi import Response

from cloche.api.kit.paging import gathered, id_of
from cloche.api.kit.replies import reply
from cloche.core.errors import ClocheError
from cloche.core.paging import Page, Window

T = TypeVar("T")
_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


@dataclass(frozen=True)
class ErrorDetail:
    message: str
    type: str
    param: str | None
    code: str


@dataclass(frozen=True)
class ErrorBody:
    error: ErrorDetail


ERRORS: dict[int | str, dict[str, Any]] = {"4XX": {"model": ErrorBody, "description": "The cause and the way out"}}
"""For a router's `responses`, so that the OpenAPI document has the true shape."""


def error_detail(error: ClocheError) -> ErrorDetail:
    kind = "server_error" if error.status >= 500 else _TYPES.get(error.status, "invalid_request_error")
    return ErrorDetail(error.message, kind, error.param, error.code)


def error_reply(error: ClocheError) -> Response:
    return reply(ErrorBody(error_detail(error)), error.status)


@dataclass(frozen=True, kw_only=True)
class Listing(Generic[T]):
    object: Literal["list"] = "list"
    data: list[T]
    first_id: str | None = None
    last_id: str | None = None
    has_more: bool = False


def listing(page: Page[T], show: Callable[[T], Any]) -> Response:
    """`show` gives an item's wire form, a dict or a dataclass, which has an `id`."""
    data = [show(item) for item in page.items]
    ids: Sequence[str | None] = [*map(id_of, data)] or [None]
    return reply(Listing(data=data, first_id=ids[0], last_id=ids[-1], has_more=page.has_more))


def heavy_listing(read: Callable[[Window], Page[T]], window: Window, show: Callable[[T], Any]) -> Response:
    """For items that may hold executions. The page may be shorter than was asked for."""
    data, following = gathered(read, window, show)
    return listing(Page(data, following is not None), lambda shown: shown)


@dataclass(frozen=True)
class Deleted:
    id: str
    object: str
    deleted: bool = True
