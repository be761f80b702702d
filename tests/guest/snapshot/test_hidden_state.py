"""State that no variable shows: it wakes as it was, or it is named. Plain work has nothing named."""

# The cells are written as people type them.
# ruff: noqa: E501

import pytest

KEPT = {
    "the order of sets, now and after changes": (
        """
        import random
        draw = random.Random(1); literal = {8, 16, 24, 32, 0, 40}; sets = []
        for size in (0, 1, 2, 5, 20, 300, 9000):
            for make in (int, str, lambda n: (n, "a"), lambda n: n / 7):
                made = {make(draw.randrange(size * 64)) for _ in range(size)}
                sets.append(frozenset(made))
                for member in draw.sample(sorted(made), len(made) // 2): made.remove(member)
                if made: made.pop()
                sets.append(made)
        emptied = set(range(99)); emptied -= set(range(98)); emptied.pop()
        class Tags(set): pass
        class Fixed(frozenset): pass
        sets += [emptied, Tags([40, 32, 8, 0]), Fixed([40, 32, 8, 0]), {-1, -2}]; alias = [literal]
        def constant(): return [n for n in {40, 8, 32, 0, 16}], {"b", "a", "d", "c", "e", 64, 0}
        """,
        """
        print(literal, alias[0] is literal, [list(each) for each in sets], constant())
        for each in sets:
            if isinstance(each, set): each.update(range(0, 200, 8)); each.pop()
        [list(each) for each in sets]
        """,
    ),
    "the order of sets whose members hash by address": (
        """
        class Node: pass
        nodes = [Node() for _ in range(40)]; chosen = set(nodes); order = list(chosen)
        for node in nodes: node.near = frozenset(nodes[:5]); node.first = list(node.near)
        numbers = {1.5, float("nan"), 7.0, 3.0, None}; texts = list(map(str, numbers))
        """,
        """
        print(list(chosen) == order, all(node in chosen for node in nodes), Node() in chosen, list(map(str, numbers)) == texts)
        chosen.remove(order[3]); chosen.add(Node()); chosen.update(nodes)
        len(chosen), all(list(node.near) == node.first for node in nodes)
        """,
    ),
    "is between a variable and what holds it": (
        "import sys; MISSING, limit, rate, word = 'n/a ' + str(1), 10**6, 0.1 * 3, 'word'; row = [MISSING, limit, rate]\ndef f(x=MISSING): return x is MISSING",
        "row[0] is MISSING, row[1] is limit, row[2] is rate, f(), sys.intern('word') is word",
    ),
    "what the user's pickling leaves out": (
        """
        class Meter:
            def __init__(self): self.total, self.cache, self.wakes = 5, {"a": 1}, 0
            def __getstate__(self): return {"total": self.total, "wakes": self.wakes}
            def __setstate__(self, state): vars(self).update(state, cache={}, fresh=True); self.wakes += 1
        class Point:
            __slots__ = ("x", "note")
            def __init__(self, x): self.x = x
            def __reduce__(self): return Point, (self.x,)
        class Stack(list):
            def __reduce__(self): return Stack, ()
        meter, point, stack = Meter(), Point(1), Stack([1, 2]); point.note = "n"; cache = meter.cache
        """,
        "vars(meter), meter.cache is cache, point.note, stack",
    ),
    "what a library's pickling leaves out": (
        """
        import random, polars as pl; from PIL import Image; from bs4 import BeautifulSoup
        picture = Image.new("L", (2, 2)); picture.label = "cat"; draw = random.Random(1); draw.tags = ["a"]
        table = pl.DataFrame({"a": [2, 1]}).sort("a"); table.note = 3
        soup = BeautifulSoup("<ul><li>a</li><li>b</li></ul>", "lxml"); items = soup.find_all("li")
        """,
        "items[1].string = 'c'; picture.label, draw.tags, table.note, table.flags, str(soup), items[0].parent is soup.ul",
    ),
    "tracebacks, counters and the counts of a cache": (
        """
        import functools, itertools
        def fail(n): return [1 / n]
        try: fail(0)
        except ZeroDivisionError as error: caught = error
        square = functools.cache(lambda n: n * n); [square(n % 3) for n in range(10)]
        numbers = itertools.count(5, 2); next(numbers)
        """,
        "import traceback; traceback.format_exception(caught), square.cache_info(), next(numbers)",
    ),
    "callbacks on matplotlib's figures": (
        """
        import numpy as np, matplotlib.pyplot as plt
        from matplotlib.backends.backend_agg import FigureCanvasAgg
        from matplotlib.widgets import Slider
        fig, (c, right, low) = plt.subplots(3, figsize=(2, 2)); f = c.twinx(); heard = []
        c.callbacks.connect("ylim_changed", lambda a: f.set_ylim(*[v * 1.8 + 32 for v in a.get_ylim()]))
        number = c.callbacks.connect("ylim_changed", heard.append)
        image = right.imshow([[0, 1]]); bar = fig.colorbar(image); image.add_callback(lambda _: heard.append("image"))
        slider = Slider(low, "n", 0, 9); slider.on_changed(heard.append)
        fig.canvas.mpl_connect("draw_event", lambda _: heard.append("drawn"))
        other = plt.Figure(figsize=(1, 1), facecolor="red"); canvas = FigureCanvasAgg(other); canvas.draw()
        """,
        """
        c.callbacks.disconnect(number); c.set_ylim(0, 100); image.set_clim(0, 50); image.set_cmap("gray"); image.set_alpha(0.5); slider.set_val(3); fig.savefig("a.png")
        f.get_ylim(), bar.ax.get_ylim(), bar.cmap.name, heard, other.canvas is canvas, np.asarray(canvas.buffer_rgba())[0, 0]
        """,
    ),
    "parts and callbacks of plotly's figures": (
        """
        import plotly.graph_objects as go
        fig = go.Figure([go.Bar(y=[1]), go.Bar(y=[2])]); trace, axis, heard = fig.data[1], fig.layout.xaxis, []
        fig.layout.yaxis.on_change(lambda _, span: heard.append(span), "range")
        """,
        "trace.name = 'b'; axis.title.text = 'x'; fig.layout.yaxis.range = [0, 5]; fig.data[1].name, fig.layout.xaxis.title.text, heard",
    ),
    "arrays own their memory, and lend it": (
        """
        import numpy as np, polars as pl, pyarrow as pa
        large = np.arange(3_000_001); source = np.arange(9.); column, series = pa.array(source[2:]), pl.Series(source)
        """,
        "print(large.flags.owndata, large.base, large.sum()); large.resize(5, refcheck=False); source[3] = -1; large, column[1], series[3]",
    ),
    "duckdb's settings and variables": (
        """
        import duckdb
        duckdb.sql("set variable rate = 0.2; set variable \\"it's\\" = {'a': ['x, y', null]}; set variable nothing = null")
        duckdb.sql("set integer_division = true; set timezone = 'Asia/Tokyo'; set default_null_order = 'nulls_first'; set threads = 1")
        """,
        """
        print(duckdb.sql("select 100 * getvariable('rate'), getvariable('it''s'), 7 / 2, to_timestamp(0)::varchar").fetchall())
        duckdb.sql("select * from (values (1), (null)) order by 1").fetchall()
        """,
    ),
    "polars' generator, categories and functions": (
        """
        import polars as pl
        k, calls = 2, []
        def scale(v): calls.append(v); return v * k
        lazy = pl.LazyFrame({"a": [1, 2]}).select(pl.col("a").map_elements(scale, return_dtype=pl.Int64))
        term = pl.col("a").map_batches(lambda s: s + k, return_dtype=pl.Int64); branch = pl.when(pl.col("a") > 0).then(term)
        pl.set_random_seed(1); x = pl.Series(range(1000)); x.sample(3)
        kinds = pl.Series(["z", "m", "a"], dtype=pl.Categorical).slice(1).reverse()
        own = pl.Series(["y", "b"], dtype=pl.Categorical(pl.Categories("own"))).reverse()
        @pl.api.register_series_namespace("mine")
        class Mine:
            def __init__(self, series): self.size = len(series)
        """,
        "k = 10; lazy.select(term, b=branch).collect().rows(), sorted(calls), x.sample(4).to_list(), kinds.to_physical().to_list(), own.to_physical().to_list(), x.mine.size",
    ),
    "redirected streams": (
        "import io, sys; sys.stdout.reconfigure(errors='replace'); screen = sys.stdout; sys.stdout = log = io.StringIO(); sys.stdin = io.StringIO('a\\nb\\n'); print(input())",
        "print(input()); sys.stdout = screen; log.getvalue(), screen.errors",
    ),
    "streams that were swapped": ("import sys; sys.stderr = sys.stdout", "print('here', file=sys.stderr)"),
    "signal handlers and hooks": (
        """
        import atexit, codecs, gc, os, signal, sys, threading
        heard = []
        signal.signal(signal.SIGUSR1, lambda *_: heard.append("signal")); signal.signal(signal.SIGTERM, signal.SIG_IGN)
        atexit.register(heard.append, "exit"); atexit.register(print, "no"); atexit.unregister(print)
        codecs.register_error("dash", lambda error: ("-", error.end))
        sys.addaudithook(lambda event, _: event == "mine" and heard.append(event))
        threading.excepthook = lambda _: heard.append("thread"); sys.excepthook = lambda *_: heard.append("error")
        gc.disable(); gc.set_threshold(5, 6); sys.setswitchinterval(0.5); sys.answer = 42
        class Finder:
            def find_spec(self, name, *_): name == "nowhere" and heard.append(name)
        sys.meta_path.append(Finder())
        """,
        """
        signal.raise_signal(signal.SIGUSR1); signal.raise_signal(signal.SIGTERM); sys.audit("mine"); sys.excepthook(1, 2, 3)
        thread = threading.Thread(target=lambda: 1 / 0); thread.start(); thread.join()
        try: import nowhere
        except ImportError: atexit._run_exitfuncs()
        heard, "é".encode("ascii", "dash"), gc.isenabled(), gc.get_threshold(), sys.getswitchinterval(), sys.answer
        """,
    ),
    "state in the standard library": (
        """
        import copyreg, decimal, logging, mimetypes, multiprocessing, numbers, os, socket, tempfile, textwrap, urllib.parse
        import xml.etree.ElementTree as ET
        from html.entities import html5
        mimetypes.add_type("text/x-mine", ".mine"); ET.register_namespace("m", "urn:mine"); logging.addLevelName(25, "NOTE")
        socket.setdefaulttimeout(3); decimal.DefaultContext.prec = 7; tempfile.tempdir = "/mnt/data"
        urllib.parse.uses_relative.append("mine"); html5["mine;"] = "!"; multiprocessing.set_start_method("spawn")
        class Money: pass
        numbers.Number.register(Money)
        def configure():
            import string
            string.Template.delimiter = "%"
        configure(); os.environ["TZ"] = "Asia/Tokyo"
        """,
        """
        import html, string, time
        html5["later;"] = "?"
        print(mimetypes.guess_type("a.mine"), ET.tostring(ET.Element("{urn:mine}a")), logging.getLevelName(25), socket.getdefaulttimeout())
        print(decimal.Context().prec, tempfile.gettempdir(), "mine" in urllib.parse.uses_relative, html.unescape("&mine;&later;"))
        isinstance(Money(), numbers.Number), string.Template.delimiter, multiprocessing.get_start_method(), time.tzname
        """,
    ),
    "state in other libraries": (
        """
        import io, logging, jinja2.defaults, joblib, numpy as np, pyarrow as pa, plotly.express as px
        from pandas.api.extensions import register_series_accessor
        from PIL import Image
        from reportlab import rl_config
        from reportlab.pdfbase import pdfmetrics, ttfonts
        from tqdm import tqdm
        Image.MAX_IMAGE_PIXELS = None; px.defaults.width = 300; rl_config.invariant = 1; pa.set_cpu_count(3)
        jinja2.defaults.DEFAULT_FILTERS["twice"] = lambda n: 2 * n; np.ma.masked_print_option.set_display("?")
        pdfmetrics.registerFont(ttfonts.TTFont("Mine", "Vera.ttf")); tqdm.pandas(disable=True); joblib.parallel_config(n_jobs=3)
        log = io.StringIO(); logging.getLogger("PIL").addHandler(logging.StreamHandler(log))
        @register_series_accessor("money")
        class Money:
            def __init__(self, series): self.total = series.sum()
        """,
        """
        import pandas as pd
        logging.getLogger("PIL").error("heard")
        print(Image.MAX_IMAGE_PIXELS, px.defaults.width, rl_config.invariant, pa.cpu_count(), jinja2.Environment().from_string("{{ 2 | twice }}").render())
        np.ma.array([1], mask=[1]), pdfmetrics.stringWidth("a", "Mine", 9), pd.Series([1]).progress_apply(str)[0], pd.Series([4]).money.total, joblib.effective_n_jobs(None), log.getvalue()
        """,
    ),
    "modules made by hand, finalisers, iterators and progress bars": (
        """
        import sqlite3, sys, types, weakref, xml.etree.ElementTree as ET
        from tqdm import tqdm
        made = types.ModuleType("made"); made.n = 1; sys.modules["made"] = made; del made
        class Thing: pass
        thing, heard = Thing(), []; weakref.finalize(thing, heard.append, "gone"); near = weakref.proxy(thing)
        prices = {"a": 1, "b": 2}; pairs = iter(prices.items()); next(pairs)
        bar = tqdm(total=3); bar.update(); nothing = ET.register_namespace("q", "urn:q")
        with tqdm(range(2)) as done: list(done)
        db = sqlite3.connect(":memory:"); db.executescript("create table t(n); insert into t values (1); insert into t values (2), (3)")
        """,
        """
        import made
        near.n = 2; print(thing.n); del thing, near; prices["b"] = 9; bar.update(); bar.close()
        print(db.execute("select last_insert_rowid(), changes()").fetchall(), db.total_changes)
        made.n, heard, list(pairs), bar.n, done.n, ET.tostring(ET.Element("{urn:q}a"))
        """,
    ),
    "IPython's settings, and the annotations of cells": (
        """
        from IPython.core.magic import register_line_magic
        @register_line_magic
        def twice(line): return line * 2
        class Secret: pass
        get_ipython().display_formatter.formatters["text/plain"].for_type(Secret, lambda _, out, __: out.text("hidden"))
        %precision 2
        %alias greet echo hello
        limit: int = 3
        """,
        """
        %greet
        doubled = %twice ab
        1 / 3, doubled, Secret(), __import__("__main__").__annotations__
        """,
    ),
}

