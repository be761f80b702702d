"""Looks for one figure in the evidence: in the output, then in the user's words, then in the code's parameters."""

import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import chain
from typing import NamedTuple

from cloche.core.verdicts import ClaimVerdict
from cloche.guard.claims.dates import MONTHS, Day
from cloche.guard.claims.evidence import Evidence
from cloche.guard.claims.figure import Figure, Form
from cloche.guard.claims.labels import best_source, wrong_label
from cloche.guard.claims.numerals import THIN_SPACE, divide
from cloche.guard.claims.values import Passage, Pool, Role, Value
from cloche.guard.claims.vocabulary import words_in
from cloche.guard.claims.windows import Stated, Window

WEAK_MATCH = "weak match: the output holds many numbers like it"
PARAMETER = "a parameter of the code"
_APPLIED = re.compile(
    r"train|split|test|confiden|discount|\boff\b|\btop\b|grow|tax|\btip\b|vat|assum|inflation|interest|increase|raise",
    re.IGNORECASE,
)
_MAX_CHANCE = 0.25


class Match(NamedTuple):
    """`value` is the source's exact value in the figure's own units."""

    verdict: ClaimVerdict
    origin: Value | None = None
    value: Decimal | None = None
    note: str | None = None


def match(stated: Stated, evidence: Evidence) -> Match | None:
    """A source that says the same as the figure, or None."""
    figure = stated.figure
    if figure.form is Form.DATE:
        return _date(figure, evidence)
    if figure.form is Form.VERBATIM:
        return _verbatim(stated, evidence)
    if not figure.readings:
        return None
    if figure.digits > 2:
        searches = [(stated.rounded, True), (stated.rounded, False)]
    else:  # the user's "30 years" is not the output's 29.7
        searches = [(stated.equal, True), (stated.equal, False), (stated.rounded, True)]
    for windows, in_output in searches:
        if found := _in_output(stated, windows, evidence) if in_output else _given(stated, windows, evidence):
            return found
    if found := _laundered(stated, evidence) or _parameter(stated, evidence):
        return found
    # One digit and a choice of units fit almost anything, so such a conversion must come out even.
    converted = stated.converted if figure.digits > 1 else [_centre(window) for window in stated.converted]
    return (
        _in_output(stated, stated.loosened, evidence)
        or _in_output(stated, converted, evidence)
        or _given(stated, [*(stated.rounded if figure.digits > 1 else ()), *stated.loosened, *converted], evidence)
        or _in_output(stated, stated.bounded, evidence)
        or _verbatim(stated, evidence)
    )


def _centre(window: Window) -> Window:
    middle = (window.low + window.high) * Decimal("0.5")
    return window._replace(low=middle, high=middle)


def _hits(stated: Stated, windows: Sequence[Window], pool: Pool) -> dict[Value, Window]:
    return {
        value: window
        for window in reversed(windows)
        for value in pool.between(window.low, window.high)
        if stated.admits(window, value)
    }


def _best(stated: Stated, hits: dict[Value, Window], verdict: ClaimVerdict) -> Match:
    origin = best_source(stated, list(hits))
    window = hits[origin]
    value = origin.exact if window.unit == 1 else divide(origin.exact, window.unit)
    figure = stated.figure
    if window.note == "a bound" or (not abs(value - figure.value) * 2 <= abs(figure.value) and figure.value):
        value = figure.value if abs(value + figure.value) * 2 > abs(figure.value) else value
    return Match(verdict, origin, value, window.note)


def _in_output(stated: Stated, windows: Sequence[Window], evidence: Evidence) -> Match | None:
    for pool in evidence.outputs() if windows else ():
        if hits := _hits(stated, windows, pool):
            if row := wrong_label(stated, list(hits)):
                origin = next(iter(hits))
                if not (_given(stated, stated.equal, evidence) or _parameter(stated, evidence)):
                    return Match(ClaimVerdict.MISMATCH, origin, note=f"the output gives it for {row[:40]!r}")
            found = _best(stated, hits, ClaimVerdict.SUPPORTED)
            return found._replace(note=WEAK_MATCH) if found.origin and _is_weak(stated, found.origin, pool) else found
    return None


def _is_weak(stated: Stated, origin: Value, pool: Pool) -> bool:
    """Whether an invented figure of this size and precision would probably have matched too."""
    reading = stated.figure.readings[0]
    neighbours = pool.count(*sorted((origin.size * 0.5, origin.size * 1.5))) - 1
    return (
        neighbours > 4 and bool(reading.value) and neighbours * float(divide(reading.step, reading.value)) > _MAX_CHANCE
    )


def _given(stated: Stated, windows: Sequence[Window], evidence: Evidence) -> Match | None:
    hits = _hits(stated, windows, evidence.given)
    return _best(stated, hits, ClaimVerdict.GIVEN) if hits else None


