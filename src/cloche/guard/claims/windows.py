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

BOUND = "a bound"

_ONE, _NEARLY, _HALF, _HUNDREDTH = map(Decimal, ("1", "0.999", "0.5", "0.01"))
_UNIT = re.compile(r"[*\s\\,$-]{0,4}(?:text\{ ?)?(?:full |whole )?([^\W\d_]+|[‰¢°])")
_P_VALUE = re.compile(r"(?:(?<![A-Za-z])p(?![A-Za-z])|p-?val)[^\d]{0,30}$", re.IGNORECASE)
_RANGE_START = re.compile(r"(?:[-–]| to )[$€£]?\d")
_RANGE_END = re.compile(r"(?:\d%?(?:[-–]| to )|between \S+ and )[$€£]?$")
_PER_UNIT = re.compile(r"\**(?: an? | per |/)([a-z]+)")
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

    def times(self, factor: Decimal, note: str) -> "Window":
        low, high = sorted((self.low * factor, self.high * factor))
        return self._replace(low=low, high=high, unit=self.unit * factor, note=self.note or note)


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
        # One "about" serves a whole list or column, as a range does its ends, but only for figures that look rounded.
        return self.figure.value % 10 == 0 and (self.is_in_range or self.says(words.HEDGE))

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
        return figure.is_integer and figure.end - figure.start == 4 and 1800 <= figure.value <= 2200

    def width(self, window: Window) -> float:
        return float(max(window.high - window.low, self.figure.readings[-window.unscaled].step * abs(window.unit)))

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
            is_exact = reading.step == 1 and (reading.value <= 1 or self.figure.form is Form.WORD)
            if is_exact and not (self.hedged or self.figure.percent):
                slack = Decimal("0.005")
            windows += self._spread(reading, reading.value - slack, reading.value + slack)
        return windows

    @once
    def widened(self) -> list[Window]:
        """What the words beside it allow: coarser rounding, a bound, a sign that a word carries, another unit."""
        figure = self.figure
        windows = [window for reading in figure.readings for window in self._loose(reading)]
        if (figure.sign is Sign.PLUS or figure.percent) and self.says(words.FALL):
            windows += [each.times(-_ONE, "sign given in words") for each in (*self.rounded, *windows)]
        # One digit and a choice of units fit almost anything, unless it comes out even.
        near = [w for w in ((*self.rounded, *windows) if figure.digits > 1 else self.equal) if not w.unscaled]
        factors = () if figure.percent else words.CONVERSIONS.get(self.unit, ())
        if per := _PER_UNIT.match(self.after):
            factors = tuple(divide(_ONE, factor) for factor in words.CONVERSIONS.get(per[1], ()))
        return windows + [each.times(factor, "converted") for factor in factors for each in near]

    def _loose(self, reading: Reading) -> Iterator[Window]:
        figure, value, step = self.figure, reading.value, reading.step
        place = max(step, _last_place(value)) if value and step >= 1 else step
        # Trailing zeros stop being digits, but "about 100" is never 149. A hedge in another language may go unseen.
        slack = divide(value, 12) if figure.form is Form.RATIO else min(place * _HALF, divide(value, 8))
        if self.hedged or (figure.digits > 1 and place >= 100 * step):
            slack = max(slack, step * _HALF)
            yield from self._spread(reading, value - slack, value + slack, "approximate", doubtful=not self.hedged)
        is_plain = figure.form is Form.DURATION or self.after.startswith(("…", "..."))
        if figure.digits > 1 or is_plain:
            is_doubtful = figure.digits < 4 and not is_plain
            yield from self._spread(reading, value, value + step * _NEARLY, "cut, not rounded", doubtful=is_doubtful)
        if figure.digits > 1 and figure.is_integer:
            yield from self._spread(reading, value - step * _NEARLY, value, "rounded up", doubtful=True)
        if self.is_bound:
            yield from self._bounded(reading)

    def _bounded(self, reading: Reading) -> Iterator[Window]:
        """A bound such as "over 50%" needs a value on that side, and near. A small one holds down to nothing."""
        value, digits = reading.value, len(significand(reading.value))
        is_round = digits == 1 or (digits == 2 and significand(value).endswith("5"))
        reach = max(_last_place(value), divide(value, 5) if is_round else Decimal(0))
        if not words.BELOW.search(self.before):
            near, far = (value, _ONE if self.is_p_value else value + reach), (value, value * 3)
        elif digits == 1 and value <= (5 if self.figure.percent else 1):
            near = far = Decimal(0) if self.is_p_value else value.scaleb(-4), value
        else:
            near, far = (max(value - reach, value * _HALF), value), (divide(value, 3), value)
        yield from self._spread(reading, *near, BOUND)
        if digits == 1 and not self.is_p_value:
            yield from self._spread(reading, *far, "a loose bound", doubtful=True)

    @property
    def is_in_range(self) -> bool:
        return bool(_RANGE_START.match(self.after) or _RANGE_END.search(self.before))

    @once
    def is_bound(self) -> bool:
        return bool(words.BELOW.search(self.before) or words.ABOVE.search(self.before) or _OR_MORE.match(self.after))

    def _spread(
        self, reading: Reading, low: Decimal, high: Decimal, note: str | None = None, *, doubtful: bool = False
    ) -> Iterator[Window]:
        figure = self.figure
        unscaled = figure.scaled and reading.step < figure.readings[0].step and reading.value < 10_000
        for unit in (_ONE, _HUNDREDTH) if figure.percent else (_ONE,):
            if figure.sign is not Sign.MINUS:
                yield Window(low * unit, high * unit, unit, unscaled, note, doubtful)
            if figure.sign is not Sign.PLUS:
                yield Window(-high * unit, -low * unit, unit, unscaled, note, doubtful)


def _last_place(value: Decimal) -> Decimal:
    return power_of_ten(value.adjusted() - len(significand(value)) + 1)
