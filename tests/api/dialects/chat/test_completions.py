"""OpenAI's SDK, used as a chat program uses it: it shows the text, and sends only that back."""

import base64
import json
import re
import time
from types import SimpleNamespace

import openai
import pytest
from openai.types.chat import ChatCompletionChunk

from cloche.api.dialects.chat.markdown import fenced
from cloche.core.errors import Forbidden, InvalidInput
from cloche.core.settings import load_settings
from cloche.engine.home import Home
from tests.support.responses import LOAD, PNG, SALES, run, valid
from tests.support.scripted import Call, Raw, Run, Say
from tests.support.server import Server

CHART = "import matplotlib.pyplot as plt; plt.plot([1, 2]); plt.show()"
RATE = {"type": "function", "function": {"name": "rate", "parameters": {"type": "object", "properties": {}}}}


@pytest.fixture
def client(server):
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key=server.key, max_retries=0) as client:
        yield client


@pytest.fixture
def stranger(server):
    with server.client(None) as client:
        yield client


def user(content):
    return {"role": "user", "content": content}


def ask(client, *messages, **fields):
    reply = valid(client.chat.completions.create(model="cloche", messages=list(messages), **fields))
    text = reply.choices[0].message.content
    links = re.findall(r"\]\((http[^)]+)\)", text or "")
    return SimpleNamespace(whole=reply, text=text, links=links, said={"role": "assistant", "content": text})


def codes(reply):
    return [notice["code"] for notice in reply.whole.notices]


def test_an_attachment_gives_a_chart_a_file_and_variables_for_the_next_turn(client, server, stranger):
    data = "data:text/csv;base64," + base64.b64encode(SALES).decode()
    first = user(
        [{"type": "text", "text": "Sum it."}, {"type": "file", "file": {"filename": "sales.csv", "file_data": data}}]
    )
    save = "open('my [sum] (1).csv', 'w').write(f'total\\n{total}\\n'); open('b.txt', 'w').write('b')"
    server.model.script(
        Run(f"{LOAD}\n{save}\n{CHART}"), Say("The total is 42. See [the notes](sandbox:/mnt/data/b.txt).")
    )
    reply = ask(client, first)

    notes, chart, table, trace = (stranger.get(link) for link in reply.links)
    assert re.sub(r"\(http[^)]+\)", "(URL)", reply.text).split("\n\n") == [
        "The total is 42. See [the notes](URL).",
        "![figure-1-1.png](URL)",
        "- [my &#91;sum&#93; (1).csv](URL)",
        "*Grounded* · [Trace](URL)",
    ]
    assert (notes.text, table.text, chart.content[:8]) == ("b", "total\n42\n", PNG)
    assert (chart.headers["content-type"], table.headers["content-disposition"][:10]) == ("image/png", "attachment")
    assert "<td>42</td><td>Traced</td><td>Step 1</td>" in trace.text
    assert "row[&#x27;amount&#x27;]" in trace.text

    server.model.script(Run("print(total + 1)"), Say("It was 42, and is 43."))
    second = ask(client, first, reply.said, user("Add one."))
    assert second.text.startswith("It was 42, and is 43.\n\n*Grounded*")
    assert (second.whole.container_id, codes(second)) == (reply.whole.container_id, [])
    assert server.model.shown("assistant").strip() == "The total is 42. See [the notes](sandbox:/mnt/data/b.txt)."
    assert "token=" not in json.dumps(server.model.requests)


