"""Code calls the caller's functions, through Anthropic's and OpenAI's own SDKs."""

import asyncio
import base64
import json
import re
import signal

import agents
import anthropic
import openai
import pytest
from anthropic.types import Message
from openai.types.responses import Response

from tests.api.dialects.anthropic.test_messages import CODE, ask, ask_streamed, connect, user
from tests.api.dialects.openai.test_agents_sdk import configured
from tests.support.responses import EVENT
from tests.support.scripted import Call, Run, Say
from tests.support.server import Server

SCHEMA = {"type": "object", "properties": {"region": {"type": "string"}}, "required": ["region"]}
ORDERS = {"name": "orders", "description": "Amounts.", "input_schema": SCHEMA, "allowed_callers": [CODE["type"]]}
FUNCTION = {"type": "function", "name": "orders", "parameters": SCHEMA, "allowed_callers": ["programmatic"]}
PROGRAMS = [{"type": "programmatic_tool_calling"}, FUNCTION]
TOTAL = "import json\nprint('total', sum(json.loads(await orders({'region': 'north'}))))"
AMOUNTS = "[3907, 905]"


@pytest.fixture
def client(server):
    with connect(server) as connected:
        yield connected


def model_saw_amounts(server):
    return bool(re.search("(?<![0-9a-f])3907(?![0-9a-f])", json.dumps(server.model.requests)))


def calls_in(message):
    return [block for block in message.content if block.type == "tool_use"]


def answered(messages, reply, *contents, **fields):
    results = [
        {"type": "tool_result", "tool_use_id": call.id, "content": content, **fields}
        for call, content in zip(calls_in(reply), contents, strict=True)
    ]
    return [*messages, {"role": "assistant", "content": reply.content}, user(results)]


def round_trip(client, *contents, tool=ORDERS, **fields):
    messages = [user("Go")]
    paused = ask(client, messages, tools=[CODE, tool])
    return ask(client, answered(messages, paused, *contents, **fields), tools=[CODE, tool])


@pytest.mark.parametrize("send", [ask, ask_streamed])
def test_result_goes_to_the_code_and_never_to_the_model(server, client, send):
    server.model.script(Run(TOTAL), Say("The total is 4,812."), Run("print('twice', 2 * 4812)"), Say("Done."))
    messages = [user("Total for the north?")]
    paused = send(client, messages, tools=[CODE, ORDERS])
    run, call = paused.content
    assert (paused.stop_reason, run.name, run.input) == ("tool_use", "code_execution", {"code": TOTAL})
    assert (call.input, call.caller.type, call.caller.tool_id) == ({"region": "north"}, CODE["type"], run.id)

    messages = answered(messages, paused, AMOUNTS)
    done = send(client, messages, tools=[CODE, ORDERS], container=paused.container.id)
    result, text = done.content
    assert (result.tool_use_id, result.content.stdout, text.text) == (run.id, "total 4812\n", "The total is 4,812.")
    Message.model_validate(done.to_dict())

    send(client, [*messages, {"role": "assistant", "content": done.content}, user("More")], tools=[CODE, ORDERS])
    assert not model_saw_amounts(server)
    assert "orders: Amounts." in json.dumps(server.model.requests[0])
    assert json.dumps(server.model.requests[2]).count("total 4812") == 1
    assert [tool["function"]["name"] for tool in server.model.requests[0]["tools"]] == ["run_python"]


def test_answer_is_grounded_and_its_receipt_replays_with_no_caller(server, client):
    server.model.script(Run(TOTAL), Say("The total is 4,812."))
    grounding = round_trip(client, AMOUNTS).grounding
    assert grounding["mode"] == "grounded_on_artifacts"
    replayed = server.cli("verify", grounding["receipt_id"], "--replay")
    assert replayed.returncode == 0, replayed.stdout + replayed.stderr


def test_figure_that_only_the_result_holds_does_not_trace(server, client):
    server.model.script(Run(TOTAL), Say("The largest order is 3,907."))
    assert round_trip(client, AMOUNTS).grounding["mode"] != "grounded_on_artifacts"


