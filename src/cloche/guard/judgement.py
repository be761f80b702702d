"""Judges one answer: traces its claims, finds its mode, and gives the text that may be delivered."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from cloche.core.executions import Status
from cloche.core.policy import GuardLevel
from cloche.core.transcript import Citation
from cloche.core.verdicts import Artifact, ArtifactVerdict, Claim, Grounding, Mode
from cloche.guard import explanations
from cloche.guard.claims.answer import Trace, is_deliverable, trace
from cloche.guard.claims.evidence import Evidence
from cloche.guard.claims.tracing import Finding
from cloche.guard.draft import Draft
from cloche.guard.marking import NO_FILE_MARK, UNTRACED_MARK, Edit, Edited, remote_images
from cloche.guard.modes import Facts, mode_of
from cloche.guard.outputs.quarantine import is_picture

__all__ = ["Draft", "Judgement", "judge"]


@dataclass(frozen=True)
class Judgement:
    text: str
    grounding: Grounding
    repair: str | None
    """What to tell the model for its one retry; None when there is nothing that it could mend."""
    citations: tuple[Citation, ...]


def judge(turn: Draft, level: GuardLevel) -> Judgement:
    evidence = Evidence(turn)
    traced = trace(turn, evidence)
    artifacts = tuple(artifact for run in evidence.current for artifact in run.presented.artifacts)
    blocked = _blocked(artifacts, traced)
    ran = bool(turn.executions)
    strict = level is GuardLevel.STRICT and turn.interpreter_offered
    mode = mode_of(_facts(turn, artifacts, blocked, traced), strict=strict)

    figures = [finding.claim for finding in traced.findings if finding.untraced and not finding.reference]
    files = [finding.claim for finding in traced.findings if finding.untraced and finding.reference]
    reasons = [turn.budget_reason] if turn.budget_reason else []
    reasons += explanations.reasons(figures, files, blocked, ran)
    reasons += [explanations.ONLY_WEAK] if mode is not Mode.CONVERSATIONAL and _only_weak(traced.findings) else []
    repair = explanations.repair(figures, files, ran) if (figures or files) and turn.interpreter_offered else None
    if strict and not ran:
        reasons.append(explanations.STRICT_NO_RUN)
        repair = repair or explanations.RUN_FIRST

    may_change = level is not GuardLevel.REPORT and turn.interpreter_offered
    if may_change and mode is Mode.REFUSED:
        text, edited = explanations.refusal(reasons, evidence.last_computed_output()), None
    else:
        images = list(remote_images(turn.answer))
        reasons += [explanations.REMOTE_IMAGE] if images else []
        marks = () if turn.structured else _marks(traced.findings)
        edited = Edited(turn.answer, [*marks, *images] if may_change else ())
        text = edited.text
    claims = tuple(_placed(finding.claim, edited) for finding in traced.findings)
    grounding = Grounding(mode, ran, tuple(reasons), claims, artifacts)
    return Judgement(text, grounding, repair, _citations(turn, traced, edited))


def _blocked(artifacts: Sequence[Artifact], traced: Trace) -> list[Artifact]:
    """A scratch file of a disallowed type, such as model.pkl, counts only if the answer mentions it."""
    mentioned = {reference.file.name for reference in traced.references if reference.file}
    return [
        artifact
        for artifact in artifacts
        if artifact.verdict is not ArtifactVerdict.ACCEPTED
        and not (
            artifact.verdict is ArtifactVerdict.DISALLOWED_MIME and artifact.file_id and artifact.name not in mentioned
        )
    ]


def _facts(turn: Draft, artifacts: Sequence[Artifact], blocked: Sequence[Artifact], traced: Trace) -> Facts:
    accepted = [artifact for artifact in artifacts if artifact.verdict is ArtifactVerdict.ACCEPTED]
    succeeded = {execution.id for execution in turn.executions if execution.status is Status.OK}
    charted = {e.id for e in turn.executions if any(map(is_picture, e.displays))}
    return Facts(
        ran=bool(turn.executions),
        budget_spent=turn.budget_reason is not None,
        accepted=bool(accepted),
        accepted_from_success=any(artifact.execution_id in succeeded for artifact in accepted),
        accepted_file_or_chart=any(a.file_id or (a.name == "display" and a.execution_id in charted) for a in accepted),
        blocked=bool(blocked),
        untraced=any(finding.untraced for finding in traced.findings),
        computed=any(finding.computed for finding in traced.findings),
        only_weak=_only_weak(traced.findings),
        recalled=any(finding.recalled for finding in traced.findings),
    )


def _only_weak(findings: Sequence[Finding]) -> bool:
    figures = [finding for finding in findings if not finding.reference]
    return any(figure.weak for figure in figures) and not any(figure.computed for figure in figures)


def _marks(findings: Sequence[Finding]) -> Iterator[Edit]:
    for finding in findings:
        if finding.untraced:
            start, end = finding.span
            if finding.reference and finding.reference.label is not None:
                yield Edit(start, end, finding.reference.label or "image")
            yield Edit(end, end, NO_FILE_MARK if finding.reference else UNTRACED_MARK)


def _placed(claim: Claim, edited: Edited | None) -> Claim:
    if edited is None or claim.start is None or claim.end is None:
        return replace(claim, start=None, end=None)
    start, end = edited.span(claim.start, claim.end)
    return replace(claim, start=start, end=end)


def _citations(turn: Draft, traced: Trace, edited: Edited | None) -> tuple[Citation, ...]:
    cited = [
        Citation(reference.file, *edited.span(*reference.span))
        for reference in traced.references
        if edited and reference.file and is_deliverable(reference.file)
    ]
    mentioned = {citation.file.path for citation in cited}
    made = {file.path for execution in turn.executions for file in execution.files} - mentioned
    return (*cited, *(Citation(file) for file in traced.files if file.path in made and is_deliverable(file)))
