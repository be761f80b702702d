"""The ranges of true values that a written figure can honestly stand for.

A figure stands for half a unit in its last digit. Only the words beside it widen that: there is no blanket tolerance.
"""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

from cloche.guard.claims import vocabulary as words
from cloche.guard.claims.figure import Figure, Form, Sign
from cloche.guard.claims.numerals import Reading, divide, is_year, power_of_ten, significand
from cloche.guard.claims.once import once
from cloche.guard.claims.prose import Prose
from cloche.guard.claims.values import Role, Value

BOUND = "a bound"

_ONE, _HALF, _HUNDREDTH = Decimal(1), Decimal("0.5"), Decimal("0.01")
_UNIT = re.compile(r"[*\s\\,$-]{0,4}(?:text\{ ?)?(?:full |whole )?([^\W\d_]+|[‰¢°])")
_P_VALUE = re.compile(r"(?:(?<![A-Za-z])p(?![A-Za-z])|p-?val)[^\d]{0,30}$", re.IGNORECASE)
_RANGE_START = re.compile(r"(?:[-–]| to )[$€£]?\d")
_RANGE_END = re.compile(r"(?:\d%?(?:[-–]| to )|between \S+ and )[$€£]?$")
_RANGE_FROM = re.compile(r"(?:between (\d+(?:\.\d+)?)%? and |(?<![\d.,-])(\d+(?:\.\d+)?)%?[-–])$")
_SIGNED = re.compile(r"correl|\br ?=|slope|coeff", re.IGNORECASE)
_ABSOLUTE = re.compile(r"\|\w{1,3}\| ?[=≈<>] ?$")
_PER_UNIT = re.compile(r"\**(?: an? | per |/)([a-z]+)")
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
    doubtful: bool = False
    """Nobody should round this way, so it makes a weak match at best."""


