"""A notebook's memory of its cells: `In`, `Out`, `_`, `__` and `___`.

`_` is the last result, whatever it is. The others hold only small data, so that showing a frame never keeps it alive.
"""

import ast
import builtins
import datetime
import decimal
import sys
from typing import Any

LAST = ("_", "__", "___")
MAX_RESULTS = 20
MAX_RESULT_BYTES = 256 * 1024
_MAX_ITEMS = 1000
_SIMPLE = (type(None), bool, int, float, complex, str, bytes, range, decimal.Decimal)
_DATES = (datetime.date, datetime.datetime, datetime.timedelta)

inputs: list[str] = [""]
outputs: dict[int, Any] = {}
missing: dict[str, str] = {}
"""The results that a snapshot left out, and why. Few are ever used, so each is named only when a cell reads it."""
_was_a_variable = False


def adopt(namespace: dict[str, Any]) -> None:
    """The shell's own `In` and `Out`, so that its magics see them."""
    global inputs, outputs
    inputs, outputs = namespace["In"], namespace["Out"]


def clear() -> None:
    del inputs[1:]
    outputs.clear()
    for name in LAST:
        vars(builtins).pop(name, None)


def add_result(value: object, namespace: dict[str, Any]) -> None:
    global _was_a_variable
    kept = vars(builtins)
    for name, newer in (("___", "__"), ("__", "_")):
        missing.pop(f"builtins.{newer}", None)
        if newer in kept and _is_small(kept[newer]):
            kept[name] = kept[newer]
        else:
            kept.pop(name, None)
    kept["_"] = value
    if is_small := _is_small(value):
        outputs[len(inputs) - 1] = value
    while len(outputs) > MAX_RESULTS:
        del outputs[next(iter(outputs))]
    _was_a_variable = not is_small and any(each is value for each in list(namespace.values()))


def release() -> None:
    """After a cell: a large variable that was shown and then deleted is freed."""
    global _was_a_variable
    if _was_a_variable and sys.getrefcount(vars(builtins).get("_")) <= 2:
        del vars(builtins)["_"]
        _was_a_variable = False


def missed_by(source: str, namespace: dict[str, Any]) -> dict[str, str]:
    """Of what is `missing`, that which this cell reads. Each is given once."""
    if not missing:
        return {}
    try:
        names = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)]
    except (SyntaxError, ValueError, RecursionError):
        return {}
    stored = {node.id for node in names if isinstance(node.ctx, ast.Store)}
    read = {"Out" if node.id == "_oh" else node.id for node in names} - stored
    found = {}
    for entry in list(missing):
        name = entry.removeprefix("part of ")
        word = name.removeprefix("builtins.").partition("[")[0]
        if name in LAST and name in stored:
            del missing[entry]
        elif word in read and not (name.startswith("builtins.") and word in namespace):
            found[entry.replace("builtins.", "")] = missing.pop(entry)
    return found


def _is_small(value: object) -> bool:
    """Whether it is data of a known kind, and all that it keeps alive is small. Runs no code of the user's."""
    pending, size = [value], 0
    for _ in range(_MAX_ITEMS):
        if not pending or size > MAX_RESULT_BYTES:
            break
        own, parts = _weigh(pending.pop())
        size += own
        pending += parts
    return not pending and size <= MAX_RESULT_BYTES


def _weigh(value: Any) -> tuple[int, list[Any]]:
    """Its own bytes, and what it holds."""
    kind, too_large = type(value), (MAX_RESULT_BYTES + 1, list[Any]())
    if type(kind) is type and kind in (*_SIMPLE, *_DATES):
        return sys.getsizeof(value), []
    if type(kind) is type and kind in (list, tuple, set, frozenset, dict):
        return too_large if len(value) > _MAX_ITEMS else (0, [*value, *(value.values() if kind is dict else ())])
    match f"{str(kind.__module__).partition('.')[0]}.{kind.__name__}":
        case "numpy.ndarray" if value.dtype.hasobject:
            return too_large if value.size > _MAX_ITEMS else (0, [*value.flat, value.base])
        case "numpy.ndarray":
            return value.nbytes, [value.base]
        case "pandas.DataFrame" | "pandas.Series":
            return 0, [*(block.values for block in value._mgr.blocks), *value._mgr.axes]
        case "pyarrow.ChunkedArray":
            return value.get_total_buffer_size(), []
        case "polars.DataFrame" | "polars.Series":
            return value.estimated_size(), []
        case name if name.startswith(("pandas.", "numpy.")) and hasattr(kind, "nbytes"):
            inner = [getattr(value, each) for each in ("_pa_array", "_ndarray") if hasattr(value, each)]
            return (0, inner[:1]) if inner else (value.nbytes, [])
    return too_large
