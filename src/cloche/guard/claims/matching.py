"""Looks for one figure among the results, the user's numbers and the code's parameters.

A number that fits is a firm source when an invented figure would be unlikely to fit one that is tied to the sentence as
well. So a long figure needs no label, and a short one beside a large output needs its row and its column.
"""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

from cloche.core.verdicts import ClaimVerdict
from cloche.guard.claims.evidence import Evidence
from cloche.guard.claims.labels import Doubt, Placed
from cloche.guard.claims.numerals import divide
from cloche.guard.claims.tables import Cell
from cloche.guard.claims.values import Pool, Role, Value
from cloche.guard.claims.vocabulary import CONVERSIONS
from cloche.guard.claims.windows import BOUND, Stated, Window
from cloche.guard.claims.words import label_words

MAX_CHANCE = 0.12
"""Of the figures one digit away from a stated one, the share that may have a source as good as its own."""
TIED = 0.5
"""The least tie that counts: half of one label."""
_CROWD = 100
"""Among more numbers than this, a short or inexact figure needs a tie."""
_BETTER = 0.25
_PASTED = 20
"""A user who gives more numbers than this has pasted data."""
_MAX_WEIGHED = 8
_MAX_NEIGHBOURS = 40

_UNTIED = "nothing ties it to the same number in the {}"
_SHOWS_PERCENT = re.compile(r"(?<![\d.])100(?!\d)|(?<!25)(?<!50)(?<!75)%(?![a-zA-Z%])|(?i:percent|pct)")
_SHOWS_SCALE = re.compile(r"1e\d|1_?000|\*\* ?[369]|(?i:illion|thousand)")
_P_VALUES = frozenset(("p", "P", "prob", "PR"))
_NOUN = re.compile(r" ([^\W\d_]+)")


class Match(NamedTuple):
    """`value` is the source's exact value in the figure's own units, where a derivation may build on it."""

    verdict: ClaimVerdict
    origin: Value | None = None
    value: Decimal | None = None
    note: str | None = None
    cell: Cell | None = None

    @property
    def is_firm(self) -> bool:
        return self.verdict in (ClaimVerdict.SUPPORTED, ClaimVerdict.DERIVED, ClaimVerdict.GIVEN)


class _Hit(NamedTuple):
    value: Value
    window: Window
    cell: Cell


