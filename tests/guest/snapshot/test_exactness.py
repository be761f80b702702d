"""Each case is a cell and a later cell. After two hibernations, the later one must print what it prints with none."""

# The cells are written as people type them.
# ruff: noqa: E501

import pytest

PYTHON = {
    "functions use the live globals": (
        """
        rate, hits = 2, 0
        def price(n, *, unit="kg", seen=[]):
            "Doc."
            global hits
            hits += 1; seen.append(n)
            return n * rate, unit, seen
        price(1); price.tag = 7
        """,
        "import inspect; rate = 10; price(3), hits, price.tag, price.__doc__, inspect.getsource(price)",
    ),
    "closures share their variables": (
        """
        def counter():
            n = 0
            def up():
                nonlocal n; n += 1
            def fact(k): return 1 if k < 2 else k * fact(k - 1)
            return up, lambda: n, fact
        up, read, fact = counter(); up()
        """,
        "up(); read(), fact(5)",
    ),
    "one object stays one object": (
        """
        import types
        inner = [1]; a = {"x": inner}; b = [inner, a, a["x"]]; loop = []; loop.append(loop); alias = b
        text = "long " * 999; pair = (inner, 2); both = [text, pair]
        missing = object(); slots = {"k": missing}
        keys, proxy = a.keys(), types.MappingProxyType(a)
        raw = bytearray(300_000); raws = [raw]; window = memoryview(raw)
        numbers = iter(inner)
        """,
        """
        inner.append(2); a["y"] = 0; window[0] = 9
        print(b, alias is b, loop[0] is loop, both[0] is text, both[1] is pair, slots["k"] is missing)
        list(keys), dict(proxy), raws[0] is raw, raw[0], list(numbers)
        """,
    ),
    "dataclasses and named tuples": (
        """
        import collections, dataclasses, typing
        @dataclasses.dataclass(order=True)
        class P:
            x: int
            tags: list[str] = dataclasses.field(default_factory=list)
            limit: typing.ClassVar[int] = 3
        @dataclasses.dataclass(frozen=True, slots=True)
        class F:
            x: int
        N = collections.namedtuple("N", "a b", defaults=[5])
        class T(typing.NamedTuple):
            a: int
            def twice(self): return 2 * self.a
        class D(typing.TypedDict):
            a: int
        V = typing.TypeVar("V")
        class Box(typing.Generic[V]):
            class Lid: pass
        values = [P(1), F(2), N(1), T(4)]; frozen = {F(2): 1}; lid = Box.Lid()
        """,
        """
        import inspect, pickle
        print(values, pickle.loads(pickle.dumps(values)) == values, frozen[F(2)], hasattr(F(1), "__dict__"))
        print(dataclasses.asdict(P(2)), dataclasses.fields(P)[0].default is dataclasses.MISSING, inspect.signature(P))
        print(dataclasses.replace(values[0], x=3), N(2)._replace(b=1), T(3).twice(), D(a=1), D.__required_keys__)
        Box[int], type(pickle.loads(pickle.dumps(lid))), inspect.getsource(T.twice)
        """,
    ),
    "enums": (
        """
        import enum
        class Colour(enum.Enum):
            RED = 1; CRIMSON = 1; BLUE = enum.auto()
        class Planet(enum.Enum):
            EARTH = (6.0, 2.0)
            def __init__(self, mass, radius): self.gravity = mass / radius
        class Mode(enum.IntFlag):
            R = 1; W = 2
        class Word(enum.StrEnum):
            HI = enum.auto()
        chosen = {Colour.RED: Mode.R | Mode.W, Word.HI: Planet.EARTH}
        """,
        """
        import pickle
        print(chosen, list(Colour), Colour.CRIMSON is Colour(1), chosen[Colour["RED"]] is Mode(3), Planet.EARTH.gravity)
        chosen["hi"], pickle.loads(pickle.dumps(Colour.BLUE)) is Colour.BLUE, ~Mode.R
        """,
    ),
    "class machinery does not run again": (
        """
        import abc, functools
        log = []
        class Meta(abc.ABCMeta):
            def __init__(cls, *arguments, **keywords): log.append(cls.__name__)
        class Base(metaclass=Meta):
            children = []
            def __init_subclass__(cls, *, code): Base.children.append(code)
            @abc.abstractmethod
            def area(self): ...
        class Square(Base, code="s"):
            def __new__(cls, side): log.append("new"); return super().__new__(cls)
            def __init__(self, side): super().__init__(); self.side = side
            def area(self): return self.side ** 2
            @functools.cached_property
            def edge(self): return 4 * self.side
            @property
            def half(self): return self.side / 2
            @classmethod
            def unit(cls): return cls(1)
        Base.register(int); s = Square(3); fields = vars(s); method = s.area
        """,
        """
        class Circle(Base, code="c"): pass
        fields["side"] = 5
        print(log, Base.children, method(), s.edge, s.half, Square.unit().area(), isinstance(1, Base))
        Circle.__abstractmethods__
        """,
    ),
    "subclasses of built-in types": (
        """
        import collections
        class Doubling(dict):
            def __setitem__(self, key, value): super().__setitem__(key, 2 * value)
        class Cents(int):
            def __new__(cls, euros): return super().__new__(cls, euros * 100)
        class Recent(collections.OrderedDict):
            def __init__(self, size): self.size = size
        class Groups(collections.defaultdict): pass
        class Dotted(dict):
            __getattr__ = dict.__getitem__
        class Failure(ValueError):
            def __init__(self, code): super().__init__(f"code {code}"); self.code = code
        d = Doubling(); d["a"] = 1; c = Cents(2); r = Recent(3); r.update(a=1, b=2); r.move_to_end("a")
        g = Groups(list); dot = Dotted(a=1); errors = [Failure(4), FileNotFoundError(2, "gone", "a.csv")]
        tree = collections.defaultdict(lambda: collections.defaultdict(int)); tree["a"]["b"] += 1
        """,
        "d, c, r, r.size, g['x'], dot.a, [str(e) for e in errors], errors[0].code, tree['a']['b'], tree['n']['m']",
    ),
    "subclasses that pickle would call again": (
        """
        import collections, datetime, decimal, fractions, random
        class Money(decimal.Decimal):
            def __new__(cls, cents): made = super().__new__(cls, decimal.Decimal(cents) / 100); made._units = {"EUR"}; return made
        class Half(fractions.Fraction):
            def __new__(cls, n, d=1): return super().__new__(cls, n, 2 * d)
        class Mirrored(complex):
            def __new__(cls, x, y): return super().__new__(cls, x, -y)
        class Weeks(datetime.timedelta):
            def __new__(cls, n, *_): return super().__new__(cls, 7 * n)
        class Late(datetime.datetime):
            def __new__(cls, day): return super().__new__(cls, 2024, 11, day, 1, 30, tzinfo=datetime.UTC, fold=1)
        class Totals(collections.deque):
            def __init__(self, items=(), size=4): super().__init__([0], size)
            def append(self, n): super().append(self[-1] + n)
        class Packet(bytearray):
            def __init__(self, *_): super().__init__(b"head")
        class Dice(random.Random):
            def __init__(self): super().__init__(1); self.rolls, self.limit = 0, 9
            def roll(self): self.rolls += 1; return self.randint(1, 6)
        packet, dice = Packet(), Dice(); packet += b"body"; dice.roll(); dice.limit = None
        values = [Money(250), Half(3), Mirrored(1, 2), Weeks(2), Late(3)]; totals = Totals(); totals.append(5); totals.own = totals
        """,
        "totals.append(1); values, values[0]._units, values[1] in {1.5}, totals, totals.own is totals, packet, dice.roll(), dice.rolls, dice.limit",
    ),
    "private attributes and slots of subclasses": (
        """
        import collections, pathlib, random
        class Dice(random.Random):
            def __init__(self): super().__init__(1); self._rolls, self._log, self.__last, self.recent = 0, [], 0, collections.deque()
            def roll(self):
                self._rolls += 1; self._log.append(self.__last); self.__last = self.randint(1, 6); self.recent.append(self.__last)
        class Source(pathlib.PosixPath): pass
        class Slim(pathlib.PosixPath): __slots__ = ("_rows", "unset")
        dice, source, slim = Dice(), Source("a.csv"), Slim("b.csv"); dice.roll(); dice.roll()
        source._rows = slim._rows = dice._log; source._own = source; source._note = None
        plain = random.Random(1); plain._rows, plain.note = dice.recent, None
        """,
        "dice.roll(); vars(dice), vars(plain), source, source._rows, source._own is source, source._note, slim, slim._rows, hasattr(slim, 'unset')",
    ),
    "iterators follow their dictionaries and sets": (
        """
        import collections
        class Recent(collections.OrderedDict): pass
        tables = [kind(a="a", b="b", c="c") for kind in (dict, collections.OrderedDict, Recent)]; tables[1].move_to_end("a")
        def started(): return [way(view) for t in tables for view in (t, t.values(), t.items()) for way in (iter, reversed)]
        members = {1000, 2.5, "x", (1, 2)}; following, broken = [*started(), iter(members)], [*started(), iter(members)]
        for each in following + broken: next(each)
        done = iter(tables[1]); list(done);
        """,
        """
        for t in tables: t["b"] = t["c"] = 7
        print([list(each) for each in following], list(done)); members.add(0)
        for t in tables: t["d"] = 8
        for each in broken:
            try: print(next(each))
            except RuntimeError as error: print(error)
        """,
    ),
    "line endings that a StringIO has seen": (
        r"""
        import io, itertools
        streams = []
        for mode, writes in itertools.product((None, "", "\n", "\r\n"), itertools.product(("a", "\r", "\n", "b\r\n"), repeat=3)):
            for size in (None, 0):
                stream = io.StringIO(newline=mode); stream.writelines(writes); stream.truncate(size); stream.seek(1); streams.append(stream)
        """,
        r"[print((each.newlines, each.tell(), each.getvalue(), each.write('c\r'), each.newlines, each.getvalue())) for each in streams];",
    ),
    "SQLite's autocommit": (
        """
        import sqlite3, sys
        db = sqlite3.connect(":memory:", **{"autocommit": True} if sys.version_info >= (3, 12) else {}); db.execute("create table t(a)");
        """,
        "db.execute('insert into t values (1)'); db.rollback(); db.execute('select * from t').fetchall(), getattr(db, 'autocommit', None)",
    ),
    "fields of exceptions": (
        """
        import json, traceback
        class Full(OSError):
            def __init__(self, path): super().__init__("full"); self.errno, self.strerror, self.filename = 28, "no room", path
        full, plain, stop, wrong = Full("a.csv"), OSError(2, "gone"), SystemExit(1), SyntaxError("bad"); stop.code = 3; wrong.lineno = 7
        try: from json import nothing
        except ImportError as error: missing = error
        try: json.loads("{")
        except ValueError as error: broken = error; error.add_note("row 4")
        class Terse(Exception):
            def __reduce__(self): return Terse, ()
        try: raise ExceptionGroup("all", [full, plain, Terse("why")]) from broken
        except Exception as error: group = error
        """,
        "str(full), full.errno, str(plain), stop.code, wrong.lineno, missing.name, missing.path, group.__cause__ is broken, traceback.format_exception(group)",
    ),
    "keys that refer back to their set": (
        """
        class Node:
            name = None
            def __init__(self, name): self.near, self.name = set(), name
            def __hash__(self): return hash(self.name)
            def __eq__(self, other): return self.name == other.name
        a, b, c = map(Node, "abc"); a.near |= {b, c}; b.near |= {a, c}; c.near |= {a, b}
        """,
        "[(len(n.near), a in n.near, b in n.near) for n in (a, b, c)]",
    ),
    "caches keep their entries": (
        """
        import functools
        calls = []
        @functools.cache
        def every(n): calls.append(n); return [n]
        @functools.lru_cache(maxsize=2, typed=True)
        def recent(n, k=0): calls.append(n); return n + k
        @functools.singledispatch
        def show(x): return "thing"
        show.register(int, lambda x: "int")
        first = every(1); recent(1); recent(2, k=3); recent(1); add = functools.partial(recent, k=3)
        """,
        "every(1) is first, recent(1), add(2), recent(7), recent(1), calls, recent.cache_parameters(), show(1), show('')",
    ),
    "sentinels, matches and new types": (
        """
        import math, re, typing, numpy as np, pandas as pd
        class Missing:
            def __reduce__(self): return "MISSING"
        MISSING = Missing(); Id = typing.NewType("Id", int); found = list(re.finditer("(a+)", "a aa"))[1]
        nan = float("nan"); labels = {np.nan: "numpy", math.nan: "math", nan: "own"}
        texts = pd.Series(["a", np.nan] * 1000, dtype=object)
        """,
        "type(MISSING), Id, found, labels[np.nan], labels[math.nan], labels[nan], labels[texts[1]]",
    ),
    "type variables": (
        """
        import sys, typing
        T = typing.TypeVar("T", bound=int, **({"default": bool} if sys.version_info >= (3, 13) else {}))
        exec("class Box[U]: ..." if sys.version_info >= (3, 12) else "class Box(typing.Generic[T]): ...")
        """,
        "T.__bound__, getattr(T, '__default__', None), Box.__parameters__, Box[int]",
    ),
    "annotations that name what does not exist yet": (
        """
        import sys
        exec(("" if sys.version_info >= (3, 14) else "from __future__ import annotations") + '''
        import dataclasses, functools, typing
        limit: Later = 3
        @functools.wraps(lambda: 0)
        def wrapped(x: Later): ...
        def price(n: Later) -> list[Later]: ...
        @dataclasses.dataclass
        class Tree:
            Size = int
            left: Tree | None = None
            leaf: Later = None
            def grow(self, by: Size, like: Later) -> Tree: ...
        class Row(typing.NamedTuple):
            cell: Later
        class Fields(typing.TypedDict):
            cell: Later
        @dataclasses.dataclass(slots=True)
        class Slim:
            cell: Later
        def seen(n: int): ...
        seen.__annotations__["extra"] = str
        grow, values = Tree.grow, [Tree(Tree()), Row(1), Slim(2)]
        ''')
        """,
        """
        class Later: pass
        Tree.Size = float
        print(values, price.__annotations__, grow.__annotations__, seen.__annotations__, sys.modules["__main__"].__annotations__)
        [typing.get_type_hints(each) for each in (Tree, Row, Fields, Slim)], sorted(name for name in dir() if "annot" in name)
        """,
    ),
    "pools run the functions of cells": (
        "import concurrent.futures as cf, multiprocessing as mp\nrate = 3\ndef price(n): return n * rate",
        """
        with mp.Pool(2) as pool, cf.ProcessPoolExecutor(2) as workers: print(pool.map(price, [1]), list(workers.map(price, [2])))
        worker = mp.Process(target=lambda: print(price(3))); worker.start(); worker.join(); worker.exitcode
        """,
    ),
    "a long chain": (
        """
        class Link:
            def __init__(self, rest): self.rest = rest
        chain = None
        import sys  # from 3.12 on, how deep pickling may go is fixed when Python is compiled
        for _ in range(5000 if sys.version_info < (3, 12) else 300): chain = Link(chain)
        """,
        "n = 0\nwhile chain: n, chain = n + 1, chain.rest\nn",
    ),
    "names that the shell also uses": (
        "open, exit, In, _private, __version__ = 1, 2, 3, 4, 5",
        "open, exit, In, _private, __version__, [name for name in globals() if name in ('open', 'exit')]",
    ),
    "submodules and library objects": (
        """
        import xml.dom.minidom, os, sys, math, random, weakref, datetime, re, fractions, pathlib, zoneinfo
        from os import environ
        from random import random as draw
        from sys import path, stdout
        main = sys.modules["__main__"]; scope = globals(); random.seed(3)
        class Thing: pass
        thing = Thing(); weak = weakref.ref(thing); notes = weakref.WeakKeyDictionary({thing: 1})
        values = [datetime.datetime(2024, 1, 2, tzinfo=zoneinfo.ZoneInfo("Asia/Tokyo")), re.compile("a+", re.I),
            fractions.Fraction(1, 3), pathlib.Path("a"), range(3), ..., math.nan, str.upper, type(None), int | None]
        """,
        """
        print(xml.dom.minidom.__name__, environ is os.environ, draw(), random.random(), path is sys.path, values)
        stdout is sys.stdout, main.thing is thing, scope is globals(), weak() is thing, notes[thing]
        """,
    ),
    "the user's modules are as they were imported": (
        """
        import os, sys
        os.makedirs("lib/kit"); sys.path.append("/mnt/data/lib")
        open("lib/kit/__init__.py", "w").close()
        open("lib/kit/tax.py", "w").write("print('ran')\\nRATE = 1\\nseen = []\\nclass Bill: pass\\ndef due(n): return n * RATE")
        open("lib/later.py", "w").write("X = 4")
        import kit.tax
        from kit.tax import due, seen, Bill
        kit.tax.RATE = 3; seen.append(1); bill = Bill()
        open("lib/kit/tax.py", "w").write("RATE = 'edited'")
        """,
        """
        import importlib, later, pickle
        from kit import tax
        print(due(2), tax.seen is seen, seen, type(pickle.loads(pickle.dumps(bill))) is tax.Bill, later.X)
        importlib.reload(tax).RATE
        """,
    ),
    "patches to libraries": (
        """
        import functools, math, string, pandas as pd
        original = string.capwords
        @functools.wraps(original)
        def loud(value): return original(value).upper()
        string.capwords = loud; math.tau = 6
        pd.DataFrame.corner = lambda self: self.iloc[0, 0]
        """,
        "string.capwords('ab'), original('ab'), math.tau, int(pd.DataFrame([[4]]).corner())",
    ),
    "the process and the standard library": (
        """
        import decimal, logging, os, random, sys, time, warnings
        os.mkdir("sub"); os.chdir("sub"); os.environ["TZ"] = "Asia/Tokyo"; time.tzset(); del os.environ["HOME"]
        decimal.getcontext().prec = 5; sys.setrecursionlimit(4321); os.umask(0o77)
        sys.argv = ["a"]; warnings.filterwarnings("error", "boom")
        logging.basicConfig(level=logging.INFO, stream=sys.stdout, format="%(name)s says %(message)s")
        log = logging.getLogger("mine"); log.addHandler(logging.FileHandler("run.log", "w")); log.info("one")
        random.seed(1); random.gauss(0, 1); own = random.Random(2)
        """,
        """
        log.info("two")
        try: warnings.warn("boom")
        except UserWarning: print("raised")
        print(os.getcwd(), time.tzname, "HOME" in os.environ, decimal.Decimal(1) / 3, sys.getrecursionlimit())
        os.umask(0), sys.argv, random.gauss(0, 1), own.random(), open("run.log").read()
        """,
    ),
    "a library's logger that was configured from a dictionary": (
        """
        import logging.config, pandas
        logging.config.dictConfig({"version": 1, "loggers": {"pandas": {"handlers": ["file"]}},
            "handlers": {"file": {"class": "logging.FileHandler", "filename": "run.log"}}})
        """,
        "logging.getLogger('pandas').error('heard'); open('run.log').read()",
    ),
    "closed files, free locks and databases in memory": (
        """
        import io, queue, sqlite3, threading
        with open("done.txt", "w") as closed: closed.write("precious")
        with open("done.txt", "rb") as binary: pass
        lock, jobs, text = threading.Lock(), queue.Queue(), io.StringIO("ab"); jobs.put(1); text.read(1)
        db = sqlite3.connect(":memory:", detect_types=sqlite3.PARSE_DECLTYPES); db.row_factory = sqlite3.Row
        db.executescript("pragma foreign_keys=1; create table t(d date); insert into t values ('2024-01-02');")
        empty = sqlite3.connect(":memory:")
        """,
        """
        print(closed, closed.closed, binary, open("done.txt").read(), lock.acquire(False), jobs.get(), text.read())
        [dict(db.execute(q).fetchone()) for q in ("select d from t", "pragma foreign_keys")], empty.execute("select 1").fetchall()
        """,
    ),
    "closed files that are named by a descriptor": (
        """
        import os, subprocess, tempfile
        with tempfile.TemporaryFile() as scratch: pass
        with os.fdopen(1, "w", closefd=False) as screen: pass
        done = subprocess.Popen(["echo", "hi"], stdout=subprocess.PIPE, text=True); done.communicate();
        """,
        "os.write(1, b'still open'), screen, scratch.closed, done.stdout.closed, done.returncode",
    ),
}

