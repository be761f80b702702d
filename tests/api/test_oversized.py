"""However an upload is too large, and whichever way it came, the audit log has it once."""

import socket

import pytest

from tests.support.server import Server

BIG = b"a\n" * 100_000
FORM = b'--b\r\ncontent-disposition: form-data; name="file"; filename="big.csv"\r\n\r\n' + BIG + b"\r\n--b--\r\n"
MULTIPART = {"content-type": "multipart/form-data; boundary=b"}


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    limits = {"max_file_bytes": "100k", "max_input_bytes": "150k", "max_request_bytes": "100k"}
    with Server(tmp_path_factory.mktemp("small"), **limits) as server:
        yield server


@pytest.fixture
def http(small, request):
    with small.client(small.new_key(f"t{abs(hash(request.node.name))}")) as client:
        yield client


def refused(http):
    entries = http.get("/v1/audit?event=upload").json()["data"]
    return [(entry["name"], entry["container_id"]) for entry in entries if entry["outcome"] != "accepted"]


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize(
    "path",
    ["/v1/files", "/anthropic/v1/files", "/mistral/v1/files", "/aca/files?identifier=abcd"],
)
def test_a_form(http, path, chunked):
    content = iter([FORM[:50_000], FORM[50_000:]]) if chunked else FORM
    assert http.post(path, content=content, headers=MULTIPART).status_code == 413
    assert refused(http) == [("big.csv", None)]


def test_a_containers_file_names_the_container_only_if_it_is_the_callers(small, http):
    own = http.post("/v1/containers").json()["id"]
    http.post(f"/v1/containers/{own}/files", content=FORM, headers=MULTIPART)
    http.post(f"/v1/containers/{small.container()}/executions", json={"code": BIG.decode()})
    assert refused(http) == [("(unnamed)", None), ("big.csv", own)]


def test_a_length_alone(http):
    head = f"POST /v1/files HTTP/1.1\r\nHost: x\r\nAuthorization: {http.headers['authorization']}\r\n"
    head += f"Content-Type: {MULTIPART['content-type']}\r\nContent-Length: {10**12}\r\nExpect: 100-continue\r\n\r\n"
    with socket.create_connection((http.base_url.host, http.base_url.port)) as connection:
        connection.sendall(head.encode())
        assert connection.recv(12) == b"HTTP/1.1 413"
    assert refused(http) == [("(unnamed)", None)]


@pytest.mark.parametrize("path", ["/mcp", "/v1/responses"])
def test_a_file_inside_a_request(http, path):
    assert http.post(path, json={"input": BIG.decode()}).status_code == 413
    assert refused(http) == [("(unnamed)", None)]


def test_an_attachment_that_the_container_has_no_room_for(http):
    container = http.post("/v1/containers").json()["id"]
    for name in ("a.csv", "b.csv"):
        upload = http.post("/v1/files", files={"file": (name, BIG[:90_000])}, data={"purpose": "user_data"}).json()
        http.post(f"/v1/containers/{container}/files", json={"file_id": upload["id"]})
    assert refused(http) == [("b.csv", container)]


@pytest.mark.parametrize(("declared", "parts"), [(True, []), (False, [BIG]), (False, [BIG[:90_000]] * 2)], ids=range(3))
def test_a_resumable_upload(http, declared, parts):
    start = {"x-goog-upload-command": "start", "x-goog-upload-file-name": "big.csv"}
    start |= {"x-goog-upload-header-content-length": str(len(BIG))} if declared else {}
    reply = http.post("/gemini/upload/v1beta/files", headers=start)
    for url, part in [(reply.headers["x-goog-upload-url"], part) for part in parts]:
        reply = http.post(url, content=part, headers={"x-goog-upload-command": "upload"})
    assert "limit" in reply.text or "larger" in reply.text
    assert refused(http) == [("big.csv", None)]


def test_an_e2b_file(http):
    made = http.post("/e2b/sandboxes", json={"templateID": "code-interpreter-v1"}).json()
    headers = {"x-access-token": made["envdAccessToken"], "e2b-sandbox-id": made["sandboxID"]}
    assert http.post("/e2b/files?path=big.csv", content=BIG, headers=headers).status_code == 413
    assert refused(http) == [("big.csv", None)]
