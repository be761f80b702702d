"""After a rollback, what the failed cell changed outside memory is harmless and named. All else carries on."""

import ast
import sqlite3
from contextlib import closing

import pytest

from cloche.core.executions import Status
from tests.containers.node import SEGFAULT, codes, lost

IMPORTS = "import csv, fcntl, gc, gzip, logging, mmap, multiprocessing, os, sqlite3, subprocess, sys, tempfile, zipfile"
# No snapshot holds a generator, so it shows that the interpreter carried on in place.
WITNESS = "numbers = (n for n in range(9))"
FILES = "{str(p): p.read_bytes() for p in __import__('pathlib').Path().rglob('*') if p.is_file()}"
TABLE = "db = sqlite3.connect('a.db'); db.executescript('pragma journal_mode={}; create table t(a)')"
MANY = "db.executemany('insert into t values(?)', [('x' * 999,)] * 500)"
COUNT = (
    "c = sqlite3.connect('a.db', timeout=0)\n"
    "c.execute('select (select count(*) from t), * from pragma_integrity_check').fetchone()"
)
IS_LOCKED = """subprocess.call([sys.executable, '-c', "from fcntl import *; {}(open('a', 'a'), LOCK_EX | LOCK_NB)"])"""


def crash(box, setup, code):
    box.value(f"{IMPORTS}\n{WITNESS}\n{setup}\npass")
    execution = box.run(f"{code}\n{SEGFAULT}")
    assert (execution.status, codes(execution)) == (Status.CRASHED, ["state_rolled_back"])
    return lost(execution)


def carried_on(box):
    execution = box.run("next(numbers)")
    return (execution.result, execution.notices) == ("0", ())


@pytest.mark.parametrize(
    ("setup", "code", "named"),
    [
        ("f = open('a', 'w'); w = csv.writer(f); w.writerow('n')", "w.writerows([[1]] * 5000)", {"f", "w"}),
        ("f = open('a', 'a'); f.write('once')", "f.close()", {"f"}),
        ("f = open('a', 'w+b'); f.write(b'old'); f.flush()", "os.pwrite(f.fileno(), b'new', 0)", {"f"}),
        ("f = open('a', 'w'); f.write('once')", "os.rename('a', 'b')", {"f"}),
        ("open('a', 'w').write('1\\n2\\n'); f = open('a'); next(f)", "open('a', 'w').write('other')", {"f"}),
        ("z = zipfile.ZipFile('a', 'w'); z.writestr('1', 'x')", "z.writestr('2', 'y'); z.close()", {"z"}),
        ("g = gzip.open('a', 'wt'); g.write('x')", "g.write('y'); g.close()", {"g"}),
        ("import pandas as pd; x = pd.ExcelWriter('a.xlsx'); pd.Series([1]).to_excel(x)", "x.close()", {"x"}),
        ("import xlsxwriter; x = xlsxwriter.Workbook('a.xlsx')", "x.add_worksheet('more'); x.close()", {"x"}),
        ("import dbm.dumb, shelve; s = shelve.Shelf(dbm.dumb.open('a')); s['k'] = 1", "s['l'] = 2; s.close()", {"s"}),
        ("t = tempfile.NamedTemporaryFile(dir='.')", "t.close(); open(t.name, 'w').write('new')", {"t"}),
        ("t = tempfile.TemporaryFile(); t.write(b'a')", "t.write(b'b'); t.flush()", {"t"}),
        ("d = tempfile.TemporaryDirectory(dir='.')", "d.cleanup()", {"d"}),
        ("import numpy as np; m = np.memmap('a', mode='w+', shape=4); v = m[1:]", "m[2] = 9", {"m", "v"}),
        ("import numpy as np; big = np.frombuffer(mmap.mmap(-1, 2**24))", "big[0] = 9", {"big"}),
        ("held = {'deep': [lambda f=open('a', 'w'): f]}", "held['deep'][0]().close(); os.remove('a')", {"held"}),
        ("def rows():\n with open('a', 'w') as f: f.write('1'); yield\nr = rows(); next(r)", "list(r)", {"r"}),
        ("os.hidden = open('a', 'w'); os.hidden.write('1')", "os.hidden.flush()", {"/mnt/data/a"}),
    ],
)
def test_what_moved_on_is_named_and_writes_nothing_more(box, setup, code, named):
    assert crash(box, f"other = open('/tmp/other', 'w'); other.write('kept')\n{setup}", code) == named
    stored = {file.name: box.read(file) for file in box.current_files() if file.verdict == "accepted"}
    before = ast.literal_eval(box.value(FILES))
    assert stored.items() <= before.items()
    assert box.value(f"globals().keys() & {named}") == "set()"
    execution = box.run("vars(os).pop('hidden', 0); gc.collect(); other.close(); open('/tmp/other').read()")
    assert (execution.result, execution.stderr, execution.files) == ("'kept'", "", ())
    assert carried_on(box)
    box.hibernate()
    execution = box.run(FILES)
    assert (ast.literal_eval(execution.result), lost(execution)) == (before, {"numbers"})


