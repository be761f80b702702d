"""Sends spans to an OpenTelemetry collector, and gives each request one, under the caller's `traceparent`."""

from importlib.metadata import version

from fastapi import FastAPI
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import SpanKind, Tracer
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from cloche.api.server.logs import request_id
from cloche.api.server.middleware import PROBES
from cloche.engine.engine import Engine
from cloche.engine.tracing import mark_failed, trace_work


def start_tracing(app: FastAPI, engine: Engine) -> None:
    """The SDK reads its own variables, and sends the last spans as the process exits.

    The provider is not made the global one: libraries would then add spans of their own, which hold users' data.
    """
    resource = Resource.create({"service.version": version("cloche")})
    if str(resource.attributes["service.name"]).startswith("unknown_service"):
        resource = resource.merge(Resource({"service.name": "cloche"}))
    provider = TracerProvider(resource=resource)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    tracer = provider.get_tracer("cloche")
    trace_work(engine, tracer)
    app.add_middleware(_RequestSpans, tracer)


class _RequestSpans:
    """It stands outside `RequestMiddleware`, and copies from that one's log line."""

    def __init__(self, app: ASGIApp, tracer: Tracer) -> None:
        self._app, self._tracer = app, tracer

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in PROBES:
            await self._app(scope, receive, send)
            return
        # `tracestate` and `baggage` are free text from the caller, and would be exported and sent on to the model.
        carrier = {"traceparent": Headers(scope=scope).get("traceparent", "")}
        parent = TraceContextTextMapPropagator().extract(carrier, Context())
        with self._tracer.start_as_current_span(
            scope["method"], parent, SpanKind.SERVER, record_exception=False, set_status_on_exception=False
        ) as span:
            await self._app(scope, receive, send)
            logged = scope["cloche.logged"]
            span.update_name(f"{logged['method']} {logged['route']}")
            span.set_attribute("http.request.method", logged["method"])
            span.set_attribute("http.route", logged["route"])
            span.set_attribute("http.response.status_code", logged["status"])
            span.set_attribute("cloche.request.id", request_id.get() or "")
            if logged["status"] >= 500:
                mark_failed(span, logged["error"] or str(logged["status"]))
