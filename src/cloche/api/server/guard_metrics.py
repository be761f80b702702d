"""Counts the guard's verdicts for Prometheus, from the entries that go to the audit log."""

from prometheus_client import CollectorRegistry, Counter

from cloche.core.audit import AuditEntry, AuditEvent
from cloche.core.verdicts import ArtifactVerdict, ClaimVerdict, Mode
from cloche.guard.caveats.wording import CODES


class GuardMetrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"cloche_{name}", meaning, labels, registry=registry)

        self._answers = counter("answers", "Answers, by mode.", "mode")
        self._idle = counter("answers_without_rounds", "Answers that were offered the interpreter and ran no code.")
        self._claims = counter("claims", "Figures and file references in answers, by verdict.", "verdict")
        self._artifacts = counter("artifacts", "Outputs of answers, by verdict.", "verdict")
        self._caveats = counter("caveats", "Flawed steps that answers rest on, by code.", "code")
        self._uploads = counter("uploads", "Uploads, by `accepted` or the refusal's code.", "outcome")
        self._blocked = counter("blocked_files", "Files that any code wrote and may not be downloaded.", "verdict")
        # A series must exist at zero, or the first refusal is invisible to `increase()`.
        for metric, values in ((self._answers, Mode), (self._claims, ClaimVerdict), (self._artifacts, ArtifactVerdict)):
            for value in values:
                metric.labels(value)
        for code in CODES:
            self._caveats.labels(code)

    def count(self, entry: AuditEntry) -> None:
        by_event = {
            AuditEvent.ANSWER: self._answers,
            AuditEvent.UPLOAD: self._uploads,
            AuditEvent.OUTPUT: self._blocked,
        }
        if metric := by_event.get(entry.event):
            metric.labels(entry.outcome).inc()
        if entry.rounds == 0:
            self._idle.inc()
        for metric, counts in ((self._claims, entry.claims), (self._artifacts, entry.artifacts)):
            for verdict, count in counts.items():
                metric.labels(verdict).inc(count)
        for code, count in entry.caveats.items():
            self._caveats.labels(code).inc(count)
