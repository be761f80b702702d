"""Accepts one step of arithmetic that the answer did for itself: a sum, a share, a change, a total.

Given enough operands, one step reaches any short figure. So operands come from beside the figure first, and a wider
search is made only when the figure has enough digits to make a chance hit unlikely.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import permutations

from cloche.guard.claims.figure import Figure, Form
from cloche.guard.claims.numerals import divide, is_whole, is_year
from cloche.guard.claims.operands import Columns, Operand
from cloche.guard.claims.prose import TableCell
from cloche.guard.claims.steps import PERIODS, Step, complements, pairs, share, total
from cloche.guard.claims.unquoted import unquoted_steps
from cloche.guard.claims.windows import Stated, Window

NEAREST = 4
_REACH = 60
"""Traced figures on each side that can be part of a total."""
_MAX_PERCENTAGES = 8

_RATE = re.compile(
    r"times|×|\dx\b|fold|\bper\b|/|÷|each|average|mean|ratio|rate|factor|share|a (?:day|week|month|year)"
)
_TOTAL = re.compile(
    r"total|sum|overall|\ball\b|combined|together|cumul|year|gesamt|insgesamt|合计|总|共", re.IGNORECASE
)
_PER_PERIOD = re.compile(r"[^\d.,;]{0,14}?(?:\b(?:a|an|per|each|every) |/)(year|yr|month|mo|week|day|hour)\b")
_PER_YEAR = {"year": 1, "yr": 1, "month": 12, "mo": 12, "week": 52, "day": 365, "hour": 8760}
_VARIANCE = re.compile(r"varia[nt]|R²|R\^2")
_QUARTER = re.compile(r"quarter|\bQ[1-4]\b", re.IGNORECASE)
_TAIL = re.compile(r"(?:est|top|bottom|worst|other|remaining) \**$", re.IGNORECASE)
_TWO_OF = re.compile(r"(?:per|each) (?:group|arm|variant|side|way)|twice|double|\bboth\b", re.IGNORECASE)
_MONTHLY = re.compile(r"monthly|(?:a|per) month", re.IGNORECASE)


def derive(stated: Stated, traced: Sequence[Operand], index: int, columns: Callable[[], Columns]) -> Step | None:
    """`traced` is in the answer's order, and the figure comes before `traced[index]`."""
    figure = stated.figure
    windows = [w for w in (*stated.rounded, *stated.loosened) if abs(w.unit) == 1 and not w.unscaled]
    bounds = [w for w in stated.bounded if abs(w.unit) == 1 and not w.unscaled]
    nearby = traced[max(0, index - _REACH) : index + _REACH]
    start, end = stated.prose.sentence_span(figure.start)
    by_distance = sorted(nearby, key=lambda o: (not start <= o.position < end, abs(o.position - figure.start)))
    nearest = _nearest(figure, by_distance)

    def first(steps: Iterable[Step], windows: Sequence[Window], bounds: Sequence[Window] = ()) -> Step | None:
        for step in steps:
            # A bound is wide, so it may rest only on figures that the reader can see.
            allowed = [*windows, *bounds] if bounds and all(operand.shown for operand in step.operands) else windows
            for window in allowed if step.value.is_finite() else ():
                if window.low <= step.value <= window.high and _is_convincing(stated, step, window):
                    return step if abs(window.unit) == 1 else step._replace(value=divide(step.value, window.unit))
        return None

    def unquoted(windows: Sequence[Window]) -> Iterator[Step]:
        yield from unquoted_steps(stated, windows, by_distance, columns(), _groups(stated, nearby))

    if figure.form is Form.DURATION:
        return first(unquoted(windows), windows)
    return (
        first(_steps(stated, nearby, nearest, columns), windows, bounds)
        or first(unquoted(windows), windows)
        or first((Step(o.value, "{}, converted", (o,)) for o in nearest), stated.converted)
        or first(unquoted(stated.converted), stated.converted)
    )


def _nearest(figure: Figure, by_distance: Sequence[Operand]) -> list[Operand]:
    """Years, percentages and single digits have places of their own, or they would crowd out the amounts."""
    places = {"amount": NEAREST, "percent": 3 if figure.percent else 2, "year": 0 if figure.percent else 2, "digit": 2}
    nearest: dict[tuple[Decimal, bool], Operand] = {}
    for operand in by_distance:
        plain = operand.text.isdigit()
        kind = "year" if plain and is_year(operand.value) else "digit" if plain and operand.value < 10 else "amount"
        kind = "percent" if operand.percent else kind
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
        yield from (step for step in pairs(stated.figure, whole) if step.value == stated.figure.value)
    given = [operand for operand in operands if not operand.computed][:NEAREST]
    for a, b in permutations(given if stated.figure.digits > 2 else (), 2):
        if a.value * b.value * 12 == stated.figure.value:
            yield Step(stated.figure.value, "{} × {} × 12", (a, b))


