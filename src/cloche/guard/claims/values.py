"""Reads the numbers in a program's output into a pool that can be searched by size."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum, auto
from operator import itemgetter
from typing import NamedTuple

from cloche.core.verdicts import Source
from cloche.guard.claims import numerals
from cloche.guard.claims.dates import Date, Day, find_dates
from cloche.guard.claims.once import once
from cloche.guard.claims.vocabulary import SCALE_SIGNS, SCALE_WORDS

MAX_LINE_CHARS = 300
_MAX_CANDIDATES = 80

_TOKEN = re.compile(
    r"(?=[-\d.])(?:(?<![\w)\]%.-])-[$€£¥₹]?)?(?:(?P<radix>0(?:x[0-9a-fA-F]++|b[01]++|o[0-7]++))"
    r"|(?P<clock>\d{1,3}:[0-5]\d(?::[0-5]\d(?:\.\d{1,9})?)?)(?![\d:]|\.\d)"
    r"|(?P<numeral>(?:\d++|(?<![\w.])\.\d++)(?>(?:[.,_]\d++)*))(?P<exponent>[eE][-+]?\d{1,6}(?!\w))?"
    r"(?P<suffix> ?%|[kKMB]\b|[万亿]| (?:thousand|million|billion|trillion)\b)?)"
)
_TYPE_NAME = re.compile(r"(?:[Ff]loat|[Ii]nt|time|delta|plex)$")
_NO_NAME = re.compile(r"\\[nt]|\dx|[A-Z]{2}")
_CSV = re.compile(r"[^\d\s],[^\s]|\d,[^\d\s]|\.\d++,\d|\d,\d{1,2}(?![\d,])|\d{4},\d")
_MONTH = re.compile(r"(?<=\b[12]\d{3}-)[01]\d\b")
_SUBTRACTED = re.compile(r"(?:(?<=[*\d][a-z] - )|(?<=\*\*\d - )|(?<=\b[a-z] - ))")
_DAYS = re.compile(r"(\d{1,6}) days?,? $")


class Role(Enum):
    PLAIN = auto()
    PERCENT = auto()
    """Printed with its percent sign."""
    SCALED = auto()
    """The digits of `512.7k`, or the fraction behind `7.4%`."""
    NAME = auto()
    """A date's year, or the digits of `C10442`: it vouches only for the very same whole number."""
    CLOCK = auto()
    """A time, in seconds."""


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
        return sorted(_read_values(self), key=itemgetter(3))

    def is_remark(self, position: int) -> bool:
        line = self.written[slice(*self.line_around(position, position))] if self.remarks else ""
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
        return find_dates(self.text)

    def dates_on(self, day: Day) -> Iterator[Date]:
        return (date for date in self._by_day.get(day[1:], ()) if any(map(day.fits, date.days)))

    @once
    def _by_day(self) -> dict[tuple[int, int], list[Date]]:
        by_day: dict[tuple[int, int], list[Date]] = {}
        for date in self.dates:
            for day in date.days:
                by_day.setdefault(day[1:], []).append(date)
        return by_day

    def line_around(self, start: int, end: int) -> tuple[int, int]:
        reach = max(0, start - MAX_LINE_CHARS)
        limit = min(end + MAX_LINE_CHARS, len(self.text))
        line_end = self.text.find("\n", end, limit)
        return self.text.rfind("\n", reach, start) + 1 or reach, line_end if line_end >= 0 else limit

    def source(self, start: int, end: int) -> Source:
        return Source(self.artifact, start, end, self.written[slice(*self.line_around(start, end))])


class Value(NamedTuple):
    """`size` only finds it in a pool; `literal` is exact."""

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
        self.values = sorted(values, key=itemgetter(0))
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
        if role is None:
            continue
        if token.lastgroup == "numeral" and token[0].lstrip("-").replace(".", "", 1).isdigit():
            if end - at <= numerals.MAX_DIGITS:
                yield Value(float(token[0]), token[0], passage, at, end, role if "." not in token[0] else Role.PLAIN)
                if before == " " and token[0][0] != "-" and _SUBTRACTED.match(text, at):
                    yield value_of("-" + token[0], passage, at - 2, end)
        elif end - at <= numerals.MAX_DIGITS:
            yield from _intricate(token, passage, role, is_csv)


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


def _intricate(token: re.Match[str], passage: Passage, role: Role, is_csv: bool) -> Iterator[Value]:
    start, end = token.span()
    sign = "-" if token[0][0] == "-" else ""
    if radix := token["radix"]:
        yield value_of(Decimal(int(sign + radix, 0)), passage, start, end)
        if radix[2:].isdigit():
            yield value_of(radix[2:], passage, start, end)
    elif token["clock"]:
        yield from _clock(token, passage)
    else:
        numeral, exponent = token["numeral"], token["exponent"] or ""
        readings = numerals.read(numeral, ".")
        is_money = passage.text.endswith(tuple("$€£¥₹"), 0, token.start("numeral"))
        in_brackets = passage.text.endswith(("[", "{", ":"), 0, start)
        for reading in readings:
            yield from _with_suffix(f"{sign}{reading.value:f}{exponent}", token, passage, role)
        if not readings or ("," in numeral and (is_csv or in_brackets) and not is_money):
            offset = token.start("numeral")
            for piece in re.finditer(r"\d+(?:\.\d+)?", numeral):
                literal = sign * (piece.start() == 0) + piece[0] + exponent * (piece.end() == len(numeral))
                yield value_of(literal, passage, offset + piece.start(), offset + piece.end(), role)


def _with_suffix(literal: str, token: re.Match[str], passage: Passage, role: Role) -> Iterator[Value]:
    suffix = (token["suffix"] or "").strip()
    span = token.span()
    if suffix == "%":
        yield value_of(literal, passage, *span, Role.PERCENT)
        yield value_of(Decimal(literal).scaleb(-2, numerals.EXACT), passage, *span, Role.SCALED)
    elif suffix:
        factor = (SCALE_SIGNS.get(suffix) or SCALE_WORDS[suffix])[0]
        yield value_of(literal, passage, *span, Role.SCALED)
        yield value_of(numerals.EXACT.multiply(Decimal(literal), factor), passage, *span)
    else:
        yield value_of(literal, passage, *span, role)


def _clock(token: re.Match[str], passage: Passage) -> Iterator[Value]:
    start, end = token.span("clock")
    parts = [Decimal(part) for part in token["clock"].split(":")]
    seconds = parts[0] * 3600 + parts[1] * 60 + sum(parts[2:])
    yield value_of(seconds, passage, start, end, Role.CLOCK)
    if len(parts) == 2:
        yield value_of(parts[0] * 60 + parts[1], passage, start, end, Role.CLOCK)
    elif days := _DAYS.search(passage.text, max(0, start - 14), start):
        yield value_of(seconds + int(days[1]) * 86_400, passage, days.start(), end, Role.CLOCK)
    yield value_of(parts[0], passage, start, end, Role.NAME)
