"""A history that comes back as text leads to no container. Every dialect says so, and takes the same way out."""

import uuid

import pytest

from tests.support.responses import AUTO, ask, run
from tests.support.scripted import Call, Say

TOLD_THE_MODEL = "earlier turns are not here"


def _gemini(messages):
    roles = {"user": "user", "assistant": "model"}
    contents = [{"role": roles[each["role"]], "parts": [{"text": each["content"]}]} for each in messages]
    return {"contents": contents, "tools": [{"codeExecution": {}}]}


BODIES = {
    "/v1/responses": lambda messages: {"input": messages, "tools": AUTO},
    "/anthropic/v1/messages": lambda messages: {
        "model": "m",
        "max_tokens": 999,
        "messages": messages,
        "tools": [{"type": "code_execution_20250825", "name": "code_execution"}],
    },
    "/gemini/v1/models/m:generateContent": _gemini,
    "/mistral/v1/conversations": lambda messages: {
        "model": "m",
        "inputs": messages,
        "tools": [{"type": "code_interpreter"}],
    },
}


@pytest.mark.parametrize("path", BODIES)
def test_caller_and_model_are_told_and_the_header_is_the_way_out(server, path):
    def notices_of(texts, headers=None):
        messages = [{"role": ("user", "assistant")[index % 2], "content": text} for index, text in enumerate(texts)]
        return server.http.post(path, json=BODIES[path](messages), headers=headers).raise_for_status().json()["notices"]

    header = {"X-Cloche-Container": uuid.uuid4().hex}
    history = [run("kept = 20; print(kept)"), "The result is 20", run("print(kept + 1)")]
    assert notices_of(history[:1], header) == []

    (notice,) = notices_of(history)
    assert (notice["code"], "X-Cloche-Container" in notice["message"]) == ("history_without_container", True)
    assert TOLD_THE_MODEL in server.model.shown("user")
    assert "NameError" in server.model.shown("tool")  # the very same text has not led to the first turn's container
    assert "X-Cloche-Container" not in str(server.model.requests)

    assert notices_of(history, header) == []
    assert ("21" in server.model.shown("tool"), TOLD_THE_MODEL in server.model.shown("user")) == (True, False)


def test_nothing_is_said_where_the_store_knows_that_no_code_ran(server, sdk):
    asked = {"role": "user", "content": "Hello"}
    first = ask(sdk, [asked])
    assert ask(sdk, [asked, *first.output, asked]).notices == []
    assert ask(sdk, "Again", previous_response_id=first.id).notices == []
    assert ask(sdk, [asked, {"role": "assistant", "content": "Hello."}, asked], tools=[]).notices == []

    tools = [*AUTO, {"type": "function", "name": "rate", "parameters": {"type": "object"}}]
    server.model.script(Call("rate"), Say("Done."))
    (call,) = ask(sdk, [asked], tools=tools).output
    result = {"type": "function_call_output", "call_id": call.call_id, "output": "high"}
    assert ask(sdk, [asked, call, result], tools=tools).notices == []
    (notice,) = ask(sdk, [asked, call.model_dump(exclude={"id"}, exclude_none=True), result], tools=tools).notices
    assert notice["code"] == "history_without_container"