DATA = {
    "array views": (
        """
        import numpy as np
        grid = np.arange(24).reshape(4, 6).copy(); big = np.zeros(1_000_000)
        views = [grid[1:, ::-2], grid.T, grid.view("u1")[0], np.lib.stride_tricks.sliding_window_view(grid[0], 2)]
        tail, wide = big[-2:], np.broadcast_to(grid[0], (2, 6))
        left, right = (lambda a: (a[:3], a[2:]))(np.zeros(5))
        locked = np.ones(3); opening = locked[:]; locked.flags.writeable = False
        odd = np.ones((2, 3, 4)).transpose(1, 0, 2) * 2; row = odd[1]
        raw = bytearray(8); over = np.frombuffer(raw, "u1"); fixed = np.frombuffer(b"abcd", "u1")
        """,
        """
        grid += 1; big += 2; left[2] = 7; opening[0] = 5; odd += 1; over[1] = 3
        print(views, tail, wide, right, locked, row, raw, fixed, odd.strides, views[0].base is grid, tail.base is big)
        [a.flags.writeable for a in (*views, wide, locked, opening, fixed)], grid.flags.owndata
        """,
    ),
    "kinds of arrays": (
        """
        import numpy as np
        class Tagged(np.ndarray):
            def __array_finalize__(self, source): self.unit = getattr(source, "unit", None)
        tagged = np.arange(3).view(Tagged); tagged.unit = "kg"
        shared = [1]; objects = np.empty((2, 2), object); objects[0, 0] = shared; objects[1, 1] = objects; column = objects[:, 0]
        records = np.rec.array([(1, 2.0)], dtype=[("a", "i4"), ("b", "f8")]); field = records.b
        masked = np.ma.array([1, 2, 3], mask=[0, 1, 0], fill_value=9); part = masked[1:]
        others = [np.array(["2024-01-01"], "M8[D]"), np.array(3.5), np.empty((0, 3)), np.array(["ab"]), np.matrix([[1, 2]]),
            np.array(["x" * 40], np.dtypes.StringDType()), np.array([1], ">i4"), np.asfortranarray(np.eye(2)), np.float32(2),
            np.array([(1, "a")], [("n", "i4"), ("o", "O")]), np.ma.masked, np.ma.array([1.0]), np.arange(4)[4:]]
        disk = np.memmap("a.bin", "i4", "w+", shape=4); disk[:] = 3; end = disk[2:]
        rng = np.random.default_rng(1); rng.random(); np.random.seed(2); np.random.randn(); rand = np.random.rand
        np.set_printoptions(precision=2); np.seterr(divide="raise")
        """,
        """
        shared.append(2); objects[1, 0] = "new"; records.b[0] = 8; masked[2] = np.ma.masked; end[0] = 4; disk.flush()
        print(tagged.unit, column, objects[1, 1] is objects, field, repr(part), others, np.fromfile("a.bin", "i4"))
        rng.random(2), np.random.randn(), rand(), np.geterr(), others[7].flags.f_contiguous
        """,
    ),
    "frames copy before they write": (
        """
        import numpy as np, pandas as pd
        df = pd.DataFrame({"a": [1., 2, 3], "b": [4, 5, 6], "s": list("xyz"), "t": pd.date_range("2024", periods=3),
            "n": pd.array([1, None, 3]), "c": pd.Categorical(list("uvu")), "o": [[1], None, "k"]})
        shallow, rows, column, texts, indexed = df.copy(deep=False), df[1:], df["a"], df["s"], df.set_index("b")
        alone = pd.Series([1, 2]); index = pd.Index(alone); values = pd.Series([7, 8]); seen = values.to_numpy()
        source = np.zeros((2, 2)); wrapped = pd.DataFrame(source, copy=False)
        """,
        """
        df.iloc[1] = [9., 9, "q", pd.Timestamp("2000"), 9, "u", 9]; column.iloc[0] = -1; rows.iloc[1, 0] = -2
        alone.iloc[0] = 5; values.iloc[0] = 0; source[0, 0] = 3
        print(df, shallow, rows, column, texts, indexed, index, seen, seen.flags.writeable, wrapped, sep="\\n")
        """,
    ),
    "kinds of frames": (
        """
        import pandas as pd, pyarrow as pa
        days = pd.date_range("2024", periods=4, tz="Europe/Paris", name="day")
        df = pd.DataFrame({"k": list("abab"), "v": [1, 2, 3, 4]}, index=days); df.attrs["unit"] = "kg"
        things = [df.set_index("k", append=True), df.v.to_frame().tz_localize(None).to_period("M"), pd.cut(df.v, 2), df.iloc[:0],
            pd.DataFrame(), pd.interval_range(0, 2), pd.Series([0, 1], dtype="Sparse[int]"), pd.NA, pd.NaT, df.T,
            pd.concat([df.k] * 99).iloc[5:9], df.convert_dtypes(dtype_backend="pyarrow"), pd.CategoricalIndex(["a"]),
            pd.timedelta_range("1D", periods=2), pa.table({"x": range(999)}).slice(3, 2)]
        groups, window, styled = df.groupby("k"), df.v.rolling(2), df.style.format("{}!")
        pd.set_option("display.max_rows", 7); pd.options.display.float_format = lambda x: f"{x:.1f}"
        """,
        """
        print(things, df.index.freq, df.attrs, groups.v.mean(), window.sum(), styled.to_string(), things[7] is pd.NA)
        pd.get_option("display.max_rows")
        """,
    ),
    "attributes of frames, and workbooks": (
        """
        import openpyxl, pandas as pd
        df = pd.DataFrame({"a": [1]}); df.name = "sales"; column = df.a; column.unit = "kg"
        with pd.ExcelWriter("a.xlsx") as writer: df.to_excel(writer)
        book = openpyxl.load_workbook("a.xlsx"); sheet = book.active
        """,
        """
        sheet["C1"] = 4; sheet.column_dimensions["C"].width = 3; book.save("b.xlsx")
        df.name, column.unit, list(openpyxl.load_workbook("b.xlsx").active.values)
        """,
    ),
    "subclasses of libraries' classes": (
        """
        from matplotlib.figure import Figure
        from matplotlib.lines import Line2D
        class Page(Figure): pass
        class Trend(Line2D): pass
        page = Page(figsize=(1, 1)); trend = page.subplots().add_line(Trend([0, 1], [0, 1]))
        page._tag = trend._tag = [1]; page.savefig("a.png")
        """,
        "page.savefig('a.png'); page._tag is trend._tag, trend.figure is page",
    ),
    "polars": (
        """
        import datetime, decimal, polars as pl
        t = pl.DataFrame({"a": range(50_000)}).with_columns(s=pl.col("a").cast(str) + "-" * 20, l=pl.concat_list("a", "a"),
            c=(pl.col("a") % 3).cast(str).cast(pl.Categorical), e=pl.lit("y").cast(pl.Enum(["x", "y"])), r=pl.struct("a"))
        t = pl.concat([t] * 4, rechunk=False); t.group_by(pl.col("a") % 7).len()
        odd = pl.DataFrame({"d": [datetime.date(2024, 1, 2)], "m": [decimal.Decimal("1.50")], "n": [None], "": [b"x"],
            "t": [datetime.time(1)], "w": pl.Series([1], dtype=pl.Int128), "o": pl.Series([{1}], dtype=pl.Object)})
        lazy, term, none = t.head(3).lazy().select("a"), pl.col("a") * 2, t.clear()
        pl.Config.set_tbl_rows(3); pl.Config.set_float_precision(1)
        """,
        "print(t, odd, none, lazy.select(term / 3).collect(), t.group_by('c').len().sort('c'), t.schema)",
    ),
    "figures and themes": (
        """
        import hashlib, matplotlib.pyplot as plt
        plt.style.use("ggplot"); plt.rcParams["font.size"] = 7
        shades = plt.cm.viridis; shades.set_bad("red")
        fig, (left, right) = plt.subplots(1, 2, figsize=(3, 2), sharey=True); line, = left.plot([1, 2], label="l"); left.legend()
        """,
        """
        line.set_ydata([2, 1]); right.imshow([[1, float("nan")]], cmap=shades); right.plot([0, 1]); fig.savefig("a.png")
        hashlib.sha256(open("a.png", "rb").read()).hexdigest(), plt.rcParams["font.size"], plt.get_fignums()
        """,
    ),
}
CASES = PYTHON | DATA


