"""What is known about a value: where its rows came from, and the findings that it carries.

A finding starts as a mark, with a record of how the value was used since. At a statistic or an output, `rules` turns it
into a flaw or drops it. Findings and flaws are held as JSON text, so equal ones are one, and a snapshot can hold them.
"""

import json
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from cloche.guest.observing.events import Finding, Source

MAX_STEPS = 12
MAX_FINDINGS = 40
MAX_SOURCES = 50
MAX_COLUMNS = 100
NARROWED, PATCHED, COMPUTED = "<narrowed>", "<patched>", "<computed>"
"""Verbs for what has no method's name: rows were chosen, values were written over, or arithmetic was done."""
FITTED = "<fitted>"
"""A model was fitted to the frame itself, and not to a formula that names some of its columns."""

Words = frozenset[str]
NO_WORDS: Words = frozenset()


class Use(NamedTuple):
    """Columns that were `named` at all, `picked` as the values, or `tested` in a filter; and the methods called."""

    named: Words = NO_WORDS
    picked: Words = NO_WORDS
    tested: Words = NO_WORDS
    verbs: Words = NO_WORDS

    def plus(self, other: "Use") -> "Use":
        return Use(*map(frozenset.union, self, other))


class Step(NamedTuple):
    """`rows` is None until something counts them."""

    step: str
    rows: int | None = None
    name: str = ""


class Value(NamedTuple):
    """`columns` are those that were assigned or measured on their own. `texts` are the strings that it may be."""

    marks: Mapping[str, Use] = {}
    flaws: Words = NO_WORDS
    columns: Mapping[str, "Value"] = {}
    sources: tuple[Source, ...] = ()
    steps: tuple[Step, ...] = ()
    narrowed: bool = False
    texts: Words = NO_WORDS

    @property
    def is_data(self) -> bool:
        return bool(self.sources or self.marks or self.flaws or self.columns or self.steps)


NOTHING = Value()


def text_of(finding: Finding) -> str:
    return json.dumps(finding, sort_keys=True)


def merged(*values: Value) -> Value:
    """What rests on them all. The rows' way is that of the first which has one, or its longest continuation."""
    first, *others = [value for value in values if value is not NOTHING] or [NOTHING]
    for other in others:
        marks, columns = dict(first.marks), dict(first.columns)
        for key, use in other.marks.items():
            if key in marks or len(marks) < MAX_FINDINGS:
                marks[key] = marks[key].plus(use) if key in marks else use
        for name, column in other.columns.items():
            columns[name] = merged(columns[name], column) if columns.get(name, column) is not column else column
        leader = other if other.steps[: len(first.steps)] == first.steps and other.is_data else first
        first = Value(
            marks,
            first.flaws | other.flaws if len(first.flaws) < MAX_FINDINGS else first.flaws,
            columns,
            tuple(dict.fromkeys(first.sources + other.sources))[:MAX_SOURCES],
            leader.steps,
            leader.narrowed,
            first.texts | other.texts,
        )
    return first


def used(value: Value, use: Use) -> Value:
    if not value.marks and not value.columns:
        return value
    columns = value.columns
    if use.verbs:
        columns = {name: used(column, Use(verbs=use.verbs)) for name, column in columns.items()}
    return value._replace(marks={key: old.plus(use) for key, old in value.marks.items()}, columns=columns)


def done(value: Value, verb: str) -> Value:
    return used(value, Use(verbs=frozenset([verb])))


def naming(value: Value, words: Iterable[str], *, pick: bool = False) -> Value:
    """A column that was assigned brings its own findings. Older ones do not hear its name: it is not what they saw."""
    if not value.marks and not value.columns:
        return value
    for word in words:
        own = value.columns.get(word, NOTHING)
        use = Use(frozenset([word]), frozenset([word] * pick))
        marks = {key: old if key in own.marks else old.plus(use) for key, old in value.marks.items()}
        value = value._replace(marks=marks)
        if own is not NOTHING:
            brought = (
                own._replace(flaws=frozenset(_chosen(flaw, word) for flaw in own.flaws)) if pick else unpicked(own)
            )
            value = merged(value, brought._replace(columns={}, texts=NO_WORDS))
    return value


