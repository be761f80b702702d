"""The ranges of true values that a written figure can honestly stand for.

A figure stands for half a unit in its last digit. Only the words beside it widen that: there is no blanket tolerance.
"""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

from cloche.guard.claims import vocabulary as words
from cloche.guard.claims.figure import Figure, Form, Sign
from cloche.guard.claims.numerals import Reading, divide, power_of_ten, significand
from cloche.guard.claims.once import once
from cloche.guard.claims.prose import Prose
from cloche.guard.claims.values import Role, Value

_ONE, _HALF, _HUNDREDTH = Decimal(1), Decimal("0.5"), Decimal("0.01")
_UNIT = re.compile(r"[*\s\\,$-]{0,4}(?:text\{ ?)?(?:full |whole )?([^\W\d_]+|[‰¢°])")
_PROBABILITY = re.compile(r"(?:\bp\b|p-val|probab|α|alpha)[^\d]{0,40}$", re.IGNORECASE)
_RANGE_START = re.compile(r"[-–][$€£]?\d")
_RANGE_END = re.compile(r"\d%?[-–][$€£]?$")
_PER_MANY = re.compile(r"(?i)\b(?:per|each|every)(?: extra| additional| added)? [$€£]?(1(?:,?0)+)\b(?![.,]\d)")
_SIGNED = re.compile(r"correl|\br ?=|slope|coeff", re.IGNORECASE)
_ABSOLUTE = re.compile(r"\|\w{1,3}\| ?[=≈<>] ?$")
_NEEDED = re.compile(r"\bneed|requir|at least|round(?:ed|ing)? up|break.?even", re.IGNORECASE)
_NO_UNIT = re.compile(r"\**(?:[,.;)]|$| (?:and|for|in) )")
_EARLIER_UNIT = re.compile(r"\d ([a-z]+)\b\D*$")
_OR_MORE = re.compile(r"\+(?!\s?\d)|[* ]*or (?:more|higher|above)|多|以上")


class Window(NamedTuple):
    """A source value between `low` and `high` is, divided by `unit`, what the figure says."""

    low: Decimal
    high: Decimal
    unit: Decimal = _ONE
    unscaled: bool = False
    """The figure's scale word was left off, as if the code had printed millions."""
    note: str | None = None


