"""Traces the figures that were typed into a report. The document is what gets forwarded, so it is an answer too."""

import re
from collections.abc import Iterator
from dataclasses import replace

from cloche.core.verdicts import Claim, ClaimVerdict
from cloche.guard.claims.evidence import Evidence
from cloche.guard.claims.tracing import trace_figures
from cloche.guard.deliveries.typed import Typed
from cloche.guard.draft import Document
from cloche.guard.references.finding import find_references

RAW_REFERENCE = "a reference is filled in only in the answer; in a file, use an f-string"


def trace_documents(evidence: Evidence) -> Iterator[Claim]:
    """A figure that code formatted into the text came from a variable, printed or not, and needs no claim.

    The claims have no span, since they stand nowhere in the answer.
    """
    turn = evidence.turn
    cells = [execution.code for execution in (*turn.earlier, *turn.executions)] if turn.documents else []
    typed = Typed(cells)
    for document in turn.documents:
        raw = [(found.start, found.end) for found in find_references(document.text)]
        for text in dict.fromkeys(document.text[start:end] for start, end in raw):
            if any(text in code for code in cells):
                yield Claim(text, ClaimVerdict.MISMATCH, note=RAW_REFERENCE, document=document.name)
        yield from _figures(document, typed, evidence, raw)


def _figures(document: Document, typed: Typed, evidence: Evidence, skip: list[tuple[int, int]]) -> Iterator[Claim]:
    computed = [line.span() for line in re.finditer(r".+", document.text) if not typed.may_be_in(line[0])]
    for finding in trace_figures(document.text, evidence, skip=[*skip, *computed]):
        if not typed.has(document.text, *finding.span):
            continue
        claim = replace(finding.claim, start=None, end=None, document=document.name)
        # To the matcher, whatever a library was given is a parameter. That would let the report vouch for itself.
        rests_on_code = claim.execution_id and not claim.source and not finding.untraced and not finding.computed
        if rests_on_code and not typed.is_parameter(claim.text):
            claim = Claim(claim.text, ClaimVerdict.MISMATCH, claim.execution_id, document=document.name)
        yield claim
