"""Looks at a table as it is read: `read_table`'s doubts, the same doubts when pandas reads it, and rows left unread."""

import csv
import io
import re
import sys
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from cloche.guest.observing import hooks
from cloche.guest.observing.events import Event, Finding, Source, clipped, names_of
from cloche.guest.observing.sources import path_of, source_of
from cloche.guest.observing.watchers import missing, statistics, totals

# Imported where it is used: it imports pandas, whose import is what loads this module.
if TYPE_CHECKING:
    from cloche.guest.tables.options import Options
    from cloche.guest.tables.report import Report
    from cloche.guest.tables.source import Source as Table

_PACKED = (".gz", ".zip", ".bz2", ".xz", ".zst", ".7z", ".tar")
_MAX_COUNTED_BYTES = 2**26
_GROUPED_BY_POINTS = re.compile(rb"\.(?<=\d\.)(?<!\d{4}\.)(?:\d\d0(?![\d.])|\d{3};|(?:(?<=;\d\.)|(?<=;\d\d\.))\d{3}\b)")
_DATA_AS_NAME = re.compile(r"-?\d+(\.\d+)?|\d{4}-\d\d-\d\d")
_YEAR = re.compile(r"(19|20)\d\d|\d\d?")
_PLAIN_ARGUMENTS = frozenset({"sep", "delimiter", "encoding", "dtype", "index_col", "parse_dates", "low_memory"})


def table_was_read(frame: Any, report: "Report", table: "Table", options: "Options") -> None:
    """`read_table` calls this itself."""
    if site := hooks.log.site_of(sys._getframe(1), ("cloche.guest.tables.reading", "cloche.guest.cells.shell")):
        hooks.look(site, _of_read_table, (frame, report, table, options), {})


def _of_read_table(frame: Any, report: "Report", table: "Table", options: "Options") -> Event:
    from cloche.guest.tables.reading import load

    source, content = source_of(table.content, clipped(options.sheet))
    findings = _doubts(report, frame) + _in_any(frame, content)
    findings += [
        {"kind": "coerced", "column": clipped(column), "count": count, "rows": len(frame), "examples": [clipped(text)]}
        for column, count, text in report.coerced
    ]
    if any(doubt.kind == "sheets" for doubt in report.doubts):
        findings += _other_sheets(content, frame)
    if options.nrows is not None and len(frame) == options.nrows:
        whole = load(table, replace(options, nrows=None)) if content else None
        if whole is None or not any(doubt.kind in ("rows", "totals") for doubt in whole[1].doubts):
            findings += _partial(len(frame), _count_rows(source) if whole is None else len(whole[0]))
    return _event(source, frame, findings)


def _doubts(report: "Report", frame: Any) -> list[Finding]:
    findings: list[Finding] = []
    for doubt in report.doubts:
        column = clipped(doubt.column)
        if doubt.kind in ("day_first", "month_first") and doubt.column in frame:
            findings += missing.date_order(column, frame[doubt.column], day_first=doubt.kind == "day_first")
        elif doubt.kind in ("values", "type", "rows"):
            findings.append({"kind": f"doubtful_{doubt.kind}", "column": column, "doubt": doubt.text[:200]})
    return findings


def of_csv(result: Any, filepath_or_buffer: Any, **options: Any) -> Event:
    source, content = source_of(filepath_or_buffer)
    if not isinstance(result, pd.DataFrame):
        return Event("read", source=source, finish=lambda event: _after_chunks(event, result))
    findings = _in_any(result, content)
    if options.get("nrows") == len(result) and source and not _table_ends(content, len(result), options):
        findings += _partial(len(result), _count_rows(source, options))
    if options.get("on_bad_lines") in ("skip", "warn") and not options.keys() & {"nrows", "comment", "skipfooter"}:
        rows = _count_rows(source, options)
        findings += [{"kind": "skipped_lines", "count": rows - len(result), "rows": rows}] if rows > len(result) else []
    if not options.keys() & {"header", "names"} and _is_data(result.columns):
        findings.append({"kind": "doubtful_rows", "doubt": "the first row looks like data, but was taken for names"})
    if options.get("parse_dates") and not options.keys() & {"dayfirst", "date_format"}:
        findings += _date_orders(result, content)
    if source and options.keys() <= _PLAIN_ARGUMENTS:
        findings += _as_read_table_doubts(source, content, result, options.get("sep") or options.get("delimiter"))
    return _event(source, result, findings)


