"""Deleting something deletes the work that only it holds, from every file of the home, and nothing else."""

import base64
import json

import pytest

from cloche.core.paging import Window
from cloche.engine.engine import Engine
from cloche.store.blobs.collection import PROFILE_KIND
from tests.retention.traces import await_gone, delete, exists, get, is_on_disk, new_mark, post, respond, spelt
from tests.support.responses import AUTO, run, with_files
from tests.support.scripted import Hang, Run, Say

FOUNDRY = "/foundry/api/projects/default/openai/v1"


def leaving(file, output):
    return f"open('z.csv', 'w').write({spelt(file)}); print({spelt(output)})"


@pytest.mark.parametrize("base", ["/v1", FOUNDRY])
def test_conversation_takes_its_responses_container_receipts_and_inline_files(server, base):
    file, output, inline = marks = new_mark(), new_mark(), new_mark()
    talk = post(server, f"{base}/conversations")["id"]
    response, container = respond(server, leaving(file, output), f"a\n{inline}\n", conversation=talk)
    server.model.script(Say("Hello."))
    chat = post(server, "/v1/responses", input="Hello.", conversation=talk)
    assert all(is_on_disk(server, mark) for mark in marks)
    delete(server, f"{base}/conversations/{talk}")
    paths = [f"/v1/responses/{each['id']}" for each in (response, chat)]
    paths += [f"/v1/receipts/{each['grounding']['receipt_id']}" for each in (response, chat)]
    assert [path for path in (container, *paths) if exists(server, path)] == []
    await_gone(server, *marks)


def test_mistral_conversation_takes_its_work(server):
    file, output = new_mark(), new_mark()
    body = {"model": "any", "tools": [{"type": "code_interpreter"}], "inputs": run(leaving(file, output))}
    talk = post(server, "/mistral/v1/conversations", **body)["conversation_id"]
    assert is_on_disk(server, file)
    delete(server, f"/mistral/v1/conversations/{talk}")
    await_gone(server, file, output)


def test_container_goes_with_the_last_response_that_used_it(server):
    file, output = new_mark(), new_mark()
    first, container = respond(server, leaving(file, output))
    second, same = respond(server, "print(1)", previous_response_id=first["id"])
    respond(server, "print(2)", previous_response_id=second["id"], store=False)  # nobody can delete this one
    delete(server, f"/v1/responses/{first['id']}")
    assert (same, exists(server, container), is_on_disk(server, file)) == (container, True, True)
    delete(server, f"/v1/responses/{second['id']}")
    await_gone(server, file, output)


def test_what_the_caller_made_or_another_conversation_uses_stays(server):
    upload = server.http.post("/v1/files", files={"file": ("a.csv", b"a\n1\n")}).json()["id"]
    chosen, inline = server.container(name="auto"), f"a\n{new_mark()}\n"
    one, other, third = (post(server, "/v1/conversations")["id"] for _ in range(3))
    response, automatic = respond(server, "x = 5", inline, conversation=one, tools=with_files(upload))
    respond(server, "print(1)", inline, conversation=third, tools=[{"type": "code_interpreter", "container": chosen}])
    respond(
        server, "x", conversation=other, tools=[{"type": "code_interpreter", "container": automatic.split("/")[-1]}]
    )
    shared = get(server, f"/v1/conversations/{third}/items?order=asc")["data"][0]["content"][-1]["file_id"]
    delete(server, f"/v1/responses/{response['id']}")
    for talk in (one, third):
        delete(server, f"/v1/conversations/{talk}")
    kept = [automatic, f"/v1/containers/{chosen}", f"/v1/files/{upload}", f"/v1/files/{shared}"]
    assert [exists(server, path) for path in kept] == [True, True, True, True]
    delete(server, f"/v1/conversations/{other}")
    delete(server, f"/v1/containers/{chosen}")
    assert [exists(server, path) for path in kept] == [False, False, True, False]


def test_conversation_that_is_being_answered_leaves_nothing(server):
    file, output, hang = new_mark(), new_mark(), Hang()
    talk = post(server, "/v1/conversations")["id"]
    server.model.script(Run(leaving(file, output)), hang)
    post(server, "/v1/responses", input="Go.", tools=AUTO, conversation=talk, background=True)
    assert hang.reached.wait(60)
    delete(server, f"/v1/conversations/{talk}")
    assert hang.dropped.wait(60)
    await_gone(server, file, output)


