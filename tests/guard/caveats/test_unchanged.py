"""Observation changes no result, traceback, warning or snapshot. Each cell runs with it and without."""

import re
from dataclasses import replace

import pytest

from cloche.core.executions import Cell

START = """
import pickle, inspect, traceback, warnings, numpy as np, pandas as pd
a = pd.DataFrame({'k': [1, 2, 3], 'v': [10, 20, -999], 't': ['x', 'X ', None]})
b = pd.DataFrame({'k': [1.0, 2.5], 'w': [5, 6]})
"""
CELLS = {
    "warning of a merge": "a.merge(b)",
    "warning of a conversion": "\n\npd.to_datetime(pd.Series(['13/01/2024', '14/01/2024']))",
    "warning in a function": "def f():\n    return pd.merge(a, b)\nf()",
    "warning through apply": "pd.DataFrame({'d': ['13/01/2024']}).apply(pd.to_datetime)",
    "warning of a decorator": "a[['k', 'v']].sum(0)",
    "warning of a search": "a.t.str.contains('(x)')",
    "warning in a loop": "for _ in range(3):\n    warnings.warn('once')\n    a.v.sum()",
    "warning as an error": "with warnings.catch_warnings(action='error'):\n    a.merge(b)",
    "chained assignment": "a['v'][0] = 1",
    "traceback": "a.groupby('k').t.mean()",
    "traceback that code prints": "try:\n    pd.to_numeric(a.t)\nexcept ValueError:\n    print(traceback.format_exc())",
    "wrong arguments": "pd.read_csv()",
    "missing file": "pd.read_csv('none.csv')",
    "query of a local": "def f(low):\n    return a.query('v > @low and t == \"x\"')\nf(1)",
    "an iterator": "a.t.isin(iter(['x']))",
    "text that is no Unicode": "s = pd.Series(['1', '2', 'x\\udcff'], dtype=object, name='\\udcfe')\n"
    "pd.to_numeric(s, errors='coerce').sum()",
    "a stream": "import io\ns = io.StringIO('a,b\\n1,2\\n3,4\\n')\nprint(pd.read_csv(s, nrows=1), s.tell())",
    "a function's calls": "seen = []\na.t.map(lambda t: seen.append(t))\nseen",
    "random numbers": "np.random.seed(1)\na.merge(a[:2], on='k').v_x.mean(), np.random.rand()",
    "floating-point errors": "with np.errstate(all='raise'):\n    print(pd.Series([np.nan, np.inf]).max())",
    "names": "print(a.dropna, pd.read_csv.__name__, inspect.signature(pd.to_numeric), len(pd.Series.sum.__doc__))",
    "pickles": "[pickle.loads(pickle.dumps(f)) is f for f in (pd.read_csv, pd.Series.map, pd.DataFrame.mean)]",
    "freed at once": "import weakref\nm = a.merge(a[:2], on='k')\nm.v_x.sum()\nr = weakref.ref(m)\ndel m\nr()",
    "a patch": "old = pd.Series.sum\npd.Series.sum = lambda s: old(s) + 1\nprint(a.v.sum())\npd.Series.sum = old",
    "polars error": "import polars as pl\npl.from_pandas(a).join(pl.from_pandas(b), on='k')",
    "polars function": "import polars as pl\nseen = []\nq = pl.from_pandas(a).lazy()\n"
    "q.map_batches(lambda d: seen.append(1) or d).join(q.head(1), on='k').collect().height, seen",
    "duckdb local": "import duckdb\ndef f():\n    c = a[:2]\n"
    "    return duckdb.sql('select sum(a.v) from a join c using (k)')\nf().fetchall()",
    "duckdb error": "import duckdb\nduckdb.sql('select * from a join nothing using (k)').fetchall()",
    "duckdb pending result": "import duckdb\ncon = duckdb.connect()\ncon.execute('select * from range(5000)')\n"
    "r = con.sql('select * from a join b using (k)')\nlen(con.fetchall())",
    "duckdb transaction": "import duckdb\ncon = duckdb.connect()\ncon.begin()\n"
    "r = con.sql('select * from a join b on a.t::int = b.k')\ncon.sql('select 7').fetchall()",
}


@pytest.fixture(scope="module")
def pair(tier, runtime, tier_settings):
    unobserved = replace(runtime, id=f"{runtime.id}-off", env={**runtime.env, "OBSERVE_DATA": "false"})
    sandboxes = [tier.start(each, tier_settings.limits) for each in (runtime, unobserved)]
    assert [bool(each.run(Cell(f"{START}a.v.sum()")).observations) for each in sandboxes] == [True, False]
    yield sandboxes
    for sandbox in sandboxes:
        sandbox.close()


def shown(outcome):
    error = outcome.error and (outcome.error.name, outcome.error.message, outcome.error.traceback)
    return re.sub("0x[0-9a-f]+", "", repr((outcome.stdout, outcome.stderr, outcome.result, error))).split("\\n")


@pytest.mark.parametrize("name", CELLS)
def test_cell_shows_the_same(pair, name):
    for sandbox in pair:
        sandbox.run(Cell(START))
    observed, plain = (sandbox.run(Cell(CELLS[name])) for sandbox in pair)
    assert shown(observed) == shown(plain)
    assert "Warning" in plain.stderr or plain.error or not name.startswith("warning")


def test_failure_of_the_observer_fails_no_cell(sandbox):
    broken = (
        "import cloche.guest.observing.watchers.joins as j, cloche.guest.observing.observer as o\nj.np = o.Scope = None"
    )
    sandbox.run(Cell(START + broken))
    outcome = sandbox.run(Cell("int(a.merge(a[:2], on='k').v_x.sum()), int(a.v.sum())"))
    assert (outcome.result, outcome.error, outcome.stderr) == ("(30, -969)", None, "")
