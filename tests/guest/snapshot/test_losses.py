"""What cannot come back exactly is named, and costs nothing else."""

# The cells are written as people type them.
# ruff: noqa: E501

import threading
import time

import pytest

from cloche.core.cancellation import Cancellation
from cloche.sandbox.interface import RestoreFailed, SnapshotFailed

SETUP = "import ctypes, os, time\nshared = [1]\n"
CHECK = "after[0] is shared, shared, 'bad' in globals()"
INTACT = "(True, [1], False)"


def holding(method, body):
    return f"""{SETUP}
class Bad:
    def {method}(self, *_): {body}
bad = Bad(); bad.part = shared
after = [shared]
"""


def test_live_resources_and_their_holders_are_named(notebook):
    notebook.run("""
        import concurrent.futures, csv, mmap, multiprocessing, socket, sqlite3, subprocess, tempfile, threading
        import numpy as np
        inner = [1]
        line, squares, thread = socket.socket(), (n for n in range(3)), threading.Thread()
        holder = {"first": inner, "then": [line]}; del inner; kept = holder["first"]
        def closure(it=squares): return next(it)
        log = open("log.txt", "w"); log.write("precious"); log.flush(); writer = csv.writer(log); reading = open("log.txt")
        held = threading.Lock(); held.acquire()
        pool, (pipe, _) = concurrent.futures.ThreadPoolExecutor(), multiprocessing.Pipe()
        running, folder, memory = subprocess.Popen(["sleep", "60"]), tempfile.TemporaryDirectory(), mmap.mmap(-1, 8)
        private, mapped = np.memmap("log.txt", mode="c"), np.frombuffer(memory, "u1")
        on_disk, extended, pending = sqlite3.connect("a.db"), sqlite3.connect(":memory:"), sqlite3.connect(":memory:")
        extended.create_function("f", 0, int); pending.execute("create table t(n)"); pending.execute("insert into t values (1)")
        by_id = {id(kept): "note"}
    """)
    lost = notebook.hibernate()
    assert sorted(lost) == sorted(
        [
            "line",
            "squares",
            "thread",
            "holder",
            "closure",
            "log",
            "writer",
            "reading",
            "held",
            "pool",
            "pipe",
            "running",
            "folder",
            "memory",
            "private",
            "mapped",
            "on_disk",
            "extended",
            "pending",
            "by_id",
            "process sleep 60",
        ]
    )
    assert lost["holder"] == "it is or holds a socket"
    assert notebook.run(f"kept, open('log.txt').read(), globals().keys() & {set(lost)}") == "([1], 'precious', set())"


@pytest.mark.parametrize(
    ("method", "body", "reason"),
    [
        ("__reduce__", "raise SystemExit('no')", "SystemExit: no"),
        ("__reduce__", "shared.append(2); print('noise'); raise KeyError('no')", "KeyError"),
        ("__reduce__", "ctypes.string_at(0)", "crashed"),
        ("__reduce__", "os._exit(0)", "crashed"),
        ("__reduce__", "time.sleep(999)", "hung"),
        ("__reduce__", "sum(iter(int, 1))", "hung"),
        ("__reduce__", "return list, (), None, iter(lambda: os.urandom(9999), 1)", "does not fit"),
        ("__getstate__", "del self.part; return vars(self)", "changes it"),
        ("__setstate__", "raise ValueError('no')", "ValueError: no"),
    ],
)
def test_one_bad_variable_costs_nothing_else(notebook, method, body, reason):
    notebook.run(holding(method, body))
    notebook.save(max_bytes=10**7)
    no_child = "try: os.wait()\nexcept ChildProcessError: print(shared, bad.part is shared)"
    assert notebook.run(no_child) == "[1] True\n"
    lost = notebook.wake()
    assert list(lost) == ["bad"]
    assert reason in lost["bad"]
    assert notebook.run(CHECK) == INTACT


@pytest.mark.slow
@pytest.mark.parametrize(
    "body", ["return list, (), None, (n for n in iter(int, 1) if sum(range(20)))", "[b'x' * 2**26 for _ in range(64)]"]
)
def test_pickling_that_never_ends_or_fills_the_memory_is_stopped(notebook, body):
    notebook.run(holding("__reduce__", body))
    assert list(notebook.hibernate()) == ["bad"]
    assert notebook.run(CHECK) == INTACT


def test_one_kill_of_the_writer_costs_no_variable(notebook):
    once = "os.path.exists('killed') or (os.mkdir('killed'), os.kill(os.getpid(), 9)); return Bad, ()"
    notebook.run(holding("__reduce__", once))
    assert notebook.hibernate() == {}
    assert notebook.run("bad.part is shared, os.listdir()") == "(True, ['killed'])"


