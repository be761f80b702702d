"""Looks for one figure among the results, the user's numbers and the code's parameters.

A number that fits is a firm source when an invented figure would be unlikely to fit one that is tied to the sentence as
well. So a long figure needs no label, and a short one beside a large output needs its row and its column.
"""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

from cloche.core.verdicts import PROFILE, ClaimVerdict
from cloche.guard.claims.evidence import Evidence
from cloche.guard.claims.labels import Doubt, Placed
from cloche.guard.claims.numerals import divide
from cloche.guard.claims.tables import Cell
from cloche.guard.claims.values import Pool, Role, Value
from cloche.guard.claims.windows import BOUND, Stated, Window
from cloche.guard.claims.words import is_faint, label_words

MAX_CHANCE = 0.12
"""A match is weak if more than this share of the figures one digit away would have a source that is as good."""
TIED = 0.5
"""The least tie that counts: half of one label."""
_CROWD = 100
"""Among more numbers than this, a short or inexact figure needs a tie."""
_BETTER = 0.25
_NAMED = 0.9
_PASTED = 20
"""A user who gives more numbers than this has pasted data."""
_MAX_WEIGHED = 8

_UNTIED = Doubt("nothing ties it to the same number in its source")
_SHOWS_PERCENT = re.compile(r"(?<![\d.])100(?!\d)|(?<!25)(?<!50)(?<!75)%(?![a-zA-Z%])|(?i:percent|pct)")
_SHOWS_SCALE = re.compile(r"1e\d|1_?000|\*\* ?[369]|(?i:illion|thousand)")
_SETS_LIMIT = re.compile(r"[<>]=? ?[\d.]|\d, \d\d++, \d")  # a comparison, or the edges of bins
_P_VALUES = frozenset(("p", "P", "prob", "PR"))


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
        weak, typed = others.get(ClaimVerdict.WEAK), others.get(ClaimVerdict.LAUNDERED)
        if weak and weak.cell and weak.value == self._figure.value and self._figure.digits == 1:
            typed = None  # a printed one-digit number may also have been typed in some label
        return typed or others.get(ClaimVerdict.MISMATCH) or weak

    def _searches(self) -> Iterator[Match | None]:
        stated, evidence = self._stated, self._evidence
        if is_short := self._figure.digits <= 2:  # the user's "30 years" is not the output's 29.7
            yield self._in_output(stated.equal, evidence.fresh, loosely=True)
            yield self._given(stated.equal)
        yield (printed := self._in_output(stated.rounded, evidence.fresh))
        yield None if is_short else self._given(stated.rounded)
        windows = [*stated.rounded, *(each for each in stated.widened if not each.doubtful and each.note != BOUND)]
        typed = next(iter(_fitting(stated, windows, evidence.laundered)), None)
        yield Match(ClaimVerdict.LAUNDERED, typed) if typed else self._parameter()
        yield self._in_output(stated.rounded, evidence.recalled)
        if not (printed and printed.verdict is ClaimVerdict.MISMATCH):
            yield from (self._in_output(stated.widened, x, loosely=True) for x in (evidence.fresh, evidence.recalled))
            yield self._given(windows if self._figure.digits > 1 else windows[len(stated.rounded) :])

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
        if value.passage.artifact == PROFILE and not value.passage.counts:
            # A value of a sample row says something only about that row.
            line = value.passage.source(value.start, value.end).line
            return any(word in self._placed.said and not word[0].isdigit() for word in label_words(line))
        return True

    def _in_output(self, windows: Sequence[Window], pool: Pool, *, loosely: bool = False) -> Match | None:
        """The best number in the windows. With `loosely`, one under a wrong label is weak, and no mismatch."""
        placed, size = self._placed, float(self._figure.value)
        hits = self._hits(windows, pool)
        hits.sort(key=lambda x: (x.window.doubtful, x.cell.is_key - placed.tie(x.cell), x.value.size != size))
        doubts: list[Doubt] = []
        for hit in hits[:_MAX_WEIGHED]:
            if not (doubt := placed.doubt(hit.cell) or self._weakness(hit, pool)):
                if placed.tie(hit.cell) > placed.tie(hits[0].cell) - _BETTER or doubts[0].is_certain:
                    return self._matched(hit, ClaimVerdict.SUPPORTED, hit.window.note)
                doubt = doubts[0]
            doubts.append(doubt)
        if not hits:
            return None
        is_mislabelled = not loosely and len(doubts) == len(hits) and all(doubt.is_certain for doubt in doubts)
        return self._matched(hits[0], ClaimVerdict.MISMATCH if is_mislabelled else ClaimVerdict.WEAK, doubts[0].note)

    def _weakness(self, hit: _Hit, pool: Pool) -> Doubt | None:
        placed, (value, window, cell) = self._placed, hit
        if window.doubtful:
            return Doubt(window.note or "")
        if counts := value.passage.counts:
            return None if label_words(counts) <= placed.said or self._figure.digits > 2 else _UNTIED
        if value.passage.is_remark(value.start):  # cloche's own line, which the code did not compute
            return None if any(map(placed.names, cell.labels[-1:])) else _UNTIED
        if cell.is_key:
            return None if self._is_named_key(cell, pool) else Doubt("in the output it only names a row")
        is_rough = window.note not in (None, BOUND) or (self._figure.digits <= 2 and not self._is_exact(hit))
        if placed.tie(cell) < TIED and is_rough and len(pool.values) > _CROWD:
            return _UNTIED
        if placed.tie(cell) < TIED and not self._shows_unit(hit):
            return Doubt("the output does not show it in this unit")
        return _UNTIED if self._chance(hit, pool) > MAX_CHANCE else None

    def _is_named_key(self, key: Cell, pool: Pool) -> bool:
        """Whether the sentence is about that row: it quotes from it, has its noun, or could mean no other."""
        placed, digits = self._placed, self._figure.digits
        nouns = (label.words for label in key.labels if key.value.literal in label.words or not label.axis.is_rows)
        if any(not (word[0].isdigit() or is_faint(word)) for each in nouns for word in each & placed.close):
            return True
        if any(each.row is key.row and not each.is_key for each in placed.claimed):
            return True
        is_lone = len(pool.within(key.value.size - 5, key.value.size + 5, 40)) <= len(placed.cells)
        return is_lone and digits > (2 if len(pool.values) > _CROWD else 1)

    def _shows_unit(self, hit: _Hit) -> bool:
        """A gap of 11.6 is no "11.6%", and 2.27 no "2.27 million", unless the code or the output has that unit."""
        is_bare_percent = self._figure.percent and abs(hit.window.unit) == 1 and hit.value.role is not Role.PERCENT
        if not (is_bare_percent or hit.window.unscaled):
            return True
        pattern = _SHOWS_PERCENT if is_bare_percent else _SHOWS_SCALE
        return any(map(pattern.search, (hit.cell.table.title, *(x.text for x in hit.cell.labels), self._evidence.code)))

    def _chance(self, hit: _Hit, pool: Pool) -> float:
        if self._stated.is_p_value and hit.window.note:
            return 0
        tie, places = self._placed.tie(hit.cell), slips(hit.value.size, self._stated.width(hit.window))
        if tie < TIED and self._is_exact(hit) and self._figure.digits <= 2 and len(pool.values) > _CROWD:
            places = [((low + high) / 2 - 1e-9, (low + high) / 2 + 1e-9) for low, high in places]  # exact rivals only
        rivals = [rival for place in places if (rival := self._best_tie(place, pool)) >= 0]
        if any(rival >= tie + _BETTER for rival in rivals):
            return 1
        return sum(rival >= tie - 0.01 or tie < TIED for rival in rivals) / max(1, len(places))

    def _is_exact(self, hit: _Hit) -> bool:
        is_recalled = hit.value.passage.recalled  # a long conversation has printed nearly every short number
        return hit.value.exact == self._figure.value * hit.window.unit and not is_recalled

    def is_misquoted(self) -> bool:
        """Whether its sentence is tied to a printed number that is one digit away from it."""
        centres = ((float(each.low + each.high) / 2, self._stated.width(each)) for each in self._stated.rounded)
        places = (place for centre in centres for place in slips(*centre))
        return any(self._best_tie(place, self._evidence.fresh) >= _NAMED for place in places)

    def _best_tie(self, place: tuple[float, float], pool: Pool) -> float:
        """The best tie of a number in the range that no other figure of the sentence quotes; -1 if there is none."""
        cells = map(self._evidence.cell, pool.within(*place, _MAX_WEIGHED))
        free = (cell for cell in cells if cell and not cell.is_key and cell not in self._placed.claimed)
        return max(map(self._placed.tie, free), default=-1)

    def _matched(self, hit: _Hit, verdict: ClaimVerdict, note: str | None) -> Match:
        value, written = divide(hit.value.exact, hit.window.unit), self._figure.value
        is_far = abs(value - written) * 2 > abs(written) or hit.window.note == BOUND
        return Match(verdict, hit.value, written if is_far else value, note, hit.cell)

    def _given(self, windows: Sequence[Window]) -> Match | None:
        """The user's own numbers. Where they pasted data, that is weighed like any other table."""
        pool = self._evidence.given
        if len(pool.values) > _PASTED:
            found = self._in_output([each for each in windows if not each.note], pool, loosely=True)
            if not (found and found.cell and found.is_firm):
                return found
            is_tied = self._figure.digits > 3 or self._placed.tie(found.cell) >= TIED
            return found._replace(verdict=ClaimVerdict.GIVEN if is_tied else ClaimVerdict.WEAK)
        values = (value for value, window in _fitting(self._stated, windows, pool).items() if not window.doubtful)
        return next((Match(ClaimVerdict.GIVEN, value, self._figure.value) for value in values), None)

    def _parameter(self) -> Match | None:
        """A parameter vouches for a sentence that shares a word with its line of code, or in which it is a limit.

        It has no sign, "60 and over" may be `age > 59`, and 5% may be 1.05 or 0.95.
        """
        stated, figure, pool = self._stated, self._figure, self._evidence.parameters
        size, is_limit = abs(figure.value), stated.is_bound or stated.is_in_range
        sizes = [size, *(reading.value for reading in figure.readings[1:] if figure.scaled)]
        sizes += [size / 100] if figure.percent else []
        if figure.is_integer and size >= 10:
            sizes += [size - 1] * (stated.is_in_range or not size % 5) + [size + 1] * stated.is_in_range
        found = [value for each in sizes for value in pool.between(each, each)]
        found += _fitting(stated, stated.rounded, pool) if figure.digits > 2 else ()
        factors = (1 + size / 100, 1 - size / 100) if figure.percent else ()
        for value in (*found, *(value for factor in factors for value in pool.between(factor, factor))):
            line = value.passage.source(value.start, value.end).line if value.end else ""
            is_its_limit = value in found and is_limit and (figure.digits > 2 or size < 1 or _SETS_LIMIT.search(line))
            shared = label_words(line) & self._placed.close
            if is_its_limit or any(not word[0].isdigit() for word in shared if not is_faint(word)):
                return Match(ClaimVerdict.GIVEN, value, figure.value, "a parameter of the code")
        return Match(ClaimVerdict.WEAK, found[0], note=_UNTIED.note) if found else None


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
