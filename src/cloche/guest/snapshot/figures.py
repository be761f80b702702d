"""Saves the links between the parts of a chart, which matplotlib and plotly cut when they pickle one."""

import functools
from typing import Any

from cloche.guest.snapshot import instances, leftovers
from cloche.guest.snapshot.recipes import Recipe, Reducer, afterwards


def _reduce_callbacks(registry: Any) -> Any:
    """Its own way drops the user's callbacks, and those that tie a colour bar to its image."""
    kept = registry._pickled_cids
    dropped = [
        (signal, number, function)
        for signal, references in registry.callbacks.items()
        for number, reference in references.items()
        if number not in kept and (function := reference()) is not None
    ]
    if dropped:
        afterwards(connect_again, registry, dropped)
    return None


def connect_again(registry: Any, callbacks: list[tuple[Any, int, Any]]) -> None:
    """Under their old numbers, which `disconnect` takes, and which give their order."""
    numbers = registry._cid_gen
    for signal, number, function in callbacks:
        registry._cid_gen = iter([number])
        registry.connect(signal, function)
        registry.callbacks[signal] = dict(sorted(registry.callbacks[signal].items()))
    registry._cid_gen = numbers


def _reduce_canvas(canvas: Any) -> None:
    """A figure wakes with a new canvas, which would not be the one that a variable holds."""
    if canvas.figure.canvas is canvas:
        afterwards(setattr, canvas.figure, "canvas", canvas)


def _reduce_figure(figure: Any) -> Any:
    if type(figure.canvas).__name__ == "FigureCanvasAgg" and figure.canvas.manager is None:
        afterwards(setattr, figure, "canvas", figure.canvas)
    return leftovers.reduce_by_library(figure)


def _reduce_renderer(renderer: Any) -> None:
    afterwards(paint, renderer, bytes(renderer.buffer_rgba()))


def paint(renderer: Any, pixels: bytes) -> None:
    renderer.buffer_rgba().cast("B")[:] = pixels


def _reduce_plotly_figure(figure: Any) -> Any:
    pending = [figure.layout, *figure.data]
    while pending:
        part = pending.pop()
        if part._change_callbacks:
            afterwards(setattr, part, "_change_callbacks", part._change_callbacks)
        pending += [child for _, child in _plotly_children(part)]
    return leftovers.reduce_by_library(figure)


def _reduce_plotly_part(part: Any) -> Recipe | None:
    """`fig.data[0]` would wake as a copy that changes the figure no more."""
    parent = part.parent
    if parent is None:
        return None
    if hasattr(parent, "_compound_props"):
        children = _plotly_children(parent)
    else:
        children = [(("layout",), parent.layout), *((("data", place), each) for place, each in enumerate(parent.data))]
    return next(((find_part, (parent, way)) for way, child in children if child is part), None)


def _plotly_children(part: Any) -> list[tuple[tuple[Any, ...], Any]]:
    rows = part._compound_array_props.items()
    many = [((name, place), each) for name, row in rows for place, each in enumerate(row or ())]
    return [*(((name,), each) for name, each in part._compound_props.items() if each is not None), *many]


def find_part(parent: Any, way: tuple[Any, ...]) -> Any:
    for key in way:
        parent = parent[key]
    return parent


REDUCERS: dict[str, Reducer] = {
    "matplotlib.CallbackRegistry": _reduce_callbacks,
    "matplotlib.FontPath": functools.partial(instances.reduce_plain, base=str),
    "matplotlib.Figure": _reduce_figure,
    "matplotlib.FigureCanvasBase": _reduce_canvas,
    "matplotlib.RendererAgg": _reduce_renderer,
    "plotly.BaseFigure": _reduce_plotly_figure,
    "plotly.BasePlotlyType": _reduce_plotly_part,
}
