"""Cursor paging, shared by every listing."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Generic, Literal, TypeVar

T = TypeVar("T")
MAX_PAGE = 10_000


@dataclass(frozen=True)
class Window:
    """Up to `limit` rows that follow the row whose id is `after`, in order of creation."""

    after: str | None = None
    limit: int = 20
    order: Literal["asc", "desc"] = "desc"


_OLDEST_FIRST = Window(None, 100, "asc")


@dataclass(frozen=True)
class Page(Generic[T]):
    items: list[T]
    has_more: bool


def every(
    list_page: Callable[[Window], Page[T]],
    window: Window = _OLDEST_FIRST,
    id_of: Callable[[T], str] = attrgetter("id"),
) -> Iterator[T]:
    """All the items of a listing, in pages of the size and order of `window`."""
    while (page := list_page(window)).has_more:
        yield from page.items
        window = replace(window, after=id_of(page.items[-1]))
    yield from page.items
