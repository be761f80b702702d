"""Takes a file through each step to a frame, and prints what was decided."""

import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import pandas as pd
import pyarrow as pa

from .cells import filled, text_of
from .columns import Column, habits_of, needs_a_look
from .delimited import read_delimited
from .encoding import decode
from .html_tables import looks_like_markup, read_html
from .json_tables import looks_like_json, read_json
from .names import column_names
from .options import Header, Options, options_from
from .report import Report, TableError, phrases
from .rows import Body, data_rows
from .source import Format, Source, identify, locate
from .spreadsheet_xml import is_spreadsheet_xml, read_spreadsheet_xml
from .typed_tables import read_typed
from .workbooks import opened, read_sheet, sheet_names, with_results

_PARALLEL_FROM_ROWS = 100_000
_MAX_THREADS = 4


def read_table(
    path: Any,
    sheet: str | int | None = None,
    *,
    header: Header = "infer",
    footer: bool | None = None,
    sep: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    dayfirst: bool | None = None,
    hidden: bool | None = None,
    dtype: Any = None,
    **pandas_style: Any,
) -> Any:
    """Read a CSV, workbook, JSON, Parquet, Stata, SPSS or SAS file, or one of their kin, into a pandas frame.

    Give only the path. One printed line says what was decided, and names each doubt with the argument that settles it.

    sheet: a sheet's name or position; in JSON, the key that holds the records.
    header: the row of names, counted from 0; a list of rows to join; or None for no names.
    footer: True keeps totals and notes below the data; False leaves out every row that is called a total.
    sep, encoding, decimal ('.' or ','), dayfirst: what would otherwise be worked out.
    hidden: False leaves out the rows that a sheet hides or filters out; True keeps them.
    dtype: a type, or {column: type}. `str` keeps the text as written; `float` reads what is no number as missing.

    pandas' usecols, nrows, index_col, names, skiprows, skipfooter, parse_dates, na_values, thousands, delimiter and
    sheet_name work too.
    """
    own: dict[str, Any] = {"sheet": sheet, "header": header, "footer": footer, "sep": sep, "encoding": encoding}
    own |= {"decimal": decimal, "dayfirst": dayfirst, "hidden": hidden, "dtype": dtype}
    options = options_from(own, pandas_style)
    source = locate(path)
    if "sheet_name" in pandas_style and options.sheet is None:
        return _every_sheet(source, options)
    return _announced(source, options)


def _every_sheet(source: Source, options: Options) -> dict[str, pd.DataFrame]:
    """What pandas gives for `sheet_name=None`."""
    source, found = identify(source, Report())
    if found is not Format.WORKBOOK:
        raise TableError(f"{source.name} is {found} and has no sheets. Leave sheet_name out.")
    source = with_results(source, Report())
    with opened(source) as book:
        names = [name for name in sheet_names(book) if book.get_sheet_by_name(name).height]
    return {name: _announced(source, replace(options, sheet=name)) for name in names}


def _announced(source: Source, options: Options) -> pd.DataFrame:
    frame, report = load(source, options)
    print(line := f"read_table {report.line(source.name, *frame.shape)}")
    # An exported notebook carries this folder alone, and has no host to tell.
    if observations := sys.modules.get("cloche.guest.observations"):
        observations.emit("table_read", line, name=source.name, doubts=phrases(report.doubts))
    if watcher := sys.modules.get("cloche.guest.observing.watchers.reading"):
        watcher.table_was_read(frame, report, source, options)
    return frame


def load(source: Source, options: Options) -> tuple[pd.DataFrame, Report]:
    report = Report()
    source, found = identify(source, report)
    if found not in (Format.TEXT, Format.WORKBOOK):
        return options.select(read_typed(source, found, options, report)), report
    body = read_sheet(source, options, report) if found is Format.WORKBOOK else _read_text(source, options, report)
    if body.cells.empty and not body.labels:
        what = source.name if options.sheet is None else f"Sheet {options.sheet!r} of {source.name}"
        raise TableError(f"{what} is empty: it holds no rows and no column names.")
    return options.select(_frame(body, options, report)), report


def _read_text(source: Source, options: Options, report: Report) -> Body:
    start = source.read(1 << 16)
    if options.encoding is None and b"\0" not in start and not _is_structured(start.decode(errors="ignore"), source):
        trial = Report()
        try:
            body = read_delimited(source, options, trial)
        except UnicodeDecodeError:
            pass
        else:
            report.extend(trial)
            return body
    text, _ = decode(source.read(), source.name, options.encoding, report)
    if looks_like_markup(text[:1000]):
        return (read_spreadsheet_xml if is_spreadsheet_xml(text) else read_html)(text, source.name, options, report)
    if _is_structured(text[: 1 << 16], source):
        return read_json(text, source.name, options, report)
    source = Source(source.name, text.encode())
    del text
    return read_delimited(source, options, report)


def _is_structured(start: str, source: Source) -> bool:
    named_json = source.suffix in (".json", ".jsonl", ".ndjson") and start.lstrip("\ufeff \r\n\t")[:1] in tuple("[{/")
    return named_json or looks_like_json(start) or looks_like_markup(start)


def _frame(body: Body, options: Options, report: Report) -> pd.DataFrame:
    habits = habits_of(body.cells, body.sep, options)
    cells = data_rows(body, habits, options, report)
    rows, far = cells.index, body.far
    body.cells = pd.DataFrame()
    # Each column's text is let go as soon as it is typed.
    pending = {at: cells[at] for at in cells if not far or at not in far.positions}
    del cells
    names = _names(body, pending, rows, options, report)
    frames: list[pd.DataFrame] = []
    done: dict[int, Any] = {}
    if far:
        special = {at for at, name in names.items() if needs_a_look(name, options)}
        frames, done, others = far.typed(rows, names, special, habits, report)
        pending |= others
    kept = [at for at in names if at in pending]
    columns = [Column(names[at], habits, options, Report()) for at in kept]
    with ThreadPoolExecutor(min(_MAX_THREADS, pa.cpu_count())) as pool:
        apply = pool.map if len(rows) >= _PARALLEL_FROM_ROWS else map
        typed = list(apply(lambda column, at: column.typed(pending.pop(at)), columns, kept))
    for column in columns:
        report.extend(column.report)
    done.update(zip(kept, typed, strict=True))
    frame = pd.DataFrame({at: done[at] for at in names if at in done}, copy=False)
    if frames:
        frame = pd.concat([frame, *frames], axis=1).sort_index(axis=1)
    frame.columns = pd.Index(list(names.values()))
    return frame


def _names(
    body: Body, pending: dict[int, pd.Series], rows: pd.Index, options: Options, report: Report
) -> dict[int, Any]:
    """The name of each column that has a label or any value, by position. Adds the empty ones to `pending`."""
    named = set(filled(body.labels or []))
    kept = named | {at for at, cells in pending.items() if at not in named and _holds_anything(cells)}
    far = body.far.positions if body.far else range(0)
    if body.far:
        kept.update(body.far.filled(rows, [at for at in far if at not in named]))
    pending |= {at: pd.Series(None, rows, "str") for at in named if at not in pending and at not in far}
    positions = sorted(kept)
    names: Sequence[Any] = range(len(kept)) if body.labels is None else column_names(body.labels, positions, report)
    if options.names is not None:
        names = options.names_for(len(names))
    options.check_columns(names)
    return dict(zip(positions, names, strict=True))


def _holds_anything(cells: pd.Series) -> bool:
    return any(map(text_of, cells.dropna()))
