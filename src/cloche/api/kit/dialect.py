"""What a dialect gives the server: where it lives, its routes, and the shape of its errors."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fastapi import APIRouter, Response

from cloche.core.errors import ClocheError


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """`error` renders every failure under `prefix`, unknown routes and bad keys included; `Retry-After` is added."""

    prefix: str
    routers: Sequence[APIRouter]
    error: Callable[[ClocheError], Response]
    documented: bool = False
    """Whether its routes are in the OpenAPI document. Vendors document their own."""
    alias: re.Pattern[str] | None = None
    """Matches other starts of a path that stand for `prefix`."""
