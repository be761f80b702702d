"""Each request to the model starts with the whole of the one before, so that a server can reuse its work."""

import base64
import itertools
import json
import subprocess
import sys
import uuid

import pytest

import cloche
from cloche.agent.context import memory
from cloche.agent.context.memory import Memory, Read
from tests.support import skills
from tests.support.responses import LOAD, SALES, ask, calls, connect, with_files
from tests.support.scripted import Call, Raw, Run, Say

SUM = Run("first = sum(range(1001)); print(first)", text="Let me add them.")


def check_each_extends_the_last(requests):
    for earlier, later in itertools.pairwise(requests):
        assert later["messages"][: len(earlier["messages"])] == earlier["messages"]
        assert later["tools"] == earlier["tools"]


@pytest.mark.parametrize("way", ["conversation", "previous", "replayed"])
def test_turns_with_words_repairs_mistakes_and_a_new_file_extend_the_prompt(server, sdk, way):
    turns = [
        [Say("Hello.")],
        [Call("browser"), SUM, Say("It is 500,400."), Say("It is {{=first:,}}.")],
        [[Run(LOAD), Run("open('note.txt', 'w').write('a')")], Run(LOAD), Say("It is 42.")],
        [Say("Goodbye.")],
    ]
    server.model.script(*itertools.chain(*turns))
    talk, files, history, response = sdk.conversations.create().id, [], [], None
    for number in range(len(turns)):
        if number in (0, 2):
            files.append(sdk.files.create(file=("sales.csv", SALES), purpose="user_data").id)
        history.append({"role": "user", "content": f"Question {'abcd'[number]}."})
        link = {"conversation": {"conversation": talk}, "previous": {"previous_response_id": response and response.id}}
        question = history if way == "replayed" else history[-1:]
        response = ask(sdk, question, tools=with_files(*files), **link.get(way, {}))
        history += [item.to_dict() for item in response.output]
    assert len(server.model.requests) == sum(map(len, turns))
    check_each_extends_the_last(server.model.requests)
    assert [server.model.shown("user").count(f"/mnt/data/{file_id}-sales.csv (") for file_id in files] == [1, 1]


@pytest.mark.parametrize("name", ["weather", "run_python", "python"])
def test_a_turn_that_paused_for_the_callers_function_goes_on_from_the_same_prompt(server, sdk, name):
    def call_theirs(request):
        offered = [tool["function"]["name"] for tool in request["tools"]]
        assert len(set(offered) - {"python"}) == 2
        return Call(offered[1])

    server.model.script(SUM, call_theirs, Say("Sunny."))
    tools = [*with_files(), {"type": "function", "name": name, "parameters": {"type": "object"}}]
    paused = ask(sdk, "Go.", tools=tools)
    assert paused.output[-1].name == name
    result = {"type": "function_call_output", "call_id": paused.output[-1].call_id, "output": "Sun."}
    ask(
        sdk,
        "Thanks.",
        tools=tools,
        previous_response_id=ask(sdk, [result], tools=tools, previous_response_id=paused.id).id,
    )
    check_each_extends_the_last(server.model.requests)


def test_what_was_remembered_of_a_deleted_file_is_not_sent_again(server, sdk):
    box = sdk.containers.create(name="box").id
    file = sdk.containers.files.create(box, file=("secret.csv", b"canary,n\nx,1\n"))
    tools = [{"type": "code_interpreter", "container": box}]
    server.model.script(Run("1", text="I see a canary."), Say("Hello."))
    first = ask(sdk, "Hi.", tools=tools)
    assert "canary" in server.model.shown("user")
    sdk.containers.files.delete(file.id, container_id=box)
    ask(sdk, "Again.", tools=tools, previous_response_id=first.id)
    assert "canary" not in json.dumps(server.model.requests[-1])


