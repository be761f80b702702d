"""What an answer may rest on: accepted output as the model saw it, the user's words, and the code's parameters.

Everything is read on first use, so an answer without figures costs almost nothing.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Decimal, localcontext

from cloche.core.executions import Execution, Status
from cloche.core.files import ContainerFile
from cloche.core.parts import TABLE_READ
from cloche.core.verdicts import ClaimVerdict
from cloche.guard.claims.figure import Figure, Form, Sign
from cloche.guard.claims.figures import find_figures, take_whole_figures
from cloche.guard.claims.laundering import MAX_CODE_CHARS, Follower
from cloche.guard.claims.layout import Layout
from cloche.guard.claims.literals import CellLiterals, Printed
from cloche.guard.claims.masks import LIST_MARKER, SEED, blank
from cloche.guard.claims.numerals import EXACT, power_of_ten, significand
from cloche.guard.claims.once import once
from cloche.guard.claims.profiles import passages_of
from cloche.guard.claims.prose import Prose
from cloche.guard.claims.tables import Cell, Table
from cloche.guard.claims.values import Passage, Pool, Role, Value, value_of
from cloche.guard.draft import Draft
from cloche.guard.outputs.quarantine import Presented, present

MAX_EARLIER = 200
"""Executions before this turn that are searched. A figure from an older one has to be printed again."""
MAX_TABLES = 100
"""Searched by their labels, for derivations and comparisons."""
_RECENT = 6
_PROSE = re.compile(r"^(?![^<>=]*[<>=])(?:\S++ ){4}")
"""A sentence that is passed to a library, as for a report, sets no parameter. A query does."""
_PASTED_ROW = re.compile(r"^(?:[^|\t\n]*+[|\t]){4}.*", re.MULTILINE)
_MAX_PROSE_CHARS = 100_000


class Run:
    """One execution, with its printed numbers sorted into computed and typed."""

    def __init__(self, execution: Execution, max_chars: int, *, earlier: bool) -> None:
        self.execution = execution
        self.earlier = earlier
        self.code = Passage(execution.code, "code", execution.id)
        self.literals = CellLiterals()
        self._max_chars = max_chars

    @once
    def presented(self) -> Presented:
        return present(self.execution, max_chars=self._max_chars)

    @once
    def passages(self) -> list[Passage]:
        # A frame comes both as the result and as a display; read twice, its numbers would crowd each other out.
        names: dict[str, str] = {}
        for name, text in self.presented.evidence.items():
            names.setdefault(text, name)
        execution, passages = self.execution, []
        remarks = tuple(each.message for each in execution.observations if each.code == TABLE_READ)
        for text, name in names.items():
            # A traceback quotes the code, so only the message at its end is output.
            start = max(0, text.rfind(f"{execution.error.name}:")) if execution.error and name == "error" else 0
            passages.append(Passage(text, name, execution.id, self.earlier, execution.code, remarks, start))
        return passages

    @property
    def computed(self) -> Pool:
        return self._sorted[0]

    @property
    def typed(self) -> dict[Value, Printed]:
        return self._sorted[1]

    @once
    def _sorted(self) -> tuple[Pool, dict[Value, Printed]]:
        pool = Pool(value for passage in self.passages for value in passage.values)
        times = Counter(printed.literal.value for printed in self.literals.printed)
        typed: dict[tuple[Passage, int], Printed] = {}
        for printed in {printed.literal.value: printed for printed in self.literals.printed}.values():
            shown = _appearances(printed.literal.value, pool)
            # A number that appears more often than it was typed was also computed, as in "expected 42, got 42".
            places = {value.start for value in shown if value.role is not Role.NAME and not _opens_a_row(value)}
            if printed.repeated or len(places) <= times[printed.literal.value]:
                typed |= {(value.passage, value.start): printed for value in shown}
        if not typed:
            return pool, {}
        by_value = {value: typed[key] for value in pool.values if (key := (value.passage, value.start)) in typed}
        return Pool(value for value in pool.values if (value.passage, value.start) not in typed), by_value


def _opens_a_row(value: Value) -> bool:
    text = value.passage.text
    return (not value.start or text[value.start - 1] == "\n") and text.startswith("  ", value.end)


def _appearances(typed: Decimal, pool: Pool) -> list[Value]:
    """Where a typed number shows in the output: as it is, or else rounded or as a percentage."""

    def near(number: Decimal, slack: Decimal) -> list[Value]:
        low, high = number - slack, number + slack
        return pool.between(low, high, 10_000) + (pool.between(-high, -low, 10_000) if number else [])

    if same := near(typed, typed.scaleb(-13) if typed % 1 else Decimal(0)):
        return same
    return [
        value
        for value in near(typed, typed / 20)
        if len(significand(value.exact)) >= 2
        and 2 * abs(abs(value.exact) - typed) <= power_of_ten(int(value.exact.as_tuple().exponent))
    ]


class Evidence:
    def __init__(self, turn: Draft) -> None:
        self.turn = turn
        self.current = [Run(execution, turn.max_chars, earlier=False) for execution in turn.executions]
        self._followed: list[Run] = []
        self._in_code: dict[re.Pattern[str], bool] = {}
        self._layouts: dict[Passage, Layout] = {}

    @once
    def runs(self) -> list[Run]:
        """The newest first."""
        turn = self.turn
        now = {execution.id for execution in turn.executions}
        earlier = [Run(e, turn.max_chars, earlier=True) for e in turn.earlier[-MAX_EARLIER:] if e.id not in now]
        for run in (*earlier, *self.current):
            run.literals = self._follower.follow(run.execution.code, run.execution.language)
            self._followed.append(run)
        outdated = _outdated([run.execution for run in earlier], turn.files)
        return [run for run in reversed(self._followed) if run.execution.id not in outdated]

    @once
    def _follower(self) -> Follower:
        return Follower(self._is_known, has_data=bool(self.turn.files), has_numbers=bool(self.given.values))

    def passages(self) -> Iterator[Passage]:
        yield from (passage for run in self.runs for passage in run.passages)
        yield from self._profiles

    @once
    def fresh(self) -> Pool:
        """This turn's output."""
        return Pool(value for run in self.runs if not run.earlier for value in run.computed.values)

    @once
    def recalled(self) -> Pool:
        """Earlier output, the newest first, and the files' profiles."""
        pools = [*(run.computed for run in self.runs if run.earlier), self._profile_values]
        return Pool(value for pool in pools for value in pool.values)

    def layout(self, passage: Passage) -> Layout:
        if passage not in self._layouts:
            self._layouts[passage] = Layout(passage, self._typed)
        return self._layouts[passage]

    def cell(self, value: Value) -> Cell | None:
        return self.layout(value.passage).cells.get(value.start)

    @once
    def _typed(self) -> set[Value]:
        return {value for run in self.runs if run.literals.printed for value in run.typed}

    @once
    def tables(self) -> list[Table]:
        """Of this turn's output and the latest before it, the newest first."""
        passages = [passage for run in self.runs[: len(self.current) + _RECENT] for passage in run.passages]
        return [table for passage in passages for table in reversed(self.layout(passage).tables)][:MAX_TABLES]

    @once
    def _profiles(self) -> list[Passage]:
        return [passage for profile in self.turn.profiles for passage in passages_of(profile)]

    @once
    def _profile_values(self) -> Pool:
        return Pool(value for passage in self._profiles for value in passage.values)

    @once
    def said(self) -> list[Passage]:
        """What the user and the caller's functions said, without seeds and list markers."""
        texts = [blank(t, [m.span() for p in (SEED, LIST_MARKER) for m in p.finditer(t)]) for t in self.turn.given]
        return [Passage(text, "given") for text in texts]

    @once
    def given(self) -> Pool:
        return Pool(value for passage in self.said for value in _given_values(passage))

    @once
    def _given_digits(self) -> set[str]:
        return {significand(value.exact) for value in self.given.values}

    @once
    def parameters(self) -> Pool:
        """Numbers that the code computed with, or printed as a label. Where it can, each has its place."""
        values = []
        for run in self.runs:
            used = {literal.value for literal in run.literals.typed if literal.used and not _PROSE.search(literal.text)}
            used |= {printed.literal.value for printed in run.literals.printed if printed.as_label}
            sizes = set(map(float, used))
            values += [value_of(number, run.code) for number in used]
            values += [value for value in _in_code(run.code) if value.size in sizes]
        return Pool(values)

    @once
    def laundered(self) -> Pool:
        """Printed numbers that were typed, and that are neither parameters nor labels."""
        runs = [run for run in self.runs if run.literals.printed]
        return Pool(value for run in runs for value, printed in run.typed.items() if self._is_idle(printed))

    def was_typed(self, passage: Passage, start: int, end: int) -> bool:
        """Whether a date or a digest in an output is spelled out in a string that its cell printed."""
        text = passage.written[start:end]
        cells = [run.literals for run in self.runs if run.execution.id == passage.execution_id]
        texts = {printed.literal.text for cell in cells for printed in cell.printed if self._is_idle(printed)}
        return any(text in typed for typed in texts.union(*(cell.texts for cell in cells)))

    def code_has(self, pattern: re.Pattern[str]) -> bool:
        if pattern not in self._in_code:
            self._in_code[pattern] = any(pattern.search(run.execution.code) for run in self.runs)
        return self._in_code[pattern]

    def is_outdated(self, execution_id: str | None) -> bool:
        return any(run.execution.id == execution_id for run in {*self.runs} ^ {*self._followed})

    def verdict_on(self, expression: str, value: str) -> ClaimVerdict:
        """On the value of an expression that was evaluated after the last cell: computed, a parameter, or typed."""
        _ = self.runs  # so that the follower has been through the cells
        literals = self._follower.follow(expression).printed
        pool = Pool(Passage(value, "reference").values if literals else ())
        shown = [each for each in literals if _appearances(each.literal.value, pool)]
        if any(map(self._is_idle, shown)):
            return ClaimVerdict.LAUNDERED
        return ClaimVerdict.GIVEN if shown and len(pool.values) <= 2 else ClaimVerdict.SUPPORTED

    def _is_idle(self, printed: Printed) -> bool:
        literal = printed.literal
        names_a_parameter = literal.label and self.parameters.between(literal.value, literal.value)
        return not (literal.used or printed.as_label or names_a_parameter)

    def _is_known(self, number: Decimal) -> bool:
        """Whether a typed number is the user's, at any sign or scale, or is copied from an earlier output."""
        digits = significand(number)
        if len(digits) > 1 and digits in self._given_digits:
            return True
        percents = (number * 100, abs(number - 1) * 100) if number < 2 else ()
        if any(self.given.between(each, each) or self.given.between(-each, -each) for each in (number, *percents)):
            return True
        slack = power_of_ten(int(number.as_tuple().exponent)) / 2 if len(digits) > 1 else Decimal(0)
        pools = [run.computed for run in self._followed] + [self._profile_values]
        centres = (number, -number)
        return any(pool.between(centre - slack, centre + slack) for pool in pools for centre in centres)

    def last_computed_output(self) -> str:
        """This turn's last accepted output, unless it holds a typed number: a refusal must not deliver that."""
        with localcontext(EXACT):
            for run in self.runs if self.current else ():
                shown = [p.written for p in run.passages if p.artifact in ("stdout", "result", "display")]
                if shown and not run.earlier and run.execution.status is Status.OK:
                    return "" if any(map(self._is_idle, run.typed.values())) else "\n".join(shown)
        return ""


