"""Compares what a sentence says a figure is with the labels of the number that it matches.

A label *ties* a figure to a number when the sentence names it. There is a *doubt* when a rival label stands in its
place, or when the figure and its neighbour would fit as well exchanged. Only the order and the distance of words are
used, so no grammar is needed.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cloche.guard.claims.once import once
from cloche.guard.claims.sentences import AND, Sentence
from cloche.guard.claims.tables import Cell, Label, Table
from cloche.guard.claims.windows import Stated
from cloche.guard.claims.words import Word, is_faint, words

_TIGHT_WORDS = 4
"""A label further than this from a figure may be about something else."""
_CLEARLY = 0.19
"""The least gain in fit that counts. It is what half a label gains by standing in the figure's own clause."""
_MAX_CELLS = 30
_PEERS = 5


class Doubt(NamedTuple):
    note: str
    is_certain: bool = False


def _mislabelled(printed: Label, said: Label, is_plain: bool) -> Doubt:
    """Where only a letter or a small number tells the labels apart, it may be in the sentence for another reason."""
    if is_plain and not all(map(is_faint, printed.words ^ said.words)):
        return Doubt(f"it is the value for {printed.text[:40]!r}, not for {said.text[:40]!r}", True)
    return Doubt(f"the output has it under {printed.text[:40]!r}")


