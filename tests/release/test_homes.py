"""The home that each release left behind opens whole."""

import ast
import json
import re
import sys
from types import SimpleNamespace

import pytest

from tests.release import team_work
from tests.release.homes import KEYS, QUESTION, SAMPLES, SETTINGS, VERSION, observe, unpack
from tests.support.scripted import Run, Say
from tests.support.server import Server

DATA = {
    "int(df.revenue.sum()), list(df.region)": (12481, ["north", "south", "north"]),
    "int(totals['north'])": 9031,
    "int(grid.sum()), bool(np.shares_memory(row, grid))": (119995, True),
    "notes, same is notes": ({"owner": "Zoë", "tags": ["q3"]}, True),
    "random.random(), os.environ['QUARTER'], pd.get_option('display.max_rows')": (0.32383276483316237, "q3", 11),
}
FILES = {
    "os.readlink('latest'), open('latest').read(), os.stat('latest').st_mode & 0o777": (
        "reports/summary.txt",
        "second",
        0o600,
    ),
    "os.listdir('reports/empty'), open(b'caf\\xe9.txt').read()": ([], "latin-1"),
}
CODE = {
    "scaled(4), tick(), cached.cache_info().currsize": (8, 2, 1),
    "repr(point), point == Point(1, 2), colour is Colour(1)": ("Point(x=1, y=2)", True, True),
}
HIDDEN_STATE = {
    "_, list(thinned) == order, PIL.Image.MAX_IMAGE_PIXELS": (7777, True, 1234),
    "open('/tmp/scratch').read(), open(os.path.expanduser('~/own')).read()": ("in tmp", "at home"),
    "limits.units.tolist(), 'count revenue' in open('/mnt/skills/revenue/SKILL.md').read()": ([5000, 3000], True),
}
IN_THE_SANDBOX = (b"/home/sandbox", b"/home/user", b"/tmp/scratch")
CODE_NAMES = {"scaled", "counter", "tick", "cached", "Point", "point"}


@pytest.fixture(scope="module", params=SAMPLES, ids=lambda sample: sample.name)
def opened(request, tmp_path_factory):
    """Everything is read before any test has run code."""
    facts = SimpleNamespace(**json.loads((request.param / "facts.json").read_text()))
    with Server(unpack(request.param, tmp_path_factory.mktemp("sample")), **SETTINGS) as server:
        now = [observe(server, caller, path) for caller, path, _ in facts.replies]
        # Building the sample's own runtime would take minutes, and a Python that may not be here. This is the harder
        # case anyway: its variables must load beside other packages.
        if observe(server, "default", "/v1/runtimes/standard")["id"] != facts.runtime_id:
            server.cli("runtimes", "move", "standard", check=True)
        yield SimpleNamespace(server=server, now=now, is_first_release=request.param == SAMPLES[0], **vars(facts))


def within(before, now):
    """`now`, without the fields that were added since."""
    if isinstance(before, dict) and isinstance(now, dict):
        return {name: within(before[name], value) for name, value in now.items() if name in before}
    if isinstance(before, list) and isinstance(now, list) and len(before) == len(now):
        return [*map(within, before, now)]
    return now


def test_this_version_has_a_sample():
    assert VERSION in [sample.name for sample in SAMPLES], "run: python -m tests.release.homes"


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)
def test_sample_names_no_machine(sample):
    stored = b"\n".join(path.read_bytes() for path in sample.rglob("*") if path.is_file())
    named = set(re.findall(rb"/(?:root|home|tmp|work|srv|Users)/[\w.]+|\w+://[\w.-]+", stored))
    assert {name for name in named if not name.startswith(IN_THE_SANDBOX)} == set()


def test_every_record_and_file_reads_as_it_did(opened):
    for (_, path, before), now in zip(opened.replies, opened.now, strict=True):
        if path == "/v1/usage":  # opening the home meters its storage for today too
            now = now | {"days": now["days"][: len(before["days"])]}
        if path == "/v1/containers" and opened.is_first_release:  # which stored no retention, so none is assumed
            before = before | {"data": [each | {"expires_after": None} for each in before["data"]]}
        assert within(before, now) == before, path


