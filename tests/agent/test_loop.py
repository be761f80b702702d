"""The model loop, through a real server: only the model is scripted."""

import json
import re
import uuid

import openai
import pytest

from tests.support.responses import AUTO, LOAD, SALES, ask, calls, connect, run, with_files
from tests.support.scripted import Call, Hang, Raw, Run, Say
from tests.support.server import Server, eventually

SUM = Run("print(sum(range(1001)))")
REFUSAL = Raw(400, {"error": {"message": "no"}})


def test_model_reads_its_error_and_fixes_it(server, sdk):
    server.model.script(Run("print(sum(rnage(1001)))", text="It is 77, I think."), SUM, Say("The sum is 500,500."))
    response = ask(sdk, "Add them up.")
    assert "NameError" in server.model.shown("tool", 1)
    assert response.output_text == "The sum is 500,500."
    assert response.grounding["mode"] == "grounded_on_artifacts"
    assert response.grounding["claims"][0]["execution_id"] == calls(response)[1].id
    assert server.http.get(f"/v1/receipts/{response.grounding['receipt_id']}").status_code == 200


def test_untraced_answer_gets_one_repair(server, sdk):
    server.model.script(Say("The sum is 500,400."), SUM, Say("The sum is 500,500."))
    response = ask(sdk, "Add them up.")
    assert "500,400" in server.model.shown("user", 1)
    assert (response.output_text, response.grounding["mode"]) == ("The sum is 500,500.", "grounded_on_artifacts")


def test_answer_that_is_not_repaired_is_withheld(server, sdk):
    server.model.script(Say("The sum is 500,400."))
    response = ask(sdk, "Add them up.")
    assert len(server.model.requests) == 2
    assert (response.status, response.grounding["mode"]) == ("completed", "refused")
    assert "500,400" not in response.output_text


def test_first_answer_is_kept_when_the_repair_fails(server, sdk):
    server.model.script(SUM, Say("The sum is 500,500 and the spread is 73.19."), REFUSAL)
    response = ask(sdk, "Add them up.")
    assert (response.status, response.grounding["mode"]) == ("completed", "partial")
    assert "500,500" in response.output_text


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        (Call("run_python", "print(1)"), '{"code": "..."}'),
        (Call("run_python", {"source": "1"}), '{"code": "..."}'),
        (Call("browser", {}), "The functions are: run_python"),
    ],
)
def test_malformed_call_is_explained_to_the_model(server, sdk, mistake, advice):
    server.model.script(mistake, Say("Sorry."))
    assert ask(sdk, "Hi").output_text == "Sorry."
    assert advice in server.model.shown("tool")


@pytest.mark.parametrize("useless", [Call("browser", {}), Say("")])
def test_model_that_never_answers_is_stopped(server, sdk, useless):
    server.model.script(useless)
    response = ask(sdk, "Hi")
    assert len(server.model.requests) == 4
    assert response.grounding["mode"] == "refused"
    assert "without an answer" in response.output_text


def test_repeated_cell_is_steered_to_an_answer(server, sdk):
    server.model.script(lambda request: Say("It is 500,500.") if request.get("tool_choice") == "none" else SUM)
    response = ask(sdk, "Add them up.")
    assert (len(calls(response)), response.grounding["mode"]) == (2, "grounded_on_artifacts")


def test_schema_is_enforced_by_the_server_only_on_the_retry(server, sdk):
    server.model.script(SUM, Say("It is 500500."), Say('{"sum": 500500}'))
    schema = {"type": "object", "required": ["sum"]}
    response = ask(sdk, "Add them up.", text={"format": {"type": "json_schema", "name": "sum", "schema": schema}})
    assert json.loads(response.output_text) == {"sum": 500500}
    assert ["response_format" in request for request in server.model.requests] == [False, False, True]


def test_last_allowed_round_is_within_budget(server, sdk):
    server.model.script(SUM, Say("It is 500,500."))
    assert ask(sdk, "Add them up.", max_tool_calls=1).grounding["mode"] == "grounded_on_artifacts"


def test_round_past_the_budget_is_not_run(server, sdk):
    server.model.script(SUM, Run("print(2)"), Say("So far, 500,500."))
    response = ask(sdk, "Add them up.", max_tool_calls=1)
    assert (len(calls(response)), response.grounding["mode"]) == (1, "partial")
    assert response.output_text == "So far, 500,500."
    assert server.model.requests[-1]["tool_choice"] == "none"


def test_model_is_told_of_files_and_variables(server, sdk):
    upload = sdk.files.create(file=("sales.csv", SALES), purpose="user_data")
    first = ask(sdk, run(LOAD), tools=with_files(upload.id))
    assert f"/mnt/data/{upload.id}-sales.csv" in server.model.shown("user", 0)
    assert "amount" in server.model.shown("user", 0).partition("Run this")[0]
    server.model.script(Say("Hello."))
    ask(sdk, "Hi", previous_response_id=first.id)
    assert "total: int" in server.model.shown("user")


def test_model_is_told_of_lost_variables(server, sdk):
    first = ask(sdk, run("import socket; line = socket.socket(); kept = sum(range(9)); print(kept)"))
    server.http.post(f"/v1/containers/{calls(first)[0].container_id}/hibernate").raise_for_status()
    second = ask(sdk, run("print(kept + 1)"), previous_response_id=first.id)
    assert second.output_text == "The result is 37"
    assert "line" in server.model.requests[-1]["messages"][-1]["content"]
    assert ["line"] in [notice["lost"] for notice in second.notices]


