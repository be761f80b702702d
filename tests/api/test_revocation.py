"""A request that is still open ends when its key is revoked or its sign-in ends, in every dialect."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.scripted import Run
from tests.support.server import eventually

TICKING = "import time\nfor n in range(1000): print('tick', flush=True); time.sleep(0.1)"
CONSOLE = {"x-cloche-console": "1"}
USER = {"role": "user", "content": "Count."}
STREAMS = {
    "/v1/responses": {"input": "Count.", "tools": [{"type": "code_interpreter", "container": {"type": "auto"}}]},
    "/anthropic/v1/messages": {
        "max_tokens": 99,
        "messages": [USER],
        "tools": [{"type": "code_execution_20250825", "name": "code_execution"}],
    },
    "/mistral/v1/conversations": {"inputs": "Count.", "tools": [{"type": "code_interpreter"}]},
}
GEMINI = {"contents": [{"parts": [{"text": "Count."}]}], "tools": [{"codeExecution": {}}]}


@pytest.fixture
def key(server):
    return server.http.post("/v1/keys").json()


def after_the_end(http, path, body, end, **headers):
    """What a stream still sends once `end` has been called. It would go on for 100 s."""
    with http.stream("POST", path, json=body, headers=headers) as reply:
        assert reply.status_code == 200, reply.read()
        chunks = reply.iter_bytes()
        next(chunks)
        end()
        return b"".join(chunks).decode()


@pytest.mark.parametrize(
    ("path", "body"),
    [
        *((path, body | {"model": "m", "stream": True}) for path, body in STREAMS.items()),
        ("/gemini/v1beta/models/m:streamGenerateContent?alt=sse", GEMINI),
    ],
    ids=["openai", "anthropic", "mistral", "gemini"],
)
def test_an_answers_stream_ends_with_its_key(server, key, path, body):
    server.model.script(Run(TICKING))
    with server.client(key["secret"]) as http:
        assert "was revoked" in after_the_end(http, path, body, lambda: server.http.delete(f"/v1/keys/{key['id']}"))


def test_a_cells_stream_ends_when_another_process_revokes_its_key(server, key):
    container = server.container()
    with server.client(key["secret"]) as http:
        path, body = f"/v1/containers/{container}/executions", {"code": TICKING, "stream": True}
        rest = after_the_end(http, path, body, lambda: server.cli("keys", "revoke", key["id"]))
    assert json.loads(rest.rpartition("data: ")[2])["status"] == 401
    assert server.run(container, "n < 999")["result"] == "True"


def test_an_e2b_stream_ends_with_the_key_behind_its_token(server, key):
    with server.client(key["secret"]) as http, server.client(None) as sandbox:
        made = http.post("/e2b/sandboxes", json={"templateID": "code-interpreter-v1"}).raise_for_status().json()
        headers = {"x-access-token": made["envdAccessToken"], "e2b-sandbox-id": made["sandboxID"]}
        revoke = lambda: server.http.delete(f"/v1/keys/{key['id']}")  # noqa: E731
        assert "was revoked" in after_the_end(sandbox, "/e2b/execute", {"code": TICKING}, revoke, **headers)


@pytest.mark.parametrize("ending", ["DELETE", "POST"], ids=["signing out", "another signing in"])
def test_a_stream_ends_with_its_sign_in(server, ending):
    path, body = f"/v1/containers/{server.container()}/executions", {"code": TICKING, "stream": True}
    with server.client(None) as http:

        def sign(method):
            http.request(method, "/v1/sign_in", json={"key": server.key}, headers=CONSOLE).raise_for_status()

        sign("POST")
        assert "signed_out" in after_the_end(http, path, body, lambda: sign(ending), **CONSOLE)


@pytest.mark.parametrize("way", ["native", "mcp"])
def test_a_reply_that_is_not_streamed_is_withheld_too(server, key, way):
    container = server.container()
    call = {"name": "run_python", "arguments": {"code": TICKING, "container_id": container}}
    path, body = {
        "native": (f"/v1/containers/{container}/executions", {"code": TICKING}),
        "mcp": ("/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}),
    }[way]
    with server.client(key["secret"]) as http, ThreadPoolExecutor(1) as beside:
        reply = beside.submit(http.post, path, json=body, headers={"accept": "application/json, text/event-stream"})
        eventually(lambda: reply.done() or server.http.get(f"/v1/containers/{container}").json()["state"] == "running")
        server.http.delete(f"/v1/keys/{key['id']}")
        assert (reply.result().status_code, "tick" in reply.result().text) == (401, False)
