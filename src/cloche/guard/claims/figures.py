"""Finds the figures in a text, and reads each with its sign, exponent and scale."""

import re
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from itertools import islice

from cloche.guard.claims import numerals
from cloche.guard.claims.compounds import join_compounds
from cloche.guard.claims.dates import find_dates
from cloche.guard.claims.figure import Figure, Form, Sign
from cloche.guard.claims.masks import blank
from cloche.guard.claims.numerals import EXACT, THIN_SPACE, DecimalMark, Reading
from cloche.guard.claims.prose import Prose
from cloche.guard.claims.vocabulary import ENGLISH, NUMBER_WORDS, PERCENT, SCALE_SIGNS, SCALE_WORDS, either

MAX_FIGURES = 2_000
"""In one text. Whatever follows is one unreadable figure, so a flood of numbers cannot hide one."""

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
_SUFFIX = re.compile(
    rf"(?:\*\*|\$)?{_SPACE}?(?P<percent>{PERCENT})"
    rf"|(?:\*\*|\$|-)?{_SPACE}?(?:\\(?:text|mathrm)\{{ ?)?(?:(?P<word>(?i:{either(SCALE_WORDS)}))(?!\w)"
    rf"|(?P<sign>{either(SCALE_SIGNS)})(?![A-Za-z/²³]))"
)
_NUMBER_WORD = either(NUMBER_WORDS)
_SPELLED = re.compile(
    rf"\b(?:{_NUMBER_WORD}|a(?= (?:hundred|thousand|million|billion)))"
    rf"(?:(?:[ -]|(?<=hundred) and |(?<=thousand) and )(?:hundred|thousand|[mb]illion|trillion)\b"
    rf"|(?:(?<=ty)[ -]|(?:(?<=hundred)|(?<=thousand)|(?<=illion)) (?:and )?){_NUMBER_WORD}\b){{0,12}}\b",
    re.IGNORECASE,
)
_LETTERS = re.compile(r"[a-z]+")
_VERBATIM = re.compile(
    r"(?<![\w.])(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?!0b[01]++\b|\d++(?:e\d++)?\b|[a-f]++\b)[0-9a-f]{12,}+"
    r"|(?!\d{1,3}(?>(?:\.\d{3})+)(?!\.?\d))\d{1,4}(?:\.\d{1,4}){2,3}(?!\.\d))(?!\w)",
    re.IGNORECASE,
)
_MINUS = re.compile(r"(?:(?<![\w%)\]°\x00-])[-–]|\b(?:minus|negative) )(?:\\?[$€£¥₹]|R\$ ?)?$")
_LOOSE_DASH = re.compile(r"(?:\S ?[-–] |[A-Za-z)][-–]|±|\\pm|\+/-) ?[*\\$€£¥₹]{0,4}$")
_OPEN_PARENTHESIS = re.compile(r"\(\\?[$€£¥₹]?$")
_RANGE = re.compile(r" ?(?:[-–—±/]|to|and|or|vs\.?|,|à|et|y|e|a|bis|und) ?[-+]?[$€£¥₹]?")
_STATED_SCALE = re.compile(
    rf"(?P<percent>%|\b(?:percent\w*|pct|share|rate)\b)|\b(?P<word>{either(SCALE_WORDS)})\b"
    r"|[($€£¥₹ ](?P<sign>(?-i:[kKMB万]))[$€£元]?\)|(?P<zeros>'000|000s)",
    re.IGNORECASE,
)
_IN_SCALE = re.compile(r"\bin (?:[$€£]|USD )?(thousands|millions|billions)\b", re.IGNORECASE)


def take_whole_figures(text: str) -> tuple[list[Figure], str]:
    """The dates, digests and addresses in a text, and the text without them."""
    dates = find_dates(text)[:MAX_FIGURES]
    figures = [Figure(date.start, date.end, Form.DATE, days=date.days) for date in dates]
    text = blank(text, [date[:2] for date in dates])
    verbatim = [match.span() for match in islice(_VERBATIM.finditer(text), MAX_FIGURES)]
    return figures + [Figure(*span, Form.VERBATIM) for span in verbatim], blank(text, verbatim)


