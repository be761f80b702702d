"""Reads numbers as people write them: 1.234,50 €, (12), 7 %, 1 200 kg. Codes that only look like numbers stay text."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from .report import Doubt, Report
from .text import Texts, all_match, any_match, blanked

# Patterns here are read by both `re` and RE2.
_CURRENCY = (
    r"[A-Z]{0,2}[$€£¥￥₹₩₽₺₪฿₫₴₦₱]|USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|RMB|INR|BRL|MXN|SEK|NOK|DKK|PLN|CZK|HUF|ZAR|RUB"
    r"|kr\.?|zł|Kč|Ft|Fr\.|Rs\.?|円|元|원"
)
_UNIT = r"[mk]?g|[mck]m|m[²³23]|km/h|mph|m/s|ml|lbs?|oz|ft|[kMG]?Wh|[kM]W|[kKMGT]B|ms|min|hrs?|pcs|°[CF]?|℃"
_SPACED_UNIT = r"[mlLsht]|units?"
UNIT_LABEL = re.compile(rf"[(\[].*[)\]]|(in )?({_CURRENCY}|{_UNIT}|{_SPACED_UNIT}|%)")
_SPACE = "[ \xa0\u202f\u2009]"
_GAP = "[ \xa0\u202f\u2009'’]"
_PLAIN = r"^[+-]?((\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?|(?i:inf|infinity))$"
_WRITTEN = (
    rf"^(?P<sign>[-+−–(]?){_SPACE}*(?P<before>{_CURRENCY}|){_SPACE}*(?P<inner>[-−(]?)"
    rf"(?P<digits>(?:\d(?:(?:[\d.,]|{_GAP})*\d)?|[.,]\d+)(?:[eE][+-]?\d{{1,3}})?)(?P<early>\)?)"
    rf"(?P<after>{_SPACE}*(?:{_CURRENCY}|{_UNIT}|%)|{_SPACE}(?:{_SPACED_UNIT})|){_SPACE}*(?P<close>[-−)]?)$"
)


def _grammar(decimal: str, group: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(({group}|{_GAP})\d{{3}})+|[1-9]\d?({group}\d\d)+{group}\d{{3}}"
    return rf"^(\d*|{grouped})({decimal}\d+)?([eE][+-]?\d+)?$"


_GRAMMARS = {".": _grammar(r"\.", ","), ",": _grammar(",", r"\.")}
_FULL_WIDTH = {0xFEE0 + ord(character): character for character in "0123456789.,-+%"}
_OTHER = {".": ",", ",": "."}
_PLAIN_RE, _WRITTEN_RE = re.compile(_PLAIN), re.compile(_WRITTEN)
_GRAMMAR_RES = {mark: re.compile(grammar) for mark, grammar in _GRAMMARS.items()}
MEASURE = re.compile(r"price|amount|cost|total|value|rate|sum|fee|tax|score|weight|balance|sales|revenue", re.I)
"""The name of a column whose values are surely quantities."""
LEADING_ZEROS = "kept as text for its leading zeros"
# A float holds 15 digits exactly, so one missing value would change a longer id.
_CODES = {
    r"^0\d": LEADING_ZEROS,
    r"^\d{16,}$": "kept as text, being too long for a number",
    r"^\+\d{10,}$": "kept as text, like phone numbers",
    r"^\d+[eE][3-9]\d\d$": "kept as text, being too large for a number",
    # Programs write an exponent with a sign or after a point.
    r"^(\d+E|\d{3,}e)\d+$": "kept as text, since 1E5 may be a code",
}
_CODE_RE = re.compile("|".join(_CODES))


@dataclass(frozen=True)
class Habits:
    """What the rest of the file suggests. `decimal` and `dayfirst` are what it shows, or what was given."""

    decimal: str | None = None
    decimal_given: bool = False
    sep: str | None = None
    dayfirst: bool | None = None
    dayfirst_given: bool = False


def is_plain(text: str) -> bool:
    return bool(_PLAIN_RE.match(text))


def has_leading_zero(text: str) -> bool:
    return text[:1] == "0" and text[1:2].isdecimal()


def looks_like_code(text: str) -> bool:
    return bool(_CODE_RE.match(text))


def has_telling_zeros(texts: Iterable[str]) -> bool:
    """Whether 250.10 stands among values such as 250.1, so that its last zero is no padding."""
    fractions = {text.partition(".")[2] for text in texts if is_plain(text)}
    ending = [len(digits) for digits in fractions if digits.isdecimal() and digits[-1] == "0" and digits.strip("0")]
    return bool(ending) and any(0 < len(digits) < max(ending) for digits in fractions)


def looks_like_number(text: str) -> bool:
    return is_plain(text) or bool(_marks_for(text))


def _marks_for(text: str) -> list[str]:
    match = _WRITTEN_RE.match(text.translate(_FULL_WIDTH))
    return [mark for mark, grammar in _GRAMMAR_RES.items() if match and grammar.match(match["digits"])]


def decimal_shown_by(texts: Iterable[str]) -> set[str]:
    """The decimal marks that some of these values can only be read with."""
    return {marks[0] for text in texts if ("." in text or "," in text) and len(marks := _marks_for(text)) == 1}


def may_be_grouped(texts: Texts) -> bool:
    """Whether whole numbers stand beside one such as 1.200. Floats are not printed so: it may mean 1200."""
    return any_match(texts, r"^\d+$") and any_match(texts, r"\.\d\d0$")


def why_a_code(texts: Texts) -> str | None:
    """Why a column of digits must stay text, if it must."""
    if not any_match(texts, _CODE_RE.pattern):
        return None
    return next(reason for pattern, reason in _CODES.items() if any_match(texts, pattern))


def read_numbers(texts: Texts, column: str, habits: Habits, report: Report) -> Any:
    """Integers or floats, null where a value is no number. None when the values are in several units."""
    if all_match(texts, _PLAIN):
        points, trial = any_match(texts, r"\."), Report()
        if not points or _decimal_mark(pc.utf8_ltrim(texts, "+-"), column, habits, trial, plain=True) == ".":
            report.extend(trial)
            return _cast(pc.utf8_ltrim(texts, "+"))
    if any_match(texts, "[０-９]"):
        for wide, narrow in _FULL_WIDTH.items():
            texts = pc.replace_substring(texts, chr(wide), narrow)
    parts = pc.extract_regex(texts, _WRITTEN)
    sign, before, inner, digits, early, after, close = (pc.struct_field(parts, at) for at in range(7))
    signs = _concatenated(sign, inner, early, close)
    digits = blanked(digits, pc.invert(pc.match_substring_regex(signs, r"^([-+−–]|\(\)|)$")))
    unit = pc.utf8_trim_whitespace(_concatenated(before, after))
    units = set(pc.unique(unit).drop_null().to_pylist())
    if len(units - {""}) > 1 or ("%" in units and any_match(digits.filter(pc.equal(unit, "")), "[1-9]")):
        return None
    mark = _decimal_mark(digits, column, habits, report, plain=False)
    digits = blanked(digits, pc.invert(pc.match_substring_regex(digits, _GRAMMARS[mark])))
    bare = pc.replace_substring(pc.replace_substring_regex(digits, rf"[{_OTHER[mark]}]|{_GAP}", ""), mark, ".")
    negative = pc.match_substring_regex(signs, "[-−–(]")
    if mark == "," and any_match(digits, ","):
        is_sure = habits.sep == ";" or habits.decimal_given or units != {""} or MEASURE.search(column)
        if not is_sure and _may_be_lists(digits):
            example = digits.filter(pc.match_substring(digits, ","))[0].as_py()
            fix = "dtype=str keeps lists and decimal=',' confirms it"
            text = "',' was read as a decimal mark, but these may be lists of choices"
            report.doubt(text, example=example, fix=fix, column=column, kind=Doubt.VALUES)
        else:
            report.note("decimal comma", column=column)
    elif any_match(digits, f"[{_OTHER[mark]}]|{_GAP}"):
        report.note("thousands marks removed", column=column)
    if any_match(signs, r"\("):
        report.note("brackets read as negative", column=column)
    if "%" in units:
        report.note("percentages as fractions (5% is 0.05)", column=column)
        # Moving the point is exact; dividing by 100 is not.
        bare = blanked(bare, pc.match_substring_regex(bare, "[eE]"))
        bare = pc.replace_substring_regex(bare, "^(.+)$", r"\1e-2")
    elif units - {""}:
        report.note(f"in {max(units)}", column=column)
    numbers = _cast(bare)
    return pc.if_else(negative, pc.negate(numbers), numbers)


def _may_be_lists(digits: Texts) -> bool:
    """A form lists the options that were ticked in rising order, and one alone has no comma."""
    if not all_match(digits, r"^\d\d?(,[1-9]\d?)?$") or all_match(digits, ","):
        return False
    pairs = [text.split(",") for text in pc.unique(digits).drop_null().to_pylist() if "," in text]
    return all(0 < int(first) < int(second) for first, second in pairs)


def _concatenated(*parts: Texts) -> Texts:
    return pc.binary_join_element_wise(*parts, pa.scalar("", parts[0].type))


def _cast(texts: Texts) -> Any:
    return texts.cast(pa.int64() if all_match(texts, r"^-?\d{1,18}$") else pa.float64())


def _decimal_mark(digits: Texts, column: str, habits: Habits, report: Report, *, plain: bool) -> str:
    """The column's own evidence decides, then the file's, then custom, which is named as a doubt."""
    fits = {mark: pc.sum(pc.match_substring_regex(digits, grammar)).as_py() or 0 for mark, grammar in _GRAMMARS.items()}
    if plain and fits[","] < len(digits) - digits.null_count:
        return "."
    if fits["."] != fits[","]:
        return max(fits, key=fits.__getitem__)
    written = "." if any_match(digits, r"\.") else "," if any_match(digits, ",") else None
    if written is None or habits.decimal_given:
        return habits.decimal or "."
    mark = habits.decimal or ("," if habits.sep == ";" else ".")
    everyday = written == mark == "." and not may_be_grouped(digits)  # such as 7.587
    if not everyday and habits.decimal is None:
        meaning = "a decimal mark" if mark == written else "a thousands mark"
        example = digits.filter(pc.match_substring(digits, written))[0].as_py()
        fix = f"else give decimal={_OTHER[mark]!r}"
        report.doubt(f"{written!r} was read as {meaning}", example=example, fix=fix, column=column, kind=Doubt.VALUES)
    return mark
