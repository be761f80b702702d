"""Matplotlib as in a notebook: each figure is shown once, with or without `show`."""

import functools
import io
import math
import sys
from typing import Any

from IPython.display import display

from cloche.guest.libraries import chart_notes

# Larger figures are shown at a lower resolution. Saving them is not affected.
MAX_SHOWN_PIXELS = 8_000_000
_FILLED = 0.6  # of a figure's area: a chart that covers more is not cropped

_shown: list[Any] = []


def render(figure: Any) -> bytes | None:
    if not (figure.axes or figure.texts or figure.images or figure.lines or figure.artists or figure.patches):
        return None
    _shown.append(figure)
    width, height = figure.get_size_inches()
    dpi = min(figure.dpi, math.sqrt(MAX_SHOWN_PIXELS / (width * height)))
    image, quickly = io.BytesIO(), {"compress_level": 1}
    with chart_notes.drawing(figure, shown=image):
        figure.canvas.print_figure(image, format="png", dpi=dpi, bbox_inches=_bounds(figure), pil_kwargs=quickly)
    return image.getvalue()


def _bounds(figure: Any) -> Any:
    """What holds every label, or None where that is about the whole figure. Cropping lays out each label again.

    To find the bounds, matplotlib would draw the figure once more, which a plain one can skip.
    """
    if figure.get_layout_engine() or any(axes.name != "rectilinear" for axes in figure.axes):
        return "tight"
    used, whole = figure.get_tightbbox(), figure.bbox_inches
    fits = whole.contains(*used.min) and whole.contains(*used.max)
    return None if fits and used.width * used.height > _FILLED * whole.width * whole.height else used.padded(0.1)


def show_open_figures() -> None:
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        try:
            for number in pyplot.get_fignums():
                if (figure := pyplot.figure(number)) not in _shown:
                    display(figure)
        finally:
            close_open_figures()


def close_open_figures() -> None:
    pyplot = sys.modules.get("matplotlib.pyplot")
    if pyplot and pyplot.get_fignums():
        pyplot.close("all")


def forget_shown() -> None:
    _shown.clear()


def adapt_figure(module: Any) -> None:
    save = module.Figure.savefig

    def show(self: Any, warn: bool = True) -> None:
        display(self)

    @functools.wraps(save)
    def savefig(self: Any, fname: object, *args: object, **kwargs: object) -> None:
        with chart_notes.drawing(self, saved_to=fname):
            save(self, fname, *args, **kwargs)

    module.Figure.show, module.Figure.savefig = show, savefig


def adapt_pyplot(pyplot: Any) -> None:
    save_current = pyplot.savefig

    @functools.wraps(pyplot.show)
    def show(*args: object, **kwargs: object) -> None:
        show_open_figures()

    @functools.wraps(save_current)
    def savefig(*args: object, **kwargs: object) -> None:
        # `show` closes the figure, and saving after it would write a blank image.
        save = _shown[-1].savefig if _shown and not pyplot.get_fignums() else save_current
        save(*args, **kwargs)

    pyplot.show, pyplot.savefig = show, savefig