def test_container_takes_the_rows_that_responses_quote(server):
    row = new_mark()
    server.model.script(Run(f"print({spelt(row)}, 6 * 701)"), Say("It is 4,206."))
    response, container = respond(server, "")
    assert response["grounding"]["claims"][0]["source"]["line"] == f"{row} 4206"
    delete(server, container)
    (claim,) = get(server, f"/v1/responses/{response['id']}")["grounding"]["claims"]
    assert (claim["text"], claim["verdict"], claim["source"]["line"]) == ("4,206", "supported", "")
    await_gone(server, row)


def test_container_takes_its_own_conversation(server):
    question, container = new_mark(), f"/v1/containers/{server.container(alias=new_mark())}"
    post(server, f"{container}/answers", question=question + run("print(1)"))
    assert is_on_disk(server, question)
    delete(server, container)
    await_gone(server, question)


@pytest.mark.parametrize("place", ["container", "uploads"])
def test_file_takes_its_profile_and_the_rows_that_were_quoted_from_it(server, place):
    row, container = new_mark(), server.container()
    files = f"/v1/containers/{container}/files" if place == "container" else "/v1/files"
    file = server.http.post(files, files={"file": ("p.csv", f"who,key,n\nWest,{row},48213\n")}).json()["id"]
    tools = [{"type": "code_interpreter", "container": container}] if place == "container" else with_files(file)
    server.model.script(Say("The order from West is worth 48,213."))
    grounding = post(server, "/v1/responses", input="What is n?", tools=tools)["grounding"]
    assert row in grounding["claims"][0]["source"]["line"]
    delete(server, f"{files}/{file}")
    await_gone(server, row)
    statement = base64.b64decode(get(server, f"/v1/receipts/{grounding['receipt_id']}")["payload"])
    assert json.loads(statement)["predicate"]["grounding"]["claims"][0]["source"]["line"] == ""


def test_inline_file_of_an_unstored_response_that_ran_no_code_is_not_kept(server):
    row = new_mark()
    content = [
        {
            "type": "input_file",
            "filename": "in.csv",
            "file_data": base64.b64encode(f"who,key,n\nWest,{row},48213\n".encode()).decode(),
        }
    ]
    server.model.script(Say("The order from West is worth 48,213."))
    response = post(server, "/v1/responses", input=[{"role": "user", "content": content}], tools=AUTO, store=False)
    assert row in response["grounding"]["claims"][0]["source"]["line"]
    await_gone(server, row)


def test_file_that_is_deleted_while_it_is_profiled_leaves_no_profile(settings, monkeypatch):
    with Engine(settings, lasting=False) as engine:
        upload, look = engine.containers.uploads.add("t", "a.csv", [b"a\n1\n"]), engine.containers.run_once

        def look_then_delete(*arguments):
            outcome = look(*arguments)
            engine.containers.uploads.delete("t", upload.id)
            return outcome

        monkeypatch.setattr(engine.containers, "run_once", look_then_delete)
        assert "1 row" in engine.profiles.of("t", upload.name, upload.sha256, rows=5).text
        assert engine._store.documents.list("t", PROFILE_KIND, Window()).items == []


def test_deleted_question_leaves_the_title(server):
    question = new_mark()
    talk = post(server, "/v1/conversations", items=[{"role": "user", "content": each} for each in (question, "Next.")])
    path = f"/v1/conversations/{talk['id']}"
    delete(server, f"{path}/items/{get(server, f'{path}/items')['last_id']}")
    assert (talk["title"], get(server, path)["title"]) == (question, "Next.")
    await_gone(server, question)


@pytest.mark.parametrize("what", ["file", "container"])
def test_what_is_deleted_while_the_model_writes_is_not_quoted(server, what):
    row, container_id = new_mark(), server.container()
    container = f"/v1/containers/{container_id}"
    file = server.http.post(f"{container}/files", files={"file": ("p.csv", f"who,key,n\nWest,{row},48213\n")}).json()[
        "id"
    ]

    def delete_then_answer(_):
        delete(server, container if what == "container" else f"{container}/files/{file}")
        return Say("The order from West is worth 48,213.")

    server.model.script(delete_then_answer, Say("The order from West is worth 48,213."))
    server.http.post(
        "/v1/responses",
        json={"input": "What is n?", "tools": [{"type": "code_interpreter", "container": container_id}]},
    )
    assert row in server.model.shown("user", 0)
    await_gone(server, row)
