"""Profiles tables: what `read_table` makes of them, column by column."""

import contextlib
import zipfile
from typing import Any

import pandas as pd

from cloche.guest.tables.cells import text_of
from cloche.guest.tables.options import Options
from cloche.guest.tables.reading import load
from cloche.guest.tables.report import Report, TableError, phrases
from cloche.guest.tables.source import TABLE_SUFFIXES, Format, Source, identify
from cloche.guest.tables.workbooks import data_sheets_first, opened

MAX_TABLES = 6
MAX_COLUMNS = 60
MAX_ROWS = 50
MAX_REMARKS = 8
MAX_CELL_CHARS = 40
MAX_LISTED_VALUES = 8
# Beyond this only the first rows are read, and the profile says so.
MAX_WHOLE_BYTES = 64 << 20
FIRST_ROWS = 5000
_MAX_MEMBER_BYTES = 8 << 20
_TYPES = {"i": "int", "u": "int", "f": "float", "b": "bool", "M": "datetime", "m": "timedelta"}


def tables(source: Source, rows: int) -> dict[str, Any]:
    unpacked, found = identify(source, Report())
    if found is not Format.WORKBOOK:
        return {"kind": "table", "tables": [_table(unpacked, None, rows)]}
    with opened(unpacked) as book:
        names = data_sheets_first(book)
    if len(names) == 1:
        return {"kind": "table", "tables": [_table(unpacked, None, rows)]}
    described = []
    for name in names[:MAX_TABLES]:
        with contextlib.suppress(TableError):  # an empty sheet, which the outline still names
            described.append(_table(unpacked, name, rows) | {"sheet": name})
    described.sort(key=lambda table: len(table["columns"]) < 2)
    return {"kind": "table", "summary": f"{len(names)} sheets", "outline": at_most(40, names), "tables": described}


def at_most(count: int, lines: list[str]) -> list[str]:
    return lines if len(lines) <= count else [*lines[: count - 1], f"and {len(lines) - count + 1} more"]


def members(archive: zipfile.ZipFile, listed: list[zipfile.ZipInfo], rows: int) -> list[dict[str, Any]]:
    small = [member for member in listed if member.file_size <= _MAX_MEMBER_BYTES and not member.flag_bits & 1]
    described = []
    for member in [member for member in small if member.filename.lower().endswith(TABLE_SUFFIXES)][:3]:
        source = Source(member.filename, archive.read(member))
        with contextlib.suppress(TableError):
            if source.suffix != ".txt" or is_table(source):
                described.append(_table(source, None, rows) | {"member": member.filename})
    return described


def is_table(source: Source) -> bool:
    """For a file whose name does not say. Prose splits into ragged rows, or into none."""
    try:
        frame, report = load(source, Options(nrows=100))
    except TableError:
        return False
    if len(frame) < 1 or len(frame.columns) < 2 or report.ragged:
        return False
    return any(dtype.kind != "O" for dtype in frame.dtypes) or all(len(str(name).split()) < 4 for name in frame)


def _table(source: Source, sheet: str | None, rows: int) -> dict[str, Any]:
    whole = source.size <= MAX_WHOLE_BYTES
    frame, report = load(source, Options(sheet=sheet, nrows=None if whole else FIRST_ROWS))
    shown = frame.iloc[:, :MAX_COLUMNS]
    first = shown.head(min(rows, MAX_ROWS)).to_numpy(object)
    return {
        "rows": len(frame),
        "whole": whole,
        "column_count": len(frame.columns),
        "columns": [_column(name, values, rows > 0) for name, values in shown.items()],
        "notes": at_most(MAX_REMARKS, phrases(report.notes, examples=False)),
        "doubts": at_most(MAX_REMARKS, phrases(report.doubts, examples=rows > 0)),
        "sample": [[_shown(cell) for cell in row] for row in first],
    }


def _column(name: object, values: pd.Series, with_values: bool) -> dict[str, Any]:
    kind = "str" if values.dtype == "str" else _TYPES.get(values.dtype.kind, str(values.dtype))
    distinct = values.dropna().unique() if with_values and kind == "str" else []
    few = len(distinct) <= MAX_LISTED_VALUES and len(distinct) < values.count()
    return {
        "name": name if isinstance(name, int) else str(name)[:200],
        "type": kind,
        "missing": int(values.isna().sum()),
        "values": [_shown(value) for value in distinct] if few else [],
    }


def _shown(cell: object) -> str:
    if cell is pd.NaT or cell is pd.NA:
        return ""
    text = str(cell) if pd.api.types.is_list_like(cell) else text_of(cell)
    text = " ".join((text.removesuffix(" 00:00:00") if isinstance(cell, pd.Timestamp) else text).split())
    # Never inside a number: a profile counts as evidence.
    return text if len(text) <= MAX_CELL_CHARS else text[:MAX_CELL_CHARS].rstrip("0123456789.,") + "…"
