"""Counts what a join did to the rows of each side: which were lost, which found no match, and which were repeated."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from cloche.guest.observing.events import Event, Finding, clipped, examples_of, names_of

MAX_KEYED_ROWS = 250_000
"""polars and duckdb do not say which rows matched, so their keys are matched again, up to this many on each side."""
_FEW = 100


def of_pandas(operation: Any, index: Any, left_rows: Any, right_rows: Any, *_: Any, **__: Any) -> Event | None:
    """pandas has just worked out which row of each side goes into each row of the result, so counting is cheap."""
    left, right = operation.orig_left, operation.orig_right  # pandas has taken the keys out of its own `right`
    event = Event("joined", len(left), len(index))
    keys = [key for given in (operation.left_on, operation.right_on) if given is not None for key in given]
    named = [key for key in keys if isinstance(key, str | int)]
    is_cross = any(str(key).startswith("_cross_") for key in named)
    if type(operation).__name__ != "_MergeOperation" or is_cross or "anti" in operation.how:
        return event
    if getattr(operation, "anti_join", False) or left is right:
        return event
    suffixes, kept = operation.suffixes, (operation.how in ("left", "outer"), operation.how in ("right", "outer"))
    sides = [
        _side(left, right, named, suffixes[0], operation.left_join_keys, (left_rows, right_rows), kept),
        _side(right, left, named, suffixes[1], operation.right_join_keys, (right_rows, left_rows), kept[::-1]),
    ]
    event.findings = finding_of(sides)
    return event


def _side(
    frame: Any, other: Any, keys: list[Any], suffix: str | None, values: Any, positions: Any, kept: Any
) -> Finding:
    """Each side has a position for each row of the result: -1 for none. None stands for all its rows, in order."""
    (own, theirs), (own_stay, theirs_stay) = positions, kept
    rows = len(frame)
    lost = repeated = np.empty(0, np.intp)
    if own is not None:
        taken = own[own >= 0] if theirs_stay else own
        if len(taken) > rows:
            times = np.bincount(taken, minlength=rows)
            lost, repeated = np.flatnonzero(times == 0), np.flatnonzero(times > 1)
        else:  # an eighth of the memory, for the usual large side, of which no row is repeated
            absent = np.ones(rows, bool)
            absent[taken] = False
            lost = np.flatnonzero(absent)
            if len(taken) > rows - len(lost):
                repeated = np.flatnonzero(np.bincount(taken) > 1)
    unmatched = np.empty(0, np.intp)
    if theirs is not None and own_stay:
        unmatched = np.flatnonzero(theirs < 0) if own is None else own[theirs < 0]
    side = described(frame.columns, _numeric(frame), other.columns, keys, suffix)
    side |= counted(rows, values, lost=lost, unmatched=unmatched, repeated=repeated)
    side["gaps"] = frame.index.dtype.kind == "i" and frame.index.name is None and _has_gaps(frame.index)
    side["key_first"] |= frame.index.name is not None
    if 0 < len(repeated) <= _FEW or (len(repeated) and len(own) <= MAX_KEYED_ROWS):
        matches = np.flatnonzero(own == repeated[0])[:_FEW]
        side["told_apart_by"] = _varying(other.take(matches if theirs is None else theirs[matches]))
    return side


def _numeric(frame: Any) -> list[bool]:
    return [dtype.kind in "iuf" for dtype in frame.dtypes]


def _has_gaps(index: Any) -> bool:
    return bool(len(index) and (index[0] != 0 or index[-1] != len(index) - 1))


def _varying(rows: Any) -> list[str]:
    """The columns in which the several matches of one row differ."""
    return names_of(name for name, column in rows.items() if len(set(map(str, column.tolist()))) > 1)


def described(columns: Any, numeric: Sequence[bool], others: Any, keys: Sequence[Any], suffix: str | None) -> Finding:
    """A side's columns, under the names that they have in the result."""
    names, shared = list(columns), set(others)
    kept = [
        (f"{name}{suffix or ''}" if name in shared else name, is_number)
        for name, is_number in zip(names, numeric, strict=True)
        if name not in keys
    ]
    return {
        "columns": names_of(name for name, _ in kept),
        "numeric": names_of(name for name, is_number in kept if is_number),
        "keys": names_of(keys),
        "heading": names_of(names[:20]),
        "key_first": bool(names) and names[0] in keys,
    }


def counted(rows: int, keys: Sequence[Any], **positions: Any) -> Finding:
    facts: Finding = {"rows": rows}
    for what, found in positions.items():
        facts[what] = len(found)
        if len(found):
            columns = [list(key.take(found[:10])) for key in keys if key is not None and len(key) == rows]
            facts[f"{what}_keys"] = examples_of(", ".join(map(clipped, row)) for row in zip(*columns, strict=True))
    return facts


def finding_of(sides: list[Finding]) -> list[Finding]:
    uneven = any(side["lost"] or side["unmatched"] or side["repeated"] for side in sides)
    return [{"kind": "join", "sides": sides}] if uneven else []


def by_keys(left: Any, right: Any, kept: tuple[bool, bool], *, nulls_match: bool = False) -> list[Finding]:
    """Each side's counts, from pandas frames of the keys alone. `kept` says whose unmatched rows stay in the result."""
    codes = np.zeros(len(left) + len(right), np.int64)
    missing = np.zeros(len(codes), bool)
    for position in range(left.shape[1]):
        part, values = pd.factorize(pd.concat([left.iloc[:, position], right.iloc[:, position]], ignore_index=True))
        missing |= part < 0
        codes = pd.factorize(codes * (len(values) + 1) + part + 1)[0]
    if not nulls_match:
        codes = np.where(missing, len(codes) + (np.arange(len(codes)) >= len(left)), codes)
    halves = codes[: len(left)], codes[len(left) :]
    sides = []
    for frame, own, theirs, stays in zip((left, right), halves, halves[::-1], kept, strict=True):
        matches = np.bincount(theirs, minlength=len(codes) + 2)[own]
        alone, none = np.flatnonzero(matches == 0), np.empty(0, np.intp)
        keys = [column for _, column in frame.items()]
        repeated = np.flatnonzero(matches > 1)
        side = counted(
            len(frame), keys, lost=none if stays else alone, unmatched=alone if stays else none, repeated=repeated
        )
        sides.append(side | {"matches": int(matches.sum())})
    return sides


def rows_joined(sides: list[Finding]) -> int:
    return int(sides[0]["matches"] + sides[0]["unmatched"] + sides[1]["unmatched"])
