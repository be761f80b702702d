"""References in answers, through a real server: only the model is scripted."""

import base64
import json
import signal

import pytest

from tests.support.responses import ask, connect, stream
from tests.support.scripted import Run, Say
from tests.support.server import Server

SALES = b"region,amount,note\nEast,1507,{{=6*7}}\nWest,2210,<b>x</b>\nEast,3391,photo.png\nNorth,874,\n"
LOAD = Run("df = read_table('sales.csv')\nby_region = df.groupby('region').amount.sum()")
EAST = "East sold {{=by_region['East']:,}}, or {{=by_region['East'] / by_region.sum():.1%}}."
GROUNDED = "grounded_on_artifacts"


@pytest.fixture
def box(server):
    container_id = server.container()
    server.http.post(f"/v1/containers/{container_id}/files", files={"file": ("sales.csv", SALES)}).raise_for_status()
    return container_id


def tools(container_id):
    return [{"type": "code_interpreter", "container": container_id}]


@pytest.fixture
def answer(server, sdk, box):
    def answer(*steps, question="How are sales?", **fields):
        server.model.script(*steps)
        return ask(sdk, question, tools=tools(box), **fields)

    return answer


def test_value_takes_the_place_of_its_reference(server, box, answer):
    response = answer(LOAD, Say(EAST))
    assert (response.output_text, response.grounding["mode"]) == ("East sold 4,898, or 61.4%.", GROUNDED)
    share = response.grounding["claims"][1]
    assert (response.output_text[share["start"] : share["end"]], share["verdict"]) == ("61.4%", "supported")
    assert share["expression"] == "by_region['East'] / by_region.sum()"
    executions = server.http.get(f"/v1/containers/{box}/executions").json()["data"]
    assert [share["execution_id"]] == [execution["id"] for execution in executions]


def test_table_of_hostile_data_is_only_a_table(answer):
    response = answer(LOAD, Say("{{=df.head(3)}}"))
    assert response.output_text.splitlines()[2:] == [
        "| East | 1507 | {{=6\\*7}} |",
        "| West | 2210 | &lt;b>x&lt;/b> |",
        "| East | 3391 | photo.png |",
    ]
    assert response.grounding["mode"] == GROUNDED


def test_stream_holds_no_reference(server, box):
    server.model.script(Run(LOAD.code, text="So far {{=1}}."), Say(EAST))
    seen = stream(server, "How are sales?", tools=tools(box))
    assert (
        "".join(e["delta"] for e in seen if e["type"] == "response.output_text.delta") == "East sold 4,898, or 61.4%."
    )
    assert "{{=" not in json.dumps(seen)


def test_other_dialects_get_the_values(server):
    script = (Run("total = sum(range(1001))"), Say("It is {{=total:,}}."))
    asked = [{"role": "user", "content": "Add."}]
    anthropic = {
        "max_tokens": 99,
        "messages": asked,
        "tools": [{"type": "code_execution_20250825", "name": "code_execution"}],
    }
    requests = {
        "/anthropic/v1/messages": {"model": "m", **anthropic},
        "/gemini/v1beta/models/m:generateContent": {
            "contents": [{"parts": [{"text": "Add."}]}],
            "tools": [{"codeExecution": {}}],
        },
        "/mistral/v1/conversations": {"model": "m", "inputs": "Add.", "tools": [{"type": "code_interpreter"}]},
    }
    for path, body in requests.items():
        server.model.script(*script)
        text = server.http.post(path, json=body).raise_for_status().text
        assert "It is 500,500." in text, path
        assert "{{=" not in text


def test_schema_is_checked_after_filling(answer):
    schema = {"type": "object", "properties": {"east": {"type": "string", "pattern": "^[0-9,]+$"}}}
    text = {"format": {"type": "json_schema", "name": "sales", "schema": schema}}
    response = answer(LOAD, Say(json.dumps({"east": '{{=by_region["East"]:,}}'})), text=text)
    assert (json.loads(response.output_text), response.grounding["mode"]) == ({"east": "4,898"}, GROUNDED)


