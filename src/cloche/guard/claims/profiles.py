"""Turns the facts in a file's profile into evidence."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from cloche.core.verdicts import PROFILE
from cloche.guard.claims.values import Passage

Facts = Mapping[str, Any]


def columns_of(profiles: Sequence[Facts]) -> list[Facts]:
    return [column for profile in profiles for table in profile["tables"] for column in table["columns"]]


def passages_of(profile: Facts) -> Iterator[Passage]:
    texts = [profile["summary"], *profile["outline"], profile["excerpt"]]
    for table in profile["tables"]:
        if table["whole"]:
            yield _count("rows", table["rows"])
        yield _count("columns", table["column_count"])
        for column in table["columns"]:
            if table["whole"] and column["missing"]:
                yield _count("missing", column["missing"], f" in {column['name']}")
            texts.append(", ".join([f"column {column['name']}", *column["values"]]))
        texts += [table["sheet"] and f"sheet {table['sheet']}", *table["notes"], *table["doubts"]]
        texts += map(", ".join, table["sample"])
    yield from (Passage(text, PROFILE, recalled=True) for text in texts if text)


def _count(noun: str, number: int, place: str = "") -> Passage:
    """The words are for the reader of its source. Only the number is searched."""
    name = f"{noun}{place}: "
    return Passage(f"{name}{number}", PROFILE, recalled=True, start=len(name), counts=noun)
