"""Code behaves as it does in a notebook."""

import base64
import json
import struct
import threading

import pytest

from cloche.core.cancellation import Cancellation
from cloche.core.executions import Cell, Status
from cloche.sandbox.interface import Memory


@pytest.mark.parametrize(
    ("code", "result"),
    [
        ("6 * 7", "42"),
        ("6 * 7;", None),
        ("", None),
        ("# only a comment", None),
        ("    indented = 3\n    indented", "3"),
        ("import asyncio\nawait asyncio.sleep(0, 'woke')", "'woke'"),
        ("import asyncio\nasyncio.run(asyncio.sleep(0, 5))", "5"),
        ("import asyncio\ntask = asyncio.create_task(asyncio.sleep(9)); task.done()", "False"),
        (
            "import asyncio as a, asyncio\nl = a.new_event_loop(); l.run_until_complete(l.create_task(a.sleep(0, 4)))",
            "4",
        ),
        ("lines = !echo a; echo b\nlist(lines)", "['a', 'b']"),
        ("%%time\n2 + 3", "5"),
        ("pwd", "'/mnt/data'"),
        ("time (6 * 7)", "42"),
        ("import sys; __name__, sys.argv", "('__main__', [''])"),
        ("import inspect\ndef f(): return 1\ninspect.getsource(f)", "'def f(): return 1\\n'"),
        ("import math; len(str(math.factorial(2000)))", "5736"),
        ("from __future__ import annotations\ndef f(x: Missing): ...\nf.__annotations__", "{'x': 'Missing'}"),
    ],
)
def test_last_expression_is_the_result(notebook, code, result):
    assert notebook.value(code) == result


def test_variables_last_and_changes_to_their_names_are_reported(notebook):
    assert notebook.ok("total = 40").names == ("total",)
    outcome = notebook.ok("total += 2; total")
    assert (outcome.result, outcome.names) == ("42", None)


def test_output_of_python_c_and_children_keeps_its_order(notebook):
    outcome = notebook.ok(
        "import ctypes, os\nprint('a')\nos.system('echo b; echo warn > /dev/stderr')\n!echo c\n"
        "n = ctypes.CDLL(None).printf(b'd')"
    )
    assert (outcome.stdout, outcome.stderr) == ("a\nb\nc\nd", "warn\n")


@pytest.mark.parametrize(
    "preamble",
    [
        "sys.stdout = io.TextIOWrapper(sys.stdout.buffer)",
        "sys.stdout = open(sys.stdout.fileno(), 'w')",
        "sys.stdout = io.TextIOWrapper(sys.stdout.detach())",
    ],
)
def test_stdout_can_be_rewrapped_in_every_cell(notebook, preamble):
    for word in ("one", "two", "three"):
        assert notebook.ok(f"import io, sys\n{preamble}\nprint('{word}')").stdout == f"{word}\n"


@pytest.mark.parametrize("closing", ["sys.stdout.close()", "os.close(1)", "os.closerange(3, 100)"])
def test_closing_descriptors_does_not_silence_later_cells(notebook, closing):
    notebook.ok(f"import os, sys; {closing}")
    assert notebook.ok("print('heard')").stdout == "heard\n"


def test_character_split_between_writes_arrives_whole(notebook):
    pieces = []
    code = "import os, time\nos.write(1, b'\\xe2\\x82'); time.sleep(0.05); os.write(1, b'\\xac \\xff');"
    assert notebook.sandbox.run(Cell(code), pieces.append).stdout == "€ \ufffd"
    assert "".join(piece.text for piece in pieces) == "€ \ufffd"


def test_output_is_cut_at_its_limit_and_the_cell_finishes(start):
    notebook = start(max_output_bytes=1000)
    outcome = notebook.ok("print('€' * 100_000); finished = True; 'r' * 5000")
    assert (outcome.stdout, len(outcome.result), outcome.truncated) == ("€" * 333, 1000, True)
    assert not notebook.ok("finished").truncated


