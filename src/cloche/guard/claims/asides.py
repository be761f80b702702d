"""Recognises, by its form or its place, a number that reports no result, or that anyone can count.

These rules run last, so they never hide where a figure came from, and they take only short numbers: a precise figure
needs a source wherever it stands.
"""

import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import takewhile

from cloche.core.verdicts import ClaimVerdict
from cloche.guard.claims.evidence import Evidence
from cloche.guard.claims.figure import Form
from cloche.guard.claims.labels import Placed
from cloche.guard.claims.matching import Match
from cloche.guard.claims.numerals import significand
from cloche.guard.claims.sentences import AND, ITEM, Sentence
from cloche.guard.claims.vocabulary import CONVERSIONS

_LONG_DIGITS = 12
_ORDINAL = re.compile(r"(?:st|nd|rd|th|er|ère|ème|e|º|ª|\^\{?(?:\\text\{)?th)\b|ᵗʰ")
_NUMBERED_LINE = re.compile(r"(?:#{1,6} |\*\*)\W*(?:[^\W\d_]+ )?")
_OPERATOR_BEFORE = re.compile(
    r"(?:(?:[A-Za-z)²³}]|\^\d) ?[+×*/·^]|\b[A-Za-z] ?-|\\times|\\cdot|\\frac\{|\}\{|√|\\sqrt\{?) ?$"
)
_OPERATOR_AFTER = re.compile(
    r" ?(?:[+×*/·]|\\times|\\cdot) ?[A-Za-zπσ(\\]| - [A-Za-z]\b|[πσ(]|[a-z]{1,2}\}|\\pi|\}\{| ?= ?[a-z]{2}"
)
_SCALE = re.compile(r"(?<![\d.,])(?:0|-?1)%?(?: ?[-–] ?| [^\W\d_]{1,3} )\+?(?:1|5|10|100)%?(?![.,]?\d)")
_BASE_BEFORE = re.compile(r"\d\D{0,12}[ /每]$")
_NAME_BEFORE = re.compile(r"(?:(?<=[a-z,] )|(?<=\())[A-Z][\w&]* $")
_CUSTOMARY_LEVELS = frozenset(map(Decimal, ("0.9", "0.95", "0.99", "0.1", "0.05", "0.01", "0.001")))
_SIGNS_OF_A_TEST = re.compile(r"1\.96|\.975|\.025|\b0?\.95\b|scipy|statsmodels|(?i:p_?val)")
_IN_A_LARGER_UNIT = frozenset(map(Decimal, ("7", "12", "24", "52", "60", "365", "365.25", "366", "1024", "3600")))


def is_no_figure(placed: Placed, *, stands_alone: bool) -> bool:
    """Ordinals, numbering, notation, versions, and the smallest number words unless one is all that is said."""
    stated, figure, cell = placed.stated, placed.figure, placed.table_cell
    if figure.form is Form.VERBATIM:
        return stated.prose.text.count(".", figure.start, figure.end) == 2
    if not figure.readings or figure.percent or figure.scaled:
        return False
    if figure.form is Form.WORD:
        return stated.after.startswith("-") or figure.value <= (1 if stands_alone else 3)
    if figure.digits < 3 and (_OPERATOR_BEFORE.search(stated.before) or _OPERATOR_AFTER.match(stated.after)):
        return all(part.value in (0, 1, Decimal("1.5"), 2, 3, 4, 100) for part in figure.parts or (figure,))
    is_rank = cell is not None and cell.column == 0 and figure.value in (cell.row, cell.row - 1)
    is_heading = bool(_NUMBERED_LINE.fullmatch(stated.before)) and stated.after[:1] in ":." and figure.value < 30
    return figure.is_integer and (is_rank or is_heading or (_is_ordinal(placed) and figure.value <= 10))


def _is_ordinal(placed: Placed) -> bool:
    return bool(_ORDINAL.match(placed.stated.after)) or placed.stated.before.endswith(("#", "第"))