def test_a_stream_shows_the_work_and_then_the_same_text(client, server):
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": 7}}
    choice = {"index": 0, "message": {"role": "assistant", "content": "It is 5050."}, "finish_reason": "stop"}
    head = {"id": "1", "object": "chat.completion", "created": 1, "model": "m"}
    answer = Raw(200, head | {"choices": [choice], "usage": usage | {"total_tokens": 15}})
    server.model.script(Run("print(sum(range(101)))"), answer)
    options = {"stream_options": {"include_usage": True}, "reasoning_effort": "low"}

    with client.chat.completions.stream(model="cloche", messages=[user("Sum.")], **options) as stream:
        chunks = [event.chunk for event in stream if event.type == "chunk"]
        whole = stream.get_final_completion()

    assert all(ChatCompletionChunk.model_validate(chunk.to_dict(), strict=True).id == whole.id for chunk in chunks)
    work = [chunk.choices[0].delta.reasoning_content for chunk in chunks[:2]]
    assert work == ["```python\nprint(sum(range(101)))\n```\n\n", "```text\n5050\n```\n\n"]
    assert whole.choices[0].message.content.startswith("It is 5050.\n\n*Grounded* · [Trace](")
    assert (whole.choices[0].message.role, whole.choices[0].finish_reason) == ("assistant", "stop")
    assert (whole.usage.prompt_tokens, whole.usage.prompt_tokens_details.cached_tokens) == (20, 7)
    assert server.model.requests[0]["reasoning_effort"] == "low"


def test_a_link_opens_one_file_and_ends_with_it(client, server, stranger):
    server.model.script(Run("for n in 'abc': open(f'{n}.txt', 'w').write(n)"), Say("Done."))
    reply = ask(client, user("Write."))
    a, b, c, trace = reply.links
    (a_path, a_token), (b_path, _) = a.split("?"), b.split("?")
    container = reply.whole.container_id

    forged = [f"{b_path}?{a_token}", a_path, a.replace("a.txt", "b.txt"), a.replace("/files/", "/charts/")]
    forged += [a.replace("=default.", "=other."), re.sub(r"\.(\d+)\.", r".9\1.", a_token).join([f"{a_path}?", ""])]
    assert [stranger.get(link).status_code for link in forged] == [403] * 6
    assert stranger.get("/v1/containers", headers={"authorization": f"Bearer {a_token[6:]}"}).status_code == 401

    server.http.delete(f"/v1/containers/{container}/files/{a_path.split('/')[-2]}").raise_for_status()
    server.run(container, "import os; os.remove('b.txt'); open('c.txt', 'w').write('changed')")
    assert [stranger.get(link).status_code for link in (a, b)] == [404, 404]
    assert stranger.get(c).text == "c"

    server.http.delete(f"/v1/responses/{reply.whole.id}").raise_for_status()
    assert [stranger.get(link).status_code for link in (c, trace)] == [404, 404]


def test_a_token_holds_in_any_process_of_its_home_until_it_expires(tmp_path):
    settings = load_settings(environ={}, home=tmp_path / "one", link_lifetime_s=60)
    with Home(settings) as home:
        token = home.links.token("a.b", "/links/x", now=1000)
    with Home(settings) as home, Home(load_settings(environ={}, home=tmp_path / "other")) as other:
        assert home.links.tenant_of(token, "/links/x", now=1059) == "a.b"
        with pytest.raises(Forbidden, match="expired"):
            home.links.tenant_of(token, "/links/x", now=1061)
        with pytest.raises(Forbidden, match="not valid"):
            other.links.tenant_of(token, "/links/x", now=1000)
    with pytest.raises(InvalidInput, match="https://"):
        load_settings(environ={}, home=tmp_path, public_url="cloche.example.com")


@pytest.mark.slow
def test_links_start_with_the_public_url_and_a_lost_variable_is_named_in_the_text(tmp_path):
    with Server(tmp_path, public_url="https://example.com/c/", link_lifetime_s=0.001) as server:
        client = openai.OpenAI(base_url=f"{server.url}/v1", api_key=server.key, max_retries=0)
        first = user(run("rows = (n for n in 'ab'); print(len('ab'))"))
        reply = ask(client, first)
        made_at = time.time()
        server.stop()
        server.start()
        client = client.with_options(base_url=f"{server.url}/v1")

        assert re.search(r"\n> .*rows.*\n", ask(client, first, reply.said, user(run("print(len('abc'))"))).text)
        time.sleep(max(made_at + 1.1 - time.time(), 0))
        assert "expired" in server.http.get(reply.links[0].removeprefix("https://example.com/c")).text


