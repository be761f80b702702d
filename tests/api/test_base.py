"""What every dialect gets from the base, seen through a small dialect of our own under real uvicorn."""

import errno
import hashlib
import logging
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import httpx
import pytest
import uvicorn
from fastapi import Request

from cloche.api.app import DIALECTS, create_app
from cloche.api.kit import workers
from cloche.api.kit.dialect import Dialect
from cloche.api.kit.replies import reply
from cloche.api.kit.routing import new_router
from cloche.api.kit.uploads import Multipart
from cloche.api.server import connections
from cloche.api.server.logs import JsonLines
from cloche.core.errors import NotFound
from cloche.core.settings import load_settings
from cloche.engine.engine import Engine
from tests.support.server import eventually

MIB = 2**20
router = new_router()
job = SimpleNamespace(work=None)


@router.get("/folded")
async def folded(request: Request):
    return reply(await workers.folded(request, job.work))


@router.get("/streamed")
async def streamed():
    return workers.streamed(job.work, failure=lambda error: f"<{error.code}>".encode(), keep_alive=b".")


@router.get("/plain")
def plain():
    return reply(job.work(None))


@router.post("/form")
def form(received: Multipart):
    files = [[part.filename, hashlib.sha256(part.content.read()).hexdigest()] for part in received.files]
    return reply({"fields": received.fields, "files": files})


TOY = Dialect(prefix="/toy", routers=[router], error=lambda error: reply({"toy": error.message}, error.status))


@pytest.fixture(scope="module")
def http(tmp_path_factory):
    settings = load_settings(home=tmp_path_factory.mktemp("base"), api_key="k", max_file_bytes="4m")
    with Engine(replace(settings, max_request_bytes=MIB), lasting=False) as engine:
        app = create_app(engine, (*DIALECTS[:1], TOY))
        server = uvicorn.Server(uvicorn.Config(app, http=connections.BoundedConnection, log_config=None))
        listener = socket.create_server(("127.0.0.1", 0), backlog=512)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        url, limits = f"http://127.0.0.1:{listener.getsockname()[1]}", httpx.Limits(max_connections=None)
        with httpx.Client(base_url=url, headers={"x-api-key": "k"}, timeout=60, limits=limits, trust_env=False) as http:
            yield http
        server.should_exit = True
        thread.join()


def raw(http, head, body=b""):
    connection = socket.create_connection(("127.0.0.1", http.base_url.port), timeout=60)
    connection.sendall(head.encode() + b"\r\nHost: x\r\nX-Api-Key: k\r\n\r\n" + body)
    return connection


def raising(error):
    def work(_):
        raise error

    return work


@pytest.mark.parametrize(
    "headers",
    [{"authorization": "Bearer k"}, {"authorization": "bearer  k"}, {"x-goog-api-key": "k"}, {"api-key": "k"}],
)
def test_each_sdks_way_of_sending_a_key_works(http, headers):
    job.work = lambda _: 1
    assert http.get("/toy/plain", headers={"x-api-key": ""} | headers).json() == 1


def test_bad_keys_and_unknown_routes_come_in_the_dialects_shape(http):
    refused, lost = http.get("/toy/plain", headers={"x-api-key": "wrong"}), http.get("/toy/nowhere")
    assert (refused.status_code, list(refused.json()), refused.headers["www-authenticate"]) == (401, ["toy"], "Bearer")
    assert (lost.status_code, list(lost.json())) == (404, ["toy"])
    assert http.get("/toys").json()["error"]["code"] == "unknown_route"


def test_a_full_disk_is_named_and_not_retried(http):
    job.work = raising(OSError(errno.ENOSPC, "No space left on device"))
    response = http.get("/toy/folded")
    assert (response.status_code, response.headers["x-should-retry"]) == (507, "false")
    assert "disk is full" in response.json()["toy"]


def test_a_fault_of_ours_is_logged_by_request_id_without_its_values(http):
    lines, handler = [], logging.Handler()
    handler.emit = lambda record: lines.append(JsonLines().format(record))
    logging.getLogger("cloche.api").addHandler(handler)
    job.work = raising(KeyError("a salary"))
    response = http.get("/toy/folded")
    logging.getLogger("cloche.api").removeHandler(handler)
    (line,) = lines
    assert response.headers["x-request-id"] in response.text
    assert response.headers["x-request-id"] in line
    assert "KeyError" in line
    assert "salary" not in line + response.text


def test_a_lone_surrogate_in_a_reply_does_not_fail_it(http):
    job.work = lambda _: {"text": "a\udc80é"}
    assert http.get("/toy/plain").json() == {"text": "a?é"}


@pytest.mark.parametrize("route", ["folded", "streamed"])
def test_a_client_that_leaves_cancels_its_work(http, route):
    started, stopped = threading.Event(), threading.Event()

    def work(cancellation):
        started.set()
        if cancellation.wait(60):
            stopped.set()
        return []

    job.work = work
    with raw(http, f"GET /toy/{route} HTTP/1.1"):
        assert started.wait(60)
    assert stopped.wait(60)