def test_traceback_shows_only_the_users_frames(notebook):
    notebook.ok("def share(n):\n    return 1 / n")
    error = notebook.run("share(0)").error
    assert (error.name, error.message) == ("ZeroDivisionError", "division by zero")
    assert error.traceback.count("  File ") == 2
    assert "return 1 / n" in error.traceback
    assert "\x1b" not in error.traceback


@pytest.mark.parametrize(
    ("code", "name", "hint"),
    [
        ("exit()", "SystemExit", ""),
        ("if x = 1: pass", "SyntaxError", ""),
        ("%nonsense", "UsageError", "nonsense"),
        ("%%time\n[][0]", "IndexError", ""),
        ("raise ExceptionGroup('both', [KeyError(1), OSError()])", "ExceptionGroup", "both"),
        ("class Odd(Exception):\n    def __str__(self): 1 / 0\nraise Odd", "Odd", ""),
        ("def down(): down()\ndown()", "RecursionError", ""),
        ("input()", "EOFError", "Nobody can answer"),
        ("import torch", "ModuleNotFoundError", "cloche runtimes build"),
        ("raise ImportError('Run pip install extra.')", "ImportError", "no network"),
        ("open('/report.txt', 'w')", "OSError", "/mnt/data"),
    ],
)
def test_errors_end_only_the_cell(notebook, code, name, hint):
    notebook.ok("kept = 1")
    outcome = notebook.run(code)
    assert (outcome.status, outcome.error.name) == (Status.ERROR, name)
    assert hint in outcome.error.message
    assert notebook.value("kept") == "1"


def test_failed_pip_install_says_what_is_installed_instead(notebook):
    stderr = notebook.ok("!pip install torch").stderr
    assert "no network" in stderr
    assert "scikit-learn" in stderr


def test_shell_cell_gives_its_exit_code_and_its_own_environment(notebook):
    outcome = notebook.run("echo $WORD; exit 3", language="shell", env=(("WORD", "hello"),))
    assert (outcome.status, outcome.exit_code, outcome.stdout) == (Status.ERROR, 3, "hello\n")
    assert notebook.value("import os; 'WORD' in os.environ") == "False"


def test_magic_that_is_also_valid_python_runs_unless_its_name_is_bound(notebook):
    notebook.ok("cd /tmp")
    assert notebook.value("pwd") == "'/tmp'"
    notebook.ok("ls, la = 5, 3")
    assert notebook.value("ls -la") == "2"


def test_shell_cell_of_any_length_starts_in_the_workspace(notebook):
    notebook.ok("import os; os.chdir('/tmp')")
    assert notebook.ok("pwd", language="shell").stdout == "/mnt/data\n"
    assert notebook.ok(f"wc -c <<END\n{'x' * 200_000}\nEND", language="shell").stdout == "200001\n"


def test_environment_that_cannot_be_set_fails_only_its_cell(notebook):
    assert notebook.run("1", env=(("SET", "1"), ("A=B", "1"))).error.name == "ValueError"
    assert notebook.value("import os; 'SET' in os.environ") == "False"


@pytest.mark.parametrize(
    "mishap",
    [
        "held = []\nwhile True: held.append(open('/dev/null'))",
        "from unittest.mock import patch; patch('os.listdir', return_value=['a']).start()",
    ],
)
def test_what_a_cell_leaves_behind_does_not_cost_the_interpreter(notebook, mishap):
    notebook.run(f"kept = 7\n{mishap}")
    assert notebook.value("kept") == "7"
    assert "kept" in notebook.sandbox.save(lambda chunks: str(sum(map(len, chunks))), (), 2**30).names


def test_host_bounds_an_error_itself(notebook):
    notebook.ok("from cloche.guest.cells import tracebacks; tracebacks.MAX_TRACEBACK_CHARS = 10**9")
    outcome = notebook.run("raise type('E' * 10**6, (Exception,), {})('é' * 10**6)")
    assert (outcome.error.name, len(outcome.error.traceback)) == ("E" * 200, 64_000)
    assert (outcome.error.message, outcome.truncated) == ("é" * 2**19, True)


