"""Tells a table's data from the rows among and below it: blanks, repeated headers, totals, notes, another table."""

import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from .cells import TYPED, Kind, filled, kind_of, quoted, text_of
from .columns import Column
from .numbers import Habits
from .options import Options
from .report import Doubt, Report, counted, file_rows
from .wide import Far

TOTAL_WORDS = (
    r"(grand |sub-? ?)?totals?|sum|summe|gesamt(summe|ergebnis)?|insgesamt|zwischensumme|totale|totaal|total général"
    r"|итого|всего|razem|合計|合计|总计|総計|小計|합계"
)
_TOTAL = re.compile(rf"({TOTAL_WORDS})\W*", re.IGNORECASE)
_MAYBE_TOTAL = re.compile(rf"({TOTAL_WORDS})\b.*|.*\b({TOTAL_WORDS})\W*", re.IGNORECASE)
_NOTE = re.compile(r"```|[*#©†]+ |(sources?|notes?|quelle|generated|exported)\b.*[: ]|\(?\d+ rows?\b", re.IGNORECASE)
MAX_NOTE_ROWS = 30
# Subtotals and repeated headers are looked for value by value, which a table of millions of rows cannot afford.
# There they still show, as values that do not fit their column.
MAX_SEARCHED_ROWS = 200_000


@dataclass
class Body:
    """The cells under a header. Columns are numbered from 0; the index holds each row's place in the file.

    A column is text, or objects (a workbook's or JSON's values), or numbers that need no second look.
    """

    cells: pd.DataFrame
    labels: list[str] | None
    sep: str | None = None
    short: list[int] = field(default_factory=list)
    long: list[int] = field(default_factory=list)
    ends_mid_line: bool = False
    has_footer: bool = True
    """False for formats that hold records and nothing else."""
    far: Far | None = None
    """Of a very wide table, the columns that `cells` lacks."""
    hidden: set[int] = field(default_factory=set)
    """The rows that a workbook does not show."""


def data_rows(body: Body, habits: Habits, options: Options, report: Report) -> pd.DataFrame:
    cells = body.cells
    if body.has_footer:
        cells = _without_empty_rows(cells, report)
    count = len(cells)
    cells = _without_repeated_headers(cells, body.labels, report) if body.has_footer else cells
    in_sections = len(cells) < count
    if options.skipfooter:
        cells = cells.iloc[: -options.skipfooter]
    if body.has_footer and not options.footer:
        cells = cells if in_sections else _first_table(cells, report)
        cells = _without_notes(cells, report)
        cells = _without_first_total(cells, body, habits, report)
        cells = _without_totals(cells, habits, options, report, body.hidden)
    cells = _as_shown(cells, body.hidden, options, report)
    cells = cells if options.nrows is None else cells.iloc[: options.nrows]
    if in_sections and (titles := list(cells.index[cells.count(axis=1) == 1])):
        text = f"the file may hold several tables: kept what may be their titles at {file_rows(titles)}"
        report.doubt(text, fix="header= and nrows= read one table")
    elif body.has_footer and not options.footer:
        _doubt_headers_below(cells, body.labels, report)
    _doubt_ragged(body, cells, report)
    return cells


def _without_empty_rows(cells: pd.DataFrame, report: Report) -> pd.DataFrame:
    if cells.empty or any(dtype.kind in "ib" for dtype in cells.dtypes):
        return cells
    empty = np.ones(len(cells), bool)
    for position in cells:
        empty &= cells[position].isna().to_numpy()
        if not empty.any():
            return cells
    report.note(f"skipped {counted(int(empty.sum()), 'empty row')}")
    return cells[~empty]


def _without_repeated_headers(cells: pd.DataFrame, labels: list[str] | None, report: Report) -> pd.DataFrame:
    named = [(position, label) for position, label in enumerate(labels or []) if label and position in cells]
    if len(named) < 2 or any(cells[position].dtype.kind != "O" for position, _ in named):
        return cells
    repeats = cells
    for position, label in named:
        repeats = repeats[repeats[position].isin([label, "\ufeff" + label])]
        if repeats.empty:
            return cells
    report.note(f"left out the header repeated at {file_rows(list(repeats.index))}")
    return cells.drop(repeats.index)