@pytest.mark.parametrize(
    ("setup", "code", "probe", "expected"),
    [
        ("f = open('a', 'w'); f.write('1')", "f.write('2')", "f.write('3'); f.close(); open('a').read()", "'13'"),
        ("f = open('a', 'w+b', 0); f.write(b'12')", "f.seek(0)", "f.write(b'3'); open('a').read()", "'123'"),
        ("open('a', 'w').write('12'); f = open('a')", "f.read(); os.remove('a')", "f.read()", "'12'"),
        (
            "z = zipfile.ZipFile('a', 'w'); z.writestr('1', 'x')",
            "",
            "z.close(); zipfile.ZipFile('a').read('1')",
            "b'x'",
        ),
        ("d = tempfile.TemporaryDirectory()", "open(d.name + '/a', 'w')", "os.listdir(d.name)", "['a']"),
        ("os.mkdir('a'); os.mkdir('b'); s = os.scandir()", "list(s)", "len(list(s))", "2"),
        ("v = multiprocessing.Value('i', 1)", "v.acquire(); v.value = 99", "v.value", "1"),
        ("lock = multiprocessing.Lock()", "lock.acquire()", "lock.acquire(False)", "True"),
        ("m = mmap.mmap(-1, 4); m[0] = 1", "m[0] = 2", "m[0]", "1"),
        ("import numpy as np; m = np.memmap('a', mode='w+', shape=4); m[0] = 1", "m.sum()", "int(m.sum())", "1"),
        ("import shelve; s = shelve.open('a'); s['k'] = 1; s.sync()", "s['k']", "s['k']", "1"),
        (
            "db = sqlite3.connect(':memory:')",
            "db.execute('create table t(a)')",
            "db.execute('create table t(a)');",
            None,
        ),
        (
            "logging.basicConfig(filename='a', filemode='w', format='%(message)s'); log = logging.root; log.error(1)",
            "log.error(2)",
            "log.error(3); open('a').read().split()",
            "['1', '2', '3']",
        ),
        ("import matplotlib.pyplot as plt; plt.title('销量'); plt.savefig('a')", "", "plt.title('量');", None),
    ],
)
def test_what_can_be_put_back_carries_on(box, setup, code, probe, expected):
    assert crash(box, setup, code) == set()
    assert box.value(probe) == expected
    assert carried_on(box)


@pytest.mark.parametrize("mode", ["delete", "wal", "truncate"])
@pytest.mark.parametrize(
    ("before", "code", "rows"),
    [
        ("db.execute('insert into t values(1)')", f"db.commit(); {MANY}; db.commit()", 501),
        ("db.execute('insert into t values(1)')", f"db.commit(); {MANY}; db.commit(); db.close()", 501),
        ("db.execute('insert into t values(1)')", f"db.commit(); db.execute('pragma cache_size=5'); {MANY}", 1),
        (f"{MANY}; db.commit(); db.execute('delete from t')", "db.execute('pragma cache_size=5'); db.commit()", 0),
        ("", f"{MANY}; db.commit()", 500),
    ],
)
def test_sqlite_keeps_exactly_what_was_committed(box, mode, before, code, rows):
    setup = f"{TABLE.format(mode)}; os.hidden = db; cursor = db.execute('select * from t')\n{before}"
    assert crash(box, setup, code) == {"db", "cursor"}
    assert box.run("os.hidden.commit()").error.name == "ProgrammingError"
    box.value("os.hidden.close(); del os.hidden; gc.collect()")
    assert box.value(COUNT) == str((rows, "ok"))
    box.value("c.execute('insert into t values(2)'); c.commit()")
    assert carried_on(box)


