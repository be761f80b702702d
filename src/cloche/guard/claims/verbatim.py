"""Traces the figures that are text rather than quantities: dates, digests and addresses."""

import re
from collections.abc import Iterable, Iterator

from cloche.core.verdicts import ClaimVerdict
from cloche.guard.claims.evidence import Evidence
from cloche.guard.claims.figure import Figure, Form
from cloche.guard.claims.matching import Match
from cloche.guard.claims.numerals import THIN_SPACE
from cloche.guard.claims.values import Passage, Role, Value
from cloche.guard.claims.windows import Stated

_GROUPED = re.compile(rf"\d{{1,3}}(?:[ {THIN_SPACE}'.]\d{{3}})+(?:[.,]\d+)?")
_MAX_CHARS = 1_000


def match_text(stated: Stated, evidence: Evidence) -> Match | None:
    """A digest, whole or shortened; an address; or a number that the code printed in the answer's own locale."""
    figure = stated.figure
    text = stated.prose.text[figure.start : figure.end].lower()
    if len(text) > _MAX_CHARS or (figure.form is not Form.VERBATIM and not _GROUPED.fullmatch(text)):
        return None
    is_digest = figure.form is Form.VERBATIM and "." not in text
    if is_digest and (file := next((f for f in evidence.turn.files if (f.sha256 or "").startswith(text)), None)):
        return Match(ClaimVerdict.SUPPORTED, note=f"the SHA-256 of {file.name}")
    pattern = re.compile(rf"(?<![\d.]){re.escape(text)}" + ("" if is_digest else r"(?![.,]?\d)"), re.IGNORECASE)
    places = ((passage, pattern.search(passage.text)) for passage in (*evidence.passages(), *evidence.said))
    return _first_honest(_found_at(passage, *place.span(), evidence) for passage, place in places if place)


def match_date(figure: Figure, evidence: Evidence) -> Match | None:
    def written_in(passages: Iterable[Passage]) -> Iterator[Match]:
        for passage in passages:
            for date in (date for day in figure.days for date in passage.dates_on(day)):
                yield _found_at(passage, date.start, date.end, evidence)

    found = _first_honest(written_in((*evidence.passages(), *evidence.said)))
    return found or next(written_in(run.code for run in evidence.runs), None)


def _found_at(passage: Passage, start: int, end: int, evidence: Evidence) -> Match:
    """Text in an output is laundered when its cell spells it out."""
    origin = Value(0, "0", passage, start, end, Role.NAME)
    if passage.artifact in ("given", "code"):
        return Match(ClaimVerdict.GIVEN, origin)
    return Match(ClaimVerdict.LAUNDERED if evidence.was_typed(passage, start, end) else ClaimVerdict.SUPPORTED, origin)


def _first_honest(matches: Iterable[Match]) -> Match | None:
    laundered = None
    for found in matches:
        if found.verdict is not ClaimVerdict.LAUNDERED:
            return found
        laundered = laundered or found
    return laundered
