"""The guard around a vendor: against the fake, and through the real SDK against a real server."""

import hashlib
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import openai
import pytest
from azure.ai.projects import AIProjectClient, models
from azure.core.credentials import AccessToken, AzureKeyCredential
from azure.core.pipeline.policies import AzureKeyCredentialPolicy
from openai.types.responses import Response

from cloche.core.errors import InvalidInput, TooLarge, Unsupported
from cloche.core.policy import Policy
from cloche.core.settings import load_settings
from cloche.core.sizes import MIB
from cloche.hosted import GuardedInterpreter
from cloche.hosted.fake import FakeCall, FakeClient, FakeReply
from cloche.hosted.replies import read_reply
from tests.guard.samples import CSV, ELF, TOKEN, png
from tests.support.scripted import Hang, Run, Say

COUNT = FakeCall("print(len(df))", "12481\n")
LINK = "See [the chart](sandbox:/mnt/data/chart.png)."


def ask(*replies, files=(), download=True, **policy):
    guarded = GuardedInterpreter(FakeClient(*replies), model="m", **policy)
    return guarded.ask("Work it out.", files, download=download)


def verdicts(answer):
    return {artifact.name: artifact.verdict for artifact in answer.grounding.artifacts}


@pytest.mark.parametrize(("count", "told"), [(100, []), (101, ["files_not_listed"])])
def test_files_beyond_the_limit_are_told_of(count, told):
    answer = ask(FakeReply("Done.", [COUNT], {f"{n}.txt": b"text" for n in range(count)}), download=False)
    assert [notice.code for notice in answer.executions[-1].notices] == told


def test_computed_answer_is_grounded_and_its_file_is_hashed():
    answer = ask(FakeReply(f"There are 12,481 rows. {LINK}", [COUNT], {"chart.png": png()}))
    assert (answer.grounding.mode, len(answer.responses)) == ("grounded_on_artifacts", 1)
    assert [(file.content, file.sha256) for file in answer.files] == [(png(), hashlib.sha256(png()).hexdigest())]
    Response.model_validate(answer.responses[0].to_dict())


def test_answer_from_memory_is_refused_after_one_retry():
    answer = ask(FakeReply("It is 9,731."))
    assert (answer.grounding.mode, answer.grounding.interpreter_ran, len(answer.responses)) == ("refused", False, 2)
    assert "9,731" not in answer.text


def test_retry_can_mend_an_answer():
    client = FakeClient(FakeReply("About 9,731."), FakeReply("There are 12,481.", [COUNT]))
    answer = GuardedInterpreter(client, model="m").ask("How many?")
    assert (answer.text, answer.grounding.mode) == ("There are 12,481.", "grounded_on_artifacts")
    assert client.requests[1]["previous_response_id"] == answer.responses[0].id


def test_one_bad_file_keeps_all_on_this_machine():
    client, entries = FakeClient(FakeReply("")), []
    with pytest.raises(InvalidInput, match="GitHub token"):
        GuardedInterpreter(client, model="m", audit=entries.append).ask(
            "?", [("a.csv", CSV), ("b.csv", TOKEN.encode())]
        )
    assert (client.uploads, client.requests, [entry.outcome for entry in entries]) == ({}, [], ["secret_detected"])


@pytest.mark.parametrize(
    ("content", "options", "verdict"),
    [
        (png(), {"download": False}, "hash_unbound"),
        (None, {}, "hash_unbound"),
        (ELF, {}, "executable_rejected"),
        (png(bytes(500)), {"max_file_bytes": 400}, "oversized"),
        (png(bytes(500)), {"budget_bytes": 400}, "budget_exceeded"),
    ],
    ids=["not-asked", "expired", "program", "large", "late"],
)
def test_file_that_does_not_pass_is_neither_returned_nor_linked(content, options, verdict):
    reply = FakeReply(f"There are 12,481 rows. {LINK}", [COUNT], {"chart.png": content})
    answer = ask(reply, **options)
    assert (verdicts(answer)["chart.png"], answer.grounding.mode, answer.files) == (verdict, "partial", ())
    assert "sandbox:" not in answer.text


def test_file_name_cannot_point_out_of_a_folder():
    assert [file.name for file in ask(FakeReply("Done.", [COUNT], {"..\\..\\a.csv": CSV})).files] == ["a.csv"]
    assert [file.name for file in ask(FakeReply("Done.", [COUNT], {".a.csv": CSV})).files] == ["_a.csv"]


def test_limits_are_read_as_settings_are_and_only_from_the_arguments(monkeypatch):
    monkeypatch.setenv("CLOCHE_GUARD", "report")
    assert ask(FakeReply("Hello."), guard="strict").grounding.mode == "refused"
    assert "9,731" in str(ask(FakeReply("It is 9,731."), guard="report"))
    assert "9,731" not in str(ask(FakeReply("It is 9,731.")))
    with pytest.raises(TooLarge, match="1 KiB"):
        ask(FakeReply(""), files=[("a.csv", CSV * 100)], max_file_bytes="1k")
    for wrong in ({"guard": "strcit"}, {"max_rounds": 0}):
        with pytest.raises(InvalidInput, match=next(iter(wrong))):
            ask(FakeReply(""), **wrong)


def test_keyword_that_is_none_counts_as_left_out():
    guarded = GuardedInterpreter(FakeClient(FakeReply("Hello.")), model="m")
    assert guarded.ask("Hi", include=None, extra_body=None, text={"format": None}).text == "Hello."


