"""Steps on numbers that the output or the question holds and the answer leaves out.

There are many of those, so they come in circles, the likeliest first. The search widens only while an invented figure
would still be unlikely to hit one of the results that lie near it.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import combinations, islice, pairwise

from cloche.guard.claims.numerals import divide
from cloche.guard.claims.operands import Columns, Operand, named_rows
from cloche.guard.claims.steps import Step, complements, pairs, share, shares, total
from cloche.guard.claims.windows import Stated, Window

MAX_CHANCE = 0.12
_MAX_CIRCLE = 600
_MAX_LINE = 16
"""Values in a row or a column that are combined freely."""
_SPREAD = 1.4
"""The results between half and twice a figure span this many powers of e."""

_AVERAGE = re.compile(r"average|mean|avg|midpoint|moyenne|media|durchschnitt|平均", re.IGNORECASE)
_IN_A_LIST = re.compile(r"\d, [\d.]+(?:,|,? and) $")
_LEADERS = re.compile(r"\b(?:top|first|largest|biggest) (?:(two|2)|(three|3)|five|5)\b", re.IGNORECASE)


def unquoted_steps(
    stated: Stated, windows: Sequence[Window], traced: Sequence[Operand], columns: Columns, groups: Columns
) -> Iterator[Step]:
    """`traced` are the answer's own figures, the nearest first, and `groups` those that it lists together."""
    if _IN_A_LIST.search(stated.before):
        return
    results: set[float] = set()
    # A window's unit is part of the guess, so the chances of all of them add up.
    spans = {window.unit: (float(window.low), float(window.high)) for window in windows if window.low > 0}
    spans = spans or {Decimal(1): (-float(window.high), -float(window.low)) for window in windows if window.high < 0}
    for circle in _circles(stated, traced, columns, groups) if spans else ():
        steps = list(islice(circle, _MAX_CIRCLE + 1))
        widened = results | {float(f"{abs(step.value):.6g}") for step in steps if step.value.is_finite()}
        if len(steps) <= _MAX_CIRCLE and sum(_chance(widened, *span) for span in spans.values()) <= MAX_CHANCE:
            results = widened
            yield from steps


def _chance(results: Iterable[float], low: float, high: float) -> float:
    """That a figure which was made up, of this size and precision, is one of the results."""
    near = sum(low / 2 <= result <= high * 2 for result in results)
    return near * (high - low) / high / _SPREAD if high else 1


def _circles(stated: Stated, traced: Sequence[Operand], columns: Columns, groups: Columns) -> Iterator[Iterable[Step]]:
    figure = stated.figure
    printed = [operand for column in columns for operand in column]
    lines = [*columns, *_rows(printed)]
    totals = [total(column) for column in (*columns, *groups) if len(column) > 1]
    start, end = stated.prose.sentence_span(figure.start)
    quoted = {operand.origin for operand in traced if start <= operand.position < end}
    meant = {operand.origin for operand in named_rows(stated, printed)} | quoted

    def within(lines: Iterable[Sequence[Operand]], at_least: int) -> Iterator[Step]:
        """On two values of one row or column, of which the sentence quotes or names at least so many."""
        twos = (two for line in lines if len(line) <= _MAX_LINE for two in combinations(line, 2))
        return (step for two in twos if sum(o.origin in meant for o in two) >= at_least for step in pairs(figure, two))

    def of_totals(parts: Sequence[Operand]) -> Iterator[Step]:
        wholes = [each.operands[0]._replace(value=each.value, text="the total") for each in totals]
        return (step for whole in wholes for part in parts for step in share(part, whole) if figure.percent)

    yield _of_columns(stated, columns, totals)
    yield of_totals(traced[:1])
    beside = [two for row in _rows(printed) for two in pairwise(row) if traced and two[0].origin == traced[0].origin]
    yield (step for part, other in beside if figure.percent for step in shares(part, other))
    yield within(columns, 2)
    yield within(lines, 2)
    yield pairs(figure, named) if len(named := [o for o in printed if o.origin in meant]) <= 4 else ()
    yield of_totals([*traced[:2], *named])
    yield complements(figure, printed) if figure.percent else ()
    yield (step for column in columns for step in pairs(figure, _extremes(column)))
    yield within(lines, 1)
    yield pairs(figure, traced[:8])
    yield of_totals(printed)
    yield within(lines, 0)
    for column in columns:
        runs = combinations(range(len(column) + 1), 2) if len(column) <= _MAX_LINE else ()
        yield (step for i, j in runs if j - i > 1 for step in _as_stated(stated, total(column[i:j])))
    yield pairs(figure, list({operand.value: operand for operand in (*printed, *traced)}.values()))


def _of_columns(stated: Stated, columns: Columns, totals: Sequence[Step]) -> Iterator[Step]:
    if stated.figure.percent and (leaders := _LEADERS.search(stated.context)):
        for column in columns:
            part = total(column[: 2 if leaders[1] else 3 if leaders[2] else 5])
            yield Step(divide(part.value * 100, total(column).value), f"({part.formula}) / the total", part.operands)
    for each in totals:
        yield from _as_stated(stated, each)
        if stated.says(_AVERAGE):
            yield from _as_stated(
                stated, Step(divide(each.value, len(each.operands)), "the mean of {} …", each.operands)
            )


def _as_stated(stated: Stated, step: Step) -> Iterator[Step]:
    """A sum of fractions may be given as a percentage."""
    if step.operands[0].percent == stated.figure.percent:
        yield step
    elif stated.figure.percent and 0 < step.value <= 1:
        yield step._replace(value=step.value * 100)


def _rows(printed: Sequence[Operand]) -> Iterable[list[Operand]]:
    rows: dict[object, list[Operand]] = defaultdict(list)
    for operand in printed:
        if value := operand.origin:
            rows[value.passage, value.passage.line_around(value.start, value.end)[0]].append(operand)
    return rows.values()


def _extremes(column: Sequence[Operand]) -> Sequence[Operand]:
    ordered = sorted(column, key=lambda operand: operand.value)
    return (ordered[0], ordered[-1]) if len(ordered) > 1 else ()
