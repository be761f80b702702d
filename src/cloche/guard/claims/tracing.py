"""Gives each figure in a text its verdict.

A figure is looked for in the evidence (`matching`), then worked out from what its sentence names (`derivation`,
`counts`), and last considered as something other than a result (`asides`). The firm figures then serve to check the
text's comparisons (`comparisons`).
"""

from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import localcontext

from cloche.core.verdicts import Claim, ClaimVerdict
from cloche.guard.claims.asides import aside, is_no_figure
from cloche.guard.claims.comparisons import comparisons_in, refuted
from cloche.guard.claims.counts import counted
from cloche.guard.claims.derivation import Operand, derive
from cloche.guard.claims.evidence import Evidence
from cloche.guard.claims.figure import Figure, Form
from cloche.guard.claims.figures import find_figures, take_whole_figures
from cloche.guard.claims.labels import Placed
from cloche.guard.claims.masks import blank, blank_addresses, blank_markers, blank_notation, example_code
from cloche.guard.claims.matching import Match, Search
from cloche.guard.claims.numerals import EXACT, MAX_DIGITS
from cloche.guard.claims.prose import Prose, Span
from cloche.guard.claims.sentences import Sentences
from cloche.guard.claims.tables import Cell
from cloche.guard.claims.verbatim import match_date, match_text
from cloche.guard.claims.windows import Stated
from cloche.guard.claims.written import Written, WrittenCells

MAX_DERIVATIONS = 200
"""Attempts in one answer. No honest answer works out so many figures in its head."""
_PEERS = 5
_SHORT_ANSWER_CHARS = 80

_UNTRACED = (ClaimVerdict.MISMATCH, ClaimVerdict.LAUNDERED)
_COMPUTED = (ClaimVerdict.SUPPORTED, ClaimVerdict.DERIVED)


@dataclass(frozen=True)
class Finding:
    """A claim, placed in the answer as the model wrote it."""

    claim: Claim
    span: Span
    recalled: bool = False

    @property
    def untraced(self) -> bool:
        return self.claim.verdict in _UNTRACED

    @property
    def computed(self) -> bool:
        return self.claim.verdict in _COMPUTED

    @property
    def weak(self) -> bool:
        return self.claim.verdict is ClaimVerdict.WEAK


def trace_figures(
    text: str, evidence: Evidence, *, written: Sequence[Written] = (), skip: Iterable[Span] = ()
) -> list[Finding]:
    """A finding for each figure in the text, in order, outside the spans in `skip`."""
    prose = Prose(text)
    with localcontext(EXACT):
        findings = list(_Tracer(prose, evidence).findings(written, skip))
    return sorted(findings, key=lambda finding: finding.span)


def _with_parts(figures: Iterable[Figure]) -> Iterator[Figure]:
    for figure in figures:
        yield from (figure, *_with_parts(figure.parts))