class Search:
    """The search for one figure."""

    def __init__(self, placed: Placed, evidence: Evidence) -> None:
        self._placed, self._evidence = placed, evidence
        self._stated, self._figure = placed.stated, placed.stated.figure

    def printed_cells(self) -> list[Cell]:
        """Where it may be in the output, before its labels are considered."""
        rounded, evidence = self._stated.rounded, self._evidence
        return [hit.cell for hit in self._hits(rounded, evidence.fresh) or self._hits(rounded, evidence.recalled)]

    def match(self) -> Match | None:
        """The first firm source. Failing that, the most telling of the others: typed, mislabelled or weak."""
        others: dict[ClaimVerdict, Match] = {}
        for found in filter(None, self._searches()):
            if found.is_firm:
                return found
            others.setdefault(found.verdict, found)
        return others.get(ClaimVerdict.LAUNDERED) or others.get(ClaimVerdict.MISMATCH) or others.get(ClaimVerdict.WEAK)

    def _searches(self) -> Iterator[Match | None]:
        stated, evidence = self._stated, self._evidence
        if is_short := self._figure.digits <= 2:  # the user's "30 years" is not the output's 29.7
            yield self._in_output(stated.equal, evidence.fresh, loosely=True)
            yield self._given(stated.equal)
        yield (printed := self._in_output(stated.rounded, evidence.fresh))
        yield None if is_short else self._given(stated.rounded)
        windows = [*stated.rounded, *(window for window in stated.loosened if not window.doubtful)]
        typed = next(iter(_fitting(stated, windows, evidence.laundered)), None)
        yield Match(ClaimVerdict.LAUNDERED, typed) if typed else self._parameter()
        yield self._in_output(stated.rounded, evidence.recalled)
        if printed and printed.verdict is ClaimVerdict.MISMATCH:
            return
        for windows in (stated.loosened, stated.converted, stated.bounded):
            yield from (self._in_output(windows, pool, loosely=True) for pool in (evidence.fresh, evidence.recalled))
        if len(evidence.given.values) <= _PASTED:
            yield self._given([*stated.rounded * (self._figure.digits > 1), *stated.loosened, *stated.converted])

    def _hits(self, windows: Sequence[Window], pool: Pool) -> list[_Hit]:
        found = ((v, window, self._evidence.cell(v)) for v, window in _fitting(self._stated, windows, pool).items())
        return [hit for value, window, cell in found if cell and self._may_vouch(hit := _Hit(value, window, cell))]

    def _may_vouch(self, hit: _Hit) -> bool:
        value, window, cell = hit
        if cell.is_key:
            return window.note is None and not window.unscaled
        if self._stated.is_p_value and window.note == BOUND and cell.table.is_grid:  # it needs a printed p
            is_series = len(cell.table.columns) == 1 and "." in value.literal
            names = label_words(value.passage.printing * is_series).union(*(label.words for label in cell.labels))
            return not names.isdisjoint(_P_VALUES)
        if value.passage.artifact == "profile" and not value.passage.counts:
            # A value of a sample row says something only about that row.
            line = value.passage.source(value.start, value.end).line
            return any(word in self._placed.said and not word[0].isdigit() for word in label_words(line))
        return True

    def _in_output(self, windows: Sequence[Window], pool: Pool, *, loosely: bool = False) -> Match | None:
        """A figure that only `loosely` fits a number is not mislabelled for that."""
        placed, size = self._placed, float(self._figure.value)
        hits = self._hits(windows, pool)
        hits.sort(key=lambda hit: (hit.cell.is_key - placed.tie(hit.cell), hit.value.size != size))
        doubted: list[tuple[_Hit, Doubt]] = []
        weak = None
        for hit in hits[:_MAX_WEIGHED]:
            if not hit.cell.is_key and (doubt := placed.doubt(hit.cell)):
                doubted.append((hit, doubt))
                continue
            is_outdone = doubted and placed.tie(hit.cell) < max(TIED, placed.tie(doubted[0][0].cell))
            if not (why := _UNTIED.format("output") if is_outdone else self._weakness(hit, pool)):
                return self._matched(hit, ClaimVerdict.SUPPORTED, hit.window.note)
            weak = weak or self._matched(hit, ClaimVerdict.WEAK, why)
        if not doubted:
            return weak
        hit, doubt = doubted[0]
        if not loosely and len(doubted) == len(hits) and all(doubt.is_certain for _, doubt in doubted):
            return self._matched(hit, ClaimVerdict.MISMATCH, doubt.note)
        return self._matched(hit, ClaimVerdict.WEAK, f"the output has it under {doubt.printed.text[:40]!r}")

    def _weakness(self, hit: _Hit, pool: Pool) -> str | None:
        placed, (value, window, cell), untied = self._placed, hit, _UNTIED.format("output")
        if window.doubtful:
            return window.note
        if counts := value.passage.counts:
            return None if label_words(counts) <= placed.said or self._figure.digits > 2 else untied
        if value.passage.is_remark(value.start):  # cloche's own line, which the code did not compute
            return None if any(map(placed.names, cell.labels[-1:])) else untied
        if cell.is_key:
            is_named = self._is_named_key(cell, pool) and not self._stated.is_reversed
            return None if is_named else "in the output it only names a row"
        is_inexact = self._figure.digits <= 2 or window.note not in (None, BOUND)
        if placed.is_top or (is_inexact and placed.tie(cell) < TIED and len(pool.values) > _CROWD):
            return untied
        if placed.tie(cell) < TIED and not self._shows_unit(hit):
            return "the output does not show it in this unit"
        noun = _NOUN.match(value.passage.text, value.end)
        units = {noun[1].lower() if noun else "", self._stated.unit} & CONVERSIONS.keys()
        is_other_unit = window.note != "converted" and len({CONVERSIONS[unit] for unit in units}) > 1
        if is_other_unit or self._stated.is_reversed or placed.fits_another(cell):
            return "its words fit another number of the output better"
        return untied if self._chance(hit, pool) > MAX_CHANCE else None

    def _is_named_key(self, key: Cell, pool: Pool) -> bool:
        """Whether the sentence is about that row: it quotes from it, has its noun, or could mean no other."""
        placed, digits = self._placed, self._figure.digits
        nouns = (label.words for label in key.labels if key.value.literal in label.words or not label.axis.is_rows)
        if placed.keeps_company(key) or any(not word[0].isdigit() for each in nouns for word in each & placed.close):
            return True
        if digits > 1 and key.table.is_grid and key.row:  # the first, last, highest or lowest: "it peaked in 2019"
            first, sizes = key.row[0], [each.value.size for each in key.row[0].column[:500]]
            if first in (first.column[0], first.column[-1]) or first.value.size in (min(sizes), max(sizes)):
                return True
        if self._stated.is_year:
            return not key.table.is_grid or len(pool.within(key.value.size - 5, key.value.size + 5, 40)) <= len(
                placed.cells
            )
        return digits > (3 if key.table.is_grid or len(pool.values) > _CROWD else 1)

    def _shows_unit(self, hit: _Hit) -> bool:
        """A gap of 11.6 is no "11.6%", and 2.27 no "2.27 million", unless the code or the output has that unit."""
        is_bare_percent = self._figure.percent and abs(hit.window.unit) == 1 and hit.value.role is not Role.PERCENT
        if not (is_bare_percent or hit.window.unscaled):
            return True
        pattern = _SHOWS_PERCENT if is_bare_percent else _SHOWS_SCALE
        texts = (hit.cell.table.title, *(label.text for label in hit.cell.labels))
        return self._evidence.code_has(pattern) or any(map(pattern.search, texts))

    def _chance(self, hit: _Hit, pool: Pool) -> float:
        if self._stated.is_p_value and hit.window.note:
            return 0
        tie, places = self._placed.tie(hit.cell), slips(hit.value.size, self._stated.width(hit.window))
        rivals = [rival for place in places if (rival := self.best_tie(place, pool)) >= 0]
        if any(rival >= tie + _BETTER for rival in rivals):
            return 1
        return sum(rival >= tie - 0.01 or tie < TIED for rival in rivals) / max(1, len(places))

    def best_tie(self, place: tuple[float, float], pool: Pool) -> float:
        """Of the numbers in a range that no other figure of the sentence quotes; -1 if there are none."""
        cells = map(self._evidence.cell, pool.within(*place, _MAX_WEIGHED))
        free = (cell for cell in cells if cell and not cell.is_key and cell not in self._placed.claimed)
        return max(map(self._placed.tie, free), default=-1)

    def _matched(self, hit: _Hit, verdict: ClaimVerdict, note: str | None) -> Match:
        value, written = divide(hit.value.exact, hit.window.unit), self._figure.value
        is_far = abs(value - written) * 2 > abs(written) or hit.window.note == BOUND
        return Match(verdict, hit.value, written if is_far else value, note, hit.cell)

    def _given(self, windows: Sequence[Window]) -> Match | None:
        """The user's own numbers. Where they pasted data, that is weighed like any other table."""
        pool, placed = self._evidence.given, self._placed
        if len(pool.values) <= _PASTED:
            found = (value for value, window in _fitting(self._stated, windows, pool).items() if not window.doubtful)
            return next((Match(ClaimVerdict.GIVEN, value, self._figure.value) for value in found), None)
        if not (hit := max(self._hits(windows, pool), key=lambda hit: placed.tie(hit.cell), default=None)):
            return None
        if self._chance(hit, pool) > MAX_CHANCE / 2 or (placed.tie(hit.cell) < TIED and self._figure.digits < 4):
            return self._matched(hit, ClaimVerdict.WEAK, _UNTIED.format("question"))
        return self._matched(hit, ClaimVerdict.GIVEN, None)

    def _parameter(self) -> Match | None:
        """A parameter vouches for a sentence that shares a word with its line of code, or in which it is a limit.

        It has no sign, "60 and over" may be `age > 59`, and 5% may be 1.05 or 0.95.
        """
        stated, figure, pool = self._stated, self._figure, self._evidence.parameters
        size = abs(figure.value)
        ranges = [sorted((abs(w.low), abs(w.high))) for w in (stated.rounded if figure.digits > 2 else stated.equal)]
        ranges += [[figure.readings[-1].value] * 2] * figure.scaled
        if figure.is_integer and size >= 10:
            edges = [size - 1] * (not size % 5 or stated.is_in_range) + [size + 1] * stated.is_in_range
            ranges += ([edge, edge] for edge in edges)
        found = [value for low, high in ranges for value in pool.between(low, high, _MAX_NEIGHBOURS)]
        factors = (1 + size / 100, 1 - size / 100) if figure.percent else ()
        for value in (*found, *(value for factor in factors for value in pool.between(factor, factor))):
            line = value.passage.source(value.start, value.end).line if value.end else ""
            is_limit = (stated.is_bound or stated.is_in_range) and value in found
            is_limit = is_limit and (size >= 10 or size < 1 or "<" in line or ">" in line)
            shared = label_words(line) & (frozenset(("top",)) if self._placed.is_top else self._placed.close)
            if is_limit or any(not word[0].isdigit() for word in shared):
                return Match(ClaimVerdict.GIVEN, value, figure.value, "a parameter of the code")
        return Match(ClaimVerdict.WEAK, found[0], note=_UNTIED.format("code")) if found else None


def slips(size: float, width: float) -> list[tuple[float, float]]:
    """The ranges of the figures that differ from one in a single digit. They stand for all that could be invented."""
    if not (0 < width < 1e200 and abs(size) < width * 1e6):
        return []
    number, sign = round(abs(size) / width), -1 if size < 0 else 1
    places = [10**place for place in range(len(str(number)))]
    others = (number + (digit - number // place % 10) * place for place in places for digit in range(10))
    centres = (sign * other * width for other in others if other != number and other >= places[-1] * (number > 9))
    return [(centre - width / 2, centre + width / 2) for centre in centres]


def _fitting(stated: Stated, windows: Sequence[Window], pool: Pool) -> dict[Value, Window]:
    found: dict[Value, Window] = {}
    for window in windows if pool.values else ():
        for value in pool.between(window.low, window.high):
            if stated.admits(window, value):
                found.setdefault(value, window)
    return found