def test_calls_made_together_go_out_together_and_later_ones_pause_again(server, client):
    code = "import asyncio, numpy\nboth = await asyncio.gather(orders(region='a'), orders(region=numpy.int64(7)))\n"
    server.model.script(Run(f"{code}print(both, await orders(region=both[0]))"), Say("Done."))
    messages = [user("Go")]
    first = ask(client, messages, tools=[CODE, ORDERS])
    assert sorted(str(call.input["region"]) for call in calls_in(first)) == ["7", "a"]
    messages = answered(messages, first, *(f"for {call.input['region']}" for call in calls_in(first)))
    second = ask(client, messages, tools=[CODE, ORDERS])
    assert [(block.type, block.input) for block in second.content] == [("tool_use", {"region": "for a"})]
    again = ask(client, messages, tools=[CODE, ORDERS])  # as when a reply is lost
    assert again.content == second.content
    done = ask(client, answered(messages, second, "last"), tools=[CODE, ORDERS])
    assert done.content[0].content.stdout == "['for a', 'for 7'] last\n"
    assert len(server.model.requests) == 2


def test_failed_call_raises_in_the_cell(server, client):
    server.model.script(Run(TOTAL), Say("It failed."))
    ran = round_trip(client, "no such region", is_error=True).content[0].content
    assert (ran.return_code, "RuntimeError: The call failed: no such region" in ran.stderr) == (1, True)


def test_file_that_a_function_returns_reaches_the_code_alone(server, client):
    server.model.script(Run("print('sum', read_table(await orders(region='n')).amount.sum())"), Say("It is 4,812."))
    file = client.files.upload(file=("north.csv", b"amount\n3907\n905\n"))
    done = round_trip(client, [{"type": "document", "source": {"type": "file", "file_id": file.id}}])
    ran = done.content[0].content
    assert ran.stdout.endswith("sum 4812\n")
    assert (ran.content, model_saw_amounts(server)) == ([], False)


def test_function_cannot_return_another_users_file_to_the_code(server, client):
    server.model.script(Run("print(open(await orders(region='n')).read())"), Say("It failed."))
    ann, bob = (client.with_options(default_headers={"X-Cloche-User": name}) for name in ("ann", "bob"))
    file = ann.files.upload(file=("north.csv", b"amount\n3907\n"))
    ran = round_trip(bob, [{"type": "document", "source": {"type": "file", "file_id": file.id}}]).content[0].content
    assert ("3907" in ran.stdout, "There is no file" in ran.stderr) == (False, True)


def test_file_that_a_function_returns_to_the_model_is_attached(server):
    read = "import glob; print(read_table(glob.glob('*north.csv')[0]).amount.sum())"
    server.model.script(Call("orders", {"region": "n"}), Run(read), Say("It is 4,812."))
    tools = [{"type": "code_interpreter"}, FUNCTION | {"allowed_callers": None}]
    first = server.http.post("/v1/responses", json={"input": "Go", "tools": tools}).json()
    data = base64.b64encode(b"amount\n3907\n905\n").decode()
    output = [{"type": "input_file", "filename": "north.csv", "file_data": data}]
    result = {"type": "function_call_output", "call_id": first["output"][0]["call_id"], "output": output}
    body = {"input": [result], "tools": tools, "previous_response_id": first["id"]}
    assert server.http.post("/v1/responses", json=body).json()["grounding"]["mode"] == "grounded_on_artifacts"


def test_name_that_python_cannot_use_is_given_another_and_lasts_for_its_cell(server, client):
    server.model.script(Run("print(list(filter(None, [await filter_({'region': 'n'})])))"), Say("Done."))
    done = round_trip(client, "kept", tool=ORDERS | {"name": "filter"})
    assert (done.content[0].content.stdout, "- filter_: " in json.dumps(server.model.requests)) == ("['kept']\n", True)
    assert server.run(done.container.id, "filter_")["error"]["name"] == "NameError"


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("await orders({'region': 7})", "must be one JSON object in its schema"),
        ("await orders({'region': object()})", "must be JSON values"),
        ("from cloche.guest.functions import call\nawait call('pay', {})", "does not let code call 'pay'"),
        ("from cloche.guest.host import ask\nask('function', function='orders', arguments='[')", "one JSON object"),
    ],
)
def test_call_that_the_caller_must_not_get_fails_in_the_cell(server, client, code, error):
    server.model.script(Run(code), Say("It failed."))
    pay = {"name": "pay", "input_schema": {"type": "object"}}
    done = ask(client, "Go", tools=[CODE, ORDERS | {"strict": True}, pay])
    assert (done.stop_reason, error in done.content[1].content.stderr) == ("end_turn", True)


def test_function_for_code_alone_needs_the_code_tool(client):
    with pytest.raises(anthropic.BadRequestError, match="Offer the code tool"):
        ask(client, "Go", tools=[ORDERS])


