"""Finds rows that a filter or a grouping takes for different, though they differ only by case or spaces."""

import re
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import pandas as pd

from cloche.guest.observing.events import Event, Finding, clipped, examples_of, unchecked

MAX_ROWS = 1_000_000
"""A longer column is searched at evenly spaced rows. What is found there is then counted in all."""
_MAX_DISTINCT = 50_000
_MAX_ASKED = 1000
_MAX_GROUPS = 2000
_PLAIN_PATTERN = re.compile(r"[\w '&/-]{3,}")


def folded(text: str) -> str:
    return " ".join(text.split()).casefold()


def is_text(values: Any) -> bool:
    return values.dtype.kind in "OU"


def of_comparison(result: Any, series: Any, other: Any, operator: Any) -> Event | None:
    if type(other) is not str or operator.__name__ not in ("eq", "ne"):
        return None
    return _missed_among(series, [other])


def of_isin(result: Any, series: Any, values: Any) -> Event | None:
    if not hasattr(values, "__len__") or len(values) > _MAX_ASKED:
        return None
    return _missed_among(series, [value for value in values if type(value) is str])


def of_search(result: Any, methods: Any, pat: Any, *args: Any, **kwargs: Any) -> Event | None:
    """For `.str.contains` and its kin, with plain words. Only a value that is the very word counts."""
    words = list(pat) if isinstance(pat, tuple) else pat.split("|")
    series = methods._orig
    if not all(map(_PLAIN_PATTERN.fullmatch, words)) or kwargs.get("case") is False or kwargs.get("flags"):
        return None
    wanted = set(map(folded, words))
    return _missed(series, lambda text: folded(text) in wanted, lambda rows: rows & ~result.fillna(False).astype(bool))


def _missed_among(series: Any, asked: list[str]) -> Event | None:
    exact, wanted = set(asked), set(map(folded, asked))
    return _missed(series, lambda text: text not in exact and folded(text) in wanted) if asked else None


def _missed(
    series: Any, is_near: Callable[[str], bool], unless_found: Callable[[Any], Any] = pd.Series
) -> Event | None:
    if not is_text(series):
        return None
    stride = -(-len(series) // MAX_ROWS)
    distinct = (series.iloc[::stride] if stride > 1 else series).unique()
    findings = [unchecked("long_filter")] if stride > 1 or len(distinct) > _MAX_DISTINCT else []
    if near := [text for text in distinct[:_MAX_DISTINCT].tolist() if type(text) is str and is_near(text)]:
        missed = series[unless_found(series.isin(near))]
        if len(missed):
            facts = {"column": clipped(series.name), "count": len(missed), "rows": len(series)}
            findings.append({"kind": "spelling", **facts, "examples": examples_of(missed.unique())})
    return Event(findings=findings) if findings else None


def among_groups(grouping: Any) -> list[Finding]:
    labels = grouping.uniques if hasattr(grouping, "uniques") else grouping.result_index
    if not is_text(labels) or len(labels) > _MAX_GROUPS or not (split := _split(labels.tolist())):
        return []
    return _split_groups(grouping.name, pd.Series(grouping.grouping_vector).value_counts(), split)


def of_counts(result: Any, series: Any, *args: Any, **kwargs: Any) -> Event | None:
    if not is_text(series) or len(result) > _MAX_GROUPS or not (split := _split(result.index.tolist())):
        return None
    return Event(findings=_split_groups(series.name, series.value_counts(), split))


def _split(labels: list[Any]) -> list[list[str]]:
    alike = defaultdict(list)
    for label in labels:
        if type(label) is str and len(label.strip()) > 1:
            alike[folded(label)].append(label)
    return [spelt for spelt in alike.values() if len(spelt) > 1]


def _split_groups(column: Any, counts: Any, split: list[list[str]]) -> list[Finding]:
    findings = []
    for spelt in split[:5]:
        usual, *others = sorted(spelt, key=lambda label: -counts[label])
        facts = {"column": clipped(column), "count": int(counts[others].sum()), "rows": int(counts.sum())}
        findings.append({"kind": "split_group", **facts, "examples": examples_of(others), "about": clipped(usual)})
    return findings
