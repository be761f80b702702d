"""What a check of the machine found."""

from dataclasses import dataclass

from cloche.core.errors import IsolationUnavailable


@dataclass(frozen=True)
class Finding:
    """One line of `cloche doctor`. Without a `required` one, no code runs."""

    name: str
    ok: bool
    detail: str
    fix: str = ""
    required: bool = False


def obstacle(findings: list[Finding]) -> str | None:
    """The first thing that keeps code from running, with its fix."""
    for finding in findings:
        if finding.required and not finding.ok:
            return f"No code will run, because it cannot be isolated. {finding.name}: {finding.detail}. {finding.fix}"
    return None


def require(findings: list[Finding]) -> None:
    if message := obstacle(findings):
        raise IsolationUnavailable(message)
