import threading
from dataclasses import replace

import pytest

from cloche.containers.owned import states
from cloche.core.containers import State
from cloche.core.errors import ContainerBusy, InvalidInput, NotFound, OutcomeUnknown, StorageFull
from cloche.core.executions import Status
from cloche.core.policy import Policy
from cloche.core.sizes import MIB
from cloche.store.sql.schema import containers, ledgers
from tests.containers.node import TENANT, codes, lost
from tests.support.server import eventually

BOMB = """
import os
class Bomb:
    def __reduce__(self): return os._exit, (1,)
bomb = Bomb(); kept = 7
"""


def test_clean_stop_keeps_everything_and_says_nothing(node):
    box = node.box("values = [1, 2]; open('a.txt', 'w').write('a')")
    node.restart()
    execution = box.run("values, open('a.txt').read()")
    assert (execution.result, execution.notices) == ("([1, 2], 'a')", ())


def test_last_result_that_was_not_kept_is_named_to_the_cell_that_reads_it(node):
    box = node.box("(n for n in [1])")
    node.restart()
    assert box.run("n = 1").notices == ()
    assert [(notice.code, notice.lost) for notice in box.run("next(_)").notices] == [("state_restored", ("_",))]


def test_loss_is_named_once_and_the_notice_outlives_a_crash(node):
    box = node.box("import socket; line = socket.socket(); kept = 7")
    box.hibernate()
    with pytest.raises(InvalidInput, match="CLOCHE_TIMEOUT_S"):  # wakes it, and runs nothing
        box.run("1", timeout_s=10**6)
    node.restart(crash=True)
    execution = box.run("kept")
    assert (execution.result, [notice.lost for notice in execution.notices]) == ("7", [("line",)])
    box.hibernate()
    assert box.run("kept").notices == ()


def test_crash_names_what_was_made_or_may_have_changed_since_the_snapshot(node):
    box = node.box("rows = [1]; gone = 1")
    for code in ("alias = {'rows': rows}", "apart = [2]", "count = 1", "rate = 2"):
        box.value(code)
    box.hibernate()
    since = [box.run("rows.append(2); count += 1"), box.run("made = 3; del gone")]
    node.restart(crash=True)
    execution = box.run("rows, apart, count, rate, {'made', 'gone'} & set(globals())")
    assert execution.result == "([1], [2], 1, 2, set())"
    assert lost(execution) == {"rows", "alias", "count", "made"}
    assert all(earlier.id in execution.notices[0].message for earlier in since)


def test_fork_of_a_crashed_container_names_the_same_losses(node):
    box = node.box("made = 1")
    node.restart(crash=True)
    assert lost(box.fork().run("1")) == lost(box.run("1")) == {"made"}


@pytest.mark.parametrize("damage", ["flipped", "truncated", "missing", "record", "oversized"])
def test_bad_snapshot_gives_a_container_with_its_files_and_a_notice(node, damage):
    box = node.box("kept = 'k' * 999; open('a.txt', 'w').write('a')")
    box.hibernate()
    snapshot = box.snapshot
    part = node.settings.home / "blobs" / TENANT / max(snapshot.parts, key=lambda part: part.size).sha256
    with node.store.database.write() as connection:
        if damage in ("flipped", "truncated"):
            part.write_bytes(part.read_bytes().replace(b"kkkk", b"kkkj" if damage == "flipped" else b"", 1))
        elif damage == "missing":
            part.unlink()
        elif damage == "record":
            connection.execute(ledgers.update().values(snapshot=b"{"))
        else:
            change = {"parts": (replace(snapshot.parts[0], size=2**40),)}
            node.store.ledgers.put_snapshot(connection, box.get(), replace(snapshot, **change))
    execution = box.run("open('a.txt').read(), 'kept' in globals()")
    assert (execution.result, codes(execution), lost(execution)) == ("('a', False)", ["state_lost"], {"kept"})
    box.hibernate()
    assert box.run("1").notices == ()


def test_variable_that_kills_the_loader_costs_only_itself(node):
    box = node.box(BOMB)
    box.hibernate()
    execution = box.run("kept")
    assert (execution.result, lost(execution)) == ("7", {"bomb"})


