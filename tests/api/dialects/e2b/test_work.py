"""Cells, their results and their contexts, through E2B's SDK."""

import asyncio
import base64
import threading

import pytest
from e2b import (
    CommandExitException,
    InvalidArgumentException,
    NotFoundException,
    TimeoutException,
)
from e2b_code_interpreter import AsyncSandbox, Sandbox

from tests.api import scenario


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
        (["text", "html", "data"], True),
        (["text", "png", "chart"], False),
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


def test_frame_comes_with_its_data(box):
    code = "import pandas as pd; pd.DataFrame({'n': [1.5, None], 7: pd.to_datetime(['2024-01-05', None])})"
    assert box.run_code(code).results[0].data == {"n": [1.5, None], "7": ["2024-01-05T00:00:00", None]}
    assert box.run_code("pd.DataFrame({'n': range(100_001)})").results[0].data is None


@pytest.mark.slow
def test_chart_comes_with_its_data(box):
    def chart(code):
        ran = box.run_code(f"import matplotlib.pyplot as plt, pandas as pd\n{code};")
        return ran.results[0].chart

    bars = chart("pd.DataFrame({'a': [1, -2], 'b': [3, 4]}, ['x', 'y']).plot.barh(xlabel='Cost [EUR]')")
    assert [(bar.label, bar.group, bar.value) for bar in bars.elements] == [
        ("x", "a", 1),
        ("y", "a", -2),
        ("x", "b", 3),
        ("y", "b", 4),
    ]
    assert bars.x_unit == "EUR"
    line = chart("pd.Series([1, None, 3], pd.date_range('2024-01-05', periods=3)).plot(); plt.axhline(2)")
    assert [each.points for each in line.elements] == [
        [("2024-01-05T00:00:00", 1), ("2024-01-06T00:00:00", None), ("2024-01-07T00:00:00", 3)]
    ]
    pie, boxes, dots = chart(
        "_, (a, b, c) = plt.subplots(3); a.pie([3, 1])\n"
        "b.boxplot([1, 2, 3, 4, 50], showmeans=True); c.scatter(['p'], [2])"
    ).elements
    assert [each.angle for each in pie.elements] == [270, 90]
    assert [(each.min, each.median, each.max, each.outliers) for each in boxes.elements] == [(1, 3, 4, [50])]
    assert dots.elements[0].points == [("p", 2)]


def test_only_this_api_gets_the_data_and_a_daemon(server):
    code = "import os, pandas as pd; print(os.popen('pwd; ls /dev/pts; ps ax').read()); pd.DataFrame({'a': [1]})"
    ran = str(server.run(server.container(), code))
    assert "/mnt/data" in ran
    assert not any(word in ran for word in ("vnd.cloche", "daemon", "ptmx"))


def test_contexts_are_apart_and_outlive_a_crash_and_a_pause(box):
    other = box.create_code_context(cwd="/tmp")
    box.run_code("x = 'default'")
    box.run_code("import os; x = 1; rest = (n for n in range(3))\ndef twice(): return 2 * x", context=other)
    assert box.run_code("x = 9; import ctypes; ctypes.string_at(0)", context=other).error.name == "InterpreterCrashed"
    assert box.run_code("twice(), os.getcwd()", context=other).text == "(2, '/tmp')"
    box.pause()
    woken = box.connect().run_code("x = 21; twice()", context=other)
    assert (woken.text, f"rest@{other.id}" in "".join(woken.logs.stderr)) == ("42", True)
    look = "import os; x, os.getcwd(), [name for name in globals() if 'twice' in name]"
    assert box.run_code(look).text == "('default', '/home/user', [])"

    box.restart_code_context("default")
    assert (box.run_code("x").error.name, box.run_code("x", context=other).text) == ("NameError", "21")
    box.restart_code_context(other)
    assert box.run_code("x", context=other).error.name == "NameError"
    box.remove_code_context(other)
    with pytest.raises(NotFoundException):
        box.run_code("1", context=other)
    assert "/absent" in box.run_code("1", context=box.create_code_context("/absent")).error.value


def test_killing_a_sandbox_in_mid_cell_raises(box):
    with pytest.raises(TimeoutException, match="killed"):
        box.run_code(
            "import time; print(1); time.sleep(200)", on_stdout=lambda _: threading.Thread(target=box.kill).start()
        )


def test_code_that_meets_the_sealed_network_is_told_why():
    with Sandbox.create(allow_internet_access=True) as box:
        failed = box.run_code("import socket; socket.getaddrinfo('example.invalid', 80)")
        assert "network_allow" in "".join(failed.logs.stderr)
        with pytest.raises(CommandExitException, match="network_allow"):
            box.commands.run("curl http://example.invalid")