def test_a_header_or_a_link_leads_only_its_own_user_to_a_container(client, server):
    def as_(name, *messages, **headers):
        return ask(client, *messages, extra_headers={"X-Cloche-User": name, **headers})

    first, peek = user(run("word = 'zebra'")), user(run("print(globals().get('word'))"))
    reply = as_("ann", first, **{"X-Cloche-Container": "chat-1"})

    assert "zebra" in as_("ann", peek, **{"X-Cloche-Container": "chat-1"}).text
    assert "zebra" in as_("ann", reply.said, peek).text
    assert "is None" in as_("ann", reply.said, peek, **{"X-Cloche-Container": "chat-2"}).text
    assert "is None" in as_("bob", peek, **{"X-Cloche-Container": "chat-1"}).text
    copied = as_("bob", first, reply.said, peek)
    assert "is None" in copied.text
    assert codes(copied) == ["history_without_container"]
    assert "\n> " in copied.text


def test_a_history_goes_on_when_it_was_edited_unstored_or_lost_its_container(client, server):
    server.model.script(Say("Hello."))
    opening = [user("Hi."), ask(client, user("Hi.")).said, user(run("n = len('four')"))]
    server.model.script()
    reply, peek = ask(client, *opening), user(run("print(globals().get('n'))"))
    assert codes(reply) == []

    edited = reply.said | {"content": reply.text.replace("ready", "set")}
    assert ask(client, *opening, edited, peek).text.startswith("The result is 4")
    assert "The result is set" in server.model.shown("assistant")
    assert "token=" not in server.model.shown("assistant")

    server.http.delete(f"/v1/containers/{reply.whole.container_id}").raise_for_status()
    assert codes(ask(client, *opening, reply.said, peek)) == ["container_replaced"]

    unstored = ask(client, opening[-1], store=False)
    assert ask(client, opening[-1], unstored.said, peek, store=False).text.startswith("The result is 4")
    assert "four" not in server.http.get(unstored.links[0]).raise_for_status().text


@pytest.mark.parametrize("streams", [False, True])
def test_the_callers_functions_pause_an_answer_that_then_goes_on_in_its_container(client, server, streams):
    server.model.script(Run("n = len('four'); open('n.txt', 'w').write('n')"), [Call("rate"), Call("rate", {"a": 1})])
    request = {"model": "cloche", "messages": [user("Convert.")], "tools": [RATE]}
    if streams:
        strict = {"type": "function", "function": RATE["function"] | {"strict": True}}
        with client.chat.completions.stream(**request | {"tools": [strict]}) as stream:
            choice = stream.get_final_completion().choices[0]
    else:
        choice = valid(client.chat.completions.create(**request)).choices[0]
    calls = [
        {"id": call.id, "type": "function", "function": call.function.model_dump(include={"name", "arguments"})}
        for call in choice.message.tool_calls
    ]
    assert (choice.finish_reason, choice.message.content) == ("tool_calls", None)
    assert [call["function"]["arguments"] for call in calls] == ["{}", '{"a": 1}']
    assert all(len(call["id"]) <= 40 for call in calls)

    results = [{"role": "tool", "tool_call_id": call["id"], "content": "3"} for call in calls]
    server.model.script(Run("print(n * 3)"), Say("It is 12."))
    reply = ask(client, user("Convert."), {"role": "assistant", "tool_calls": calls}, *results, tools=[RATE])
    assert re.match(r"It is 12\.\n\n- \[n\.txt\]\(.*\)\n\n\*Grounded\*", reply.text)