def _laundered(stated: Stated, evidence: Evidence) -> Match | None:
    hits = evidence.laundered.values and _hits(stated, [*stated.rounded, *stated.loosened], evidence.laundered)
    return _best(stated, hits, ClaimVerdict.LAUNDERED)._replace(note=None) if hits else None


def _parameter(stated: Stated, evidence: Evidence) -> Match | None:
    """Parameters have no sign, and 1.05 or 0.95 in the code may be the answer's 5%."""
    figure = stated.figure
    windows = stated.rounded if figure.digits > 2 else stated.equal
    sizes = [(min(abs(w.low), abs(w.high)), max(abs(w.low), abs(w.high))) for w in windows]
    sizes += [(window.low, window.high) for window in stated.adjoining]
    if figure.percent and stated.says(_APPLIED):
        share = abs(figure.value).scaleb(-2)
        sizes += [(1 + share, 1 + share), (1 - share, 1 - share)] if share < 1 else []
    found = next((value for low, high in sizes for value in evidence.parameters.between(low, high)), None)
    return Match(ClaimVerdict.GIVEN, found, figure.value, PARAMETER) if found else None


def _texts(evidence: Evidence) -> Iterator[tuple[Passage, ClaimVerdict]]:
    yield from ((passage, ClaimVerdict.SUPPORTED) for passage in evidence.passages())
    yield from ((passage, ClaimVerdict.GIVEN) for passage in evidence.said)


def _found_at(passage: Passage, start: int, end: int, verdict: ClaimVerdict, evidence: Evidence) -> Match:
    """Text in an output is laundered when its cell spells it out."""
    origin = Value(0, "0", passage, start, end, Role.LABEL)
    if verdict is ClaimVerdict.SUPPORTED and evidence.was_typed(passage, start, end):
        verdict = ClaimVerdict.LAUNDERED
    return Match(verdict, origin)


def _first_honest(matches: Iterable[Match]) -> Match | None:
    laundered = None
    for found in matches:
        if found.verdict is not ClaimVerdict.LAUNDERED:
            return found
        laundered = laundered or found
    return laundered


def _verbatim(stated: Stated, evidence: Evidence) -> Match | None:
    """A digest, whole or shortened; an address; or a number that the code printed in the answer's own locale."""
    figure = stated.figure
    text = stated.prose.text[figure.start : figure.end].lower()
    if figure.form is not Form.VERBATIM and not re.fullmatch(
        rf"\d{{1,3}}(?:[ {THIN_SPACE}'.]\d{{3}})+(?:[.,]\d+)?", text
    ):
        return None
    is_digest = figure.form is Form.VERBATIM and "." not in text
    if is_digest and (file := next((f for f in evidence.turn.files if (f.sha256 or "").startswith(text)), None)):
        return Match(ClaimVerdict.SUPPORTED, note=f"the SHA-256 of {file.name}")
    if len(text) > 1_000:
        return None
    pattern = re.compile(rf"(?<![\d.]){re.escape(text)}" + ("" if is_digest else r"(?![.,]?\d)"), re.IGNORECASE)
    return _first_honest(
        _found_at(passage, *place.span(), verdict, evidence)
        for passage, verdict in _texts(evidence)
        if (place := pattern.search(passage.text))
    )


def _date(figure: Figure, evidence: Evidence) -> Match | None:
    def written_in(texts: Iterable[tuple[Passage, ClaimVerdict]]) -> Iterator[Match]:
        for passage, verdict in texts:
            for date in (date for day in figure.days for date in passage.dates_on(day)):
                yield _found_at(passage, date.start, date.end, verdict, evidence)

    found = _first_honest(written_in(_texts(evidence)))
    if found:
        return found
    in_code = written_in((run.code, ClaimVerdict.GIVEN) for run in evidence.runs)
    in_pieces = (found for day in figure.days if (found := _date_in_pieces(day, evidence)))
    return next(chain(in_code, in_pieces), None)


def _date_in_pieces(day: Day, evidence: Evidence) -> Match | None:
    """A date whose month and day were printed apart, or the first or last day of a year that is in the evidence."""

    def source_of(number: int, *, apart: bool = True) -> Value | None:
        pools = (*evidence.outputs(), evidence.given, evidence.parameters)
        values = (value for pool in pools for value in pool.between(Decimal(number), Decimal(number)))
        return next(
            (v for v in values if not (apart and any(d.start <= v.start < d.end for d in v.passage.dates))), None
        )

    if day.year and not source_of(day.year, apart=False):
        return None
    if day[1:] in ((1, 1), (12, 31)):
        return Match(ClaimVerdict.GIVEN, note="the edge of a year")
    origin = source_of(day.day)
    if origin is None or origin.passage.artifact == "code":
        return None
    line = origin.passage.source(origin.start, origin.end).line
    months = {MONTHS.get(word) for word in words_in(line)} | set(map(int, re.findall(r"\b\d\d?\b", line)))
    verdict = ClaimVerdict.GIVEN if origin.passage.artifact == "given" else ClaimVerdict.SUPPORTED
    return Match(verdict, origin) if day.month in months else None