def test_history_is_cut_when_the_model_says_it_is_too_long(server, sdk):
    too_long = Raw(400, {"error": {"code": "context_length_exceeded", "message": "maximum context length"}})
    server.model.script(lambda request: too_long if len(json.dumps(request)) > 20_000 else Say("Hello."))
    chatter = [{"role": role, "content": "words " * 500} for _ in range(10) for role in ("user", "assistant")]
    response = ask(sdk, [{"role": "system", "content": "Be kind."}, *chatter, {"role": "user", "content": "Hi there"}])
    assert response.output_text == "Hello."
    assert "Be kind." in server.model.shown("system")
    assert "Hi there" in server.model.shown("user")
    assert [notice["code"] for notice in response.notices] == ["history_without_container", "history_shortened"]


def test_failure_before_any_code_is_an_error_and_leaves_the_conversation_empty(server, sdk):
    conversation = sdk.conversations.create()
    server.model.script(REFUSAL)
    with pytest.raises(openai.APIStatusError):
        ask(sdk, "Hi", conversation=conversation.id)
    assert sdk.conversations.items.list(conversation.id).data == []


def test_failure_after_code_is_inside_the_reply(server, sdk):
    server.model.script(Run("kept = sum(range(9)); print(kept)"), REFUSAL)
    response = ask(sdk, "Go")
    assert (response.status, response.error.type, len(calls(response))) == ("failed", "model_error", 1)
    assert response.grounding["mode"] == "partial"
    assert response.grounding["receipt_id"]
    server.model.script()
    assert ask(sdk, run("print(kept + 1)"), previous_response_id=response.id).output_text == "The result is 37"


def test_tokens_are_metered(server):
    key = server.new_key(uuid.uuid4().hex)
    with connect(server, key) as client, server.client(key) as http:
        response = ask(client, run("print(sum(range(9)))"), store=False)
        usage = http.get("/v1/usage").json()
    assert (response.usage.input_tokens, response.usage.output_tokens) == (20, 10)
    assert (usage["input_tokens"], usage["output_tokens"]) == (20, 10)


@pytest.mark.slow
def test_time_and_byte_budgets_end_an_answer(tmp_path):
    with Server(tmp_path, budget_s=5, budget_bytes=1000) as server, connect(server) as client:
        # The first answers wait for a sandbox, which a busy machine may not finish within this budget.
        first = {"input": run("print(1)"), "tools": AUTO}
        eventually(lambda: server.http.post("/v1/responses", json=first).is_success, 240)
        server.model.script(Run("print(sum(range(9)), flush=True); import time; time.sleep(600)"))
        slow = ask(client, "Go")
        server.model.script(SUM, Hang())
        silent = ask(client, "Go")
        server.model.script(Run("print(sum(range(9))); open('big.txt', 'w').write('a' * 5000)"), Say("Saved."))
        large = ask(client, "Go")
        (blocked,) = [each for each in large.grounding["artifacts"] if each["name"] == "big.txt"]
        path = f"/v1/containers/{calls(large)[0].container_id}/files/{blocked['file_id']}/content"
        assert server.http.get(path).status_code == 403
    for response, setting in ((slow, "CLOCHE_BUDGET_S"), (silent, "CLOCHE_BUDGET_S"), (large, "CLOCHE_BUDGET_BYTES")):
        assert (response.status, response.grounding["mode"]) == ("completed", "partial")
        assert setting in response.grounding["reasons"][0]
    assert "CLOCHE_BUDGET_S" in silent.output_text
    assert blocked["verdict"] == "budget_exceeded"
    assert large.output[-1].content[0].annotations == []


@pytest.mark.slow
def test_a_server_that_cuts_in_silence_is_sent_a_prompt_that_it_reads_whole(tmp_path):
    def small_context(request):
        tokens = sum(len(re.findall(r"[A-Za-z]+|\S", each["content"] or "")) for each in request["messages"])
        message = {"content": "I read it all." if tokens <= 4096 else "What was the question?"}
        return Raw(200, {"choices": [{"message": message}], "usage": {"prompt_tokens": min(tokens, 4096)}})

    with Server(tmp_path) as server, connect(server) as client:
        server.model.script(Run("print(*range(10**6, 10**6 + 2000), sep='\\n')"), small_context)
        response = ask(client, "Which is the largest?")
    assert response.output_text == "I read it all."
    assert [notice["code"] for notice in response.notices] == ["history_shortened"]


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/responses", {"input": "Hi", "reasoning": {"effort": "high"}}),
        (
            "/anthropic/v1/messages",
            {"messages": [{"role": "user", "content": "Hi"}], "max_tokens": 99, "output_config": {"effort": "high"}},
        ),
        (
            "/gemini/v1/models/m:generateContent",
            {
                "contents": [{"parts": [{"text": "Hi"}]}],
                "generationConfig": {"thinkingConfig": {"thinkingLevel": "HIGH"}},
            },
        ),
        ("/mistral/v1/conversations", {"inputs": "Hi", "completion_args": {"reasoning_effort": "high"}}),
    ],
)
def test_a_callers_effort_reaches_the_model(server, path, body):
    server.model.script(Say("Hello."))
    reply = server.http.post(path, json=body | {"model": "m"}).raise_for_status().json()
    assert (server.model.requests[0]["reasoning_effort"], reply["notices"]) == ("high", [])