def test_the_same_question_in_another_container_is_not_taken_for_ones_own(server, sdk):
    own, other = (sdk.containers.create(name="box").id for _ in range(2))
    server.http.post(f"/v1/containers/{other}/executions", json={"code": "canary = 1"}).raise_for_status()
    server.model.script(Say("Hello."))
    first, _ = (ask(sdk, "Hi.", tools=[{"type": "code_interpreter", "container": box}]) for box in (own, other))
    assert "canary" in server.model.shown("user")
    ask(sdk, "Again.", previous_response_id=first.id)
    assert "canary" not in server.model.shown("user")


@pytest.mark.slow
def test_another_process_writes_the_same_start(model, tmp_path):
    (tmp_path / "sales.csv").write_bytes(SALES)
    model.script(Run(LOAD), Say("It is 42."))
    for question in ("Sum it.", "Again."):
        with cloche.open(home=tmp_path / "home", **model.settings) as interpreter:
            container = interpreter.container("q3")
            container.upload(tmp_path / "sales.csv")
            container.ask(question)
    before, after = ([each["content"] for each in sent["messages"]] for sent in model.requests[-2:])
    assert after[: len(before)] == before
    fenced = "from cloche.guard.outputs.fence import fence; print(fence('a', 'b', max_chars=9, seed=''))"
    assert len({subprocess.check_output([sys.executable, "-c", fenced]) for _ in range(2)}) == 1


def test_the_memory_is_bounded(monkeypatch):
    kept, read = Memory(), Read((), (), {}, frozenset())
    monkeypatch.setattr(memory, "MAX_KEPT_CHARS", 2 * read.chars)
    for key in (b"a", b"b", b"a", b"c"):
        kept.keep(key, read)
    assert [kept.get(key) for key in (b"a", b"b", b"c")] == [read, None, read]


def test_cached_tokens_are_reported_and_metered(server):
    usage = {"prompt_tokens": 100, "completion_tokens": 5}
    usage["prompt_tokens_details"] = {"cached_tokens": 80, "cache_write_tokens": 15}
    server.model.script(SUM, Raw(200, {"choices": [{"message": {"content": "Done."}}], "usage": usage}))
    key = server.new_key(uuid.uuid4().hex)
    with connect(server, key) as client, server.client(key) as http:
        response = ask(client, "Go.")
        metered = http.get("/v1/usage").json()
        body = {"model": "m", "max_tokens": 99, "messages": [{"role": "user", "content": "Hi"}]}
        as_anthropic = http.post("/anthropic/v1/messages", json=body).json()["usage"]
    details = response.usage.input_tokens_details
    assert (len(calls(response)), response.usage.input_tokens) == (1, 110)
    assert (details.cached_tokens, details.cache_write_tokens) == (80, 15)
    assert (metered["input_tokens"], metered["cached_tokens"], metered["cache_write_tokens"]) == (110, 80, 15)
    cached = {"cache_read_input_tokens": 80, "cache_creation_input_tokens": 15}
    assert as_anthropic == {"input_tokens": 5, "output_tokens": 5, **cached}


def test_what_was_remembered_of_one_users_turn_is_not_sent_in_anothers(server, sdk):
    data = base64.b64encode(skills.zipped(skills.files())).decode()
    source = {"type": "base64", "media_type": "application/zip", "data": data}
    skill = {"type": "inline", "name": "layoffs", "description": "Who goes.", "source": source}
    shells = [{"type": "shell", "environment": {"type": "container_auto", "skills": each}} for each in ([skill], [])]
    ann, bob = (sdk.with_options(default_headers={"X-Cloche-User": name}) for name in ("ann", "bob"))
    server.model.script(Say("Hello."))
    bobs = ask(bob, "Good morning.", tools=shells[1:])
    ask(ann, "Good morning.", tools=shells[:1])
    ask(bob, "What can you do?", tools=shells[1:], previous_response_id=bobs.id)
    assert ["layoffs" in json.dumps(request) for request in server.model.requests] == [False, True, False]
