"""Checks "highest", "more than" and "majority" against the column whose rows the sentence names.

A word is flagged only when each column that it can be about says otherwise.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from cloche.core.verdicts import ClaimVerdict
from cloche.guard.claims.labels import Placed, are_alike
from cloche.guard.claims.matching import Match
from cloche.guard.claims.prose import Span
from cloche.guard.claims.sentences import Sentence, Sentences
from cloche.guard.claims.tables import Cell, Table
from cloche.guard.claims.vocabulary import COMPARISON, QUALIFIED
from cloche.guard.claims.words import STATISTICS

MAX_COMPARISONS = 50
_MAX_ROWS = 500
_NEAR_WORDS = 4


def comparisons_in(text: str) -> list[re.Match[str]]:
    return list(islice(COMPARISON.finditer(text), MAX_COMPARISONS))


def refuted(
    words: Sequence[re.Match[str]], sentences: Sentences, firm: Sequence[Placed], tables: Sequence[Table]
) -> Iterator[tuple[Span, Match]]:
    for word in words:
        sentence = sentences.at(word.start())
        if not (QUALIFIED.search(word.string, sentence.start, sentence.end) or sentence.prose.cell(word.start())):
            comparison = _Comparison(word, sentence, [each for each in firm if each.sentence is sentence], tables)
            if found := comparison.refutation():
                yield word.span(word.lastgroup or 0), found


class _Comparison:
    def __init__(self, word: re.Match[str], sentence: Sentence, figures: list[Placed], tables: Sequence[Table]) -> None:
        self._word, self._sentence, self._figures = word, sentence, figures
        self._kind = (word.lastgroup or "").removesuffix("_cjk")
        self._sign = 1 if self._kind in ("most", "more") else -1
        self._start, self._end = sentence.clause(*word.span())
        self._said = frozenset(sentence.by_stem)
        self._named: dict[Cell, int] = {}
        """The numbers whose rows the sentence names, and where it does."""
        for table in tables:
            for label in table.rows_named(self._said) if table.is_grid or len(table.columns) == 1 else ():
                if not (label.is_faint or label.is_statistic) and len(self._named) < 60:
                    at = min(each.start for each in sentence.mentions(label.words))
                    is_measured = self._kind in ("most", "least") and 0 < at - word.end() < 12  # "highest mean age"
                    is_measured = is_measured and any(
                        cell.heading and cell.heading <= STATISTICS for cell in label.cells[:40]
                    )
                    self._named |= {cell: at for cell in label.cells[:40] if not (cell.is_key or is_measured)}

    def refutation(self) -> Match | None:
        if self._kind == "majority":
            shares = [each for each in self._figures if each.stated.figure.percent]
            is_less = (
                len(shares) == 1 and self._start <= shares[0].start < self._end and shares[0].stated.figure.value < 50
            )
            return Match(ClaimVerdict.MISMATCH, note="its share is less than half") if is_less else None
        columns, is_spelt_out = self._columns()
        pairs = list(self._extremes() if self._kind in ("most", "least") else self._sides())
        meant = [(a, b) for a, b in pairs if id(a.column) in columns]
        if not meant or any(self._holds(a, b) for a, b in (meant if is_spelt_out else pairs)):
            return None
        pair = min(meant, key=lambda pair: abs(self._named[pair[0]] - self._word.end()))
        note = " and ".join(f"{cell.labels[0].text[:40]!r} has {cell.value.literal[:20]}" for cell in pair)
        return Match(ClaimVerdict.MISMATCH, pair[1].value, note=note)

    def _holds(self, one: Cell, other: Cell) -> bool:
        """The "largest" of some changes or correlations may be the most negative, so those are let be."""
        a, b = one.value.size, other.value.size
        return self._sign * (a - b) >= 0 or any(cell.value.size < 0 for cell in one.column[:_MAX_ROWS])

    def _extremes(self) -> Iterator[tuple[Cell, Cell]]:
        """Each named number with the extreme of its column: of its own group there, and without totals."""
        for cell in self._named:
            rows = [label for label in cell.labels if label.axis.is_rows]
            group = [label for label in rows[:-1] if label.words <= self._said]
            members = [
                each
                for each in cell.column[:_MAX_ROWS]
                if each.labels and all(label in each.labels for label in group)
                if not any(label.is_statistic for label in each.labels if label not in cell.labels)
            ]
            if len(members) > 1:
                yield cell, max(members, key=lambda each: self._sign * each.value.size)
            alike = [each for each in cell.row[:40] if are_alike(each, cell)]
            if len(alike) > 1 and cell.heading <= self._said and all(self._holds(cell, each) for each in alike):
                yield cell, cell  # "York's highest month is March"

    def _sides(self) -> Iterator[tuple[Cell, Cell]]:
        """The rows that are named before the word, with those that are named straight after its "than"."""
        start, end = self._word.span()
        left = [cell for cell, at in self._named.items() if self._start <= at < start]
        right = [cell for cell, at in self._named.items() if end <= at < self._end and self._is_near(end, at)]
        return ((a, b) for a in left for b in right if a.column is b.column and a is not b)

    def _is_near(self, start: int, end: int) -> bool:
        return self._sentence.distance(start, end) <= _NEAR_WORDS

    def _columns(self) -> tuple[set[int], bool]:
        """The columns that it can be about, and whether their name follows it, as in "the highest price"."""
        start, end = self._word.span(self._word.lastgroup or 0)
        after = self._sentence.between(end, self._end)
        stems = {word.stem for word in (*self._sentence.between(self._start, start), *after)}
        if cells := [cell for cell in self._named if cell.heading and cell.heading <= stems]:
            next_stems = {word.stem for word in after[:3]}
            return {id(cell.column) for cell in cells}, any(cell.heading <= next_stems for cell in cells)
        near = [each for each in self._figures if self._is_near(min(end, each.end), max(start, each.start))]
        if columns := {id(cell.column) for each in near for cell in each.cells if cell in self._named}:
            return columns, False
        # With nothing else to go by, only the subject of a bare comparison will do: "North is higher than East".
        columns = {id(cell.column) for cell, at in self._named.items() if self._start <= at < start}
        has_no_noun = not self._sentence.distance(end, self._word.end() - 1 if self._word.end() > end else self._end)
        is_titled = any((cell.table.words - cell.labels[0].words) & stems for cell in self._named)
        return (columns if len(columns) == 1 and (has_no_noun or is_titled) else set()), False
