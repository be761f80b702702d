"""Explains a figure as one step of arithmetic on what its sentence names.

The operands are the firm figures that the answer quotes near it, the question's few numbers, the printed numbers whose
labels it names, and the totals of those. No other number of the output is tried.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import islice, permutations, product
from operator import attrgetter
from typing import NamedTuple

from cloche.core.verdicts import ClaimVerdict
from cloche.guard.claims.evidence import Evidence
from cloche.guard.claims.figure import Figure, Form
from cloche.guard.claims.labels import Placed
from cloche.guard.claims.matching import MAX_CHANCE, Match, Search, slips
from cloche.guard.claims.tables import MAX_ROWS, Cell
from cloche.guard.claims.values import Role, Value
from cloche.guard.claims.vocabulary import NUMBER_WORDS
from cloche.guard.claims.words import stem

_MAX_QUOTED = 6
_MAX_NAMED = 12
_REACH_CHARS = 300
_SPELLED = {stem(word): number for word, number in NUMBER_WORDS.items() if number <= 10}
_size = attrgetter("size")


class Operand(NamedTuple):
    """A number, or the result of a step. A percentage is held as a fraction."""

    size: float
    text: str
    origin: Value | None = None
    cell: Cell | None = None
    percent: bool = False
    placed: Placed | None = None
    """Where the answer quotes it, or the first figure that it was worked out from."""
    is_firm: bool = True
    is_year: bool = False
    terms: int = 0
    """How many numbers it adds up, if it is a sum."""


def derive(placed: Placed, matches: Mapping[Placed, Match], evidence: Evidence) -> Match | None:
    """`matches` are the answer's figures that have a source. A step from a weak one is weak."""
    quoted = [_quoted(each, found, found.value) for each, found in matches.items() if found.value]
    stated, figure = placed.stated, placed.figure
    windows = [w for w in (*stated.rounded, *stated.widened) if not (w.unscaled or w.doubtful)]
    ranges = [(float(w.low) - 1e-12, float(w.high) + 1e-12, w) for w in windows if abs(w.unit) != figure.percent]
    must_be_whole = figure.is_integer and abs(figure.value) < 100 and not (stated.hedged or stated.is_bound)
    tried: list[float] = []
    for step in _steps(placed, quoted, evidence):
        window = next((window for low, high, window in ranges if low <= step.size <= high), None)
        # A float holds too few digits to vouch for a longer figure.
        if not window or (must_be_whole and step.size % 1) or not abs(step.size) < stated.width(window) * 1e13:
            tried.append(step.size)
            continue
        # The more steps had to be tried, the more invented figures would have been explained as well.
        places = slips(step.size, stated.width(window))
        chance = sum(any(low <= size <= high for size in tried) for low, high in places) / max(1, len(places))
        if chance > 2 * MAX_CHANCE and not stated.hedged:
            return None
        row = None if step.terms or step.placed else step.cell
        is_unsure = chance > MAX_CHANCE or not step.is_firm or Search(placed, evidence).is_misquoted()
        if is_unsure or (row and (placed.doubt(row) or _has_its_own_subject(placed))):
            return Match(ClaimVerdict.WEAK, step.origin, note=f"it may be {step.text}")
        # A sum is the total of what was named, so it may be built on. No other step may.
        total = Decimal(step.size) / window.unit if step.terms else None
        return Match(ClaimVerdict.DERIVED, step.origin, total, step.text, step.cell)
    return None


def _has_its_own_subject(placed: Placed) -> bool:
    """In "In Derby, 26% of parcels are late" the share opens a clause about something other than Derby."""
    sentence = placed.sentence
    start, end = sentence.clause(placed.start, placed.end)
    opens = start > sentence.start and not sentence.distance(start, placed.start)
    return placed.figure.percent and opens and sentence.distance(placed.end, end) > 3 and not placed.table_cell


