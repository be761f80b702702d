"""Cursor paging, shared by every listing."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

T = TypeVar("T")
MAX_PAGE = 10_000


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


def every(list_page: Callable[[Window], Page[T]]) -> Iterator[T]:
    """All the items of a listing, oldest first. Each has an `id`."""
    page = list_page(Window(None, 100, "asc"))
    yield from page.items
    while page.has_more:
        page = list_page(Window(page.items[-1].id, 100, "asc"))  # type: ignore[attr-defined]
        yield from page.items
