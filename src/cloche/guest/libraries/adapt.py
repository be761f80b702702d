"""Points libraries that expect a screen or a browser at the notebook's displays, and gives each fork its own seeds."""

import importlib
import os
import sys
from typing import Any

from IPython.display import display

from cloche.guest.formulas import writers
from cloche.guest.libraries import charts, fonts, import_hooks, mappings
from cloche.guest.observing import observer

_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1")


def adapt() -> None:
    mappings.watch()
    # setuptools has dropped it, but AutoGen's executor begins with it, and models write it from habit.
    import_hooks.stand_in("pkg_resources", "pip._vendor.pkg_resources")
    import_hooks.install(
        {
            "cartopy.io.shapereader": _later("outlines", "adapt_cartopy"),
            "duckdb": observer.watch,
            "geopandas.datasets": _later("outlines", "adapt_geopandas"),
            "matplotlib.animation": _later("videos", "adapt"),
            "matplotlib.figure": charts.adapt_figure,
            "matplotlib.font_manager": fonts.adapt_manager,
            "matplotlib.mathtext": fonts.adapt_mathtext,
            "matplotlib.pyplot": charts.adapt_pyplot,
            "matplotlib.text": fonts.adapt_text,
            "pandas": _adapt_pandas,
            "PIL.Image": _adapt_pillow,
            "plotly.basedatatypes": _adapt_plotly_figure,
            "plotly.io._html": _later("plotly_pages", "adapt"),
            "plotly.io._renderers": _adapt_plotly_renderers,
            "polars": observer.watch,
            "reportlab.pdfbase.pdfmetrics": _later("pdf_fonts", "adapt_widths"),
            "reportlab.pdfbase.ttfonts": _later("pdf_fonts", "adapt_truetype"),
            "reportlab.pdfgen.textobject": _later("pdf_fonts", "adapt_text"),
            "tqdm.std": _adapt_tqdm,
            **writers.ADAPTERS,
        }
    )


def _later(module: str, function: str) -> import_hooks.Adapter:
    """An adapter that is itself imported only with its library."""
    return lambda library: getattr(importlib.import_module(f"{__package__}.{module}"), function)(library)


def reseed() -> None:
    """Python reseeds `random` after a fork by itself; nothing else does."""
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()
    if process := sys.modules.get("multiprocessing.process"):
        process.current_process().authkey = os.urandom(32)


def _adapt_pandas(pandas: Any) -> None:
    # pandas takes this for a narrow terminal, and would hide columns from the model.
    pandas.set_option("display.max_columns", 40)
    pandas.set_option("display.width", 160)
    observer.watch(pandas)


def _adapt_pillow(module: Any) -> None:
    def show(self: Any, title: str | None = None) -> None:
        display(self)

    module.Image.show = show
    module.register_open("HEIF", _open_heif, lambda start: start[4:8] == b"ftyp" and start[8:12] in _HEIF_BRANDS)


def _open_heif(file: Any, name: Any = None) -> Any:
    from pi_heif import HeifImageFile

    return HeifImageFile(file, name)


def _show_plotly(fig: Any, *args: object, **kwargs: object) -> None:
    from plotly.io import to_json

    display({"application/vnd.plotly.v1+json": to_json(fig), "text/plain": "<Plotly figure>"}, raw=True)


def _adapt_plotly_figure(module: Any) -> None:
    module.BaseFigure.show = module.BaseFigure._ipython_display_ = _show_plotly


def _adapt_plotly_renderers(module: Any) -> None:
    module.show = _show_plotly


def _adapt_tqdm(module: Any) -> None:
    # Its monitor thread never ends, and a rollback is only exact without threads.
    module.tqdm.monitor_interval = 0