@pytest.mark.parametrize("which", ["q3", "fork"])
def test_variables_and_workspace_wake(opened, which):
    same_python = opened.python == list(sys.version_info[:2])
    expected = DATA | FILES | (CODE if same_python else {})
    execution = opened.server.run(getattr(opened, which), f"print([{', '.join(f'({each},)' for each in expected)}])")
    assert execution["status"] == "ok", execution
    assert dict(zip(expected, ast.literal_eval(execution["stdout"]), strict=True)) == {
        code: value if isinstance(value, tuple) else (value,) for code, value in expected.items()
    }
    lost = {name for notice in execution["notices"] for name in notice["lost"]}
    # A generator is never saved, and compiled code runs only on the Python that compiled it.
    assert lost == {"stream"} if same_python else lost >= {"stream", *CODE_NAMES}


def test_conversations_go_on(opened):
    server = opened.server
    server.model.script(Say("It was 12,481."))
    answer = server.http.post(f"/v1/containers/{opened.q3}/answers", json={"question": "Say it again."}).json()
    assert QUESTION in server.model.shown("user")
    assert answer["grounding"]["mode"] == "grounded_on_artifacts"

    server.model.script(Run("print(rows * 1111)"), Say("It is 3333."))
    tools = [{"type": "code_interpreter", "container": {"type": "auto"}}]
    body = {"input": "And scaled?", "tools": tools, "conversation": opened.conversation}
    assert server.http.post("/v1/responses", json=body).json()["grounding"]["mode"] == "grounded_on_artifacts"
    assert "How many rows?" in server.model.shown("user")


def test_receipt_verifies(opened):
    done = opened.server.cli("verify", opened.receipt)
    assert done.returncode == 0, done.stdout + done.stderr


since_users = pytest.mark.parametrize("opened", SAMPLES[1:], ids=lambda sample: sample.name, indirect=True)


@pytest.fixture
def ann(opened):
    with opened.server.client(KEYS["ann"]) as client:
        yield client


@since_users
def test_hidden_state_grants_and_caveats_wake(opened):
    container = opened.team["container"]
    execution = opened.server.run(container, f"print([{', '.join(f'({each})' for each in HIDDEN_STATE)}])")
    assert execution["status"] == "ok", execution
    assert ast.literal_eval(execution["stdout"]) == list(HIDDEN_STATE.values())
    assert [name for notice in execution["notices"] for name in notice["lost"]] == []
    assert [each["message"] for each in opened.server.run(container, "by_city.sum()")["caveats"]] == [team_work.CAVEAT]
    assert opened.server.http.get(f"/v1/containers/{container}/reach").json()["hosts"] == ["rates.test"]


@since_users
def test_users_work_is_still_hers_and_goes_on(opened, ann):
    server, base = opened.server, f"/v1/conversations/{opened.team['conversation']}"
    assert [(key["user"], key["name"]) for key in ann.get("/v1/keys").json()["data"]] == [("ann", "laptop")]
    assert ann.get(f"/v1/containers/{opened.q3}").status_code == 404
    assert server.http.get(f"{base}/turns", headers={"X-Cloche-User": "lee"}).status_code == 200  # it is shared
    assert ann.post(f"{base}/cells", **team_work.CELL).json()["id"] == opened.team["cell"]

    server.model.script(Run("print(kept * 2)"), Say("It is 1332."))
    reply = ann.post("/v1/responses", json={"input": "Twice?", "tools": [team_work.TOOL]}, headers=team_work.CHAT)
    assert reply.json()["grounding"]["mode"] == "grounded_on_artifacts"


@since_users
def test_link_opens_and_a_shortened_chain_is_whole_for_a_larger_model(opened, ann):
    with opened.server.client(None) as stranger:
        assert stranger.get(opened.team["link"]).text == "666\n"
    opened.server.model.script(Say("In Graz."))
    ann.post("/v1/responses", json={"input": "Where?", "previous_response_id": opened.team["chain"]}).raise_for_status()
    assert "The depot is in Graz." in opened.server.model.shown("user")


@since_users
def test_e2b_snapshot_still_makes_sandboxes(opened, ann):
    sandbox = ann.post("/e2b/sandboxes", json={"templateID": "prepared"}).raise_for_status().json()["sandboxID"]
    assert opened.server.run(sandbox, "prepared")["result"] == "555"


@since_users
@pytest.mark.slow
def test_receipt_replays_without_the_database_that_it_queried(opened):
    done = opened.server.cli("verify", opened.team["receipt"], "--replay")
    assert "The replay gave the same outputs." in done.stdout, done.stdout + done.stderr
