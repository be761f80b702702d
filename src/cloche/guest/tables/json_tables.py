"""Reads JSON and JSON Lines into a body, whether they hold records, rows or columns, bare or inside a wrapper."""

import json
import re
from collections.abc import Iterator
from typing import Any

import pandas as pd

from .layout import find_layout, head_rows
from .options import Options
from .report import Doubt, Report, TableError, listed
from .rows import Body
from .workbooks import grid_of, position_of

MAX_DEPTH = 6
_STRING = r'("[^"\\]*(?:\\.[^"\\]*)*")'
_COMMENT = re.compile(_STRING + r"|//[^\r\n]*|/\*.*?\*/|```\w*", re.DOTALL)
_TRAILING_COMMA = re.compile(_STRING + r"|,(?=\s*[\]}])")
_START = re.compile(r'\s*(?:(?:```\w*|//[^\r\n]*)\s+)*(?:\{\s*["}]|\[\s*(?:[\[{"\]]|//|-?[\d.]+\s*[,\]]\s*[-\d]))')
_BETWEEN = re.compile(r"[\s,\x1e]*")


def looks_like_json(start: str) -> bool:
    return bool(_START.match(start.lstrip("\ufeff")))


def read_json(text: str, name: str, options: Options, report: Report) -> Body:
    document = _parsed(text, name, report)
    tables = dict(_tables_in(document, "", 0))
    if tables and not _is_table(document):
        paths = list(tables)
        path = max(paths, key=lambda path: (not _holds_lists(tables[path]), len(tables[path])))
        if options.sheet is not None:
            path = paths[position_of(options.sheet, paths, name)]
        if others := [repr(other) for other in paths if other != path]:
            report.doubt(
                f"read the records under {path!r}, not {listed(others)}", fix="sheet= picks another", kind=Doubt.SHEETS
            )
        else:
            report.note(f"read the records under {path!r}")
        document = tables[path]
    return _body(document, options, report)


def _parsed(text: str, name: str, report: Report) -> Any:
    try:
        try:
            values = list(_values(text))
        except json.JSONDecodeError:
            text = _TRAILING_COMMA.sub(r"\1", _COMMENT.sub(r"\1", text))
            values = list(_values(text))
            report.note("ignored comments or trailing commas")
    except json.JSONDecodeError as error:
        if error.msg.startswith("Unterminated") or not re.search(r"[,\]}]", text[error.pos :]):
            raise TableError(f"{name} is truncated: its JSON stops at line {error.lineno}. Export it again.") from None
        raise TableError(
            f"{name} is not valid JSON: {error.msg} at line {error.lineno}, column {error.colno}."
        ) from None
    except RecursionError:
        raise TableError(f"{name} is nested too deeply to be a table.") from None
    one_record = name.lower().endswith((".jsonl", ".ndjson")) and values and isinstance(values[0], dict)
    return values[0] if len(values) == 1 and not one_record else values


def _values(text: str) -> Iterator[Any]:
    decoder, at = json.JSONDecoder(strict=False), 0
    while (gap := _BETWEEN.match(text, at)) and gap.end() < len(text):
        value, at = decoder.raw_decode(text, gap.end())
        yield value


def _holds_lists(table: Any) -> bool:
    """Rows whose cells are lists are more often coordinates than the rows that are wanted."""
    rows = table[0] if isinstance(table, list) else None
    return isinstance(rows, list) and any(isinstance(cell, list) for cell in rows)


def _is_table(value: Any) -> bool:
    return isinstance(value, list) or (isinstance(value, dict) and (_is_split(value) or _is_columns(value)))


def _is_split(value: dict[str, Any]) -> bool:
    names, rows = value.get("columns"), value.get("data", value.get("rows"))
    return isinstance(names, list) and isinstance(rows, list) and all(isinstance(row, list) for row in rows)


def _is_columns(value: dict[str, Any]) -> bool:
    columns = list(value.values())
    flat = all(
        isinstance(column, list) and not any(isinstance(cell, dict | list) for cell in column) for column in columns
    )
    return bool(columns) and flat and len(set(map(len, columns))) == 1


def _tables_in(value: Any, path: str, depth: int) -> Iterator[tuple[str, Any]]:
    if path and _is_table(value) and value and (isinstance(value, dict) or isinstance(value[0], dict | list)):
        yield path, value
    elif isinstance(value, dict) and depth < MAX_DEPTH:
        for key, inner in value.items():
            yield from _tables_in(inner, f"{path}.{key}" if path else key, depth + 1)


def _body(table: Any, options: Options, report: Report) -> Body:
    if isinstance(table, dict):
        if _is_split(table):
            return _split_body(table)
        table = _records(table, report)
    if not isinstance(table, list):
        table = [table]
    if table and all(isinstance(row, list) for row in table):
        layout = find_layout(table[: head_rows(options)], options, report)
        return Body(grid_of(table, layout.start), layout.labels, has_footer=False)
    records = [
        dict(_flat(row, "", 0)) if isinstance(row, dict) else {} if row is None else {"value": row} for row in table
    ]
    names = list(dict.fromkeys(name for record in records for name in record))
    columns = (pd.Series([record.get(name) for record in records], dtype=object) for name in names)
    return Body(pd.DataFrame(dict(enumerate(columns))), names, has_footer=False)


def _split_body(table: dict[str, Any]) -> Body:
    """Names and rows under separate keys. pandas adds an index, which is kept unless it only counts the rows."""
    names, rows = [str(name) for name in table["columns"]], table["data" if "data" in table else "rows"]
    index = table.get("index")
    if isinstance(index, list) and len(index) == len(rows) and index != list(range(len(rows))):
        names.insert(0, "_index" if "index" in names else "index")
        rows = [[key, *row] for key, row in zip(index, rows, strict=True)]
    return Body(grid_of(rows, 0), names, has_footer=False)


def _records(table: dict[str, Any], report: Report) -> list[dict[str, Any]]:
    if _is_columns(table):
        return [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]
    if not table or not all(isinstance(inner, dict) for inner in table.values()):
        return [table]
    keys = list(dict.fromkeys(key for inner in table.values() for key in inner))
    numbered = keys == [str(number) for number in range(len(keys))]
    if not numbered and (not all(map(str.isdecimal, keys)) or all(map(str.isdecimal, table))):
        report.note("one row for each key, which is in the column 'key'")
        return [{"key" if "key" not in keys else "_key": key, **inner} for key, inner in table.items()]
    # As pandas writes a frame by default: {column: {row: value}}.
    return [
        ({} if numbered else {"index": key}) | {name: inner.get(key) for name, inner in table.items()} for key in keys
    ]


def _flat(record: dict[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict) and value and depth < MAX_DEPTH and f"{key}.{next(iter(value))}" not in record:
            yield from _flat(value, f"{prefix}{key}.", depth + 1)
        else:
            yield prefix + key, None if value == "" else value
