"""Gives each figure in a text its verdict."""

from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import localcontext
from operator import attrgetter

from cloche.core.verdicts import Claim, ClaimVerdict
from cloche.guard.claims.counts import Counts
from cloche.guard.claims.derivation import derive
from cloche.guard.claims.evidence import Evidence
from cloche.guard.claims.exemptions import SUPPOSED, is_exempt, is_supposed
from cloche.guard.claims.figure import Figure
from cloche.guard.claims.figures import find_figures, take_whole_figures
from cloche.guard.claims.masks import blank, blank_addresses, blank_notation, example_code
from cloche.guard.claims.matching import PARAMETER, Match, match
from cloche.guard.claims.numerals import EXACT, MAX_DIGITS
from cloche.guard.claims.once import once
from cloche.guard.claims.operands import Columns, Operand, columns_of
from cloche.guard.claims.prose import Prose, Span
from cloche.guard.claims.windows import Stated
from cloche.guard.claims.written import Written

MAX_DERIVATIONS = 400
"""Attempts in one answer. Each tries some hundreds of sums, and no honest answer works out so many in its head."""

_UNTRACED = (ClaimVerdict.MISMATCH, ClaimVerdict.LAUNDERED)
_COMPUTED = (ClaimVerdict.SUPPORTED, ClaimVerdict.DERIVED)
_POSITION = attrgetter("position")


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
    text = blank(prose.text, [*skip, *(each[:2] for each in written), *example_code(prose.text)])
    with localcontext(EXACT):
        whole, text = take_whole_figures(blank_addresses(text))
        figures = sorted([*whole, *find_figures(prose, blank_notation(text))], key=lambda figure: figure.start)
        findings = [*_Tracer(prose, evidence).findings(figures)]
        for start, end, expression, execution_id, _ in written:
            if any(map(str.isdigit, value := prose.written[start:end])):
                verdict = ClaimVerdict.LAUNDERED if evidence.is_literal(expression) else ClaimVerdict.SUPPORTED
                claim = Claim(value, verdict, execution_id, start, end, expression=expression)
                findings.append(Finding(claim, (start, end)))
    return sorted(findings, key=lambda finding: finding.span)


