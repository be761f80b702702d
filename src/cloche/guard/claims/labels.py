"""Compares the words beside a figure with the words beside its source.

That picks the best of several sources, and notices a real number that was plainly put under another row's name.
"""

import re
from collections.abc import Sequence

from cloche.guard.claims.values import Passage, Role, Value
from cloche.guard.claims.vocabulary import words_in
from cloche.guard.claims.windows import Stated

_STATISTICS = {
    "mean": r"mean|average[ds]?|averaging|avg|typical\w*",
    "median": r"median|50%|50th|middle|half",
    "std": r"std|sd|stdev|standard deviation|σ|spread",
    "min": r"min|minimum|lowest|smallest",
    "max": r"max|maximum|highest|largest",
}
_STATISTIC = {name: re.compile(rf"(?<!\w)(?:{words})(?!\w)", re.IGNORECASE) for name, words in _STATISTICS.items()}
_RIVALS = {"mean": ("median", "std"), "median": ("mean",), "std": ("mean",), "min": ("max",), "max": ("min",)}
_ROW = re.compile(
    r"[ \t|]*+(?:\d{1,4}  ++)?(?P<label>50%|[^\W\d_](?>(?:[\w&.'/-]| (?![ \d$€£-]))*))[\s:,=|]++[-$€£]*+\d"
)
_GENERIC = words_in("total count sum all overall number rows columns name value values result n length dtype other")
_CLAUSE_BREAK = re.compile(
    r"[,;()]|\d|\b(?:and|but|while|whereas|than|by|from|versus|vs|with|of(?! *$)|above|below|behind|ahead|plus|minus|"
    r"or|which|that|to)\b"
)
_COMPARISON = re.compile(
    r"\b(?:than|behind|after|ahead of|vs\.?|versus|unlike|except|excluding|besides|without|non|not|beat\w*|to|with|"
    r"from|above|below|over|under|and|or|outside)[ -](?:the )?\**$",
    re.IGNORECASE,
)
_BLOCK_REACH = 1_500


def best_source(stated: Stated, values: Sequence[Value]) -> Value:
    """The one whose line shares most words with the figure's; then a real value before an index; then the last."""
    if len(values) == 1:
        return values[0]
    near, around = label_words(stated.before + stated.after[:15]), label_words(stated.context)

    def fit(value: Value) -> tuple[int, bool, int]:
        passage = value.passage
        start, end = passage.line_around(value.start, value.end)
        beside = label_words(passage.text[max(start, value.start - 30) : value.start])
        line = label_words(passage.text[start:end])
        shared = 2 * len(near & beside) + len(around & line)
        return shared - 2 * (value.role is Role.LABEL), passage.artifact in ("stdout", "result"), value.start

    return max(values, key=fit)


def label_words(text: str) -> set[str]:
    """Its words, with plurals and the names of statistics made alike."""
    found = {word.removesuffix("s") for word in words_in(text) if len(word) > 1}
    return found | ({"mean"} if found & {"average", "avg"} else set()) | ({"median"} if "50%" in text else set())


def wrong_label(stated: Stated, values: Sequence[Value]) -> str | None:
    """The row that the figure really belongs to, if the answer ties it to a neighbouring row instead.

    It speaks only when every source is in one row, the answer names the other row right before the figure, and
    the right row is not named near it.
    """
    rows = {(value.passage, value.passage.line_around(value.start, value.end)) for value in values}
    if len(rows) != 1 or stated.figure.digits < 2:
        return None
    ((passage, (start, end)),) = rows
    own = _ROW.match(passage.text, start, end)
    if not own:
        return None
    sentence_start, sentence_end = stated.prose.sentence_span(stated.figure.start)
    lead = stated.prose.text[sentence_start : stated.figure.start]
    rest = re.split(r"[,;]| and ", stated.prose.text[stated.figure.end : sentence_end], maxsplit=1)[0]
    for other in _neighbours(passage, start, end):
        patterns = _patterns(own["label"], other["label"])
        named = list(patterns[1].finditer(lead)) if patterns else []
        if not (patterns and named) or _COMPARISON.search(lead, 0, named[-1].start()):
            continue
        between = lead[named[-1].end() :]
        if len(between.split()) > 6 or _CLAUSE_BREAK.search(between) or patterns[0].search(f"{lead[-80:]} {rest}"):
            continue
        return str(own["label"])
    return None


def _neighbours(passage: Passage, start: int, end: int) -> list[re.Match[str]]:
    text = passage.text
    above = text[max(0, start - _BLOCK_REACH) : start].rpartition("\n\n")[2].split("\n")
    below = text[end : end + _BLOCK_REACH].partition("\n\n")[0].split("\n")
    return [row for line in (*above, *below) if (row := _ROW.match(line))]


def _patterns(own: str, other: str) -> tuple[re.Pattern[str], re.Pattern[str]] | None:
    """How the answer would name each of two rows, when they are alike enough to be mistaken for each other."""
    own_kind, other_kind = _statistic(own), _statistic(other)
    if own_kind and other_kind:
        return (_STATISTIC[own_kind], _STATISTIC[other_kind]) if other_kind in _RIVALS[own_kind] else None
    names = words_in(own), words_in(other)
    if own_kind or other_kind or names[0] & names[1] or (names[0] | names[1]) & _GENERIC:
        return None
    if not (own[0].isupper() and other[0].isupper() and len(other) > 1):
        return None
    own_words = "|".join(re.escape(word[:3]) for word in re.findall(r"\w+", own))
    return re.compile(rf"\b(?:{own_words})", re.IGNORECASE), re.compile(rf"\b{re.escape(other)}\b")


def _statistic(label: str) -> str | None:
    kinds = [name for name, pattern in _STATISTIC.items() if pattern.search(label.replace("_", " "))]
    return kinds[0] if len(kinds) == 1 else None
