"""Reads one sheet of an XLSX, XLS or ODS workbook into a body."""

import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any
from xml.etree.ElementTree import ParseError

import pandas as pd

from . import hidden
from .cells import Row, filled
from .layout import Merge, find_layout, head_rows
from .options import Options
from .report import Doubt, Report, TableError, counted, listed
from .rows import Body
from .source import OLE, Source, damaged, encrypted
from .superscripts import restore_in_xlsx
from .xlsx_parts import needs_calculating, sheet_parts, without_result

_FRONT_MATTER = re.compile(
    r"[\W\d_]*(meta[ _-]?data|(table[ _]of[ _])?contents?|toc|cover([ _]?(sheet|page))?|title|read[ _]?me|notes?|about|"
    r"info(rmation)?|intro(duction)?|instructions|guidance|definitions|legend|(data[ _])?dictionary|disclaimer|"
    r"inhalt(sverzeichnis)?|deckblatt|titel(seite|blatt)?|hinweise|impressum|"
    r"sommaire|lisez[ -]?moi|[ií]ndice|目次|目录)[\W_]*",
    re.IGNORECASE,
)
# An XLS stream's first record, perhaps a write protection, then the record that says how the rest is encrypted.
_FILEPASS = re.compile(rb"\x09\x08\x10\0\0\x06\x05\0.{12}(?:\x86\0\0\0)?\x2f\0", re.DOTALL)
_ODS_WITHOUT_RESULT = re.compile(rb"<table:table-cell(?![^<>]*:(?:\w+-)?value=)(?![^<>]*value-type=)[^<>]*:formula=")
_ZERO_PADDED = re.compile(rb'formatCode="0{2,}"')


@contextmanager
def opened(source: Source) -> Iterator[Any]:
    import python_calamine as calamine

    try:
        with source.open() as file, calamine.CalamineWorkbook.from_filelike(file) as book:
            yield book
    except calamine.PasswordError:
        raise encrypted(source.name) from None
    except calamine.CalamineError:
        raise _unreadable(source) from None
    except BaseException as error:
        # A panic in calamine's Rust is not an `Exception`, and its class cannot be imported.
        if type(error).__name__ == "PanicException":
            raise _unreadable(source) from None
        raise


def _unreadable(source: Source) -> TableError:
    content = source.read() if source.read(4) == OLE else b""
    if "EncryptedPackage".encode("utf-16-le") in content or _FILEPASS.search(content):
        return encrypted(source.name)
    if "WordDocument".encode("utf-16-le") in content:
        return TableError(f"{source.name} is not a table: it is an old Word document.")
    return damaged(source.name)


def sheet_names(book: Any) -> list[str]:
    """Worksheets, without chart sheets."""
    import python_calamine as calamine

    return [sheet.name for sheet in book.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet]


def data_sheets_first(book: Any) -> list[str]:
    """Worksheets in their order, then those named like a cover or notes, then hidden ones."""
    import python_calamine as calamine

    hidden = {sheet.name for sheet in book.sheets_metadata if sheet.visible != calamine.SheetVisibleEnum.Visible}
    return sorted(sheet_names(book), key=lambda name: (name in hidden, bool(_FRONT_MATTER.fullmatch(name))))


def with_results(source: Source, report: Report) -> Source:
    """A copy in memory with its formulas calculated, if they were saved without results."""
    try:
        with source.open() as file, zipfile.ZipFile(file) as archive:
            # calcChain.xml is written only by programs that calculate, so a file that has it has its results.
            if "xl/calcChain.xml" in archive.namelist() or not needs_calculating(archive):
                return source
    except (zipfile.BadZipFile, zlib.error, EOFError):
        return source
    from .calculating import calculated

    result = calculated(source.read(), source.name)
    if count := result.formulas - len(result.unsolved):
        report.note(f"calculated {counted(count, 'formula')} saved without a result")
    if result.unsolved:
        report.note(f"could not calculate {counted(len(result.unsolved), 'formula')}: {result.why.rstrip('.')}")
    return replace(source, content=result.content, is_calculated=True)


def read_sheet(source: Source, options: Options, report: Report) -> Body:
    source = source if source.is_calculated else with_results(source, report)
    with opened(source) as book:
        sheet = _chosen(book, source.name, options.sheet, report)
        # From A1, so that rows are numbered as the user sees them.
        rows = sheet.to_python(skip_empty_area=False) if sheet.height else []
        merges = sheet.merged_cell_ranges or []
    if source.read(2) == b"PK":
        (unseen, columns), padded = _look_behind_values(source, sheet.name, rows, report)
    else:
        (unseen, columns), padded = hidden.in_xls(source.read(), sheet.name), False
    layout = find_layout(rows[: head_rows(options) + (sheet.start or (0, 0))[0]], options, report, merges)
    if padded:
        _pad_with_zeros(source, sheet.name, rows, layout.start)
    if names := [label for at, label in enumerate(layout.labels or []) if label and at in columns]:
        report.note(f"{listed(names)}: hidden in the sheet")
    fill_merged(rows, merges, layout.start, report)
    return Body(grid_of(rows, layout.start), layout.labels, hidden=unseen)


