import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cloche.models.fences import with_calls, without_tools
from cloche.models.port import PYTHON, Function, ModelReply, ModelRequest, Returned, Said, code_of, python_call
from tests.support.scripted import Say

ASKED = ModelRequest("Be brief.", [Said("user", "Sum?")], [PYTHON])
WEATHER = replace(ASKED, functions=[PYTHON, Function("weather", "Today's weather.")])


def test_a_server_without_tools_sees_only_plain_messages(model, open_models):
    model.script(Say("Let me see.\n```python\nprint(2)\n```\nOutput: 3"))
    fenced = open_models(**model.settings, model_manner="fences").get()
    reply = fenced.reply(
        replace(ASKED, entries=[*ASKED.entries, python_call("a", "1"), Returned("a", "one")]), timeout_s=60
    )
    assert (reply.text, [code_of(call) for call in reply.calls]) == ("Let me see.", ["print(2)"])
    assert "tools" not in model.requests[0]
    turns = [(message["role"], message["content"]) for message in model.requests[0]["messages"][1:]]
    assert turns[0][1].startswith("Sum?\n\n(To compute anything, reply with a ```python block.")
    assert turns[1:] == [("assistant", "```python\n1\n```"), ("user", "one")]


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("```py\nx\n```", "x"),
        ("```Python\r\nx\r\n```\r\n", "x"),
        ("1. First:\n   ```python\n   if x:\n       y\n   ```", "if x:\n    y"),
        ("```python\nprint('```')\n```", "print('```')"),
        ("```python\nx```", "x"),
        ("```python\nx", "x"),
        ("```python\nx\n```\n```python\ny\n```", "x"),
        ("```text\nnot code\n```\n```python\nx\n```", "x"),
    ],
)
def test_the_first_python_block_runs(text, code):
    assert [code_of(call) for call in with_calls(ModelReply(text), ASKED).calls] == [code]


@pytest.mark.parametrize(
    ("reply", "request_"),
    [
        (ModelReply("```\n42\n```"), ASKED),
        (ModelReply("```python\nshutil.rmtree('/mnt/data'", cut_short=True), ASKED),
        (ModelReply("```python\nx\n```"), replace(ASKED, tool_choice="none")),
        (ModelReply("```python\nx\n```"), replace(ASKED, functions=())),
    ],
)
def test_other_text_is_an_answer(reply, request_):
    assert with_calls(reply, request_) == reply


@given(st.text("ab`\n '\"\\", max_size=40))
def test_any_code_survives_being_written_and_read(middle):
    code = f"x{middle}y"
    written = without_tools(replace(ASKED, entries=[python_call("a", code)])).entries[0].text
    read = code_of(with_calls(ModelReply(written), ASKED).calls[0])
    assert [line.rstrip() for line in read.split("\n")] == [line.rstrip() for line in code.split("\n")]


def test_a_callers_function_is_described_and_called():
    assert "weather: Today's weather." in without_tools(WEATHER).instructions
    (call,) = with_calls(ModelReply('```call\n{"name": "weather", "arguments": {"city": "Oslo"}}\n```'), WEATHER).calls
    assert (call.name, json.loads(call.arguments)) == ("weather", {"city": "Oslo"})


@pytest.mark.parametrize("body", ["weather(Oslo)", "[1]", "{}"])
def test_a_malformed_call_is_not_taken_for_an_answer(body):
    assert [call.name for call in with_calls(ModelReply(f"```call\n{body}\n```"), WEATHER).calls] == ["malformed"]


def test_a_schema_is_enforced_only_once_no_more_code_may_run():
    structured = replace(ASKED, output_schema={"type": "object"})
    assert without_tools(structured).output_schema is None
    last = without_tools(replace(structured, tool_choice="none"))
    assert last.output_schema == {"type": "object"}
    assert last.instructions == without_tools(structured).instructions
