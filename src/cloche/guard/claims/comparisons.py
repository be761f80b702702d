"""Checks "highest", "more than" and "majority" against the column whose rows the sentence names.

A word is flagged only when each column that it can be about says otherwise, and the claim is plain. Any word that the
table does not explain may qualify it, as in "among the highest" or "the highest growth".
"""

import re
from collections.abc import Iterator, Sequence

from cloche.core.verdicts import ClaimVerdict
from cloche.guard.claims.labels import Placed
from cloche.guard.claims.matching import Match
from cloche.guard.claims.sentences import Sentence
from cloche.guard.claims.tables import MAX_ROWS, Cell, Table
from cloche.guard.claims.vocabulary import COMPARISON
from cloche.guard.claims.words import Word

MAX_COMPARISONS = 50
_MAX_NAMED = 60
_ASIDE = re.compile(r",[^,]*, ?| ?\([^)]*\)")


class Comparison:
    """One match of `COMPARISON`. `figures` are the firm ones of its sentence."""

    def __init__(self, word: re.Match[str], sentence: Sentence, figures: list[Placed], tables: Sequence[Table]) -> None:
        self._word, self._sentence, self._figures = word, sentence, figures
        self._kind = (word.lastgroup or "").partition("_")[0]
        self._sign = 1 if self._kind in ("most", "more") else -1
        self._start, self._end = sentence.clause(*word.span())
        self._said = frozenset(sentence.by_stem)
        self._quoted = {cell for each in figures for cell in each.cells}
        self._named: dict[Cell, Word] = {}
        """The numbers whose rows the sentence names, and where it does."""
        for table in tables:
            for label in table.rows_named(self._said) if table.is_grid or len(table.columns) == 1 else ():
                if not (label.is_faint or label.is_statistic) and len(self._named) < _MAX_NAMED:
                    mention = min(sentence.mentions(label.words), key=lambda each: abs(each.start - word.start()))
                    self._named |= {cell: mention for cell in label.cells[:40] if not cell.is_key}

    def refutation(self) -> Match | None:
        if self._kind == "majority":
            shares = [each for each in self._figures if each.figure.percent]
            is_less = len(shares) == 1 and shares[0].figure.value < 50 and self._start <= shares[0].start < self._end
            is_less = is_less and self._sentence.distance(self._word.end(), shares[0].start) <= 5
            return Match(ClaimVerdict.MISMATCH, note="its share is less than half") if is_less else None
        pairs = list(self._extremes() if self._kind in ("most", "least") else self._sides())
        following = {each.stem for each in self._sentence.between(self._word.start(), self._end)[:5]}
        pairs = [(a, b) for a, b in pairs if a.heading and a.heading <= following] or pairs  # "the highest price"
        if any(self._holds(*pair) for pair in pairs):
            return None
        if not (pair := next((pair for pair in pairs if self._is_plain(pair[0])), None)):
            return None
        note = " and ".join(f"{cell.labels[0].text[:40]!r} has {cell.value.literal[:20]}" for cell in pair)
        return Match(ClaimVerdict.MISMATCH, pair[1].value, note=note)

    def _holds(self, one: Cell, other: Cell) -> bool:
        """The "largest" of some changes or correlations may be the most negative, so a signed column always holds."""
        is_signed = any(cell.value.size < 0 for cell in one.column[:MAX_ROWS])
        return is_signed or self._sign * (one.value.size - other.value.size) >= 0

    def _extremes(self) -> Iterator[tuple[Cell, Cell]]:
        """Each named number with the extreme of its column: of its own group there, and without totals."""
        for cell in self._named:
            rows = [label for label in cell.labels if label.axis.is_rows]
            group = {label for label in rows[:-1] if label.words <= self._said}
            members = [
                each
                for each in cell.column[:MAX_ROWS]
                if each.labels and group.issubset(each.labels)
                if not any(label.is_statistic for label in each.labels if label not in cell.labels)
            ]
            if len(members) > 1:
                yield cell, max(members, key=lambda each: self._sign * each.value.size)

    def _sides(self) -> Iterator[tuple[Cell, Cell]]:
        """The rows that are named before the word, with those that are named straight after its "than"."""
        start, end = self._word.span()
        left = [cell for cell, at in self._named.items() if self._start <= at.start < start]
        right = [cell for cell, at in self._named.items() if end <= at.start < self._end]
        right = [cell for cell in right if not self._sentence.foreign(end, self._named[cell].start, cell.table)]
        return ((a, b) for a in left for b in right if a.column is b.column)

    def _is_plain(self, cell: Cell) -> bool:
        """Whether it is said of that row and that column with no more than a verb. A quoted number excuses one word."""
        sentence, row, table, start = self._sentence, self._named[cell], cell.table, self._word.start()
        if not (cell in self._quoted or cell.heading <= self._said):
            return False
        opening = self._start if COMPARISON.search(self._word.string, sentence.start, start) else sentence.start
        figures = (each.start for each in self._figures if each.start > start)
        end = self._word.end() - 1 if self._kind in ("more", "less") else min([self._end, *figures])
        if len(sentence.foreign(self._word.end(self._word.lastgroup or 0), end, table)) > (cell in self._quoted):
            return False
        if row.start > start:  # "The highest price is in York"
            return row.start < self._end and not sentence.foreign(opening, start, table)
        aside = _ASIDE.match(self._word.string, row.end, start)
        between = sentence.foreign(aside.end() if aside else row.end, start, table, shortest=1)
        return len(between) <= 1 and len(sentence.foreign(opening, row.start, table)) <= 1
