"""Traces the figures that were typed into a report. The document is what gets forwarded, so it is an answer too."""

import copy
import re
from collections.abc import Iterator
from dataclasses import replace

from cloche.core.verdicts import Claim, ClaimVerdict
from cloche.guard.claims.evidence import Evidence
from cloche.guard.claims.tracing import trace_figures
from cloche.guard.claims.values import Pool
from cloche.guard.deliveries.typed import Typed
from cloche.guard.draft import Document
from cloche.guard.references.finding import find_references

RAW_REFERENCE = "a reference is filled in only in the answer; in a file, use an f-string"


def trace_documents(evidence: Evidence) -> Iterator[Claim]:
    """A figure that code formatted into the text came from a variable, printed or not, and needs no claim.

    The claims have no span, since they stand nowhere in the answer.
    """
    turn = evidence.turn
    if not turn.documents:
        return
    cells = [execution.code for execution in (*turn.earlier, *turn.executions)]
    typed = Typed(cells)
    evidence = _with_true_parameters(evidence, typed)
    for document in turn.documents:
        raw = [(found.start, found.end) for found in find_references(document.text)]
        for text in dict.fromkeys(document.text[start:end] for start, end in raw):
            if any(text in code for code in cells):
                yield Claim(text, ClaimVerdict.MISMATCH, note=RAW_REFERENCE, document=document.name)
        yield from _figures(document, typed, evidence, raw)


def _figures(document: Document, typed: Typed, evidence: Evidence, skip: list[tuple[int, int]]) -> Iterator[Claim]:
    computed = [line.span() for line in re.finditer(r".+", document.text) if not typed.may_be_in(line[0])]
    for finding in trace_figures(document.text, evidence, skip=[*skip, *computed]):
        if typed.has(document.text, *finding.span):
            yield replace(finding.claim, start=None, end=None, document=document.name)


def _with_true_parameters(evidence: Evidence, typed: Typed) -> Evidence:
    """To the matcher, whatever a library was given is a parameter. That would let a report's text vouch for itself."""
    narrowed = copy.copy(evidence)
    narrowed.parameters = Pool(value for value in evidence.parameters.values if typed.computes_with(value.exact))
    return narrowed
