"""Spans, as a collector on loopback gets them."""

import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from cloche.api.server import run
from tests.people.calls import MCP_HEADERS, rpc
from tests.support.responses import AUTO
from tests.support.scripted import Raw, Run, Say
from tests.support.server import Server, eventually

SECRET = "zebra"
CALLER = "00f067aa0ba902b7"
ENDPOINT = {"OTEL_EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:4318"}


class Collector(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def collector():
    with ThreadingHTTPServer(("127.0.0.1", 0), Collector) as running:
        running.bodies = []
        threading.Thread(target=running.serve_forever, args=(0.05,), daemon=True).start()
        yield running
        running.shutdown()


def traced(number, flags="01"):
    return {"traceparent": f"00-{number:032x}-{CALLER}-{flags}", "tracestate": f"a={SECRET}", "baggage": f"a={SECRET}"}


def facts(span):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in span.attributes}


@pytest.mark.slow
def test_spans_continue_the_callers_trace_and_hold_no_user_data(tmp_path, collector):
    server = Server(tmp_path)
    server.env |= {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{collector.server_port}", "no_proxy": "*"}
    with server:
        http, asked = server.client(server.new_key(SECRET, user=SECRET)), {"input": SECRET, "tools": AUTO}
        failing = Run(f"print('{SECRET}'); open('{SECRET}.txt', 'w'); raise type('{SECRET}', (Exception,), {{}})")
        server.model.script(failing, Say(f"No {SECRET}."))
        reply = http.post("/v1/responses", json=asked | {"model": SECRET}, headers=traced(1)).raise_for_status()
        sent_on = list(server.model.headers)

        server.model.script(Raw(400, {"error": {"message": SECRET}}))
        gone = {"type": "code_interpreter_call", "code": SECRET, "container_id": SECRET}
        refused = http.post("/v1/responses", json=asked | {"input": [gone]}, headers=traced(2))
        http.post("/mcp", json=rpc("run_python", code=f"'{SECRET}'"), headers=MCP_HEADERS | traced(3))
        http.post(f"/v1/containers/{SECRET}/executions?{SECRET}", json={"code": SECRET}, headers=traced(4))
        http.get("/v1/files", headers=traced(5, flags="00"))
        http.get("/healthz", headers=traced(6))
        assert http.get("/v1/models", headers={"traceparent": SECRET}).is_success

        server.model.script(Run("import time; time.sleep(0.5)"), Say("Done."))
        later = http.post("/v1/responses", json=asked | {"background": True}, headers=traced(7)).json()["id"]
        eventually(lambda: http.get(f"/v1/responses/{later}", headers=traced(5, "00")).json()["status"] == "completed")

    assert SECRET.encode() not in b"".join(collector.bodies) + b"".join(map(bytes, sent_on))
    batches = [each for body in collector.bodies for each in ExportTraceServiceRequest.FromString(body).resource_spans]
    assert {facts(batch.resource)["service.name"] for batch in batches} == {"cloche"}
    spans = [span for batch in batches for scope in batch.scope_spans for span in scope.spans]
    spans.sort(key=lambda span: span.start_time_unix_nano)
    names = {span.span_id.hex(): span.name for span in spans} | {CALLER: "caller"}

    def of(number):
        return [span for span in spans if int.from_bytes(span.trace_id) == number]

    def tree(number):
        return [f"{names.get(span.parent_span_id.hex())} > {span.name}" for span in of(number)]

    rounds = ["answer > chat scripted", "answer > cell", "answer > chat scripted"]
    assert tree(1) == tree(7) == ["caller > POST /v1/responses", "POST /v1/responses > answer", *rounds]
    request, answer, chat, cell, _ = map(facts, of(1))
    assert request["cloche.request.id"] == reply.headers["x-request-id"]
    assert (answer["cloche.answer.id"], answer["cloche.answer.status"]) == (reply.json()["id"], "completed")
    assert (chat["gen_ai.usage.input_tokens"], chat["gen_ai.usage.output_tokens"]) == (10, 5)
    assert (cell["cloche.execution.id"], cell["error.type"]) == (reply.json()["output"][0]["id"], "error")
    assert sent_on[0]["traceparent"].startswith(f"00-{1:032x}-{of(1)[2].span_id.hex()}-")

    assert [facts(span)["error.type"] for span in of(2)[1:]] == [refused.json()["error"]["code"]] * 2
    assert tree(3) == ["caller > POST /mcp", "POST /mcp > cell"]
    assert tree(4)[0] == "caller > POST /v1/containers/{container_id}/executions"
    assert of(5) == of(6) == []
    assert [span.parent_span_id for span in spans if span.name == "GET /v1/models"] == [b""]


def test_a_server_without_a_collector_loads_no_exporter_and_sends_no_header(server):
    server.http.post("/v1/responses", json={"input": "Hello"}, headers=traced(1)).raise_for_status()
    assert "traceparent" not in server.model.headers[0]
    assert "_upb" not in Path(f"/proc/{server.process.pid}/maps").read_text()  # protobuf, which the exporter imports


def test_without_the_extra_the_server_names_what_to_install_and_goes_on(monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "opentelemetry.exporter.otlp.proto.http.trace_exporter", None)
    run.Server._start_tracing(object())
    assert "opentelemetry-sdk" in caplog.text


@pytest.mark.parametrize(
    ("environ", "is_wanted"),
    [
        ({}, False),
        (ENDPOINT, True),
        ({"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": "http://127.0.0.1:4318/v1/traces"}, True),
        (ENDPOINT | {"OTEL_SDK_DISABLED": "TRUE"}, False),
        (ENDPOINT | {"OTEL_TRACES_EXPORTER": "none"}, False),
    ],
)
def test_opentelemetrys_own_variables_turn_it_on_and_off(environ, is_wanted):
    assert run.is_tracing_wanted(environ) is is_wanted
