"""Accepts a figure that anyone can count in the output or the answer: "four regions", "a 158-digit number"."""

import re
from collections.abc import Iterator
from itertools import takewhile

from cloche.core.verdicts import ClaimVerdict
from cloche.guard.claims.evidence import Evidence
from cloche.guard.claims.labels import Placed
from cloche.guard.claims.matching import Match
from cloche.guard.claims.sentences import ITEM

MAX_COUNTED = 60
_LONG_DIGITS = 12

_SEPARATOR = re.compile(r",? (?:and|or|&|und|et|y) |[,;] |[、和]")
_DIGEST = re.compile(r"\b(?!\d++\b)[0-9a-fA-F]{16,}+\b")


def counted(placed: Placed, evidence: Evidence) -> Match | None:
    figure, text = placed.stated.figure, placed.stated.prose.text
    if not figure.is_integer or figure.scaled or figure.value < 2:
        return None
    piece, values = text[figure.start : figure.end].replace(",", ""), evidence.fresh.values
    for value in (*values[:5], *values[-20:]):
        if len(digits := value.literal.lstrip("-")) > _LONG_DIGITS and digits.isdigit():
            is_an_end = 3 < len(piece) <= len(digits) // 2 and piece in (digits[: len(piece)], digits[-len(piece) :])
            if is_an_end or figure.value in (len(digits), len(digits) - len(digits.rstrip("0"))):
                return Match(ClaimVerdict.DERIVED, value, note="read off the digits of a printed number")
    lengths = map(len, _DIGEST.findall(text, max(0, figure.start - 400), figure.end + 400))
    if any(figure.value in (length, length * 4, length // 2) for length in lengths):
        return Match(ClaimVerdict.GIVEN, note="the length of a digest")
    if figure.value > MAX_COUNTED or not (placed.stated.unit or placed.stated.after.startswith(":")):
        return None
    count = int(figure.value)
    if count in _listed(placed):
        return Match(ClaimVerdict.GIVEN, None, figure.value, "a count of listed items")
    nouns = {word.stem for word in placed.sentence.between(placed.end, placed.end + 25)}
    tables = [each for each in evidence.tables if count in (len(each.rows), *(len(x.labels) for x in each.axes))]
    if any(each.is_whole and not nouns.isdisjoint((*each.words, "row", "column")) for each in tables):
        return Match(ClaimVerdict.GIVEN, None, figure.value, "a count of printed rows or columns")
    return Match(ClaimVerdict.WEAK, note="it may count printed items") if tables else None


def _listed(placed: Placed) -> Iterator[int]:
    """The length of a list in the figure's own sentence, and of the list or table that follows it."""
    prose = placed.stated.prose
    for part in re.split(r"[:(—–)：]", prose.text[placed.end : placed.sentence.end])[1:]:
        yield len(_SEPARATOR.split(part))
    number = prose.line_number(placed.start)
    if not ITEM.match(prose.lines[number]):
        lines = [line for line in prose.lines[number + 1 : number + 200] if line.strip() and line[:2] != "  "]
        yield len(list(takewhile(ITEM.match, lines))) or len(list(takewhile(lambda line: "|" in line, lines))) - 2