def test_vendor_that_ignores_the_round_limit_is_not_grounded():
    answer = ask(FakeReply("There are 12,481.", [COUNT] * 4), max_rounds=3)
    assert (answer.grounding.mode, "3 rounds" in answer.grounding.reasons[0]) == ("partial", True)
    assert ask(FakeReply("There are 12,481.", [COUNT] * 3), max_rounds=3).grounding.mode == "grounded_on_artifacts"


def test_traceback_in_the_logs_is_a_failure():
    logs = "start\nKeyError     Traceback (most recent call last)\nCell In[1]\nKeyError: 'x'"
    (execution,) = ask(FakeReply("It failed.", [FakeCall("d['x']", logs)])).executions
    assert (execution.status, execution.stdout, execution.error.name) == ("error", "start\n", "KeyError")


def test_picture_by_address_is_never_fetched():
    call = {"type": "code_interpreter_call", "id": "ci", "outputs": [{"type": "image", "url": "https://x.invalid/a"}]}
    reply = read_reply({"id": "resp", "output": [call]})
    assert (reply.remote_images, reply.executions[0].displays) == (1, ())


def test_follow_up_may_quote_the_earlier_turn():
    guarded = GuardedInterpreter(FakeClient(FakeReply("Counted.", [COUNT]), FakeReply("It was 12,481.")), model="m")
    grounding = guarded.ask("Again?", previous=guarded.ask("Count.")).grounding
    assert (grounding.mode, grounding.interpreter_ran) == ("grounded_on_artifacts", False)


def test_foundry_agent_is_named_and_gets_files_with_the_question():
    client = FakeClient(FakeReply("There are 12,481.", [COUNT]), agents=["analyst"])
    assert GuardedInterpreter(client, agent="analyst").ask("?", [("a.csv", CSV)]).grounding.interpreter_ran
    (request,) = client.requests
    assert ("tools" in request, request["input"][0]["content"][0]["type"]) == (False, "input_file")


def test_fake_fails_when_the_tool_is_missing():
    with pytest.raises(AssertionError, match="no code_interpreter tool"):
        FakeClient(FakeReply("Hi")).responses.create(model="m", input="?")
    with pytest.raises(AssertionError):
        GuardedInterpreter(FakeClient(FakeReply("Hi")), agent="toolless").ask("?")


def test_what_would_bypass_the_guard_is_refused():
    with pytest.raises(Unsupported, match="stream"):
        GuardedInterpreter(FakeClient(FakeReply("Hi")), model="m").ask("?", stream=True)
    with pytest.raises(Unsupported, match="synchronous"):
        GuardedInterpreter(openai.AsyncOpenAI(api_key="none", base_url="http://127.0.0.1:9"), model="m")


def test_it_needs_nothing_that_macos_or_windows_lacks():
    code = """
import sys
sys.modules.update(dict.fromkeys("fcntl resource pwd grp termios uvloop cloche.sandbox cloche.store".split()))
import cloche.cli.verify
from cloche.hosted import GuardedInterpreter
from cloche.hosted.fake import FakeClient, FakeReply
print(GuardedInterpreter(FakeClient(FakeReply("Hello.")), model="m").ask("Hi", [("a.csv", b"a")]).grounding.mode)
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.stdout == "conversational\n", result.stderr


def test_tight_example_is_the_policy_that_it_describes():
    settings = load_settings(Path(__file__).parents[2] / "examples/tight-policy.toml", environ={})
    tight = Policy(max_file_bytes=2 * MIB, max_input_bytes=8 * MIB, max_rounds=3, budget_bytes=4 * MIB, budget_s=45)
    assert (settings.policy_of("untrusted"), settings.policy_of("default")) == (tight, Policy())


@pytest.fixture
def sdk(server):
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key=server.key) as client:
        yield client


def test_real_sdk_uploads_asks_and_downloads(server, sdk, tmp_path):
    (tmp_path / "a.csv").write_bytes(CSV)
    code = (
        "import glob; text = open(glob.glob('*a.csv')[0]).read(); print(len(text)); _ = open('b.csv', 'w').write(text)"
    )
    server.model.script(Run(code), Say("It has 28 bytes: [copy](sandbox:/mnt/data/b.csv)"))
    answer = GuardedInterpreter(sdk, model="m").ask("How long?", [tmp_path / "a.csv"])
    assert answer.grounding.mode == "grounded_on_artifacts", answer.grounding
    assert [(file.name, file.content) for file in answer.files] == [("b.csv", CSV)]


def test_real_foundry_project_runs_its_agent_on_the_file(server, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    credential = SimpleNamespace(get_token=lambda *_, **__: AccessToken(server.key, 2**40))
    over_http = AzureKeyCredentialPolicy(AzureKeyCredential(server.key), "Authorization", prefix="Bearer")
    server.model.script(Run("import glob; print(len(open(glob.glob('*a.csv')[0]).read()))"), Say("It has 28 bytes."))
    endpoint = f"{server.url}/foundry/api/projects/hosted"
    with AIProjectClient(endpoint, credential, authentication_policy=over_http) as project:
        definition = models.PromptAgentDefinition(model="m", tools=[models.CodeInterpreterTool()])
        project.agents.create_version(agent_name="analyst", definition=definition)
        answer = GuardedInterpreter(project, agent="analyst").ask("How long?", [("a.csv", CSV)])
    assert (answer.text, answer.grounding.mode) == ("It has 28 bytes.", "grounded_on_artifacts")


def test_vendor_that_outlasts_the_budget_is_a_refusal(server, sdk):
    server.model.script(Hang())
    grounding = GuardedInterpreter(sdk, model="m", budget_s=0.5).ask("?").grounding
    assert (grounding.mode, "0.5 seconds" in grounding.reasons[0]) == ("refused", True)