class Stated:
    """A figure in its sentence."""

    def __init__(self, figure: Figure, prose: Prose) -> None:
        self.figure = figure
        self.prose = prose
        self.before = prose.before(figure.start)
        self.after = prose.after(figure.end)

    @once
    def context(self) -> str:
        return self.prose.context(self.figure.start)

    def says(self, pattern: re.Pattern[str]) -> bool:
        return self.prose.says(pattern, self.figure.start)

    @once
    def hedged(self) -> bool:
        if words.HEDGE_BEFORE.search(self.before) or words.HEDGE_AFTER.match(self.after):
            return True
        # One "about" serves a whole list or column, but only for figures that look rounded.
        return self.figure.value % 10 == 0 and self.says(words.HEDGE)

    @once
    def unit(self) -> str:
        unit = _UNIT.match(self.after)
        return unit[1].lower() if unit else ""

    def admits(self, window: Window, value: Value) -> bool:
        """Whether a value in the window is the right kind of thing."""
        figure = self.figure
        if value.role is Role.LABEL:
            is_hour = figure.form is Form.DURATION and figure.readings[-1].value == value.exact
            return is_hour or (figure.is_integer and value.exact == figure.value)
        if value.role is Role.PERCENT and (window.unit != 1 or figure.scaled):
            return False
        if value.role is Role.SCALED and (window.unscaled or (figure.percent and window.unit == 1)):
            return False
        return value.role is not Role.CLOCK or figure.form is Form.DURATION or window.note is not None

    @once
    def equal(self) -> list[Window]:
        return [w for reading in self.figure.readings for w in self._spread(reading, reading.value, reading.value)]

    @once
    def rounded(self) -> list[Window]:
        windows: list[Window] = []
        for reading in self.figure.readings:
            slack = reading.step * _HALF
            # Nearly anything rounds to 0 or to 1, and nobody rounds to a number that they spell out.
            if reading.step == 1 and (reading.value <= 1 or self.figure.form is Form.WORD) and not self.hedged:
                slack = Decimal("0.005") if not self.figure.percent else slack
            windows += self._spread(reading, reading.value - slack, reading.value + slack)
        return windows

    @once
    def loosened(self) -> list[Window]:
        """Rounded more coarsely after "about", cut off rather than rounded, or without a sign that a word carries."""
        windows: list[Window] = []
        for reading in self.figure.readings:
            value = reading.value
            if self.hedged:
                slack = _hedged_slack(reading, self.figure)
                windows += self._spread(reading, value - slack, value + slack, "approximate")
            place = max(reading.step, _last_place(value)) if value >= 1000 and self.figure.digits > 1 else reading.step
            if _RANGE_START.match(self.after):
                windows += self._spread(reading, value, value + place, "the start of a range")
            elif _RANGE_END.search(self.before):
                windows += self._spread(reading, value - place, value, "the end of a range")
            if self.figure.is_integer and self.figure.digits > 1 and self.says(_NEEDED):
                windows += self._spread(reading, value - reading.step * Decimal("0.999"), value, "rounded up")
            if self.figure.digits >= 3 or self.figure.form is Form.DURATION or self._is_cut_short():
                windows += self._spread(reading, value, value + reading.step * Decimal("0.999"), "cut, not rounded")
        if self.figure.sign is not Sign.EITHER and self._may_drop_sign():
            signless = [*self.rounded, *windows]
            windows += (Window(-w.high, -w.low, -w.unit, w.unscaled, "sign given in words") for w in signless)
        return windows

    def _is_cut_short(self) -> bool:
        return self.after.startswith(("…", "...")) or (self.figure.digits > 1 and self.unit in ("years", "full"))

    def _may_drop_sign(self) -> bool:
        if self.figure.sign is Sign.MINUS:  # "-13.4%" for "drop: 13.4", but never a correlation's sign
            return self.says(words.FALL) and not self.says(_SIGNED)
        return self.says(words.FALL) or bool(_ABSOLUTE.search(self.before))

    @once
    def converted(self) -> list[Window]:
        """In the unit that stands beside it, or as a rate for the "per 1,000" of its sentence."""
        if self.figure.percent:
            return []
        factors = words.CONVERSIONS.get(self.unit, ())
        if _NO_UNIT.match(self.after) and (earlier := _EARLIER_UNIT.search(self.before)):
            factors = words.CONVERSIONS.get(earlier[1], ())  # "122 minutes for men and 133 for women"
        if self.says(_PER_MANY) and (per := _PER_MANY.search(self.context)):
            factors += (power_of_ten(-per[1].count("0")),)
        return [
            Window(window.low * factor, window.high * factor, factor, note="converted")
            for factor in factors
            for window in (*self.rounded, *self.loosened)
            if not window.unscaled
        ]

    @once
    def adjoining(self) -> list[Window]:
        """The whole number just outside a band: `30–39` is the band that code writes as `(29, 39]`."""
        starts, ends = _RANGE_START.match(self.after) or self.after.startswith("+"), _RANGE_END.search(self.before)
        if not (self.figure.is_integer and (starts or ends)) or self.figure.scaled:
            return []
        edge = self.figure.value + (-1 if starts else 1)
        return [Window(edge, edge)]

    @once
    def bounded(self) -> list[Window]:
        """A bound such as "over 50%" needs a value on that side, and near."""
        below = words.BELOW.search(self.before)
        if not (below or words.ABOVE.search(self.before) or _OR_MORE.match(self.after)):
            return []
        windows: list[Window] = []
        for reading in self.figure.readings:
            value, digits = reading.value, significand(reading.value)
            reach = _last_place(value) * (5 if digits.endswith("5") and len(digits) > 1 else 1)
            reach = max(reach, divide(value, 5)) if len(digits) <= 2 else reach
            is_small = value <= (5 if self.figure.percent else 1) and len(digits) == 1
            if below:
                low, high = Decimal(0) if is_small else max(value - reach, value * _HALF), value
            else:
                low, high = value, _ONE if value < 1 and _PROBABILITY.search(self.before) else value + reach
            if below and low == 0 and not _PROBABILITY.search(self.before):
                low = value * _HUNDREDTH * _HUNDREDTH
            windows += self._spread(reading, low, high, "a bound")
        if self.figure.sign is Sign.PLUS and self._may_drop_sign():
            windows += [Window(-w.high, -w.low, -w.unit, w.unscaled, w.note) for w in windows]
        return windows

    def _spread(self, reading: Reading, low: Decimal, high: Decimal, note: str | None = None) -> Iterator[Window]:
        figure = self.figure
        unscaled = figure.scaled and reading.step < figure.readings[0].step and reading.value < 10_000
        if unscaled and figure.digits < 2:
            return
        for unit in (_ONE, _HUNDREDTH) if figure.percent else (_ONE,):
            if figure.sign is not Sign.MINUS:
                yield Window(low * unit, high * unit, unit, unscaled, note)
            if figure.sign is not Sign.PLUS:
                yield Window(-high * unit, -low * unit, unit, unscaled, note)


def _last_place(value: Decimal) -> Decimal:
    return power_of_ten(value.adjusted() - len(significand(value)) + 1)


def _hedged_slack(reading: Reading, figure: Figure) -> Decimal:
    """Trailing zeros stop being digits, and a last 5 may be the nearest five; but "about 100" is never 149."""
    value = reading.value
    if figure.form is Form.RATIO:
        return max(reading.step * _HALF, divide(value, 12))
    if not value:
        return reading.step * _HALF
    place = max(_last_place(value), reading.step) if reading.step >= 1 else reading.step
    to_fives = significand(value).endswith("5") and len(significand(value)) == 2
    coarse = min(place * Decimal("2.5"), divide(value, 40)) if to_fives else Decimal(0)
    return max(reading.step * _HALF, min(place * _HALF, divide(value, 8)), coarse)
