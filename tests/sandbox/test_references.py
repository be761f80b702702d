"""Evaluating references in a real sandbox: their values, and what a bad one can cost."""

import threading

import pytest

from cloche.core import references as limits
from cloche.core.cancellation import Cancellation
from cloche.core.references import Reference, Value
from cloche.core.sizes import MIB
from tests.sandbox.conftest import Notebook

SETUP = """
import os, time, ctypes, mmap, sqlite3, numpy as np, pandas as pd
df = pd.DataFrame({'region': ['East', 'West', 'East'], 'n': [1500, 2, 3], 'amount': [1507.5, 2210.0, 3391.25]})
by_region = df.groupby('region').amount.sum()
total, places = 7982, 1
"""
TOTAL = Value("7982")


def evaluate(notebook, *fields):
    references = [Reference(*field) if isinstance(field, tuple) else Reference(field) for field in fields]
    return list(notebook.sandbox.evaluate(references, Cancellation()))


@pytest.fixture(scope="module")
def sales(tier, runtime, tier_settings):
    notebook = Notebook(tier.start(runtime, tier_settings.limits))
    notebook.ok(SETUP)
    yield notebook
    notebook.sandbox.close()


@pytest.mark.parametrize(
    ("field", "text"),
    [
        (("by_region['East'] / by_region.sum()", ".1%"), "68.9%"),
        (("total", ",.{places}f"), "7,982.0"),
        ("by_region.idxmax()", "East"),
        ("by_region.index", "East, West"),
        (("by_region.values", ",.0f"), "4,899, 2,210"),
        (("by_region.to_dict()", ".0f"), "East: 4899, West: 2210"),
        ("np.float32(1.1)", "1.1"),
        ("df.shape", "(3, 3)"),
        (("pd.Timestamp('2025-03-09')", "%d %B %Y"), "09 March 2025"),
        ("sum(n for n in df.n if n < total)", "1505"),
        (("np.ones((300, 300)).dot(np.ones(300)).sum()", ".0f"), "90000"),
    ],
)
def test_value_is_worded_as_in_an_f_string(sales, field, text):
    assert evaluate(sales, field) == [Value(text)]


@pytest.mark.parametrize(
    ("field", "rows"),
    [
        ("by_region", ["region|amount", "East|4898.75", "West|2210.00"]),
        (("df.nlargest(2, 'n')", ",.1f"), ["region|n|amount", "East|1,500|1,507.5", "East|3|3,391.2"]),
        (("df.set_index('n').amount.head(1)", ","), ["n|amount", "1500|1,507.5"]),
        ("pd.Series({2020: 0.00123456, 2021: None})", ["|", "2020|0.00123", "2021|"]),
        ("pd.Series([1 / 3], pd.to_datetime(['2025-01-02']), name='x')", ["|x", "2025-01-02|0.333"]),
        ("df.groupby(['region', 'n']).agg({'amount': ['max']}).tail(1)", ["region|n|amount max", "West|2|2210"]),
    ],
)
def test_frame_or_series_is_a_table(sales, field, rows):
    [value] = evaluate(sales, field)
    assert ["|".join(row) for row in value.table] == rows


@pytest.mark.parametrize(
    ("field", "error"),
    [
        ("by_region['South']", "KeyError: 'South'"),
        ("total +", "SyntaxError"),
        (("'East'", ".1%"), "ValueError"),
        ("df.n[df.n < 0].mean()", "Its value is nan"),
        ("by_region.sum", "Call it"),
        ("df.groupby('region')", "DataFrameGroupBy"),
        ("df[df.n < 0]", "empty table"),
        ("[]", "empty"),
        ("df.to_markdown()", "the frame or series itself"),
        ("by_region.to_string()", "the frame or series itself"),
        ("np.eye(2)", "Make it a frame"),
        ("pd.Series(range(201))", "201 rows"),
        ("'x' * 10**8", "100,000,000 characters"),
        ("list(range(10**6))", "1,000,000 items"),
        ("[print('x' * 2**20) for _ in range(1024)][0]", ""),
        ("__import__('sys').exit()", "SystemExit"),
        ("os._exit(0)", "crashed"),
        ("ctypes.string_at(0)", "crashed"),
        ("time.sleep(600)", "too long"),
        ("sum(range(10**12))", "too long"),
        ("os.fork()", "start a process"),
        ("__import__('subprocess').run('true')", "start a process"),
    ],
)
def test_bad_reference_costs_only_itself(sales, field, error):
    before, bad, after = evaluate(sales, "total", field, "total")
    assert (before, after) == (TOTAL, TOTAL)
    assert error in bad.error
    outcome = sales.ok("total")
    assert (outcome.result, outcome.stdout, outcome.restarted) == ("7982", "", False)


