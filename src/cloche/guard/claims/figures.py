"""Finds the figures in a text, and reads each with its sign, exponent and scale."""

import re
from dataclasses import replace
from decimal import Decimal
from itertools import islice

from cloche.guard.claims import numerals
from cloche.guard.claims.compounds import join_compounds
from cloche.guard.claims.dates import find_dates
from cloche.guard.claims.figure import Figure, Form, Sign
from cloche.guard.claims.masks import blank, blank_markers, blank_notation
from cloche.guard.claims.numerals import THIN_SPACE, Reading
from cloche.guard.claims.prose import Prose
from cloche.guard.claims.vocabulary import NUMBER_WORDS, PERCENT, SCALE_SIGNS, SCALE_WORDS, either

MAX_FIGURES = 2_000
"""How many are read in one text. The rest is one unreadable figure, so a flood of numbers cannot hide a false one."""

_SPACE = rf"(?:[ {THIN_SPACE}~]|\\[,; !])"
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺", "0123456789-+", "{}()^* ")
_POWER = r"(?:(?:\^|\*\*(?=[-\d]))(?:\{[ ]?[-+]?\d++[ ]?\}|\([-+]?\d++\)|[-+]?\d++)|[⁻⁺]?[⁰¹²³⁴⁵⁶⁷⁸⁹]++)"
_NUMBER = re.compile(
    rf"""(?=[\d.])(?:(?P<radix>\b0(?:[xX][0-9a-fA-F]++|b[01]++|o[0-7]++)\b)
    | 10(?P<power>{_POWER})
    | (?P<numeral>\d{{1,9}}\.\d{{5}}(?>(?:[ {THIN_SPACE}]\d{{5}}(?!\d)){{2,}})(?![.,]\d)
      |(?:\d{{1,3}}(?>(?:(?:[ {THIN_SPACE}'_]|\\[,; ])\d{{3}}(?!\d))+)|\d++|(?<![\w.)])\.\d++)
        (?>(?:(?:[.,]|\{{[.,]\}})\d++)*))
      (?:[eE](?P<e>[-+]?\d++)|{_SPACE}?(?:[×x*·⋅]|\\times|\\cdot){_SPACE}?10(?P<times>{_POWER}))?)""",
    re.VERBOSE,
)
_WITH_COMMAS = re.compile(r"(?<![\d.])\d++(?>(?:\.\d++)*),\d++(?>(?:[.,]\d++)*)")
_SUFFIX = re.compile(
    rf"(?:\*\*|\$)?{_SPACE}?(?P<percent>{PERCENT})"
    rf"|(?:\*\*|\$|-)?{_SPACE}?(?:\\(?:text|mathrm)\{{ ?)?(?:(?P<word>(?i:{either(SCALE_WORDS)}))(?!\w)"
    rf"|(?P<sign>{either(SCALE_SIGNS)})(?![A-Za-z/²³]))"
)
_SPELLED = re.compile(
    rf"\b(?ai:({either(NUMBER_WORDS)})(?:(?<=ty)[ -]({either(NUMBER_WORDS)}))?|a(?= (?:hundred|thousand|[mb]illion)))\b"
)
_VERBATIM = re.compile(
    r"(?<![\w.])(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?!0b[01]++\b|\d++(?:e\d++)?\b|[a-f]++\b)[0-9a-f]{12,}+"
    r"|(?!\d{1,3}(?>(?:\.\d{3})+)(?!\.?\d))\d{1,4}(?:\.\d{1,4}){2,3}(?!\.\d))(?!\w)",
    re.IGNORECASE | re.ASCII,
)
_MINUS = re.compile(r"(?:(?<![A-Za-zÀ-ž\d_%)\]°\x00-])(?<!\d[^\W\d])[-–]|\b(?:minus|negative) )(?:\\?[$€£¥₹]|R\$ ?)?$")
_LOOSE_DASH = re.compile(r"(?:\S ?[-–] |[A-Za-z)][-–]|±|\\pm|\+/-) ?[*\\$€£¥₹]{0,4}$")
_OPEN_PARENTHESIS = re.compile(r"\(\\?[$€£¥₹]?$")
_RANGE = re.compile(r" ?(?:[-–—±/~至到]|to|and|or|vs\.?|,|à|et|y|e|a|bis|und) ?[-+]?[$€£¥₹]?")
_STATED_SCALE = re.compile(
    rf"(?P<percent>%|\b(?:percent\w*|pct)\b)|\b(?P<word>{either(SCALE_WORDS)})\b"
    r"|[($€£¥₹ ](?P<sign>(?-i:[kKMB万]))[$€£元]?\)|(?P<zeros>'000|000s)",
    re.IGNORECASE,
)
_IN_SCALE = re.compile(r"\bin (?:[$€£]|USD )?(thousands|millions|billions)\b", re.IGNORECASE)


def figures_in(prose: Prose, text: str) -> list[Figure]:
    """Dates, digests and numbers, in order. `text` is the prose with some spans blanked."""
    text = blank_markers(text)
    dates = find_dates(text)[:MAX_FIGURES]
    text = blank(text, [date[:2] for date in dates])
    verbatim = [match.span() for match in islice(_VERBATIM.finditer(text), MAX_FIGURES)]
    figures = [Figure(date.start, date.end, Form.DATE, days=date.days) for date in dates]
    figures += (Figure(*span, Form.VERBATIM) for span in verbatim)
    return sorted([*figures, *numbers_in(prose, blank_notation(blank(text, verbatim)))], key=lambda each: each.start)


