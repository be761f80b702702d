"""Reads a Matplotlib figure's data back from what was drawn: lines, points, bars, boxes and pies."""

import re
from typing import Any

from matplotlib import dates
from matplotlib.collections import PathCollection
from matplotlib.container import BarContainer
from matplotlib.patches import Wedge

from cloche.guest.libraries.plain_data import MAX_VALUES, plain

Json = dict[str, Any]
_UNIT = re.compile(r"\s\(([^()]+)\)|\[([^\[\]]+)\]")


def of_figure(figure: Any) -> Json:
    """Raises `ValueError` if it has too many points."""
    shown = [axes for axes in figure.axes if axes.get_label() != "<colorbar>"]
    points = sum(len(line.get_xydata()) for axes in shown for line in axes.lines)
    points += sum(len(each.get_offsets()) for axes in shown for each in axes.collections)
    if 2 * points > MAX_VALUES:
        raise ValueError("too many points")
    charts = [_of_axes(axes) for axes in shown]
    if len(charts) == 1:
        return charts[0] | {"title": charts[0]["title"] or figure.get_suptitle() or None}
    return {"type": "superchart", "title": figure.get_suptitle() or None, "elements": charts}


def _of_axes(axes: Any) -> Json:
    title = next(filter(None, map(axes.get_title, ("center", "left", "right"))), None)
    for kind, read in (("pie", _slices), ("bar", _bars), ("box_and_whisker", _boxes)):
        if elements := read(axes):
            return {"type": kind, "title": title, "elements": elements} | ({} if kind == "pie" else _labels(axes))
    # A rule across the whole chart, as from `axhline`, is not in the data's coordinates.
    lines = [line for line in axes.lines if line.get_transform() is axes.transData and len(line.get_xydata())]
    series = [(line.get_label(), line.get_xydata()) for line in lines]
    series += [(each.get_label(), each.get_offsets()) for each in axes.collections if isinstance(each, PathCollection)]
    if not series or axes.name != "rectilinear":
        return {"type": "unknown", "title": title, "elements": []}
    elements = []
    for index, (label, points) in enumerate(series):
        xs, ys = _values(axes.xaxis, points[:, 0].tolist()), _values(axes.yaxis, points[:, 1].tolist())
        elements.append({"label": _name(label, f"Series {index}"), "points": list(zip(xs, ys, strict=True))})
    kind = "line" if any(line.get_linestyle() != "None" for line in lines) else "scatter"
    return {"type": kind, "title": title, "elements": elements} | _labels(axes) | _ticks(axes)


def _name(label: str | None, otherwise: str) -> str:
    """Matplotlib's own labels start with an underscore."""
    return label if label and not label.startswith("_") else otherwise


def _labels(axes: Any) -> Json:
    found: Json = {}
    for side, label in (("x", axes.get_xlabel()), ("y", axes.get_ylabel())):
        unit = _UNIT.search(label)
        found |= {f"{side}_label": label or None, f"{side}_unit": unit and (unit[1] or unit[2])}
    return found


def _ticks(axes: Any) -> Json:
    found: Json = {}
    for side, axis in (("x", axes.xaxis), ("y", axes.yaxis)):
        places = [float(place) for place in axis.get_ticklocs()]
        found[f"{side}_ticks"] = places if _scale(axis) == "categorical" else _values(axis, places)
        found[f"{side}_tick_labels"] = [label.get_text() for label in axis.get_ticklabels()]
        found[f"{side}_scale"] = _scale(axis)
    return found


def _scale(axis: Any) -> str:
    converter = type(axis.get_converter() if hasattr(axis, "get_converter") else axis.converter).__name__
    if "Date" in converter or "Period" in converter:
        return "datetime"
    return "categorical" if "Category" in converter else str(axis.get_scale())


def _values(axis: Any, numbers: list[Any]) -> list[object]:
    """Places on an axis, as the dates or the words that they stand for."""
    values: list[Any] = [plain(number) for number in numbers]
    if (scale := _scale(axis)) == "categorical":
        words = {place: word for word, place in axis.units._mapping.items()}
        return [words.get(value, value) for value in values]
    if scale != "datetime":
        return values
    if frequency := getattr(axis, "freq", None) or getattr(axis.axes, "freq", None):  # pandas counts periods
        from pandas import Period

        return [None if v is None else Period(ordinal=int(v), freq=frequency).start_time.isoformat() for v in values]
    return [None if value is None else dates.num2date(value).isoformat() for value in values]


def _label_at(axis: Any, place: float) -> str:
    """The word at the nearest tick, where the ticks are words. Otherwise the place itself."""
    ticks = [(abs(tick.get_position()[axis.axis_name == "y"] - place), tick) for tick in axis.get_ticklabels()]
    if ticks and type(axis.get_major_locator()).__name__ in ("FixedLocator", "StrCategoryLocator"):
        distance, nearest = min(ticks, key=lambda pair: pair[0])
        if distance <= 0.5:
            return str(nearest.get_text())
    value = _values(axis, [float(place)])[0]
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def _slices(axes: Any) -> list[Json]:
    return [
        {"label": _name(each.get_label(), ""), "angle": round(float(abs(each.theta2 - each.theta1)), 4)}
        | {"radius": plain(each.r)}
        for each in axes.patches
        if isinstance(each, Wedge)
    ]


def _bars(axes: Any) -> list[Json]:
    found = []
    for index, bars in enumerate(each for each in axes.containers if isinstance(each, BarContainer)):
        is_flat, group = bars.orientation == "horizontal", _name(bars.get_label(), f"Group {index}")
        for bar, value in zip(bars, bars.datavalues, strict=True):
            label = _label_at(axes.yaxis if is_flat else axes.xaxis, bar.get_center()[int(is_flat)])
            found.append({"label": label, "group": group, "value": plain(value)})
    return found


def _boxes(axes: Any) -> list[Json]:
    """A box plot leaves only lines: for each box, two whiskers from the quartiles, two caps, a median and outliers."""
    lines = [line.get_xydata().tolist() for line in axes.lines]
    for along, axis in ((1, axes.xaxis), (0, axes.yaxis)):
        across, found = 1 - along, []
        for start in range(len(lines) - 4):
            low, high, low_cap, high_cap, median = five = lines[start : start + 5]
            if not (
                all(len(line) == 2 for line in five)
                and low[0][across] == low[1][across] == high[0][across] == high[1][across]
                and low[1][along] == low_cap[0][along] == low_cap[1][along]
                and high[1][along] == high_cap[0][along] == high_cap[1][along]
                and median[0][along] == median[1][along]
            ):
                continue
            # With the mean shown, the outliers come one line later.
            marked = [each for each in axes.lines[start + 5 : start + 7] if each.get_linestyle() == "None"]
            beyond = [point[along] for each in marked[-1:] for point in each.get_xydata().tolist()]
            found.append(
                {
                    "label": _label_at(axis, low[0][across]),
                    "min": low[1][along],
                    "first_quartile": low[0][along],
                    "median": median[0][along],
                    "third_quartile": high[0][along],
                    "max": high[1][along],
                    "outliers": [value for value in beyond if not low[1][along] <= value <= high[1][along]],
                }
            )
        if found:
            return found
    return []