def find_figures(prose: Prose, text: str) -> list[Figure]:
    """The numbers in `text`, which is the prose with some spans blanked."""
    matches = list(islice(_NUMBER.finditer(text), MAX_FIGURES + 1))
    overflow = [Figure(match.start(), len(text)) for match in matches[MAX_FIGURES:]]
    mark = _decimal_mark(text, matches)
    figures = [_number(text, match, mark) for match in matches[:MAX_FIGURES]]
    figures += islice(_spelled(text), MAX_FIGURES)
    figures.sort(key=lambda figure: figure.start)
    return [*join_compounds(text, _with_shared_scales(prose, figures)), *overflow]


def _decimal_mark(text: str, matches: list[re.Match[str]]) -> DecimalMark | None:
    shown = {numerals.mark_shown_by(match["numeral"]) for match in matches if match["numeral"]} - {None}
    if ENGLISH.search(text):
        return None if shown == {","} else "."
    return shown.pop() if len(shown) == 1 else None


def _number(text: str, match: re.Match[str], mark: DecimalMark | None) -> Figure:
    start, end = match.span()
    if radix := match["radix"]:
        readable = len(radix) <= numerals.MAX_DIGITS // 2
        return Figure(start, end, readings=(Reading(Decimal(int(radix, 0)), Decimal(1)),) if readable else ())
    readings = numerals.read(match["numeral"] or "1", mark)
    if written := match["power"] or match["e"] or match["times"]:
        exponent = numerals.read_exponent(written.translate(_SUPERSCRIPTS))
        if exponent is None:
            return Figure(start, end)
        readings = tuple(reading.times(numerals.power_of_ten(exponent)) for reading in readings)
    figure = Figure(start, end, readings=readings, percent=text.endswith("百分之", 0, start))
    figure = _with_suffix(text, _with_sign(text, figure))
    return figure if written else replace(figure, parts=_pieces(text, figure, match))


def _pieces(text: str, whole: Figure, match: re.Match[str]) -> tuple[Figure, ...]:
    """`1,2,3` and `120 340` as the lists that they may be. A well-grouped number in running text is never split."""
    numeral = match["numeral"]
    if len(numeral) > 400 or not ("," in numeral or " " in numeral):
        return ()
    bracketed = text.endswith(("[", "{"), 0, match.start()) or text.startswith("]", match.end())
    if " " not in numeral and not bracketed and numerals.read(numeral, ".") and _is_grouped(numeral):
        return ()
    pattern = r"[\d.,]+" if " " in numeral else r"\d+(?:\.\d+)?"
    spans = [piece.span() for piece in re.compile(pattern).finditer(text, *match.span())]
    pieces = [Figure(start, end, readings=numerals.read(text[start:end], ".")) for start, end in spans]
    return (replace(pieces[0], start=whole.start, sign=whole.sign), *pieces[1:-1], _with_suffix(text, pieces[-1]))


def _is_grouped(numeral: str) -> bool:
    return numerals.mark_shown_by(numeral) != ","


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
    if suffix["sign"] and (suffix[0] in (" K", " m", " L", " T", " b", " B", " k") or suffix[0] in "mLb"):
        is_money = text.endswith(tuple("$€£¥₹"), 0, figure.start)
        if not is_money:
            return replace(figure, readings=figure.readings + scaled)
    return replace(figure, end=end, readings=scaled + figure.readings, scaled=True)


def _factors(match: re.Match[str]) -> tuple[Decimal, ...]:
    return SCALE_WORDS.get(match["word"].lower(), ()) if match["word"] else SCALE_SIGNS[match["sign"] or "k"]


def _scaled(readings: tuple[Reading, ...], factors: tuple[Decimal, ...]) -> tuple[Reading, ...]:
    return tuple(reading.times(factor) for factor in factors for reading in readings)


def _spelled(text: str) -> Iterator[Figure]:
    if NUMBER_WORDS.keys().isdisjoint(_LETTERS.findall(text.lower())) and not re.search(r"\b[Aa] [htmb]", text):
        return
    for match in _SPELLED.finditer(text):
        total, group, step = Decimal(0), Decimal(0), Decimal(1)
        for word in _LETTERS.findall(match[0].lower()):
            if word in SCALE_WORDS:
                step = SCALE_WORDS[word][0]
                group = EXACT.multiply(group, step)
                total, group = (total, group) if word == "hundred" else (total + group, Decimal(0))
            elif word != "and":
                group, step = group + NUMBER_WORDS.get(word, 1), Decimal(1)
        figure = Figure(*match.span(), Form.WORD, (Reading(total + group, step),), scaled=step > 1)
        yield _with_suffix(text, figure)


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