def test_full_disk_keeps_the_previous_snapshot_and_the_sandbox(node, monkeypatch):
    box = node.box("n = 1")
    box.hibernate()
    box.value("n = 2")
    monkeypatch.setattr("cloche.store.blobs.blobs.spare_bytes", lambda _: 0)
    with pytest.raises(StorageFull):
        box.hibernate()
    assert box.value("n") == "2"
    node.restart()
    execution = box.run("n")
    assert (execution.result, lost(execution)) == ("1", {"n"})


def test_variable_from_a_cell_that_could_not_be_recorded_is_still_accounted_for(node):
    box = node.box("1")
    with node.store.database.write() as connection:
        connection.exec_driver_sql("PRAGMA max_page_count=1").all()
    with pytest.raises(StorageFull, match="The code ran"):
        box.run("made = 1; print('x' * 500_000); open('a.txt', 'w').write('a')")
    with node.store.database.write() as connection:
        connection.exec_driver_sql("PRAGMA max_page_count=99999").all()
    execution = box.run("made")
    assert (execution.number, execution.result, [file.name for file in execution.files]) == (2, "1", ["a.txt"])
    assert codes(execution) == ["execution_not_stored"]
    node.restart(crash=True)
    assert lost(box.run("1")) == {"made"}


def test_no_code_runs_while_nothing_can_be_recorded(node, monkeypatch):
    box = node.box("n = 1")
    with monkeypatch.context() as full:
        full.setattr("cloche.store.sql.sqlite.spare_bytes", lambda *_, **__: -1)
        with pytest.raises(StorageFull):
            box.run("n += 1")
    assert box.value("n") == "1"


def test_file_over_the_quota_does_not_cost_the_variables(start):
    node = start(policy=Policy(max_stored_bytes=MIB))
    box = node.box("kept = 7; open('big.txt', 'w').write('x' * 2**21)")
    node.restart()
    execution = box.run("kept")
    assert (execution.result, codes(execution)) == ("7", ["files_lost"])


def test_unchanged_array_is_stored_once_and_old_snapshots_go(node):
    box = node.box("import numpy as np; big = np.arange(2**20); n = 0")
    for _ in range(2):
        box.hibernate()
        box.value("n += 1")
    node.store.blobs.collect()
    assert 8 * MIB <= node.store.usage.stored_bytes(TENANT) < 9 * MIB
    assert {path.name for path in node.blobs()} == {part.sha256 for part in box.snapshot.parts}


def test_snapshot_is_taken_soon_after_a_change(start):
    node = start(snapshot_delay_s=0.05)
    box = node.box("kept = 7")
    eventually(lambda: box.snapshot)
    node.restart(crash=True)
    execution = box.run("kept")
    assert (execution.result, execution.notices) == ("7", ())


def test_snapshot_gives_way_to_a_cell(start):
    node = start(snapshot_delay_s=0.5)
    box = node.box("import time\nclass Slow:\n    def __reduce__(self): time.sleep(200)\nslow = Slow()")
    saving, save = threading.Event(), node.sandboxes[0].save
    node.sandboxes[0].save = lambda *arguments: saving.set() or save(*arguments)
    assert saving.wait(60)
    assert (box.value("type(slow).__name__"), box.snapshot) == ("'Slow'", None)


def test_container_that_is_never_idle_is_still_saved(node, box, monkeypatch):
    monkeypatch.setattr(states, "OVERDUE_S", 0.1)
    assert eventually(lambda: box.value("import time; time.sleep(0.05); 1") and box.snapshot)


def test_change_by_a_background_thread_is_saved(node):
    box = node.box("""
import os, threading, time
box = []
def work():
    while not os.path.exists('go.txt'): time.sleep(0.01)
    box.append(1); os.mkdir('done')
threading.Thread(target=work).start()
""")
    box.fork()  # takes a snapshot
    box.put_file("go.txt", [b"go"])
    eventually(lambda: len(node.sandboxes[0].workspace.scan().entries) == 2)
    box.hibernate()
    assert box.value("box") == "[1]"


def test_idle_container_is_frozen_exactly_and_wakes_in_a_new_session(start):
    node = start(idle_timeout_s=0.2)
    box = node.box("squares = (n * n for n in range(9)); next(squares), next(squares)")
    eventually(lambda: box.state is State.FROZEN and box.snapshot)
    execution = box.run("next(squares)")
    assert (execution.result, execution.notices, node.store.usage.total(TENANT)["sessions"]) == ("4", (), 2)


