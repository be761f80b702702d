"""Background answers, cancellation, and answers that outlive their server or its client."""

import signal
from dataclasses import replace

import openai
import pytest

from cloche.containers.grants.mailbox import Mailbox
from cloche.core.answers import CodeTool, Question, user_message
from cloche.core.cancellation import Cancellation
from cloche.engine.engine import Engine
from tests.support.responses import AUTO, ask, calls, connect, run, stream, valid
from tests.support.scripted import Hang, Raw, Run
from tests.support.server import Server, eventually

SLEEP = "kept = sum(range(9)); import time; time.sleep(600)"


def finished(client, response_id):
    return eventually(lambda: (r := valid(client.responses.retrieve(response_id))).status != "in_progress" and r)


def audited(server, response):
    entries = server.http.get("/v1/audit", params={"event": "answer"}).json()["data"]
    return next(entry for entry in entries if entry["receipt_id"] == response.grounding["receipt_id"])


def test_failed_answer_is_audited_as_failed_and_not_as_one_that_ran_no_code(server, sdk):
    server.model.script(Raw(400, {"error": {"message": "no"}}))
    entry = audited(server, finished(sdk, ask(sdk, "Hi", background=True).id))
    assert (entry["outcome"], entry["rounds"]) == ("failed", None)


def test_background_answer_is_fetched_later(sdk):
    started = ask(sdk, run("print(sum(range(9)))"), background=True)
    assert (started.status, started.output) == ("in_progress", [])
    assert finished(sdk, started.id).output_text == "The result is 36"
    assert sdk.responses.cancel(started.id).status == "completed"


def test_stream_is_resumed_where_it_was_left(server, sdk):
    whole = stream(server, run("print(sum(range(9)))"), background=True)
    rest = sdk.responses.retrieve(whole[0]["response"]["id"], stream=True, starting_after=3)
    assert [event.to_dict() for event in rest] == whole[4:]


def test_cancel_interrupts_the_cell(server, sdk):
    with sdk.responses.create(model="m", tools=AUTO, input=run(SLEEP), background=True, stream=True) as events:
        response_id = next(events).response.id
        next(event for event in events if event.type.endswith("interpreting"))
    assert sdk.responses.retrieve(response_id).status == "in_progress"
    cancelled = valid(sdk.responses.cancel(response_id))
    assert cancelled.status == "cancelled"
    assert audited(server, cancelled)["outcome"] == "cancelled"
    assert server.run(calls(cancelled)[0].container_id, "6 * 7")["result"] == "42"


def test_client_that_leaves_stops_the_model(server, sdk):
    server.model.script(hang := Hang())
    with sdk.responses.create(model="m", tools=AUTO, input="Hi", stream=True) as events:
        response_id = next(events).response.id
        assert hang.reached.wait(60)
    assert hang.dropped.wait(60)
    assert finished(sdk, response_id).status == "cancelled"


def test_queued_answer_is_cancelled_without_waiting_for_its_turn(server, sdk):
    conversation = sdk.conversations.create().id
    server.model.script(hang := Hang())
    first = ask(sdk, "Hi", conversation=conversation, background=True)
    assert hang.reached.wait(60)
    second = ask(sdk, "Hi again", conversation=conversation, background=True)
    cancelled = sdk.responses.cancel(second.id)
    assert (cancelled.status, len(server.model.requests)) == ("cancelled", 1)
    assert cancelled.grounding["receipt_id"]
    assert sdk.responses.retrieve(first.id).status == "in_progress"
    sdk.responses.cancel(first.id)


def test_deleting_an_answer_in_progress_stops_it(server, sdk):
    server.model.script(hang := Hang())
    started = ask(sdk, "Hi", background=True)
    assert hang.reached.wait(60)
    sdk.responses.delete(started.id)
    assert hang.dropped.wait(60)
    with pytest.raises(openai.NotFoundError):
        sdk.responses.retrieve(started.id)


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_answer_of_a_stopped_server_fails_and_its_conversation_keeps_the_container(tmp_path, how):
    with Server(tmp_path) as server:
        server.model.script(Run("open('note.txt', 'w').write('kept')"), hang := Hang())
        with connect(server) as client:
            conversation = client.conversations.create()
            started = ask(client, "Go", conversation=conversation.id, background=True)
        assert hang.reached.wait(120)
        server.stop(how)
        server.start()
        server.model.script()
        with connect(server) as client:
            left = valid(client.responses.retrieve(started.id))
            again = ask(client, run("print(open('note.txt').read())"), conversation=conversation.id)
    assert (left.status, left.error.type, len(calls(left))) == ("failed", "server_stopped", 1)
    assert again.output_text == "The result is kept"


def test_question_that_is_cancelled_in_the_queue_leaves_anothers_waiting_cell_alone(settings, model):
    with Engine(replace(settings, **model.settings), lasting=False) as engine:
        container_id = engine.containers.create("acme").id
        mailbox = Mailbox(engine._store, "acme", container_id)
        mailbox.open("exec_waiting")
        question = Question(items=(user_message("Hi"),), interpreter=CodeTool(container_id=container_id))
        with engine.agent.queues.first_in_line("acme", container_id, Cancellation()):
            assert engine.agent.cancel("acme", engine.agent.start("acme", question).id).status == "cancelled"
            engine.agent.close()
        assert mailbox.is_open("exec_waiting")
