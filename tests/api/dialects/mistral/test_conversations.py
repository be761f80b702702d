"""Mistral's SDK against a real server. It checks each reply's status, content type and fields itself."""

import asyncio
import base64
import json

import pytest
from mistralai.client import Mistral, errors

from tests.api import scenario
from tests.support.scripted import Call, Raw, Run, Say

CODE = {"type": "code_interpreter"}
RATE = {"type": "function", "function": {"name": "rate", "parameters": {"type": "object"}}}
REFUSED = Raw(400, {"error": {"message": "no more"}})


def connect(server, key=None):
    return Mistral(server_url=f"{server.url}/mistral", api_key=key or server.key)


@pytest.fixture
def client(server):
    with connect(server) as connected:
        yield connected


@pytest.fixture
def alone(server, request):
    """A client whose tenant has nothing yet."""
    with connect(server, server.new_key(request.node.name[5:40].replace("_", "-").strip("-"))) as connected:
        yield connected


def start(client, inputs, **fields):
    return client.beta.conversations.start(inputs=inputs, **{"model": "mistral", "tools": [CODE]} | fields)


def append(client, reply, inputs, **fields):
    return client.beta.conversations.append(conversation_id=reply.conversation_id, inputs=inputs, **fields)


def heard(stream):
    with stream:
        events = [event.data for event in stream]
    assert "UNKNOWN" not in [event.type for event in events]
    return events


def python(code):
    return f"```python\n{code}\n```"


def user(*chunks):
    return [{"role": "user", "content": list(chunks)}]


def printed(reply):
    return "".join(entry.info["code_output"] for entry in reply.outputs if entry.type == "tool.execution")


def upload(client, name, content):
    return client.files.upload(file={"file_name": name, "content": content}, purpose="code_interpreter")


class Chat:
    shows_images, refusal = False, errors.SDKError

    def __init__(self, client):
        self.client, self.uploads, self.reply = client, [], None
        self.agent = client.beta.agents.create(model="mistral", name="analyst", tools=[CODE])

    def upload(self, name, content):
        file = upload(self.client, name, content)
        self.uploads.append({"type": "tool_file", "tool": "code_interpreter", "file_id": file.id})

    def run(self, code):
        inputs, self.uploads = user({"type": "text", "text": python(code)}, *self.uploads), []
        if self.reply:
            self.reply = append(self.client, self.reply, inputs)
        else:
            self.reply = self.client.beta.conversations.start(agent_id=self.agent.id, inputs=inputs)
        return scenario.Ran(printed(self.reply))

    def stream(self, code):
        stream = self.client.beta.conversations.append_stream(
            conversation_id=self.reply.conversation_id, inputs=python(code)
        )
        return [event.info["code_output"] for event in heard(stream) if event.type == "tool.execution.done"]

    def download(self, name):
        _, file = self.reply.outputs[-1].content
        assert (file.file_name, file.file_type) == (name, "png")
        assert self.client.files.retrieve(file_id=file.file_id).mimetype == "image/png"
        return self.client.files.download(file_id=file.file_id).read()


def test_the_shared_scenario(server, client):
    scenario.play(Chat(client), server.http)


def test_the_history_has_the_replys_entries_and_each_id_gives_its_grounding(server, client):
    reply = start(client, python("print(6 * 7)"))
    run, message = reply.outputs
    assert (json.loads(run.arguments), run.info["code_output"]) == ({"code": run.info["code"]}, "42\n")
    assert (message.content, reply.usage.total_tokens) == ("The result is 42", 30)
    for known in (run.id, message.id, reply.conversation_id):
        assert server.http.get(f"/v1/groundings/{known}").json()["mode"] == "grounded_on_artifacts"
    with server.client(server.new_key("mistral-other")) as other:
        assert {other.get(f"/v1/groundings/{each}").status_code for each in (run.id, reply.conversation_id)} == {404}

    asked, *kept = client.beta.conversations.get_history(conversation_id=reply.conversation_id).entries
    assert (asked.type, [entry.id for entry in kept], kept[0].info) == ("message.input", [run.id, message.id], run.info)
    messages = client.beta.conversations.get_messages(conversation_id=reply.conversation_id).messages
    assert [entry.id for entry in messages] == [asked.id, message.id]


def test_the_stream_has_each_entry_in_order(client):
    code = "open('out.csv', 'w').write('a')\nprint(6 * 7)"
    events = heard(client.beta.conversations.start_stream(model="mistral", tools=[CODE], inputs=python(code)))
    assert [(event.type, getattr(event, "output_index", None)) for event in events] == [
        ("conversation.response.started", None),
        *((f"tool.execution.{step}", 0) for step in ("started", "delta", "done")),
        *[("message.output.delta", 1)] * 2,
        ("conversation.response.done", None),
    ]
    assert json.loads(events[1].arguments + events[2].arguments) == {"code": f"{code}\n"}
    assert (events[4].content, events[5].content.file_name) == ("The result is 42", "out.csv")


