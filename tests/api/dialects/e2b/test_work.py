"""Code, files and commands in a sandbox, through E2B's SDK."""

import asyncio
import base64
import io

import pytest
from e2b import (
    CommandExitException,
    FileNotFoundException,
    FileType,
    InvalidArgumentException,
    SandboxException,
    TimeoutException,
)
from e2b_code_interpreter import AsyncSandbox

from tests.api import scenario
from tests.support.server import eventually


def test_notice_is_not_spent_on_a_change_of_files(server, box):
    box.run_code("import socket; line = socket.socket()")
    server.http.post(f"/v1/containers/{box.sandbox_id}/hibernate").raise_for_status()
    box.files.make_dir("folder")
    assert "line" in "".join(box.run_code("1").logs.stderr)
    assert box.run_code("1").logs.stderr == []


class Adapter:
    """`wait` gives a call's value, so that one adapter serves the sync and the async SDK."""

    shows_images, refusal = True, InvalidArgumentException

    def __init__(self, box, wait=lambda value: value):
        self._box, self._wait = box, wait

    def upload(self, name, content):
        self._wait(self._box.files.write(name, content))

    def run(self, code):
        ran = self._wait(self._box.run_code(code))
        images = tuple(base64.b64decode(result.png) for result in ran.results if result.png)
        return scenario.Ran(ran.error.name if ran.error else "".join(ran.logs.stdout), images)

    def stream(self, code):
        pieces = []
        self._wait(self._box.run_code(code, on_stdout=lambda message: pieces.append(message.line)))
        return pieces

    def download(self, name):
        return bytes(self._wait(self._box.files.read(name, format="bytes")))


def test_scenario(server, box):
    scenario.play(Adapter(box), server.http)


def test_scenario_with_the_async_sdk(server):
    with asyncio.Runner() as loop:
        box = loop.run(AsyncSandbox.create())
        scenario.play(Adapter(box, loop.run), server.http)
        assert loop.run(box.commands.run("ls *.csv")).stdout == "sales.csv\n"
        assert [entry.name for entry in loop.run(box.files.list("."))] == ["chart.png", "sales.csv"]
        assert (loop.run(box.pause()), loop.run(box.kill()), loop.run(box.is_running())) == (True, True, False)


def test_results_are_rich(box):
    code = "import pandas as pd, matplotlib.pyplot as plt; display('first'); plt.plot([1]); pd.DataFrame({'a': [7]})"
    ran = box.run_code(code)
    assert [(list(result.formats()), result.is_main_result) for result in ran.results] == [
        (["text"], False),
        (["text", "html"], True),
        (["text", "png"], False),
    ]
    assert (ran.results[0].text, ran.execution_count) == ("first", 1)
    assert box.run_code("{'a': [1, None]}").results[0].json == {"a": [1, None]}
    custom = "display({'application/json': {'b': 2}, 'application/vnd.x+json': [3]}, raw=True)"
    (shown,) = box.run_code(custom).results
    assert (shown.json, shown.extra) == ({"b": 2}, {"application/vnd.x+json": [3]})
    assert box.run_code("print('a\\u2028b\\x85é')").logs.stdout[0].strip("\n") == "a\u2028b\x85é"
    assert box.run_code("echo $((6 * 7))", language="bash").logs.stdout == ["42\n"]
    assert box.run_code("pd.__name__", context=box.list_code_contexts()[0]).text == "pandas"


def test_time_out_of_a_cell_stops_it_and_keeps_variables(box):
    box.run_code("import time; x = 1")
    with pytest.raises(TimeoutException):
        box.run_code("time.sleep(200)", timeout=1)
    assert box.run_code("x", timeout=60).text == "1"


