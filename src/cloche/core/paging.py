"""Cursor paging, shared by every listing."""

from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Window:
    """Up to `limit` rows that follow the row whose id is `after`, in order of creation."""

    after: str | None = None
    limit: int = 20
    order: Literal["asc", "desc"] = "desc"


@dataclass(frozen=True)
class Page(Generic[T]):
    items: list[T]
    has_more: bool
