"""Finds text that went into a workbook as a live formula. The look is bounded and by pattern; nothing is parsed."""

import re
import zipfile
import zlib
from typing import BinaryIO

_MAX_SHEETS = 100
_CELL_FORMULA = re.compile(rb"<f(?: [^<>/]{0,200})?>([^<]{1,8192})</f>")
# pandas writes the text "=1+1" as a live formula, so a workbook does not say which formulas were meant. One that was
# meant works on the sheet's cells and stays inside the workbook.
_REFERENCE = re.compile(rb"\b[A-Z]{1,3}\$?\d|\b[A-Z]{1,3}:\$?[A-Z]{1,3}\b|\w\[|\b(?:TODAY|NOW)\(")
_REACHES_OUT = re.compile(
    rb"\b(?:HYPERLINK|WEBSERVICE|IMAGE|IMPORT[A-Z]{3,5}|DDE|RTD|CALL|EXEC|REGISTER)\s{0,9}\(|\w\|\s{0,9}['&/]|://", re.I
)


def has_stray_formulas(content: BinaryIO, max_bytes: int) -> bool:
    """For an XLSX file that the quarantine accepted. At most `max_bytes` of its sheets are inflated."""
    left = max_bytes
    try:
        with zipfile.ZipFile(content) as book:
            for member in [name for name in book.namelist() if name.startswith("xl/worksheets/")][:_MAX_SHEETS]:
                with book.open(member) as sheet:
                    xml = sheet.read(left)
                left -= len(xml)
                formulas = (match[1] for match in _CELL_FORMULA.finditer(xml))
                if any(_REACHES_OUT.search(formula) or not _REFERENCE.search(formula) for formula in formulas):
                    return True
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError):
        return False
    return False
