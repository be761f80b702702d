"""The page behind a reply's last line: why the answer has its mode, where each figure came from, and what ran."""

from html import escape

from fastapi.responses import HTMLResponse

from cloche.core.answers import AnswerStatus
from cloche.core.verdicts import Claim, ClaimVerdict, Grounding, Mode
from cloche.engine.views import Step, Turn

_MODES = {
    Mode.GROUNDED: "Grounded",
    Mode.PARTIAL: "Partial",
    Mode.REFUSED: "Refused",
    Mode.CONVERSATIONAL: "Conversational",
}
_ENDINGS = {AnswerStatus.FAILED: "Failed", AnswerStatus.CANCELLED: "Stopped"}
_VERDICTS = {
    ClaimVerdict.SUPPORTED: "Traced",
    ClaimVerdict.DERIVED: "Derived",
    ClaimVerdict.GIVEN: "Given",
    ClaimVerdict.WEAK: "Weak",
    ClaimVerdict.MISMATCH: "Not traced",
    ClaimVerdict.LAUNDERED: "Typed in",
}
_HEADERS = {
    "content-security-policy": "sandbox; default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'",
    "cache-control": "private, no-store",
    "referrer-policy": "no-referrer",
    "x-robots-tag": "noindex",
}
_HEAD = """<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>Trace of an answer</title><style>
:root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif }
body { max-width: 50rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h2 { font-size: 1.1rem; margin-top: 2rem }
p { white-space: pre-wrap }
pre { padding: .75rem; border: 1px solid #8884; border-radius: 6px; overflow: auto; font-size: .85rem }
pre.code { background: #8882 }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; vertical-align: top; padding: .3rem .75rem .3rem 0; border-bottom: 1px solid #8884 }
</style>"""


def outcome(status: AnswerStatus, grounding: Grounding | None) -> str:
    """In the console's words."""
    return _ENDINGS.get(status) or (_MODES[grounding.mode] if grounding else "In progress")


def trace_page(turn: Turn) -> HTMLResponse:
    grounding = turn.grounding or Grounding(Mode.REFUSED, False)
    remarks = [*grounding.reasons, *(caveat.message for caveat in grounding.caveats)]
    numbers: dict[str | None, str] = {step.id: f"Step {number}" for number, step in enumerate(turn.steps, 1)}
    parts = [_HEAD, _tag("h1", outcome(turn.status, turn.grounding)), *(_tag("p", remark) for remark in remarks)]
    for title, text in (("Question", turn.question), ("Answer", turn.text)):
        parts += [_tag("h2", title), _tag("p", text)] if text else []
    if grounding.claims:
        parts += ["<h2>Figures and files</h2><p>A traced figure came from code that ran. It can still be wrong.</p>"]
        parts += ["<table><tr><th>Claim<th>Verdict<th>From<th>Evidence"]
        parts += [*(_row(claim, numbers) for claim in grounding.claims), "</table>"]
    parts += [_step(step, numbers[step.id]) for step in turn.steps]
    parts += [_tag("h2", "Receipt"), _tag("p", grounding.receipt_id)] if grounding.receipt_id else []
    return HTMLResponse("\n".join(parts).encode(errors="replace"), headers=_HEADERS)


def _row(claim: Claim, numbers: dict[str | None, str]) -> str:
    step = numbers.get(claim.execution_id, "An earlier turn" if claim.execution_id else "")
    evidence = claim.expression or (claim.source.line if claim.source else "") or claim.note or ""
    return "<tr>" + "".join(_tag("td", text) for text in (claim.text, _VERDICTS[claim.verdict], step, evidence))


def _step(step: Step, title: str) -> str:
    head = f'{_tag("h2", title)}<pre class="code">{escape(step.code)}</pre>'
    if (ran := step.execution) is None:
        return head + "<p>Its output is not on record.</p>"
    error = (ran.error.traceback or f"{ran.error.name}: {ran.error.message}") if ran.error else None
    return head + "".join(_tag("pre", text) for text in (ran.stdout, ran.stderr, ran.result, error) if text)


def _tag(name: str, text: str) -> str:
    return f"<{name}>{escape(text)}</{name}>"