NAMED = {
    "threads and timers": (
        """
        import _thread, signal, threading, time
        threading.Thread(target=time.sleep, args=[99], name="nap").start(); signal.alarm(99)
        timer = threading.Timer(99, print); timer.name = "later"; timer.start(); del timer
        def bare(): begun.set(); time.sleep(99)
        begun = threading.Event(); _thread.start_new_thread(bare, ()); begun.wait()
        """,
        ["thread nap", "timer later", "thread bare", "timer signal.alarm"],
    ),
    "processes": (
        """
        import os, subprocess, time
        subprocess.Popen(["sleep", "98"]); os.system("setsid sleep 99 &")
        while subprocess.run(["pgrep", "-xf", "sleep 99"]).returncode: pass
        if not os.fork(): time.sleep(99)
        """,
        ["process sleep 98", "process sleep 99", "process forked by a cell"],
    ),
    "work in a pool that no variable holds": (
        "import concurrent.futures as cf, time; cf.ThreadPoolExecutor(thread_name_prefix='pool').submit(time.sleep, 99);",
        ["thread pool_0"],
    ),
    "tasks": (
        "import asyncio; asyncio.create_task(asyncio.sleep(99), name='nap'); await asyncio.sleep(0)",
        ["task nap"],
    ),
    "descriptors": (
        "import os; fd = os.open('a', os.O_CREAT | os.O_WRONLY); fd = os.dup2(fd, 50); os.dup2(fd, 2); os.nice(1);",
        ["file descriptor 2", "file descriptor 50", "os.nice"],
    ),
    "a connection that pickling leaves out": (
        """
        import socket
        class Client:
            def __getstate__(self): return {"name": self.name}
        client = Client(); client.name, client.line = "a", socket.socket()
        """,
        ["part of client"],
    ),
    "a private attribute of a subclass that cannot be saved": (
        "import random\nclass Dice(random.Random): pass\ndice = Dice(); dice._rolls = (n for n in range(3))",
        ["part of dice"],
    ),
    "an iterator whose dictionary has other keys": (
        "table = dict(a=1, b=2); values = iter(table.values()); next(values); del table['a']; table['c'] = 3",
        ["values"],
    ),
    "half of a line ending": (
        r"import io; text = io.StringIO('a\r\n', newline=''); text.truncate(2);",
        ["part of text"],
    ),
    "the other frames of a picture": (
        "from PIL import Image; Image.new('L', (1, 1)).save('a.gif', append_images=[Image.new('L', (1, 1), 9)]); film = Image.open('a.gif')",
        ["part of film"],
    ),
    "a set too large to keep in order": ("things = {object() for _ in range(3000)}", ["part of things"]),
    "ids and hashes": (
        """
        import numpy as np
        class Thing: pass
        a, word = Thing(), "text " + str(1); by_hash, by_text, of_word = {hash(a): 1}, {f"k{id(a)}": 1}, {id(word): 1}
        column, pair, plain = np.array([id(a)]), hash((a, 1)) | 1 << 60, [10**13, "12345678901234"]
        """,
        ["part of by_hash", "part of by_text", "part of of_word", "part of column", "part of pair"],
    ),
    "what a library was given and cannot be saved": (
        "import socket, jinja2.defaults; jinja2.defaults.DEFAULT_NAMESPACE['line'] = socket.socket()",
        ["jinja2.defaults.DEFAULT_NAMESPACE"],
    ),
}

