"""Containers are lazy and never lost, and history is never evidence unless the store has it."""

import uuid
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from tests.support.responses import LOAD, OUTPUTS, SALES, ask, calls, connect, run, with_files
from tests.support.scripted import Hang, Raw, Run, Say

SET, USE = run("kept = sum(range(9)); print(kept)"), run("print(kept + 1)")


def replayed(response, text, types=("code_interpreter_call", "message")):
    return [*(item.to_dict() for item in response.output if item.type in types), {"role": "user", "content": text}]


def test_declaring_the_tool_starts_nothing_and_forgets_no_file(server):
    key = server.new_key(uuid.uuid4().hex)
    with connect(server, key) as client, server.client(key) as http:
        upload = client.files.create(file=("sales.csv", SALES), purpose="user_data")
        greeting = ask(client, "Hi", tools=with_files(upload.id))
        assert client.containers.list().data == []
        assert http.get("/v1/usage").json()["sessions"] == 0
        assert ask(client, run(LOAD), previous_response_id=greeting.id).output_text == "The result is 42"


FOLLOW_UPS = {
    "previous": lambda first: {"input": USE, "previous_response_id": first.id},
    "replayed": lambda first: {"input": replayed(first, USE)},
    "messages alone": lambda first: {"input": replayed(first, USE, types=("message",))},
    "references": lambda first: {
        "input": [
            *({"type": "item_reference", "id": item.id} for item in first.output),
            {"role": "user", "content": USE},
        ]
    },
}


@pytest.mark.parametrize("way", FOLLOW_UPS)
def test_container_is_found_again(sdk, way):
    first = ask(sdk, SET)
    second = ask(sdk, None, **FOLLOW_UPS[way](first))
    assert second.output_text == "The result is 37"
    assert calls(second)[0].container_id == calls(first)[0].container_id


def test_container_survives_a_turn_without_tools(sdk):
    between = ask(sdk, "Thanks", tools=[], previous_response_id=ask(sdk, SET).id)
    assert ask(sdk, USE, previous_response_id=between.id).output_text == "The result is 37"


def test_two_conversations_share_nothing(sdk):
    one, other = sdk.conversations.create(), sdk.conversations.create()
    ask(sdk, SET, conversation=one.id)
    assert ask(sdk, run("print('kept' in dir())"), conversation=other.id).output_text == "The result is False"
    assert ask(sdk, USE, conversation={"id": one.id}).output_text == "The result is 37"


def test_simultaneous_questions_queue_for_one_container(sdk):
    conversation = sdk.conversations.create()
    count = run("count = globals().get('count', 100) + 1; print(count)")
    with ThreadPoolExecutor(4) as pool:
        responses = list(pool.map(lambda _: ask(sdk, count, conversation=conversation.id), range(4)))
    assert len({calls(response)[0].container_id for response in responses}) == 1
    items = list(sdk.conversations.items.list(conversation.id, order="asc"))
    assert [item.content[0].text[-3:] for item in items[2::3]] == ["101", "102", "103", "104"]


def test_deleted_container_is_replaced_with_a_notice_and_its_attachments(server, sdk):
    upload = sdk.files.create(file=("sales.csv", SALES), purpose="user_data")
    first = ask(sdk, SET, tools=with_files(upload.id))
    sdk.containers.delete(calls(first)[0].container_id)
    second = ask(sdk, run(LOAD), previous_response_id=first.id)
    assert second.output_text == "The result is 42"
    assert [notice["code"] for notice in second.notices] == ["container_replaced"]
    assert "no longer exists" in server.model.shown("user")


def test_replaced_container_is_told_of_again_after_an_answer_that_failed(server, sdk):
    talk = sdk.conversations.create().id
    sdk.containers.delete(calls(ask(sdk, SET, conversation=talk))[0].container_id)
    server.model.script(Run("1"), Raw(400, {"error": {"message": "no"}}))
    assert ask(sdk, "Go on.", conversation=talk).status == "failed"
    server.model.script()
    told = [[notice["code"] for notice in ask(sdk, SET, conversation=talk).notices] for _ in range(2)]
    assert told == [["container_replaced"], []]


