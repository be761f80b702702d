"""The calls of polars that are watched: joins, and reads of the first rows."""

import os
import re
from typing import Any

from cloche.guest.observing.events import Event, Finding, unchecked
from cloche.guest.observing.hooks import watch
from cloche.guest.observing.watchers import joins, reading

MAX_SCANNED_BYTES = 2**25
"""The keys of a lazy join have to be computed. That is not done from files larger than this."""
_SCANNED = re.compile(r"SCAN \[([^,\]]+)")
_KEPT = {"inner": (False, False), "left": (True, False), "right": (False, True), "full": (True, True)}


def install(polars: Any) -> None:
    passing = ("polars._utils.deprecation", "polars._utils.expired")
    watch(polars.DataFrame, "join", after=_of_join, through=passing)
    watch(polars.LazyFrame, "join", after=_of_join, through=passing)
    watch(polars, "read_csv", after=reading.of_polars)


def _of_join(result: Any, left: Any, other: Any, on: Any = None, how: str = "inner", **options: Any) -> Event:
    event = Event("joined", getattr(left, "height", None), getattr(result, "height", None))
    if how not in _KEPT or left is other:
        return event
    frames = (left, other)
    keys = [_listed(options.get(name) if on is None else on) for name in ("left_on", "right_on")]
    values = [_keys(frame, own) for frame, own in zip(frames, keys, strict=True)]
    if values[0] is not None and values[1] is not None:
        counts = joins.by_keys(values[0], values[1], _KEPT[how], nulls_match=options.get("nulls_equal", False))
        event.rows_in, event.rows_out = len(values[0]), joins.rows_joined(counts)
    elif how == "inner" and event.rows_in and event.rows_out is not None and _is_lookup(values[1]):
        counts = [_counts(event.rows_in, lost=event.rows_in - event.rows_out), _counts(len(values[1]), lost=0)]
    else:
        event.findings = [unchecked("large_join")]
        return event
    named = [key for key in keys[0] + keys[1] if isinstance(key, str)]
    schemas = [frame.collect_schema() for frame in frames]
    for side, own, theirs, suffix in zip(
        counts, schemas, schemas[::-1], ("", options.get("suffix", "_right")), strict=True
    ):
        side |= joins.described(
            own.names(), [kind.is_numeric() for kind in own.dtypes()], theirs.names(), named, suffix
        )
    event.findings = joins.finding_of(counts)
    return event


def _listed(keys: Any) -> list[Any]:
    return list(keys) if isinstance(keys, list | tuple) else [keys]


def _is_lookup(keys: Any) -> bool:
    """With no key twice, the rows that the other side lost follow from the size of the result."""
    return keys is not None and not keys.duplicated().any()


def _counts(rows: int, *, lost: int) -> Finding:
    return {"rows": rows, "lost": lost, "unmatched": 0, "repeated": 0}


def _keys(frame: Any, keys: list[Any]) -> Any:
    """As a pandas frame, or None when there are too many."""
    if hasattr(frame, "height"):
        return frame.select(keys).to_pandas() if frame.height <= joins.MAX_KEYED_ROWS else None
    plan = frame.explain(optimized=False)
    if "python" in plan.lower():  # the user's own function must not run twice
        return None
    if "cross join" in plan.lower() or sum(map(os.path.getsize, _SCANNED.findall(plan))) > MAX_SCANNED_BYTES:
        return None
    found = frame.select(keys).head(joins.MAX_KEYED_ROWS + 1).collect()
    return found.to_pandas() if found.height <= joins.MAX_KEYED_ROWS else None
