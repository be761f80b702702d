"""The quick way to read a column of nothing but ISO dates, which is what a large clean file holds."""

import re
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from .text import Texts, buffers

_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?P<utc>Z)?)?")
_PART_ROWS = 1 << 17  # bounds the intermediate arrays
_DAY_US = 86_400 * 10**6
# By year from 1900, then by month as written. A month that does not exist has no days.
_MONTHS = np.arange("1900-01", "2100-02", dtype="datetime64[M]").astype("datetime64[D]").astype(np.int64)
_FIRST_DAY, _DAYS = np.zeros((2, 200, 100), np.int32)
_FIRST_DAY[:, 1:13], _DAYS[:, 1:13] = _MONTHS[:-1].reshape(200, 12), np.diff(_MONTHS).reshape(200, 12)


def read_iso(texts: Texts, first: str) -> pd.Series | None:
    """None unless every value is an ISO date or time."""
    match = _ISO.fullmatch(first)
    if match is None:
        return None
    kind = pa.timestamp("us", "UTC" if match["utc"] else None)
    stamps = rest = np.empty(len(texts), "datetime64[us]")
    try:
        for batch in pa.table([texts], ["texts"]).to_batches(_PART_ROWS):
            chunk, part, rest = batch[0], rest[: len(batch)], rest[len(batch) :]
            if match["utc"] or (days := _days(chunk)) is None:
                part[:] = chunk.cast(kind).to_numpy(zero_copy_only=False)
            else:
                np.multiply(days, _DAY_US, out=part.view(np.int64), dtype=np.int64)
    except pa.ArrowInvalid:
        return None
    values = pd.Series(stamps, copy=False)
    return values.dt.tz_localize("UTC") if match["utc"] else values


def _days(chunk: Any) -> Any:
    """Days since 1970 if every value is a day from 1900 to 2099, else None. Arrow takes twice as long."""
    bounds, data = next(buffers(pa.chunked_array([chunk])), (np.zeros(2), b""))
    if chunk.null_count or (np.diff(bounds) != 10).any():
        return None
    century = np.ndarray(len(chunk), "<u2", data, 0, (10,)).copy()
    recent = century == _word(b"20")
    # The other eight bytes are worked on as one number: digits become 0 to 9 and dashes 0, or a top bit shows it.
    digits = np.ndarray(len(chunk), "<u8", data, 2, (10,)) ^ _word(b"00-00-00")
    overflow = np.bitwise_or.reduce(digits) | np.bitwise_or.reduce(digits + _word(b"\x76\x76\x7f\x76\x76\x7f\x76\x76"))
    if overflow & _word(b"\x80" * 8) or not (recent | (century == _word(b"19"))).all():
        return None
    digits *= 10 * 256 + 1  # adds ten times each byte to the next
    year, month, day = digits.view(np.uint8).reshape(-1, 8).T[1::3].astype(np.int16, order="C")
    months = ((recent * np.int16(100) + year) * 100 + month).astype(np.intp)
    if not day.all() or (day > _DAYS.take(months)).any():
        return None
    return _FIRST_DAY.take(months) + (day - 1)


def _word(text: bytes) -> int:
    return int.from_bytes(text, "little")