def test_reading_an_upload_for_its_text_leaves_its_locks(box, tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as db, db:
        db.execute("create table t as select '=A1' as a, zeroblob(400000) as b")
    box.put_file("a.db", [(tmp_path / "a.db").read_bytes()])
    box.value("import sqlite3, subprocess, sys; db = sqlite3.connect('a.db'); db.execute('delete from t');")
    box.value("import pandas as pd; pd.DataFrame({'f': ['=1+1']}).to_excel('o.xlsx')")
    other = "import sqlite3; sqlite3.connect('a.db', timeout=0).execute('begin immediate')"
    assert "locked" in box.run(f"subprocess.run([sys.executable, '-c', {other!r}])").stderr


@pytest.mark.parametrize("mode", ["delete", "wal"])
def test_untouched_transaction_keeps_its_lock_and_commits(box, mode):
    setup = f"{TABLE.format(mode)}; db.execute('insert into t values(1)')"
    assert crash(box, setup, "db.execute('select * from t').fetchall()") == set()
    other = "import sqlite3; sqlite3.connect('a.db', timeout=0).execute('begin immediate')"
    assert "locked" in box.run(f"subprocess.run([sys.executable, '-c', {other!r}])").stderr
    assert box.value(f"db.commit(); {COUNT}") == "(1, 'ok')"


@pytest.mark.parametrize("threads", [1, 2])
def test_duckdb_keeps_what_was_committed(box, threads):
    setup = f"import duckdb; kept = [1]; db = duckdb.connect('a.duckdb', config={{'threads': {threads}}})"
    named = crash(
        box, f"{setup}; db.sql('create table t(a int)'); db.sql('checkpoint')", "db.sql('insert into t values (1)')"
    )
    execution = box.run("kept, duckdb.connect('a.duckdb').sql('from t').fetchall()")
    assert (execution.result, "db" in named | lost(execution)) == ("([1], [(1,)])", True)


def test_writer_that_holds_its_file_in_compiled_code_is_named(box):
    setup = "import pyarrow as pa, pyarrow.parquet as pq; t = pa.table({'a': [1]}); w = pq.ParquetWriter('a', t.schema)"
    assert crash(box, f"{setup}; w.write(t)", "w.write(t); w.close()") == {"/mnt/data/a"}
    execution = box.run("gc.collect(); pq.read_table('a').num_rows, t.num_rows")
    assert (execution.result, "w" in lost(execution)) == ("(2, 1)", True)


@pytest.mark.parametrize("call", ["flock", "lockf"])
@pytest.mark.parametrize(("before", "during"), [("LOCK_EX", "LOCK_UN"), ("LOCK_UN", "LOCK_EX"), ("LOCK_EX", "LOCK_EX")])
def test_lock_on_a_file_is_as_before_the_cell(box, call, before, during):
    assert (
        crash(box, f"f = open('a', 'w'); fcntl.{call}(f, fcntl.{before})", f"fcntl.{call}(f, fcntl.{during})") == set()
    )
    assert box.value(IS_LOCKED.format(call)) == str(int(before == "LOCK_EX"))


@pytest.mark.parametrize("is_mapped_before", [True, False])
def test_what_the_failed_cell_wrote_through_a_map_is_stored(box, is_mapped_before):
    box.put_file("a.txt", [b"old"])
    mapping = "m = mmap.mmap(os.open('a.txt', os.O_RDWR), 0)"
    crash(box, mapping if is_mapped_before else "", f"{'' if is_mapped_before else mapping}\nm[:] = b'new'")
    assert box.read(box.file_at("a.txt")) == b"new"


def test_standby_does_not_keep_a_closed_file_locked(box):
    box.value(f"{IMPORTS}; f = open('a', 'w'); fcntl.flock(f, fcntl.LOCK_EX)")
    assert box.value(f"f.close(); {IS_LOCKED.format('flock')}") == "0"


def test_name_that_a_rollback_took_does_not_return_from_an_earlier_snapshot(box):
    box.value("f = 'earlier'")
    box.hibernate()
    assert crash(box, "f = open('a', 'w')", "f.write('1'); f.flush()") == {"f"}
    box.node.restart(crash=True)
    assert box.run("f").error.name == "NameError"