def _steps(placed: Placed, quoted: Sequence[Operand], evidence: Evidence) -> Iterator[Operand]:
    """The steps that a figure may be, the likeliest first."""
    figure, start = placed.figure, placed.sentence.start
    nearest = sorted(((x, x.placed) for x in quoted if x.placed), key=lambda pair: abs(pair[1].start - placed.start))
    beside = [each for each, at in nearest if at.sentence is placed.sentence][:_MAX_QUOTED]
    earlier = [each for each, at in nearest if 0 < start - at.start < _REACH_CHARS][:_MAX_QUOTED]
    if len(beside) > 3 and re.search(r"\d, $", placed.stated.before):
        return  # one of a list of numbers is not worked out from the rest
    yield from [*_sums(beside, figure), *_pairs(beside, figure)]
    if figure.is_integer and abs(figure.value) < 10:
        return  # so small a number is one step from almost anything
    named, tables = _named(placed, beside, evidence), [each.cell.table for each in quoted if each.cell]
    columns = [x for table in dict.fromkeys(tables or evidence.tables[:1]) for x in islice(table.columns.values(), 30)]
    columns = sorted(columns, key=lambda column: column[0].heading.isdisjoint(placed.said))[:_MAX_QUOTED]
    groups = _groups(placed, [*named, *filter(None, (each.cell for each in beside))], columns)
    sums = [_sum(group) for group in groups if len(group) > 1][:_MAX_NAMED]
    parts = [*beside, *map(_operand, named[:_MAX_NAMED])]
    yield from _of_wholes([*parts, *sums], figure, [*_counts_of_all(evidence), *sorted(quoted, key=_size)[-1:]])
    lines = [line for part in parts for line in _lines_of(part.cell)]
    lines += columns if figure.digits > 2 or "total" in placed.said else ()
    for total in (*sums, *filter(None, map(_total, {id(line): line for line in lines}.values()))):
        yield total._replace(size=total.size / 100) if figure.percent and total.size > 1 else total
        if "mean" in placed.said:
            yield _step(total.size / total.terms, f"{{}} / {total.terms}", total)
    for a, b in permutations(dict.fromkeys(filter(None, (each.cell for each in parts))), 2):
        yield from _compared(_operand(a), _operand(b), figure) if a.is_in_line(b) else ()
    if figure.digits > 1 or placed.table_cell:
        yield from [*_sums(earlier, figure), *_pairs([*beside, *earlier][:_MAX_QUOTED], figure)]
    values = {(x.passage, x.end): x for x in evidence.given.values[:50] if x.role is not Role.SCALED}
    asked = list(map(_operand, values.values()))
    if (figure.digits > 1 or abs(figure.value) >= 100) and len(asked) <= _MAX_NAMED:
        yield from [*_sums(asked, figure)[-1:], *_pairs([*beside[:2], *earlier[:1], *asked[:4]], figure)]


def _named(placed: Placed, beside: list[Operand], evidence: Evidence) -> list[Cell]:
    """The numbers in the rows that it names or quotes from, or else the first and last of a column that it names."""
    labels = [label for table in evidence.tables for label in table.rows_named(placed.said)][:40]
    cells: list[Cell] = []
    for row in (*(label.cells[:40] for label in labels), *(each.cell.row[:4] for each in beside if each.cell)):
        cells += [cell for cell in row if not cell.heading.isdisjoint(placed.said)] or row
    columns = (column for table in evidence.tables[:_MAX_NAMED] for column in islice(table.columns.values(), 30))
    for column in (each for each in columns if each[0].heading & placed.close and not labels):
        cells += column[0], column[-1]  # "costs rose 8%"
    cells = sorted(dict.fromkeys(cells), key=placed.tie, reverse=True)[:100]
    return sorted(cells, key=lambda cell: placed.figure.percent and "." in cell.value.literal)  # a share is of a count


def _groups(placed: Placed, cells: list[Cell], columns: list[list[Cell]]) -> list[list[Operand]]:
    """What its clause or its sentence names in one row or column, and the largest so many of a column: "the top 3"."""
    groups: dict[object, list[Cell]] = {}
    for zone, cell in product(dict.fromkeys((placed.close, placed.said)), dict.fromkeys(cells)):
        for label in (label for label in cell.labels if label.words <= zone and not cell.is_key):
            groups.setdefault((zone, label.axis, id(cell.column if label.axis.is_rows else cell.row)), []).append(cell)
    for word in (each.stem for each in placed.sentence.words if each.start != placed.start):
        count = int(word) if word.isdecimal() and len(word) < 3 else _SPELLED.get(word, 0)
        for column in columns if count else ():
            groups[count, id(column)] = sorted(column[:MAX_ROWS], key=lambda cell: -cell.value.size)[:count]
    return [list(map(_operand, group)) for group in dict.fromkeys(map(tuple, groups.values()))]


def _sums(operands: list[Operand], figure: Figure) -> list[Operand]:
    """The sums of the first two, the first three and so on. Of a long list, only the whole sum."""
    alike = [each for each in operands[:MAX_ROWS] if each.percent == figure.percent and not each.is_year]
    return [_sum(alike[:count]) for count in range(2 if len(alike) <= _MAX_NAMED else len(alike), len(alike) + 1)]


def _pairs(operands: list[Operand], figure: Figure) -> Iterator[Operand]:
    for a in (each for each in operands if figure.percent and abs(each.size) < 1):
        yield _step(1 - a.size, "100% - {}", a) if a.percent else _step(a.size**2, "{}²", a)  # r² from r
    for a, b in permutations(operands, 2):
        yield from _compared(a, b, figure) if a.is_year == b.is_year else ()
        if 0 < a.size <= b.size and not (a.is_year or b.is_year):
            yield from _sums([a, b], figure)
            if not figure.percent and not (a.percent and b.percent):
                yield _step(a.size * b.size, "{} × {}", a, b)


