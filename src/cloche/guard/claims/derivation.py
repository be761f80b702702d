"""Explains a figure as one step of arithmetic on what its sentence names.

The operands are the firm figures that the answer quotes near it, the question's few numbers, the printed numbers whose
labels it names, and the totals of those. No other number of the output is tried.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import islice, pairwise, permutations
from typing import NamedTuple

from cloche.core.verdicts import ClaimVerdict
from cloche.guard.claims.evidence import Evidence
from cloche.guard.claims.figure import Form
from cloche.guard.claims.labels import Placed
from cloche.guard.claims.matching import MAX_CHANCE, Match, Search, slips
from cloche.guard.claims.once import once
from cloche.guard.claims.tables import Cell
from cloche.guard.claims.values import Role, Value
from cloche.guard.claims.vocabulary import NUMBER_WORDS

_MAX_QUOTED = 6
_MAX_NAMED = 12
_MAX_ROWS = 500
_NAMED_FULLY = 0.9
_REACH_CHARS = 300
_OF_ALL = frozenset(("count", "total", "row", "n", "N", "len", "index"))


class Operand(NamedTuple):
    """A number, or the result of a step. A percentage is held as a fraction."""

    size: float
    text: str
    origin: Value | None = None
    cell: Cell | None = None
    percent: bool = False
    placed: Placed | None = None
    """Where the answer quotes it, or the first figure that it was worked out from."""
    is_sum: bool = False


def derive(placed: Placed, quoted: Sequence[Operand], evidence: Evidence) -> Match | None:
    """`quoted` are the answer's firm figures, in order."""
    stated, figure = placed.stated, placed.stated.figure
    if stated.is_p_value or stated.is_year or placed.is_top or (figure.form is Form.DURATION and not figure.parts):
        return None
    windows = [*stated.rounded, *stated.loosened, *(stated.converted if figure.digits > 1 else ()), *stated.bounded]
    windows = [w for w in windows if not (w.unscaled or w.doubtful or (figure.percent and abs(w.unit) == 1))]
    ranges = [(float(window.low) - 1e-12, float(window.high) + 1e-12, window) for window in windows]
    tried: list[float] = []
    for step in _Working(placed, quoted, evidence).steps():
        window = next((window for low, high, window in ranges if low <= step.size <= high), None)
        is_uneven = figure.is_integer and abs(figure.value) < 100 and step.size % 1 and not stated.hedged
        if (
            window is None or (is_uneven and not window.note) or not abs(step.size) < stated.width(window) * 1e13
        ):  # a float holds no more digits
            tried.append(step.size)
            continue
        # The more steps had to be tried, the more invented figures would have been explained as well.
        places = slips(step.size, stated.width(window))
        chance = sum(any(low <= size <= high for size in tried) for low, high in places) / max(1, len(places))
        if chance > 2 * MAX_CHANCE:
            return None
        places += [(100 * low, 100 * high) for low, high in places if figure.percent]
        ties = (Search(placed, evidence).best_tie(place, evidence.fresh) for place in places)
        is_misquoted = any(tie >= _NAMED_FULLY for tie in ties)  # a number that it names, with a slip
        if chance > MAX_CHANCE or is_misquoted or (not step.placed and _has_its_own_subject(placed)):
            return Match(ClaimVerdict.WEAK, step.origin, note=f"it may be {step.text}")
        # A sum is the total of what was named, so it may be built on. No other step may.
        return Match(
            ClaimVerdict.DERIVED, step.origin, Decimal(step.size) / window.unit if step.is_sum else None, step.text
        )
    return None


def _has_its_own_subject(placed: Placed) -> bool:
    """In "In Derby, 26% of parcels are late" the share opens a clause about something other than Derby."""
    sentence = placed.sentence
    start, end = sentence.clause(placed.start, placed.end)
    opens = start > sentence.start and not sentence.distance(start, placed.start)
    return placed.stated.figure.percent and opens and sentence.distance(placed.end, end) > 3 and not placed.table_cell