def _chosen(flaw: str, column: str) -> str:
    """It was about one column among several. Now it is about all of the value."""
    facts = json.loads(flaw)
    return text_of(facts | {"about": ""}) if facts.get("about") == column else flaw


def selected(value: Value, words: Words, *, pick: bool = True) -> Value:
    """`value[words]`. For one word that gives a column, or an entry of a dict, which has columns of its own."""
    inner = [value.columns[word] for word in words if word in value.columns]
    if not pick:
        kept = {word: value.columns[word] for word in words if word in value.columns}
        return naming(value, words - kept.keys())._replace(columns=kept, texts=NO_WORDS)
    return naming(value, words, pick=True)._replace(columns=merged(*inner).columns, texts=NO_WORDS)


def unpicked(value: Value) -> Value:
    return value._replace(marks={key: use._replace(picked=NO_WORDS) for key, use in value.marks.items()})


def with_column(value: Value, name: str, column: Value) -> Value:
    if name not in value.columns and len(value.columns) >= MAX_COLUMNS:
        return merged(value, unpicked(column)._replace(columns={}))
    marks = dict.fromkeys(value.marks, Use()) | dict(column.marks)
    inner = {key: each._replace(columns={}) for key, each in column.columns.items()}
    own = column._replace(marks=marks, columns=inner, texts=NO_WORDS)
    if value.steps:  # the rows are the frame's
        own = own._replace(steps=(), narrowed=False)
    return value._replace(columns={**value.columns, name: own})


def whole(value: Value) -> Value:
    """With the findings of all its columns."""
    if not value.columns:
        return value
    return merged(value._replace(columns={}), *(unpicked(whole(column)) for column in value.columns.values()))


def filtered(value: Value, mask: Value = NOTHING) -> Value:
    """A mask's columns take part, but its methods were not applied to the rows that it keeps."""
    if not value.is_data:
        return merged(mask._replace(columns={}, texts=NO_WORDS), Value(narrowed=True))._replace(narrowed=True)
    marks = {key: Use(named=use.named, tested=use.picked | use.tested) for key, use in mask.marks.items()}
    flaws = frozenset(flaw for flaw in mask.flaws if json.loads(flaw)["kind"] != "placeholder")
    value = done(merged(value, Value(marks, flaws, sources=mask.sources)), NARROWED)
    return stepped(value, Step("filtered"))._replace(narrowed=True)


def stepped(value: Value, step: Step) -> Value:
    steps = value.steps[:-1] if value.steps[-1:] == (step,) and step.rows is None else value.steps
    steps = (*steps, step)
    return value._replace(steps=steps if len(steps) <= MAX_STEPS else (steps[0], *steps[-MAX_STEPS + 1 :]))


def counted(value: Value, rows: int | None) -> Value:
    """The value turns out to have this many rows. A filter that kept them all is no step."""
    if rows is None or not value.steps or value.steps[-1].rows is not None:
        return value
    *earlier, last = value.steps
    if last.step == "filtered" and earlier and earlier[-1].rows == rows:
        return value._replace(steps=tuple(earlier))
    return value._replace(steps=(*earlier, last._replace(rows=rows)))


def to_plain(value: Value) -> list[Any]:
    """A stored format: snapshots hold it."""
    marks = {key: [sorted(words) for words in use] for key, use in value.marks.items()}
    columns = {name: to_plain(column) for name, column in value.columns.items()}
    return [marks, sorted(value.flaws), columns, value.sources, value.steps, value.narrowed]


def from_plain(plain: list[Any]) -> Value:
    marks, flaws, columns, sources, steps, narrowed = plain
    return Value(
        {key: Use(*map(frozenset, use)) for key, use in marks.items()},
        frozenset(flaws),
        {name: from_plain(column) for name, column in columns.items()},
        tuple(Source(*source) for source in sources),
        tuple(Step(*step) for step in steps),
        narrowed,
    )