def test_an_answer_carried_in_an_exception_arrives_whole_and_unchanged(notebook):
    notebook.ok("import socket\nclass Final(BaseException): pass")
    outcome = notebook.run("try: raise socket.gaierror\nexcept OSError: raise Final('a' * 500_000)")
    assert (outcome.error.message, outcome.truncated) == ("a" * 500_000, False)


def test_pkg_resources_lists_the_packages_without_a_warning(notebook):
    outcome = notebook.run("import pkg_resources\n'pandas' in [d.project_name for d in pkg_resources.working_set]")
    assert (outcome.result, outcome.stderr) == ("True", "")


def test_timeout_keeps_output_and_variables_and_stops_only_its_own_children(notebook):
    notebook.ok("import subprocess; earlier = subprocess.Popen(['sleep', '100'])")
    outcome = notebook.run(
        "later = subprocess.Popen(['sleep', '100']); print('so far', end='')\nlater.wait()", timeout_s=1
    )
    assert (outcome.status, outcome.stdout) == (Status.TIMEOUT, "so far")
    assert "later.wait()" in outcome.error.traceback
    assert notebook.value("earlier.poll(), later.wait()") == "(None, -9)"


def test_interrupted_await_does_not_resume_later(notebook):
    assert notebook.run("import asyncio; n = 1\nawait asyncio.sleep(1.5); n = 2", timeout_s=1).status is Status.TIMEOUT
    assert notebook.value("await asyncio.sleep(1); n") == "1"


def test_cancellation_interrupts(notebook):
    cancellation = Cancellation()
    cell = Cell("import time; print('started'); time.sleep(100)")
    outcome = notebook.sandbox.run(cell, lambda _: threading.Thread(target=cancellation.cancel).start(), cancellation)
    assert outcome.status is Status.CANCELLED


def test_cell_that_is_cancelled_as_it_starts_is_not_killed(notebook):
    cancellation = Cancellation()
    cancellation.cancel()
    # The pause stands for a slow fork: the request and its interrupt both arrive before the interpreter looks.
    notebook.ok("""
import time, cloche.guest.standby as standby
dismiss = standby.Standby.dismiss_old
standby.Standby.dismiss_old = lambda self, **how: (dismiss(self, **how), time.sleep(0.5))
""")
    outcome = notebook.sandbox.run(Cell("time.sleep(100)"), None, cancellation)
    assert (outcome.status, outcome.memory) == (Status.CANCELLED, Memory.KEPT)
    assert notebook.value("6 * 7") == "42"


def test_exit_ends_only_the_cell_after_a_reset(notebook):
    assert notebook.run("%reset -f\nexit()").error.name == "SystemExit"


def test_forked_child_does_not_become_a_second_interpreter(notebook):
    notebook.ok("import os; parent = os.getpid(); child = os.fork()")
    assert notebook.value("os.getpid() == parent, os.wait() == (child, 0)") == "(True, True)"
    assert notebook.run("os.wait()").error.name == "ChildProcessError"


def test_module_written_in_one_cell_imports_in_the_next(notebook):
    assert notebook.run("import mine").error.name == "ModuleNotFoundError"
    notebook.ok("%%writefile mine.py\nANSWER = 42")
    assert notebook.value("import mine; mine.ANSWER") == "42"


@pytest.mark.parametrize("folder", ["/home/user/lib", "/tmp/lib", "lib"])
def test_folder_that_appears_after_a_failed_import_is_searched(notebook, folder):
    assert notebook.run(f"import sys; sys.path.append({folder!r}); import mine").error.name == "ModuleNotFoundError"
    notebook.ok(f"import os; os.mkdir({folder!r}); open('{folder}/mine.py', 'w').write('ANSWER = 42')")
    assert notebook.value("import mine; mine.ANSWER") == "42"