def _doubt_headers_below(cells: pd.DataFrame, labels: list[str] | None, report: Report) -> None:
    """A row that shares names with the header, without repeating it, heads another table."""
    named = [(at, label) for at, label in enumerate(labels or []) if at in cells and kind_of(label) is Kind.TEXT]
    if len(cells) > MAX_SEARCHED_ROWS or len(named) < 2 or any(cells[at].dtype.kind != "O" for at, _ in named):
        return
    shared = sum(cells[at].isin([label]).to_numpy(int) for at, label in named[:50])
    first = cells[named[0][0]].isin([named[0][1]]).to_numpy()
    after_gap = np.diff(cells.index, prepend=cells.index[:1] - 1) > 1
    after_title = np.append(False, cells.count(axis=1).to_numpy()[:-1] == 1)[: len(cells)]
    if rows := list(cells.index[(shared > 1) | (first & (after_gap | after_title))]):
        text = f"the file may hold several tables: kept what may be their headers at {file_rows(rows)}"
        report.doubt(text, example=quoted(cells.loc[rows[0]].tolist()), fix="header= and nrows= read one table")


def _first_table(cells: pd.DataFrame, report: Report) -> pd.DataFrame:
    """Another table starts after a gap, with names where the first had numbers or dates."""
    if isinstance(cells.index, pd.RangeIndex):
        return cells
    gaps = np.flatnonzero(np.diff(cells.index) > 1) + 1
    for gap in gaps[:50]:
        above = cells.iloc[max(0, gap - 20) : gap].to_numpy(object)
        kinds = [{kind_of(cell) for cell in column} - {Kind.EMPTY, Kind.MISSING} for column in above.T]
        typed = [position for position, seen in enumerate(kinds) if seen and seen <= set(TYPED)]
        below = cells.iloc[gap : gap + 4].to_numpy(object)
        for offset, row in enumerate(below[:-1]):
            if len(filled(row)) < 2:
                continue
            names = all(kind_of(cell) in (Kind.TEXT, Kind.EMPTY) for cell in row) and set(typed) & set(filled(row))
            if names and any(kind_of(cell) in TYPED for cell in below[offset + 1]):
                header = int(cells.index[gap + offset])
                text = f"left out {counted(len(cells) - gap, 'row')} that look like another table"
                report.doubt(text, example=quoted(row), fix=f"header={header} reads it and footer=True keeps them")
                return cells.iloc[:gap]
            break
    return cells


def _without_notes(cells: pd.DataFrame, report: Report) -> pd.DataFrame:
    """Notes are lone cells of text at the end: set apart, or worded like notes, or in a column of numbers or dates."""
    tail = cells.iloc[-MAX_NOTE_ROWS - 10 :]
    rows = tail.to_numpy(object)
    start = len(rows)
    while (
        start
        and len(at := filled(rows[start - 1])) == 1
        and at[0] <= 1
        and kind_of(rows[start - 1][at[0]]) is Kind.TEXT
    ):
        start -= 1
    data = rows[:start]
    one_column = len(cells.columns) == 1
    if one_column and len(rows) > 1 and text_of(rows[-1][0]) == "```":
        return cells.iloc[:-1]
    if one_column or not start or len(rows) - start > MAX_NOTE_ROWS:
        return cells
    for index in range(start, len(rows)):
        position = filled(rows[index])[0]
        apart = tail.index[index] - tail.index[index - 1] > 1 and (start < 2 or np.diff(tail.index[:start]).min() == 1)
        foreign = len(data) > 1 and all(kind_of(row[position]) is not Kind.TEXT for row in data[:-1])
        if apart or foreign or _NOTE.match(text_of(rows[index][position])):
            notes = list(tail.index[index:])
            text = f"left out notes below the table at {file_rows(notes)}"
            report.note(text, example=quoted(rows[index]), fix="footer=True keeps them")
            return cells.iloc[: -len(notes)]
    return cells


def _as_shown(cells: pd.DataFrame, hidden: set[int], options: Options, report: Report) -> pd.DataFrame:
    if not hidden or not (rows := [index for index in cells.index if index in hidden]):
        return cells
    text = f"{len(rows)} of {len(cells)} rows {'is' if len(rows) == 1 else 'are'} hidden or filtered out in the sheet"
    if options.hidden is None:
        report.doubt(
            f"{text}, and kept: {file_rows(rows)}", fix="hidden=False leaves them out and hidden=True keeps them"
        )
    else:
        report.note(f"{text}, and {'kept' if options.hidden else 'left out'}")
    return cells.drop(rows) if options.hidden is False else cells


def _without_first_total(cells: pd.DataFrame, body: Body, habits: Habits, report: Report) -> pd.DataFrame:
    """A first row called a total is left out if it adds up, or if its label stands beyond the last named column.

    Web analytics write the second form. Their totals need not add up, since one visitor may count in several rows.
    """
    if len(cells) < 2:
        return cells
    first = cells.iloc[:1].to_numpy(object)[0]
    words = [(at, text_of(cell)) for at, cell in zip(cells, first, strict=True) if kind_of(cell) is Kind.TEXT]
    if len(words) != 1 or not _TOTAL.fullmatch(words[0][1]):
        return cells
    is_outside = body.labels and words[0][0] > max(filled(body.labels), default=0) and cells[words[0][0]].count() == 1
    if not is_outside and not (len(cells) > 2 and _adds_up(cells.iloc[::-1], [], habits)):
        return cells
    where = file_rows([cells.index[0]])
    report.note(f"left out the totals at {where}", example=quoted(first), fix="footer=True keeps them")
    return cells.iloc[1:]


