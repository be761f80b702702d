"""Describes variables in a line each. It goes by exact types, so that no code of the user's ever runs."""

import collections
import itertools
import types
from collections.abc import Callable
from typing import Any

from cloche.guest.snapshot.names import user_names

MAX_VARIABLES = 1000
MAX_SUMMARY_CHARS = 200
_MAX_ITEMS = 12
_MAX_INT_BITS = 256
_SIZED = (list, tuple, set, frozenset, dict, collections.deque, collections.OrderedDict, collections.defaultdict)
_PRINTED = frozenset(
    {"builtins.bool", "builtins.float", "builtins.complex", "builtins.NoneType", "decimal.Decimal", "datetime.date"}
    | {"datetime.timedelta", "pathlib.PosixPath", "fractions.Fraction", "numpy.bool", "numpy.datetime64"}
    | {f"numpy.{kind}{bits}" for kind in ("int", "uint", "float") for bits in (8, 16, 32, 64)}
)


def describe(namespace: dict[str, Any]) -> list[dict[str, str]]:
    """The name, type and summary of the first `MAX_VARIABLES` variables."""
    described = []
    for name in user_names(namespace)[:MAX_VARIABLES]:
        value = namespace.get(name)
        try:
            summary = _summarise(value)
        except Exception:  # noqa: BLE001 - a half-built object still has a name and a type
            summary = ""
        described.append({"name": _clip(name), "type": _clip(_type_name(type(value))), "summary": _clip(summary)})
    return described


def _clip(text: str) -> str:
    text = text if len(text) <= MAX_SUMMARY_CHARS else text[: MAX_SUMMARY_CHARS - 1] + "…"
    return text.encode(errors="backslashreplace").decode()


def _type_name(kind: type) -> str:
    return str(vars(type)["__name__"].__get__(kind))


def _key(value: Any) -> str:
    """Such as `pandas.DataFrame`, whichever submodule defines it."""
    kind = type(value)
    return f"{vars(type)['__module__'].__get__(kind).partition('.')[0]}.{_type_name(kind)}"


def _summarise(value: Any) -> str:
    kind = type(value)
    if summarise := _BY_TYPE.get(_key(value)):
        return summarise(value)
    if issubclass(kind, type):
        return f"class {_type_name(value)}"
    if any(kind is sized for sized in (*_SIZED, collections.Counter)):
        return _collection(value)
    return _scalar(value) or ""


def _scalar(value: Any) -> str | None:
    if type(value) is int:
        return str(value) if value.bit_length() <= _MAX_INT_BITS else f"{value.bit_length()} bits"
    if type(value) is str or type(value) is bytes:
        return repr(value) if len(value) <= 60 else f"{value[:60]!r}… (length {len(value)})"
    return str(value) if _key(value) in _PRINTED else None


def _listing(items: Any, count: int) -> str:
    shown = [_scalar(item) or f"<{_type_name(type(item))}>" for item in itertools.islice(items, _MAX_ITEMS)]
    return ", ".join(shown + ["…"] * (count > _MAX_ITEMS))


def _collection(value: Any) -> str:
    noun = "key" if isinstance(value, dict) else "item"
    count = len(value)
    return f"{count} {noun}{'' if count == 1 else 's'}" + (f": {_listing(value, count)}" if count else "")


def _table(rows: int, columns: Any) -> str:
    return f"{rows} rows × {len(columns)} columns: {_listing(columns[:_MAX_ITEMS], len(columns))}"


def _function(function: types.FunctionType) -> str:
    code = function.__code__
    return f"{function.__name__}({', '.join(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])})"


_BY_TYPE: dict[str, Callable[[Any], str]] = {
    "builtins.module": lambda module: str(vars(module)["__name__"]),
    "builtins.function": _function,
    "builtins.range": repr,
    "numpy.ndarray": lambda array: f"shape {array.shape}, {array.dtype}",
    "pandas.DataFrame": lambda frame: _table(len(frame), frame.columns),
    "pandas.Series": lambda series: f"{len(series)} values, {series.dtype}",
    "pandas.Timestamp": str,
    "polars.DataFrame": lambda frame: _table(frame.height, frame.columns),
    "polars.Series": lambda series: f"{len(series)} values, {series.dtype}",
    "pyarrow.Table": lambda table: _table(table.num_rows, table.column_names),
}
