"""Accepts one step of arithmetic that the answer did for itself: a sum, a share, a change, a total.

Given enough operands, one step reaches any short figure. So operands come from beside the figure first, and a wider
search is made only when the figure has enough digits to make a chance hit unlikely.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from itertools import permutations
from typing import NamedTuple

from cloche.guard.claims.figure import Figure
from cloche.guard.claims.numerals import divide, is_whole, is_year
from cloche.guard.claims.operands import Columns, Operand, named_rows
from cloche.guard.claims.prose import TableCell
from cloche.guard.claims.windows import Stated, Window

NEAREST = 4
_REACH = 60
"""Traced figures on each side that can be part of a total."""
_MAX_CHANCE = Decimal("0.04")
_MAX_WIDE = 16

_RATE = re.compile(
    r"times|×|\dx\b|fold|\bper\b|/|÷|each|average|mean|ratio|rate|factor|share|a (?:day|week|month|year)"
)
_TOTAL = re.compile(
    r"total|sum|overall|\ball\b|combined|together|cumul|year|gesamt|insgesamt|合计|总|共", re.IGNORECASE
)
_PERIODS = (12, 52, 365)
_PER_PERIOD = re.compile(r"[^\d.,;]{0,14}?(?:\b(?:a|an|per|each|every) |/)(year|yr|month|mo|week|day|hour)\b")
_PER_YEAR = {"year": 1, "yr": 1, "month": 12, "mo": 12, "week": 52, "day": 365, "hour": 8760}
_VARIANCE = re.compile(r"varia[nt]|R²|R\^2")
_LEADERS = re.compile(r"\b(?:top|first|largest|biggest) (?:(two|2)|(three|3)|five|5)\b", re.IGNORECASE)
_AVERAGE = re.compile(r"average|mean|avg|midpoint|moyenne|media|durchschnitt|平均", re.IGNORECASE)


class Step(NamedTuple):
    value: Decimal
    formula: str
    operands: tuple[Operand, ...]

    @property
    def note(self) -> str:
        return self.formula.format(*(operand.text for operand in self.operands))


def derive(stated: Stated, traced: Sequence[Operand], index: int, columns: Callable[[], Columns]) -> Step | None:
    """`traced` is in the answer's order, and the figure comes before `traced[index]`."""
    figure = stated.figure
    windows = [w for w in (*stated.rounded, *stated.loosened) if abs(w.unit) == 1 and not w.unscaled]
    bounds = [w for w in stated.bounded if abs(w.unit) == 1 and not w.unscaled]
    nearby = traced[max(0, index - _REACH) : index + _REACH]
    for step in _steps(stated, nearby, columns, _affordable(windows)):
        # A bound is wide, so it may rest only on figures that the reader can see.
        allowed = windows + bounds if bounds and all(operand.shown for operand in step.operands) else windows
        if (
            step.value.is_finite()
            and any(window.low <= step.value <= window.high for window in allowed)
            and _is_convincing(stated, step)
        ):
            return step
    return None if figure.percent else _converted(stated, _nearest(figure, nearby))


def _affordable(windows: Sequence[Window]) -> int:
    """How many results may be tried. They spread over a few powers of e, so each hits with about a third of the
    window's relative width."""
    widths = [divide(w.high - w.low, max(abs(w.high), abs(w.low))) for w in windows if w.high or w.low]
    widest = max(widths, default=Decimal(0))
    return int(min(divide(3 * _MAX_CHANCE, widest), Decimal(10_000))) if widest else 0


def _nearest(figure: Figure, traced: Sequence[Operand]) -> list[Operand]:
    """Years and percentages have places of their own, or they would crowd out the amounts."""
    places = {"amount": NEAREST, "percent": 3 if figure.percent else 2, "year": 0 if figure.percent else 2}
    nearest: dict[tuple[Decimal, bool], Operand] = {}
    for operand in sorted(traced, key=lambda operand: abs(operand.position - figure.start)):
        dates_it = operand.text.isdigit() and is_year(operand.value)
        kind = "percent" if operand.percent else "year" if dates_it else "amount"
        if places[kind] and (operand.value, operand.percent) not in nearest:
            places[kind] -= 1
            nearest[operand.value, operand.percent] = operand
    return list(nearest.values())


