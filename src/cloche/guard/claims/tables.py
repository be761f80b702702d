"""Printed numbers with their labels."""

from dataclasses import dataclass, field

from cloche.guard.claims.once import once
from cloche.guard.claims.values import Value
from cloche.guard.claims.words import STATISTICS, is_faint, label_words

MAX_ROWS = 500
"""How many rows of one column are added up or compared."""


@dataclass(eq=False)
class Label:
    """The name of a row or a column. `axis` holds it and its rivals: the other rows, or the other columns."""

    text: str
    axis: "Axis"
    cells: list["Cell"] = field(default_factory=list)

    @once
    def words(self) -> frozenset[str]:
        return self.axis.meanings.get(self.text) or label_words(self.text)

    @once
    def is_faint(self) -> bool:
        """A letter or a small number may be in a sentence for any reason."""
        return all(map(is_faint, self.words))

    @once
    def is_statistic(self) -> bool:
        return self.text == "All" or self.text.endswith("%") or not self.words.isdisjoint(STATISTICS)


class Axis:
    """`meanings` are the words of labels that a sentence calls otherwise: `True` under `insured` is "insured"."""

    def __init__(self, *, is_rows: bool) -> None:
        self.is_rows = is_rows
        self.labels: dict[str, Label] = {}
        self.meanings = {"50%": label_words("median")}

    def label(self, text: str) -> Label:
        return self.labels.get(text) or self.labels.setdefault(text, Label(text, self))

    def sharing(self, stems: frozenset[str]) -> list[Label]:
        """Its labels that have any of the words, up to 20 for each."""
        return list({each: 0 for stem in sorted(stems & self.by_word.keys()) for each in self.by_word[stem][:20]})

    @once
    def by_word(self) -> dict[str, list[Label]]:
        found: dict[str, list[Label]] = {}
        for label in self.labels.values():
            for word in label.words:
                found.setdefault(word, []).append(label)
        return found


@dataclass(eq=False)
class Table:
    title: str
    is_grid: bool = True
    """False for loose lines, whose numbers need not be of one kind."""
    is_whole: bool = True
    rows: list[list["Cell"]] = field(default_factory=list)
    columns: dict[object, list["Cell"]] = field(default_factory=dict)
    axes: list[Axis] = field(default_factory=list)

    @once
    def words(self) -> frozenset[str]:
        return label_words(self.title)

    def axis(self, *, is_rows: bool) -> Axis:
        self.axes.append(Axis(is_rows=is_rows))
        return self.axes[-1]

    def add(self, value: Value, labels: tuple[Label, ...], row: list["Cell"], column: object) -> "Cell":
        """With no `column` it is a key, which no row, column or label holds."""
        cell = Cell(value, self, labels, row, [] if column is None else self.columns.setdefault(column, []))
        for cells in () if column is None else (row, cell.column, *(label.cells for label in labels)):
            cells.append(cell)
        return cell

    def knows(self, stem: str) -> bool:
        return stem in STATISTICS or stem in self.words or any(stem in axis.by_word for axis in self.axes)

    def rows_named(self, stems: frozenset[str]) -> list[Label]:
        axes = (axis for axis in self.axes if axis.is_rows or not self.is_grid)
        return [label for axis in axes for label in axis.sharing(stems) if label.words <= stems]


@dataclass(eq=False, slots=True)
class Cell:
    value: Value
    table: Table
    labels: tuple[Label, ...]
    row: list["Cell"]
    column: list["Cell"]

    @property
    def is_key(self) -> bool:
        """Whether it only names its row, as a year or an age does."""
        return not self.column

    def is_in_line(self, other: "Cell") -> bool:
        return not (self.is_key or other.is_key) and (self.column is other.column or self.row is other.row)

    @property
    def heading(self) -> frozenset[str]:
        """The words of its column's names."""
        names = (label.words for label in self.labels if not label.axis.is_rows and self.table.is_grid)
        return frozenset().union(*names)
