"""OpenTelemetry spans for answers, model calls and cells.

They are wrapped around a finished engine, so that one without tracing does no work for them. A span holds only what
cloche or its operator made: ids, counts, codes and the model's name. No message is recorded, since any may quote data.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from opentelemetry.trace import Span, SpanKind, StatusCode, Tracer
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from cloche.agent.jobs import Job
from cloche.core.answers import Answer
from cloche.core.cancellation import Cancellation
from cloche.core.errors import ClocheError
from cloche.core.executions import Cell, Execution, Status
from cloche.engine.engine import Engine
from cloche.models.port import Model, ModelReply, ModelRequest, Wrapping
from cloche.models.transport import trace_headers


def trace_work(engine: Engine, tracer: Tracer) -> None:
    agent, containers = engine.agent, engine.containers
    start, model_named, run = agent.running.start, agent.models.get, containers.run

    def start_answer(tenant: str, job: Job, store: Callable[[], None], work: Callable[[], Answer]) -> None:
        def traced_work() -> Answer:
            with _span(tracer, "answer") as span:
                _describe_answer(span, answer := work())
                return answer

        start(tenant, job, store, work if job.first.is_cell else traced_work)

    def traced_model(name: str | None = None) -> Model:
        return _TracedModel(model_named(name), tracer)

    def run_cell(tenant: str, container_id: str, cell: Cell, **options: Any) -> Execution:
        with _span(tracer, "cell") as span:
            _describe_cell(span, execution := run(tenant, container_id, cell, **options))
            return execution

    agent.running.start = start_answer  # type: ignore[method-assign]
    agent.models.get = traced_model  # type: ignore[method-assign]
    containers.run = run_cell  # type: ignore[method-assign]


def mark_failed(span: Span, code: str) -> None:
    span.set_attribute("error.type", code)
    span.set_status(StatusCode.ERROR)


class _TracedModel(Wrapping):
    def __init__(self, model: Model, tracer: Tracer) -> None:
        super().__init__(model)
        self._tracer = tracer

    def reply(self, request: ModelRequest, *, timeout_s: float, cancellation: Cancellation | None = None) -> ModelReply:
        with _span(self._tracer, f"chat {self.name}", SpanKind.CLIENT) as span:
            span.set_attributes({"gen_ai.operation.name": "chat", "gen_ai.request.model": self.name})
            headers: dict[str, str] = {}
            TraceContextTextMapPropagator().inject(headers)
            before = trace_headers.set(headers)
            try:
                reply = self._model.reply(request, timeout_s=timeout_s, cancellation=cancellation)
            finally:
                trace_headers.reset(before)
            span.set_attribute("gen_ai.usage.input_tokens", reply.input_tokens)
            span.set_attribute("gen_ai.usage.output_tokens", reply.output_tokens)
            span.set_attribute("gen_ai.usage.cache_read.input_tokens", reply.cached_tokens)
            return reply


@contextmanager
def _span(tracer: Tracer, name: str, kind: SpanKind = SpanKind.INTERNAL) -> Iterator[Span]:
    """By default the SDK would record an exception's message and stack."""
    with tracer.start_as_current_span(name, kind=kind, record_exception=False, set_status_on_exception=False) as span:
        try:
            yield span
        except Exception as error:
            mark_failed(span, error.code if isinstance(error, ClocheError) else type(error).__name__)
            raise


def _describe_answer(span: Span, answer: Answer) -> None:
    span.set_attribute("cloche.answer.id", answer.id)
    span.set_attribute("cloche.answer.status", answer.status.value)
    span.set_attribute("cloche.notices", [notice.code for notice in answer.all_notices])
    if answer.grounding:
        span.set_attribute("cloche.answer.mode", answer.grounding.mode.value)
    if answer.error:
        mark_failed(span, answer.error.code)


def _describe_cell(span: Span, execution: Execution) -> None:
    span.set_attribute("cloche.execution.id", execution.id)
    span.set_attribute("cloche.execution.language", execution.language)
    span.set_attribute("cloche.execution.status", execution.status.value)
    span.set_attribute("cloche.execution.duration_ms", execution.duration_ms)
    span.set_attribute("cloche.container.id", execution.container_id)
    span.set_attribute("cloche.notices", [notice.code for notice in execution.notices])
    if execution.status not in (Status.OK, Status.CANCELLED):
        mark_failed(span, execution.status.value)
