"""What every isolation tier must do alike. A machine takes long to boot, so these tests share one sandbox in order."""

import errno
import hashlib
import io
import os
import random
import socket
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace

import pytest

from cloche.core.cancellation import Cancellation
from cloche.core.errors import IsolationUnavailable
from cloche.core.executions import Cell, Status
from cloche.core.references import Reference
from cloche.core.settings import Isolation
from cloche.core.sizes import MIB
from cloche.engine.engine import Engine
from cloche.sandbox.confine import seccomp
from cloche.sandbox.interface import Entry, Kind, Memory
from cloche.sandbox.tiers import open_tier
from tests.sandbox.conftest import Notebook
from tests.support.machine import descendants, living_processes, require
from tests.support.server import eventually

pytestmark = pytest.mark.timeout(1200)
# The first test on the microVM builds its disk.
MACHINES = [pytest.param(each, marks=[pytest.mark.slow, pytestmark]) for each in (Isolation.GVISOR, Isolation.MICROVM)]
SEGFAULT = "import ctypes; ctypes.string_at(0)"


def open_or_skip(settings, lasting=False):
    tier = open_tier(settings, lasting=lasting)
    missing = [finding.fix for finding in tier.diagnose() if finding.required and not finding.ok]
    require(not missing, " ".join(missing))
    return tier


@pytest.fixture(scope="module", params=[Isolation.JAIL, *MACHINES])
def shared(request, tier_settings, runtime):
    settings = replace(
        tier_settings, isolation=request.param, memory_limit=256 * MIB, disk_limit=32 * MIB, max_processes=16
    )
    tier = open_or_skip(settings)
    sandbox = tier.start(replace(runtime, preload=()), settings.limits)
    notebook = Notebook(sandbox)
    notebook.ok("import os, signal, time; kept = 1")
    yield notebook
    sandbox.close()
    tier.close()


def test_cell_gives_output_result_and_errors(shared):
    outcome = shared.ok("print('a')\n!echo b; echo c > /dev/stderr\nkept + 1")
    assert (outcome.stdout, outcome.stderr, outcome.result) == ("a\nb\n", "c\n", "2")
    assert shared.run("{}['x']").error.name == "KeyError"


def test_flood_is_cut_and_does_not_spill(shared):
    outcome = shared.ok("for _ in range(40): print('x' * 100_000)")
    assert (len(outcome.stdout), outcome.truncated) == (MIB, True)
    assert shared.ok("print('next')").stdout == "next\n"


def test_files_go_in_and_come_out(shared):
    workspace, content = shared.sandbox.workspace, random.Random(0).randbytes(3 * MIB + 5)
    placed = workspace.put(Entry(b"in/\xe9", Kind.FILE, 0o644), io.BytesIO(content))
    shared.ok("!cp in/* out; touch in/new; sleep 0.1; ln -s /etc/passwd link; mkfifo pipe")
    found = {entry.path: entry for entry in workspace.scan().entries}
    assert sorted(found) == [b"in", b"in/new", b"in/\xe9", b"link", b"out"]
    assert found[b"in/\xe9"].stamp == placed.stamp
    with workspace.open(b"out") as file:
        assert file.read() == content
    for path in (b"link", b"pipe", b"../../etc/passwd"):
        with pytest.raises(OSError), workspace.open(path):  # noqa: PT011 - the errno differs by case
            pass
    for path in (b"in", b"out"):
        workspace.remove(path)
    assert shared.value("sorted(os.listdir())") == "['link', 'pipe']"


def test_references_change_neither_variables_nor_files(shared):
    shared.ok("items = [1, 2]; open('/tmp/held', 'w').write('a')")
    attempts = ["open('/tmp/held', 'w')", "os.remove('/tmp/held')", "os.fork()", "os.kill(os.getppid(), 9)"]
    references = map(Reference, ["items.pop()", *attempts, "time.sleep(600)", "len(items)"])
    popped, *refused, hung, length = shared.sandbox.evaluate(list(references), Cancellation())
    assert (popped.text, length.text) == ("2", "2")
    assert all("cannot write a file or start a process" in value.error for value in refused)
    assert "in a cell" in hung.error
    assert shared.value("items, open('/tmp/held').read()") == "([1, 2], 'a')"
    shared.ok("del items")


def test_home_of_the_user_is_the_workspace(shared):
    shared.ok("!echo a > /home/user/a; echo b > ~/b")
    assert {b"a", b"b"} & {entry.path for entry in shared.sandbox.workspace.scan().entries} == {b"a"}
    shared.sandbox.workspace.remove(b"a")