@pytest.mark.parametrize("case", CASES)
def test_waking_changes_nothing(new_notebook, case):
    before, after = CASES[case]
    steady, paused = new_notebook(), new_notebook()
    steady.run(before)
    paused.run(before)
    assert [paused.hibernate(), paused.hibernate()] == [{}, {}]
    assert paused.run(after) == steady.run(after) != ""


def test_an_iterator_that_an_earlier_snapshot_stored_resumes(notebook):
    notebook.run("from cloche.guest.snapshot.resources import resume; table = dict(a=1, b=2, c=3)")
    assert notebook.run("rest = resume(table, 'values', 3, 2); table['c'] = 9; list(rest)") == "[2, 9]"


def test_future_import_still_holds_after_waking(notebook):
    notebook.run("from __future__ import annotations")
    assert notebook.hibernate() == {}
    assert notebook.run("def f(x: Missing): ...\nf.__annotations__") == "{'x': 'Missing'}"


def test_registrations_in_the_standard_library_and_names_like_the_shells_come_back(notebook):
    notebook.run("""
        import calendar, csv, datetime, sqlite3
        calendar.setfirstweekday(6); csv.register_dialect("bars", delimiter="|")
        sqlite3.register_adapter(datetime.date, lambda day: day.year)
        _i, _1 = 4, 5
    """)
    assert notebook.hibernate() == {}
    assert notebook.run("calendar.firstweekday(), next(csv.reader(['a|b'], 'bars')), _i, _1") == "(6, ['a', 'b'], 4, 5)"
    assert (
        notebook.run("sqlite3.connect(':memory:').execute('select ?', [datetime.date(2024, 1, 2)]).fetchone()")
        == "(2024,)"
    )
