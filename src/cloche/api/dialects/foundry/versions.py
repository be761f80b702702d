"""What agents and toolboxes have in common: their listings."""

from collections.abc import Callable

from fastapi import Response

from cloche.api.kit.fields import Json
from cloche.api.kit.paging import gathered
from cloche.api.kit.replies import reply
from cloche.core.errors import Unsupported
from cloche.core.paging import Page, Window


def listing(read: Callable[[Window], Page[Json]], window: Window, show: Callable[[Json], Json] = dict) -> Response:
    """The SDK's pager goes on while `last_id` is set, whatever `has_more` says."""
    data, last_id = gathered(read, window, show, lambda row: row.get("id") or row["name"])
    first_id = data[0]["id"] if data else None
    return reply({"object": "list", "data": data, "first_id": first_id, "last_id": last_id, "has_more": bool(last_id)})


async def refuse_before(before: str | None = None) -> None:
    if before is not None:
        raise Unsupported("`before` is not supported. Use `after`, with the other `order`.", param="before")
