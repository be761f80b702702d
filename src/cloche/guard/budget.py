"""What one answer may spend: rounds of code, bytes of output and seconds. The clock is passed in."""

from dataclasses import dataclass, replace

from cloche.core.executions import Execution
from cloche.core.parts import Written
from cloche.core.policy import Policy
from cloche.core.sizes import format_size
from cloche.core.verdicts import ArtifactVerdict
from cloche.guard.outputs.quarantine import display_bytes, streams_of, text_bytes


@dataclass(frozen=True)
class Budget:
    """A caller's `max_rounds` can lower the policy's, never raise it."""

    policy: Policy
    started_s: float
    max_rounds: int | None = None
    rounds: int = 0
    spent_bytes: int = 0

    @property
    def remaining_bytes(self) -> int:
        return self.policy.budget_bytes - self.spent_bytes

    def charge(self, execution: Execution) -> "Budget":
        """Count one round. Files that did not fit count too, so that the budget is seen to have run out."""
        counted = (ArtifactVerdict.ACCEPTED, ArtifactVerdict.BUDGET_EXCEEDED)
        spent = _output_bytes(execution) + sum(file.bytes for file in execution.files if file.verdict in counted)
        return replace(self, rounds=self.rounds + 1, spent_bytes=self.spent_bytes + spent)

    def exhausted(self, now_s: float) -> str | None:
        """Why no more code may run, if so. An answer that comes after the last allowed round is within budget."""
        if self.max_rounds is not None and self.rounds >= self.max_rounds <= self.policy.max_rounds:
            return f"The request's limit of {_rounds(self.max_rounds)} of code was reached."
        if self.rounds >= self.policy.max_rounds:
            return f"The budget of {_rounds(self.policy.max_rounds)} of code ran out (CLOCHE_MAX_ROUNDS)."
        return self.overdrawn(now_s)

    def overdrawn(self, now_s: float) -> str | None:
        """Why the budget has run out even if no more code is wanted: too many bytes, or too long."""
        if self.spent_bytes > self.policy.budget_bytes:
            return f"The budget of {format_size(self.policy.budget_bytes)} of output ran out (CLOCHE_BUDGET_BYTES)."
        if self.remaining_s(now_s) == 0:
            return f"The budget of {self.policy.budget_s:g} seconds ran out (CLOCHE_BUDGET_S)."
        return None

    def remaining_s(self, now_s: float) -> float:
        return max(0.0, self.started_s + self.policy.budget_s - now_s)


def held_to(budget_bytes: int, execution: Execution) -> Execution:
    """With the verdict `budget_exceeded` on the files that do not fit."""
    room, parts = budget_bytes - _output_bytes(execution), []
    for part in execution.parts:
        if isinstance(part, Written) and part.file.verdict is ArtifactVerdict.ACCEPTED:
            if part.file.bytes <= room:
                room -= part.file.bytes
            else:
                part = Written(replace(part.file, verdict=ArtifactVerdict.BUDGET_EXCEEDED))
        parts.append(part)
    return replace(execution, parts=tuple(parts))


def _output_bytes(execution: Execution) -> int:
    texts = map(text_bytes, streams_of(execution).values())
    return sum(map(len, (*texts, *map(display_bytes, execution.displays))))


def _rounds(count: int) -> str:
    return "1 round" if count == 1 else f"{count} rounds"
