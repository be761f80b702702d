"""What all of Mistral's routes share: errors, and pages by number."""

import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Annotated

from fastapi import Depends, Query, Response

from cloche.api.kit.bodies import parse_json
from cloche.api.kit.fields import Json
from cloche.api.kit.replies import reply
from cloche.core.errors import ClocheError, InvalidInput
from cloche.core.paging import MAX_PAGE, Window

_MALFORMED = ("missing_required_parameter", "unknown_parameter", "invalid_value")
_PAGE_SIZE = 100
NEWEST_FIRST = Window(limit=200)
_UNSET = '"~?~unset~?~sentinel~?~"'
"""What the SDK sends as `metadata` when it was given none."""


def error_reply(error: ClocheError) -> Response:
    if error.code in _MALFORMED:
        steps = [int(step) if step.isdecimal() else step for step in re.findall(r"[^.\[\]]+", error.param or "")]
        return reply({"detail": [{"loc": ["body", *steps], "msg": error.message, "type": error.code}]}, 422)
    kind = "server_error" if error.status >= 500 else "invalid_request_error"
    fields = {"message": error.message, "type": kind, "param": error.param, "code": error.code}
    return reply({"object": "error", **fields}, error.status)


@dataclass(frozen=True)
class Numbered:
    """The page that a listing was asked for, among the things whose metadata holds `metadata`."""

    number: int
    size: int
    metadata: Json

    def of(self, shown: Iterable[Json]) -> list[Json]:
        wanted = self.metadata.items()
        kept = (each for each in shown if all((each.get("metadata") or {}).get(key) == value for key, value in wanted))
        return list(islice(kept, self.number * self.size, (self.number + 1) * self.size))


async def _numbered(
    page: Annotated[int, Query(ge=0, le=10**9)] = 0,
    page_size: Annotated[int, Query(ge=1, le=MAX_PAGE)] = _PAGE_SIZE,
    metadata: str | None = None,
) -> Numbered:
    wanted = parse_json(metadata.encode()) if metadata and metadata != _UNSET else None
    if not isinstance(wanted, dict | None):
        raise InvalidInput("metadata must be a JSON object.", param="metadata")
    return Numbered(page, page_size, wanted or {})


async def _page_or_all(
    page: Annotated[int | None, Query(ge=0, le=10**9)] = None,
    page_size: Annotated[int | None, Query(ge=1, le=MAX_PAGE)] = None,
) -> slice:
    """Everything, unless a page is asked for: the SDK cannot page a history, and would miss the rest."""
    if page is None and page_size is None:
        return slice(0, sys.maxsize)
    number, size = page or 0, page_size or _PAGE_SIZE
    return slice(number * size, (number + 1) * size)


ThePage = Annotated[Numbered, Depends(_numbered)]
PageOrAll = Annotated[slice, Depends(_page_or_all)]