def _compared(a: Operand, b: Operand, figure: Figure) -> Iterator[Operand]:
    if a.size in (0, 1) or b.size in (0, 1):
        return
    scale = 1 if a.percent == figure.percent else 100 if a.percent else 0.01  # points, with or without their sign
    if a.percent == b.percent and (a.size > b.size or figure.value < 0) and (scale >= 1 or a.size <= 100):
        yield _step((a.size - b.size) * scale, "{} - {}", a, b)
    if (a.percent == b.percent or (b.percent and not figure.percent)) and not a.is_year:
        is_share = figure.percent or figure.form is Form.RATIO or (a.size.is_integer() and b.size.is_integer())
        if is_share or a.size > b.size > 0:
            yield _step(a.size / b.size, "{} / {}", a, b)
        if figure.percent:
            change = (a.size - b.size) / abs(b.size)
            yield _step(change if figure.value < 0 else abs(change), "({0} - {1}) / {1}", a, b)


def _of_wholes(parts: list[Operand], figure: Figure, others: list[Operand]) -> Iterator[Operand]:
    """A number's share of its column, its group, its row or one of the `others`; or what is left without it."""
    is_share = figure.percent or figure.form is Form.RATIO or figure.value < 1
    for part in (each for each in parts if each.size > 0 and not (each.percent or each.is_year)):
        lines = (*_lines_of(part.cell), part.cell.row[:2] if part.cell else [])  # a count is often printed by the rest
        wholes = [*filter(None, map(_total, lines)), *others]
        for whole in {each.size: each for each in wholes if each.size > part.size and not each.percent}.values():
            if is_share:
                yield _step(part.size / whole.size, "{} / {}", part, whole)._replace(cell=part.cell, terms=0)
            elif figure.digits > 2:
                yield _step(whole.size - part.size, "{} - {}", whole, part)


def _counts_of_all(evidence: Evidence) -> list[Operand]:
    """Whole numbers that are labelled as a count or a total, or that stand alone."""
    found = {}
    for cell in (cell for table in evidence.tables[:30] for row in table.rows[:30] for cell in row[:4]):
        labels = [label for label in cell.labels if label.axis.is_rows or not cell.table.is_grid]
        is_named = any(label.words & {"count", "total", "row"} for label in labels)
        if cell.value.size.is_integer() and (is_named or not (cell.labels or cell.table.is_grid)):
            found[cell.value.size] = _operand(cell)
    return list(found.values())[:4]


def _lines_of(cell: Cell | None) -> Iterable[list[Cell]]:
    """A number's column, its group within that under an outer label, and its row."""
    if cell is None or cell.is_key:
        return ()
    return cell.column, [each for each in cell.column[:MAX_ROWS] if each.labels[:1] == cell.labels[:1]], cell.row


def _total(cells: list[Cell]) -> Operand | None:
    """Their sum, or None where it means nothing: rows were left out, or they are correlations or averages."""
    if not 1 < len(cells) <= MAX_ROWS or not cells[0].table.is_whole:
        return None
    shared = set(cells[0].labels) & set(cells[-1].labels)
    members = [_operand(x) for x in cells if not any(y.is_statistic for y in x.labels if y not in shared)]
    is_average = any(label.words & {"mean", "median", "min", "max"} for label in shared)
    if is_average or len(members) < max(2, len(cells) - 1) or -1 <= min(map(_size, members)) < 0:
        return None
    return (total := _sum(members))._replace(text=f"the total {total.size:.10g}")


def _quoted(placed: Placed, found: Match, value: Decimal) -> Operand:
    figure, text = placed.figure, placed.stated.prose.written[placed.start : placed.end][:40]
    size = float(abs(value) if figure.value > 0 else value) / (100 if figure.percent else 1)
    return Operand(size, text, found.origin, found.cell, figure.percent, placed, found.is_firm, placed.stated.is_year)


def _operand(number: Cell | Value) -> Operand:
    cell, value = (number, number.value) if isinstance(number, Cell) else (None, number)
    percent = value.role is Role.PERCENT
    return Operand(value.size / (100 if percent else 1), value.literal[:20] + "%" * percent, value, cell, percent)


def _step(size: float, form: str, *operands: Operand) -> Operand:
    texts = (f"({each.text})" if " + " in each.text else each.text for each in operands[:_MAX_QUOTED])
    origin = max(filter(None, (each.origin for each in operands)), key=lambda x: bool(x.passage.code), default=None)
    placed = next(filter(None, (each.placed for each in operands)), None)
    return Operand(size, form.format(*texts), origin, placed=placed, is_firm=all(each.is_firm for each in operands))


def _sum(operands: Sequence[Operand]) -> Operand:
    form = " + ".join(["{}"] * len(operands)) if len(operands) <= _MAX_QUOTED else "{} + {} + …"
    total = _step(sum(map(_size, operands)), form, *operands)
    return total._replace(cell=operands[0].cell, percent=operands[0].percent, terms=len(operands))