class _Working:
    """The steps that one figure may be, the likeliest first."""

    def __init__(self, placed: Placed, quoted: Sequence[Operand], evidence: Evidence) -> None:
        self._placed, self._evidence, self._quoted = placed, evidence, quoted
        self._figure = placed.stated.figure
        places = [(each, each.placed) for each in quoted if each.placed]
        nearest = sorted(places, key=lambda pair: abs(pair[1].start - placed.start))
        self._beside = [each for each, at in nearest if at.sentence is placed.sentence][:_MAX_QUOTED]
        before = [(each, at) for each, at in nearest if 0 < placed.sentence.start - at.start < _REACH_CHARS]
        self._before = [each for each, _ in before[:_MAX_QUOTED]]
        own = placed.table_cell or (before[0][1].table_cell if before else None)
        above = ((each, at.table_cell) for each, at in places if at.start < placed.start)
        self._listed = [each for each, at in above if own and at and (at.table, at.column) == (own.table, own.column)]
        """The figures above it in its column, or in the last column of a table that stands just before it."""

    def steps(self) -> Iterator[Operand]:
        figure, beside = self._figure, self._beside
        if len(beside) > 3 and re.search(r"\d, $", self._placed.stated.before):
            return  # one of a list of numbers is not worked out from the rest
        yield from [*self._sums(beside), *self._sums(self._listed)[-2:], *self._pairs(beside)]
        if figure.is_integer and abs(figure.value) < 10:
            return  # so small a number is one step from almost anything
        parts, groups = [*beside, *self._named[:_MAX_NAMED]], self._groups()
        yield from [*self._shares(parts), *groups, *self._shares(groups), *self._totals(parts), *self._gaps(parts)]
        if figure.digits > 1 or self._placed.table_cell:
            yield from [*self._sums(self._before), *self._pairs([*beside, *self._before][:_MAX_QUOTED])]
        asked = [value for value in self._evidence.given.values[:50] if value.role is not Role.SCALED]
        operands = list({(value.passage, value.end): _operand(value) for value in asked}.values())
        if (figure.digits > 2 or abs(figure.value) >= 100) and len(operands) <= _MAX_NAMED:
            yield from [*self._sums(operands)[-1:], *self._pairs([*beside[:2], *self._before[:1], *operands[:4]])]

    @once
    def _named(self) -> list[Operand]:
        """Printed numbers in the rows that it names, the best tied first; where it names a column, only in that.

        A column with no row named stands for its first and its last number, as in "costs rose 8%".
        """
        cells: list[Cell] = []
        for table in self._evidence.tables:
            for label in table.rows_named(self._placed.said)[:_MAX_NAMED] if len(cells) < _MAX_ROWS else ():
                cells += [cell for cell in label.cells[:40] if self._names_column(cell)] or label.cells[:40]
        cells = cells or [cell for column in self._columns for cell in (column[0], column[-1])]
        cells = sorted(dict.fromkeys(cells), key=self._placed.tie, reverse=True)[:100]
        cells.sort(key=lambda cell: self._figure.percent and "." in cell.value.literal)  # a share is mostly of a count
        return [_operand(cell.value, cell) for cell in cells]

    @once
    def _columns(self) -> list[list[Cell]]:
        axes = (axis for table in self._evidence.tables if table.is_grid for axis in table.axes if not axis.is_rows)
        labels = (label for axis in axes for label in axis.sharing(self._placed.said) if self._placed.names(label))
        return [label.cells[0].column for label in islice(labels, _MAX_NAMED) if label.cells]

    @once
    def _drawn_on(self) -> list[list[Cell]]:
        """The columns of the tables that the answer quotes from, or else of the last one printed."""
        tables = dict.fromkeys(each.cell.table for each in self._quoted if each.cell) or self._evidence.tables[:1]
        return [column for table in tables for column in islice(table.columns.values(), 4)][:_MAX_NAMED]

    def _names_column(self, cell: Cell) -> bool:
        return any(self._placed.names(label) for label in cell.labels if not label.axis.is_rows)

    def _sums(self, operands: list[Operand]) -> list[Operand]:
        """Of the first two, the first three and so on, and then their mean if the sentence speaks of one."""
        alike = [each for each in operands[:_MAX_ROWS] if each.percent == self._figure.percent and _adds_up(each)]
        counts = range(2 if len(alike) <= _MAX_NAMED else len(alike), len(alike) + 1)
        sums = [_sum(alike[:count]) for count in counts]
        return sums + [_mean(total, len(alike)) for total in sums[-1:] if "mean" in self._placed.said]

    def _pairs(self, operands: list[Operand]) -> Iterator[Operand]:
        percent = self._figure.percent
        yield from (_step(1 - a.size, "100% - {}", a) for a in operands if percent and a.percent)
        for a, b in permutations(operands, 2):
            if _is_year(a) == _is_year(b):
                yield from self._compared(a, b)
            if 0 < a.size <= b.size and not (_is_year(a) or _is_year(b)):
                if a.percent == b.percent == percent and _adds_up(a) and _adds_up(b):
                    yield _sum([a, b])
                if not percent and not (a.percent and b.percent):
                    yield _step(a.size * b.size, "{} × {}", a, b)

    def _compared(self, a: Operand, b: Operand, *, as_share: bool = True) -> Iterator[Operand]:
        figure = self._figure
        if not a.size or b.size in (0, 1) or a.size == 1:
            return
        if a.percent == b.percent == figure.percent and (a.size > b.size or figure.value < 0):
            yield _step(a.size - b.size, "{} - {}", a, b)
        divisible = a.percent == b.percent or (b.percent and not figure.percent)
        if divisible and not _is_year(a) and not (figure.scaled and figure.digits < 2):
            is_share = figure.percent or figure.form is Form.RATIO or (a.size.is_integer() and b.size.is_integer())
            if (as_share and is_share) or (not figure.percent and a.size > b.size > 0):
                yield _step(a.size / b.size, "{} / {}", a, b)
            if figure.percent:
                change = (a.size - b.size) / abs(b.size)
                yield _step(change if figure.value < 0 else abs(change), "({0} - {1}) / {1}", a, b)

    def _gaps(self, parts: list[Operand]) -> Iterator[Operand]:
        """Between numbers of one column or one row, and between counts of everything."""
        for a, b in permutations(parts, 2):
            if a.cell and b.cell and not (a.placed and b.placed) and _in_line(a.cell, b.cell):
                yield from self._compared(a, b, as_share=False)
        counts = [each for each in parts if each.cell and _counts_all(each.cell)][:2] + self._counts
        yield from (_step(a.size - b.size, "{} - {}", a, b) for a, b in permutations(counts, 2) if a.size > b.size)

    def _shares(self, parts: list[Operand]) -> Iterator[Operand]:
        """Of a number's column, row or group, of a printed count of everything, or of a figure quoted earlier."""
        if not (self._figure.percent or self._figure.form is Form.RATIO or self._figure.value < 1):
            return
        largest = sorted((each for each in self._quoted if not _is_year(each)), key=lambda each: -each.size)[:1]
        for part in (each for each in parts if each.size > 0 and not each.percent and not _is_year(each)):
            wholes = [*filter(None, map(_total, _lines_of(part.cell))), *(self._counts * part.size.is_integer())]
            loose = part.cell.row[:4] if part.cell and not part.cell.table.is_grid else ()  # "95 of 1366"
            wholes += [*(_operand(cell.value) for cell in loose), *largest, *self._beside]
            for whole in {each.size: each for each in wholes if each.size > part.size and not each.percent}.values():
                yield _step(part.size / whole.size, "{} / {}", part, whole)

    @once
    def _counts(self) -> list[Operand]:
        cells = (cell for table in self._evidence.tables[:30] for row in table.rows[:30] for cell in row[:4])
        found = {cell.value.size: cell for cell in cells if _counts_all(cell)}
        return [_operand(cell.value, cell) for cell in list(found.values())[:4]]

    def _totals(self, parts: list[Operand]) -> Iterator[Operand]:
        """Of the rows and columns that it names or quotes from; their means; and what is left without a part."""
        said = self._placed.said
        lines = [line for part in (*parts, *self._before[:1]) for line in _lines_of(part.cell)] + self._columns
        lines += self._drawn_on if self._figure.digits > 2 or "total" in said else ()
        for line in list({id(line): line for line in lines}.values())[: 3 * _MAX_QUOTED]:
            if (total := _total(line)) and (total.percent or not self._figure.percent):
                yield from (total, _mean(total, len(line))) if "mean" in said else (total,)
                own = (part for part in self._beside if part.cell and part.cell.column is line)
                yield from (_step(total.size - part.size, "{} - {}", total, part) for part in own)

    def _groups(self) -> list[Operand]:
        """The sums of several numbers of one column that it names or quotes, or calls the top so many."""
        columns: dict[int, dict[Cell, Operand]] = {}
        for part in (*self._named, *self._beside):
            if part.cell and not part.cell.is_key and _adds_up(part):
                columns.setdefault(id(part.cell.column), {})[part.cell] = part
        groups = [*(list(each.values()) for each in columns.values()), self._listed]
        text = self._placed.stated.prose.text
        for word in (b for a, b in pairwise(self._placed.sentence.words) if a.stem == "top"):
            said = text[word.start : word.end]
            count = int(said) if said.isdigit() and len(said) < 3 else NUMBER_WORDS.get(said, 0)
            ranked = (
                sorted(column[:_MAX_ROWS], key=lambda cell: -cell.value.size)[:count] for column in self._drawn_on
            )
            groups += ([_operand(cell.value, cell) for cell in cells] for cells in ranked)
        sums = [_sum(group)._replace(cell=group[0].cell) for group in groups[:_MAX_NAMED] if len(group) > 1]
        return sums + [each._replace(size=each.size / 100, percent=True) for each in sums if self._figure.percent]