DUCKDB = {
    "macros": "duckdb.sql('create macro twice(n) as 2 * n')",
    "views and registered frames": "import pandas; duckdb.register('t', pandas.DataFrame({'a': [1]}));",
    "attached databases": "duckdb.sql(\"attach ':memory:' as other\")",
    "functions": "duckdb.create_function('f', lambda n: n, [int], int);",
    "uncommitted changes": "duckdb.execute('begin');",
    "sequences": "duckdb.sql('create sequence s')",
    "random numbers": "duckdb.sql('select setseed(0.5)').fetchall()",
    "rows that were not yet fetched": "duckdb.execute('from range(3)').fetchone()",
}

PLAIN = {
    "pandas and charts": """
        import json, logging, os, re, shutil, tempfile, warnings, numpy as np, pandas as pd, matplotlib, matplotlib.pyplot as plt
        matplotlib.use("Agg"); warnings.filterwarnings("ignore"); logging.basicConfig(); logging.info("a"); re.compile("a")
        df = pd.DataFrame({"k": list("abab"), "v": [1, 2, np.nan, 4], "id": range(4)}); names, values = set(df.k), set(df.v)
        os.makedirs("out"); df.to_csv("out/a.csv"); shutil.copy("out/a.csv", "b.csv"); json.dumps({}); tempfile.mkdtemp()
        with pd.ExcelWriter("a.xlsx") as writer: df.to_excel(writer)
        plt.style.use("ggplot"); plt.figure(); plt.imshow([[1]]); plt.colorbar(); plt.title("t"); plt.savefig("a.png"); plt.show()
        fig, _ = plt.subplots(3, 3, sharex=True); key = hash("text"); df.groupby("k").v.sum().plot.bar()
    """,
    "queries": """
        import duckdb, pandas as pd, polars as pl
        df = pd.DataFrame({"k": list("abab"), "v": range(4)}); table = pl.from_pandas(df).group_by("k").sum()
        sums = duckdb.sql("select k, sum(v) from df group by k").df(); duckdb.execute("copy df to 'a.csv'")
        count = duckdb.execute("select count(*) from 'a.csv'").fetchone(); duckdb.sql("from df")
    """,
    "workers that are done": """
        import concurrent.futures as cf, joblib, multiprocessing, subprocess, threading
        from tqdm import tqdm
        results = joblib.Parallel(2)(joblib.delayed(abs)(n) for n in tqdm(range(4)))
        joblib.Parallel(2, backend="threading")(joblib.delayed(abs)(n) for n in range(4)); joblib.dump(results, "a.joblib")
        def work():
            with multiprocessing.Pool(2) as pool, cf.ThreadPoolExecutor() as threads: pool.map(abs, [1]); list(threads.map(abs, [1]))
            timer = threading.Timer(99, print); timer.start(); timer.cancel(); subprocess.run("true")
        work(); (n for n in results)
    """,
}