class Stated:
    """A figure in its sentence."""

    def __init__(self, figure: Figure, prose: Prose) -> None:
        self.figure = figure
        self.prose = prose
        self.before = prose.before(figure.start)
        self.after = prose.after(figure.end)

    def says(self, pattern: re.Pattern[str]) -> bool:
        """Whether its sentence has the pattern, or its column's heading does."""
        prose, cell = self.prose, self.prose.cell(self.figure.start)
        found = pattern.search(prose.text, *prose.sentence_span(self.figure.start))
        return bool(found or (cell and pattern.search(cell.heading[:80])))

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

    @property
    def is_p_value(self) -> bool:
        return bool(_P_VALUE.search(self.before)) and not self.figure.percent and self.figure.value <= 1

    @once
    def is_year(self) -> bool:
        figure = self.figure
        return figure.is_integer and figure.end - figure.start == 4 and is_year(figure.value)

    def width(self, window: Window) -> float:
        return float(max(window.high - window.low, self.figure.readings[0].step * abs(window.unit)))

    def admits(self, window: Window, value: Value) -> bool:
        """Whether a value in the window is the right kind of thing."""
        figure = self.figure
        if value.role is Role.NAME:
            is_hour = figure.form is Form.DURATION and figure.readings[-1].value == value.exact
            is_clock = value.passage.text.find(":", value.start, value.end) > 0
            return is_hour or (not is_clock and figure.is_integer and value.exact == figure.value)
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
            if self.is_in_range and value:  # its ends are rounded outwards
                place = _last_place(value) if value >= 1000 or self.figure.digits == 1 else reading.step
                edges = (value, value + place) if _RANGE_START.match(self.after) else (value - place, value)
                ends = self._spread(reading, *edges, "the edge of a range")
                windows += (window._replace(doubtful=self.figure.digits == 1) for window in ends)
            windows += self._misrounded(reading)
        if self.figure.sign is not Sign.EITHER and self._may_drop_sign():
            signless = [*self.rounded, *windows]
            windows += (_negated(window)._replace(note="sign given in words") for window in signless)
        return windows

    def _misrounded(self, reading: Reading) -> Iterator[Window]:
        figure, value, slack = self.figure, reading.value, reading.step * Decimal("0.999")
        is_plain = figure.form is Form.DURATION or self.after.startswith(("…", "..."))
        if figure.digits > 1 or is_plain:
            cut = self._spread(reading, value, value + slack, "cut, not rounded")
            yield from (window._replace(doubtful=figure.digits < 4 and not is_plain) for window in cut)
        if figure.is_integer and figure.digits > 1:
            yield from (w._replace(doubtful=True) for w in self._spread(reading, value - slack, value, "rounded up"))

    def _may_drop_sign(self) -> bool:
        if self.figure.sign is Sign.MINUS:  # "-13.4%" for "drop: 13.4", but never a correlation's sign
            return self.says(words.FALL) and not self.says(_SIGNED)
        return self.says(words.FALL) or bool(_ABSOLUTE.search(self.before))

    @once
    def converted(self) -> list[Window]:
        """In the unit that stands beside it."""
        if self.figure.percent:
            return []
        factors = words.CONVERSIONS.get(self.unit, ())
        if _NO_UNIT.match(self.after) and (earlier := _EARLIER_UNIT.search(self.before)):
            factors = words.CONVERSIONS.get(earlier[1], ())  # "122 minutes for men and 133 for women"
        if per := _PER_UNIT.match(self.after):
            factors = tuple(divide(_ONE, factor) for factor in words.CONVERSIONS.get(per[1], ()))
        windows = self.rounded + self.loosened
        if self.figure.digits < 2:  # one digit and a choice of units fit almost anything, unless it comes out even
            windows = self.equal + [window._replace(doubtful=True) for window in self.rounded if self.hedged]
        windows = [window for window in windows if not window.unscaled]
        return [Window(w.low * by, w.high * by, by, False, "converted", w.doubtful) for by in factors for w in windows]

    @property
    def is_in_range(self) -> bool:
        return bool(_RANGE_START.match(self.after) or _RANGE_END.search(self.before))

    @once
    def is_reversed(self) -> bool:
        """Whether it ends a range that starts above it."""
        start, figure = _RANGE_FROM.search(self.before), self.figure
        may_wrap = figure.scaled or (figure.is_integer and figure.value <= 31)  # as hours and days do
        return start is not None and not may_wrap and Decimal(start[1] or start[2]) > figure.value > 0

    @once
    def is_bound(self) -> bool:
        return bool(words.BELOW.search(self.before) or words.ABOVE.search(self.before) or _OR_MORE.match(self.after))

    @once
    def bounded(self) -> list[Window]:
        """A bound such as "over 50%" needs a value on that side, and near."""
        if not self.is_bound:
            return []
        below = words.BELOW.search(self.before)
        windows: list[Window] = []
        for reading in self.figure.readings:
            value, digits = reading.value, significand(reading.value)
            reach = _last_place(value) * (5 if digits.endswith("5") and len(digits) > 1 else 1)
            reach = max(reach, divide(value, 5)) if len(digits) <= 2 else reach
            is_small = value <= (5 if self.figure.percent else 1) and len(digits) == 1
            if below:
                low, high = Decimal(0) if is_small else max(value - reach, value * _HALF), value
            else:
                low, high = value, _ONE if self.is_p_value else value + reach
            if below and low == 0 and not self.is_p_value:
                low = value * _HUNDREDTH * _HUNDREDTH
            windows += self._spread(reading, low, high, BOUND)
            if len(digits) == 1 and not self.is_p_value:
                far = self._spread(
                    reading, *((divide(value, 3), value) if below else (value, value * 3)), "a loose bound"
                )
                windows += (window._replace(doubtful=True) for window in far)
        if self.figure.sign is Sign.PLUS and self._may_drop_sign():
            windows += [_negated(window) for window in windows]
        return windows

    def _spread(self, reading: Reading, low: Decimal, high: Decimal, note: str | None = None) -> Iterator[Window]:
        figure = self.figure
        unscaled = figure.scaled and reading.step < figure.readings[0].step and reading.value < 10_000
        for unit in (_ONE, _HUNDREDTH) if figure.percent else (_ONE,):
            if figure.sign is not Sign.MINUS:
                yield Window(low * unit, high * unit, unit, unscaled, note)
            if figure.sign is not Sign.PLUS:
                yield Window(-high * unit, -low * unit, unit, unscaled, note)


def _negated(window: Window) -> Window:
    return window._replace(low=-window.high, high=-window.low, unit=-window.unit)


def _last_place(value: Decimal) -> Decimal:
    return power_of_ten(value.adjusted() - len(significand(value)) + 1)


def _hedged_slack(reading: Reading, figure: Figure) -> Decimal:
    """Trailing zeros stop being digits, but "about 100" is never 149."""
    value = reading.value
    if figure.form is Form.RATIO:
        return max(reading.step * _HALF, divide(value, 12))
    if not value:
        return reading.step * _HALF
    place = max(_last_place(value), reading.step) if reading.step >= 1 else reading.step
    return max(reading.step * _HALF, min(place * _HALF, divide(value, 8)))
