"""Reads dates and times in their usual spellings, and says so when day and month could be either way round."""

import datetime
import re
from collections.abc import Iterable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from .numbers import Habits
from .report import Doubt, Report
from .text import Texts, any_match, mapped

STAMP = pa.timestamp("us")
# English, German, French, Spanish, Portuguese, Italian and Dutch. The first three or four letters will do too.
_MONTH_NAMES = (
    "january januar janvier enero janeiro gennaio januari jänner",
    "february februar février febrero fevereiro febbraio februari",
    "march märz mars marzo março maart mrz mrt",
    "april avril abril aprile",
    "may mai mayo maio maggio mei",
    "june juni juin junio junho giugno",
    "july juli juillet julio julho luglio",
    "august août agosto augustus",
    "september septembre septiembre setembro settembre",
    "october oktober octobre octubre outubro ottobre",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dezembro dicembre",
)
_MONTHS = {
    name[:length]: number
    for number, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in (3, 4, None)
    if name[:length] != "jui"
}
_NAME = r"(?P<m>[^\W\d]{3,10})\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
_DAY = r"(?P<d>\d\d?)(?:st|nd|rd|th|er|\.)?"
_EITHER_WAY = re.compile(r"(?P<d>\d\d?)(?:[-/]|\.(?=\d\d\.| ?\d\d?\. ?\d{4})) ?(?P<m>\d\d?)[-/.] ?(?P<y>\d{4}|\d\d)")
_ONE_WAY = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(?P<y>[0-2]\d{3}|9999)[-/.年년] ?(?P<m>\d\d?)[-/.月월] ?(?P<d>\d\d?)[日일.]?",
        rf"(?P<y>\d{{4}})[-/ ]{_NAME}[-/ ]{_DAY}",
        rf"{_WEEKDAY}{_DAY}(?: de | of |[-/ ]?){_NAME}(?: de |,? |[-/]?)(?P<y>\d{{4}}|\d\d)",
        rf"{_WEEKDAY}{_NAME}[-/ ]+{_DAY}(?:, ?|[-/ ])(?P<y>\d{{4}}|\d\d)",
    )
]
# Read by both `re` and RE2.
_PARTS = (
    r"^(?P<day>.+?)(?:(?:T|,? +|,? at )(?P<time>\d\d?:\d\d(?::\d\d(?:[.,]\d{1,9})?)?"
    "(?:[ \u202f]?[AaPp][Mm])?)"
    r" ?(?P<zone>Z|UTC|GMT|[+-][01]\d(?::?[0-5]\d)?|))?$"
)
_PARTS_RE = re.compile(_PARTS)


def looks_like_date(text: str) -> bool:
    parts = _PARTS_RE.match(text) if len(text) < 64 and any(map(str.isdigit, text)) else None
    return bool(parts and (_day(parts["day"], True) or _day(parts["day"], False)))


def orders_shown_by(texts: Iterable[str]) -> set[bool]:
    """True if some of these dates can only be day first, False if some can only be month first."""
    found = (match for text in texts if (match := _EITHER_WAY.match(text)))
    return {int(match["d"]) > 12 for match in found if (int(match["d"]) > 12) != (int(match["m"]) > 12)}


def read_dates(texts: Texts, column: str, habits: Habits, report: Report) -> Any:
    """Timestamps, null where a value is no date. None when only some values have a time zone."""
    if any_match(texts, r"\d:\d\d"):
        parts = pc.extract_regex(texts, _PARTS)
        days, times, zones = (pc.struct_field(parts, at) for at in range(3))
    else:
        days, times, zones = texts, None, None
    distinct = pc.unique(days).drop_null().to_pylist()
    dayfirst = _order([day for day in distinct if _EITHER_WAY.fullmatch(day)], column, habits, report)
    if any(re.search(r"^\D*\d\d?\D+(\d\d?\D+)?\d\d$", day) for day in distinct):
        report.note("two-digit years read as 1969 to 2068", column=column)
    stamps = mapped(days, lambda day: _day(day, dayfirst), STAMP)
    if times is None:
        return stamps
    stamps = pc.add(stamps, mapped(times, _time, pa.duration("us")))
    named = pc.unique(zones.filter(pc.is_valid(stamps))).to_pylist()
    if "" in named or not named:
        return stamps if len(named) <= 1 else None
    stamps = pc.subtract(stamps, mapped(zones, _offset, pa.duration("us")))
    offsets = {_offset(zone) for zone in named}
    if len(offsets) > 1:
        report.note("several time zones, converted to UTC", column=column)
    zone = str(datetime.timezone(offsets.pop())).removeprefix("UTC") if len(offsets) == 1 else ""
    return stamps.cast(pa.timestamp("us", zone or "UTC"))


def _order(days: list[str], column: str, habits: Habits, report: Report) -> bool:
    if not days:
        return True
    shown = orders_shown_by(days)
    if habits.dayfirst_given and shown != {not habits.dayfirst}:
        return bool(habits.dayfirst)
    if len(shown) == 1 or (not shown and habits.dayfirst is not None):
        dayfirst = shown.pop() if shown else bool(habits.dayfirst)
        report.note(f"dates are {'day' if dayfirst else 'month'} first", column=column)
        return dayfirst
    firsts_of_months = len(days) > 2 and all(re.match(r"0?1\D", day) for day in days)
    dayfirst = "." in days[0] or habits.sep == ";" or habits.decimal == "," or firsts_of_months
    if not shown and any(_day(day, True) != _day(day, False) for day in days):
        text = f"day and month could be either way round; read as {'day' if dayfirst else 'month'} first"
        report.doubt(
            text,
            example=days[0],
            fix=f"else give dayfirst={not dayfirst}",
            column=column,
            kind=Doubt.DAY_FIRST if dayfirst else Doubt.MONTH_FIRST,
        )
    return dayfirst


def _day(text: str, dayfirst: bool) -> datetime.datetime | None:
    either = _EITHER_WAY.fullmatch(text)
    match = either or next((match for pattern in _ONE_WAY if (match := pattern.fullmatch(text))), None)
    if match is None:
        return None
    year, day = int(match["y"]), int(match["d"])
    month = int(match["m"]) if match["m"].isdecimal() else _MONTHS.get(match["m"].lower(), 0)
    if len(match["y"]) == 2:
        year += 1900 if year >= 69 else 2000
    try:
        return datetime.datetime(year, day, month) if either and not dayfirst else datetime.datetime(year, month, day)
    except ValueError:
        return None


def _time(text: str) -> datetime.timedelta | None:
    clock = text.lower().rstrip("apm \u202f").replace(",", ".") or "0"
    hours, minutes, seconds = [*map(float, clock.split(":")), 0, 0][:3]
    if text.lower().endswith("m") and hours <= 12:
        hours = hours % 12 + (12 if text.lower().endswith("pm") else 0)
    valid = (hours < 24 and minutes < 60 and seconds < 61) or (hours, minutes, seconds) == (24, 0, 0)
    return datetime.timedelta(hours=hours, minutes=minutes, seconds=seconds) if valid else None


def _offset(zone: str) -> datetime.timedelta:
    if not zone.startswith(("+", "-")):
        return datetime.timedelta()
    offset = datetime.timedelta(hours=int(zone[1:3]), minutes=int(zone[3:].lstrip(":") or 0))
    return -offset if zone[0] == "-" else offset
