"""Compares what a sentence says a figure is with the labels of the number that it matches.

A label *ties* a figure to a number when the sentence names it. The sentence *points elsewhere* when it names a rival
of that label instead: another row, or another column, of the same table. Only the order and the distance of words are
used, so no grammar is needed.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from cloche.guard.claims.once import once
from cloche.guard.claims.sentences import Sentence
from cloche.guard.claims.tables import Cell, Label, Table
from cloche.guard.claims.vocabulary import AND, RELATIVE
from cloche.guard.claims.windows import Stated
from cloche.guard.claims.words import Word, is_faint, words

_TIGHT_WORDS = 4
"""A label further than this from a figure may be about something else."""
_CLEARLY = 0.45
"""A difference in fit: about half of a label."""
_MAX_PEERS = 6
# A and B are two labels, and a and b are their figures.
_IN_ORDER = re.compile("AaBb|aAbB|AabB|aABb|ABab|abAB")
_CROSSED = re.compile("BaAb|aBbA|BabA|aBAb")
_CROSSED_LISTS = re.compile("BAab|abBA")


class Doubt(NamedTuple):
    """The sentence puts the figure under `said`, but the output has it under `printed`."""

    printed: Label
    said: Label
    is_certain: bool

    @property
    def note(self) -> str:
        return f"it is the value for {self.printed.text[:40]!r}, not for {self.said.text[:40]!r}"


class Placed:
    """A figure among its neighbours. `cells` are the printed numbers that it could be."""

    def __init__(self, stated: Stated, sentence: Sentence) -> None:
        self.stated, self.sentence = stated, sentence
        self.start, self.end = stated.figure.start, stated.figure.end
        self.table_cell = stated.prose.cell(self.start)
        self._heading = frozenset(x.stem for x in words(self.table_cell.heading[:200] if self.table_cell else ""))
        self.cells: list[Cell] = []
        self.peers: Sequence[Placed] = ()
        """The figures just before and after it in the text."""
        self._fits: dict[Label | Table, float] = {}

    @once
    def _others(self) -> list["Placed"]:
        return [peer for peer in self.peers if self.sentence.start <= peer.start < self.sentence.end]

    @once
    def said(self) -> frozenset[str]:
        """The words of its sentence and of its column's heading, but not its own digits."""
        outside = (word for word in self.sentence.words if word.end <= self.start or word.start >= self.end)
        return frozenset(word.stem for word in outside) | self._heading

    @once
    def _beside(self) -> list[Word]:
        """The words of its clause, up to the next figure of its kind on each side. In a table, its row's name."""
        sentence = self.sentence
        if self.table_cell:
            first = min(each.start for each in (self, *self._others) if each is self or each._is_measure)
            return sentence.between(sentence.start, first)
        start, end = sentence.clause(self.start, self.end)
        if sentence.distance(sentence.start, start) <= 3 and not any(
            x._is_measure and x.end < start for x in self._others
        ):
            start = sentence.start  # "In March, sales were 135"
        text = self.stated.prose.text
        for peer in (each for each in self._others if each._is_measure and each._kind == self._kind):
            if start <= peer.end <= self.start:
                start = joint.end() if (joint := AND.search(text, peer.end, self.start)) else peer.end
            elif self.end <= peer.start <= end:
                end = joint.start() if (joint := AND.search(text, self.end, peer.start)) else peer.start
        return sentence.between(start, self.start) + sentence.between(self.end, end)

    @once
    def close(self) -> frozenset[str]:
        return frozenset(word.stem for word in self._beside) | self._heading

    @once
    def _is_measure(self) -> bool:
        return any(not cell.is_key for cell in self.cells) and not self.stated.is_year

    @property
    def _kind(self) -> tuple[bool, bool]:
        return self.stated.figure.percent, self.stated.figure.is_integer

    @once
    def claimed(self) -> set[Cell]:
        """The numbers that the other figures of its sentence may be."""
        return {cell for peer in self._others for cell in peer.cells}

    @once
    def is_top(self) -> bool:
        """Whether it is the 5 of "the top 5", which selects and does not measure."""
        previous = self.sentence.between(self.start - 6, self.start)[-1:]
        return self.stated.figure.is_integer and any(word.stem == "top" for word in previous)

    def names(self, label: Label) -> bool:
        return _share(label.words, self.said) >= 0.5

    def tie(self, cell: Cell) -> float:
        """How well its surroundings fit a number: up to 1 for each label, and less for the title and for company."""
        rows, columns = self._company
        return self._fit(cell) + 0.5 * (id(cell.row) in rows) + 0.5 * (id(cell.column) in columns)

    def _fit(self, cell: Cell) -> float:
        fits = self._fits
        names: tuple[Label | Table, ...] = (cell.table, *cell.labels)
        for each in names:
            if each not in fits:
                fits[each] = 0.0
                if not each.words.isdisjoint(self._context):
                    close, said, context = (_share(each.words, zone) for zone in (self.close, self.said, self._context))
                    weight = 0.4 if isinstance(each, Table) else 0.5 if each.is_faint else 1
                    fits[each] = weight * (0.4 * close + 0.3 * said + 0.3 * context)
        return sum(map(fits.__getitem__, names))

    def fits_another(self, cell: Cell) -> bool:
        """Whether a like number fits its words clearly better: one of its row or column, or a neighbour's."""
        own = self._fit(cell)
        others = (each for each in (*cell.row[:30], *cell.column[:60]) if each.value.size != cell.value.size)
        if any(self._fit(x) >= own + _CLEARLY for x in others if are_alike(x, cell) and x not in self.claimed):
            return True
        for peer in self.peers:
            theirs = max((each for each in peer.cells[:_MAX_PEERS] if not each.is_key), key=peer._fit, default=None)
            if theirs and peer._kind == self._kind and peer.stated.figure.value != self.stated.figure.value:
                gains = self._fit(theirs) - own, peer._fit(cell) - peer._fit(theirs)
                if min(gains) >= 0 and sum(gains) >= _CLEARLY:
                    return True
        return False

    def keeps_company(self, cell: Cell) -> bool:
        """Whether another figure of its sentence is a measure in the same row."""
        return any(each.row is cell.row and not each.is_key for peer in self._others for each in peer.cells[:4])

    @once
    def _context(self) -> frozenset[str]:
        return self.said | self.sentence.background

    @once
    def _company(self) -> tuple[set[int], set[int]]:
        """The rows and columns of neighbours that are unmistakable. This ties a figure in any language."""
        sure = [peer for peer in self.peers if len(peer.cells) <= 4 and peer._is_measure]
        sure = [x for x in sure if x.stated.figure.digits > 2 and x.stated.figure.value != self.stated.figure.value]
        rows = {id(cell.row) for peer in sure if peer in self._others for cell in peer.cells}
        return rows, {id(cell.column) for peer in sure for cell in peer.cells}

    def doubt(self, cell: Cell) -> Doubt | None:
        """The strongest sign that the sentence means another number than this."""
        doubts = [*self._exchanges(cell), *self._rivals(cell)]
        return max(doubts, key=lambda doubt: doubt.is_certain, default=None)

    def _exchanges(self, cell: Cell) -> Iterator[Doubt]:
        """Two figures whose labels are both named, but in the other order."""
        for peer in () if self.table_cell else self._others:
            others = [each for each in peer.cells if each.table is cell.table and not each.is_key]
            found = [self._crossing(cell, peer, other) for other in others[:_MAX_PEERS] if other is not cell]
            if found and all(found):
                yield min(filter(None, found), key=lambda doubt: doubt.is_certain)

    def _crossing(self, cell: Cell, peer: "Placed", other: Cell) -> Doubt | None:
        pairs = [(a, b) for a in cell.labels for b in other.labels if a.axis is b.axis and a is not b]
        for own, theirs in pairs:
            mine, yours = ("a", "b") if self.start < peer.start else ("b", "a")
            events = [(self.start, mine), (peer.start, yours)]
            events += ((word.start, mine.upper()) for word in self._telling(own, theirs, peer))
            events += ((word.start, yours.upper()) for word in self._telling(theirs, own, peer))
            order = "".join(letter for letter, _ in groupby(letter for _, letter in sorted(events)))
            if _IN_ORDER.search(order):
                return None
            gap = self.sentence.distance(min(self.end, peer.end), max(self.start, peer.start))
            if _CROSSED.search(order) or (_CROSSED_LISTS.search(order) and gap <= 3):
                sides = ((self, own.words, theirs.words), (peer, theirs.words, own.words))
                is_beside = all((b - a) & each.close and not (a - b) & each.close for each, a, b in sides)
                is_plain = is_beside or (gap <= 1 and not _CROSSED.search(order))
                return Doubt(
                    own, theirs, is_plain and len(pairs) == 1 and not (own.is_faint or _is_numbered(own, theirs))
                )
        return None

    def _telling(self, label: Label, rival: Label, peer: "Placed") -> list[Word]:
        """Where the sentence has the words that tell a label from its rival."""
        stems = label.words - rival.words
        found = self.sentence.mentions(stems) if _share(stems, self.said) >= 0.5 else []
        return [word for word in found if not any(each.start <= word.start < each.end for each in (self, peer))]

    def _rivals(self, cell: Cell) -> Iterator[Doubt]:
        """Labels that stand beside the figure in place of its own, and that no other figure accounts for."""
        for own in cell.labels:
            for rival in own.axis.sharing(self.close):
                theirs, mine = rival.words - own.words, own.words - rival.words
                if rival is own or not theirs or not theirs <= self.close or not mine.isdisjoint(self.close):
                    continue
                if not self.names(rival) or rival.is_faint:
                    continue
                takers = [] if self.table_cell else [peer for peer in self._others if peer._may_be_under(rival)]
                if takers and (not mine.isdisjoint(self.said) or any(theirs <= peer.close for peer in takers)):
                    continue
                if (other := self._counterpart(cell, own, rival)) and (mine or rival.words <= self.close):
                    is_certain = bool(mine) and not takers and not _is_numbered(own, rival)
                    is_certain = is_certain and self._is_plainly(cell, mine, other, theirs, own.axis.is_rows)
                    yield Doubt(own, rival, is_certain)

    def _may_be_under(self, label: Label) -> bool:
        return any(label in cell.labels and not cell.is_key for cell in self.cells)

    def _counterpart(self, cell: Cell, own: Label, rival: Label) -> Cell | None:
        """The number that has the rival label, and each other label that the sentence names."""
        kept = [label for label in cell.labels if label is not own and self.names(label)]
        others = [each for each in rival.cells[:200] if all(label in each.labels for label in kept)]
        others = [each for each in others if not (each.value.size == 1 > abs(cell.value.size))]  # a self-correlation
        return max(others, key=lambda each: each.row is cell.row or each.column is cell.column, default=None)

    def _is_plainly(self, cell: Cell, mine: frozenset[str], other: Cell, theirs: frozenset[str], is_rows: bool) -> bool:
        """Whether the rival is the only label that the figure can be under."""
        if not mine.isdisjoint(self.said):
            return False
        is_member = is_rows and cell.table.is_grid and not cell.labels[0].is_statistic
        if not (is_member or are_alike(cell, other)):
            return False
        if self.table_cell:
            return True
        found = [word for word in self._beside if word.stem in theirs]
        first, last = min(word.start for word in found), max(word.end for word in found)
        gap = self.sentence.distance(*((last, self.start) if last <= self.start else (self.end, first)))
        reach = 1 if not mine.isdisjoint(self.sentence.background) or first > self.start else _TIGHT_WORDS
        start = min(self._beside[0].start, self.start)
        return gap <= reach and not RELATIVE.search(self.stated.prose.text, start, max(last, self.start))


def _is_numbered(one: Label, other: Label) -> bool:
    """Whether only a letter or a small number tells them apart, which may be in the sentence for another reason."""
    return all(map(is_faint, one.words ^ other.words))


def are_alike(one: Cell, other: Cell) -> bool:
    """Whether one could be taken for the other. A count is not mistaken for a price."""
    a, b = abs(one.value.size), abs(other.value.size)
    return a / 5 <= b <= a * 5 and ("." in one.value.literal) == ("." in other.value.literal)


def _share(label: frozenset[str], zone: frozenset[str]) -> float:
    return len(label & zone) / len(label) if label else 0