@pytest.mark.parametrize("case", KEPT)
def test_it_wakes_as_it_was(new_notebook, case):
    before, after = KEPT[case]
    steady, paused = new_notebook(), new_notebook()
    steady.run(before)
    paused.run(before)
    assert [paused.hibernate(), paused.hibernate()] == [{}, {}]
    assert paused.run(after) == steady.run(after) != ""


@pytest.mark.parametrize("case", NAMED)
def test_it_is_named_once(notebook, case):
    cell, names = NAMED[case]
    notebook.run(cell)
    assert sorted(notebook.hibernate()) == sorted(names)
    if case != "a set too large to keep in order":  # its order changes again
        assert notebook.hibernate().keys() <= {name for name in names if case == "ids and hashes"}


@pytest.mark.parametrize("what", DUCKDB)
def test_what_duckdb_holds_is_named(notebook, what):
    notebook.run(f"import duckdb; {DUCKDB[what]}")
    assert notebook.hibernate() == {"duckdb default connection": f"its {what} are not saved"}


@pytest.mark.parametrize("case", PLAIN)
def test_plain_work_has_nothing_named(notebook, case):
    notebook.run(PLAIN[case])
    assert notebook.hibernate() == {}


def test_pythons_own_importers_are_not_saved_as_the_users(notebook):
    importers = "len(sys.meta_path), len(sys.path_hooks), sys.modules['zipimport'].zipimporter in sys.path_hooks"
    notebook.run("import sys; sys.path_hooks.append(lambda path: __import__('missing'))")
    before = notebook.run(importers)
    assert notebook.hibernate() == {}
    assert notebook.stored_bytes < 20_000
    assert notebook.run(importers) == before
