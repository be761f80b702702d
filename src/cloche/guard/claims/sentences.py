"""Where a sentence names a label, and how close to a figure."""

import re
from collections.abc import Iterable

from cloche.guard.claims.once import once
from cloche.guard.claims.prose import REACH, Prose, Span
from cloche.guard.claims.words import Word, words

_CLAUSE_END = re.compile(r"[,;](?!\d)|[，；、—]| - ")
ITEM = re.compile(r"([ \t]*+)(?:[-*•+]|\d{1,2}[.)]) ")
_MAX_LINES_BACK = 30


class Sentence:
    """A sentence of the answer. A row of a table is one too."""

    def __init__(self, prose: Prose, span: Span) -> None:
        self.prose = prose
        self.start, self.end = span
        marker = ITEM.match(prose.text, self.start)
        self.words = list(words(prose.text, marker.end() if marker else self.start, self.end))
        self.by_stem: dict[str, list[Word]] = {}
        for word in self.words:
            self.by_stem.setdefault(word.stem, []).append(word)

    @once
    def background(self) -> frozenset[str]:
        """The words of what leads up to it: the rest of its line, and the lines that it is listed under."""
        prose, number = self.prose, self.prose.line_number(self.start)
        texts = [prose.before(self.start, REACH)]
        depth = _depth(prose.lines[number])
        for line in reversed(prose.lines[max(0, number - _MAX_LINES_BACK) : number]):
            if line.strip() and _depth(line) < depth:
                texts.append(line[-REACH:])
                depth = _depth(line)
        return frozenset(word.stem for text in texts for word in words(text))

    def mentions(self, stems: Iterable[str]) -> list[Word]:
        return [word for stem in stems for word in self.by_stem.get(stem, ())]

    def between(self, start: int, end: int) -> list[Word]:
        return [word for word in self.words if start <= word.start and word.end <= end]

    def distance(self, start: int, end: int) -> int:
        """How many words stand between two places."""
        return len({word.place for word in self.between(start, end)})

    def clause(self, start: int, end: int) -> Span:
        """The clause around a span. What stands in brackets belongs to the words before them."""
        text = self.prose.text
        opening = max((each.end() for each in _CLAUSE_END.finditer(text, self.start, start)), default=self.start)
        closing = _CLAUSE_END.search(text, end, self.end)
        stop = closing.start() if closing else self.end
        bracket = re.search("[(（)）]", text[end:stop])
        return opening, end + bracket.start() if bracket and bracket[0] in ")）" else stop


def _depth(line: str) -> int:
    """A heading is above a paragraph, and that is above its lists and tables."""
    item = ITEM.match(line)
    return 0 if line.startswith("#") else 2 + len(item[1]) if item else 2 if "|" in line else 1


class Sentences:
    def __init__(self, prose: Prose) -> None:
        self._prose = prose
        self._read: dict[Span, Sentence] = {}

    def at(self, position: int) -> Sentence:
        span = self._prose.sentence_span(position)
        if span not in self._read:
            self._read[span] = Sentence(self._prose, span)
        return self._read[span]
