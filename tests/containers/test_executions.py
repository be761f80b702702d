import threading

import pytest

from cloche.core.cancellation import Cancellation
from cloche.core.containers import State
from cloche.core.errors import InvalidInput, NotFound
from cloche.core.executions import Cell, Status
from cloche.core.paging import Window
from cloche.core.sizes import GIB
from tests.containers.node import SEGFAULT, TENANT, Box, codes, in_background, lost


def test_container_starts_nothing_until_its_first_cell(node):
    box = node.box()
    box.put_file("a.csv", [b"a\n1\n"])
    assert (box.variables(), box.state, node.sandboxes) == ((), State.STORED, [])
    assert (box.value("open('a.csv').read()"), box.state) == (r"'a\n1\n'", State.IDLE)


def test_execution_is_stored_as_it_was_returned(node, box):
    executions = [box.run("print('a\\0b'); '\\ud800'"), box.run("1 / 0")]
    node.restart(crash=True)
    assert box.executions(Window(order="asc")).items == executions
    assert [execution.number for execution in executions] == [1, 2]
    assert node.containers.execution("other", executions[0].id) is None


def test_cell_without_files_costs_one_commit_whatever_came_before(node, box):
    def cost():
        statements, caller, writer = [], threading.get_ident(), node.store.database._driver

        def note(statement):
            # Usage has a row for each counter that moved.
            if threading.get_ident() == caller and not statement.startswith("INSERT INTO usage"):
                statements.append(" ".join(statement.split()[:3]))

        with node.store.database.write():  # so that housekeeping is not using the connection
            writer.set_trace_callback(note)
        statements.clear()
        box.value("n += 1")
        seen = list(statements)
        with node.store.database.write():
            writer.set_trace_callback(None)
        return seen

    box.value("n = 0")
    first = cost()
    box.value("for n in range(50): open(f'{n}.txt', 'w').write(str(n))")
    assert cost() == first
    assert (first.count("UPDATE containers SET"), first.count("COMMIT")) == (1, 1)


def test_container_is_usable_after_every_status(node):
    box = node.box("kept = 7", memory_limit_bytes=GIB // 4)
    endings = {
        Status.ERROR: lambda: box.run("1 / 0"),
        Status.TIMEOUT: lambda: box.run("while True: pass", 0.2),
        Status.CRASHED: lambda: box.run(f"kept = 0; {SEGFAULT}"),
        Status.OUT_OF_MEMORY: lambda: box.run("kept = 0; hoard = [b'x' * 2**26 for _ in range(16)]"),
    }
    for status, end in endings.items():
        execution = end()
        assert execution.status is status
        assert ("state_rolled_back" in codes(execution)) == (status in (Status.CRASHED, Status.OUT_OF_MEMORY))
        after = box.run("kept")
        assert (after.result, lost(after)) == ("7", set())


def test_crash_beside_a_thread_moves_the_variables_to_a_fresh_sandbox(node):
    box = node.box("import threading, time; kept = 7; threading.Thread(target=time.sleep, args=[99]).start()")
    assert box.run(f"open('half.txt', 'w').write('x'); {SEGFAULT}").status is Status.CRASHED
    assert (box.value("kept, open('half.txt').read()"), len(node.sandboxes)) == ("(7, 'x')", 2)


def test_sandbox_that_died_while_idle_is_replaced_and_the_loss_named(node):
    box = node.box("made = 1; open('a.txt', 'w').write('a')")
    node.sandboxes[0].close()
    execution = box.run("open('a.txt').read()")
    assert (execution.result, lost(execution)) == ("'a'", {"made"})


def test_requests_for_one_container_queue(box):
    box.value("import time; n = 0")
    futures = [in_background(lambda: box.run("was = n; time.sleep(0.01); n = was + 1; n")) for _ in range(6)]
    assert sorted((future.result().number, future.result().result) for future in futures) == [
        (n + 1, str(n)) for n in range(1, 7)
    ]


def test_interrupt_stops_the_running_cell_and_a_cancelled_waiter_never_runs(box):
    running, cancellation = box.begin(), Cancellation()
    waiting = in_background(lambda: box.run("ran = True", cancellation=cancellation))
    cancellation.cancel()
    assert (waiting.result().status, waiting.result().number, box.state) == (Status.CANCELLED, 0, State.RUNNING)
    box.interrupt()
    assert running.result().status is Status.CANCELLED
    assert box.value("'ran' in globals()") == "False"


def test_deletion_stops_a_running_cell(box):
    running = box.begin()
    box.delete()
    assert running.result().status is Status.CANCELLED
    with pytest.raises(NotFound):
        box.run("1")


def test_another_tenant_cannot_reach_a_live_container(node):
    box = node.box("open('a.txt', 'w').write('a')")
    stranger, file = Box(node, "other", box.id), box.current_files()[0]
    reaches = [stranger.get, stranger.delete, stranger.hibernate, stranger.interrupt, stranger.fork]
    reaches += [stranger.variables, stranger.current_files, lambda: stranger.run("1"), lambda: stranger.read(file)]
    reaches += [lambda: stranger.put_file("b.txt", [b"b"]), lambda: stranger.file_at("a.txt")]
    for reach in reaches:
        with pytest.raises(NotFound):
            reach()
    assert box.state is State.IDLE


def test_alias_is_made_once_however_many_ask(node):
    futures = [in_background(lambda: node.containers.by_alias(TENANT, "name:q3").id) for _ in range(4)]
    assert len({future.result() for future in futures}) == 1


def test_asking_for_more_than_a_limit_names_the_setting(node, box):
    with pytest.raises(InvalidInput, match="CLOCHE_MEMORY_LIMIT"):
        node.box(memory_limit_bytes=5 * GIB)
    with pytest.raises(InvalidInput, match="CLOCHE_TIMEOUT_S"):
        box.run("1", timeout_s=221)


def test_run_once_records_nothing(node):
    upload = node.containers.uploads.add(TENANT, "a.csv", [b"a\n1\n"])
    outcome = node.containers.run_once(TENANT, Cell("len(open('b.csv').read())"), {"b.csv": upload.sha256})
    assert (outcome.result, node.store.usage.total(TENANT)["executions"]) == ("4", 0)