@pytest.mark.parametrize(
    ("code", "count"),
    [
        ("plt.plot([1, 2])", 1),
        ("plt.plot([1, 2]); plt.show(); plt.plot([2, 1]); plt.show()", 2),
        ("fig, ax = plt.subplots(); fig", 1),
        ("fig, ax = plt.subplots(); fig.show(); plt.show()", 1),
        ("plt.plot([1, 2]); plt.savefig('a.png'); plt.close()", 0),
        ("plt.figure();", 0),
        ("plt.switch_backend('pdf'); plt.plot([1, 2]); plt.show()", 1),
        ("from PIL import Image; Image.new('L', (4, 4)).show()", 1),
    ],
)
def test_each_chart_is_shown_once(notebook, code, count):
    images = notebook.images(f"import matplotlib.pyplot as plt\n{code}")
    assert [base64.b64decode(image)[:4] for image in images] == [b"\x89PNG"] * count
    assert notebook.images("pass") == []


@pytest.mark.parametrize(
    ("extra", "grown"),
    [
        ("pass", False),
        ("plt.gcf().set_layout_engine('constrained'); plt.suptitle('above', y=1.2)", True),
        ("plt.legend(loc='upper left', bbox_to_anchor=(1.3, 1))", True),
        ("plt.suptitle('above', y=1.2)", True),
        ("plt.xticks([0], ['a very long name for a label'], rotation=90)", True),
        ("plt.yticks([1], ['far' + ' ' * 40])", True),
    ],
)
def test_shown_chart_grows_to_hold_what_lies_outside(notebook, extra, grown):
    (image,) = notebook.images(f"import matplotlib.pyplot as plt\nplt.plot([1, 2], label='line'); {extra};")
    width, height = struct.unpack(">II", base64.b64decode(image)[16:24])
    assert (width > 640 or height > 480) == grown


@pytest.mark.parametrize(
    ("extra", "bounds"),
    [("pass", None), ("plt.figtext(1.1, 0.5, 'Outside')", "tight"), ("plt.subplots_adjust(right=0.5)", "tight")],
)
def test_shown_chart_is_what_saving_gives_also_after_a_change_of_style(notebook, extra, bounds):
    """One that fills its figure is shown whole. Any other is cut, or grown, to what it holds."""
    draw = f"""
import io, matplotlib.pyplot as plt, numpy
from cloche.guest.libraries.charts import render
def is_the_same():
    plt.plot([1, 2]); plt.title('Same', size=20, weight='bold'); plt.xlabel('Same'); plt.ylabel('Same', family='serif')
    {extra}
    shown = plt.imread(io.BytesIO(render(plt.gcf())))
    plt.savefig('a.png', bbox_inches={bounds!r}); plt.close()
    return numpy.array_equal(shown, plt.imread('a.png'))
is_the_same()
"""
    assert notebook.value(draw) == "True"
    assert notebook.value("plt.rcParams['font.sans-serif'] = ['DejaVu Sans Mono']; is_the_same()") == "True"


def test_saving_after_show_saves_the_chart_and_not_a_blank(notebook):
    code = (
        "import matplotlib.pyplot as plt\nplt.plot([1, 2]); plt.show(); plt.savefig('a.png'); plt.imread('a.png').min()"
    )
    assert float(notebook.value(f"{code}.item()")) == 0


@pytest.mark.parametrize("setup", ["pass", "plt.style.use('classic')", "plt.rcParams['font.family'] = 'SimHei'"])
def test_labels_in_any_script_have_glyphs(notebook, setup):
    outcome = notebook.ok(
        f"import matplotlib.pyplot as plt; {setup}\nplt.title('Übersicht Доход Έσοδα 销量 りんご 매출')\n"
        "for kind in ('pdf', 'svg', 'eps'): plt.savefig(f'a.{kind}')"
    )
    assert (len(outcome.displays), outcome.stderr) == (1, "")


def test_label_with_a_formula_has_glyphs_too(notebook):
    outcome = notebook.ok("""
import matplotlib.pyplot as plt
from matplotlib.mathtext import MathTextParser
plt.title('Площадь 面积 넓이 ひろさ ($m^2$)'); plt.savefig('a.svg'); plt.savefig('a.pdf')
labels = 'Łź面积$m$ひ', r'$S_{넓이} \\text{円}$'
''.join(chr(glyph[2]) for label in labels for glyph in MathTextParser('path').parse(label).glyphs)
""")
    assert (outcome.result, len(outcome.displays), outcome.stderr) == ("'Łź面积mひS넓이円'", 1, "")


