"""A snapshot from 0.1.0 loads whole, though it names functions of ours that have since moved or gone.

`samples/0.1.0.snapshot` is what that release saved after `CELL`, on Python 3.11.
"""

from pathlib import Path

from tests.support.machine import require

SAMPLE = Path(__file__).parent / "samples/0.1.0.snapshot"
# It takes every object of ours that a cell can reach through a library, and then patches over those that are functions,
# so that they cannot be found under the library's name for them. It leaves out three that 0.1.0 itself named as lost.
CELL = """
import builtins, inspect, mmap, sys, types
import matplotlib.pyplot as plt, PIL.Image, plotly.basedatatypes, plotly.io._renderers, reportlab.pdfgen.canvas, tqdm

def is_ours(value):
    home = value.__globals__["__name__"] if inspect.isfunction(value) else getattr(value, "__module__", None)
    return isinstance(value, (type, types.FunctionType)) and str(home).startswith("cloche.")

def gather():
    found, holders = {}, {}
    for name, module in list(sys.modules.items()):
        if isinstance(module, types.ModuleType) and not name.startswith(("cloche", "__main__")):
            holders[name] = module
            classes = (each for each in list(vars(module).values()) if isinstance(each, type) and not is_ours(each))
            holders |= {f"{each.__module__}.{each.__qualname__}": each for each in classes}
    for name, holder in holders.items():
        for attribute, value in list(vars(holder).items()):
            if is_ours(value) and attribute not in ("get_sfnt_table", "_get_font", "_find_fonts_by_props"):
                found[f"{name}.{attribute}"] = value
                if inspect.isfunction(value) and holder is not builtins:
                    setattr(holder, attribute, (lambda ours: lambda *some, **more: ours(*some, **more))(value))
    return found

ours = gather()
open("a.csv", "w").close()
try: read_table("a.csv")
except ValueError as error: failure = error
kinds = [type(get_ipython()), type(get_ipython().display_pub), type(sys.meta_path[0]), sys.path_hooks[0]]
render = get_ipython().display_formatter.formatters["image/png"].lookup_by_type(plt.Figure)
"""
USE = r"""
import io, plotly.graph_objects
from reportlab.pdfgen.canvas import Canvas
figure, axes = plt.subplots(figsize=(2, 1)); axes.set_title("売上 $x^2$ 高"); axes.set_xlabel("売上")
plt.savefig("a.pdf"); figure.show(); plt.savefig("a.png"); plt.show()
PIL.Image.new("L", (1, 1)).show(); plotly.graph_objects.Figure().show()
page = Canvas(io.BytesIO()); page.drawString(0, 0, "売上"); page.save()
open("a.csv", "w").write("n\n4\n")
print(ours["builtins.read_table"]("a.csv").n[0], ours["mmap.mmap"] is mmap.mmap, type(failure).__name__, len(ours))
"""


def test_every_function_of_ours_that_the_first_release_could_name_loads_and_works(notebook, runtime):
    require(runtime.python_version.startswith("3.11."), "the sample's functions were compiled by Python 3.11")
    content = SAMPLE.read_bytes()
    assert notebook.sandbox.restore([(len(content), [content])]) == {}
    assert notebook.hibernate() == {}
    outcome = notebook.attempt(USE)
    assert outcome.error is None
    assert outcome.stdout.endswith("4 True TableError 13\n")
    assert len(outcome.displays) == 3
