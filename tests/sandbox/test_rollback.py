"""A cell that kills its interpreter costs that cell alone."""

import time

import pytest

from cloche.core.executions import Status
from cloche.core.sizes import MIB
from cloche.sandbox.interface import Memory, SandboxLost

SEGFAULT = "import ctypes; ctypes.string_at(0)"


@pytest.mark.parametrize(
    ("code", "status"),
    [
        (SEGFAULT, Status.CRASHED),
        ("import os; os._exit(0)", Status.CRASHED),
        ("import os, signal; os.killpg(0, signal.SIGKILL)", Status.CRASHED),
        ("import os; os.write(200, b'\\xff' * 64); import time; time.sleep(50)", Status.CRASHED),
        ("import signal, time; signal.signal(signal.SIGINT, signal.SIG_IGN); time.sleep(50)", Status.TIMEOUT),
    ],
)
def test_variables_return_to_before_the_cell(notebook, code, status):
    notebook.ok("import random; random.seed(3); numbers = iter(range(9)); next(numbers); kept = 1")
    outcome = notebook.run(f"kept = 2; next(numbers); print('last words')\n{code}", timeout_s=2)
    assert (outcome.status, outcome.memory, outcome.stdout) == (status, Memory.ROLLED_BACK, "last words\n")
    assert notebook.value("kept, next(numbers), random.random() == random.Random(3).random()") == "(1, 1, True)"


def test_crashes_in_a_row_each_roll_back(notebook):
    notebook.ok("kept = 1")
    assert [notebook.run(f"kept += 1; {SEGFAULT}").memory for _ in range(3)] == [Memory.ROLLED_BACK] * 3
    assert notebook.value("kept") == "1"


def test_crash_shows_the_line_and_none_of_the_interpreters_own(notebook):
    outcome = notebook.run(f"\n\n{SEGFAULT}")
    assert "Segmentation fault" in outcome.error.traceback
    assert outcome.error.traceback.endswith("line 3 in <module>\n")
    assert outcome.stderr == ""


def test_first_cell_has_nothing_to_return_to_but_its_files_can_be_read(notebook):
    assert notebook.run(f"open('half.txt', 'w').write('half'); {SEGFAULT}").memory is Memory.LOST
    with notebook.sandbox.workspace.open(b"half.txt") as file:
        assert file.read() == b"half"
    with pytest.raises(SandboxLost):
        notebook.run("1")


def test_killed_standby_is_reported_as_a_loss(notebook):
    notebook.ok("import os, time; kept = 1")
    assert notebook.run("os.kill(-1, 9); time.sleep(0.2); os._exit(1)").memory is Memory.LOST


def test_interpreter_that_died_while_idle_is_replaced(notebook):
    notebook.ok("import signal; kept = 1; signal.setitimer(signal.ITIMER_REAL, 0.3);")
    time.sleep(1.5)
    outcome = notebook.ok("kept")
    assert (outcome.result, outcome.restarted, notebook.ok("kept").restarted) == ("1", True, False)


def test_file_being_read_returns_to_its_place(notebook):
    notebook.ok("open('t', 'w').write('abcdef'); file = open('t', 'rb', buffering=0); file.read(2)")
    notebook.run(f"file.read(2); {SEGFAULT}")
    assert notebook.value("file.read(2)") == "b'cd'"


@pytest.mark.parametrize("threads", ["pass", "import numpy as np; np.ones((300, 300)) @ np.ones((300, 300));"])
def test_library_that_closes_its_file_at_a_fork_does_not_spoil_a_rollback(notebook, threads):
    notebook.ok(f"import os; kept = 1; os.register_at_fork(after_in_child=open('/etc/passwd').close); {threads}")
    assert notebook.run(f"kept = 2; {SEGFAULT}").memory is Memory.ROLLED_BACK
    assert notebook.value("kept") == "1"


def test_library_that_closes_its_pipe_at_a_fork_leaves_one_interpreter(notebook):
    notebook.ok("""
import os, threading
threading.Thread(target=threading.Event().wait).start()
reader, _ = os.pipe(); count = 0
os.register_at_fork(after_in_child=lambda: os.closerange(reader, reader + 1))
""")
    assert [notebook.value("count += 1; count") for _ in range(5)] == list("12345")
    assert notebook.run(SEGFAULT).memory is Memory.NEEDS_MOVING


def test_standby_that_is_slow_to_start_outlives_the_process_group(notebook):
    notebook.ok("""
import os, time, cloche.guest.standby as standby
kept, sleep = 1, standby.Standby._sleep
standby.Standby._sleep = lambda self: (time.sleep(0.3), sleep(self))
""")
    assert notebook.run("kept = 2; os.killpg(0, 9)").memory is Memory.ROLLED_BACK
    assert notebook.value("kept") == "1"


def test_linear_algebra_threads_do_not_spoil_a_rollback(notebook):
    product = "int((square @ square)[0, 0])"
    notebook.ok(f"import numpy; square = numpy.ones((500, 500)); {product}")
    assert notebook.run(SEGFAULT).memory is Memory.ROLLED_BACK
    assert notebook.value(product) == "500"


@pytest.mark.parametrize(
    "setup",
    [
        "import threading; threading.Thread(target=threading.Event().wait).start()",
        "import socket; line = socket.socket()",
        "import subprocess; child = subprocess.Popen(['sleep', '100'])",
    ],
)
def test_what_a_fork_leaves_behind_calls_for_a_fresh_sandbox(notebook, setup):
    notebook.ok(setup)
    assert notebook.run(SEGFAULT).memory is Memory.NEEDS_MOVING


def test_standby_does_not_hold_pipes_or_ports_open(notebook):
    notebook.ok(
        "import socket, subprocess as sp; server = socket.create_server(('127.0.0.1', 8000))\n"
        "cat = sp.Popen('cat', stdin=sp.PIPE, stdout=sp.PIPE)"
    )
    assert notebook.ok("cat.communicate(b'echo')[0]", timeout_s=20).result == "b'echo'"
    notebook.ok("server.close(); socket.create_server(('127.0.0.1', 8000)).close()")


def test_standby_does_not_eat_the_memory_limit(start):
    notebook = start(memory_bytes=256 * MIB)
    notebook.ok("import numpy; most = numpy.ones(170 * 2**17)")
    assert notebook.value("most += 1; int(most[-1])") == "2"
    outcome = notebook.run("import time; del most; hoard = [b'x' * 2**24 for _ in range(50)]; time.sleep(5)")
    assert (outcome.status, outcome.memory) == (Status.OUT_OF_MEMORY, Memory.ROLLED_BACK)
    assert notebook.value("int(most[-1])") == "2"
