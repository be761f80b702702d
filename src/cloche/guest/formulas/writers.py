"""Has openpyxl and XlsxWriter, and so pandas and polars, write uploaded text as text."""

import ast
import functools
import linecache
import sys
import weakref
from types import FrameType
from typing import Any

from cloche.guest.formulas import uploads
from cloche.guest.libraries.import_hooks import Adapter

_WRITERS = ("openpyxl.", "xlsxwriter.", __name__)
_told: weakref.WeakSet[Any] = weakref.WeakSet()


def _adapt_openpyxl(module: Any) -> None:
    plain = module.Cell.value

    def set_value(cell: Any, value: Any) -> None:
        plain.fset(cell, value)
        if cell.data_type == "f" and isinstance(value, str) and _stays_text(value, cell.parent):
            cell.data_type = "s"

    module.Cell.value = plain.setter(set_value)


def _adapt_xlsxwriter(module: Any) -> None:
    start = module.Worksheet.__init__

    @functools.wraps(start)
    def with_handlers(sheet: Any) -> None:
        start(sheet)
        for kind in (str, getattr(sys.modules.get("numpy"), "str_", str)):
            sheet.add_write_handler(kind, _write_text)

    module.Worksheet.__init__ = with_handlers


def _write_text(sheet: Any, row: int, column: int, text: str, style: Any = None, *_: object) -> Any:
    """None leaves the string to XlsxWriter."""
    if sheet.strings_to_formulas and text.startswith(("=", "{=")) and _stays_text(text.removeprefix("{"), sheet):
        return sheet.write_string(row, column, text, style)
    return None


def _adapt_pandas(module: Any) -> None:
    start = module.ExcelWriter.__init__

    @functools.wraps(start)
    def after_reading(writer: Any, path: Any, *arguments: Any, **options: Any) -> None:
        uploads.catch_up(path)  # pandas empties the file before it writes a cell, and the file may be an upload
        start(writer, path, *arguments, **options)

    module.ExcelWriter.__init__ = after_reading


ADAPTERS: dict[str, Adapter] = {
    "openpyxl.cell.cell": _adapt_openpyxl,
    "pandas.io.excel": _adapt_pandas,
    "xlsxwriter.worksheet": _adapt_xlsxwriter,
}


def _stays_text(text: str, sheet: Any) -> bool:
    if not uploads.may_hold(text) or _is_spelled_out(text):
        return False
    if sheet is not None and sheet not in _told:
        _told.add(sheet)
        print(
            'Strings that start with "=" and may come from an upload were written as text. If one is meant as a '
            "formula, use sheet.write_formula(...) in XlsxWriter, or set cell.data_type = 'f' in openpyxl.",
            file=sys.stderr,
        )
    return True


def _is_spelled_out(text: str) -> bool:
    """Whether the code that called the writer made this string itself, though an upload has the same text."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").startswith(_WRITERS):
        frame = frame.f_back
    if frame is None:
        return False
    constants = (each for one in frame.f_code.co_consts for each in (one if isinstance(one, tuple) else [one]))
    source = "".join(linecache.getlines(frame.f_code.co_filename))
    return any(text is constant for constant in constants) or frame.f_lineno in _lines_that_build_formulas(source)


@functools.lru_cache(maxsize=16)
def _lines_that_build_formulas(source: str) -> set[int]:
    """Those of statements such as `sheet["C2"] = f"=B{n}"` and `sheet.write(n, 2, "=B%d" % n)`."""
    lines: set[int] = set()
    try:
        nodes = ast.walk(ast.parse(source))
    except SyntaxError:
        return lines
    for node in nodes:
        if isinstance(node, ast.Assign | ast.Expr):
            values = [node.value]
            if isinstance(call := node.value, ast.Call):
                values += [*call.args, *(keyword.value for keyword in call.keywords)]
            if any(map(_starts_with_sign, values)):
                lines.update(range(node.lineno, (node.end_lineno or node.lineno) + 1))
    return lines


def _starts_with_sign(node: ast.expr) -> bool:
    match node:
        case ast.Constant(value=str(text)):
            return text.startswith("=")
        case ast.JoinedStr(values=[first, *_]) | ast.BinOp(left=first) | ast.Call(func=ast.Attribute(value=first)):
            return _starts_with_sign(first)
    return False