def asides(placed: Placed, evidence: Evidence, with_results: set[Sentence]) -> Iterator[Match]:
    """`given` where the form shows that it is no result, and `weak` where it only suggests so."""
    stated, figure, text = placed.stated, placed.figure, placed.stated.prose.text
    parts, size = figure.parts or (figure,), abs(figure.value)
    yield from _counts(placed, evidence) if figure.is_integer and size > 1 else ()
    is_short = all(part.readings and part.digits <= 2 for part in parts)
    if (is_short or stated.is_year) and text[figure.end : placed.sentence.end].rstrip('*\n" )').endswith(("?", "？")):
        yield Match(ClaimVerdict.GIVEN, note="part of a question")
    scales = _SCALE.finditer(text, max(0, figure.start - 10), figure.end + 12)
    if (stated.is_bound and not size) or any(x.start() <= figure.start + 1 and figure.end <= x.end() for x in scales):
        yield Match(ClaimVerdict.GIVEN, note="the end of a scale")
    is_level = size / (100 if figure.percent else 1) in _CUSTOMARY_LEVELS and not stated.is_p_value
    if is_level and _SIGNS_OF_A_TEST.search(evidence.code):
        yield Match(ClaimVerdict.WEAK, note="it may be a customary level of confidence")
    is_base = significand(size) == "1" or (size == 5 and not figure.percent and _BASE_BEFORE.search(stated.before))
    if (is_base and size >= 1 and with_results) or (size in _IN_A_LARGER_UNIT and stated.unit in CONVERSIONS):
        yield Match(ClaimVerdict.WEAK, note="it may be the base of a rate, or a constant of its unit")
    if _is_ordinal(placed):
        yield Match(ClaimVerdict.WEAK, note="an ordinal, which may report no result")
    hour = figure.readings[-1].value
    if figure.form is Form.DURATION and evidence.fresh.between(hour - 1, hour):
        yield Match(ClaimVerdict.WEAK, note="in the output it may only be a row's position")
    rows = (label for table in evidence.tables if table.is_grid for label in table.rows_named(placed.close))
    if placed.table_cell or not all(label.is_faint or label.is_statistic for label in rows):
        return
    is_name = _NAME_BEFORE.search(stated.before) and figure.digits <= 4 and "," not in text[figure.start : figure.end]
    if not figure.percent and (is_name or (figure.digits == 1 and re.match(r"-[^\W\d_]", stated.after))):
        yield Match(ClaimVerdict.WEAK, note="it may be part of a name")  # "Python 3.11", "a 30-day window"
    # A small whole number with no unit is more likely a count than a remark.
    is_count = figure.is_integer and size < 10 and not (stated.unit in CONVERSIONS or stated.is_in_range)
    is_round = is_short and all(abs(x.value) <= 100 and (x.digits == 1 or not x.value % 5) for x in parts)
    is_round |= stated.is_year and not size % 10
    if is_round and with_results and not (placed.sentence in with_results or is_count or stated.is_p_value):
        yield Match(ClaimVerdict.WEAK, note="a round number, which may report no result")  # "try an 80/20 split"


def _counts(placed: Placed, evidence: Evidence) -> Iterator[Match]:
    """Numbers that the reader can count, such as "four regions", "the top 5" and "a 158-digit number"."""
    count, values = placed.figure.value, evidence.fresh.values
    for value in values[-20:]:
        if len(digits := value.literal) > _LONG_DIGITS and digits.isdigit():
            is_an_end = 999 < count < 10**20 and (digits.startswith(str(count)) or digits.endswith(str(count)))
            if is_an_end or count in (len(digits), len(digits) - len(digits.rstrip("0"))):
                yield Match(ClaimVerdict.DERIVED, value, note="read off the digits of a printed number")
    if count in set(_listed(placed)):
        yield Match(ClaimVerdict.GIVEN, None, count, "a count of listed items")
    nouns = {word.stem for word in placed.sentence.between(placed.end, placed.end + 25)}
    for table in evidence.tables:
        is_size = count in (len(table.rows), *(len(axis.labels) for axis in table.axes))
        if is_size and count < 10 and table.is_whole and not nouns.isdisjoint((*table.words, "row", "column")):
            yield Match(ClaimVerdict.GIVEN, None, count, "a count of printed rows or columns")
        elif is_size or count <= min(10, len(table.rows)):
            yield Match(ClaimVerdict.WEAK, note="it may count printed items")


def _listed(placed: Placed) -> Iterator[int]:
    """The length of a list in the figure's own sentence, and of the list or table that follows it."""
    prose = placed.stated.prose
    for part in re.split(r"[:(—–)]", prose.text[placed.end : placed.sentence.end])[1:]:
        yield sum(bool(item.strip()) for item in re.split(rf"[,;] |、|{AND.pattern}", part))
    number = prose.line_number(placed.start)
    if not ITEM.match(prose.lines[number]):
        lines = [line for line in prose.lines[number + 1 : number + 200] if line.strip() and line[:2] != "  "]
        yield len(list(takewhile(ITEM.match, lines))) or len(list(takewhile(lambda line: "|" in line, lines))) - 2
