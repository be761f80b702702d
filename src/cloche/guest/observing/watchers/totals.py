"""Finds the rows of a frame that are totals of its other rows."""

import functools
import re
from typing import Any

import numpy as np
import pandas as pd

from cloche.guest.observing.events import Finding, clipped, examples_of
from cloche.guest.observing.watchers.statistics import numbers_of

MAX_SEARCHED_ROWS = 200_000
_LABEL_COLUMNS = 3
_MAX_NUMBER_COLUMNS = 30
_MAX_KEPT = 200
_LAST_ROWS = 2000
_FEW_TEXTS = 200


def _words() -> str:
    from cloche.guest.tables.rows import TOTAL_WORDS  # not above: `tables` imports pandas, whose import loads this

    return TOTAL_WORDS


@functools.cache
def _called() -> re.Pattern[str]:
    return re.compile(rf"\s*(({_words()})\b.*|.*\b({_words()})\W*|all( \w+)?|overall)", re.IGNORECASE)


def is_called_total(text: str) -> bool:
    return bool(_called().fullmatch(text))


def is_mentioned(text: str) -> bool:
    return bool(re.search(_words(), text, re.IGNORECASE))


def in_frame(frame: Any) -> list[Finding]:
    """A row counts when it is called a total and adds up, or can be nothing else. A company may be called Total."""
    if len(frame) < 3:
        return []
    labels = _labels(frame)
    if not labels and not _ends_unlabelled(frame):
        return []
    numbers = {
        clipped(name): np.nan_to_num(values.astype(float))
        for name, column in frame.iloc[:, :_MAX_NUMBER_COLUMNS].items()
        if (values := numbers_of(column)) is not None
    }
    last = len(frame) - 1
    suspects = sorted(labels) or [last]
    adding = {row for values in numbers.values() for row in _adding_up(values, suspects)}
    surely = re.compile(r".*(sub-? ?|grand )total.*", re.IGNORECASE)
    rows = [row for row in suspects if row in adding or surely.fullmatch(labels.get(row, ""))]
    for previous, row in zip([-1, *suspects], suspects[:_MAX_KEPT], strict=False):
        # The figures may be stale. "North total" anywhere, or "Total" at the end, is then known by its size.
        named = re.fullmatch(rf"(.+\s){'?' * (row == last)}({_words()})\W*", labels.get(row, "").strip(), re.IGNORECASE)
        if row not in rows and named and _is_largest([values[previous + 1 : row + 1] for values in numbers.values()]):
            rows.append(row)
    if not rows:
        return []
    amounts = {name: values[rows[-_MAX_KEPT:]].tolist() for name, values in numbers.items()}
    examples = examples_of(labels[row] for row in rows if row in labels)
    return [{"kind": "totals", "count": len(rows), "rows": len(frame), "amounts": amounts, "examples": examples}]


def _is_largest(blocks: list[Any]) -> bool:
    return any(len(values) > 2 and values[-1] > values[:-1].max() for values in blocks)


def _labels(frame: Any) -> dict[int, str]:
    """In a long table, only the last rows are searched."""
    start = 0 if len(frame) <= MAX_SEARCHED_ROWS else len(frame) - _LAST_ROWS
    found: dict[int, str] = {}
    firsts = [column for _, (_, column) in zip(range(_LABEL_COLUMNS), frame.items(), strict=False)]
    for column in (frame.index, *firsts):
        if column.dtype.kind not in "OU" or getattr(column, "nlevels", 1) > 1:
            continue
        values = column.array[start:]
        if called := [text for text in _candidates(values) if type(text) is str and is_called_total(text)]:
            rows = np.flatnonzero(values.isin(called))
            if len(rows) * 2 <= len(frame):
                found |= {start + int(row): values[row] for row in rows}
    return found


def _candidates(values: Any) -> list[Any]:
    if len(distinct := values.unique()) <= _FEW_TEXTS:
        return list(distinct.tolist())
    texts = pd.Series(distinct).astype("str")
    return list(texts[texts.str.contains(rf"{_words()}|all", case=False, na=False)])


def _ends_unlabelled(frame: Any) -> bool:
    return bool(len(frame) > 3 and pd.isna(frame.iat[-1, 0]) and not pd.isna(frame.iat[-2, 0]))


def _adding_up(values: Any, suspects: list[int]) -> list[int]:
    """Those that equal the rows since the previous suspect, the rows up to the next one, or all the plain rows."""
    plain = values.copy()
    plain[suspects] = 0
    sums = np.concatenate([[0], np.cumsum(plain)])
    edges = [-1, *suspects, len(values)]
    found = []
    for previous, row, following in zip(edges, edges[1:], edges[2:], strict=False):
        spans = [(previous + 1, row), (row + 1, following), (0, len(values))]
        totals = [sums[end] - sums[start] for start, end in spans if end - start > 1]
        if values[row] and any(abs(total - values[row]) <= abs(values[row]) / 2000 for total in totals):
            found.append(row)
    return found