def test_the_callers_functions_work_beside_code(server, client):
    server.model.script(Run("base = 200"), Call("rate", {"of": "EUR"}), Run("print(base * 3)"), Say("It is 600."))
    first = start(client, "Convert it.", tools=[CODE, RATE])
    call = first.outputs[-1]
    assert (call.type, call.name, json.loads(call.arguments)) == ("function.call", "rate", {"of": "EUR"})
    assert server.http.get(f"/v1/groundings/{call.id}").json()["interpreter_ran"]
    with pytest.raises(errors.SDKError, match=call.tool_call_id):
        append(client, first, "And?")
    second = append(client, first, [{"tool_call_id": call.tool_call_id, "result": "three"}])
    assert (second.outputs[-1].content, "three" in server.model.shown("tool")) == ("It is 600.", True)


@pytest.mark.slow
def test_the_sdks_own_runner_makes_the_calls_from_a_stream(server, client):
    from mistralai.extra.run.context import RunContext

    def rate(of: str) -> str:
        """The rate of a currency.

        Args:
            of: Its code.
        """
        return f"rate of {of}"

    async def run():
        async with RunContext(model="mistral") as context:
            context.register_func(rate)
            stream = await client.beta.conversations.run_stream_async(run_ctx=context, inputs="Go.", tools=[CODE])
            return [event async for event in stream][-1]

    server.model.script(Run("print(6 * 7)"), Call("rate", {"of": "EUR"}), Say("It is 42."))
    assert asyncio.run(run()).output_as_text == "It is 42."
    assert "rate of EUR" in server.model.shown("tool")


def test_a_restart_goes_its_own_way_from_an_entry(server, client):
    first = start(client, python("kept = [1]"))
    append(client, first, python("print('an aside')"))
    copy = client.beta.conversations.restart(
        conversation_id=first.conversation_id,
        from_entry_id=first.outputs[-1].id,
        inputs=python("kept.append(2)\nprint(kept)"),
    )
    assert (printed(copy), "aside" in server.model.shown("user")) == ("[1, 2]\n", False)
    assert printed(append(client, first, python("print(kept)"))) == "[1]\n"


def test_without_store_only_the_grounding_is_kept(server, client):
    unkept = start(client, python("kept = 20"), store=False)
    assert server.http.get(f"/v1/groundings/{unkept.outputs[-1].id}").json()["interpreter_ran"]
    with pytest.raises(errors.SDKError, match="404"):
        append(client, unkept, "Hello")
    replayed = start(client, [*unkept.outputs, {"role": "user", "content": python("print(kept)")}])
    assert printed(replayed) == "20\n"
    assert printed(append(client, replayed, python("print(kept + 1)"), store=False)) == "21\n"
    assert len(client.beta.conversations.get_history(conversation_id=replayed.conversation_id).entries) == 5


def test_a_document_is_a_data_url_or_the_url_of_an_upload(client):
    ours = client.files.get_signed_url(file_id=upload(client, "a.csv", b"a\n1\n").id).url
    inline = "data:text/csv;base64," + base64.b64encode(b"b\n2\n").decode()
    look = python("import os\nprint(sorted(name.split('-')[-1] for name in os.listdir()))")
    documents = [{"type": "document_url", "document_url": url} for url in (ours, inline)]
    assert printed(start(client, user({"type": "text", "text": look}, *documents))) == "['a.csv', 'document.csv']\n"


def test_without_the_tool_it_is_plain_chat_with_its_own_arguments(server, client):
    arguments = {"temperature": 0.5, "top_p": 0.25}
    reply = start(client, "Hi", tools=[], instructions="Be brief.", completion_args=arguments, name="chat")
    append(client, reply, "Again", completion_args={"temperature": 0})
    assert [(sent["temperature"], sent["top_p"]) for sent in server.model.requests] == [(0.5, 0.25), (0, 0.25)]
    assert (reply.outputs[0].content, server.model.shown("system")) == ("Hello.", "Be brief.")
    shown = client.beta.conversations.get(conversation_id=reply.conversation_id)
    assert (shown.model, shown.name, shown.completion_args.top_p) == ("mistral", "chat", 0.25)


def test_an_agent_has_versions_and_aliases_and_its_conversations_outlive_it(server, alone):
    agents, conversations = alone.beta.agents, alone.beta.conversations
    agent = agents.create(model="mistral", name="analyst", instructions="Be old.", tools=[RATE])
    newer = agents.update(agent_id=agent.id, instructions="Be new.")
    assert (agent.version, newer.version, newer.versions, newer.tools) == (0, 1, [0, 1], agent.tools)
    agents.create_version_alias(agent_id=agent.id, alias="stable", version=0)
    assert [alias.version for alias in agents.list_version_aliases(agent_id=agent.id)] == [0]

    pinned = conversations.start(agent_id=agent.id, agent_version="stable", inputs="Hi")
    conversations.start(agent_id=agent.id, inputs="Hi")
    assert [server.model.shown("system", turn) for turn in (0, 1)] == ["Be old.", "Be new."]
    assert conversations.get(conversation_id=pinned.conversation_id).agent_id == pinned.outputs[0].agent_id == agent.id

    agents.update_version(agent_id=agent.id, version=0)
    assert agents.get(agent_id=agent.id).instructions == "Be old."
    assert [each.version for each in agents.list_versions(agent_id=agent.id)] == [0, 1]
    agents.delete_version_alias(agent_id=agent.id, alias="stable")
    with pytest.raises(errors.SDKError, match="no version 'stable'"):
        agents.get(agent_id=agent.id, agent_version="stable")
    agents.delete(agent_id=agent.id)
    append(alone, pinned, "Again")
    assert server.model.shown("system") == "Be old."


