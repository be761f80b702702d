"""What one answer may spend: rounds of code, bytes of output and seconds. The clock is passed in."""

from dataclasses import dataclass, replace

from cloche.core.executions import Execution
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

    def charge(self, execution: Execution) -> tuple["Budget", Execution]:
        """Count one round. Files that no longer fit come back marked `budget_exceeded`."""
        spent = self.spent_bytes + sum(len(text_bytes(text)) for text in streams_of(execution).values())
        spent += sum(len(display_bytes(display)) for display in execution.displays)
        files, refused = [], 0
        for file in execution.files:
            if file.verdict is ArtifactVerdict.ACCEPTED:
                if spent + file.bytes <= self.policy.budget_bytes:
                    spent += file.bytes
                else:
                    refused += file.bytes
                    file = replace(file, verdict=ArtifactVerdict.BUDGET_EXCEEDED)
            files.append(file)
        budget = replace(self, rounds=self.rounds + 1, spent_bytes=spent + refused)
        return budget, replace(execution, files=tuple(files)) if refused else execution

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


def _rounds(count: int) -> str:
    return "1 round" if count == 1 else f"{count} rounds"