def _like_terms(stated: Stated, traced: Sequence[Operand]) -> Iterator[Step]:
    """Differences of the figures in its sentence that have as many decimals as it has."""
    figure = stated.figure
    start, end = stated.prose.sentence_span(figure.start)
    places = figure.readings[0].step.adjusted()
    alike = [o for o in traced if start <= o.position < end and o.shown and o.shown.as_tuple().exponent == places]
    if places < 0 and not figure.percent:
        yield from (Step(a.value - b.value, "{} - {}", (a, b)) for a, b in permutations(alike[:6], 2))


def _exact(stated: Stated, operands: Sequence[Operand]) -> Iterator[Step]:
    """Sums and products of whole numbers, which count only when they hit a figure of three digits exactly."""
    whole = [operand for operand in operands if is_whole(operand.value) and operand.value > 9]
    if stated.figure.digits > 2 and not stated.figure.percent and len(whole) <= 6:
        yield from (step for step in _pairs(stated, whole) if step.value == stated.figure.value)
    given = [operand for operand in operands if not operand.computed][:NEAREST]
    for a, b in permutations(given if stated.figure.digits > 2 else (), 2):
        if a.value * b.value * 12 == stated.figure.value:
            yield Step(stated.figure.value, "{} × {} × 12", (a, b))


def _steps(
    stated: Stated, traced: Sequence[Operand], columns: Callable[[], Columns], affordable: int
) -> Iterator[Step]:
    figure = stated.figure
    nearest = _nearest(figure, traced)
    yield from _pairs(stated, nearest)
    yield from _complements(figure, nearest)
    yield from _totals(stated, traced)
    yield from _like_terms(stated, traced)
    if stated.says(_VARIANCE):
        yield from (Step(o.value**2 * (100 if figure.percent else 1), "{}²", (o,)) for o in nearest if abs(o.value) < 1)
    yield from _periodic(stated, nearest[:2])
    yield from _pairs(stated, [operand._replace(value=operand.shown) for operand in nearest if operand.shown])
    if cell := stated.prose.cell(figure.start):
        yield from _in_table(stated, cell, traced)
    if abs(figure.value) >= 10 * figure.readings[0].step:
        yield from _from_output(stated, traced, nearest, columns(), affordable)


def _from_output(
    stated: Stated, traced: Sequence[Operand], nearest: Sequence[Operand], columns: Columns, affordable: int
) -> Iterator[Step]:
    """Steps on numbers that the output holds and the answer leaves out."""
    figure = stated.figure
    printed = [operand for column in columns for operand in column]
    named = named_rows(stated, printed)
    named = named if len(named) <= NEAREST else []
    yield from _pairs(stated, named)
    yield from _exact(stated, printed)
    twos = [column for column in columns if len(column) == 2 and column[0].computed]
    if len(twos) <= 3 and not figure.percent:
        yield from (Step(abs(a.value - b.value), "{} - {}", (a, b)) for a, b in twos)
    if figure.percent and len(columns) <= NEAREST and (leaders := _LEADERS.search(stated.context)):
        for column in columns:
            part = _total(column[: 2 if leaders[1] else 3 if leaders[2] else 5])
            yield Step(divide(part.value * 100, _total(column).value), f"({part.formula}) / the total", part.operands)
    totals = [_total(column) for column in (*columns, *_groups(stated, traced)) if len(column) > 1]
    if len(totals) <= max(affordable, 2):
        yield from (total for total in totals if total.operands[0].percent == figure.percent)
        wholes = [total.operands[0]._replace(value=total.value, text="the total") for total in totals]
        parts = [*nearest[:2], *printed]
        if figure.percent:
            parts = parts if len(parts) * len(wholes) <= affordable else [*nearest[:1], *named]
            yield from (step for whole in wholes for part in parts for step in _share(part, whole))
            yield from _complements(figure, parts)
        elif _AVERAGE.search(stated.context):
            yield from (Step(divide(t.value, len(t.operands)), "the mean of {} …", t.operands) for t in totals)
    wide = list({operand.value: operand for operand in (*printed, *traced)}.values())
    if len(wide) <= _MAX_WIDE and 2 * len(wide) * (len(wide) - 1) <= max(affordable, 4):
        yield from _pairs(stated, wide)
    short = [column for column in columns if len(column) <= _MAX_WIDE and column[0].percent == figure.percent]
    if sum(len(column) ** 2 for column in short) <= min(2 * affordable, 1_000):
        for column in short:
            yield from (_total(column[i:j]) for i in range(len(column)) for j in range(i + 2, len(column) + 1))


