"""Looks at values that a conversion turns into missing ones, dates that could be read two ways, and `dropna`."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from cloche.guest.observing.events import Event, Finding, clipped, examples_of, names_of

_MEANS_MISSING = frozenset({"", "-", "--", "–", "—", ".", "..", "?", "na", "n/a", "n.a.", "#n/a", "nan", "nat", "none"})
_MEANS_MISSING |= {"null", "<na>"}
DAY_AND_MONTH = re.compile(r"\s*(\d\d?)[/.-](\d\d?)[/.-](?:\d{4}|\d\d)\b")
_MAX_PATTERNS = 20
_MAX_HOLED_COLUMNS = 60


def of_number(result: Any, arg: Any, errors: str = "raise", *_: Any, **__: Any) -> Event | None:
    return _event(arg, _became_missing("coerced", arg, result) if errors == "coerce" else [])


def of_duration(result: Any, arg: Any, unit: Any = None, errors: str = "raise") -> Event | None:
    return of_number(result, arg, errors)


def of_date(result: Any, arg: Any, errors: str = "raise", *args: Any, **kwargs: Any) -> Event | None:
    findings = _became_missing("coerced", arg, result) if errors == "coerce" else []
    settled = args or "dayfirst" in kwargs or kwargs.get("format") not in (None, "mixed")
    if not settled and isinstance(arg, pd.Series | pd.Index) and arg.dtype.kind in "OU":
        texts = pd.Series(arg)
        if _could_swap(texts.iloc[:20].dropna().tolist()) is not None and _could_swap(texts.dropna().unique()):
            findings += date_order(clipped(arg.name), pd.Series(result), day_first=False)
    return _event(arg, findings)


def _could_swap(texts: Iterable[Any]) -> bool | None:
    """None when a date shows its order. Otherwise, whether the order makes a difference."""
    differs = False
    for text in texts:
        found = DAY_AND_MONTH.match(str(text))
        if not found or max(map(int, found.groups())) > 12:
            return None
        differs |= int(found[1]) != int(found[2])
    return differs


def date_order(column: str, dates: Any, *, day_first: bool | None) -> list[Finding]:
    """The firsts of several months are no accident, so they show that the order was right."""
    if dates.dtype.kind == "M" and (dates.dropna().dt.day == 1).all() and dates.nunique() > 2:
        return []
    return [{"kind": "date_order", "column": column, "day_first": day_first}]


def of_mapping(result: Any, series: Any, func: Any = None, *_: Any, **kwargs: Any) -> Event | None:
    """For `map` and `apply`. A function counts only if it turns most texts into numbers or dates, like a parser."""
    func = kwargs.get("arg", func)
    if not isinstance(result, pd.Series):
        return None
    if not callable(func):
        return _event(series, _became_missing("unmapped", series, result))
    if series.dtype.kind not in "OU" or result.dtype.kind not in "fM":
        return None
    return _event(
        series, [each for each in _became_missing("coerced", series, result) if each["count"] * 2 < len(series)]
    )


def of_extract(result: Any, methods: Any, pat: Any, *_: Any, **__: Any) -> Event | None:
    """Only a pattern for numbers, which most of the values fit, is taken for a conversion."""
    if "\\d" not in str(pat) or (result.ndim > 1 and result.shape[1] > 1):
        return None
    found = _became_missing("coerced", methods._orig, result.iloc[:, 0] if result.ndim > 1 else result)
    return _event(methods._orig, [each for each in found if each["count"] * 2 < each["rows"]])


def _event(values: Any, findings: list[Finding]) -> Event | None:
    return Event(findings=findings, column=clipped(getattr(values, "name", None))) if findings else None


def _became_missing(kind: str, before: Any, after: Any) -> list[Finding]:
    gone = np.asarray(pd.isna(after))
    if gone.ndim != 1 or not gone.any() or isinstance(before, pd.DataFrame):
        return []
    lost = pd.Series(before)[gone].dropna()
    if lost.dtype.kind in "OU":
        lost = lost[~lost.astype(str).str.strip().str.lower().isin(_MEANS_MISSING)]
    facts = {"column": clipped(getattr(before, "name", None)), "count": len(lost), "rows": len(gone)}
    return [{"kind": kind, **facts, "examples": examples_of(lost)}] if len(lost) else []


def of_dropna(frame: Any, *, axis: Any = 0, how: Any = "any", subset: Any = None, **kwargs: Any) -> Event | None:
    """Which columns each dropped row lacks. Whether those play a part is known only at the statistic.

    A `subset` is a choice, so those rows are only counted.
    """
    if axis not in (0, "index") or how == "all" or "thresh" in kwargs:
        return None
    looked_at = frame if subset is None else frame[list(subset) if pd.api.types.is_list_like(subset) else [subset]]
    names: list[Any] = []
    lacks = np.zeros(len(frame), np.uint64)
    for name, column in looked_at.items():
        if (holes := column.isna().to_numpy()).any():
            lacks[holes] |= np.uint64(1 << min(len(names), _MAX_HOLED_COLUMNS))
            names.append(name)
    if not names:
        return None
    counts = Counter(pd.Series(lacks[lacks > 0]).value_counts().to_dict())
    patterns = [
        [names_of(name for bit, name in enumerate(names) if int(bits) >> bit & 1), count]
        for bits, count in counts.most_common(_MAX_PATTERNS)
    ]
    finding = {"kind": "dropna", "rows": len(frame), "patterns": patterns}
    return Event("dropped", len(frame), len(frame) - counts.total(), [finding] if subset is None else [])