def test_end_of_a_session_never_cuts_a_cell(start):
    box = start(idle_timeout_s=0.01, session_lifetime_s=0.01).box("import time")
    assert box.value("time.sleep(1.2); 'whole'") == "'whole'"


def test_session_counts_once_across_processes_and_usage_outlives_deletion(node):
    box = node.box("sum(range(3 * 10**6))")
    node.restart()
    box.value("1")
    node.box("1").delete()
    box.delete()
    total = node.store.usage.total(TENANT)
    assert (total["sessions"], total["executions"], total["stored_bytes"]) == (2, 3, 0)
    assert min(total["cpu_s"], total["memory_mib_s"]) > 0


def test_variables_of_a_stored_container_need_no_sandbox(node):
    box = node.box("rate = 2; squares = (n for n in [1])")
    assert [variable.name for variable in box.variables()] == ["rate", "squares"]
    box.hibernate()
    assert [(variable.name, variable.summary) for variable in box.variables()] == [("rate", "2")]
    assert len(node.sandboxes) == 1


def test_fork_is_independent_and_bytes_go_with_the_last_sharer(node):
    canary = "canary" + "-7f3a9c"
    parent = node.box(f"values = [{canary!r}]; open('a.txt', 'w').write(values[0])")
    child = parent.fork()
    child.value("values.append(2); open('a.txt', 'a').write('!')")
    assert parent.value("len(values), len(open('a.txt').read())") == "(1, 13)"
    parent.delete()
    child.hibernate()
    assert child.value("len(values), len(open('a.txt').read())") == "(2, 14)"
    child.delete()
    assert node.blobs() == []
    home = node.settings.home
    eventually(lambda: not any(canary.encode() in path.read_bytes() for path in home.glob("cloche.db*[bl]")))
    assert canary.encode() not in (home / "cloche.db").read_bytes()


def test_container_expires_after_its_last_use(node):
    old, used = node.box("open('a.txt', 'w').write('a')"), node.box()
    old.hibernate()
    with node.store.database.write() as connection:
        connection.execute(containers.update().values(last_active_at=1, due_at=1))
    used.value("1")
    node.restart(crash=True)
    eventually(lambda: not node.blobs())
    with pytest.raises(NotFound, match="retention"):
        old.get()
    assert used.value("2") == "2"


def test_container_whose_runtime_is_gone_wakes_on_the_current_one(node):
    box = node.box("kept = 7")
    box.hibernate()
    with node.store.database.write() as connection:
        connection.execute(containers.update().values(runtime="removed", runtime_id="rt_gone"))
    execution = box.run("kept")
    assert (execution.result, codes(execution), box.get().runtime) == ("7", ["runtime_changed"], "standard")


def test_idle_owner_hands_over_and_takes_back(start):
    server, command = start(), start()
    box = server.box("n = 1")
    assert box.on(command).value("n += 1; open('a.txt', 'w').write('a'); n") == "2"
    assert box.value("n, open('a.txt').read()") == "(2, 'a')"
    box.on(command).delete()
    assert server.containers.load().awake == 0


def test_looking_at_variables_from_another_process_takes_nothing_away(start):
    server, command = start(), start()
    box = server.box("squares = (n * n for n in range(2, 9))")
    assert [variable.name for variable in box.on(command).variables()] == ["squares"]
    assert box.value("next(squares)") == "4"


def test_busy_owner_keeps_its_container(start, monkeypatch):
    monkeypatch.setattr("cloche.containers.owned.owner._AGREEMENT_WAIT_S", 0.3)
    server, command = start(), start()
    box = server.box()
    running = box.begin()
    with pytest.raises(ContainerBusy, match="busy in another"):
        box.on(command).run("1")
    box.interrupt()
    assert (running.result().status, box.state) == (Status.CANCELLED, State.IDLE)


def test_owner_that_was_fenced_out_stores_nothing_and_drops_its_sandbox(node):
    box = node.box("n = 1")
    with node.store.database.write() as connection:
        node.store.containers.release_all(connection, node.store.owners.id)
    with pytest.raises(OutcomeUnknown, match="Another process took"):
        box.run("open('a.txt', 'w').write('a')")
    assert (box.state, box.current_files(), node.blobs()) == (State.STORED, [], [])