def _pairs(stated: Stated, operands: Sequence[Operand]) -> Iterator[Step]:
    if stated.figure.percent:
        return (step for a, b in permutations(operands, 2) for step in _percentages(a, b))
    return (step for a, b in permutations(operands, 2) for step in _amounts(a, b))


def _share(part: Operand, whole: Operand) -> Iterator[Step]:
    if whole.value and not part.percent:
        yield Step(divide(part.value * 100, whole.value), "{} / {}", (part, whole))


def _percentages(a: Operand, b: Operand) -> Iterator[Step]:
    if any(is_year(each.value) and each.text.isdigit() and not each.computed for each in (a, b)):
        return
    if a.percent and b.percent:
        yield Step(a.value + b.value, "{} + {}", (a, b))
        yield Step(a.value - b.value, "{} - {}", (a, b))
    elif a.percent or b.percent:
        if a.percent and not b.computed and b.value in _PERIODS:
            yield Step(divide(a.value, b.value), "{} / {}", (a, b))
        return
    elif max(abs(a.value), abs(b.value)) <= 1:
        yield Step((a.value - b.value) * 100, "{} - {}", (a, b))
    if b.value:
        yield from _share(a, b)
        yield Step(divide(a.value * 100, b.value) - 100, "{} / {} - 1", (a, b))
        if a.value < b.value:
            yield Step(100 - divide(a.value * 100, b.value), "1 - {} / {}", (a, b))
    if not a.percent and a.value > 0 and b.value > 0 and is_whole(a.value) and is_whole(b.value):
        yield Step(divide(a.value * 100, a.value + b.value), "{0} / ({0} + {1})", (a, b))


def _amounts(a: Operand, b: Operand) -> Iterator[Step]:
    # A number from the question that happens to be near must not excuse a slip in a long result's last digits.
    small, large = sorted((a, b), key=lambda operand: abs(operand.value))
    if a.percent == b.percent:
        if small.computed or abs(small.value) * 300 > abs(large.value):
            yield Step(a.value + b.value, "{} + {}", (a, b))
            yield Step(a.value - b.value, "{} - {}", (a, b))
        if b.value:
            yield Step(divide(a.value, b.value), "{} / {}", (a, b))
        if is_year(a.value) and is_year(b.value):
            yield Step(a.value - b.value + 1, "{1} to {0}", (a, b))
    if not a.percent:
        yield Step(a.value * b.value * (Decimal("0.01") if b.percent else 1), "{} × {}", (a, b))


def _complements(figure: Figure, operands: Sequence[Operand]) -> Iterator[Step]:
    for operand in operands:
        if operand.percent and figure.percent:
            yield Step(100 - operand.value, "100% - {}", (operand,))
        elif 0 < operand.value < 1 and not operand.percent:
            yield Step((1 - operand.value) * (100 if figure.percent else 1), "1 - {}", (operand,))
        elif figure.percent and 1 < operand.value < 3 and figure.digits > 1 and not is_whole(operand.value):
            yield Step((operand.value - 1) * 100, "{} - 1", (operand,))


