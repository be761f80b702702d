"""Each limit holds, names itself, and leaves the sandbox usable. Every probe is bounded in case it does not."""

import time

from cloche.core.cancellation import Cancellation
from cloche.core.executions import Status
from cloche.core.references import Reference
from cloche.core.sizes import MIB
from cloche.sandbox.interface import Memory


def test_memory_is_limited(start):
    notebook = start(memory_bytes=128 * MIB)
    notebook.ok("import time")
    outcome = notebook.run("hoard = [b'x' * 2**24 for _ in range(25)]; time.sleep(5)")
    assert outcome.status is Status.OUT_OF_MEMORY
    assert "128 MiB" in outcome.error.message
    assert notebook.run("1 / 0").status is Status.ERROR


def test_child_killed_for_memory_is_named_as_the_cause(start):
    hog = "import time; hoard = [b'x' * 2**24 for _ in range(25)]; time.sleep(5)"
    outcome = start(memory_bytes=128 * MIB).run(f'python -c "{hog}"', language="shell")
    assert outcome.status is Status.OUT_OF_MEMORY


def test_impossible_allocation_is_out_of_memory(notebook):
    assert notebook.run("bytearray(2**60)").status is Status.OUT_OF_MEMORY


def test_files_do_not_count_against_memory(start):
    notebook = start(memory_bytes=128 * MIB)
    notebook.ok(
        "import time\nwith open('/tmp/big', 'wb') as f:\n"
        "    for _ in range(200): f.write(bytes(2**20)); time.sleep(0.003)"
    )
    assert notebook.value("len(b'x' * 60 * 2**20) // 2**20") == "60"


def test_workspace_and_temporary_folders_share_one_disk_limit(start):
    notebook = start(disk_bytes=8 * MIB)
    notebook.ok("open('/tmp/a', 'wb').write(bytes(3 * 2**20)), open('/dev/shm/b', 'wb').write(bytes(3 * 2**20))")
    error = notebook.run("open('c', 'wb').write(bytes(3 * 2**20))").error
    assert "CLOCHE_DISK_LIMIT" in error.message
    notebook.ok("import os; os.remove('/tmp/a'); open('c', 'wb').write(bytes(3 * 2**20))")


def test_processes_are_limited_yet_rollback_still_works(start):
    notebook = start(max_processes=20)
    outcome = notebook.run("import os, time\nfor n in range(60):\n    if not os.fork(): time.sleep(30); os._exit(0)")
    assert outcome.error.name == "BlockingIOError"
    assert notebook.run("n = 0; os._exit(1)").memory is Memory.NEEDS_MOVING
    (n,) = notebook.sandbox.evaluate([Reference("n")], Cancellation())
    assert 15 < int(n.text) < 20


def test_cpu_is_limited(start):
    notebook = start(cpus=1)
    spin = "timeout 1 sh -c 'while :; do :; done'"
    before, started_s = notebook.sandbox.usage().cpu_s, time.monotonic()
    notebook.run(f"{spin} & {spin} & {spin} & wait", language="shell")
    used_s = notebook.sandbox.usage().cpu_s - before
    assert 0 < used_s < 1.3 * (time.monotonic() - started_s)


def test_frozen_sandbox_does_nothing_and_carries_on_when_thawed(notebook):
    notebook.ok(
        "import threading, time; ticks = []\n"
        "def tick():\n    while True: ticks.append(time.monotonic()); time.sleep(0.01)\n"
        "threading.Thread(target=tick).start()"
    )
    notebook.sandbox.freeze()
    time.sleep(1)
    notebook.sandbox.thaw()
    assert notebook.value("time.sleep(0.2); max(b - a for a, b in zip(ticks, ticks[1:])) > 0.8") == "True"


def test_flood_of_displays_is_cut(notebook):
    outcome = notebook.ok("for n in range(500): display(n)")
    assert (len(outcome.displays), outcome.truncated) == (200, True)
