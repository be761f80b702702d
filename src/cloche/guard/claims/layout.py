"""Gives each printed number its labels: its row and its column, or else the words beside it on its line."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Container, Iterator
from itertools import groupby

from cloche.guard.claims.grids import FOOTER, NUMERIC, Grid, Line, grid_of, stretches
from cloche.guard.claims.tables import Axis, Cell, Label, Table
from cloche.guard.claims.values import Passage, Role, Value
from cloche.guard.claims.words import NOT, label_words, month

_NAMED_LINE = re.compile(r"[^:,{\n]{1,60}+: +(?=[-$€£¥₹]?\d)")
_WRAPPER = re.compile(r"np\.\w+\(|Timestamp\(|Decimal\(")
_PUNCTUATION = " \t,;:=|()[]{}'\"$-"
_TRUE, _FALSE = {"True", "Yes", "yes", "1", "1.0"}, {"False", "No", "no", "0", "0.0"}
_MONTHS = {str(number): frozenset((month(number),)) for number in range(1, 13)}


class Layout:
    """A passage's tables, and its `cells` by offset. A row's number has no cell, and so vouches for nothing."""

    def __init__(self, passage: Passage, typed: Container[Value] = ()) -> None:
        self.cells: dict[int, Cell] = {}
        self.tables: list[Table] = []
        self._passage, self._typed = passage, typed
        self._title: list[str] = []
        self._wrapped: dict[str, tuple[list[Cell], tuple[Label, ...]]] = {}
        """The rows of a frame that was too wide, and goes on below."""
        loose: list[Line] = []
        for run in stretches(_lines(passage)):
            if grid := grid_of(run):
                self._loose(loose)
                self._grid(grid)
                loose = []
            else:
                loose += run
        self._loose(loose)

    def _grid(self, grid: Grid) -> None:
        headings, columns = grid.headings, list(zip(*(row.fields for row in grid.rows), strict=True))
        keys, counts_off = _naming_columns(columns, headings)
        earlier, self._wrapped = self._wrapped, {}
        self.tables += [] if earlier else [Table(" ".join(self._title))]
        table = self.tables[-1]
        table.is_whole &= not any(text in ("..", "...") for text in (*columns[0], *grid.rows[0].fields))
        table.title += "".join(f" {name}" for index in keys for name in headings[index])
        names = {index: " ".join(headings[index] or self._title[-1:]) for index in keys}
        axes = {index: table.axis(is_rows=True) for index in names if index or not (counts_off or earlier)}
        levels = [axis for axis in table.axes if not axis.is_rows]
        levels += [table.axis(is_rows=False) for _ in headings[-1][len(levels) :]]
        tops = [tuple(axis.label(name) for axis, name in zip(levels, each, strict=False) if name) for each in headings]
        above = dict.fromkeys(names, "")
        for line, fields, ends in grid.rows:
            above |= {index: fields[index] for index in names if fields[index]}
            identity = fields[0] if counts_off else "\n".join(above[index] for index in keys[:2])
            row, labels = earlier.get(identity, ([], ()))
            table.rows += [] if identity in earlier else [row]
            labels += tuple(axis.label(above[index]) for index, axis in axes.items() if above[index])
            if grid.wraps:
                self._wrapped[identity] = row, labels
            for value in line.values:
                index = min(bisect_right(ends, value.start - line.start), len(ends) - 1)
                column = None if index in keys else (len(table.axes), tops[index], index)
                if index or not counts_off:
                    self._add(value, labels + tops[index], row, column)
        for axis, name in (*((axes[index], names[index]) for index in axes), *((each, grid.corner) for each in levels)):
            axis.meanings |= _meanings(set(axis.labels), name)
        self._title = []

    def _add(self, value: Value, labels: tuple[Label, ...], row: list[Cell], column: object) -> None:
        """A key or a typed number is in no column. Of two readings of one number, the first stands for both."""
        if value.start not in self.cells:
            is_key = value.role is Role.NAME or value in self._typed
            self.cells[value.start] = self.tables[-1].add(value, labels, row, None if is_key else column)

    def _loose(self, lines: list[Line]) -> None:
        """Each stretch of lines with numbers is a table, under the lines before it."""
        for has_values, stretch in groupby(lines, lambda line: bool(line.values) and not line.is_title):
            if has_values:
                self.tables.append(table := Table(" ".join(self._title) or self._passage.printing, is_grid=False))
                table.axes += Axis(is_rows=True), Axis(is_rows=False)
            for line in stretch:
                if has_values:
                    self._line(line, *self.tables[-1].axes)
                    self._title, self._wrapped = [], {}
                elif (footer := FOOTER.match(line.text)) and self.tables:
                    self.tables[-1].title += f" {footer[1] or ''}"
                elif line.text.strip():
                    self._title = [*self._title[-1:], line.text[:200]]
                    self.cells |= {each.start: Cell(each, Table(self._title[-1]), (), [], []) for each in line.values}

    def _line(self, line: Line, heads: Axis, names: Axis) -> None:
        """In `East: mean 3.2, sd 1.1` the head is "East", and the names are "mean" and "sd"."""
        row: list[Cell] = []
        self.tables[-1].rows.append(row)
        named = _NAMED_LINE.match(line.text)  # the 2 of "Cluster 2: 48" is part of a name
        first = line.start + (named.end() - 1 if named else 0)
        measures = list({x.start: x for x in line.values if x.role is not Role.NAME and x.start >= first}.values())
        edges = [0, *(edge - line.start for each in measures for edge in (each.start, each.end)), len(line.text)]
        gaps = [line.text[max(start, end - 120) : end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
        texts = [_WRAPPER.sub("", gap).strip(_PUNCTUATION) for gap in gaps]
        head: tuple[Label, ...] = ()
        name: tuple[Label, ...] = ()
        start, colon, rest = texts[0].partition(":")
        if len(measures) == 2 and gaps[1] == ", " and gaps[0].endswith("(") and "shape" in self._passage.printing:
            start, texts = "", ["rows", "columns"]
        elif len(measures) == 1:
            start, texts = texts[0] or texts[1], [""]
        elif texts[-1] and (named or not start) and not re.search("[:=]", "".join(gaps[1:])):
            texts = texts[1:]  # "sales.csv: 20 rows, 9 columns"
        elif "{" not in gaps[0] and (colon or not re.search(r"\w", "".join(texts[1:2]))):
            texts[0] = rest.strip()
        else:
            start = ""
        if start:
            head = (heads.label(start),)
        for index, (value, gap, text) in enumerate(zip(measures, gaps, texts, strict=False)):
            if text and text not in ("with", "of", "and", "to") and not (index and gap.endswith(" (")):
                name = (names.label(text),)
            self._add(value, head + name, row, index if head or len(measures) == 1 else id(row))
        for value in line.values:
            self._add(value, head or name, row, None)


def _lines(passage: Passage) -> Iterator[Line]:
    values, start = passage.values, 0
    starts = [value.start for value in values]
    for text in passage.text.split("\n"):
        yield Line(text, start, values[bisect_left(starts, start) : bisect_left(starts, start + len(text))])
        start += len(text) + 1


def _naming_columns(columns: list[tuple[str, ...]], headings: list[list[str]]) -> tuple[list[int], bool]:
    """The columns that name the rows, and whether the first of them only numbers the rows."""
    keys = [index for index in range(len(columns)) if _is_key(index, columns, headings)]
    has_name = any(name.strip("#-") for name in headings[0]) or not (any(map(any, headings)) or 1 in keys)
    return keys, 0 in keys and not has_name and all(text.isdigit() or not text.strip(".-") for text in columns[0])


def _is_key(index: int, columns: list[tuple[str, ...]], headings: list[list[str]]) -> bool:
    """Whether a column names the rows, and measures nothing."""
    texts, is_last = columns[index], index == len(columns) - 1
    if sum(not NUMERIC.fullmatch(text) for text in texts[:20] if text) * 2 > len(texts[:20]):
        return not is_last or any(headings[index])
    is_level = "" in texts or ("" in columns[0] and not any(map(any, headings)))
    return not is_last and (not index or is_level or all(re.fullmatch(r"(?:19|20)\d\d|\.+", text) for text in texts))


def _meanings(texts: set[str], name: str) -> dict[str, frozenset[str]]:
    """True and False stand for their axis's name and its denial, 1 to 12 for the months, and 3 for "cluster 3"."""
    if len(texts) == 2 and texts & _TRUE and texts & _FALSE and len(name) < 30:
        return {text: frozenset(NOT * (text in _FALSE) + word for word in label_words(name)) for text in texts}
    are_months = texts <= _MONTHS.keys() and (len(texts) == 12 or re.search(r"(?i)mon[ta]|mois|\bmes\b|月", name))
    if are_months:
        return _MONTHS
    noun = label_words(re.split("[ _]", name.strip())[0]) if len(name) < 30 and all(map(str.isdigit, texts)) else None
    return {text: noun | {text} for text in texts if len(text) < 4} if noun else {}
