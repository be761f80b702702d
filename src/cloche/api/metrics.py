"""What one server counts for Prometheus. Labels are route patterns, never ids or names."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_BUCKETS_S = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 300)


class Metrics:
    """One for each server, at `app.state.metrics`."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.in_flight = Gauge("cloche_http_requests_in_flight", "Requests being served.", registry=self.registry)
        self._requests = Counter(
            "cloche_http_requests", "Requests answered.", ["method", "route", "status"], registry=self.registry
        )
        self._durations = Histogram(
            "cloche_http_request_duration_seconds",
            "Time from a request's start to its reply's end.",
            ["method", "route"],
            buckets=_BUCKETS_S,
            registry=self.registry,
        )

    def record(self, method: str, route: str, status: int, duration_s: float) -> None:
        self._requests.labels(method, route, status).inc()
        self._durations.labels(method, route).observe(duration_s)
