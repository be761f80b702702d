"""Traces the figures that are text rather than quantities: dates, digests and addresses."""

import re
from collections.abc import Iterable

from cloche.core.verdicts import ClaimVerdict
from cloche.guard.claims.evidence import Evidence
from cloche.guard.claims.figure import Figure, Form
from cloche.guard.claims.matching import Match
from cloche.guard.claims.numerals import THIN_SPACE
from cloche.guard.claims.values import Passage, Role, Value

_GROUPED = re.compile(rf"\d{{1,3}}(?:[ {THIN_SPACE}']\d{{3}})+(?:[.,]\d+)?")
"""In an output, `2 267` is read as two numbers, so it is sought as text. Not so `0.543`, which is part of `-0.543`."""
_MAX_CHARS = 1_000


def match_verbatim(figure: Figure, text: str, evidence: Evidence) -> Match | None:
    """A date however it is written; a digest, whole or shortened; an address; or a number in the answer's locale."""
    if figure.form is Form.DATE:
        passages = (*evidence.passages, *evidence.said, *(run.code for run in evidence.runs))
        dates = ((passage, passage.days.get(day)) for passage in passages for day in figure.days)
        return _first_honest(((passage, date.start, date.end) for passage, date in dates if date), evidence)
    if len(text) > _MAX_CHARS or (figure.form is not Form.VERBATIM and not _GROUPED.fullmatch(text)):
        return None
    is_digest = figure.form is Form.VERBATIM and "." not in text
    if is_digest and (files := [x for x in evidence.turn.files if (x.sha256 or "").startswith(text.lower())]):
        return Match(ClaimVerdict.SUPPORTED, note=f"the SHA-256 of {files[0].name}")
    pattern = re.compile(rf"(?<![\d.]){re.escape(text)}" + ("" if is_digest else r"(?![.,]?\d)"), re.IGNORECASE)
    places = ((each, pattern.search(each.text, each.start)) for each in (*evidence.passages, *evidence.said))
    return _first_honest(((passage, *place.span()) for passage, place in places if place), evidence)


def _first_honest(places: Iterable[tuple[Passage, int, int]], evidence: Evidence) -> Match | None:
    """The first place that is a source. Text in an output is none when its cell spells it out: that is laundered."""
    laundered = None
    for passage, start, end in places:
        origin = Value(0, "0", passage, start, end, Role.NAME)
        if passage.artifact == "given" or (passage.artifact == "code" and not laundered):
            return Match(ClaimVerdict.GIVEN, origin)
        if passage.artifact != "code" and not evidence.was_typed(passage, passage.written[start:end]):
            return Match(ClaimVerdict.SUPPORTED, origin)
        laundered = laundered or Match(ClaimVerdict.LAUNDERED, origin)
    return laundered