def test_home_is_the_workspace(box):
    written = box.files.write("/home/user/in/a.txt", "one")
    assert (written.name, written.type, written.path) == ("a.txt", FileType.FILE, "/home/user/in/a.txt")
    box.run_code(f"import os, shutil; shutil.copy({written.path!r}, os.path.expanduser('~/b.txt'))")
    box.pause()
    assert [box.connect().files.read(path) for path in ("b.txt", "~/b.txt", "/mnt/data/in/../b.txt")] == ["one"] * 3
    assert box.commands.run("pwd; cat a.txt", cwd="in").stdout == "/home/user/in\none"


def test_every_way_to_write(box):
    box.files.write_files([{"path": "d/a.txt", "data": "a"}, {"path": "/home/user/é b.txt", "data": b"b"}])
    box.files.write("c.txt", io.BytesIO(b"c"))
    box.files.write("d.txt", "d" * 10**6, gzip=True)
    assert [box.files.read(name) for name in ("d/a.txt", "é b.txt", "c.txt")] == ["a", "b", "c"]
    assert b"".join(box.files.read("d.txt", format="stream")) == b"d" * 10**6
    with pytest.raises(InvalidArgumentException, match=r"executable|program"):
        box.files.write("e.txt", b"\x7fELF\x02\x01\x01" + bytes(200), gzip=True)


def test_folders_are_made_listed_renamed_and_removed(box):
    odd = "-it's $(here)"
    assert (box.files.make_dir(f"{odd}/deep"), box.files.make_dir(odd)) == (True, False)
    box.files.write(f"{odd}/a.txt", "abc")
    box.commands.run("ln -s /etc/passwd link")
    assert [(entry.name, entry.type) for entry in box.files.list(".", depth=2)] == [
        (odd, FileType.DIR),
        ("a.txt", FileType.FILE),
        ("deep", FileType.DIR),
        ("link", FileType.SYMLINK),
    ]
    moved = box.files.rename(f"{odd}/a.txt", "new/b.txt")
    assert (moved.path, moved.size, moved.permissions) == ("/home/user/new/b.txt", 3, "-rw-r--r--")
    box.files.remove(odd)
    assert (box.files.exists(odd), box.files.exists("new"), box.files.read("new/b.txt")) == (False, True, "abc")


def test_bad_paths_and_blocked_files_raise_the_right_exception(box):
    box.commands.run("cp /bin/ls ls.csv; mkdir .hidden; cp ls.csv .hidden; ln -s /etc/passwd link")
    for call, kind, said in [
        (lambda: box.files.read("absent"), FileNotFoundException, "absent"),
        (lambda: box.files.list("absent"), FileNotFoundException, "absent"),
        (lambda: box.files.rename("absent", "b"), FileNotFoundException, "absent"),
        (lambda: box.files.read("../../etc/passwd"), InvalidArgumentException, "outside /home/user"),
        (lambda: box.files.write("/tmp/a.txt", "a"), InvalidArgumentException, "outside /home/user"),
        (lambda: box.files.read("link"), InvalidArgumentException, "link"),
        (lambda: box.files.remove("."), InvalidArgumentException, "itself"),
        (lambda: box.files.make_dir("ls.csv"), InvalidArgumentException, "exists"),
        (lambda: box.files.read("ls.csv"), SandboxException, "executable_rejected"),
        (lambda: box.files.read(".hidden/ls.csv"), SandboxException, "hidden folders"),
    ]:
        with pytest.raises(kind, match=said):
            call()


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


@pytest.mark.slow
def test_silence_longer_than_a_keep_alive_is_harmless(box):
    assert box.commands.run("sleep 6; echo a").stdout == "a\n"
    assert box.run_code("import time; time.sleep(6); 1").text == "1"


def test_headers_of_a_silent_cell_come_before_it_ends(server):
    made = server.http.post("/e2b/sandboxes", json={"templateID": "base", "allow_internet_access": True}).json()
    headers = {"x-access-token": made["envdAccessToken"], "e2b-sandbox-id": made["sandboxID"]}
    with server.http.stream(
        "POST", "/e2b/execute", json={"code": "import time; time.sleep(200)"}, headers=headers
    ) as r:
        assert r.status_code == 200
