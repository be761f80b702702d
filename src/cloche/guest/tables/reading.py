"""Takes a file through each step to a frame, and prints what was decided."""

import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import pandas as pd
import pyarrow as pa

from .columns import Column, habits_of
from .delimited import read_delimited
from .encoding import decode
from .html_tables import looks_like_markup, read_html
from .json_tables import looks_like_json, read_json
from .names import column_names
from .options import Header, Options, options_from
from .report import Report, TableError, phrases
from .rows import Body, data_rows
from .source import Format, Source, damaged, identify, locate
from .workbooks import opened, read_sheet, sheet_names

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
    dtype: Any = None,
    **pandas_style: Any,
) -> Any:
    """Read a CSV, TSV, XLSX, XLS, ODS, JSON, JSON Lines or Parquet file into a pandas frame.

    Give only the path. One printed line says what was decided, and names each doubt with the argument that settles it.

    sheet: a sheet's name or position; in JSON, the key that holds the records.
    header: the row of names, counted from 0; a list of rows to join; or None for no names.
    footer: True keeps totals and notes below the data; False leaves out every row that is called a total.
    sep, encoding, decimal ('.' or ','), dayfirst: what would otherwise be worked out.
    dtype: a type, or {column: type}. `str` keeps the text as written; `float` reads what is no number as missing.

    pandas' usecols, nrows, index_col, names, skiprows, skipfooter, parse_dates, na_values, thousands, delimiter and
    sheet_name work too.
    """
    own = {"sheet": sheet, "header": header, "footer": footer, "sep": sep, "encoding": encoding}
    options = options_from(own | {"decimal": decimal, "dayfirst": dayfirst, "dtype": dtype}, pandas_style)
    source = locate(path)
    if "sheet_name" in pandas_style and options.sheet is None:
        return _every_sheet(source, options)
    return _announced(source, options)


def _every_sheet(source: Source, options: Options) -> dict[str, pd.DataFrame]:
    """What pandas gives for `sheet_name=None`."""
    source, found = identify(source, Report())
    if found is not Format.WORKBOOK:
        raise TableError(f"{source.name} is {found} and has no sheets. Leave sheet_name out.")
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
    if found in (Format.PARQUET, Format.ARROW):
        return options.select(_read_typed(source, found, options)), report
    body = read_sheet(source, options, report) if found is Format.WORKBOOK else _read_text(source, options, report)
    if body.cells.empty and not body.labels:
        what = source.name if options.sheet is None else f"Sheet {options.sheet!r} of {source.name}"
        raise TableError(f"{what} is empty: it holds no rows and no column names.")
    return options.select(_frame(body, options, report)), report


def _read_typed(source: Source, found: Format, options: Options) -> pd.DataFrame:
    """These formats state their types, so there is nothing to decide."""
    try:
        frame = (pd.read_parquet if found is Format.PARQUET else pd.read_feather)(source.for_library())
    except (pa.ArrowInvalid, OSError):
        raise damaged(source.name) from None
    return (frame if options.dtype is None else frame.astype(options.dtype)).iloc[: options.nrows]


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
        return read_html(text, source.name, options, report)
    if _is_structured(text[: 1 << 16], source):
        return read_json(text, source.name, options, report)
    source = Source(source.name, text.encode())
    del text
    return read_delimited(source, options, report)


def _is_structured(start: str, source: Source) -> bool:
    named_json = source.suffix in (".json", ".jsonl", ".ndjson") and start.lstrip("\ufeff \r\n\t")[:1] in tuple("[{/")
    return named_json or looks_like_json(start) or looks_like_markup(start)


def _frame(body: Body, options: Options, report: Report) -> pd.DataFrame:
    labels = body.labels or []
    habits = habits_of(body.cells, body.sep, options)
    cells = data_rows(body, habits, options, report)
    for position in range(len(cells.columns), len(labels)):
        cells[position] = pd.Series(None, cells.index, "str")
    kept = [at for at in cells if (at < len(labels) and labels[at]) or cells[at].notna().any()]
    names: list[Any] = list(range(len(kept))) if body.labels is None else list(column_names(labels, kept, report))
    if options.names is not None:
        if len(options.names) != len(names):
            raise ValueError(f"names has {len(options.names)} entries, but the table has {len(names)} columns.")
        names = list(options.names)
    options.check_columns(names)
    # Each column's text is let go as soon as it is typed.
    pending = {at: cells[at] for at in kept}
    large, body.cells = len(cells) >= _PARALLEL_FROM_ROWS, pd.DataFrame()
    del cells
    columns = [Column(name, habits, options, Report()) for name in names]
    with ThreadPoolExecutor(min(_MAX_THREADS, pa.cpu_count())) as pool:
        typed = list((pool.map if large else map)(lambda column, at: column.typed(pending.pop(at)), columns, kept))
    for column in columns:
        report.extend(column.report)
    return pd.DataFrame(dict(zip(names, typed, strict=True)), copy=False)