class Placed:
    """A figure among its neighbours. `cells` are the printed numbers that it could be."""

    def __init__(self, stated: Stated, sentence: Sentence, parts: list["Placed"]) -> None:
        self.stated, self.sentence, self.figure, self.parts = stated, sentence, stated.figure, parts
        self.start, self.end = stated.figure.start, stated.figure.end
        self.table_cell = stated.prose.cell(self.start)
        self._heading = frozenset(x.stem for x in words(self.table_cell.heading[:200] if self.table_cell else ""))
        self.cells: list[Cell] = []
        self.peers: Sequence[Placed] = ()
        """The figures just before and after it in the text that are in the output."""
        self._fits: dict[Label | Table, float] = {}

    @once
    def others(self) -> list["Placed"]:
        """The peers in its own sentence."""
        return [peer for peer in self.peers if self.sentence.start <= peer.start < self.sentence.end]

    @once
    def said(self) -> frozenset[str]:
        """The words of its sentence and of its column's heading, but not its own digits."""
        outside = (word for word in self.sentence.words if word.end <= self.start or word.start >= self.end)
        return frozenset(word.stem for word in outside) | self._heading

    @once
    def _beside(self) -> list[Word]:
        """The words of its clause, up to the next figure of its kind on each side. In a table, its row's name."""
        sentence, text = self.sentence, self.stated.prose.text
        measures = [peer for peer in self.others if peer._is_measure]
        if self.table_cell:
            return sentence.between(sentence.start, min(each.start for each in (self, *measures)))
        start, end = sentence.clause(self.start, self.end)
        if sentence.distance(sentence.start, start) <= 3 and all(peer.end >= start for peer in measures):
            start = sentence.start  # "In March, sales were 135"
        for peer in filter(self._is_like, measures):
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

    def _is_like(self, peer: "Placed") -> bool:
        return (self.figure.percent, self.figure.is_integer) == (peer.figure.percent, peer.figure.is_integer)

    @once
    def claimed(self) -> set[Cell]:
        """The printed numbers that the other figures of its sentence may quote, apart from figures equal to it."""
        return {cell for peer in self.others if peer.figure.value != self.figure.value for cell in peer.cells}

    def names(self, label: Label) -> bool:
        return _share(label.words, self.said) >= 0.5

    def tie(self, cell: Cell) -> float:
        """How well its words fit a number: up to 1 a label, less for the title or a neighbour's row or column."""
        rows, columns = self._company
        return self._fit(cell) + 0.5 * (id(cell.row) in rows) + 0.5 * (id(cell.column) in columns)

    def _fit(self, cell: Cell) -> float:
        names: tuple[Label | Table, ...] = (cell.table, *cell.labels)
        for each in names:
            if each not in self._fits:
                weight = 0.4 if isinstance(each, Table) else 0.5 if each.is_faint else 1
                self._fits[each] = weight * (0.4 * _share(each.words, self.close) + 0.6 * _share(each.words, self.said))
        return sum(map(self._fits.__getitem__, names))

    @once
    def _company(self) -> tuple[set[int], set[int]]:
        """The rows and columns of the neighbours that match few numbers. Sharing one ties a figure in any language."""
        sure = [peer for peer in self.peers if peer._is_measure and peer.figure.value != self.figure.value]
        sure = [peer for peer in sure if len(peer.cells) <= min(4, 3 * peer.figure.digits - 4)]
        rows = {id(cell.row) for peer in sure if peer in self.others for cell in peer.cells}
        return rows, {id(cell.column) for peer in sure for cell in peer.cells}

    def doubt(self, cell: Cell) -> Doubt | None:
        """The strongest sign that the sentence means another number than this."""
        likes = [peer for peer in self.peers if self._is_like(peer) and peer.figure.value != self.figure.value]
        doubts = [*filter(None, (self._exchange(cell, peer) for peer in likes)), *self._rivals(cell)]
        return max(doubts, key=lambda doubt: doubt.is_certain, default=None)

    def _exchange(self, cell: Cell, peer: "Placed") -> Doubt | None:
        """Whether each figure should stand where the other does.

        The order of their labels in the sentence decides, or else how well the labels fit. Where those say nothing,
        as when the answer translates them, only the order of the output is left.
        """
        cells = [each for each in peer.cells[:_MAX_CELLS] if each.is_key == cell.is_key]
        other = max(cells, key=lambda x: peer._fit(x) + (x.table is cell.table) + x.is_in_line(cell), default=None)
        if other is None:
            return None
        rivals = [(a, b) for a in cell.labels for b in other.labels if a.axis is b.axis and a is not b]
        for own, theirs in rivals if peer in self.others and not (self.table_cell or cell.is_key) else ():
            if (mine := self._mentions(own, theirs, peer)) and (yours := self._mentions(theirs, own, peer)):
                if mine[0] < yours[-1] if self.start < peer.start else yours[0] < mine[-1]:
                    return None
                is_list = self._gap(peer) <= 1 and max(*mine, *yours) < self.start
                is_beside = self._has_in_place(theirs, own) and peer._has_in_place(own, theirs)
                return _mislabelled(own, theirs, len(rivals) == 1 and (is_beside or is_list))
        gain = 0 if cell.is_key else self._fit(other) - self._fit(cell) + peer._fit(cell) - peer._fit(other)
        if gain >= _CLEARLY:
            return Doubt("its words fit another number of the output better")
        if gain > -0.05 and peer is self._previous and _precedes(cell, other):
            return Doubt("no label tells it from the figure before it, and the output has them the other way round")
        return None

    @once
    def _previous(self) -> "Placed | None":
        before = (peer for peer in reversed(self.peers) if peer.start < self.start and self._is_like(peer))
        return next((peer for peer in before if peer.figure.readings[0].step == self.figure.readings[0].step), None)

    def _gap(self, other: "Placed | Word") -> int:
        return self.sentence.distance(min(self.end, other.end), max(self.start, other.start))

    def _mentions(self, label: Label, rival: Label, peer: "Placed") -> list[int]:
        """Where the sentence has the words that tell a label from its rival."""
        stems = label.words - rival.words
        found = self.sentence.mentions(stems) if _share(stems, self.said) >= 0.5 else []
        found = [word for word in found if not any(each.start <= word.start < each.end for each in (self, peer))]
        return sorted(x.start for x in [x for x in found if x in self._beside or x in peer._beside] or found)

    def _has_in_place(self, rival: Label, own: Label) -> bool:
        return bool((rival.words - own.words) & self.close) and self.close.isdisjoint(own.words - rival.words)

    def _rivals(self, cell: Cell) -> Iterator[Doubt]:
        """Labels that stand beside the figure in place of its own, and that no other figure accounts for."""
        taken = {x for each in self.claimed if not (each.is_key or self.table_cell) for x in each.labels}
        for own in () if cell.is_key else cell.labels:
            for rival in own.axis.sharing(self.close):
                theirs, mine = rival.words - own.words, own.words - rival.words
                if rival in taken or rival.is_faint or not (self._has_in_place(rival, own) and self.names(rival)):
                    continue
                if (theirs if mine else rival.words) <= self.close and (other := self._counterpart(cell, own, rival)):
                    is_member = own.axis.is_rows and cell.table.is_grid and not cell.labels[0].is_statistic
                    is_only = bool(mine) and mine.isdisjoint(self.said) and (is_member or are_alike(cell, other))
                    yield _mislabelled(own, rival, is_only and self._is_subject(theirs, cell.table))

    def _counterpart(self, cell: Cell, own: Label, rival: Label) -> Cell | None:
        """The number that has the rival label, and each other label that the sentence names."""
        kept = [label for label in cell.labels if label is not own and self.names(label)]
        others = [each for each in rival.cells[:200] if all(label in each.labels for label in kept)]
        others = [each for each in others if not (each.value.size == 1 > abs(cell.value.size))]  # a self-correlation
        return max(others, key=cell.is_in_line, default=None)

    def _is_subject(self, theirs: frozenset[str], table: Table) -> bool:
        """Whether the figure is plainly said of those words, and not set against them: "the one behind East had"."""
        if self.table_cell or not (found := [word for word in self._beside if word.stem in theirs]):
            return bool(self.table_cell)
        first = found[0]
        reach = _TIGHT_WORDS if first.start < self.start else 1
        leading = self.sentence.foreign(min(self._beside[0].start, self.start), first.start, table)
        is_opening = len(leading) <= 1 and first.place - 1 not in leading
        return min(map(self._gap, found)) <= reach and is_opening


def introduce(figures: list[Placed]) -> None:
    """Gives each figure its peers, which tell it what its sentence is about."""
    found = sorted((each for each in figures if each.cells), key=lambda each: each.start)
    for placed in figures:
        index = bisect_left(found, placed.start, key=lambda each: each.start)
        near = found[max(0, index - _PEERS) : index + _PEERS + 1]
        placed.peers = [each for each in near if each.end <= placed.start or each.start >= placed.end]


def _precedes(cell: Cell, other: Cell) -> bool:
    """A grid may be read across or down, so there only one row or one column has an order."""
    is_aslant = cell.table is other.table and cell.table.is_grid and not (cell.is_key or cell.is_in_line(other))
    return cell.value.passage is other.value.passage and cell.value.start < other.value.start and not is_aslant


def are_alike(one: Cell, other: Cell) -> bool:
    """Whether one could be taken for the other. A count is not mistaken for a price."""
    a, b = abs(one.value.size), abs(other.value.size)
    return a / 5 <= b <= a * 5 and ("." in one.value.literal) == ("." in other.value.literal)


def _share(label: frozenset[str], zone: frozenset[str]) -> float:
    return len(label & zone) / len(label) if label else 0
