"""Each test runs against `cloche.open()` and `cloche.connect()` alike."""

import io
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import cloche
from cloche.core import errors
from tests.support.scripted import Run, Say
from tests.support.server import environment


@pytest.fixture(scope="module", params=["open", "connect"])
def interpreter(request, shared_server, tmp_path_factory):
    if request.param == "open":
        opened = cloche.open(home=tmp_path_factory.mktemp("embedded"), **shared_server.model.settings)
    else:
        opened = cloche.connect(shared_server.url, shared_server.new_key("python"))
    with opened:
        yield opened


def test_files_go_in_and_come_out(interpreter, tmp_path):
    (tmp_path / "sales.csv").write_text("v\n1\n2\n")
    container = interpreter.container()
    assert container.upload(tmp_path / "sales.csv").path == "/mnt/data/sales.csv"
    container.upload(b"hello", "notes/é.txt")
    execution = container.run("open('out.txt', 'w').write(open('notes/é.txt').read()); len(read_table('sales.csv'))")
    assert (execution.status, execution.result) == ("ok", "2")
    assert [file.name for file in container.files()] == ["notes/é.txt", "out.txt", "sales.csv"]
    assert container.read(execution.files[0]) == container.read("/mnt/data/out.txt") == b"hello"
    assert container.download("notes/é.txt", tmp_path) == tmp_path / "notes/é.txt"
    assert container.download("out.txt", tmp_path / "new/copy.txt").read_text() == "hello"
    assert container.executions() == [execution]


def test_an_open_file_is_uploaded_whole_under_its_own_name(interpreter, tmp_path):
    container = interpreter.container()
    with (tmp_path / "just written.csv").open("w+b") as file:
        file.write(b"v\n1\n")
        assert container.upload(file).name == "just written.csv"
    container.upload(bytearray(b"v\n2\n"), "b.csv")
    assert [b"".join(container.read_chunks(Path(n))) for n in ("just written.csv", "b.csv")] == [b"v\n1\n", b"v\n2\n"]


def test_a_wrong_argument_is_named(interpreter, tmp_path):
    container = interpreter.container()
    container.upload(b"v\n1\n", "a.csv")
    (tmp_path / "plain").touch()
    for param, call in [
        ("name", lambda: interpreter.container(5)),
        ("name", lambda: container.upload(b"v", "")),
        ("source", lambda: container.upload(io.StringIO("v"), "a.csv")),
        ("timeout_s", lambda: container.run("1", timeout_s="5")),
        ("model", lambda: container.ask("Hi", model=5)),
        ("to", lambda: container.download("a.csv", tmp_path / "plain/a.csv")),
    ]:
        with pytest.raises(errors.InvalidInput) as raised:
            call()
        assert raised.value.param == param


def test_an_answer_names_the_variables_that_were_lost(interpreter, server):
    container = interpreter.container()
    container.run("rows = (n for n in range(3))")
    container.hibernate()
    server.model.script(Run("print(6 * 7)"), Say("42"))
    assert [notice.lost for notice in container.ask("Go on").notices] == [("rows",)]


def test_a_name_or_an_id_finds_the_container_again(interpreter):
    container = interpreter.container("q3")
    container.run("x = [1]")
    container.hibernate()
    child = interpreter.container("q3").fork()
    assert interpreter.container(child.id).run("x.append(2); x").result == "[1, 2]"
    assert [variable.name for variable in container.variables()] == ["x"]
    assert ("q3", container.id) in [(each.name, each.id) for each in interpreter.containers()]
    with pytest.raises(errors.Conflict, match="4 GiB"):
        interpreter.container("q3", memory_limit="1g")
    container.delete()
    with pytest.raises(errors.NotFound):
        container.run("x")


def test_output_arrives_live_and_a_cell_can_be_interrupted(interpreter):
    container, heard = interpreter.container(), threading.Event()
    with ThreadPoolExecutor(1) as pool:
        code = "print('a\\u2028b', flush=True); import time; time.sleep(100)"
        running = pool.submit(container.run, code, on_output=lambda _: heard.set())
        assert heard.wait(60)
        container.interrupt()
    assert (running.result().status, running.result().stdout) == ("cancelled", "a\u2028b\n")


