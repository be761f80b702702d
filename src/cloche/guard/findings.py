"""All that one answer claims, each with its verdict: figures, references, files, charts and the text of its reports."""

from collections.abc import Sequence
from dataclasses import dataclass

from cloche.core.files import ContainerFile
from cloche.core.verdicts import UNTRACED, Claim, ClaimVerdict
from cloche.guard.claims.evidence import Evidence
from cloche.guard.claims.prose import Prose
from cloche.guard.claims.tracing import Finding, trace_figures
from cloche.guard.claims.written import Written
from cloche.guard.deliveries.documents import trace_documents
from cloche.guard.deliveries.files import Delivery, current_files, trace_files
from cloche.guard.deliveries.mentions import Mention, find_mentions
from cloche.guard.deliveries.promises import broken_promises, shortfall_of
from cloche.guard.draft import Failed


@dataclass(frozen=True)
class Findings:
    figures: list[Finding]
    failed: list[Finding]
    """References that have no value."""
    deliveries: list[Delivery]
    in_documents: list[Claim]
    mentions: list[Mention]
    files: list[ContainerFile]

    @property
    def in_text(self) -> list[Finding]:
        return sorted([*self.figures, *self.failed, *self.deliveries], key=lambda finding: finding.span)

    @property
    def untraced_in_documents(self) -> list[Claim]:
        return [claim for claim in self.in_documents if claim.verdict in UNTRACED]


def find_all(evidence: Evidence) -> Findings:
    turn = evidence.turn
    prose, files = Prose(turn.answer), current_files(turn)
    mentions = [m for m in find_mentions(prose, files) if m.file or not _is_within(m, turn.written)]
    named = [mention.span for mention in mentions]
    marks = [(failed.start, failed.end) for failed in turn.failed]
    short = shortfall_of(turn.executions, files)
    not_the_models = [*named, *marks, *((written.start, written.end) for written in turn.written)]
    return Findings(
        figures=trace_figures(turn.answer, evidence, written=turn.written, skip=[*named, *marks]),
        failed=[_failure(turn.answer, failed) for failed in turn.failed],
        deliveries=[
            *trace_files(mentions, evidence, short.unfinished),
            *broken_promises(prose, short, not_the_models, [m.span for m in mentions if not _is_upload(m)]),
        ],
        in_documents=list(trace_documents(evidence)),
        mentions=mentions,
        files=files,
    )


def _is_within(mention: Mention, written: Sequence[Written]) -> bool:
    """A file's name among the user's data promises nothing."""
    return any(each.start <= mention.start and mention.end <= each.end for each in written)


def _is_upload(mention: Mention) -> bool:
    return mention.file is not None and mention.file.source == "user"


def _failure(answer: str, failed: Failed) -> Finding:
    span, expression = (failed.start, failed.end), failed.reference.expression
    claim = Claim(answer[slice(*span)], ClaimVerdict.MISMATCH, None, *span, note=failed.error, expression=expression)
    return Finding(claim, span)
