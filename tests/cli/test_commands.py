"""The command, run as a user runs it. A process costs seconds, so each test follows one story."""

import json
import signal
import socket
import subprocess
import sys
from contextlib import closing

import pytest

from cloche.cli.group import COMMANDS
from cloche.core.paging import Window
from cloche.core.settings import load_settings
from cloche.store.store import Store
from tests.support.scripted import Raw, Run, Say
from tests.support.server import cloche, environment

PNG = b"\x89PNG"


@pytest.fixture
def cli(tmp_path, model):
    def run(*arguments, settings=None, **options):
        env = environment(tmp_path / "home", **model.settings | (settings or {}))
        done = cloche(*arguments, env=env, cwd=tmp_path, **options)
        assert "cloche/cli" not in done.stderr, done.stderr
        return done

    (tmp_path / "sales.csv").write_text("region,amount\nnorth,1200\nsouth,3456\n")
    return run


def test_help_lists_every_command_and_imports_nothing_heavy():
    done = subprocess.run([sys.executable, "-Ximporttime", "-m", "cloche", "--help"], capture_output=True, text=True)
    assert all(f"\n  {name} " in done.stdout for name in COMMANDS)
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"sqlalchemy", "fastapi", "pydantic", "httpx", "rich", "msgspec", "cryptography", "asyncio"}


def test_run_prints_output_saves_charts_and_leaves_no_container(cli, tmp_path):
    script = """if True:
        import matplotlib.pyplot as plt, sys
        print(open('/mnt/data/sales.csv').readline().strip(), '\\x1b]0;title\\x07\\x1b[31mred', end='')
        print('warned', file=sys.stderr)
        open('.profile.txt', 'w').write('hidden')
        plt.plot([1, 2]); plt.show()
6 * 7"""
    done = cli("run", "-", "--file", "sales.csv", "--out", "out", input=script)
    assert (done.returncode, done.stdout) == (0, "region,amount \\x1b]0;title\\x07red\n42\n")
    assert "warned" in done.stderr
    saved = {path.name: path.read_bytes()[:4] for path in (tmp_path / "out").iterdir()}
    assert saved == {"_profile.txt": b"hidd", "figure-1-1.png": PNG}
    assert json.loads(cli("containers", "--json").stdout) == {"data": []}


def test_out_keeps_the_input_and_escapes_a_table_that_code_wrote(cli, tmp_path):
    mine, written = "name,n\n=B2*100,-5\n", "name,n\n=B2*100,-10\n"
    (tmp_path / "d.csv").write_text(mine)
    (tmp_path / "e.csv").write_text(mine)
    code = "d = read_table('d.csv'); d.assign(n=d.n * 2).to_csv('d.csv', index=False)"
    done = cli("run", "-c", code, "--file", "d.csv", "--file", "e.csv", "--out", ".")
    assert "Moved your d.csv to d.backup.csv" in done.stderr
    assert (tmp_path / "d.backup.csv").read_text() == mine
    assert (tmp_path / "d.csv").read_text() == "name,n\n'=B2*100,-10\n"
    _, _, advice = done.stderr.partition("as an escaped copy")
    cli(*advice.partition(": cloche ")[2].replace("DIR", ".").split())
    assert (tmp_path / "d.csv").read_text() == written
    cli("containers", "notebook", advice.split()[-4], "--out", ".")
    assert sorted(path.name for path in tmp_path.glob("[de].*")) == ["d.backup.csv", "d.csv", "e.csv"]
    assert (tmp_path / "e.csv").read_text() == mine