def grid_of(rows: Sequence[Row], start: int) -> pd.DataFrame:
    kept = {
        index: [None if isinstance(cell, str) and not cell.strip() else cell for cell in row]
        for index, row in enumerate(rows[start:], start)
        if any(cell != "" for cell in row)
    }
    width = max(map(len, kept.values()), default=0)
    for cells in kept.values():
        cells += [None] * (width - len(cells))
    return pd.DataFrame(list(kept.values()), index=pd.Index(list(kept), dtype="int64"), dtype=object)


def _chosen(book: Any, file_name: str, wanted: str | int | None, report: Report) -> Any:
    names = sheet_names(book)
    if wanted is not None:
        return book.get_sheet_by_name(names[position_of(wanted, names, file_name)])
    best = None
    for name in data_sheets_first(book):
        sheet = book.get_sheet_by_name(name)
        if sheet.height and sum(len(filled(row)) > 1 for row in sheet.to_python(nrows=100)) > 1:
            best = sheet
            break
        if best is None or sheet.height * sheet.width > best.height * best.width:
            best = sheet
    if best is None:
        raise TableError(f"{file_name} has no worksheets.")
    doubt_other_sheets(best.name, names, report)
    return best


def doubt_other_sheets(chosen: str, names: Sequence[str], report: Report) -> None:
    if others := [repr(name) for name in names if name != chosen]:
        report.doubt(f"read sheet {chosen!r}, not {listed(others, 10)}", fix="sheet= picks another", kind=Doubt.SHEETS)


def position_of(wanted: str | int, names: Sequence[str], file_name: str) -> int:
    for position, name in enumerate(names):
        if wanted in (name, position):
            return position
    for position, name in enumerate(names):
        if str(wanted).strip().casefold() == name.strip().casefold():
            return position
    raise TableError(f"{file_name} has no sheet {wanted!r}. It has {listed([repr(name) for name in names], 30)}.")


def fill_merged(rows: list[list[Any]], merges: Sequence[Merge], start: int, report: Report) -> None:
    """A label merged down several rows belongs to each. A number is not repeated, or sums would count it again."""
    count = 0
    for (top, column), (bottom, _) in merges:
        if start <= top < min(bottom, len(rows)) and column < len(rows[top]):
            if type(label := rows[top][column]) in (int, float):
                continue
            count += 1
            for row in filter(filled, rows[top + 1 : bottom + 1]):
                row += [""] * (column + 1 - len(row))
                row[column] = label
    if count:
        report.note(f"{counted(count, 'merged label')} repeated on each row")


def _look_behind_values(
    source: Source, sheet: str, rows: list[list[Any]], report: Report
) -> tuple[hidden.Hidden, bool]:
    """calamine gives errors and uncalculated formulas as blanks, 123¹ as 1231, and 01067 shown by a format as 1067.

    Returns what is hidden, and whether any format pads with zeros.
    """
    with source.open() as file, zipfile.ZipFile(file) as archive:
        members = set(archive.namelist())
        if "content.xml" in members:
            _doubt_formulas(len(_ODS_WITHOUT_RESULT.findall(archive.read("content.xml"))), report)
            return hidden.in_ods(archive, sheet), False
        if part := sheet_parts(archive, "bin").get(sheet):
            return hidden.in_xlsb(archive.read(part)), False
        padded = "xl/styles.xml" in members and _ZERO_PADDED.search(archive.read("xl/styles.xml"))
        xml = archive.read(part) if (part := sheet_parts(archive).get(sheet)) else b""
        strings = archive.read("xl/sharedStrings.xml") if "xl/sharedStrings.xml" in members else b""
    try:
        restore_in_xlsx(rows, xml, strings)
    except ParseError:  # calamine reads some XML that is not well formed
        said = "raised digits, such as footnote marks, may have joined the numbers beside them"
        report.doubt(said, fix="save the workbook again in a spreadsheet program", kind=Doubt.VALUES)
    if errors := xml.count(b' t="e"'):
        report.note(f"{counted(errors, 'error cell')} such as #DIV/0! read as missing")
    _doubt_formulas(without_result(xml), report)
    return hidden.in_xlsx(xml), bool(padded)


def _doubt_formulas(count: int, report: Report) -> None:
    if count:
        text = f"{counted(count, 'formula')} saved without a result read as missing"
        report.doubt(text, fix="openpyxl.load_workbook(path) shows the formulas")


def _pad_with_zeros(source: Source, sheet: str, rows: list[list[Any]], start: int) -> None:
    import openpyxl

    with source.open() as file:
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        for cells in book[sheet].iter_rows(min_row=start + 1, max_row=len(rows)):
            for cell in cells:
                if type(cell.value) is int and cell.value >= 0 and re.fullmatch("0{2,}", cell.number_format):
                    rows[cell.row - 1][cell.column - 1] = str(cell.value).zfill(len(cell.number_format))
