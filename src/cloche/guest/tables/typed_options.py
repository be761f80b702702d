"""Applies `read_table`'s arguments to a frame whose file stated its types. What is not asked for stays as stored."""

import contextlib
from typing import Any

import pandas as pd

from .columns import Column, cast
from .numbers import Habits, is_plain
from .options import Options
from .report import Doubt, Report, counted
from .source import Format

_LABELLED = (Format.STATA, Format.SPSS)
_STATISTICAL = (*_LABELLED, Format.SAS, Format.XPORT)
_ENCODED = (Format.SPSS, Format.SAS, Format.XPORT, Format.DBASE)


def with_options(frame: pd.DataFrame, found: Format, options: Options, report: Report) -> pd.DataFrame:
    _report_unused(found, options, report)
    frame = _rows(frame, options, report)
    if options.names is not None:
        frame = frame.set_axis(options.names_for(frame.shape[1]), axis=1)
    if options.dtype is None and options.na_values is None and not options.parse_dates:
        return frame
    # pandas stores a frame's index in Parquet, and an argument may name it like any column.
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    options.check_columns([*frame.columns, *levels])
    for at, name in enumerate(frame.columns):
        frame.isetitem(at, _converted(frame.iloc[:, at], name, found, options, report))
    if levels:
        index = frame.index.to_frame(index=False)
        for name in levels:
            if isinstance(options.dtype, dict | None) or name in options.dated:
                index[name] = _converted(index[name], name, found, options, report)
        frame.index = index.set_index(list(index.columns)).index.set_names(frame.index.names)
    return frame


def _report_unused(found: Format, options: Options, report: Report) -> None:
    """These are no error, so that one call can read files of several formats."""
    converts = options.dtype is not None or options.dated
    idle = (
        ["sheet", "sep", "hidden"] + ["encoding"] * (found not in _ENCODED) + ["decimal", "dayfirst"] * (not converts)
    )
    if given := [name for name in idle if getattr(options, name) is not None]:
        report.note(f"{', '.join(given)} not used, since the file is {found}")
    if options.parse_dates and not options.dated:
        report.doubt("parse_dates not used", fix="give it a list of columns", kind=Doubt.TYPE)
    if options.header not in ("infer", 0) and (options.header is not None or options.names is None):
        report.doubt("header not used: the file states its names", fix="names= replaces them", kind=Doubt.NAMES)
    if options.footer is False:
        report.doubt("footer not used: every row was taken for data", fix="skipfooter= leaves out the last ones")


def _rows(frame: pd.DataFrame, options: Options, report: Report) -> pd.DataFrame:
    first = options.skiprows or 0
    if first and options.names is not None and options.header == "infer":
        first -= 1
        report.note("skiprows counted the old names as a row, as in a CSV file", fix="else give header=0")
    last = options.skipfooter or 0
    for end, count in (("first", first), ("last", last)):
        if count:
            report.note(f"skipped the {end} {counted(min(count, len(frame)), 'row')} of data")
    kept = frame.iloc[first : max(0, len(frame) - last)].iloc[: options.nrows]
    is_numbered = first and frame.index.names == [None] and frame.index.equals(pd.RangeIndex(len(frame)))
    return kept.reset_index(drop=True) if is_numbered else kept


def _converted(cells: pd.Series, name: Any, found: Format, options: Options, report: Report) -> pd.Series:
    if missing := options.missing_in(name):
        if found in _LABELLED and cells.dtype == "category" and any(map(is_plain, missing)):
            said = "na_values was compared with the labels, not their codes"
            report.doubt(said, fix="give it the label", column=str(name), kind=Doubt.VALUES)
        cells = _without(cells, missing)
    if (wanted := options.dtype_of(name)) is None or (name in options.dated and cells.dtype.kind == "M"):
        return cells
    dtype = pd.api.types.pandas_dtype(wanted)
    if dtype.kind not in "iufM":
        return cells.astype(dtype)
    if cells.dtype == "category":
        cells = pd.Series(cells.to_numpy(), cells.index)
    if name not in options.dated:
        if not pd.api.types.is_string_dtype(cells.dropna()):
            return cast(cells, dtype, name)
        if options.decimal is None and options.dayfirst is None and not missing:
            with contextlib.suppress(ValueError, OverflowError):  # plain digits convert exactly, however many they are
                return cells.astype(dtype)
    elif cells.dtype.kind in "iuf" and (cells < 19000101).any():
        fix = "pd.to_datetime(column, unit='D', origin=...) counts from the day that you give"
        if found in _STATISTICAL:
            raise ValueError(f"{name!r} holds numbers with no date format. Leave it out of parse_dates: {fix}.")
        report.doubt("read as a spreadsheet's days since 1899-12-30", fix=fix, column=str(name), kind=Doubt.VALUES)
    habits = Habits(options.decimal, options.decimal is not None, None, options.dayfirst, options.dayfirst is not None)
    column = Column(name, habits, Options(dtype=dtype, na_values=missing * (cells.dtype == "str")), report)
    plain = cells.astype(float) if cells.dtype.kind in "iuf" else cells.astype(object).where(cells.notna(), None)
    return column.typed(cells if cells.dtype == "str" else plain).set_axis(cells.index)


def _without(cells: pd.Series, missing: list[str]) -> pd.Series:
    texts = (cells.map(str) if cells.dtype == object else cells).astype("str").str.strip()
    gaps = texts.isin(missing)
    if (numbers := [float(word) for word in missing if is_plain(word)]) and cells.dtype != "str":
        gaps |= pd.to_numeric(texts, errors="coerce").isin(numbers)
    if not gaps.any():
        return cells
    if cells.dtype == "category":
        return cells.cat.remove_categories(cells[gaps].dropna().unique().tolist())
    # A gap makes floats of plain integers, which would round long ids.
    is_long = cells.dtype.kind in "iu" and (cells.abs() > 2**53).any()
    return (cells.convert_dtypes() if is_long else cells).mask(gaps)
