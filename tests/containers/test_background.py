"""What threads and child processes do between cells is stored, or a notice names it."""

import pytest

from cloche.containers.owned import states
from tests.containers.node import SEGFAULT, lost
from tests.support.server import eventually

WORK = """
def work():
    global total
    while not os.path.exists('go.txt'): time.sleep(0.01)
    rows.append(1); total = 1; os.mkdir('done')
"""
CHILD = "subprocess.Popen('until [ -e go.txt ]; do sleep 0.01; done; mkdir done', shell=True);"


@pytest.fixture(autouse=True)
def _no_timely_save(monkeypatch):
    """On a slow machine one would store the work before the test can lose it."""
    monkeypatch.setattr(states, "BACKGROUND_SAVE_S", 10**9)


def begin(node, starter):
    box = node.box("import concurrent.futures, os, subprocess, threading, time")
    for code in ("rows, total = [], 0", "alias = {'rows': rows}", "apart = [7]", WORK, starter):
        box.value(code)
    return box


def let_it_finish(box):
    box.put_file("go.txt", [b"go"])
    eventually(lambda: b"done" in [entry.path for entry in box.node.sandboxes[-1].workspace.scan().entries])


@pytest.mark.parametrize("ending", ["kill", "segfault"])
@pytest.mark.parametrize(
    "starter",
    ["threading.Thread(target=work).start()", "pool = concurrent.futures.ThreadPoolExecutor(); pool.submit(work);"],
)
def test_variables_that_a_thread_could_reach_are_named(node, starter, ending):
    box = begin(node, starter)
    box.fork()  # takes a snapshot
    let_it_finish(box)
    node.restart(crash=True) if ending == "kill" else box.run(SEGFAULT)
    execution = box.run("rows")
    assert (execution.result, lost(execution) & {"rows", "alias", "total", "apart"}) == (
        "[]",
        {"rows", "alias", "total"},
    )
    node.restart(crash=True)
    assert "background work" not in lost(box.run("pass"))


def test_child_process_that_worked_after_the_snapshot_is_named(node):
    box = begin(node, CHILD)
    box.fork()
    let_it_finish(box)
    node.restart(crash=True)
    assert lost(box.run("pass")) & {"background work", "rows"} == {"background work"}


def test_orphan_that_a_rollback_ends_is_named(box):
    box.value("import os; os.system('sleep 100 &')")
    assert "background work" in lost(box.run(SEGFAULT)) | lost(box.run("pass"))


def test_work_that_has_finished_is_saved_with_no_further_cell(start, monkeypatch):
    monkeypatch.setattr(states, "BACKGROUND_SAVE_S", 0.1)
    box = begin(node := start(snapshot_delay_s=0.1), "threading.Thread(target=work).start()")
    eventually(lambda: box.snapshot and "work" in box.snapshot.names)
    let_it_finish(box)
    eventually(lambda: node.store.ledgers.get(box.id)[0].background is None)
    node.restart(crash=True)
    execution = box.run("rows, total, os.path.isdir('done')")
    assert (execution.result, execution.notices) == ("([1], 1, True)", ())


def test_hibernation_names_the_thread_and_doubts_no_variable(node):
    box = begin(node, "threading.Thread(target=work, name='w').start()")
    box.hibernate()
    assert lost(box.run("pass")) == {"thread w"}


def test_idle_pool_is_no_work(box):
    box.value("import joblib; squares = joblib.Parallel(2)(joblib.delayed(pow)(n, 2) for n in range(3))")
    box.fork()
    box.node.restart(crash=True)
    execution = box.run("squares")
    assert (execution.result, execution.notices) == ("[0, 1, 4]", ())


def test_no_cell_runs_in_an_interpreter_that_lost_its_threads(node):
    box = begin(node, "threading.Thread(target=lambda: (work(), os.abort())).start()")
    box.variables()  # answered only once the last cell's standby exists
    let_it_finish(box)
    eventually(lambda: node.sandboxes[0]._enclosure.wires.wait_for_death(0))
    execution = box.run("apart")
    assert (execution.result, len(node.sandboxes), "rows" in lost(execution)) == ("[7]", 2, True)
    assert execution.notices[0].code == "interpreter_restarted"
