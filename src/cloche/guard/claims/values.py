"""Reads the numbers in a program's output into a pool that can be searched by size."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum, auto
from itertools import chain, repeat
from operator import attrgetter
from typing import NamedTuple

from cloche.core.verdicts import Source
from cloche.guard.claims import numerals
from cloche.guard.claims.dates import Date, Day, find_dates
from cloche.guard.claims.figure import Figure, Form
from cloche.guard.claims.figures import numbers_in
from cloche.guard.claims.once import once
from cloche.guard.claims.prose import Prose

MAX_LINE_CHARS = 300
_MAX_CANDIDATES = 80

_TOKEN = re.compile(
    r"(?=[-\d.])(?:(?<![\w)\]%.-])-[$€£¥₹]?)?(?:0(?:x[0-9a-fA-F]++|b[01]++|o[0-7]++)"
    r"|\d{1,3}:[0-5]\d(?::[0-5]\d(?:\.\d{1,9})?)?(?![\d:]|\.\d)"
    r"|(?:\d++|(?<![\w.])\.\d++)(?>(?:[.,_]\d++)*)(?:[eE][-+]?\d{1,6}(?!\w))?"
    r"(?: ?%|[kKMB]\b|[万亿]| (?:thousand|million|billion|trillion)\b)?)",
    re.ASCII,
)
_TYPE_NAME = re.compile(r"(?:[Ff]loat|[Ii]nt|time|delta|plex)$")
_NO_NAME = re.compile(r"\\[nt]|\dx|[A-Z]{2}")
_CSV = re.compile(r"[^\d\s],[^\s]|\d,[^\d\s]|\.\d++,\d|\d,\d{1,2}(?![\d,])|\d{4},\d")
_MONTH = re.compile(r"(?<=\b[12]\d{3}-)[01]\d\b")


class Role(Enum):
    PLAIN = auto()
    PERCENT = auto()
    """Printed with its percent sign."""
    SCALED = auto()
    """The digits of `512.7k`, or the fraction behind `7.4%`."""
    NAME = auto()
    """A date's year, or the digits of `C10442`: it vouches only for the very same whole number."""
    CLOCK = auto()
    """A time, in seconds, minutes or hours."""


@dataclass(frozen=True, eq=False)
class Passage:
    """A text that may be a source."""

    written: str
    artifact: str
    execution_id: str | None = None
    recalled: bool = False
    """From an earlier execution or a file's profile."""
    code: str = ""
    """What printed it."""
    remarks: tuple[str, ...] = ()
    """Lines in it that cloche printed, and the code did not compute."""
    start: int = 0
    """Where its output begins."""
    counts: str = ""
    """What its number counts, if cloche counted it."""

    @once
    def values(self) -> list["Value"]:
        return sorted(_read_values(self), key=attrgetter("start"))

    def is_remark(self, position: int) -> bool:
        line = self.source(position, position).line if self.remarks else ""
        return any(line == remark or (len(line) > MAX_LINE_CHARS and line in remark) for remark in self.remarks)

    @once
    def printing(self) -> str:
        """The lines of code that show something, which are all that a bare number has for a label."""
        lines = self.code.strip().split("\n")
        return " ".join(line for line in lines if "print" in line or line is lines[-1])[-200:]

    @once
    def text(self) -> str:
        return numerals.plain(self.written)

    @once
    def dates(self) -> list[Date]:
        return [date for date in find_dates(self.text) if date.start >= self.start]

    @once
    def days(self) -> dict[Day, Date]:
        """Its dates by their days. Each day is a key twice: with its year, and without."""
        return {key: date for date in self.dates for day in date.days for key in (day, day._replace(year=None))}

    def source(self, start: int, end: int) -> Source:
        before = self.written[max(0, start - MAX_LINE_CHARS) : start].rpartition("\n")[2]
        after = self.written[end : end + MAX_LINE_CHARS].partition("\n")[0]
        return Source(self.artifact, start, end, before + self.written[start:end] + after)