def test_a_streams_error_is_a_status_before_its_first_chunk_and_a_chunk_after(http):
    job.work = raising(NotFound("No."))
    assert http.get("/toy/streamed").status_code == 404

    def late(_):
        yield b"one"
        raise NotFound("No.")

    job.work = late
    response = http.get("/toy/streamed")
    assert (response.status_code, response.text.strip(".")) == (200, "one<not_found>")


def test_a_silent_stream_is_kept_alive(http, monkeypatch):
    monkeypatch.setattr(workers, "KEEP_ALIVE_S", 0.01)
    heard = threading.Event()
    job.work = lambda _: [b"end"] if heard.wait(60) else []
    with http.stream("GET", "/toy/streamed") as response:
        chunks = response.iter_bytes()
        assert next(chunks).startswith(b".")
        heard.set()
        assert b"".join(chunks).endswith(b"end")


def test_a_long_stream_arrives_whole_and_in_order(http):
    chunks = [b"%d," % number * 50 for number in range(40_000)]
    job.work = lambda _: chunks
    assert http.get("/toy/streamed").content.replace(b".", b"") == b"".join(chunks)


def test_a_reader_that_stalls_costs_bounded_memory_and_then_its_work(http, monkeypatch):
    monkeypatch.setattr(workers, "MAX_STALL_S", 0.3)
    made_mib = []

    def flood(cancellation):
        count = 0
        while not cancellation.cancelled and count < 300:
            count += 1
            yield b"x" * MIB
        made_mib.append(count)

    job.work = flood
    with http.stream("GET", "/toy/streamed") as response:
        eventually(lambda: made_mib)
        assert made_mib[0] < 100  # the kernel's socket buffers take up to some tens
        assert response.read().endswith(b"<slow_reader>")


@pytest.mark.parametrize("route", ["folded", "plain"])
def test_a_hundred_slow_requests_run_at_once(http, route):
    together = threading.Barrier(100, timeout=60)
    job.work = lambda _: together.wait()
    with ThreadPoolExecutor(100) as pool:
        # A kept connection could be closed for idleness just as it is used again.
        replies = pool.map(lambda _: http.get(f"/toy/{route}", headers={"connection": "close"}), range(100))
        assert sorted(each.json() for each in replies) == list(range(100))


def test_a_form_keeps_its_names_and_bytes_in_any_order(http):
    content = b"\r\n--boundar\r\n" * 200_000
    files = [("file", ('données "q3".csv', content)), ("purpose", (None, "late")), ("file", ("empty", b""))]
    assert http.post("/toy/form", files=files).json() == {
        "fields": {"purpose": "late"},
        "files": [['données "q3".csv', hashlib.sha256(content).hexdigest()], ["empty", hashlib.sha256().hexdigest()]],
    }


PART = b'--b\r\nContent-Disposition: form-data; name="file"; filename="%s"\r\n\r\nabc\r\n'


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (PART % b"a.csv", "ends before its closing boundary"),
        (b"--b\r\nno colon\r\n\r\n", "malformed"),
        (PART % b"\xff.csv" + b"--b--\r\n", "not UTF-8"),
        (PART % b"a" * 300 + b"--b--\r\n", "more than 256 parts"),
        (b'--b\r\nContent-Disposition: form-data; name="file"\r\n\r\n' + b"x" * 20_000, "needs a filename"),
    ],
    ids=["cut", "nonsense", "latin", "many", "field"],
)
def test_a_broken_form_is_explained(http, body, words):
    response = http.post("/toy/form", content=body, headers={"content-type": "multipart/form-data; boundary=b"})
    assert response.status_code in (400, 413)
    assert words in response.json()["toy"]


@pytest.mark.parametrize(
    ("path", "setting"),
    [("/toy/form", b"CLOCHE_MAX_FILE_BYTES"), ("/v1/containers/c/executions", b"CLOCHE_MAX_REQUEST_BYTES")],
)
def test_a_body_that_declares_too_much_is_refused_before_it_is_sent(http, path, setting):
    head = f"POST {path} HTTP/1.1\r\nContent-Type: multipart/form-data; boundary=b\r\nContent-Length: {5 * MIB}"
    with raw(http, head + "\r\nConnection: close") as connection:
        answer = connection.makefile("rb").read()
    assert answer.startswith(b"HTTP/1.1 413")
    assert setting in answer


def test_a_chunked_body_meets_the_same_limit(http):
    assert http.post("/v1/containers/c/executions", content=(b" " * MIB for _ in range(2))).status_code == 413


def test_headers_are_bounded_in_size_and_time(http, monkeypatch):
    with raw(http, "GET /toy/plain HTTP/1.1\r\nX-Big: " + "x" * 66_000) as connection:
        assert b"over the limit of 64 KiB" in connection.recv(1000)
    monkeypatch.setattr(connections, "HEAD_TIMEOUT_S", 0.05)
    with socket.create_connection(("127.0.0.1", http.base_url.port), timeout=60) as silent:
        assert silent.recv(1) == b""
