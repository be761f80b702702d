"""Conversations through OpenAI's SDK."""

import uuid

import openai
import pytest
from openai.types.conversations import ConversationItemList

from tests.support.responses import AUTO, OUTPUTS, ask, connect, run, valid
from tests.support.scripted import Call, Run, Say


def test_conversation_is_made_changed_listed_and_deleted(server, sdk):
    key = server.new_key(uuid.uuid4().hex)
    with connect(server, key) as client, server.client(key) as http:
        made = valid(client.conversations.create(items=[{"role": "user", "content": "Sales\nby month"}]))
        assert valid(client.conversations.update(made.id, metadata={"a": "b"})).metadata == {"a": "b"}
        assert [(each["id"], each["title"]) for each in http.get("/v1/conversations").json()["data"]] == [
            (made.id, "Sales by month")
        ]
        for reach in (sdk.conversations.retrieve, sdk.conversations.delete, sdk.conversations.items.list):
            with pytest.raises(openai.NotFoundError):
                reach(made.id)
        assert valid(client.conversations.delete(made.id)).deleted
        with pytest.raises(openai.NotFoundError):
            client.conversations.retrieve(made.id)


def test_items_are_paged_in_both_orders(server, sdk):
    conversation = sdk.conversations.create()
    server.model.script(Run("print(sum(range(9)))"), Call("shell", {"command": "true"}), Say("It is 36."))
    tools = [*AUTO, {"type": "shell", "environment": {"type": "container_auto"}}]
    response = ask(sdk, "Go", tools=tools, conversation=conversation.id)
    whole = valid(
        sdk.conversations.items.list(conversation.id, order="asc", include=OUTPUTS), ConversationItemList
    ).data
    assert [item.id for item in whole[1:]] == [item.id for item in response.output]
    assert (whole[1].outputs[0].logs, whole[-1].response_id) == ("36\n", response.id)
    assert [item.id for item in sdk.conversations.items.list(conversation.id, limit=2)] == [i.id for i in whole[::-1]]
    assert sdk.conversations.items.retrieve(whole[3].id, conversation_id=conversation.id).type == "shell_call_output"


def test_model_sees_added_items_and_not_deleted_ones(server, sdk):
    conversation = sdk.conversations.create()
    items = [{"id": "same", "role": "user", "content": word} for word in ("alpha", "beta")]
    added = valid(sdk.conversations.items.create(conversation.id, items=items))
    valid(sdk.conversations.items.delete(added.data[0].id, conversation_id=conversation.id))
    ask(sdk, "gamma", conversation=conversation.id)
    assert server.model.shown("user").split() == ["beta", "gamma"]


def test_fork_goes_its_own_way(server, sdk):
    original = sdk.conversations.create().id
    ask(sdk, run("kept = [1, 2, 3]; print(len(kept))"), conversation=original)
    copy = server.http.post(f"/v1/conversations/{original}/fork").raise_for_status().json()["id"]
    assert ask(sdk, run("kept.pop(); print(len(kept))"), conversation=copy).output_text == "The result is 2"
    assert ask(sdk, run("print(len(kept))"), conversation=original).output_text == "The result is 3"
    assert len(list(sdk.conversations.items.list(copy))) == 6


@pytest.mark.parametrize("order", ["asc", "desc"])
@pytest.mark.parametrize("spared", [0, 3])
def test_items_can_be_deleted_while_paging(sdk, order, spared):
    said = [{"role": "user", "content": f"word {number}"} for number in range(4)]
    shell = {"type": "shell_call", "call_id": f"exec_{uuid.uuid4().hex}", "action": {"commands": ["true"]}}
    chat = sdk.conversations.create(items=[*said, shell, *said]).id
    before = [item.id for item in sdk.conversations.items.list(chat, order=order)]
    seen = []
    for item in sdk.conversations.items.list(chat, order=order, limit=2):
        seen.append(item.id)
        if len(seen) > spared:
            sdk.conversations.items.delete(item.id, conversation_id=chat)
    assert seen == before
    assert [item.id for item in sdk.conversations.items.list(chat, order=order)] == before[:spared]
    with pytest.raises(openai.NotFoundError):
        sdk.conversations.items.delete(before[-1], conversation_id=chat)
    with pytest.raises(openai.NotFoundError):
        ask(sdk, [{"type": "item_reference", "id": before[-1]}])
    with pytest.raises(openai.BadRequestError):
        sdk.conversations.items.list(chat, after="msg_never")