def test_chart_is_the_same_after_low_descriptors_are_closed_and_reused(start):
    draw = "import matplotlib.pyplot as plt; plt.title('Quiz 销量');"
    careless = "import os; os.closerange(3, 100); files = [open('/etc/passwd') for _ in range(9)]"
    assert start().images(f"{careless}\n{draw}") == start().images(draw)


def test_fonts_are_embedded_in_a_pdf_and_usable_in_a_forked_child(notebook):
    notebook.ok("""
import os, pypdf, matplotlib.pyplot as plt
plt.rcParams['pdf.fonttype'] = 42; plt.title('Quiz Доход')
if not os.fork():
    plt.savefig('a.pdf'); os._exit(0)
os.wait()
""")
    assert "Quiz Доход" in notebook.value("pypdf.PdfReader('a.pdf').pages[0].extract_text()")


def test_report_holds_every_script_in_the_standard_fonts(notebook):
    words = "Zürich Łódź Москва Αθήνα 销售额 ひらがな 売込 서울 end"
    notebook.ok(f"""
import pypdfium2
from reportlab.lib.styles import getSampleStyleSheet
from reportlab.pdfbase.pdfmetrics import stringWidth
from reportlab.platypus import Paragraph, SimpleDocTemplate, Table
SimpleDocTemplate('a.pdf').build([Paragraph({words!r}, getSampleStyleSheet()['Heading3']), Table([[{words!r}]])])
""")
    text = notebook.ok("print(pypdfium2.PdfDocument('a.pdf')[0].get_textpage().get_text_range())").stdout
    assert text.split() == words.split() * 2
    fonts = "pypdf.PdfReader('a.pdf').pages[0]['/Resources']['/Font'].values()"
    lacking = f"import pypdf; sorted(f['/BaseFont'] for f in {fonts} if '/FontDescriptor' not in f.get_object())"
    assert notebook.value(lacking) == "['/Helvetica', '/Helvetica-BoldOblique']"
    assert notebook.value("stringWidth('销售额', 'Helvetica', 10)") == "30.0"


def test_plotly_image_says_what_works_instead(notebook):
    outcome = notebook.run("import plotly.graph_objects as go\ngo.Figure().write_image('a.png')")
    assert "Use write_html" in outcome.error.message


def test_plotly_figure_is_a_display(notebook):
    outcome = notebook.ok("import plotly.graph_objects as go\ngo.Figure(go.Bar(y=[3, 1])).show()")
    (display,) = outcome.displays
    assert json.loads(display["application/vnd.plotly.v1+json"])["data"][0]["y"] == [3, 1]
    assert outcome.stdout == ""


def test_frame_has_text_and_html_with_every_column(notebook):
    outcome = notebook.ok("import pandas as pd; pd.DataFrame([range(30)]).add_prefix('column_')")
    assert "column_15" in outcome.result
    assert "<table" in outcome.displays[0]["text/html"]


def test_threaded_libraries_work_under_the_filter(notebook):
    code = """
import duckdb, multiprocessing, numpy, polars
with multiprocessing.Pool(2) as pool: pooled = pool.map(abs, [-1])
square = numpy.ones((400, 400))
rows = duckdb.sql('select sum(range) from range(5)').fetchall()
pooled, rows, polars.Series([1, 2]).sum(), int((square @ square)[0, 0])
"""
    assert notebook.value(code) == "([1], [(10,)], 3, 400)"


def test_text_hashes_alike_in_an_interpreter_that_starts_afresh(notebook):
    """As it does after a restart of the server, with variables that hold hashes."""
    printed = notebook.ok("print(hash('north'))\n!python -S -c \"print(hash('north'))\"").stdout.split()
    assert printed == [printed[0]] * 2