@pytest.mark.slow
def test_a_named_container_carries_on_from_one_process_to_the_next(cli, tmp_path):
    first = cli("run", "--container", "q3", "-c", "x = 41; open('kept.txt', 'w').write('kept'); 1 / 0")
    assert first.returncode == 1
    assert "ZeroDivisionError" in first.stderr
    assert "cloche containers download" in first.stderr
    second = json.loads(cli("run", "--container", "q3", "--json", "-c", "x + 1, open('kept.txt').read()").stdout)
    assert (second["object"], second["result"]) == ("container.execution", "(42, 'kept')")
    shown = json.loads(cli("containers", "show", "q3", "--json").stdout)
    assert (shown["executions"], [each["name"] for each in shown["variables"]]) == (2, ["x"])
    cli("containers", "download", second["container_id"], "--out", "out")
    assert (tmp_path / "out/kept.txt").read_text() == "kept"
    assert cli("containers", "delete", "q3").returncode == 0
    assert cli("containers", "show", "q3").returncode == 2
    assert json.loads(cli("usage", "--json").stdout)["tenants"]["default"]["executions"] == 2


def test_ctrl_c_stops_the_cell_and_keeps_the_container(cli, tmp_path):
    code = "x = 7; print('waiting', flush=True); import time; time.sleep(100)"
    argv = [sys.executable, "-m", "cloche", "run", "--container", "c", "-c", code]
    with subprocess.Popen(
        argv,
        env=environment(tmp_path / "home"),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as running:
        assert running.stdout.readline() == "waiting\n"
        running.send_signal(signal.SIGINT)
        assert "cancelled" in running.communicate(timeout=60)[1]
    assert running.returncode == 1
    assert cli("run", "--container", "c", "-c", "x").stdout == "7\n"


def test_ask_answers_saves_a_shown_chart_and_remembers_the_conversation(cli, model, tmp_path):
    code = "import pandas; df = pandas.read_csv('sales.csv'); df.plot.bar(); print(df.amount.sum())"
    model.script(Run(code), Say("The total is 4,656."))
    first = cli("ask", "What is the total?", "sales.csv", "--container", "q3", "--out", "out")
    assert (first.returncode, first.stdout.splitlines()[0]) == (0, "The total is 4,656.")
    assert all(words in first.stderr for words in (code, "4656", "Grounded", "Saved out/"))
    assert [path.read_bytes()[:4] for path in (tmp_path / "out").iterdir()] == [PNG]

    model.script(Run("print(df.amount.max())"), Say("The largest is 3,456."))
    second = json.loads(cli("ask", "And the largest?", "--container", "q3", "--json").stdout)
    assert (second["text"], second["grounding"]["mode"]) == ("The largest is 3,456.", "grounded_on_artifacts")
    assert ([each["stdout"] for each in second["executions"]], second["files"]) == (["3456\n"], [])
    assert "What is the total?" in model.shown("user")


def test_a_refused_answer_exits_3(cli, model):
    model.script(Say("Revenue was 98,765 last year."))
    done = cli("ask", "What was the revenue?")
    assert done.returncode == 3
    assert "Refused" in done.stderr


def test_an_unreachable_model_is_one_message(cli):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        done = cli("ask", "Why?", "-q", settings={"model_url": f"http://127.0.0.1:{closed.getsockname()[1]}/v1"})
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert "CLOCHE_MODEL_URL" in done.stderr
    assert "cntr_" not in cli("containers").stdout


@pytest.mark.parametrize(
    ("arguments", "settings", "words"),
    [
        (["rn"], {}, "Did you mean run?"),
        (["run"], {}, "either a SCRIPT or -c"),
        (["run", "-c", "1", "--timeout", "nan"], {}, "above zero"),
        (["run", "-c", "\udcff"], {}, "not valid UTF-8"),
        (["run", "-c", "1", "--out", "sales.csv/out"], {}, "Cannot make the folder"),
        (["run", "-c", "1", "--runtime", "none"], {}, "no runtime named"),
        (["run", "-c", "1"], {"guard": "lax"}, "CLOCHE_GUARD is 'lax'"),
        (["run", "-c", "1", "--file", "sales.csv"], {"max_file_bytes": 10}, "CLOCHE_MAX_FILE_BYTES"),
        (["ask", "Why?", "none.csv"], {}, "'none.csv' does not exist"),
        (["--config", "none.toml", "keys", "list"], {}, "Cannot read none.toml"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_exits_2_with_its_cause(cli, arguments, settings, words):
    done = cli(*arguments, settings=settings)
    assert (done.returncode, done.stdout) == (2, "")
    assert words in done.stderr


def test_output_to_a_full_disk_is_one_message(tmp_path):
    with open("/dev/full", "w") as full:
        argv = [sys.executable, "-m", "cloche", "usage"]
        done = subprocess.run(argv, env=environment(tmp_path), stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "disk is full" in done.stderr


def test_a_key_works_on_a_running_server_until_it_is_revoked(server):
    key = server.cli("keys", "create", "--tenant", "acme").stdout.removesuffix("\n")
    with server.client(key) as http:
        assert http.get("/v1/usage").json()["tenant"] == "acme"
        listed = server.cli("keys", "list").stdout
        assert "acme" in listed
        assert key not in listed
        assert server.cli("keys", "revoke", key).returncode == 0
        assert http.get("/v1/usage").status_code == 401


@pytest.mark.slow
def test_doctor_proves_that_a_cell_runs_and_says_when_none_can(cli):
    healthy = json.loads(cli("doctor", "--json").stdout)
    assert healthy["ready"]
    assert [finding["ok"] for finding in healthy["findings"] if finding["name"] == "sandbox"] == [True]
    sick = cli("doctor", settings={"cache": "/proc/none"})
    assert sick.returncode == 1
    assert "CLOCHE_CACHE" in sick.stdout


def test_runtimes_show_gives_the_limits_in_force(cli):
    shown = cli("runtimes", "show", settings={"memory_limit": "3g"}).stdout
    assert all(words in shown for words in ("3 GiB of memory", "Kernel", "30 days", "\npandas "))


@pytest.mark.slow
@pytest.mark.parametrize("options", [(), ("-q",)])
def test_ask_names_the_variables_that_were_lost(cli, model, options):
    cli("run", "--container", "q3", "-c", "rows = (n for n in range(3))")
    model.script(Run("print(6 * 7)"), Say("42"))
    assert cli("ask", "Go on", "--container", "q3", *options).stderr.count("make them again: rows") == 1


def test_changes_to_keys_are_in_the_audit_log(cli):
    assert cli("keys", "revoke", cli("keys", "create", "--tenant", "acme").stdout.strip()).returncode == 0
    entries = json.loads(cli("audit", "--tenant", "acme", "--json").stdout)["data"]
    assert [(entry["event"], entry["outcome"]) for entry in entries] == [("key", "revoked"), ("key", "created")]


def test_containers_alone_takes_the_options_of_list(cli, tmp_path):
    (tmp_path / "empty.toml").touch()
    assert json.loads(cli("containers", "--config", "empty.toml", "--tenant", "a", "--json").stdout) == {"data": []}


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        (["ask", "sales.csv", "What is it?"], "The question comes first"),
        (["ask", "sales.csv"], "The question comes first"),
        (["ask", "Hi", "--model", "gpt"], "CLOCHE_MODEL_URL"),
        (["run", "print(1)"], "use -c"),
    ],
)
def test_a_usual_slip_gets_its_hint(cli, arguments, hint):
    done = cli(*arguments)
    assert (done.returncode, hint in done.stderr) == (2, True), done.stderr


def test_a_first_question_that_fails_leaves_no_conversation(cli, model, tmp_path):
    model.script(Raw(401))
    assert cli("ask", "Hi").returncode == 1
    with closing(Store(load_settings(environ={}, home=tmp_path / "home"))) as store:
        assert store.conversations.page("default", Window()).items == []


@pytest.mark.slow
def test_doctor_names_a_misspelt_variable_and_a_time_out_names_its_option(cli):
    report = cli("doctor", settings={"modle": "x", "service_host": "y"}).stdout
    assert (report.count("is no setting"), "Did you mean CLOCHE_MODEL?" in report) == (1, True)
    assert "raise --timeout" in cli("run", "--timeout", "0.2", "-c", "while 1: pass").stderr