def _after_chunks(event: Event, reader: Any) -> None:
    event.rows_out = reader._currow
    if event.rows_out and event.source:
        options = {name: value for name, value in reader.orig_options.items() if name in ("header", "skiprows")}
        event.findings += _partial(event.rows_out, _count_rows(event.source, options))
        for finding in event.findings:
            finding["file"] = event.source.name


def of_excel(result: Any, io: Any, *args: Any, **options: Any) -> Event:
    source, content = source_of(io, clipped(args[0] if args else options.get("sheet_name")))
    if not isinstance(result, pd.DataFrame):
        return Event("read", source=source)
    findings = _in_any(result, b"")
    if not args and "sheet_name" not in options:
        findings += _other_sheets(content, result)
    if options.get("nrows") == len(result) and content and not options.keys() & {"skiprows", "header"}:
        book = _workbook(content)
        sheet = args[0] if args else options.get("sheet_name", 0)
        rows = book.get_sheet_by_name(book.sheet_names[sheet] if isinstance(sheet, int) else sheet).to_python()
        following = rows[len(result) + 1] if len(rows) > len(result) + 1 else []
        if _is_another_row([str(cell) for cell in following], len(following)):
            findings += _partial(len(result), len(rows) - 1)
    return _event(source, result, findings)


def of_other(result: Any, path: Any, *_: Any, **__: Any) -> Event:
    source, content = source_of(path)
    is_frame = isinstance(result, pd.DataFrame)
    return _event(source, result, _in_any(result, content)) if is_frame else Event("read", source=source)


def of_polars(result: Any, source: Any, **options: Any) -> Event | None:
    """Only a partial read is seen here. For the rest, the file is looked at as any other that the code names."""
    file, content = source_of(source)
    if file is None or options.get("n_rows") != len(result) or _table_ends(content, len(result), {}):
        return None
    return _event(file, result, _partial(len(result), _count_rows(file)))


def of_named_file(source: Source, content: bytes) -> Event:
    """A file that something unwatched read, such as `csv`, polars or duckdb. It is parsed only if it looks doubtful."""
    text = content.decode(errors="replace") if source.name.lower().endswith((".csv", ".tsv")) else ""
    if not (_has_nines(content) or totals.is_mentioned(text.partition("\n")[2])) or not text:
        return Event("read", source=source)
    frame = pd.read_csv(io.StringIO(text), sep=max(",;\t|", key=text.partition("\n")[0].count))
    return _event(source, frame, _in_any(frame, content))


def _event(source: Source | None, frame: Any, findings: list[Finding]) -> Event:
    named = [finding | {"file": source.name} if source else finding for finding in findings]
    return Event("read", rows_out=len(frame), findings=named, source=source)


def _in_any(frame: Any, content: bytes) -> list[Finding]:
    """Placeholders are noted here for the statistics that no watcher sees, such as numpy's."""
    findings = []
    with hooks.harmless():  # a runtime may lack what `tables` needs
        findings += totals.in_frame(frame)
    if len(frame) and _has_nines(content):
        for name, column in frame.iloc[:, :50].items():
            if (numbers := statistics.numbers_of(column)) is not None:
                found = statistics.placeholders(clipped(name), numbers, statistics.largest(numbers))
                findings += [each | {"kind": "placeholder_in_file"} for each in found]
    return findings


def _has_nines(content: bytes) -> bool:
    return b"999" in content or b"-99" in content or b"-888" in content


def _partial(read: int, rows: int) -> list[Finding]:
    """`rows` is 0 when the file is too large to count."""
    return [{"kind": "partial", "count": read, "rows": rows}] if rows > read or not rows else []


def _count_rows(source: Source | None, options: dict[str, Any] | None = None) -> int:
    if source is None or source.bytes > _MAX_COUNTED_BYTES or source.name.lower().endswith(_PACKED):
        return 0
    with open(path_of(source), encoding="latin-1", newline="") as file:
        if source.sha256:
            return sum(map(any, csv.reader(file))) - _lines_above(options or {})
        rows, quoted = 0, False
        while block := file.read(2**20):
            pieces = block.split('"')
            rows += sum(piece.count("\n") for piece in pieces[quoted::2])
            quoted ^= len(pieces) % 2 == 0
    return rows - _lines_above(options or {})


