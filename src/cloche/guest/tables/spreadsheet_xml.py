"""Reads Excel 2003's XML format, which many business systems export under the name `.xls`."""

import contextlib
import datetime
import re
from typing import Any

from .layout import Merge, find_layout, head_rows
from .options import Options
from .report import Report, TableError
from .rows import Body
from .source import damaged
from .superscripts import text_in
from .workbooks import doubt_other_sheets, fill_merged, grid_of, position_of

_NAMESPACE = "urn:schemas-microsoft-com:office:spreadsheet"
_MAX_COLUMNS, _MAX_ROWS = 16_384, 1_048_576
# CDATA and comments are matched whole, to be left as they are.
_AMPERSAND = re.compile(r"(<!\[CDATA\[.*?(?:]]>|\Z)|<!--.*?(?:-->|\Z))|&(?!#?\w+;)", re.DOTALL)


def is_spreadsheet_xml(text: str) -> bool:
    return _NAMESPACE in text[:4096] and "Workbook" in text[:4096] and "<html" not in text[:4096].lower()


def read_spreadsheet_xml(text: str, name: str, options: Options, report: Report) -> Body:
    from lxml import etree

    if not text.rstrip("\0\x1a \r\n\t").endswith(("Workbook>", "-->")):
        raise damaged(name)
    # Exporters write a bare ampersand, and Excel opens that.
    content = _AMPERSAND.sub(lambda found: found[1] or "&amp;", text.lstrip("\ufeff \r\n\t")).encode()
    book = etree.fromstring(content, etree.XMLParser(encoding="utf-8", recover=True, resolve_entities=False))
    if book is None or not (sheets := book.findall("{*}Worksheet")):
        raise TableError(f"{name} has no worksheets.")
    names = [_attribute(sheet, "Name") for sheet in sheets]
    position = next((at for at, sheet in enumerate(sheets) if len(sheet.findall("{*}Table/{*}Row")) > 1), 0)
    if options.sheet is not None:
        position = position_of(options.sheet, names, name)
    else:
        doubt_other_sheets(names[position], names, report)
    report.note("Excel 2003 XML")
    rows, merges, hidden = _cells(sheets[position])
    layout = find_layout(rows[: head_rows(options)], options, report, merges)
    fill_merged(rows, merges, layout.start, report)
    return Body(grid_of(rows, layout.start), layout.labels, hidden=hidden)


def _cells(sheet: Any) -> tuple[list[list[Any]], list[Merge], set[int]]:
    """Empty rows and cells are left out of the XML. The one after them has an `Index`, counted from 1."""
    rows: list[list[Any]] = []
    merges: list[Merge] = []
    hidden = set()
    for element in sheet.iterfind("{*}Table/{*}Row"):
        rows += [[] for _ in range(min(_number(element, "Index"), _MAX_ROWS) - 1 - len(rows))]
        row: list[Any] = []
        for cell in element.iterfind("{*}Cell"):
            row += [""] * (min(_number(cell, "Index"), _MAX_COLUMNS) - 1 - len(row))
            across, down = min(_number(cell, "MergeAcross"), _MAX_COLUMNS), _number(cell, "MergeDown")
            if across or down:
                merges.append(((len(rows), len(row)), (len(rows) + down, len(row) + across)))
            row += [_value(cell.find("{*}Data"))] + [""] * across
        if _number(element, "Hidden"):
            hidden.add(len(rows))
        rows.append(row)
    width = max(map(len, rows), default=0)
    return [row + [""] * (width - len(row)) if row else row for row in rows], merges, hidden


def _value(data: Any) -> object:
    text = "" if data is None else text_in(data)
    with contextlib.suppress(ValueError):
        match _attribute(data, "Type") if text else "":
            case "Number":
                return float(text) if len(text) < 16 or not text.isdecimal() else text
            case "DateTime":
                moment = datetime.datetime.fromisoformat(text)
                return moment.time() if moment.year < 1900 else moment
            case "Boolean":
                return text == "1"
    return text


def _attribute(element: Any, name: str) -> str:
    return str(element.get(f"{{{_NAMESPACE}}}{name}") or element.get(name) or "")


def _number(element: Any, name: str) -> int:
    return int(text) if (text := _attribute(element, name)).isdecimal() else 0
