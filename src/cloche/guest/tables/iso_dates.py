"""The quick way to read a column of nothing but ISO dates, which is what a large clean file holds."""

import re
from typing import Any

import pyarrow as pa

from .text import Texts

_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?P<utc>Z)?)?")


def read_iso(texts: Texts, first: str) -> Any:
    """Timestamps, or None unless every value is an ISO date or time."""
    match = _ISO.fullmatch(first)
    try:
        return texts.cast(pa.timestamp("us", "UTC" if match["utc"] else None)) if match else None
    except pa.ArrowInvalid:
        return None