class Value(NamedTuple):
    """One number of a passage. `size` is a float, which serves to search and rank; `literal` is exact."""

    size: float
    literal: str
    passage: Passage
    start: int = 0
    end: int = 0
    role: Role = Role.PLAIN

    @property
    def exact(self) -> Decimal:
        return Decimal(self.literal)


class Pool:
    def __init__(self, values: Iterable[Value]) -> None:
        self.values = sorted(values, key=attrgetter("size"))
        self._sizes = [value.size for value in self.values]

    def between(self, low: Decimal, high: Decimal, limit: int = _MAX_CANDIDATES) -> list[Value]:
        """Rounding to a float keeps order, so the slice misses nothing."""
        first = bisect_left(self._sizes, float(low))
        last = bisect_right(self._sizes, float(high))
        return [value for value in self.values[first : min(last, first + limit)] if low <= value.exact <= high]

    def within(self, low: float, high: float, limit: int) -> list[Value]:
        """At most `limit` values of about that size, spread evenly if there are more."""
        first, last = bisect_left(self._sizes, low), bisect_right(self._sizes, high)
        return self.values[first : last : (last - first) // limit + 1]


def value_of(number: Decimal | str, passage: Passage, start: int = 0, end: int = 0, role: Role = Role.PLAIN) -> Value:
    return Value(float(number), str(number), passage, start, end, role)


def _read_values(passage: Passage) -> Iterator[Value]:
    text = passage.text
    is_csv = "," in text and bool(_CSV.search(text))
    dates = iter(passage.dates)
    date = next(dates, None)
    for token in _TOKEN.finditer(text, passage.start):
        at, end = token.span()
        while date and date.end <= at:
            date = next(dates, None)
        before = text[at - 1] if at else "\n"
        role = _role(text, at, before)
        if date and date.start <= at:
            role = Role.NAME if len(token[0]) == 4 and token[0].isdigit() else None
        if role is None or end - at > numerals.MAX_DIGITS:
            continue
        if token[0].lstrip("-").replace(".", "", 1).isdigit():
            yield Value(float(token[0]), token[0], passage, at, end, role if "." not in token[0] else Role.PLAIN)
            continue
        may_be_list = "," in token[0] and (is_csv or before in "[{:") and before not in "$€£¥₹"
        for each in (token[0], token[0].replace(",", ";")) if may_be_list else (token[0],):
            yield from (value for figure in numbers_in(Prose(each), each) for value in values_of(figure, passage, at))


def values_of(figure: Figure, passage: Passage, offset: int = 0) -> Iterator[Value]:
    """A figure with a unit or a scale is also there without it, and one with parts is also each of them."""
    span, numbers = (offset + figure.start, offset + figure.end), list(figure.values())
    if figure.form is Form.DURATION:
        yield from (value_of(number, passage, *span, Role.CLOCK) for number in numbers)
        yield from (value_of(part.value, passage, *span, Role.NAME) for part in figure.parts[:1])
    elif figure.percent and numbers:
        yield value_of(numbers[0], passage, *span, Role.PERCENT)
        yield value_of(numbers[0].scaleb(-2, numerals.EXACT), passage, *span, Role.SCALED)
    else:
        roles = chain([Role.PLAIN], repeat(Role.SCALED if figure.scaled else Role.PLAIN))
        yield from (value_of(number, passage, *span, role) for number, role in zip(numbers, roles, strict=False))
    if figure.form is not Form.DURATION or passage.artifact == "given":
        yield from (value for part in figure.parts for value in values_of(part, passage, offset))


def _role(text: str, at: int, before: str) -> Role | None:
    """None for digits that are no data at all: `float64`, `line 27`, the month of `2024-03`."""
    if before in " [":
        return None if text.endswith((", line ", "In["), 0, at) else Role.PLAIN
    if before.isalpha() or before == "_":
        if _TYPE_NAME.search(text, max(0, at - 5), at):
            return None
        return Role.NAME if before.isascii() and not _NO_NAME.match(text[at - 2 : at]) else Role.PLAIN
    if before == "-" and _MONTH.match(text, at):
        return None
    return Role.NAME if _MONTH.match(text, at + 5) else Role.PLAIN
