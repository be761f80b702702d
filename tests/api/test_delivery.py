"""A notice that went to a caller who had left, or into an answer that failed, comes again."""

import json
import os
import socket
import subprocess
import sys

import pytest

import cloche
from tests.api.dialects.mcp.test_mcp import over_stdio
from tests.support.scripted import Hang, Raw, Run, Say
from tests.support.server import eventually

SLOW = "print(flush=True); import time; time.sleep(100)"


@pytest.fixture
def container(server):
    """Its next execution has a notice to give."""
    made = server.container()
    server.run(made, "import socket; line = socket.socket()")
    server.http.post(f"/v1/containers/{made}/hibernate").raise_for_status()
    return made


def named(server, container):
    return [name for notice in server.run(container, "1")["notices"] for name in notice["lost"]]


def executions(server, container):
    return server.http.get(f"/v1/containers/{container}/executions").json()["data"]


def sending(server, path, body):
    """A connection on which a request has been sent."""
    text, link = json.dumps(body), socket.create_connection(("127.0.0.1", int(server.url.rpartition(":")[2])))
    head = f"POST {path} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {server.key}\r\nContent-Length: {len(text)}\r\n"
    link.sendall(
        f"{head}Accept: application/json, text/event-stream\r\nContent-Type: application/json\r\n\r\n{text}".encode()
    )
    return link


def call(way, container, code):
    if way == "mcp":
        parameters = {"name": "run_python", "arguments": {"code": code, "container_id": container}}
        return "/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": parameters}
    return f"/v1/containers/{container}/executions", {"code": code, "stream": way == "streamed"}


def question(container, **more):
    return {"input": "Go on.", "tools": [{"type": "code_interpreter", "container": container}], **more}


@pytest.mark.parametrize("way", ["plain", "streamed", "mcp"])
def test_notice_that_arrived_is_not_given_again(server, container, way):
    path, body = call(way, container, "1")
    assert "line" in server.http.post(path, json=body, headers={"accept": "application/json, text/event-stream"}).text
    assert named(server, container) == []


@pytest.mark.parametrize("way", ["plain", "streamed", "mcp"])
def test_caller_who_left_during_the_cell(server, container, way):
    with sending(server, *call(way, container, SLOW)):
        eventually(lambda: server.http.get(f"/v1/containers/{container}").json()["memory_bytes"])
    assert [named(server, container), named(server, container)] == [["line"], []]


def test_caller_who_left_with_the_reply_unread(server, container):
    with sending(server, *call("plain", container, "1")) as link:
        link.recv(1, socket.MSG_PEEK)
    # Asking a fork leaves the container's own notices as they are.
    eventually(lambda: named(server, server.http.post(f"/v1/containers/{container}/fork").json()["id"]))
    assert [named(server, container), named(server, container)] == [["line"], []]


@pytest.mark.parametrize("stream", [False, True])
def test_answer_that_was_read_gives_it_once(server, container, stream):
    server.model.script(Run("1"), Run("2"), Say("Done."))
    server.http.post("/v1/responses", json=question(container, stream=stream)).raise_for_status()
    assert [len(each["notices"]) for each in executions(server, container)[:2]] == [0, 1]
    assert named(server, container) == []


def test_answer_whose_model_failed_before_it_heard(server, container):
    server.model.script(Run("1"), Raw(400, {"error": {"message": "no"}}))
    assert server.http.post("/v1/responses", json=question(container)).json()["status"] == "failed"
    assert named(server, container) == ["line"]


@pytest.mark.parametrize("stream", [False, True])
def test_answer_whose_reader_left(server, container, stream):
    server.model.script(Run("1"), hang := Hang())
    with sending(server, "/v1/responses", question(container, stream=stream)):
        assert hang.reached.wait(60)
    assert hang.dropped.wait(60)
    assert named(server, container) == ["line"]


@pytest.mark.parametrize(("fetched", "again"), [(True, []), (False, ["line"])])
def test_background_answer_counts_once_it_is_fetched(server, container, fetched, again):
    server.model.script(Run("1"), Say("Done."))
    answer = server.http.post("/v1/responses", json=question(container, background=True)).json()["id"]
    eventually(lambda: server.http.get(f"/v1/groundings/{answer}").status_code == 200)
    if fetched:
        assert server.http.get(f"/v1/responses/{answer}").json()["status"] == "completed"
    assert named(server, container) == again


def test_python_api_whose_callback_raised(server, container):
    with cloche.open(home=server.home) as interpreter:
        notebook = interpreter.container(container)
        with pytest.raises(ZeroDivisionError):
            notebook.run(SLOW, on_output=lambda _: 1 / 0)
        assert [[notice.lost for notice in notebook.run("1").notices] for _ in range(2)] == [[("line",)], []]


@pytest.mark.slow
def test_command_whose_output_nobody_reads(server, container):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "cloche", "run", "--container", container, "--json", "-c", "1"]
    subprocess.run(command, env=server.env, stdout=writer, stderr=writer)
    os.close(writer)
    assert len(executions(server, container)) == 2
    assert "line" in server.cli("run", "--container", container, "-c", "1").stderr
    assert named(server, container) == []


@pytest.mark.slow
def test_mcp_client_on_standard_streams_that_stopped_reading(server, container):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    command, pipes = [sys.executable, "-m", "cloche", "mcp"], {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=server.env, text=True, **pipes) as mcp:
        print(
            json.dumps({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello}), file=mcp.stdin, flush=True
        )
        mcp.stdout.readline()
        mcp.stdout.close()
        for message in ({"jsonrpc": "2.0", "method": "notifications/initialized"}, call("mcp", container, "1")[1]):
            print(json.dumps(message), file=mcp.stdin, flush=True)
        eventually(lambda: len(executions(server, container)) == 2)
    with over_stdio(server.env) as tools:
        assert "line" in tools.call("run_python", code="1", container_id=container).content[0].text
    assert named(server, container) == []