def _operand(value: Value, cell: Cell | None = None) -> Operand:
    percent = value.role is Role.PERCENT
    return Operand(value.size / (100 if percent else 1), value.literal[:20] + "%" * percent, value, cell, percent)


def _step(size: float, form: str, *operands: Operand) -> Operand:
    texts = (f"({each.text})" if " + " in each.text else each.text for each in operands[:_MAX_QUOTED])
    origins = [each.origin for each in operands if each.origin]
    origin = next((each for each in origins if each.passage.code), origins[0] if origins else None)
    return Operand(size, form.format(*texts), origin, placed=next(filter(None, (x.placed for x in operands)), None))


def _sum(operands: Sequence[Operand]) -> Operand:
    form = " + ".join(["{}"] * len(operands)) if len(operands) <= _MAX_QUOTED else "{} + {} + …"
    total = _step(sum(each.size for each in operands), form, *operands)
    return total._replace(is_sum=True, percent=operands[0].percent)


def _mean(total: Operand, count: int) -> Operand:
    return _step(total.size / count, f"{{}} / {count}", total)


def _is_year(operand: Operand) -> bool:
    return operand.placed is not None and operand.placed.stated.is_year


def _adds_up(operand: Operand) -> bool:
    """A year does not, nor does a mean or a maximum."""
    labels = operand.cell.labels if operand.cell else ()
    return not _is_year(operand) and all(label.words.isdisjoint(("mean", "median", "min", "max")) for label in labels)