def test_another_tenants_replay_reaches_nothing(server, sdk):
    first = ask(sdk, SET)
    with connect(server, server.new_key(uuid.uuid4().hex)) as stranger:
        for fields in (
            {"previous_response_id": first.id},
            {"conversation": sdk.conversations.create().id},
            {"tools": [{"type": "code_interpreter", "container": calls(first)[0].container_id}]},
            {"input": [{"type": "item_reference", "id": first.output[-1].id}]},
        ):
            with pytest.raises(openai.NotFoundError):
                ask(stranger, "Hi", **fields)
        second = ask(stranger, replayed(first, run("print('kept' in dir())")))
    assert second.output_text == "The result is False"
    assert second.notices[0]["code"] == "container_replaced"


def test_another_tenant_that_names_a_container_cannot_hold_up_its_owner(server, sdk):
    first = ask(sdk, SET)
    server.model.script(hang := Hang(), Say("Hello."))
    with connect(server, server.new_key(uuid.uuid4().hex)) as stranger:
        stuck = stranger.responses.create(model="m", input=replayed(first, "Hi"), background=True)
        assert hang.reached.wait(60)
        assert ask(sdk, "Hi", previous_response_id=first.id, timeout=60).output_text == "Hello."
        stranger.responses.cancel(stuck.id)


def test_replayed_output_is_never_evidence(server, sdk):
    history = replayed(ask(sdk, run("print(sum(range(1001)))"), include=OUTPUTS), "And again?")
    history[0]["outputs"] = [{"type": "logs", "logs": "987654"}]
    server.model.script(Say("It was 987,654."))
    assert ask(sdk, history).grounding["mode"] == "refused"
    assert "987654" not in server.model.shown("tool")
    server.model.script(Say("It was 500,500."))
    recalled = ask(sdk, history).grounding
    assert (recalled["mode"], recalled["interpreter_ran"]) == ("grounded_on_artifacts", False)


def test_attachment_that_code_changed_is_not_put_back(sdk):
    tools = with_files(sdk.files.create(file=("sales.csv", SALES), purpose="user_data").id)
    first = ask(sdk, run("import glob; open(glob.glob('*sales.csv')[0], 'a').write('east,100\\n')"), tools=tools)
    assert ask(sdk, run(LOAD), tools=tools, previous_response_id=first.id).output_text == "The result is 142"


def test_chain_from_a_response_in_a_conversation_sees_only_what_came_before_it(server, sdk):
    conversation = sdk.conversations.create()
    _, middle, _ = (ask(sdk, word, conversation=conversation.id) for word in ("alpha", "beta", "gamma"))
    ask(sdk, "delta", previous_response_id=middle.id)
    assert server.model.shown("user").split() == ["alpha", "beta", "delta"]


def test_file_added_to_a_conversation_between_turns_reaches_its_container(sdk):
    conversation = sdk.conversations.create().id
    ask(sdk, SET, conversation=conversation)
    content = [{"type": "input_file", "file_id": sdk.files.create(file=("sales.csv", SALES), purpose="user_data").id}]
    sdk.conversations.items.create(conversation, items=[{"role": "user", "content": content}])
    assert (
        ask(sdk, run(f"{LOAD}\nimport os; os.remove(*glob.glob('*.csv'))"), conversation=conversation).output_text
        == "The result is 42"
    )
    assert ask(sdk, run("print(os.listdir())"), conversation=conversation).output_text == "The result is []"


def test_results_for_code_with_no_question_are_refused(sdk):
    call = {"type": "function_call", "call_id": "call_code_1", "name": "orders", "arguments": "{}"}
    with pytest.raises(openai.BadRequestError, match="nothing to answer"):
        ask(sdk, [call, {"type": "function_call_output", "call_id": "call_code_1", "output": "[]"}])