@pytest.mark.parametrize("folder", ["/tmp", "/dev/shm", "/home/sandbox"])
def test_scratch_folders_go_in_and_come_out_without_caches(shared, folder):
    workspace, root = shared.sandbox.workspace, folder.encode()
    workspace.put(Entry(root + b"/in/a", Kind.FILE, 0o644), io.BytesIO(b"text"))
    shared.ok(f"!mkdir -p $XDG_CACHE_HOME/x; cd {folder}/in; cp a b; ln -s /etc out")
    scan = workspace.scan()
    assert [entry.path.removeprefix(root) for entry in scan.entries if b"/in/" in entry.path] == [
        b"/in/a",
        b"/in/b",
        b"/in/out",
    ]
    assert scan.complete
    assert not [entry for entry in scan.entries if b".cache" in entry.path]
    with workspace.open(root + b"/in/b") as file:
        assert file.read() == b"text"
    for path in (root + b"/in/out/passwd", root + b"/../../etc/passwd", b"/etc/passwd"):
        with pytest.raises(OSError), workspace.open(path):  # noqa: PT011 - the errno differs by case
            pass
    workspace.remove(root + b"/in")


def test_disk_is_limited_for_code_and_for_uploads(shared):
    assert "CLOCHE_DISK_LIMIT" in shared.run("open('/tmp/big', 'wb').write(bytes(40 * 2**20))").error.message
    with pytest.raises(OSError, match="No space"):
        shared.sandbox.workspace.put(Entry(b"more", Kind.FILE, 0o644), io.BytesIO(bytes(MIB)))
    assert shared.value("os.remove('/tmp/big'); os.path.exists('more')") == "False"


def test_timeout_interrupts(shared):
    outcome = shared.run("print('so far'); time.sleep(200)", timeout_s=5)
    assert (outcome.status, outcome.memory, outcome.stdout) == (Status.TIMEOUT, Memory.KEPT, "so far\n")


@pytest.mark.parametrize(
    ("code", "timeout_s", "status"),
    [
        (SEGFAULT, None, Status.CRASHED),
        ("signal.signal(signal.SIGINT, signal.SIG_IGN); time.sleep(200)", 5, Status.TIMEOUT),
        ("hoard = [b'x' * 2**24 for _ in range(36)]; time.sleep(30)", None, Status.OUT_OF_MEMORY),
    ],
)
def test_fatal_cell_is_rolled_back(shared, code, timeout_s, status):
    outcome = shared.run(f"kept = 2; {code}", timeout_s=timeout_s)
    assert (outcome.status, outcome.memory) == (status, Memory.ROLLED_BACK)
    assert shared.value("kept") == "1"


def test_standby_is_no_child_and_keeps_a_seeded_sequence(shared):
    shared.ok("import random; random.seed(7)")
    assert shared.run("os.wait()").error.name == "ChildProcessError"
    assert shared.run(f"random.random(); {SEGFAULT}").memory is Memory.ROLLED_BACK
    assert shared.value("random.random()") == repr(random.Random(7).random())


def test_rollback_names_what_moved_on_and_keeps_the_rest(shared):
    shared.ok("""
import sqlite3
written, spared = open('/tmp/written', 'w'), open('/tmp/spared', 'w')
db = sqlite3.connect('/tmp/a.db'); db.execute('create table t(a)'); db.execute('insert into t values (1)')
written.write('once'), spared.write('kept')
""")
    outcome = shared.run(f"written.flush(); db.commit(); {SEGFAULT}")
    assert (outcome.memory, outcome.moved_on.keys()) == (Memory.ROLLED_BACK, {"written", "db"})
    shared.ok("spared.close(); db = sqlite3.connect('/tmp/a.db'); rows = db.execute('select * from t').fetchall()")
    look = "db.close(); open('/tmp/written').read(), open('/tmp/spared').read(), rows"
    assert shared.value(look) == "('once', 'kept', [(1,)])"
    shared.ok("del spared, db, rows")


def test_processes_are_limited(shared):
    code = "born = []\nwhile len(born) < 60:\n    born.append(os.fork() or time.sleep(200) or os._exit(0))"
    assert shared.run(code).error.name == "BlockingIOError"
    assert 8 < int(shared.value("for pid in born: os.kill(pid, 9); os.waitpid(pid, 0)\nlen(born)")) < 16