def _lines_above(options: dict[str, Any]) -> int:
    skipped, header = options.get("skiprows") or 0, options.get("header", None if "names" in options else 0)
    return (skipped if isinstance(skipped, int) else len(skipped)) + (
        0 if header is None else header + 1 if isinstance(header, int) else 1
    )


def _table_ends(content: bytes, rows: int, options: dict[str, Any]) -> bool:
    """`nrows` is also how a footer, or a second table, is left out."""
    if not content:
        return False
    lines, above = content.decode(errors="replace").splitlines(), _lines_above(options)
    sep = max(",;\t|", key=lines[above].count)
    first, *following = csv.reader([lines[above], *lines[above + rows : above + rows + 1]], delimiter=sep)
    return not following or not _is_another_row(following[0], len(first))


def _is_another_row(cells: list[str], width: int) -> bool:
    filled = [cell for cell in cells if cell.strip()]
    return len(cells) == width and len(filled) * 2 > width and not any(map(totals.is_called_total, filled[:2]))


def _is_data(names: Any) -> bool:
    """Years and small numbers head the columns of a wide table."""
    texts = names_of(names)
    numbers = [text for text in texts if _DATA_AS_NAME.fullmatch(text) and not _YEAR.fullmatch(text)]
    dates = [text for text in numbers if "-" in text[1:]]
    return len(numbers) * 3 >= len(texts) and 0 < len(numbers) <= 12 and len(dates) < 2


def _date_orders(frame: Any, content: bytes) -> list[Finding]:
    cells = re.split(r'[,;\t|"\n]', content[:4096].decode(errors="replace"))
    if not any(map(missing.DAY_AND_MONTH.match, cells)):
        return []
    findings = []
    for name, column in (*frame.items(), (frame.index.name, frame.index.to_series())):
        if column.dtype.kind == "M" and (dates := column.dropna().dt).day.max() <= 12 and any(dates.day != dates.month):
            findings += missing.date_order(clipped(name), column, day_first=False)
    return [finding | {"column": ""} if finding["column"] == frame.index.name else finding for finding in findings]


def _as_read_table_doubts(source: Source, content: bytes, frame: Any, sep: str | None) -> list[Finding]:
    """Reading the file a second time is slow, so that waits for a sign of short rows, or of 1.200 for 1,200."""
    start = content[: content.rfind(b"\n", 0, 65536)] if len(content) > 65536 else content
    mark, heading = (sep or ",").encode(), content[: content.find(b"\n")]
    marks = heading.count(mark) * (content.rstrip().count(b"\n") + 1)
    ragged = b'"' not in content and content.count(mark) != marks
    if not ragged and not (b"." in start and _GROUPED_BY_POINTS.search(start)):
        return []
    from cloche.guest.tables.options import Options
    from cloche.guest.tables.reading import load
    from cloche.guest.tables.source import Source as Table

    table, report = load(Table(source.name, content if ragged else start), Options())
    findings = [each for each in _doubts(report, table) if each["kind"] == "doubtful_values"]
    findings += [each for each in _doubts(report, table) if each["kind"] == "doubtful_rows" and ragged]
    for name, column in table.items():
        if name in frame and column.dtype.kind == "i" and frame[name].dtype.kind == "f" and (frame[name] % 1 > 0).any():
            doubt = "'.' was read as a decimal mark, but seems to be a thousands mark"
            findings.append({"kind": "doubtful_values", "column": clipped(name), "doubt": doubt})
    return findings


def _workbook(content: bytes) -> Any:
    from python_calamine import CalamineWorkbook

    return CalamineWorkbook.from_filelike(io.BytesIO(content))


def _other_sheets(content: bytes, frame: Any) -> list[Finding]:
    """Only sheets with the same columns count: they hold more of the same table. A sheet of notes does not."""
    if not content or len((book := _workbook(content)).sheet_names) < 2:
        return []
    heading = set(names_of(frame.columns))
    alike = [
        name
        for name in book.sheet_names[:50]
        if any(heading <= set(names_of(row)) for row in book.get_sheet_by_name(name).to_python(nrows=10))
    ]
    return [{"kind": "sheets", "count": len(alike) - 1, "sheets": names_of(alike[:10])}] if len(alike) > 1 else []
