"""Gives each figure in a text its verdict.

A figure is looked for in the evidence (`matching`), then worked out from what its sentence names (`derivation`), and
last considered as something other than a result (`asides`). The firm figures then serve to check the text's
comparisons (`comparisons`).
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import localcontext
from functools import cache, partial
from itertools import islice

from cloche.core.verdicts import UNTRACED, Claim, ClaimVerdict
from cloche.guard.claims.asides import asides, is_no_figure
from cloche.guard.claims.comparisons import MAX_COMPARISONS, Comparison
from cloche.guard.claims.derivation import derive
from cloche.guard.claims.evidence import Evidence
from cloche.guard.claims.figure import Figure
from cloche.guard.claims.figures import figures_in
from cloche.guard.claims.labels import Placed, introduce
from cloche.guard.claims.masks import blank, example_code
from cloche.guard.claims.matching import Match, Search
from cloche.guard.claims.numerals import EXACT, MAX_DIGITS
from cloche.guard.claims.once import once
from cloche.guard.claims.prose import Prose, Span
from cloche.guard.claims.sentences import Sentence
from cloche.guard.claims.tables import Cell
from cloche.guard.claims.verbatim import match_verbatim
from cloche.guard.claims.vocabulary import COMPARISON
from cloche.guard.claims.windows import Stated
from cloche.guard.claims.written import KEY, Written, WrittenCells

MAX_DERIVATIONS = 200
"""How many figures of one answer are tried as arithmetic. No honest answer works out so many without code."""
_SHORT_ANSWER_CHARS = 80

_COMPUTED = (ClaimVerdict.SUPPORTED, ClaimVerdict.DERIVED)


@dataclass(frozen=True)
class Finding:
    """A claim, placed in the answer as the model wrote it."""

    claim: Claim
    span: Span
    recalled: bool = False

    @property
    def untraced(self) -> bool:
        return self.claim.verdict in UNTRACED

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
    with localcontext(EXACT):
        return sorted(_Tracer(Prose(text), evidence).findings(written, skip), key=lambda finding: finding.span)


class _Tracer:
    def __init__(self, prose: Prose, evidence: Evidence) -> None:
        self._prose, self._evidence = prose, evidence
        self._sentence_in = cache(partial(Sentence, prose))
        self._matches: dict[Placed, Match] = {}

    def findings(self, written: Sequence[Written], skip: Iterable[Span]) -> Iterator[Finding]:
        prose, evidence = self._prose, self._evidence
        text = blank(prose.text, [*skip, *example_code(prose.text), *((each.start, each.end) for each in written)])
        typed = list(map(self._placed, figures_in(prose, text)))
        words = list(islice(COMPARISON.finditer(text), MAX_COMPARISONS))
        cells, is_needed = WrittenCells(lambda: evidence.tables, evidence.turn.profiles), bool(typed or words)
        # A written value is read only if it has labels to check, or something else may rest on it.
        wanted = (each for each in written if is_needed or KEY.search(each.expression))
        read = {each.start: self._placed(*pair) for each in wanted if (pair := cells.read(each, prose))}
        introduce([*typed, *(part for each in typed for part in each.parts), *read.values()])
        for each in written:
            if any(map(str.isdigit, prose.text[each.start : each.end])):
                yield self._written_finding(each, read.get(each.start))
        waiting = [each for placed in typed for each in self._match(placed)]
        for placed in waiting[:MAX_DERIVATIONS] * 2:  # twice, as a share may come before the sum that it is of
            self._derive(placed)
        is_short = len(typed) == 1 and len(prose.text) < _SHORT_ANSWER_CHARS and bool(evidence.current)
        yield from (each for placed in typed for each in self._conclude(placed, stands_alone=is_short))
        for word in words:
            sentence = self._sentence_in(prose.sentence_span(word.start()))
            firm = [placed for placed, match in self._matches.items() if placed.sentence is sentence and match.is_firm]
            for placed in set(firm).intersection(read.values()):
                placed.cells[1:] = Search(placed, evidence).printed_cells()
            comparison = Comparison(word, sentence, firm, [*evidence.tables, *cells.tables.values()])
            if not prose.cell(word.start()) and (found := comparison.refutation()):
                yield self._finding(word.span(word.lastgroup or 0), found)

    def _placed(self, figure: Figure, cell: Cell | None = None) -> Placed:
        sentence = self._sentence_in(self._prose.sentence_span(figure.start))
        placed = Placed(Stated(figure, self._prose), sentence, list(map(self._placed, figure.parts)))
        placed.cells = [cell] if cell else Search(placed, self._evidence).printed_cells()
        return placed

    def _written_finding(self, each: Written, placed: Placed | None) -> Finding:
        text = self._prose.written[each.start : each.end]
        found = Match(self._evidence.verdict_on(each.expression, text))
        if self._evidence.is_outdated(each.execution_id):
            found = Match(ClaimVerdict.MISMATCH, note="it comes from a file that has since been replaced")
        if placed and found.is_firm:
            if placed.cells[0].labels and (doubt := placed.doubt(placed.cells[0])) and doubt.is_certain:
                found = Match(ClaimVerdict.MISMATCH, note=doubt.note)
            self._matches[placed] = found._replace(value=placed.figure.value)
        claim = Claim(text, found.verdict, each.execution_id, each.start, each.end, None, found.note, each.expression)
        return Finding(claim, (each.start, each.end))

    def _match(self, placed: Placed) -> list[Placed]:
        """Returns whatever is still without a firm source: the figure, or some of its parts."""
        found = Search(placed, self._evidence).match() if placed.figure.readings else None
        if found := found or match_verbatim(placed.figure, self._prose.text[placed.start : placed.end], self._evidence):
            self._matches[placed] = found
        return [] if self._is_firm(placed) else [placed, *(each for x in placed.parts for each in self._match(x))]

    def _is_firm(self, placed: Placed) -> bool:
        return placed in self._matches and self._matches[placed].is_firm

    def _derive(self, placed: Placed) -> None:
        figure, earlier = placed.figure, self._matches.get(placed)
        if not figure.readings or self._is_firm(placed) or (placed.parts and all(map(self._is_firm, placed.parts))):
            return
        if placed.stated.is_p_value or placed.stated.is_year or not (self._evidence.runs or self._evidence.passages):
            return  # arithmetic on the user's numbers with no run at all is an answer from memory
        cell = earlier.cell if earlier and (figure.digits > 2 or earlier.value == figure.value) else None
        if cell and (not figure.percent or placed.doubt(cell)):
            return  # it is in the output, so arithmetic that also gives it is more likely chance
        quoted = {each: found for each, found in self._matches.items() if found.verdict not in UNTRACED}
        quoted.pop(placed, None)
        found = derive(placed, quoted, self._evidence)
        if found and earlier and earlier.verdict is ClaimVerdict.LAUNDERED:
            found = found if figure.digits > 2 and found.origin and found.origin.passage.code else None
        if found and (found.is_firm or not earlier):
            self._matches[placed] = found

    @once
    def _with_results(self) -> set[Sentence]:
        return {each.sentence for each, x in self._matches.items() if x.is_firm and x.cell and not x.cell.is_key}

    def _conclude(self, placed: Placed, *, stands_alone: bool = False) -> Iterator[Finding]:
        found = self._matches.get(placed)
        if not self._is_firm(placed):
            if is_no_figure(placed, stands_alone=stands_alone):
                return
            if self._holds_in_parts(placed):
                yield from (each for part in placed.parts for each in self._conclude(part))
                return
            for other in asides(placed, self._evidence, self._with_results) if placed.figure.readings else ():
                is_excuse = other.is_firm and placed.figure.digits <= 2 and not (found and found.is_firm)
                found = other if is_excuse or not found else found
        yield self._finding((placed.start, placed.end), found or Match(ClaimVerdict.MISMATCH))

    def _holds_in_parts(self, placed: Placed) -> bool:
        """A parameter that happens to be 7 does not turn a printed 5/54 into 7/54."""
        found = [self._matches.get(part, Match(ClaimVerdict.MISMATCH)) for part in placed.parts]
        if not found or any(each.verdict in UNTRACED for each in found):
            return False
        is_parameter = found[0].origin and found[0].origin.passage.artifact == "code"
        return not (is_parameter and any(each.verdict in _COMPUTED for each in found))

    def _finding(self, span: Span, found: Match) -> Finding:
        text = self._prose.written[span[0] : min(span[1], span[0] + 2 * MAX_DIGITS)]
        if (origin := found.origin) is None:
            return Finding(Claim(text, found.verdict, None, *span, note=found.note), span)
        passage, is_output = origin.passage, origin.passage.artifact not in ("given", "code", "reference")
        source = passage.source(origin.start, origin.end) if is_output else None
        claim = Claim(text, found.verdict, passage.execution_id, *span, source, found.note)
        return Finding(claim, span, passage.recalled and found.verdict in _COMPUTED)
