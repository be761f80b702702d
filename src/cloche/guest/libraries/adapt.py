"""Points libraries that expect a screen or a browser at the notebook's displays, and gives each fork its own seeds."""

import os
import sys
from typing import Any

from IPython.display import display

from cloche.guest.formulas import writers
from cloche.guest.libraries import charts, fonts, import_hooks, mappings, pdf_fonts
from cloche.guest.observing import observer


def adapt() -> None:
    mappings.watch()
    import_hooks.install(
        {
            "duckdb": observer.watch,
            "matplotlib.figure": charts.adapt_figure,
            "matplotlib.font_manager": fonts.adapt_manager,
            "matplotlib.mathtext": fonts.adapt_mathtext,
            "matplotlib.pyplot": charts.adapt_pyplot,
            "pandas": _adapt_pandas,
            "PIL.Image": _adapt_pillow,
            "plotly.basedatatypes": _adapt_plotly_figure,
            "plotly.io._renderers": _adapt_plotly_renderers,
            "polars": observer.watch,
            "reportlab.pdfbase.pdfmetrics": pdf_fonts.adapt_widths,
            "reportlab.pdfgen.textobject": pdf_fonts.adapt_text,
            "tqdm.std": _adapt_tqdm,
            **writers.ADAPTERS,
        }
    )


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
