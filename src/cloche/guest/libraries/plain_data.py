"""Gives a frame or a figure one more form when it is shown: its data, as JSON."""

import contextlib
import datetime
import json
import math
import sys
from collections.abc import Iterator
from typing import Any

TABLE, CHART = "application/vnd.cloche.table+json", "application/vnd.cloche.chart+json"
MAX_VALUES = 100_000
"""A larger frame or figure gets no such form, since a part would pass for the whole."""


@contextlib.contextmanager
def shown(shell: Any) -> Iterator[None]:
    formatter = shell.display_formatter
    usual = formatter.format

    def with_data(value: object, *args: object, **kwargs: object) -> tuple[dict[str, Any], dict[str, Any]]:
        forms, about = usual(value, *args, **kwargs)
        with contextlib.suppress(Exception):  # the value is shown all the same
            forms |= _forms(value, forms)
        return forms, about

    formatter.format = with_data
    try:
        yield
    finally:
        del formatter.format


def _forms(value: Any, forms: dict[str, Any]) -> dict[str, str]:
    if issubclass(type(value), getattr(sys.modules.get("pandas"), "DataFrame", ())):
        columns = {str(name): column for name, column in value.items()} if value.size <= MAX_VALUES else {}
        if len(columns) == len(value.columns):
            return {TABLE: json.dumps({name: list(map(plain, column.tolist())) for name, column in columns.items()})}
    elif "image/png" in forms and isinstance(value, getattr(sys.modules.get("matplotlib.figure"), "Figure", ())):
        from cloche.guest.libraries.chart_data import of_figure

        return {CHART: json.dumps(of_figure(value), allow_nan=False)}
    return {}


def plain(value: Any) -> object:
    """What is missing or infinite is null, since JSON has no other word for it."""
    if type(value).__module__ == "numpy" and value.ndim == 0:
        value = value.item()
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, dict):
        return {str(key): plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple) or type(value).__name__ == "ndarray":
        return [plain(each) for each in value]
    return value if isinstance(value, bool | int | str) else str(value)