def test_host_is_out_of_sight_and_reach(shared, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        reach = f"import socket; socket.socket().connect_ex({listener.getsockname()!r})"
        assert shared.value(reach) == str(errno.ECONNREFUSED)
    assert shared.value(f"os.path.exists({str(tmp_path)!r}), os.getuid()") == "(False, 1000)"
    assert shared.value("sum(name.isdigit() for name in os.listdir('/proc')) < 8") == "True"
    mounts = dict(line.split()[1:4:2] for line in shared.ok("!cat /proc/mounts").stdout.splitlines())
    assert mounts.get("/opt/runtime", mounts["/"]).startswith("ro")
    assert shared.run("open('/opt/runtime/x', 'w')").error.name in ("OSError", "PermissionError")


def test_processor_has_what_polars_needs(shared):
    with open("/proc/cpuinfo") as host:
        needed = {"avx", "avx2", "fma", "bmi2"} & set(host.read().split())
    assert needed <= set(shared.ok("!cat /proc/cpuinfo").stdout.split())


def test_dangerous_calls_are_denied(shared):
    number = seccomp.load_library().seccomp_syscall_resolve_name(b"unshare")
    code = f"import ctypes; ctypes.CDLL(None, use_errno=True).syscall({number}, 0), ctypes.get_errno()"
    assert shared.value(code) == f"(-1, {errno.EPERM})"


def test_frozen_sandbox_uses_no_processor_and_carries_on(shared):
    shared.ok("import subprocess; spinner = subprocess.Popen(['sh', '-c', 'while :; do :; done'])")
    shared.sandbox.freeze()
    time.sleep(1)
    before = shared.sandbox.usage().cpu_s
    time.sleep(1)
    assert shared.sandbox.usage().cpu_s - before < 0.02
    shared.sandbox.thaw()
    assert shared.value("alive = spinner.poll() is None; spinner.kill(); spinner.wait(); del spinner; alive") == "True"


def test_snapshot_is_saved_and_loaded(shared):
    parts = {}

    def store(chunks):
        content = b"".join(chunks)
        parts[hashlib.sha256(content).hexdigest()] = content
        return hashlib.sha256(content).hexdigest()

    shared.ok("big = bytearray(range(256)) * 10_000")
    saved = shared.sandbox.save(store, (), 64 * MIB)
    shared.ok("del big")
    assert shared.sandbox.restore((len(parts[digest]), [parts[digest]]) for digest in saved.parts) == {}
    assert shared.value("len(big), big[-1]") == "(2560000, 255)"


@pytest.mark.parametrize("isolation", MACHINES)
def test_pooled_machines_have_imported_and_share_no_seed(settings, runtime, isolation):
    runtime, drawn = replace(runtime, preload=("numpy.random",)), set()
    draw = "import numpy, random; print(numpy.random.random(), random.random())"
    with closing(open_or_skip(replace(settings, isolation=isolation), lasting=True)) as tier:
        tier.prepare(runtime)
        eventually(lambda: len(tier._warm[runtime.id].pool._ready) == 2, timeout_s=600)
        for _ in range(2):
            with closing(tier.start(runtime, settings.limits)) as sandbox:
                notebook = Notebook(sandbox)
                assert notebook.value("'numpy.random' in __import__('sys').modules, len(In)") == "(True, 2)"
                assert sandbox.workspace.scan().entries == []
                if tree := sandbox._enclosure._machine._tree:  # it no longer gives way, as it did while it booted
                    assert tree._get("cpu", "cpu.idle").strip() == "0"
                drawn.update(notebook.ok(draw).stdout.split())
    assert len(drawn) == 4


@pytest.mark.slow
def test_container_stored_on_one_tier_wakes_on_the_next(settings):
    code = "counts.append(len(counts)); print(len(counts), file=open('log', 'a')); counts, open('log').read()"
    for isolation in [*Isolation, Isolation.JAIL]:
        open_or_skip(replace(settings, isolation=isolation)).close()
        with Engine(replace(settings, isolation=isolation), lasting=False) as engine:
            container = engine.containers.by_alias("default", "name:traveller")
            execution = engine.containers.run("default", container.id, Cell(f"vars().setdefault('counts', []); {code}"))
    assert execution.result == repr(([0, 1, 2, 3], "1\n2\n3\n4\n"))


@pytest.mark.parametrize("isolation", MACHINES)
def test_no_machine_outlives_a_killed_server(settings, runtime, isolation):
    open_or_skip(replace(settings, isolation=isolation)).close()
    env = os.environ | {"CLOCHE_HOME": str(settings.home), "CLOCHE_ISOLATION": isolation}
    argv = [sys.executable, "-m", "cloche", "run", "-c", "print('up'); __import__('time').sleep(200)"]
    with subprocess.Popen(argv, env=env, stdout=subprocess.PIPE) as server:
        assert server.stdout.read(2) == b"up"
        started = descendants(server.pid)
        server.kill()
    assert len(started) >= 2
    eventually(lambda: not started & living_processes().keys())


@pytest.mark.parametrize(
    ("isolation", "package"), [(Isolation.GVISOR, "runsc"), (Isolation.MICROVM, "qemu-system-x86")]
)
def test_tier_that_cannot_be_had_is_an_error_with_the_install_command(
    settings, runtime, monkeypatch, isolation, package
):
    monkeypatch.setenv("PATH", "/nonexistent")
    tier = open_tier(replace(settings, isolation=isolation), lasting=False)
    with pytest.raises(IsolationUnavailable, match=f"apt install {package}"):
        tier.start(runtime, settings.limits)
