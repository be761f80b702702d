"""Reads CSV and its kin into a body: record by record, or in bulk when the file is large and regular."""

import csv
import io
import itertools
from collections.abc import Iterable, Iterator

import pandas as pd
import pyarrow as pa

from . import bulk
from .cells import Kind, filled, kind_of
from .dialect import NO_SEPARATOR, Dialect, declared_separator, hides_columns, sniff, usual_width
from .layout import HEAD_ROWS, Layout, find_layout, head_rows
from .options import Options
from .records import Records, refit
from .report import Doubt, Report, TableError, file_rows
from .rows import Body
from .source import Source
from .wide import NEAR_COLUMNS, Far

# Below this, reading record by record takes no time that anyone would notice.
BULK_FROM_BYTES = 1 << 18
MAX_FIELD_CHARS = 1 << 27
MAX_COLUMNS = 100_000
WIDE_FROM_COLUMNS = 256
_BATCH_CELLS = 500_000
_LONG_COLUMN_BYTES = 50_000  # columns this long are typed one by one, however many there are
_HEAD_CHARS, _LEAST_HEAD_ROWS = 1 << 18, 6


def read_delimited(source: Source, options: Options, report: Report) -> Body:
    """`source` is taken for UTF-8: `UnicodeDecodeError` says that it is not."""
    limit = csv.field_size_limit(MAX_FIELD_CHARS)
    try:
        with io.TextIOWrapper(source.open(), "utf-8-sig", newline="") as file:
            return _read(source, file, options, report)
    finally:
        csv.field_size_limit(limit)


def _read(source: Source, file: Iterator[str], options: Options, report: Report) -> Body:
    first = _first_lines(file, options)
    declared = declared_separator(first[0]) if first else None
    if declared:
        first[0] = "\n"
    dialect = sniff(first[options.skiprows :], options.sep or declared)
    if dialect.sep not in (",", NO_SEPARATOR):
        report.note(f"separator {dialect.sep!r}")
    if dialect.sep == NO_SEPARATOR and hides_columns(first):
        report.doubt("read as one column, though its lines seem to hold several", fix="give sep=, or try pd.read_fwf")
    lines: Iterable[str] = itertools.chain(first, file)
    if dialect.sep == " ":
        lines = (line.strip(" \r\n") + "\n" for line in lines)
    records = Records(lines, dialect, usual_width(dialect.reader(first)))
    rows = iter(records)
    head = list(itertools.islice(rows, len(first) if records.width >= WIDE_FROM_COLUMNS else head_rows(options)))
    layout = find_layout(head, options, report)
    sample = [row for row in head[layout.start :] if any(map(str.strip, row))]
    layout, width = _fitted(layout, sample, report)
    regular = sample and not records.mended and all(len(row) == width for row in sample)
    far = Far(width) if WIDE_FROM_COLUMNS <= width <= MAX_COLUMNS and source.size < width * _LONG_COLUMN_BYTES else None
    if regular and source.size >= BULK_FROM_BYTES and options.nrows is None and not far:
        cells = bulk.read(source, dialect, layout.start, sample, options)
        if cells is not None:
            return Body(cells, layout.labels, dialect.sep)
    body = Body(pd.DataFrame(), layout.labels, dialect.sep, ends_mid_line=_ends_mid_line(source), far=far)
    numbered = itertools.islice(enumerate(itertools.chain(head, rows)), layout.start, None)
    if options.nrows is not None:
        used = (pair for pair in numbered if any(map(str.strip, pair[1])))
        numbered = itertools.islice(used, options.nrows + head_rows(options))
    evened = _evened(numbered, sample, width, dialect, body, report)
    body.cells = far.beside(_gathered(far.split_off(evened), NEAR_COLUMNS)) if far else _gathered(evened, width)
    if records.mended:
        text = f"unpaired quotes at {file_rows(records.mended)} were read as text"
        report.doubt(text, fix="check those rows; at the end of a file they mean that it is truncated")
    return body