class _Tracer:
    def __init__(self, prose: Prose, evidence: Evidence) -> None:
        self._prose = prose
        self._evidence = evidence
        self._counts = Counts(prose, evidence)
        self._matches: dict[Figure, Match] = {}
        self._operands: list[Operand] = []
        self._derivations = 0

    def findings(self, figures: Sequence[Figure]) -> Iterator[Finding]:
        waiting = [stated for figure in figures for stated in self._match(figure)]
        for stated in waiting:
            if stated.figure not in self._matches and is_supposed(stated):
                self._record(stated.figure, Match(ClaimVerdict.GIVEN, None, stated.figure.value, SUPPOSED))
        waiting = [stated for stated in waiting if not self._is_traced(stated.figure)]
        # Twice, because a share may come before the total that it is a share of.
        for _ in range(2):
            known = len(self._operands)
            waiting = [stated for stated in waiting if not self._derive(stated)]
            if len(self._operands) == known:
                break
        has_results = any(found.verdict in _COMPUTED for found in self._matches.values())
        exempt = {stated.figure for stated in waiting if self._is_excused(stated, has_results)}
        for figure in figures:
            parts = [part for part in figure.parts if part not in exempt]
            if figure in exempt or (figure.parts and figure not in self._matches and self._is_exempt(figure)):
                continue
            if figure.parts and figure not in self._matches and self._trace_together(parts):
                yield from map(self._finding, parts)
            else:
                yield self._finding(figure)

    def _is_traced(self, figure: Figure) -> bool:
        return figure in self._matches and self._matches[figure].verdict not in _UNTRACED

    def _trace_together(self, parts: Sequence[Figure]) -> bool:
        """A parameter that happens to be 7 does not turn a printed 5/54 into 7/54."""
        found = [self._matches[part] for part in parts if self._is_traced(part)]
        is_mixed = any(each.verdict in _COMPUTED for each in found) and found[0].note == PARAMETER
        return len(found) == len(parts) and not is_mixed

    def _is_exempt(self, figure: Figure) -> bool:
        untraced = not all(map(self._is_traced, figure.parts))
        return untraced and bool(figure.readings) and is_exempt(Stated(figure, self._prose))

    def _match(self, figure: Figure) -> list[Stated]:
        """Returns whatever is still without a source: the figure, or some of its parts."""
        stated = Stated(figure, self._prose)
        found = match(stated, self._evidence)
        if found:
            self._record(figure, found)
        if self._is_traced(figure):
            return []
        if figure.parts and not found:
            return [stated, *(waiting for part in figure.parts for waiting in self._match(part))]
        return [stated]

    def _record(self, figure: Figure, found: Match) -> None:
        self._matches[figure] = found
        if found.value is not None and found.verdict not in _UNTRACED:
            text = self._prose.written[figure.start : figure.end][:40]
            computed, cell = found.verdict in _COMPUTED, self._prose.cell(figure.start)
            value = abs(found.value) if figure.value > 0 and found.note else found.value
            operand = Operand(value, text, figure.percent, computed, found.origin, figure.start, cell, figure.value)
            insort(self._operands, operand, key=_POSITION)

    def _derive(self, stated: Stated) -> bool:
        figure = stated.figure
        self._derivations += 1
        if not figure.readings or self._derivations > MAX_DERIVATIONS:
            return False
        if figure.parts and all(map(self._is_traced, figure.parts)):
            return False
        earlier = self._matches.get(figure)
        if not self._evidence.runs and not self._evidence.turn.profiles:
            return False  # arithmetic on the user's numbers with no run at all is an answer from memory
        if earlier and earlier.verdict is ClaimVerdict.MISMATCH:
            return False  # it is in the output, under another name
        if (earlier and figure.digits < 3) or (figure.digits < 2 and is_exempt(stated)):
            return False
        index = bisect_left(self._operands, figure.start, key=_POSITION)
        step = derive(stated, self._operands, index, lambda: self._columns)
        if step is None or (earlier and not any(operand.computed for operand in step.operands)):
            return False
        origin = next((operand.origin for operand in step.operands if operand.computed), None)
        self._record(figure, Match(ClaimVerdict.DERIVED, origin, step.value, step.note))
        return True

    @once
    def _columns(self) -> Columns:
        latest = next((pool for pool in self._evidence.outputs() if pool.values), self._evidence.fresh)
        return [*columns_of(latest), *columns_of(self._evidence.given)]

    def _is_excused(self, stated: Stated, has_results: bool) -> bool:
        figure = stated.figure
        if figure.parts:
            return False
        turn = self._evidence.turn
        stands_alone = not has_results and (len(turn.answer) < 80 or bool(turn.executions and not turn.files))
        if is_exempt(stated, beside_results=has_results or len(turn.answer) > 300, stands_alone=stands_alone):
            return True
        if figure not in self._matches and (counted := self._counts.explain(stated)):
            verdict = ClaimVerdict.DERIVED if counted.computed else ClaimVerdict.GIVEN
            self._matches[figure] = Match(verdict, counted.origin, note=counted.text)
        return False

    def _finding(self, figure: Figure) -> Finding:
        found = self._matches.get(figure, Match(ClaimVerdict.MISMATCH))
        span = figure.start, figure.end
        text = self._prose.written[figure.start : min(figure.end, figure.start + 2 * MAX_DIGITS)]
        passage = found.origin.passage if found.origin else None
        if passage is None or found.origin is None:
            return Finding(Claim(text, found.verdict, None, *span, note=found.note), span)
        is_output = passage.artifact not in ("given", "code")
        source = passage.source(found.origin.start, found.origin.end) if is_output else None
        claim = Claim(text, found.verdict, passage.execution_id, *span, source, found.note)
        return Finding(claim, span, passage.recalled and found.verdict in _COMPUTED)
