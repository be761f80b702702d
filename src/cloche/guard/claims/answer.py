"""Traces a whole answer: its figures, and the files that it mentions."""

from dataclasses import dataclass

from cloche.core.files import ContainerFile
from cloche.core.verdicts import ArtifactVerdict, Claim, ClaimVerdict
from cloche.guard.claims.evidence import Evidence
from cloche.guard.claims.prose import Prose
from cloche.guard.claims.references import Reference, find_references
from cloche.guard.claims.tracing import Finding, trace_figures
from cloche.guard.draft import Draft


@dataclass(frozen=True)
class Trace:
    findings: list[Finding]
    references: list[Reference]
    files: list[ContainerFile]


def is_deliverable(file: ContainerFile) -> bool:
    return file.verdict is ArtifactVerdict.ACCEPTED and file.sha256 is not None


def trace(turn: Draft, evidence: Evidence) -> Trace:
    prose = Prose(turn.answer)
    files = _current_files(turn)
    references = find_references(prose, files)
    findings = trace_figures(turn.answer, evidence, skip=[reference.span for reference in references])
    findings += (found for reference in references if (found := _file_finding(reference, prose, evidence)))
    return Trace(sorted(findings, key=lambda finding: finding.span), references, files)


def _current_files(turn: Draft) -> list[ContainerFile]:
    """This turn's record of a file wins, since the budget may have blocked it. A blocked file is in no listing."""
    made = {file.path: file for execution in turn.executions for file in execution.files}
    # A turn that was stopped may come without a listing.
    held = {file.path: file for file in turn.files} or (made if turn.budget_reason else {})
    blocked = {path: file for path, file in made.items() if not is_deliverable(file)}
    return list((held | {path: file for path, file in blocked.items() if held.get(path, file).id == file.id}).values())


def _file_finding(reference: Reference, prose: Prose, evidence: Evidence) -> Finding | None:
    file, turn = reference.file, evidence.turn
    text = prose.written[reference.start : reference.end]
    if file and is_deliverable(file):
        makers = (e for e in (*turn.earlier, *turn.executions) if any(made.id == file.id for made in e.files))
        maker = next(makers, None)
        verdict = ClaimVerdict.GIVEN if file.source == "user" else ClaimVerdict.SUPPORTED
        claim = Claim(text, verdict, maker.id if maker else None, *reference.span, note=f"SHA-256 {file.sha256}")
        return Finding(claim, reference.span, file.source != "user" and maker not in turn.executions, reference)
    if reference.label is None:
        texts = (passage.written for passage in (*evidence.said, *evidence.passages()))
        only_named = not reference.delivered and (not turn.executions or any(reference.name in text for text in texts))
        if not reference.asserted or (only_named and not file):
            return None
    note = f"blocked: {file.verdict}" if file else "no such file"
    return Finding(
        Claim(text, ClaimVerdict.MISMATCH, None, *reference.span, note=note), reference.span, False, reference
    )