def _without_totals(
    cells: pd.DataFrame, habits: Habits, options: Options, report: Report, hidden: set[int]
) -> pd.DataFrame:
    """A last row that is called a total and adds up is left out. Any other that looks like one is kept, and named."""
    if len(cells) < 2:
        return cells
    before, last = cells.iloc[-2:].to_numpy(object)
    words = [text_of(cell) for cell in last if kind_of(cell) is Kind.TEXT]
    unlabelled = not words and kind_of(last[0]) is Kind.EMPTY and kind_of(before[0]) is not Kind.EMPTY
    labelled = any(_MAYBE_TOTAL.fullmatch(word) for word in words[:2])
    suspects = _called_totals(cells)
    if labelled or (unlabelled and len(cells) > 3):
        where, example = file_rows([cells.index[-1]]), quoted(last)
        # SUBTOTAL sums only the rows that are shown.
        left_out = [suspects, *([[*suspects, *hidden.intersection(cells.index)]] if hidden else [])]
        if (labelled and options.footer is False) or any(_adds_up(cells, rows, habits) for rows in left_out):
            report.note(f"left out the totals at {where}", example=example, fix="footer=True keeps them")
            cells = cells.iloc[:-1]
        elif any(_TOTAL.fullmatch(word) for word in words[:2]) and len(suspects) <= 1:
            text = f"{where} is called a total but is not the sum of the rest, so it was kept"
            report.doubt(text, example=example, fix="footer=False leaves it out", kind=Doubt.TOTALS)
            return cells
    if inner := [index for index in suspects if index in cells.index]:
        if options.footer is False:
            report.note(f"left out the totals at {file_rows(inner)}")
            return cells.drop(inner)
        text = f"kept what may be totals at {file_rows(inner)}"
        report.doubt(
            text, example=quoted(cells.loc[inner[0]].tolist()), fix="footer=False leaves them out", kind=Doubt.TOTALS
        )
    return cells


def _called_totals(cells: pd.DataFrame) -> list[int]:
    found: set[int] = set()
    for position in list(cells)[:3] if len(cells) <= MAX_SEARCHED_ROWS else []:
        if cells[position].dtype.kind == "O":
            texts = cells[position].astype("str")
            called = texts.str.fullmatch(
                rf"\s*({TOTAL_WORDS}|.+ (sub)?total|subtotal .+|total ?[:(].+)[\s:]*", case=False
            )
            found.update(cells.index[called] if called.sum() <= len(cells) / 2 else [])
    if not found:
        return []
    # A company may be called Total. Its row usually has more cells of text than a row of totals has.
    rows = cells.loc[sorted(found)]
    words = ([cell for cell in row if kind_of(cell) is Kind.TEXT] for row in rows.to_numpy(object))
    return [index for index, texts in zip(rows.index, words, strict=True) if len(texts) <= 2]


def _adds_up(cells: pd.DataFrame, subtotals: list[int], habits: Habits) -> bool:
    cells = cells.drop([index for index in subtotals if index != cells.index[-1]])
    for position in cells:
        if kind_of(cells[position].iloc[-1:].tolist()[0]) is Kind.NUMBER:
            values = Column("", habits, Options(), Report()).typed(cells[position])
            if values.dtype.kind in "if" and values.iloc[-1] and values.iloc[:-1].count():
                # Each part, and the total, may have been rounded for show.
                whole = not (values % 1 > 0).any()
                slack = 0 if whole else min(0.005 * len(values), abs(values.iloc[-1]) / 1000)
                if abs(values.iloc[:-1].sum() - values.iloc[-1]) <= slack:
                    return True
    return False


def _doubt_ragged(body: Body, cells: pd.DataFrame, report: Report) -> None:
    short = [index for index in body.short if index in cells.index]
    if short and body.ends_mid_line and short[-1] == body.cells.index[-1]:
        report.doubt("the last row is cut short, so the file may be truncated", fix="skipfooter=1 leaves it out")
        short.pop()
    if short:
        report.ragged = True
        text = f"ragged: too few fields at {file_rows(short)}, padded with missing values"
        report.doubt(text, fix="check for shifted values or give sep=")
    if long := [index for index in body.long if index in cells.index]:
        report.ragged = True
        text = f"ragged: too many fields at {file_rows(long)}, the extra ones are in unnamed columns"
        report.doubt(text, fix="check for shifted values or give sep=")