def numbers_in(prose: Prose, text: str) -> list[Figure]:
    text = _WITH_COMMAS.sub(_unless_a_number, text) if "," in text else text
    matches = list(islice(_NUMBER.finditer(text), MAX_FIGURES + 1))
    overflow = [Figure(match.start(), len(text)) for match in matches[MAX_FIGURES:]]
    marks = {numerals.mark_shown_by(match["numeral"] or "1") for match in matches} - {""}
    figures = [_number(text, match, marks) for match in matches[:MAX_FIGURES]]
    figures += (_spelled(text, match) for match in islice(_SPELLED.finditer(text), MAX_FIGURES))
    figures.sort(key=lambda figure: figure.start)
    return [*join_compounds(text, _with_shared_scales(prose, figures)), *overflow]


def _unless_a_number(run: re.Match[str]) -> str:
    """`1,2,3` and `[10,200]` are lists."""
    is_number = numerals.read(run[0]) and not run.string.endswith("[", 0, run.start())
    return run[0] if is_number or len(run[0]) > numerals.MAX_DIGITS else run[0].replace(",", ";")


def _readings(numeral: str, marks: set[str]) -> tuple[Reading, ...]:
    """`marks` are the decimal marks that the text proves. Models write 7.043 for thousands even beside 25.7%."""
    both = numerals.read(numeral)
    if marks == {","}:
        return both[::-1]
    return both[:1] if "," in numeral and (marks or numeral.endswith("0")) else both


def _number(text: str, match: re.Match[str], marks: set[str]) -> Figure:
    start, end = match.span()
    if radix := match["radix"]:
        readable = len(radix) <= numerals.MAX_DIGITS // 2
        return Figure(start, end, readings=(Reading(Decimal(int(radix, 0)), Decimal(1)),) if readable else ())
    readings = _readings(match["numeral"] or "1", marks)
    if written := match["power"] or match["e"] or match["times"]:
        exponent = written.translate(_SUPERSCRIPTS)
        if len(exponent) > 9 or abs(int(exponent)) > numerals.MAX_EXPONENT:
            return Figure(start, end)
        readings = tuple(reading.times(numerals.power_of_ten(int(exponent))) for reading in readings)
    figure = Figure(start, end, readings=readings, percent=text.endswith("百分之", 0, start))
    return _with_suffix(text, _with_sign(text, figure))


def _with_sign(text: str, figure: Figure) -> Figure:
    reach = max(0, figure.start - 12)
    if minus := _MINUS.search(text, reach, figure.start):
        return replace(figure, start=minus.start(), sign=Sign.MINUS)
    in_parentheses = text.startswith((")", "%)"), figure.end) and _OPEN_PARENTHESIS.search(text, reach, figure.start)
    if in_parentheses or _LOOSE_DASH.search(text, reach, figure.start):
        return replace(figure, sign=Sign.EITHER)
    return figure


def _with_suffix(text: str, figure: Figure) -> Figure:
    suffix = _SUFFIX.match(text, figure.end)
    if not suffix:
        return figure
    end = figure.end if re.search(r"[*${]", suffix[0]) else suffix.end()
    if suffix["percent"]:
        return replace(figure, end=end, percent=True)
    scaled = _scaled(figure.readings, _factors(suffix))
    # The code may have printed it in millions already, and `245 K` or `5m` may be no scale at all.
    may_be_unit = suffix[0] in (" K", " m", " L", " T", " b", " B", " k", "m", "L", "b")
    if may_be_unit and not text.endswith(tuple("$€£¥₹"), 0, figure.start):
        return replace(figure, readings=figure.readings + scaled)
    return replace(figure, end=end, readings=scaled + figure.readings, scaled=True)


def _factors(match: re.Match[str]) -> tuple[Decimal, ...]:
    return SCALE_WORDS.get(match["word"].lower(), ()) if match["word"] else SCALE_SIGNS[match["sign"] or "k"]


def _scaled(readings: tuple[Reading, ...], factors: tuple[Decimal, ...]) -> tuple[Reading, ...]:
    return tuple(reading.times(factor) for factor in factors for reading in readings)


def _spelled(text: str, match: re.Match[str]) -> Figure:
    value = sum(NUMBER_WORDS[word.lower()] for word in match.groups() if word) if match[1] else 1
    return _with_suffix(text, Figure(*match.span(), Form.WORD, (Reading(Decimal(value), Decimal(1)),)))


def _with_shared_scales(prose: Prose, figures: list[Figure]) -> list[Figure]:
    """Adds the scale that is written once for several figures: `10 to 20%`, a column's heading, "in millions"."""
    stated = _IN_SCALE.search(prose.text)
    shared = []
    for figure, following in zip(figures, [*figures[1:], None], strict=False):
        factors = SCALE_WORDS.get(stated[1].lower(), ()) if stated else ()
        percent = figure.percent
        if following and following.readings and _RANGE.fullmatch(prose.text, figure.end, following.start):
            if following.scaled and following.readings[-1].step:
                factors += (numerals.divide(following.readings[0].step, following.readings[-1].step),)
            factors += (Decimal("0.01"),) * following.percent
            percent |= following.percent and prose.text[figure.end : following.start].strip() in ("-", "–", "to", "±")
        if cell := prose.cell(figure.start):
            for scale in _STATED_SCALE.finditer(cell.heading):
                percent |= scale["percent"] == "%"
                factors += (Decimal("0.01"),) if scale["percent"] else _factors(scale)
        if factors and not (figure.percent or figure.scaled):
            extra = () if percent else _scaled(figure.readings, factors)
            figure = replace(figure, readings=figure.readings + extra, percent=percent)
        shared.append(figure)
    return shared