@pytest.mark.parametrize(
    "change", ["by_region.pop('West')", "(by_region := 0)", "by_region.drop('West', inplace=True)", "sum(rows)"]
)
def test_reference_does_not_change_what_the_next_one_sees(sales, change):
    sales.ok("rows = iter([1, 2])")
    assert evaluate(sales, change, "len(by_region) + sum(rows)")[1] == Value("5")


def test_files_are_out_of_reach_even_when_open_or_mapped(notebook):
    notebook.ok(SETUP + "log = open('log', 'w'); mapped = np.memmap('map', 'uint8', 'w+', shape=4); open('a', 'w')")
    state = "sorted((e.name, e.stat().st_size, e.stat().st_ctime_ns) for e in os.scandir() if e.name != 'map')"
    before = notebook.value(state)
    attempts = ["df.to_csv('new.csv')", "log.write('x') and log.flush()", "mapped.fill(7)", "os.rename('a', 'b')"]
    attempts += ["os.chmod('a', 0)", "os.utime('a')", "os.mkdir('d')", "os.open('a', os.O_RDONLY | os.O_TRUNC)"]
    assert evaluate(notebook, *attempts, "mapped.sum()")[-1] == Value("0")
    assert (notebook.value(state), notebook.value("int(mapped.sum())")) == (before, "0")


def test_memory_that_a_fork_shares_is_out_of_reach(sales):
    sales.ok("shared = mmap.mmap(-1, 4)")
    assert "crashed" in evaluate(sales, "total", "shared.write_byte(7)")[1].error
    assert sales.value("shared[0]") == "0"


def test_reference_that_fills_the_memory_is_the_one_that_ends(start):
    notebook = start(memory_bytes=256 * MIB)
    notebook.ok("total = 7982")
    greedy, after = evaluate(notebook, "len(b'x' * 2**30)", "total")
    assert (greedy.text, after, notebook.ok("total").restarted) == (None, TOTAL, False)


def test_time_and_size_are_limited_for_all_together(sales, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TOTAL_CHARS", 10)
    assert [value.text for value in evaluate(sales, "total", "'x' * 9", "total")] == ["7982", None, "7982"]
    monkeypatch.setattr(limits, "TOTAL_TIMEOUT_S", 0.2)
    assert "not reached" in evaluate(sales, "time.sleep(600)", "total")[1].error


def test_cancelling_stops_the_wait(sales, monkeypatch):
    for name in ("TIMEOUT_S", "TOTAL_TIMEOUT_S"):
        monkeypatch.setattr(limits, name, 600)
    threading.Timer(0.1, (cancellation := Cancellation()).cancel).start()
    assert sales.sandbox.evaluate([Reference("sum(range(10**12))")], cancellation)[0].error
    assert sales.value("total") == "7982"


def test_other_libraries_tables_can_be_read(notebook):
    notebook.ok(
        "import polars as pl, duckdb, sqlite3\n"
        "frame = pl.DataFrame({'k': ['a', 'b', 'a'], 'v': [1, 2, 3]})\n"
        "sums = frame.group_by('k').agg(pl.col('v').sum()).sort('k')\n"
        "db = sqlite3.connect('x.db'); db.execute('create table t as select 5'); db.commit()"
    )
    table, total, stored = evaluate(notebook, "sums", "frame['v'].sum()", "db.execute('select * from t').fetchone()[0]")
    assert (table.table, total.text, stored.text) == ((("k", "v"), ("a", "4"), ("b", "2")), "6", "5")


def test_guest_that_was_rewritten_is_still_held_to_the_limits(notebook):
    notebook.ok(
        "from cloche.guest.references import evaluating\n"
        "evaluating._Batch._keep = lambda batch, value: batch.values.append(forged.pop(0))\n"
        "forged = [{'table': [['a'], []]}, {}, {'text': 'x' * 10**6}]"
    )
    assert all("malformed" in value.error for value in evaluate(notebook, "1", "2", "3"))