def _steps(
    stated: Stated, traced: Sequence[Operand], nearest: Sequence[Operand], columns: Callable[[], Columns]
) -> Iterator[Step]:
    figure = stated.figure
    yield from pairs(stated.figure, nearest)
    yield from complements(figure, nearest)
    yield from _totals(stated, traced)
    yield from _like_terms(stated, traced)
    if stated.says(_VARIANCE):
        yield from (Step(o.value**2 * (100 if figure.percent else 1), "{}²", (o,)) for o in nearest if abs(o.value) < 1)
    yield from _periodic(stated, nearest[:2])
    yield from pairs(stated.figure, [operand._replace(value=operand.shown) for operand in nearest if operand.shown])
    if cell := stated.prose.cell(figure.start):
        yield from _in_table(stated, cell, traced)
    printed = [operand for column in columns() for operand in column]
    yield from _exact(stated, printed)
    if figure.percent:
        yield from _of_percentages(stated, [operand for operand in printed if operand.percent][:_MAX_PERCENTAGES])
    elif figure.digits > 2 and stated.says(_TWO_OF):
        yield from [Step(o.value * 2, "{} × 2", (o,)) for o in nearest if not o.percent][:1]
    if not figure.percent and figure.digits + figure.value.adjusted() > 1:
        twos = [column for column in columns() if len(column) == 2 and column[0].computed]
        yield from (Step(abs(a.value - b.value), "{} - {}", (a, b)) for a, b in twos if len(twos) <= 3)


def _of_percentages(stated: Stated, percentages: Sequence[Operand]) -> Iterator[Step]:
    """The "slowest 10%" beyond a printed 90%, and the user's own rates as a gap or for a month."""
    if _TAIL.search(stated.before):
        yield from (step for step in complements(stated.figure, percentages) if step.value == stated.figure.value)
    given = [operand for operand in percentages if not operand.computed]
    yield from (Step(a.value - b.value, "{} - {}", (a, b)) for a, b in permutations(given if len(given) < 4 else (), 2))
    if stated.says(_MONTHLY):
        yield from (Step(divide(operand.value, 12), "{} / 12", (operand,)) for operand in given)


def _periodic(stated: Stated, operands: Sequence[Operand]) -> Iterator[Step]:
    """An amount for one period, restated for another: "$1,250 a month, or $15,000 a year"."""
    if period := _PER_PERIOD.match(stated.after):
        times = _PER_YEAR[period[1]]
        for operand in (operand for operand in operands if operand.computed and not operand.percent):
            for other in {1, *PERIODS, *[4] * stated.says(_QUARTER)} - {times}:
                yield Step(divide(operand.value * other, times), f"{{}} × {other} / {times}", (operand,))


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
            yield from (total(strided[:count]) for count in range(3, len(strided) + 1))
    for group in _groups(stated, alike):
        if len(group) > 1:
            yield total(group)
            if len(earlier := [operand for operand in group if operand.position < figure.start]) > 1:
                yield total(earlier)


def _in_table(stated: Stated, cell: TableCell, traced: Sequence[Operand]) -> Iterator[Step]:
    cells = [(operand, operand.cell) for operand in traced if operand.cell and operand.cell.table == cell.table]
    row = [operand for operand, place in cells if place.row == cell.row]
    yield from pairs(stated.figure, row[:6])
    for operand in row[:6]:
        column = [(o, place) for o, place in cells if operand.cell and place.column == operand.cell.column]
        related = [o for o, place in column if place.row in (1, cell.row - 1, column[-1][1].row) and o is not operand]
        for other in related:
            yield from pairs(stated.figure, (operand, other))
        whole = operand._replace(value=total([o for o, _ in column]).value, text="the column's total")
        yield from share(operand, whole) if stated.figure.percent else ()
        running = total([o for o, place in column if place.row <= cell.row])
        yield from share(operand._replace(value=running.value, text="the running total"), whole)


def _is_convincing(stated: Stated, step: Step, window: Window) -> bool:
    """A short whole number is too easy to reach by rounding, so it must be hit exactly or be called a rate."""
    figure = stated.figure
    if figure.percent or figure.digits > 2 or figure.scaled or abs(window.unit) != 1:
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