def _first_lines(file: Iterator[str], options: Options) -> list[str]:
    """The lines that decide the layout. A very wide table gives only a few, since each is slow to judge."""
    lines, chars, wide = [], 0, 0
    for line in itertools.islice(file, head_rows(options)):
        lines.append(line)
        chars += len(line)
        wide += max(map(line.count, ",;\t| ")) >= WIDE_FROM_COLUMNS and len(lines) > head_rows(options) - HEAD_ROWS
        if chars > _HEAD_CHARS and wide >= _LEAST_HEAD_ROWS:
            break
    return lines


def _fitted(layout: Layout, sample: list[list[str]], report: Report) -> tuple[Layout, int]:
    """The layout, and how many fields a row should have."""
    width = usual_width(sample)
    if layout.labels is None or not sample:
        return layout, width if layout.labels is None else len(layout.labels)
    named = max(filled(layout.labels), default=-1) + 1
    usual = [row for row in sample if len(row) == width]
    if width >= named and not any(filled(row[len(layout.labels) :]) for row in usual):
        return layout, width
    row_names = len(usual) == len(sample) == len({row[0] for row in usual}) > 1 and all(row[-1] for row in usual)
    if width == len(layout.labels) + 1 and row_names:
        report.doubt(
            "the header is one name short, so the first column was taken for row names",
            fix="check the names",
            kind=Doubt.NAMES,
        )
        return Layout(["", *layout.labels], layout.start), width
    return layout, len(layout.labels)


def _evened(
    rows: Iterable[tuple[int, list[str]]],
    sample: list[list[str]],
    width: int,
    dialect: Dialect,
    body: Body,
    report: Report,
) -> Iterator[tuple[int, list[str]]]:
    """The rows that hold anything. Those of another width are mended where there is only one way, or else listed."""
    named = max(filled(body.labels), default=-1) + 1 if body.labels else width
    kinds: list[set[Kind]] = []
    rejoined = []
    for index, row in rows:
        if not "".join(row).strip():
            if len(row) > 1:
                yield index, []
            continue
        if len(row) > width:
            regular = (other for other in sample if len(other) == width)
            kinds = kinds or [set(map(kind_of, column)) for column in zip(*regular, strict=True)]
            mended = refit(row, kinds, dialect.sep)
            if mended and mended != row[:width]:
                rejoined.append(index)
            elif not mended and (filled(row[width:]) or any(Kind.EMPTY in seen for seen in kinds[-1:])):
                body.long.append(index)
            row = mended or row
        elif len(row) < min(named, width):
            body.short.append(index)
        yield index, row
    if rejoined:
        report.ragged = True
        text = f"ragged: one separator too many at {file_rows(rejoined)}, taken out where the columns then fit"
        report.doubt(text, fix="check those rows")


def _gathered(rows: Iterator[tuple[int, list[str]]], width: int) -> pd.DataFrame:
    """Rows go to Arrow in batches: as Python strings a large file would take ten times its size."""
    index: list[int] = []
    columns: list[list[pa.Array]] = [[] for _ in range(width)]
    while batch := list(itertools.islice(rows, max(1, _BATCH_CELLS // max(1, len(columns))))):
        numbers, fields = zip(*batch, strict=True)
        if max(width, *map(len, fields)) > MAX_COLUMNS:
            raise TableError(f"A row has more than {MAX_COLUMNS} fields. If its line ends were lost, export it again.")
        found = list(itertools.zip_longest(*fields))
        columns += [[pa.nulls(len(index), pa.large_string())] for _ in found[len(columns) :]]
        for chunks, cells in itertools.zip_longest(columns, found, fillvalue=[None] * len(batch)):
            chunks.append(pa.array([cell or None for cell in cells], pa.large_string()))
        index += numbers
    texts = (pd.array(pa.chunked_array(chunks, pa.large_string()), dtype="str") for chunks in columns)
    return pd.DataFrame(dict(enumerate(texts)), index=pd.Index(index, dtype="int64"), copy=False)


def _ends_mid_line(source: Source) -> bool:
    with source.open() as file:
        file.seek(max(0, source.size - 1))
        return file.read() not in (b"\n", b"\r")
