"""Recognises, by its form or its place, a number that reports no result.

These rules run last, so they never hide where a figure came from, and they take only short numbers: a precise figure
needs a source wherever it stands.
"""

import re
from collections.abc import Sequence
from decimal import Decimal

from cloche.core.verdicts import ClaimVerdict
from cloche.guard.claims.derivation import Operand
from cloche.guard.claims.evidence import Evidence
from cloche.guard.claims.figure import Form
from cloche.guard.claims.labels import Placed
from cloche.guard.claims.matching import Match
from cloche.guard.claims.vocabulary import CONVERSIONS, PER, RELATIVE

_ORDINAL = re.compile(r"(?:st|nd|rd|th|er|ère|ème|e|º|ª|\^\{?(?:\\text\{)?th)\b|ᵗʰ")
_NUMBERED_LINE = re.compile(r"(?:#{1,6} |\*\*)[*\s]*[^\W\d_]+ ")
_OPERATOR_BEFORE = re.compile(
    r"(?:(?:[A-Za-z)²³}]|\^\d) ?[+×*/·^]|\b[A-Za-z] ?-|\\times|\\cdot|\\frac\{|\}\{|√|\\sqrt\{?) ?$"
)
_OPERATOR_AFTER = re.compile(
    r" ?(?:[+×*/·]|\\times|\\cdot) ?[A-Za-zπσ(\\]| - [A-Za-z]\b|[πσ(]|[a-z]{1,2}\}|\\pi|\}\{| ?= ?[a-z]{2}"
)
_SCALE = re.compile(r"(?<![\d.,])(?:0|-?1)%?(?: ?[-–] ?| [^\W\d_]{1,3} )\+?(?:1|5|10|100)%?(?![.,]?\d)")
_NAME_BEFORE = re.compile(r"(?:(?<=[a-z,] )|(?<=\())(?:[A-Z][\w&]*|pandas|numpy) $")
_CUSTOMARY_LEVELS = frozenset(map(Decimal, ("0.9", "0.95", "0.99", "0.1", "0.05", "0.01", "0.001")))
_SIGNS_OF_A_TEST = re.compile(r"1\.96|\.975|\.025|\b0?\.95\b|scipy|statsmodels|(?i:p_?val)")
_IN_A_LARGER_UNIT = frozenset(map(Decimal, ("7", "12", "24", "52", "60", "365", "365.25", "366", "1024", "3600")))


def is_no_figure(placed: Placed, *, stands_alone: bool) -> bool:
    """Ordinals, numbering, notation, versions, and the smallest number words unless one is all that is said."""
    stated, figure = placed.stated, placed.stated.figure
    if figure.form is Form.VERBATIM:
        return stated.prose.text.count(".", figure.start, figure.end) == 2
    if not figure.readings or figure.percent or figure.scaled:
        return False
    if figure.form is Form.WORD:
        return stated.after.startswith("-") or figure.value <= (1 if stands_alone else 3)
    if figure.form is Form.RATIO and _OPERATOR_AFTER.match(stated.after):
        return all(part.value <= 4 for part in figure.parts)
    if figure.digits < 3 and (_OPERATOR_BEFORE.search(stated.before) or _OPERATOR_AFTER.match(stated.after)):
        return figure.value in (0, 1, Decimal("1.5"), 2, 3, 4, 100)
    if not figure.is_integer:
        return False
    cell = placed.table_cell
    is_rank = cell is not None and cell.column == 0 and figure.value in (cell.row, cell.row - 1)
    is_heading = bool(_NUMBERED_LINE.fullmatch(stated.before)) and stated.after[:1] in ":.：" and figure.value < 30
    return is_rank or is_heading or bool(_ORDINAL.match(stated.after)) or stated.before.endswith(("#", "第"))


def aside(placed: Placed, evidence: Evidence, quoted: Sequence[Operand]) -> Match | None:
    """`given` where the form shows that it is no result, and `weak` where it only suggests so."""
    stated, figure = placed.stated, placed.stated.figure
    if not figure.readings:
        return None
    text, size = stated.prose.text, abs(figure.value)
    is_short = all(part.readings and part.digits <= 2 for part in figure.parts or (figure,))
    if (is_short or stated.is_year) and text[figure.end : placed.sentence.end].rstrip('*\n" )').endswith(("?", "？")):
        return Match(ClaimVerdict.GIVEN, note="part of a question")
    if PER.search(stated.before) and figure.digits == 1 and not figure.percent and str(size)[0] in "15":
        return Match(ClaimVerdict.GIVEN, None, figure.value, "the base of a rate")
    scales = _SCALE.finditer(text, max(0, figure.start - 10), figure.end + 12)
    if (stated.is_bound and figure.is_integer and size == 0) or any(
        scale.start() <= figure.start + 1 and figure.end <= scale.end() for scale in scales
    ):
        return Match(ClaimVerdict.GIVEN, note="the end of a scale")
    is_level = size / (100 if figure.percent else 1) in _CUSTOMARY_LEVELS and not stated.is_p_value
    if is_level and evidence.code_has(_SIGNS_OF_A_TEST):
        return Match(ClaimVerdict.WEAK, note="it may be a customary level of confidence")
    if size in _IN_A_LARGER_UNIT and stated.unit in CONVERSIONS:
        return Match(ClaimVerdict.WEAK, note="it may be a constant of its unit")
    hour = figure.readings[-1].value
    if figure.form is Form.DURATION and evidence.fresh.between(hour - 1, hour):
        return Match(ClaimVerdict.WEAK, note="in the output it may only be a row's position")
    is_name = _NAME_BEFORE.search(stated.before) and figure.digits <= 4 and "," not in text[figure.start : figure.end]
    is_modifier = placed.is_top or (figure.digits == 1 and re.match(r"-[^\W\d_]", stated.after))  # "a 30-day window"
    if not figure.percent and ((is_name and not stated.prose.capitalises_nouns) or is_modifier):
        return Match(ClaimVerdict.WEAK, note="it may be part of a name")
    is_era = stated.is_year and not size % 10 and RELATIVE.search(stated.before[-8:])  # "before 2000"
    if (figure.percent and size == 100) or is_era or _is_round_remark(placed, evidence, quoted):
        return Match(ClaimVerdict.WEAK, note="a round number, which may report no result")
    return None


def _is_round_remark(placed: Placed, evidence: Evidence, quoted: Sequence[Operand]) -> bool:
    """A round number, beside results but in a sentence that holds none and names no row: "try an 80/20 split".

    A small whole number with no unit is more likely a count, and so is never one.
    """
    stated, figure = placed.stated, placed.stated.figure
    parts = figure.parts or (figure,)
    if not all(part.readings and abs(part.value) <= 100 and (part.digits == 1 or not part.value % 5) for part in parts):
        return False
    if figure.is_integer and figure.value < 10 and not (stated.unit in CONVERSIONS or stated.is_in_range):
        return False
    results = [each.placed.sentence for each in quoted if each.placed and each.cell and not each.cell.is_key]
    if stated.is_p_value or not results or placed.sentence in results or placed.table_cell:
        return False
    rows = (label for table in evidence.tables if table.is_grid for label in table.rows_named(placed.close))
    return all(label.is_faint or label.is_statistic for label in rows)
