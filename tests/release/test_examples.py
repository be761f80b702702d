"""The manual's examples and the programs in `examples/` run as they are written, but for the server's address."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

from cloche.api.app import create_app
from cloche.engine.engine import Engine
from tests.release.pages import ROOT, block
from tests.support.certificates import self_signed
from tests.support.machine import require
from tests.support.scripted import Run, Say
from tests.support.server import START_TIMEOUT_S, Server

pytestmark = pytest.mark.slow
CHART = "import matplotlib.pyplot as plt; plt.bar(['a'], [1]); plt.savefig('chart.png'); print(sum(range(159)))"
ANSWER = "It is 12,561."
GROUNDED = "grounded_on_artifacts"


def analyst(request):
    return Say(ANSWER) if request["messages"][-1]["role"] == "tool" else Run(CHART)


@pytest.fixture(scope="module")
def own_server(tmp_path_factory):
    """The examples name their containers, so they do not share a home with other tests."""
    with Server(tmp_path_factory.mktemp("examples")) as running:
        yield running


class Reader:
    """Someone in a clone, with a server running."""

    def __init__(self, server, folder, **environ):
        self.server, self.folder = server, folder
        server.model.script(analyst)
        shutil.copytree(ROOT / "examples", folder / "examples")
        shutil.copy(ROOT / "examples/sales.csv", folder)
        self.env = server.env | {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "CLOCHE_URL": server.url,
            "OPENAI_BASE_URL": f"{server.url}/v1",
            "OPENAI_API_KEY": server.key,
            "E2B_API_URL": f"{server.url}/e2b",
            "E2B_SANDBOX_URL": f"{server.url}/e2b",
            "E2B_API_KEY": server.key,
            "NO_PROXY": "*",
            "no_proxy": "*",
            **environ,
        }

    def run(self, *argv, typed=""):
        options = {"cwd": self.folder, "env": self.env, "timeout": START_TIMEOUT_S}
        done = subprocess.run(argv, input=typed, capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def python(self, code):
        return self.run(
            sys.executable, "-c", f"URL, KEY = {self.server.url!r}, {self.server.key!r}\n{self._aimed(code)}"
        )

    def shell(self, code):
        return self.run("bash", "-eo", "pipefail", "-c", self._aimed(code))

    def _aimed(self, code):
        return code.replace("http://127.0.0.1:8750", self.server.url).replace("https://localhost:8750", self.server.url)

    def has(self, name):
        return (self.folder / name).stat().st_size > 0


@pytest.fixture
def reader(own_server, tmp_path):
    return Reader(own_server, tmp_path)


@pytest.mark.parametrize(
    ("page", "holding", "printed", "saved"),
    [
        ("README.md", "OpenAI(", f"{ANSWER} {GROUNDED}", None),
        ("README.md", "cloche.open", "192", None),
        ("docs/python.md", "cloche.open", f"192\n{ANSWER} {GROUNDED}", "out/chart.png"),
        ("docs/openai-and-foundry.md", "files.create", f"{ANSWER} {GROUNDED}", "chart.png"),
        ("docs/chat.md", "OpenAI()", f"{ANSWER}\n\n![chart.png](http", None),
        ("docs/hosted.md", "OpenAI()", f"{GROUNDED} {ANSWER}\nchart.png", None),
    ],
)
def test_python_example(reader, page, holding, printed, saved):
    assert printed in reader.python(block(page, "python", holding))
    assert saved is None or reader.has(saved)


def test_offline_fake(capsys):
    namespace = {}
    exec(block("docs/hosted.md", "python", "FakeClient"), namespace)
    assert namespace["answer"].text == "There are 12,481 rows."


def test_smallest_dialect(settings, model):
    namespace = {}
    exec(block("CONTRIBUTING.md", "python", "Dialect("), namespace)
    model.script(analyst)
    with (
        Engine(replace(settings, api_key="k", **model.settings), lasting=False) as engine,
        TestClient(create_app(engine, [namespace["ACME"]])) as http,
    ):
        answer = http.post("/acme/ask?text=How much?", headers={"x-api-key": "k"}).json()
        refusal = http.post("/acme/ask?text=How much?")
    assert (answer["text"], answer["grounding"]["mode"]) == (ANSWER, GROUNDED)
    assert (refusal.status_code, list(refusal.json())) == (401, ["problem"])


@pytest.mark.parametrize(
    ("holding", "before", "after", "printed"),
    [
        ("anthropic.Anthropic", "import anthropic", "print(message.content[-1].text)", ANSWER),
        ("genai.Client", "from google import genai", "print(response.text)", ANSWER),
        ("Mistral(", "from mistralai.client import Mistral", "print(response.outputs[-1].content)", ANSWER),
        ("Sandbox.create", "", "", "192"),
    ],
)
def test_client_example(reader, holding, before, after, printed):
    assert printed in reader.python(f"{before}\n{block('docs/clients.md', 'python', holding)}\n{after}")


def test_foundry_example(tmp_path):
    tls = self_signed(tmp_path)
    with Server(tmp_path / "home", tls=tls) as server:
        reader = Reader(server, tmp_path, SSL_CERT_FILE=str(tls[0]), REQUESTS_CA_BUNDLE=str(tls[0]))
        code = block("docs/openai-and-foundry.md", "python", "AIProjectClient")
        assert ANSWER in reader.python(f"{code}\nprint(response.output_text)")


def test_command_line_examples(reader):
    *asking, verifying = block("README.md", "sh", "--container q3").splitlines()
    printed = reader.shell("\n".join(["exec 2>&1", *asking]))
    assert (printed.count(ANSWER), reader.has("out/chart.png"), reader.has("q3/history.ipynb")) == (2, True, True)
    assert "Verified." in reader.shell(verifying.replace("RECEIPT", re.findall(r"rcpt_\w+", printed)[-1]))
    shutil.rmtree(reader.folder / "q3")
    reader.shell(block("docs/files.md", "sh", "containers notebook"))
    assert reader.has("q3/history.ipynb")

    (reader.folder / "report.py").write_text("read_table('sales.csv').to_csv('copy.csv')")
    reader.shell("cloche run --container q3 -c \"df = read_table('sales.csv')\"")
    printed = reader.shell(block("docs/cli.md", "sh", "2 ** 100"))
    assert (str(2**100) in printed, "(192, 6)" in printed, reader.has("out/copy.csv")) == (True, True, True)

    command, _, shown = block("docs/files.md", "console", "cloche inspect").partition("\n")
    assert reader.shell(command.removeprefix("$ ")).strip() == shown.strip()


def test_receipt_example(reader):
    receipt = re.search(r"rcpt_\w+", reader.shell("cloche ask 'How much?' --out . 2>&1"))[0]
    assert reader.shell(block("docs/receipts.md", "sh", "--replay").replace("rcpt_…", receipt)).count("Verified.") == 2


def test_curl_example(reader):
    require(shutil.which("curl") and shutil.which("jq"), "install curl and jq")
    assert '"result":"192"' in reader.shell(block("docs/http.md", "sh", "curl"))


def test_programs(reader):
    def program(name, *arguments, **options):
        return reader.run(sys.executable, f"examples/{name}.py", *arguments, **options)

    rows = [line.split(",") for line in (ROOT / "examples/sales.csv").read_text().splitlines()[1:]]
    total = sum(float(row[-1]) for row in rows)
    assert f"Total revenue: {total:,.2f}" in program("report", "sales.csv", "out")
    assert (reader.has("out/monthly.xlsx"), reader.has("out/monthly.png")) == (True, True)

    outcomes = [float(line.split(": ")[1].replace(",", "")) for line in program("what_if", "sales.csv").splitlines()]
    assert outcomes == pytest.approx([total, total * 1.05 * 0.975, total * 1.1 * 0.95])
    assert "12,561: supported <- '12561'" in program("checked_answer", "How much?", "sales.csv")
    assert program("openai_chat", "sales.csv", "chat", typed="How much?\nAnd now?\n").count(ANSWER) == 2
    assert reader.has("chat/chart.png")


def test_code_calls_the_readers_function(own_server, tmp_path):
    reader = Reader(own_server, tmp_path)
    own_server.model.script(Run("import json; print(sum(json.loads(await orders(region='north'))))"), Say("4,812."))
    assert reader.python(block("docs/functions.md", "python", "allowed_callers")) == "4,812.\n"