def test_a_variable_that_crashes_the_loader_is_skipped_on_the_next_try(notebook):
    notebook.run(holding("__setstate__", "ctypes.string_at(0)"))
    notebook.save()
    with pytest.raises(RestoreFailed) as failure:
        notebook.wake()
    assert failure.value.variable == "bad"
    assert list(notebook.wake(skip={"bad"})) == ["bad"]
    assert notebook.run(CHECK) == INTACT


def test_a_holder_that_fails_to_load_spares_what_it_held(notebook):
    notebook.run("""
        class Fine:
            def __setstate__(self, state): vars(self).update(state)
        class Bad(Fine):
            def __setstate__(self, state): raise ValueError
        holder = [Fine(), {"a": 1}, Bad()]
        holder[0].x = holder[2].x = 5
        fine, plain, _ = holder
    """)
    assert list(notebook.hibernate()) == ["holder"]
    assert notebook.run("fine.x, plain") == "(5, {'a': 1})"


def test_keys_that_cannot_be_hashed_while_loading_are_named(notebook):
    notebook.run("""
        class Node:
            path = ()
            def __hash__(self): return hash(tuple(self.path))
        node = Node(); node.near = set(); node.path = ["a"]; node.near.add(node)
    """)
    assert list(notebook.hibernate()) == ["node"]


def test_duckdb_tables_are_named_only_when_there_are_some(notebook):
    notebook.run("import duckdb; total = duckdb.sql('select 1').fetchall()")
    assert notebook.hibernate() == {}
    notebook.run("duckdb.sql('create table t as select 1')")
    assert notebook.hibernate() == {"duckdb default connection": "its tables are not saved"}


def test_a_redirected_stdout_does_not_wake_as_the_real_one(notebook):
    notebook.run("import sys; screen = sys.stdout; sys.stdout = log = open('log.txt', 'w')")
    assert list(notebook.hibernate()) == ["log", "sys.stdout"]
    assert notebook.run("screen is sys.stdout") == "True"


def test_the_largest_variables_are_left_out_first(notebook):
    notebook.run("import os; small, large, medium = (os.urandom(n * 100_000) for n in (1, 5, 3)); alias = [large]")
    assert sorted(notebook.hibernate(max_bytes=600_000)) == ["alias", "large"]
    assert notebook.run("len(small), len(medium)") == "(100000, 300000)"


def test_saving_leaves_open_files_where_they_were(notebook):
    notebook.run("""
        import os; from PIL import Image
        pixels = os.urandom(90_000); Image.frombytes("L", (300, 300), pixels).save("a.png"); lazy = Image.open("a.png")
        log = open("log.txt", "w"); log.write("once")
        class Flusher:
            def __reduce__(self): log.flush(); return int, ()
        flusher = Flusher()
    """)
    notebook.save()
    assert notebook.run("log.close(); open('log.txt').read(), lazy.tobytes() == pixels") == "('once', True)"
    notebook.wake()
    assert notebook.run("lazy.tobytes() == pixels") == "True"


def test_a_cancelled_save_leaves_no_child(notebook):
    notebook.run(holding("__reduce__", "open('started', 'w').close(); time.sleep(999)"))
    cancellation = Cancellation()

    def cancel_once_started():
        while not notebook.sandbox.workspace.scan().entries:
            time.sleep(0.01)
        cancellation.cancel()

    threading.Thread(target=cancel_once_started, daemon=True).start()
    with pytest.raises(SnapshotFailed):
        notebook.save(cancellation=cancellation)
    assert notebook.run("try: os.wait()\nexcept ChildProcessError: print('none')") == "none\n"


def test_code_that_took_every_process_slot_is_still_saved(notebook):
    notebook.run("""
        import resource; kept = [1]
        resource.setrlimit(resource.RLIMIT_NPROC, (1, resource.getrlimit(resource.RLIMIT_NPROC)[1]))
    """)
    assert list(notebook.hibernate()) == ["resource.setrlimit"]
    assert notebook.run("kept") == "[1]"


def test_an_interpreter_that_cannot_start_a_writer_carries_on(notebook):
    notebook.run("import os, pandas as pd; df = pd.DataFrame({'a': [1]}); pid = os.getpid(); pipe = os.pipe")
    notebook.run("def refuse(): raise OSError(24, 'Too many open files')\nos.pipe = refuse")
    with pytest.raises(SnapshotFailed):
        notebook.save()
    assert notebook.run("os.pipe = pipe; len(df), pid == os.getpid()") == "(1, True)"