def test_a_notice_is_shown_even_when_the_reply_is_a_call(client, server):
    history = [user("Hi."), {"role": "assistant", "content": "Hello."}, user("Convert.")]
    server.model.script(Run("open('n.txt', 'w').write('n')"), Call("rate"), Say("Done."))
    paused = ask(client, *history, tools=[RATE]).whole.choices[0].message
    result = {"role": "tool", "tool_call_id": paused.tool_calls[0].id, "content": "3"}

    assert paused.content.startswith("> The history")
    assert ask(client, *history, paused.to_dict(), result, tools=[RATE]).text.startswith("Done.\n\n- [n.txt](")


def test_code_can_call_the_callers_function(client, server):
    tools = [{"type": "function", "function": RATE["function"] | {"allowed_callers": ["programmatic"]}}]
    server.model.script(Run("print(int(await rate()) * 7)"), Say("It is 21."))
    paused = ask(client, user("Convert."), tools=tools).whole.choices[0].message
    result = {"role": "tool", "tool_call_id": paused.tool_calls[0].id, "content": "3"}

    assert ask(client, user("Convert."), paused.to_dict(), result, tools=tools).text.startswith(
        "It is 21.\n\n*Grounded"
    )


def test_a_schema_gives_json_alone_and_settings_that_do_not_apply_are_named(client, server):
    server.model.script(Say('{"title": "Sales"}'))
    schema = {"type": "json_schema", "json_schema": {"name": "t", "schema": {"type": "object", "required": ["title"]}}}
    more = {"tools": [RATE], "tool_choice": "none", "seed": 1, "extra_body": {"top_k": 4, "min_p": 0}}
    reply = ask(client, {"role": "developer", "content": "Be brief."}, user("Name it."), response_format=schema, **more)

    assert (reply.text, reply.whole.container_id) == ('{"title": "Sales"}', None)
    assert [notice["message"] for notice in reply.whole.notices] == ["Accepted, but not applied: seed, top_k."]
    assert [tool["function"]["name"] for tool in server.model.requests[0]["tools"]] == ["run_python"]


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"n": 2}, "n"),
        ({"logprobs": True}, "logprobs"),
        ({"messages": []}, "messages"),
        ({"messages": [{"role": "robot"}]}, "messages[0].role"),
        (
            {"messages": [user([{"type": "image_url", "image_url": {"url": "http://127.0.0.1/a.png"}}])]},
            "messages[0].content[0].image_url",
        ),
        ({"messages": [user([{"type": "file", "file": {}}])]}, "messages[0].content[0].file"),
        ({"tools": [{"type": "custom"}]}, "tools[0].type"),
        ({"tool_choice": {"type": "function", "function": {"name": "absent"}}}, "tool_choice"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(server, fields, param):
    refusal = server.http.post("/v1/chat/completions", json={"messages": [user("Hi.")], "stream": True} | fields)

    assert (refusal.status_code, refusal.json()["error"]["param"]) == (400, param)


def test_a_failure_is_an_error_only_until_code_has_run(client, server):
    refusal = Raw(400, {"error": {"message": "No."}})
    server.model.script(refusal)
    with pytest.raises(openai.APIStatusError):
        client.chat.completions.create(model="cloche", messages=[user("Hi.")], stream=True)

    server.model.script(Run("n = 1"), refusal)
    assert re.match(r"The answer was not finished\..*\n\n\*Failed\* · ", ask(client, user("Hi.")).text)


def test_what_a_sandbox_wrote_stays_text(client, server, stranger):
    server.model.script(Run("print('<script>x</script>')"), Say("So:\n```python\nprint(", cut_short=True))
    reply = ask(client, user("<b>Go.</b>"))
    page = stranger.get(reply.links[0])

    assert reply.whole.choices[0].finish_reason == "length"
    assert "print(\n```\n\n*" in reply.text
    assert "<script>" not in page.text
    assert "<b>" not in page.text
    assert "sandbox" in page.headers["content-security-policy"]
    assert fenced("```\r![a](http://x/y)", "text") == "````text\n```\n![a](http://x/y)\n````\n\n"
