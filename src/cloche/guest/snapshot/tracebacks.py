"""Saves where an exception was raised. The frames come back without their variables."""

import ast
import itertools
import linecache
from types import CodeType, TracebackType
from typing import Any

_MAX_STEPS = 2000
Step = tuple[str, str, tuple[Any, ...], tuple[str, ...] | None]
"""A file, a function, the lines and columns of an instruction, and the source if it was a cell."""


def source_of(code: CodeType) -> tuple[str, ...] | None:
    """The lines of a cell, or of other code that only `linecache` holds. None for code from a file."""
    entry = linecache.cache.get(code.co_filename, ())
    return tuple(entry[2]) if len(entry) == 4 and entry[1] is None else None


def offer_source(filename: str, lines: tuple[str, ...] | None) -> None:
    if lines is not None:
        linecache.cache[filename] = (sum(map(len, lines)), None, list(lines), filename)


def steps_of(traceback: TracebackType | None) -> list[Step]:
    steps: list[Step] = []
    sources: dict[str, tuple[str, ...] | None] = {}
    while traceback and len(steps) < _MAX_STEPS:
        code, line = traceback.tb_frame.f_code, traceback.tb_lineno or 1
        span = next(itertools.islice(code.co_positions(), max(traceback.tb_lasti, 0) // 2, None), (None,))
        source = sources.setdefault(code.co_filename, source_of(code))
        steps.append((code.co_filename, code.co_name, (line, line, 0, 0) if None in span else span, source))
        traceback = traceback.tb_next
    return steps


def make_traceback(steps: list[Step]) -> TracebackType | None:
    """Only running code makes a frame. So for each step an unbound name is evaluated, at that step's file and line."""
    traceback = None
    for filename, function, (line, last_line, column, last_column), source in reversed(steps):
        offer_source(filename, source)
        span = {"lineno": line, "end_lineno": last_line, "col_offset": column, "end_col_offset": last_column}
        code = compile(ast.Expression(ast.Name("unbound", ast.Load(), **span)), filename, "eval")
        try:
            eval(code.replace(co_name=function), {"__builtins__": {}})
        except NameError as error:
            outer: Any = error.__traceback__
            inner = outer.tb_next
            traceback = TracebackType(traceback, inner.tb_frame, inner.tb_lasti, line)
    return traceback