class _Tracer:
    def __init__(self, prose: Prose, evidence: Evidence) -> None:
        self._prose, self._evidence = prose, evidence
        self._sentences = Sentences(prose)
        self._placed: dict[Figure, Placed] = {}
        self._matches: dict[Figure, Match] = {}
        self._quoted: list[Operand] = []

    def findings(self, written: Sequence[Written], skip: Iterable[Span]) -> Iterator[Finding]:
        prose, evidence = self._prose, self._evidence
        spans = [*skip, *example_code(prose.text), *((each.start, each.end) for each in written)]
        typed = blank_markers(blank_addresses(blank(prose.text, spans)))
        whole, rest = take_whole_figures(typed)
        figures = sorted([*whole, *find_figures(prose, blank_notation(rest))], key=lambda figure: figure.start)
        cells = WrittenCells(evidence.tables if written else (), evidence.turn.profiles)
        read = {each.start: found for each in written if (found := cells.read(each, prose))}
        self._place(list(_with_parts(figures)), dict(read.values()))
        for each in written:
            if any(map(str.isdigit, prose.text[each.start : each.end])):
                yield self._written_finding(each, read[each.start][0] if each.start in read else None)
        waiting = [each for figure in figures for each in self._match(figure)]
        for figure in waiting[:MAX_DERIVATIONS] * 2:  # twice, as a share may come before the sum that it is of
            self._derive(figure)
        for figure in figures:
            yield from self._conclude(figure, stands_alone=len(figures) == 1)
        if words := comparisons_in(typed):
            firm = [placed for figure, placed in self._placed.items() if self._is_firm(figure)]
            tables = [*evidence.tables, *cells.tables.values()]
            yield from (self._finding(*each) for each in refuted(words, self._sentences, firm, tables))

    def _place(self, typed: list[Figure], written: dict[Figure, Cell]) -> None:
        """Notes where each figure may be in the output, which tells its neighbours what the sentence is about."""
        for figure in sorted((*typed, *written), key=lambda figure: figure.start):
            placed = self._placed[figure] = Placed(Stated(figure, self._prose), self._sentences.at(figure.start))
            if figure.readings:
                placed.cells = (
                    [written[figure]] if figure in written else Search(placed, self._evidence).printed_cells()
                )
        found = [each for each in self._placed.values() if each.cells]
        starts = [each.start for each in found]
        for placed in self._placed.values():
            index = bisect_left(starts, placed.start)
            near = found[max(0, index - _PEERS) : index + _PEERS + 1]
            placed.peers = [each for each in near if each.end <= placed.start or each.start >= placed.end]

    def _written_finding(self, each: Written, figure: Figure | None) -> Finding:
        text = self._prose.written[each.start : each.end]
        found = Match(self._evidence.verdict_on(each.expression, text))
        if self._evidence.is_outdated(each.execution_id):
            found = Match(ClaimVerdict.MISMATCH, note="it comes from a file that has since been replaced")
        if figure and found.is_firm:
            placed = self._placed[figure]
            if (doubt := placed.doubt(placed.cells[0])) and doubt.is_certain:
                found = Match(ClaimVerdict.MISMATCH, note=doubt.note)
            placed.cells = [*placed.cells, *Search(placed, self._evidence).printed_cells()]
            self._record(figure, found._replace(value=figure.value))
        claim = Claim(text, found.verdict, each.execution_id, each.start, each.end, None, found.note, each.expression)
        return Finding(claim, (each.start, each.end))

    def _match(self, figure: Figure) -> list[Figure]:
        """Returns whatever is still without a firm source: the figure, or some of its parts."""
        placed = self._placed[figure]
        if figure.form is Form.DATE:
            found = match_date(figure, self._evidence)
        else:
            found = Search(placed, self._evidence).match() if figure.readings else None
            found = found or match_text(placed.stated, self._evidence)
        if found:
            self._record(figure, found)
        if self._is_firm(figure):
            return []
        return [figure, *(waiting for part in figure.parts for waiting in self._match(part))]

    def _is_firm(self, figure: Figure) -> bool:
        return figure in self._matches and self._matches[figure].is_firm

    def _record(self, figure: Figure, found: Match) -> None:
        self._matches[figure] = found
        if found.is_firm and found.value is not None:
            size = float(abs(found.value) if figure.value > 0 else found.value) / (100 if figure.percent else 1)
            text = self._prose.written[figure.start : figure.end][:40]
            operand = Operand(size, text, found.origin, found.cell, figure.percent, self._placed[figure])
            insort(self._quoted, operand, key=lambda each: each.placed.start if each.placed else 0)

    def _derive(self, figure: Figure) -> None:
        earlier = self._matches.get(figure)
        if not figure.readings or self._is_firm(figure) or (figure.parts and all(map(self._is_firm, figure.parts))):
            return
        if not self._evidence.runs and not self._evidence.turn.profiles:
            return  # arithmetic on the user's numbers with no run at all is an answer from memory
        if earlier and earlier.cell:  # it is in the output, so arithmetic that also gives it is more likely chance
            is_exact = earlier.value == figure.value or not figure.is_integer
            if (is_exact and not figure.percent) or (earlier.verdict is ClaimVerdict.MISMATCH and figure.digits > 2):
                return
        found = derive(self._placed[figure], self._quoted, self._evidence)
        if found and earlier and earlier.verdict is ClaimVerdict.LAUNDERED:
            is_computed = found.origin is not None and bool(found.origin.passage.code)
            found = found if found.is_firm and is_computed and figure.digits > 2 else None
        if found and (found.is_firm or not earlier):
            self._record(figure, found)

    def _conclude(self, figure: Figure, *, stands_alone: bool) -> Iterator[Finding]:
        placed, found = self._placed[figure], self._matches.get(figure)
        if not (found and found.is_firm):
            is_all = stands_alone and len(self._prose.text) < _SHORT_ANSWER_CHARS and bool(self._evidence.current)
            if is_no_figure(placed, stands_alone=is_all):
                return
            if self._holds_in_parts(figure):
                yield from (each for part in figure.parts for each in self._conclude(part, stands_alone=False))
                return
            for other in filter(None, (counted(placed, self._evidence), aside(placed, self._evidence, self._quoted))):
                is_excuse = other.is_firm and not (found and found.verdict in _UNTRACED and figure.digits > 2)
                found = other if not found or (is_excuse and not found.is_firm) else found
        yield self._finding((figure.start, figure.end), found or Match(ClaimVerdict.MISMATCH))

    def _holds_in_parts(self, figure: Figure) -> bool:
        """A parameter that happens to be 7 does not turn a printed 5/54 into 7/54."""
        found = [self._matches[part] for part in figure.parts if part in self._matches]
        if not found or len(found) < len(figure.parts) or any(each.verdict in _UNTRACED for each in found):
            return False
        is_parameter = figure.form is Form.RATIO and found[0].origin and found[0].origin.passage.artifact == "code"
        return not (is_parameter and any(each.verdict in _COMPUTED for each in found))

    def _finding(self, span: Span, found: Match) -> Finding:
        text = self._prose.written[span[0] : min(span[1], span[0] + 2 * MAX_DIGITS)]
        if found.origin is None:
            return Finding(Claim(text, found.verdict, None, *span, note=found.note), span)
        passage = found.origin.passage
        is_output = passage.artifact not in ("given", "code", "reference")
        source = passage.source(found.origin.start, found.origin.end) if is_output else None
        claim = Claim(text, found.verdict, passage.execution_id, *span, source, found.note)
        return Finding(claim, span, passage.recalled and found.verdict in _COMPUTED)