def test_later_turn_wakes_the_container_for_its_references(server, box, answer):
    first = answer(LOAD, Say("Loaded."))
    server.http.post(f"/v1/containers/{box}/hibernate").raise_for_status()
    response = answer(Say(EAST), previous_response_id=first.id)
    assert (response.output_text, response.grounding["mode"]) == ("East sold 4,898, or 61.4%.", GROUNDED)
    assert server.cli("verify", response.grounding["receipt_id"], "--replay").returncode == 0


def test_failed_reference_goes_to_the_repair_round(server, answer):
    response = answer(LOAD, Say("South sold {{=by_region['South']}}."), Say("North sold {{=by_region['North']}}."))
    assert "{{=by_region['South']}} KeyError: 'South'\n</untrusted" in server.model.shown("user")
    assert (response.output_text, response.grounding["mode"]) == ("North sold 874.", GROUNDED)


def test_reference_that_is_not_mended_is_marked(answer):
    response = answer(LOAD, Say("South sold {{=by_region['South']}}, North {{=by_region['North']}}."))
    assert response.output_text == "South sold [value not available], North 874."
    assert (response.grounding["mode"], response.grounding["claims"][0]["note"]) == ("partial", "KeyError: 'South'")


def test_reply_that_is_cut_inside_a_reference_shows_none_of_it(answer):
    response = answer(LOAD, Say("North sold {{=by_region['North']}} and East {{=by_reg", cut_short=True))
    assert response.output_text == "North sold 874 and East [value not available]"


@pytest.mark.parametrize("field", ["12000 + 481:,", "returns:,", "guess['returns']"])
def test_reference_to_what_was_only_typed_is_laundered(answer, field):
    typed = Run(LOAD.code + "\nreturns = 12481\nguess = {'returns': 12481}")
    response = answer(typed, Say("There are {{=len(df)}} orders. Returns came to {{=" + field + "}}."))
    assert [claim["verdict"] for claim in response.grounding["claims"]] == ["supported", "laundered"]
    assert response.output_text.endswith("481 [not traced].")


def test_what_the_user_or_a_cell_wrote_is_never_evaluated(answer):
    said = "You wrote {{=len(df)}}, and the note is {{=6*7}}."
    response = answer(Run(LOAD.code + "\nprint(df.note[0])"), Say(said), question="What is {{=len(df)}}?")
    assert not any(claim["expression"] for claim in response.grounding["claims"])
    assert "42" not in response.output_text


def test_without_an_interpreter_nothing_is_evaluated(server, sdk):
    server.model.script(Say("Write {{=name}}."))
    assert ask(sdk, "How?", tools=[]).output_text == "Write {{=name}}."


def test_receipt_holds_references_and_replay_finds_one_that_differs(server, answer):
    drawn = Run(LOAD.code + "\nimport random\ndraw = random.random()")
    receipt_id = answer(drawn, Say("{{=by_region}}\n\nThe draw is {{=draw:.9f}}.")).grounding["receipt_id"]
    record = json.loads(base64.b64decode(server.http.get(f"/v1/receipts/{receipt_id}").json()["payload"]))["predicate"]
    assert [(each["expression"], each["format"]) for each in record["references"]] == [
        ("by_region", ""),
        ("draw", ".9f"),
    ]
    result = server.cli("verify", receipt_id, "--replay")
    assert result.returncode == 1
    assert "{{=draw:.9f}} differs" in result.stdout
    assert "by_region" not in result.stdout


def test_variable_that_a_crash_set_back_is_not_shown_as_current(tmp_path):
    with Server(tmp_path, snapshot_delay_s=3600) as server:
        box = server.container()
        server.run(box, "total = sum(range(100))")
        server.http.post(f"/v1/containers/{box}/hibernate").raise_for_status()
        server.run(box, "total = sum(range(200))")
        server.stop(signal.SIGKILL)
        server.start()
        server.model.script(Say("It is {{=total}}."), Run("total = sum(range(200))"), Say("It is {{=total}}."))
        with connect(server) as sdk:
            assert ask(sdk, "And now?", tools=tools(box)).output_text == "It is 19900."
        assert "may be out of date: total." in server.model.shown("user")
