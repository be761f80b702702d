"""The numbers that an answer may do arithmetic on, and how an output's numbers line up in columns."""

from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from cloche.guard.claims.labels import label_words
from cloche.guard.claims.numerals import is_year
from cloche.guard.claims.prose import TableCell
from cloche.guard.claims.values import Pool, Role, Value
from cloche.guard.claims.windows import Stated

MAX_VALUES = 400
"""Nobody adds up a longer output in their head."""


class Operand(NamedTuple):
    """`value` is the source's exact value in the figure's own units. `computed` is False for a given number."""

    value: Decimal
    text: str
    percent: bool = False
    computed: bool = True
    origin: Value | None = None
    position: int = 0
    cell: TableCell | None = None
    shown: Decimal | None = None


Columns = list[list[Operand]]


def columns_of(pool: Pool) -> Columns:
    """The runs of numbers that a reader would add up: a table's columns, a printed list, the numbers in a sentence."""
    if len(pool.values) > MAX_VALUES:
        return []
    places = {
        (v.passage, v.end): v for v in pool.values if v.role in (Role.PLAIN, Role.PERCENT) and not _is_a_rows_year(v)
    }
    lines: dict[object, list[Value]] = defaultdict(list)
    for value in sorted(places.values(), key=lambda value: (id(value.passage), value.start)):
        lines[value.passage, value.passage.line_around(value.start, value.end)[0]].append(value)
    columns: dict[object, list[Operand]] = defaultdict(list)
    previous: set[object] = set()
    previous_end = block = 0
    for line in lines.values():
        passage = line[0].passage
        start, end = passage.line_around(line[0].start, line[-1].end)
        # The rows of a padded table are equally wide, even where one's label is a number and another's is not.
        shapes: set[object] = {
            (passage, len(line), start == line[0].start),
            (passage, end - start if "  " in passage.text[start:end] else -start),
        }
        block += not (shapes & previous and start - 1 == previous_end)
        previous, previous_end = shapes, end
        is_given = passage.artifact == "given"
        is_list = is_given or (passage.text.startswith(("[", "(", "{"), start) and len(line) > 2)
        for place, value in enumerate(line, -len(line)):
            operand = Operand(value.exact, value.literal[:40], value.role is Role.PERCENT, not is_given, value)
            columns[block, 0 if is_list else place].append(operand)
    return list(columns.values())


def _is_a_rows_year(value: Value) -> bool:
    text = value.passage.text
    starts_a_row = text[value.start - 1 : value.start] in "\n" and text[value.end : value.end + 1] not in "\n"
    return starts_a_row and value.literal.isdigit() and is_year(value.exact)


def named_rows(stated: Stated, operands: Sequence[Operand]) -> list[Operand]:
    """Those whose label the figure's sentence uses: "the mean is $4,500 above the median"."""
    said = label_words(stated.context)
    named = []
    for operand in operands:
        if operand.computed and (value := operand.origin):
            start = value.passage.line_around(value.start, value.end)[0]
            if not said.isdisjoint(label_words(value.passage.text[max(start, value.start - 40) : value.start])):
                named.append(operand)
    return named