def test_listings_are_paged_and_filtered(alone):
    for name in "abc":
        alone.beta.agents.create(model="mistral", name=name, metadata={"team": name == "b"})
        upload(alone, f"{name}.csv", b"a\n1\n")
        last = start(alone, "Hi", name=name, tools=[])
    first = alone.beta.agents.list_pages(page_size=2)
    assert [[agent.name for agent in page.result.data] for page in (first, first.next())] == [["c", "b"], ["a"]]
    assert [agent.name for agent in alone.beta.agents.list_pages(metadata={"team": True}).result.data] == ["b"]
    files = alone.files.list(page=1, page_size=2)
    assert ([file.filename for file in files.data], files.total) == (["a.csv"], 3)
    assert alone.files.delete(file_id=files.data[0].id).deleted
    alone.beta.conversations.delete(conversation_id=last.conversation_id)
    assert [each.name for each in alone.beta.conversations.list()] == ["b", "a"]


def test_a_failure_is_an_error_until_code_has_run_and_then_is_in_the_reply(server, alone):
    server.model.script(REFUSED)
    with pytest.raises(errors.SDKError, match="502"):
        start(alone, "Hello")
    assert alone.beta.conversations.list() == []
    server.model.script(Run("print(1)"), REFUSED)
    reply = start(alone, "Hello")
    assert (printed(reply), "was not finished" in reply.outputs[-1].content) == ("1\n", True)
    last = heard(alone.beta.conversations.append_stream(conversation_id=reply.conversation_id, inputs="Again"))[-1]
    assert (last.type, last.code) == ("conversation.response.error", 502)


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"tools": [{"type": "web_search"}]}, "web_search"),
        ({"tools": [CODE | {"tool_configuration": {"requires_confirmation": ["a"]}}]}, "confirmation"),
        ({"completion_args": {"stop": "END"}}, "Stop sequences"),
        ({"guardrails": [{"block_on_error": True}]}, "guardrails"),
        ({"agent_id": "ag_1"}, "not both"),
        ({"inputs": user({"type": "image_url", "image_url": "ftp://a/a.png"})}, "fetches no URLs"),
        ({"inputs": user({"type": "document_url", "document_url": "ftp://a/a.csv"})}, "fetches no URLs"),
        ({"inputs": []}, "nothing to answer"),
    ],
)
def test_what_is_lacking_or_wrong_is_named(client, fields, named):
    with pytest.raises(errors.SDKError, match=named) as refused:
        start(client, **{"inputs": "Hello"} | fields)
    assert refused.value.status_code == 400


def test_a_bad_value_a_bad_agent_and_a_wrong_key_raise_their_own_errors(server, client):
    with pytest.raises(errors.HTTPValidationError) as refused:
        start(client, "Hello", completion_args={"temperature": 9})
    assert refused.value.data.detail[0].loc == ["body", "completion_args", "temperature"]
    with pytest.raises(errors.SDKError, match="Handoffs"):
        client.beta.agents.create(model="mistral", name="a", handoffs=["ag_1"])
    with connect(server, "wrong") as stranger, pytest.raises(errors.SDKError, match="401"):
        start(stranger, "Hello")


def test_a_null_leaves_an_agents_name_and_model_and_removes_the_rest(client):
    agent = client.beta.agents.create(model="m", name="kept", instructions="Be brief.")
    changed = client.beta.agents.update(agent_id=agent.id, model=None, name=None, instructions=None)
    assert (changed.model, changed.name, bool(changed.instructions)) == ("m", "kept", False)


def test_a_history_comes_whole_or_by_pages(server, client):
    said = [{"role": "user", "content": f"word {number}"} for number in range(120)]
    chat = start(client, said, tools=[]).conversation_id
    whole = [entry.id for entry in client.beta.conversations.get_history(conversation_id=chat).entries]
    assert len(whole) == 121
    for route, field in (("history", "entries"), ("messages", "messages")):
        path = f"/mistral/v1/conversations/{chat}/{route}"
        pages = [server.http.get(path, params={"page": page, "page_size": 50}).json() for page in range(4)]
        assert [entry["id"] for page in pages for entry in page[field]] == whole
        assert [page["has_more"] for page in pages] == [True, True, False, False]
        assert server.http.get(path, params={"page_size": 0}).status_code == 422
