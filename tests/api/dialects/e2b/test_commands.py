"""Commands and terminals, through E2B's SDK."""

import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from e2b import CommandExitException, NotFoundException, PtySize, SandboxException, TimeoutException
from e2b_code_interpreter import Sandbox

from tests.release.pages import ROOT, blocks
from tests.support.machine import require
from tests.support.server import Server, eventually

UNTIL_GO = "import os, time\nprint('waiting')\nwhile not os.path.exists('go'): time.sleep(0.01)\nopen('go').read()"


def work_beside_a_cell(box):
    """The first command starts in mid-cell."""
    seen = []
    with ThreadPoolExecutor(1) as pool:
        cell = pool.submit(box.run_code, UNTIL_GO, on_stdout=seen.append, timeout=0)
        eventually(lambda: seen or cell.done(), 600)
        assert box.commands.run("head -c 3000000 /dev/zero | tr '\\0' a", timeout=0).stdout == "a" * 3_000_000
        box.files.write("ready", "set")
        box.files.rename("ready", "go")
        assert cell.result().text == "set"


def talk_to_a_command(box):
    cat = box.commands.run("cat", background=True, stdin=True, timeout=0)
    cat.disconnect()
    again = box.commands.connect(cat.pid, timeout=0)
    box.commands.send_stdin(cat.pid, "é\n")
    box.commands.close_stdin(cat.pid)
    assert again.wait().stdout == "é\n"
    with pytest.raises(NotFoundException):
        box.commands.connect(cat.pid)


def use_a_terminal(box):
    terminal, shown = box.pty.create(PtySize(rows=24, cols=80), timeout=0), []
    box.pty.resize(terminal.pid, PtySize(rows=31, cols=101))
    box.pty.send_stdin(terminal.pid, b"python -c 'import os; print(*os.get_terminal_size())'; exit\n")
    terminal.wait(on_pty=shown.append)
    assert b"101 31" in b"".join(shown)


def outlive_a_crash_and_a_time_out(box):
    box.run_code("x = 41")
    cat = box.commands.run("cat", background=True, stdin=True, timeout=0)
    assert box.run_code("import ctypes; ctypes.string_at(0)").error.name == "InterpreterCrashed"
    with pytest.raises(TimeoutException):
        box.run_code("import time; time.sleep(200)", timeout=0.3)
    assert box.run_code("x + 1").text == "42"
    cat.send_stdin("alive")
    cat.close_stdin()
    assert cat.wait().stdout == "alive"


WORK = (work_beside_a_cell, talk_to_a_command, use_a_terminal, outlive_a_crash_and_a_time_out)


@pytest.mark.parametrize("work", WORK)
def test_in_the_jail(box, work):
    work(box)


@pytest.mark.slow
@pytest.mark.timeout(1200)
@pytest.mark.parametrize(("isolation", "program"), [("gvisor", "runsc"), ("microvm", "qemu-system-x86_64")])
def test_on_a_machine(tmp_path, isolation, program):
    require(shutil.which(program), f"{program} is not installed")
    with Server(tmp_path, isolation=isolation, pool_size=0) as server, aimed_at(server) as box:
        for work in WORK:
            work(box)
        watcher = box.files.watch_dir("/tmp")
        box.files.write("/tmp/a", "b" * 3_000_000)
        assert (watcher.get_new_events()[0].name, box.files.read("/tmp/a")) == ("a", "b" * 3_000_000)
        assert isolation == "microvm" or box.files.read("/workspace/go") == "set"


def aimed_at(server):
    url = f"{server.url}/e2b"
    return Sandbox.create(api_url=url, sandbox_url=url, timeout=1200, request_timeout=600)


def test_command_reports_its_streams_and_exit_code(box):
    with pytest.raises(CommandExitException) as raised:
        box.commands.run("python -c 'import pandas; print(1)'; echo bad >&2; exit 3")
    assert (raised.value.stdout, raised.value.stderr, raised.value.exit_code) == ("1\n", "bad\n", 3)
    assert box.commands.run("echo $0", shell=["/bin/sh", "-c"]).stdout == "/bin/sh\n"
    with pytest.raises(TimeoutException):
        box.commands.run("sleep 200", timeout=1)
    assert box.commands.run("echo free").stdout == "free\n"


def test_background_command_is_listed_killed_or_left_to_finish(box):
    handle = box.commands.run("sleep 200", background=True, timeout=0)
    assert [(listed.pid, listed.args[-1]) for listed in box.commands.list()] == [(handle.pid, "sleep 200")]
    assert handle.kill()
    with pytest.raises(CommandExitException):
        handle.wait()
    assert (handle.kill(), box.commands.list()) == (False, [])
    box.commands.run("sleep 0.5; echo done > late.txt", background=True).disconnect()
    eventually(lambda: box.files.exists("late.txt"))


def test_detached_process_runs_beside_later_cells(box):
    box.commands.run("nohup sh -c 'until [ -e go ]; do sleep 0.05; done; echo seen' > log.txt 2>&1 &")
    box.run_code("open('go', 'w').close()")
    eventually(lambda: box.commands.run("cat log.txt").stdout == "seen\n")


def test_command_is_in_the_history_with_its_files_when_it_returns(server, box):
    box.commands.run("echo 1 | tee a.txt")
    (ran,) = server.http.get(f"/v1/containers/{box.sandbox_id}/executions").json()["data"]
    assert (ran["code"], ran["stdout"], [file["path"] for file in ran["files"]]) == (
        "echo 1 | tee a.txt",
        "1\n",
        ["/mnt/data/a.txt"],
    )


def test_pause_keeps_what_a_command_wrote_and_names_the_command(box):
    running = box.commands.run("echo kept > a.txt; exec sleep 200", background=True)
    eventually(lambda: "\nsleep 200" in box.commands.run("ps -eo args").stdout)
    box.pause()
    with pytest.raises(SandboxException, match="paused"):
        running.wait()
    after = box.connect().commands.run("cat a.txt")
    assert (after.stdout, "process sleep 200" in after.stderr, box.commands.list()) == ("kept\n", True, [])


def test_killing_a_sandbox_or_interrupting_it_ends_a_command(server, box):
    first = box.commands.run("sleep 200", background=True)
    server.http.post(f"/v1/containers/{box.sandbox_id}/interrupt").raise_for_status()
    with pytest.raises(CommandExitException):
        first.wait()
    second = box.commands.run("sleep 200", background=True)
    box.kill()
    with pytest.raises(TimeoutException, match="killed"):
        second.wait()


def test_daemon_that_is_killed_is_replaced(box):
    with pytest.raises(SandboxException, match="have ended"):
        box.commands.run("kill -9 $PPID; sleep 200")
    assert box.commands.run("echo again").stdout == "again\n"


@pytest.mark.slow
def test_what_a_running_command_wrote_outlives_the_server(tmp_path):
    with Server(tmp_path) as server:
        box = aimed_at(server)
        box.commands.run("sleep 1; echo kept > a.txt; exec sleep 200", background=True, timeout=0).disconnect()
        eventually(lambda: server.http.get(f"/v1/containers/{box.sandbox_id}/files").json()["data"])
        server.stop(signal.SIGKILL)
        server.start()
        after = server.run(box.sandbox_id, "open('a.txt').read()")
    assert after["result"] == "'kept\\n'"
    assert "background work" in [name for notice in after["notices"] for name in notice["lost"]]


@pytest.mark.slow
def test_example_in_the_manual(capsys):
    exec(blocks(ROOT / "docs/e2b.md", "python")[0], {})
    assert capsys.readouterr().out == "<h1>Hello</h1>\n{'n': [1, 2]}\n"