def _periodic(stated: Stated, operands: Sequence[Operand]) -> Iterator[Step]:
    """An amount for one period, restated for another: "$1,250 a month, or $15,000 a year"."""
    if period := _PER_PERIOD.match(stated.after):
        times = _PER_YEAR[period[1]]
        for operand in (operand for operand in operands if operand.computed and not operand.percent):
            for other in {1, *_PERIODS} - {times}:
                yield Step(divide(operand.value * other, times), f"{{}} × {other} / {times}", (operand,))


def _total(operands: Sequence[Operand]) -> Step:
    formula = " + ".join(["{}"] * min(len(operands), 4)) + " + …" * (len(operands) > 4)
    return Step(sum((operand.value for operand in operands), Decimal(0)), formula, tuple(operands))


def _groups(stated: Stated, traced: Sequence[Operand]) -> list[list[Operand]]:
    """Figures that belong together: a table's column, or the first (second, ...) figures of a list's items."""
    groups: dict[object, list[Operand]] = defaultdict(list)
    line, place, block = -2, 0, 0
    for operand in traced:
        number = stated.prose.line_number(operand.position)
        block += number > line + 1
        line, place = number, place + 1 if number == line else 0
        key = (operand.cell.table, operand.cell.column) if operand.cell else (block, place, operand.percent)
        groups[key].append(operand)
    return list(groups.values())


def _totals(stated: Stated, traced: Sequence[Operand]) -> Iterator[Step]:
    """Sums of the run of like figures that ends just before this one, or starts just after it."""
    figure = stated.figure
    if figure.digits < 3 and not _TOTAL.search(stated.context):
        return
    alike = [operand for operand in traced if operand.percent == figure.percent]
    before = [operand for operand in alike if operand.position < figure.start][::-1]
    for run in (before, alike[len(before) :]):
        for stride, skip in ((1, 0), (1, 1), (2, 0), (2, 1)) if figure.digits > 2 else ((1, 0),):
            strided = run[skip::stride][:13]
            yield from (_total(strided[:count]) for count in range(3, len(strided) + 1))
    for group in _groups(stated, alike):
        if len(group) > 1:
            yield _total(group)
            if len(earlier := [operand for operand in group if operand.position < figure.start]) > 1:
                yield _total(earlier)


def _in_table(stated: Stated, cell: TableCell, traced: Sequence[Operand]) -> Iterator[Step]:
    cells = [(operand, operand.cell) for operand in traced if operand.cell and operand.cell.table == cell.table]
    row = [operand for operand, place in cells if place.row == cell.row]
    yield from _pairs(stated, row[:6])
    for operand in row[:6]:
        column = [(o, place) for o, place in cells if operand.cell and place.column == operand.cell.column]
        related = [o for o, place in column if place.row in (1, cell.row - 1, column[-1][1].row) and o is not operand]
        for other in related:
            yield from _pairs(stated, (operand, other))
        whole = operand._replace(value=_total([o for o, _ in column]).value, text="the column's total")
        yield from _share(operand, whole) if stated.figure.percent else ()
        running = _total([o for o, place in column if place.row <= cell.row])
        yield from _share(operand._replace(value=running.value, text="the running total"), whole)


def _converted(stated: Stated, nearest: Sequence[Operand]) -> Step | None:
    for window in stated.converted:
        for operand in nearest:
            if window.low <= operand.value <= window.high:
                return Step(divide(operand.value, window.unit), "{}, converted", (operand,))
    return None


def _is_convincing(stated: Stated, step: Step) -> bool:
    """A short whole number is too easy to reach by rounding, so it must be hit exactly or be called a rate."""
    figure = stated.figure
    if figure.percent or figure.digits > 2 or figure.scaled:
        return True
    is_rate = "/" in step.formula or "mean" in step.formula
    if is_rate or "×" in step.formula:
        pattern = _RATE if is_rate else re.compile(r"[×*%]|times|\bx\b|each|\bper\b|total")
        if not pattern.search(stated.context) or any(abs(operand.value) == 1 for operand in step.operands):
            return False
    return (
        is_rate
        or not figure.is_integer
        or abs(step.value) == abs(figure.value)
        or bool(stated.hedged or stated.bounded)
    )