def test_ctrl_c_or_a_failing_callback_ends_the_cell_and_keeps_its_variables(interpreter):
    container, code = interpreter.container(), "n += 1; print(n, flush=True); import time; time.sleep(100)"
    container.run("n = 0")
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    once = iter([signal.SIGINT])
    with pytest.raises(KeyboardInterrupt):
        container.run(code, on_output=lambda _: [signal.raise_signal(number) for number in once])
    signal.signal(signal.SIGINT, before)
    with pytest.raises(ZeroDivisionError):
        container.run(code, on_output=lambda _: 1 / 0)
    assert container.run("n").result == "2"


def test_ask_gives_a_grounded_answer_and_remembers(interpreter, server):
    container = interpreter.container()
    server.model.script(Run("open('t.csv', 'w').write('a\\n1\\n'); print(1234 * 5)"), Say("It is 6170."))
    answer = container.ask("Multiply 1234 by 5.", instructions="Be brief.")
    assert (answer.text, answer.grounding.mode) == ("It is 6170.", "grounded_on_artifacts")
    assert [container.read(file) for file in answer.files] == [b"a\n1\n"]
    assert "Be brief." in server.model.shown("system")
    server.model.script(Say("As I said, 6170."))
    assert container.ask("Again?").grounding.claims[0].execution_id == answer.executions[0].id


@pytest.mark.parametrize(
    ("action", "kind"),
    [
        (lambda container: container.upload("none.csv"), errors.InvalidInput),
        (lambda container: container.upload(b"a"), errors.InvalidInput),
        (lambda container: container.upload(b"a", "../a.txt"), errors.InvalidInput),
        (lambda container: container.upload(b"\x7fELF\x02\x01\x01" + bytes(200), "a.csv"), errors.InvalidInput),
        (lambda container: container.read("none.csv"), errors.NotFound),
        (lambda container: container.run("'\ud800'"), errors.InvalidInput),
        (lambda container: container.run("1", timeout_s=0), errors.InvalidInput),
        (lambda container: container.ask(" "), errors.InvalidInput),
    ],
)
def test_bad_input_raises_the_same_error_both_ways(interpreter, action, kind):
    with pytest.raises(kind):
        action(interpreter.container())


def test_connect_explains_a_wrong_key_url_or_port(server):
    with pytest.raises(errors.Unauthorized), cloche.connect(f"{server.url}/v1/", "wrong") as interpreter:
        interpreter.container()
    with pytest.raises(errors.InvalidInput, match="closed"):
        interpreter.container()
    with pytest.raises(errors.InvalidInput, match="not a server's URL"):
        cloche.connect("localhost:8750", "k")
    with socket.socket() as closed, pytest.raises(errors.Unavailable, match="cloche serve"):  # noqa: PT012
        closed.bind(("127.0.0.1", 0))
        cloche.connect(f"http://127.0.0.1:{closed.getsockname()[1]}", "k").container()


def test_a_script_that_never_closes_keeps_its_variables(tmp_path):
    script = "import cloche, sys; print(cloche.open().container('c').run(sys.argv[1]).result)"
    for code in ("x = 41", "x + 1"):
        done = subprocess.run([sys.executable, "-c", script, code], env=environment(tmp_path), capture_output=True)
    assert (done.stdout, done.stderr) == (b"42\n", b"")


def test_connect_needs_nothing_of_linux(server):
    script = """if True:
        import sys, httpx
        sys.platform = "win32"
        sys.modules.update(dict.fromkeys(["fcntl", "resource", "pwd", "grp", "termios", "uvloop"]))
        import cloche
        print(cloche.connect(sys.argv[1], sys.argv[2]).container().run("6 * 7").result)
        print([name for name in sys.modules if name.startswith(("cloche.sandbox", "cloche.store"))])
        try:
            cloche.open()
        except cloche.ClocheError as error:
            print(error)
    """
    done = subprocess.run([sys.executable, "-c", script, server.url, server.key], capture_output=True, text=True)
    assert done.stdout.startswith("42\n[]\ncloche.open() needs Linux"), done.stderr