def _in_code(code: Passage) -> Iterator[Value]:
    for found in re.finditer(r"(?<![\w.])\d{1,18}(?:\.\d{1,18})?(?![\w.])", code.text[:MAX_CODE_CHARS]):
        yield value_of(found[0], code, *found.span())


def _outdated(executions: Sequence[Execution], files: Sequence[ContainerFile]) -> set[str]:
    """Executions that read an upload which has since been replaced, or used a variable of one that did."""
    outdated: set[str] = set()
    names: set[str] = set()
    for execution in executions:
        code = execution.code
        newer = (file for file in files if file.source == "user" and file.created_at > execution.created_at)
        assigned = set(re.findall(r"(?m)^[ \t]*+(\w++)[ \t]*+=(?!=)", code))
        reads = any(file.name.rpartition("/")[2] in code for file in newer)
        if reads or (names and not (names - assigned).isdisjoint(re.findall(r"\w+", code))):
            outdated.add(execution.id)
            names |= assigned
        else:
            names -= assigned
    return outdated


def _given_values(passage: Passage) -> Iterator[Value]:
    """People write `£10k` and `4,5 %`; pasted data and function results look like output. Both are read."""
    yield from passage.values
    if len(passage.text) <= _MAX_PROSE_CHARS:
        prose = Prose(blank(passage.written, [row.span() for row in _PASTED_ROW.finditer(passage.written)]))
        for figure in find_figures(prose, take_whole_figures(prose.text)[1]):
            yield from _values_of(figure, passage)


def _values_of(figure: Figure, passage: Passage) -> Iterator[Value]:
    for part in figure.parts if figure.form is not Form.NUMBER or not figure.readings else ():
        yield from _values_of(part, passage)
    for index, reading in enumerate(figure.readings):
        number = -reading.value if figure.sign is Sign.MINUS else reading.value
        role = Role.PERCENT if figure.percent else Role.SCALED if figure.scaled and index else Role.PLAIN
        yield value_of(number, passage, figure.start, figure.end, role)
        if figure.percent:
            yield value_of(number / 100, passage, figure.start, figure.end, Role.SCALED)
