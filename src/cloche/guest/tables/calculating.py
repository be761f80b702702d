"""`recalculate`: stores the result of each formula in a workbook, and changes nothing else in it.

formualizer calculates. What it cannot do goes to LibreOffice, where there is one. Failing that, such a formula and all
that depend on it are left with no result, since a wrong one would be believed. Both run in a process of their own,
because they start threads and may crash.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import zipfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .formula_checks import beyond_the_engine, functions_in, with_prefixes
from .packages import needed
from .report import TableError, counted, listed
from .source import OLE, damaged, locate
from .xlsx_parts import CONTENT_TYPES, Package, Result, Results

_PLAIN_TYPE = b"application/vnd.openxmlformats-officedocument.spreadsheetml.sheet.main+xml"
_OTHER_TYPES = (
    b"application/vnd.ms-excel.sheet.macroEnabled.main+xml",
    b"application/vnd.ms-excel.template.macroEnabled.main+xml",
    b"application/vnd.openxmlformats-officedocument.spreadsheetml.template.main+xml",
)
_UNKNOWN = Result(b"e", b"#NAME?")


class _Refused(Exception):
    """The engine calculated nothing, for this reason."""


@dataclass(frozen=True)
class Calculated:
    """`why` says what formualizer could not do, if anything."""

    content: bytes
    formulas: int
    errors: list[str] = field(default_factory=list)
    unsolved: list[str] = field(default_factory=list)
    why: str = ""

    def problems(self) -> str:
        said = [f"{counted(len(self.errors), 'formula')} with an error: {listed(self.errors)}."] * bool(self.errors)
        if self.unsolved:
            said.append(f"{counted(len(self.unsolved), 'formula')} left with no result: {listed(self.unsolved)}.")
        return " ".join(said + [f"{self.why.rstrip('.')}."] * bool(said and self.why))


def recalculate(path: Any, output: Any = None) -> None:
    """Calculate every formula of an XLSX or XLSM workbook, and store the results in it, or in `output`.

    Call it after saving, to read the results in the same cell. One printed line names the formulas that give an error,
    and those that could not be calculated.
    """
    if not isinstance(path, str | os.PathLike):
        raise TypeError("recalculate takes the path of a saved workbook: book.save(path); recalculate(path).")
    source = locate(path)
    result = calculated(source.read(), source.name)
    write(Path(output or path).expanduser(), result.content)
    done = f"{counted(result.formulas - len(result.unsolved), 'formula')} calculated"
    print(f"recalculate {source.name}: {done}. {result.problems()}".rstrip())


def write(path: Path, content: bytes) -> None:
    """The workbook is whole at every moment, even if the disk fills."""
    path = path.resolve()
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as folder:
        (new := Path(folder, "new")).write_bytes(content)
        new.replace(path)


def calculated(content: bytes, name: str, timeout_s: float | None = None) -> Calculated:
    book = _opened(content, name).with_formulas(with_prefixes)
    if not (formulas := list(book.formulas())):
        return Calculated(content, 0)
    hard = beyond_the_engine(formulas, book.defined_names())
    try:
        done, unknown = _by_engine(_replacing(book, hard, "NOT.CALCULATED()"), timeout_s)
        for each in formulas if unknown else ():
            if called := {name.upper() for name in functions_in(each.text)} & unknown:
                hard[each.text] = f"the unknown function {min(called)}"
        why = next((f"{each.sheet}!{each.cell} uses {hard[each.text]}" for each in formulas if each.text in hard), "")
        if hard:
            done = book.with_results(_by_office(book, timeout_s) or _of_the_rest(book, done, hard, timeout_s))
    except _Refused as refusal:
        done, why = book.with_results(_by_office(book, timeout_s) or {}), str(refusal)
    results = done.results()
    found = [(f"{each.sheet}!{each.cell}", results.get((each.sheet, each.cell))) for each in formulas]
    errors = [f"{place} {result.value.decode()}" for place, result in found if result and result.type == b"e"]
    return Calculated(done.packed(), len(formulas), errors, [place for place, result in found if not result], why)


def _opened(content: bytes, name: str) -> Package:
    try:
        book = Package.read(content) if content.startswith(b"PK") else None
    except (zipfile.BadZipFile, zlib.error, EOFError):
        raise damaged(name) from None
    if book is None or not book.sheets or CONTENT_TYPES not in book.parts:
        what = "is an old or an encrypted Office file" if content.startswith(OLE) else "is not an XLSX or XLSM workbook"
        raise TableError(f"{name} {what}, so it cannot be calculated. Save it as XLSX first.")
    return book


def _replacing(book: Package, formulas: dict[str, str], stand_in: str) -> Package:
    return book.with_formulas(lambda text: stand_in if text in formulas else text) if formulas else book


def _of_the_rest(book: Package, first: Package, hard: dict[str, str], timeout_s: float | None) -> Results:
    """A result depends on the hard formulas if it changes when they give a number in place of an error."""
    second = _by_engine(_replacing(book, hard, "987654.321"), timeout_s)[0].results()
    return {place: result for place, result in first.results().items() if second.get(place) == result != _UNKNOWN}


def _by_engine(book: Package, timeout_s: float | None) -> tuple[Package, set[str]]:
    """The workbook with its results, and the functions that the engine does not know."""
    try:
        needed("formualizer", "Calculating")
    except ModuleNotFoundError as error:
        raise _Refused(error) from None
    disguises = _disguises(book)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "book.xlsx")
        path.write_bytes(book.with_replacements(disguises).packed())
        said = _run([sys.executable, "-P", "-m", "formualizer", "recalc", "--json", str(path)], timeout_s)
        if not said.startswith("{"):
            raise _Refused("The formula engine crashed, perhaps for lack of memory")
        if refusal := (report := json.loads(said))["refusal"]:
            cause = "a circular reference" if "#CIRC" in refusal["context"] else " in ".join(refusal.values())
            raise _Refused(f"The formula engine cannot handle this: {cause}")
        if report["status"] == "error":
            raise _Refused(report["message"].removeprefix(f"{path}: "))
        done = Package.read(path.read_bytes())
    unknown = {function["name"].upper().split("_XLFN.")[-1] for function in report["unknown_functions"]}
    return Package(
        done.with_replacements([(part, new, old) for part, old, new in disguises]).parts, book.sheets
    ), unknown


def _disguises(book: Package) -> list[tuple[str, bytes, bytes]]:
    """formualizer takes only plain workbooks. Both engines lose a sheet that is named Sheet1 in another case."""
    types = [(CONTENT_TYPES, kind, _PLAIN_TYPE) for kind in _OTHER_TYPES if kind in book.parts[CONTENT_TYPES]]
    names = [name.encode() for name in book.sheets if name.lower() == "sheet1"]
    return types + [("xl/workbook.xml", b' name="%b"' % name, b' name="Sheet1"') for name in names]


def _by_office(book: Package, timeout_s: float | None) -> Results | None:
    """Only its results are taken, because LibreOffice rewrites all of a file. None unless it knew every function."""
    if not (program := shutil.which("soffice")):
        return None
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "book.xlsx")).write_bytes(
            book.with_results({}).with_replacements(_disguises(book)).packed()
        )
        try:
            _run([program, "--headless", "--convert-to", "xlsx", "--outdir", f"{folder}/out", str(path)], timeout_s)
            done = Package.read(Path(folder, "out", path.name).read_bytes())
        except (_Refused, FileNotFoundError):
            return None
    # It writes a function that it does not know in small letters.
    if any(name != name.upper() for formula in done.formulas() for name in functions_in(formula.text)):
        return None
    own = {name.lower(): name for name in book.sheets}
    known = ((sheet, cell, result) for (sheet, cell), result in done.results().items() if result != _UNKNOWN)
    return {(own.get(sheet.lower(), sheet), cell): result for sheet, cell, result in known}


def _run(command: list[str], timeout_s: float | None) -> str:
    """What the command printed. It gets its own process group, so that a timeout ends its children too."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, process_group=0) as process:
        try:
            return process.communicate(timeout=timeout_s)[0].decode(errors="replace")
        except subprocess.TimeoutExpired:
            raise _Refused(
                f"Calculating took over {timeout_s:g} s. recalculate(path) takes the time it needs"
            ) from None
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