def test_the_tool_for_programs_takes_no_container(server):
    tool = PROGRAMS[0] | {"container": {"network_policy": 1}}
    refused = server.http.post("/v1/responses", json={"model": "any", "input": "Go", "tools": [tool]})
    assert (refused.status_code, refused.json()["error"]["param"]) == (400, "tools[0].container")


def test_new_question_ends_the_wait_and_the_container_lives_on(server, client):
    server.model.script(Run(f"kept = 41\n{TOTAL}"), Run("print(kept + 1)"), Say("It is 42."))
    container = ask(client, "Go", tools=[CODE, ORDERS]).container.id
    assert ask(client, "Never mind", container=container).content[1].content.stdout == "42\n"
    first = server.http.get(f"/v1/containers/{container}/executions?order=asc").json()["data"][0]
    assert (first["error"]["name"], "went on without" in first["error"]["message"]) == ("ConnectionError", True)


def test_openai_response_pauses_as_a_program_and_its_conversation_goes_on(server):
    server.model.script(Run(TOTAL), Say("The total is 4,812."), Say("You are welcome."))
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key=server.key, max_retries=0) as client:
        fields = {"model": "any", "tools": PROGRAMS, "conversation": client.conversations.create().id}
        paused = client.responses.create(input="Total?", **fields)
        run, program, call = Response.model_validate(paused.to_dict()).output
        assert (run.status, program.code, call.caller.caller_id) == ("interpreting", TOTAL, program.call_id)
        result = {"type": "function_call_output", "call_id": call.call_id, "output": AMOUNTS}
        done = client.responses.create(input=[result], **fields)
        output, _ = Response.model_validate(done.to_dict()).output
        assert (output.call_id, output.result, output.status) == (program.call_id, "total 4812\n", "completed")
        client.responses.create(input="Thanks", **fields)
        ids = [item.id for item in client.conversations.items.list(fields["conversation"], limit=2)]
    assert (len(ids), len(set(ids))) == (9, 9)
    assert json.dumps(server.model.requests[2]).count("total 4812") == 1
    assert not model_saw_amounts(server)


def test_agents_sdk_streams_a_program_that_calls_its_function(server):
    server.model.script(Run(TOTAL), Say("The total is 4,812."))

    @agents.function_tool(allowed_callers=["programmatic"])
    def orders(region: str) -> str:
        """Amounts."""
        return {"north": AMOUNTS}[region]

    async def converse():
        client, config = configured(server)
        agent = agents.Agent(name="analyst", tools=[agents.ProgrammaticToolCallingTool(), orders])
        async with client:
            run = agents.Runner.run_streamed(agent, "Total?", run_config=config)
            async for event in run.stream_events():
                if event.type == "raw_response_event":
                    EVENT.validate_python(event.data.to_dict(), strict=True)
        return run.final_output

    assert asyncio.run(converse()) == "The total is 4,812."
    assert "total 4812" in json.dumps(server.model.requests[-1])


@pytest.mark.slow
def test_silent_caller_and_stopping_server_each_end_the_cell_and_keep_the_container(tmp_path):
    with Server(tmp_path, function_timeout_s=3) as server:

        def late(disturb):
            server.model.script(Run(f"kept = 41\n{TOTAL}"), Say("It failed."))
            with connect(server) as client:
                paused = ask(client, "Go", tools=[CODE, ORDERS])
            disturb(paused.container.id)
            with connect(server) as client:
                return ask(client, answered([user("Go")], paused, AMOUNTS), tools=[CODE, ORDERS])

        def restart(how):
            server.stop(how)
            server.start()

        done = late(lambda container: server.run(container, "pass"))  # which waits its turn
        assert "TimeoutError: The caller gave no result for orders in 3 s" in done.content[0].content.stderr
        assert server.run(done.container.id, "kept")["result"] == "41"

        server.env["CLOCHE_FUNCTION_TIMEOUT_S"] = "270"
        restart(signal.SIGTERM)
        done = late(lambda _: restart(signal.SIGTERM))
        assert "function orders" in done.content[0].content.stderr
        assert server.run(done.container.id, "kept")["result"] == "41"

        done = late(lambda _: restart(signal.SIGKILL))
        assert done.content[0].content.error_code == "unavailable"
        assert [notice["code"] for notice in done.notices] == ["waiting_code_lost"]
        assert server.run(done.container.id, "1 + 1")["result"] == "2"
