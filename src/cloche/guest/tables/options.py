"""The arguments of `read_table`, checked, and the pandas arguments that it understands as well."""

import codecs
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd

from .report import listed

Header = int | Sequence[int] | Literal["infer"] | None
OWN = ("sheet", "header", "footer", "sep", "encoding", "decimal", "dayfirst", "hidden", "dtype")
_RENAMED = {"sheet_name": "sheet", "delimiter": "sep"}
_APPLIED = ("names", "usecols", "nrows", "index_col", "parse_dates", "na_values", "skipfooter")
# These ask for what is done anyway. Bad lines are kept and named whatever `on_bad_lines` says.
_NEEDLESS = ("engine", "low_memory", "skipinitialspace", "on_bad_lines", "lines", "compression")


@dataclass(frozen=True, kw_only=True)
class Options:
    sheet: str | int | None = None
    header: Header = "infer"
    footer: bool | None = None
    sep: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    dayfirst: bool | None = None
    hidden: bool | None = None
    dtype: Any = None

    skiprows: int = 0
    skipfooter: int = 0
    names: Sequence[Any] | None = None
    usecols: Any = None
    nrows: int | None = None
    index_col: Any = None
    parse_dates: Any = None
    na_values: Any = None

    @property
    def dated(self) -> list[Any]:
        return list(self.parse_dates) if isinstance(self.parse_dates, list | tuple) else []

    def names_for(self, count: int) -> list[Any]:
        names = [] if self.names is None else list(self.names)
        if len(names) != count:
            raise ValueError(f"names has {len(names)} entries, but the table has {count} columns.")
        return names

    def dtype_of(self, name: Any) -> Any:
        if name in self.dated:
            return "datetime64[us]"
        return self.dtype.get(name) if isinstance(self.dtype, Mapping) else self.dtype

    def missing_in(self, name: Any) -> list[str]:
        given = self.na_values.get(name) if isinstance(self.na_values, Mapping) else self.na_values
        return [] if given is None else [str(value) for value in _many(given)]

    def check_columns(self, names: Sequence[Any]) -> None:
        typed = list(self.dtype) if isinstance(self.dtype, Mapping) else []
        for name in typed + self.dated:
            _column(name, names, by_position=False)

    def select(self, frame: pd.DataFrame) -> pd.DataFrame:
        names = list(frame.columns)
        if callable(self.usecols):
            frame = frame[[name for name in names if self.usecols(name)]]
        elif self.usecols is not None:
            wanted = {_column(name, names) for name in _many(self.usecols)}
            frame = frame[[name for name in names if name in wanted]]
        if self.index_col is not None and self.index_col is not False:
            frame = frame.set_index([_column(name, list(frame.columns)) for name in _many(self.index_col)])
        return frame


def options_from(own: dict[str, Any], pandas_style: Mapping[str, Any]) -> Options:
    given = dict(own)
    for name, value in pandas_style.items():
        if name in _RENAMED and own[_RENAMED[name]] not in (None, value):
            raise TypeError(f"{name} is pandas' word for {_RENAMED[name]}: give only one of them.")
        if name in _RENAMED or name in _APPLIED:
            given[_RENAMED.get(name, name)] = value
        elif name == "thousands":
            given["decimal"] = given["decimal"] or {".": ",", ",": "."}.get(value)
        elif name == "skiprows" and isinstance(value, int | None):
            given[name] = value or 0
        elif name not in _NEEDLESS:
            raise TypeError(
                f"read_table does not take {name}={value!r}. It works out the format itself, so try it without. "
                f"Its arguments are {', '.join(OWN)}; pd.read_csv and pd.read_excel take the rest."
            )
    if given["sep"] in (r"\s+", r"\t"):
        given["sep"] = " " if given["sep"] == r"\s+" else "\t"
    if isinstance(given.get("parse_dates"), str):
        given["parse_dates"] = [given["parse_dates"]]
    return _checked(Options(**given))


def _checked(options: Options) -> Options:
    if not isinstance(options.sheet, str | None) and not pd.api.types.is_integer(options.sheet):
        raise ValueError(f"sheet is {options.sheet!r}: give one sheet's name or position, and call again for another.")
    for name in ("footer", "dayfirst", "hidden"):
        if getattr(options, name) not in (None, True, False):
            raise ValueError(f"{name} is {getattr(options, name)!r}: give True or False.")
    for name in ("nrows", "skiprows", "skipfooter"):
        if (count := getattr(options, name)) is not None and not (pd.api.types.is_integer(count) and count >= 0):
            raise ValueError(f"{name} is {count!r}: give a number of rows, from 0.")
    if options.sep is not None and (
        not isinstance(options.sep, str) or len(options.sep) != 1 or options.sep in '\r\n"'
    ):
        raise ValueError(f"sep is {options.sep!r}: give one character, such as ';', or ' ' for runs of spaces.")
    if options.decimal not in (None, ".", ","):
        raise ValueError(f"decimal is {options.decimal!r}: give '.' or ','.")
    if options.header not in (None, "infer"):
        rows = _many(options.header)
        if not rows or not all(type(row) is int and row >= 0 for row in rows):
            raise ValueError(f"header is {options.header!r}: give a row counted from 0, a list of rows, or None.")
    if options.encoding is not None:
        try:
            codecs.lookup(options.encoding)
        except LookupError:
            raise ValueError(f"encoding is {options.encoding!r}: give one such as 'cp1252', or leave it out.") from None
    return options


def _many(value: Any) -> list[Any]:
    return list(value) if pd.api.types.is_list_like(value) else [value]


def _column(wanted: Any, names: Sequence[Any], *, by_position: bool = True) -> Any:
    if wanted in names:
        return wanted
    if by_position and isinstance(wanted, int) and 0 <= wanted < len(names):
        return names[wanted]
    raise ValueError(f"There is no column {wanted!r}. The columns are {listed([repr(name) for name in names], 30)}.")