def _in_line(one: Cell, other: Cell) -> bool:
    return not (one.is_key or other.is_key) and (one.column is other.column or one.row is other.row)


def _counts_all(cell: Cell) -> bool:
    """Whether it is a whole number that is labelled as a count or a total, or that stands alone."""
    labels = [label for label in cell.labels if label.axis.is_rows or not cell.table.is_grid]
    is_alone = not (cell.labels or cell.table.is_grid)
    return cell.value.size.is_integer() and (is_alone or any(label.words & _OF_ALL for label in labels))


def _lines_of(cell: Cell | None) -> Iterable[list[Cell]]:
    """A number's column, its group within that under an outer label, and its row."""
    if cell is None or cell.is_key:
        return ()
    return cell.column, [each for each in cell.column[:_MAX_ROWS] if each.labels[:1] == cell.labels[:1]], cell.row


def _total(cells: list[Cell]) -> Operand | None:
    """None where they do not add up to anything: some were left out, or they are correlations, or a mean and so on."""
    if not 1 < len(cells) <= _MAX_ROWS or not cells[0].table.is_whole:
        return None
    shared = set(cells[0].labels) & set(cells[-1].labels)
    members = [_operand(x.value) for x in cells if not any(y.is_statistic for y in x.labels if y not in shared)]
    if len(members) < max(2, len(cells) - 1) or -1 <= min(each.size for each in members) < 0:
        return None
    total = _sum(members)
    return total._replace(text=f"the total {total.size:.10g}")
