"""The single steps of arithmetic that an answer may do in its head."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import permutations
from typing import NamedTuple

from cloche.guard.claims.figure import Figure
from cloche.guard.claims.numerals import divide, is_whole, is_year
from cloche.guard.claims.operands import Operand

PERIODS = (12, 52, 365)


class Step(NamedTuple):
    value: Decimal
    formula: str
    operands: tuple[Operand, ...]

    @property
    def note(self) -> str:
        return self.formula.format(*(operand.text for operand in self.operands))


def pairs(figure: Figure, operands: Sequence[Operand]) -> Iterator[Step]:
    steps = _percentages if figure.percent else _amounts
    return (step for a, b in permutations(operands, 2) for step in steps(a, b))


def share(part: Operand, whole: Operand) -> Iterator[Step]:
    if whole.value and not part.percent:
        yield Step(divide(part.value * 100, whole.value), "{} / {}", (part, whole))


def shares(part: Operand, other: Operand) -> Iterator[Step]:
    """`other` follows `part` in a line of output. It is the whole or, unless the line says "of", the rest."""
    if part.value <= other.value:
        yield from share(part, other)
    a, b = part.origin, other.origin
    if not (a and b and a.passage.text[a.end : b.start].strip() in ("of", "out of", "/")):
        yield from _share_of_both(part, other)


def _share_of_both(a: Operand, b: Operand) -> Iterator[Step]:
    if not a.percent and a.value > 0 and b.value > 0 and is_whole(a.value) and is_whole(b.value):
        yield Step(divide(a.value * 100, a.value + b.value), "{0} / ({0} + {1})", (a, b))


def _percentages(a: Operand, b: Operand) -> Iterator[Step]:
    if any(is_year(each.value) and each.text.isdigit() and not each.computed for each in (a, b)):
        return
    if a.percent and b.percent:
        yield Step(a.value + b.value, "{} + {}", (a, b))
        yield Step(a.value - b.value, "{} - {}", (a, b))
    elif a.percent or b.percent:
        if a.percent and not b.computed and b.value in PERIODS:
            yield Step(divide(a.value, b.value), "{} / {}", (a, b))
        return
    elif max(abs(a.value), abs(b.value)) <= 1:
        yield Step((a.value - b.value) * 100, "{} - {}", (a, b))
    if b.value:
        yield from share(a, b)
        yield Step(divide(a.value * 100, b.value) - 100, "{} / {} - 1", (a, b))
        if a.value < b.value:
            yield Step(100 - divide(a.value * 100, b.value), "1 - {} / {}", (a, b))
    yield from _share_of_both(a, b)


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


def complements(figure: Figure, operands: Sequence[Operand]) -> Iterator[Step]:
    for operand in operands:
        if operand.percent and figure.percent:
            yield Step(100 - operand.value, "100% - {}", (operand,))
        elif 0 < operand.value < 1 and not operand.percent:
            yield Step((1 - operand.value) * (100 if figure.percent else 1), "1 - {}", (operand,))
        elif figure.percent and 1 < operand.value < 3 and figure.digits > 1 and not is_whole(operand.value):
            yield Step((operand.value - 1) * 100, "{} - 1", (operand,))


def total(operands: Sequence[Operand]) -> Step:
    formula = " + ".join(["{}"] * min(len(operands), 4)) + " + …" * (len(operands) > 4)
    return Step(sum((operand.value for operand in operands), Decimal(0)), formula, tuple(operands))
