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
from cloche.guard.claims.figures import figures_in
from cloche.guard.claims.laundering import MAX_CODE_CHARS, Follower
from cloche.guard.claims.layout import Layout
from cloche.guard.claims.literals import CellLiterals, Printed
from cloche.guard.claims.masks import LIST_MARKER, SEED, blank
from cloche.guard.claims.numerals import EXACT, exact, significand
from cloche.guard.claims.once import once
from cloche.guard.claims.profiles import passages_of
from cloche.guard.claims.prose import Prose
from cloche.guard.claims.tables import Cell, Table
from cloche.guard.claims.values import Passage, Pool, Role, Value, value_of, values_of
from cloche.guard.draft import Draft
from cloche.guard.outputs.quarantine import Presented, present

MAX_EARLIER = 200
"""Executions before this turn that are searched. A figure from an older one has to be printed again."""
MAX_TABLES = 100
"""How many printed tables are searched by their labels, for derivations and comparisons."""
_RECENT = 6
_PROSE = re.compile(r"^(?![^<>=]*[<>=])(?:\S++ ){4}")
"""Four words and no comparison. A number in such a string, as in a report, is no parameter; one in a query is."""
_PASTED_ROW = re.compile(r"^(?:[^|\t\n]*+[|\t]){4}.*", re.MULTILINE)
_IN_CODE = re.compile(r"(?<![\w.])\d{1,18}(?:\.\d{1,18})?(?![\w.])")
_INDEX = re.compile(r"^\d+  ", re.MULTILINE)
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

    @once
    def computed(self) -> Pool:
        return Pool(value for value in self._all.values if value not in self.typed) if self.typed else self._all

    @once
    def _all(self) -> Pool:
        return Pool(value for passage in self.passages for value in passage.values)

    @once
    def typed(self) -> dict[Value, Printed]:
        times = Counter(printed.literal.value for printed in self.literals.printed)
        typed: dict[tuple[Passage, int], Printed] = {}
        for number, printed in {printed.literal.value: printed for printed in self.literals.printed}.items():
            shown = _appearances(number, self._all)
            # A number that appears more often than it was typed was also computed, as in "expected 42, got 42".
            places = {x.start for x in shown if not (x.role is Role.NAME or _INDEX.match(x.passage.text, x.start))}
            if printed.repeated or len(places) <= times[number]:
                typed |= {(value.passage, value.start): printed for value in shown}
        return {value: typed[key] for value in self._all.values if (key := (value.passage, value.start)) in typed}


def _appearances(typed: Decimal, pool: Pool) -> list[Value]:
    """Where a typed number shows in the output: as it is, or else with fewer digits."""

    def near(number: Decimal, slack: Decimal) -> list[Value]:
        low, high = number - slack, number + slack
        return pool.between(low, high, 10_000) + (pool.between(-high, -low, 10_000) if number else [])

    if same := near(typed, typed.scaleb(-13) if typed % 1 else Decimal(0)):
        return same
    close = (value for value in near(typed, typed / 20) if len(significand(value.exact)) >= 2)
    return [value for value in close if abs(abs(value.exact) - typed) < exact(value.literal).step]


class Evidence:
    def __init__(self, turn: Draft) -> None:
        self.turn = turn
        self.current = [Run(execution, turn.max_chars, earlier=False) for execution in turn.executions]
        self._followed: list[Run] = []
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

    @once
    def passages(self) -> list[Passage]:
        return [*(passage for run in self.runs for passage in run.passages), *self._profile_passages]

    @once
    def fresh(self) -> Pool:
        """This turn's output."""
        return Pool(value for run in self.runs if not run.earlier for value in run.computed.values)

    @once
    def recalled(self) -> Pool:
        """Earlier output, the newest first, and the files' profiles."""
        earlier = (value for run in self.runs if run.earlier for value in run.computed.values)
        return Pool([*earlier, *self._profiled.values])

    def layout(self, passage: Passage) -> Layout:
        if passage not in self._layouts:
            typed = next((run.typed for run in self.runs if passage in run.passages), {})
            self._layouts[passage] = Layout(passage, typed)
        return self._layouts[passage]

    def cell(self, value: Value) -> Cell | None:
        return self.layout(value.passage).cells.get(value.start)

    @once
    def tables(self) -> list[Table]:
        """Of this turn's output and the latest before it, the newest first."""
        passages = [passage for run in self.runs[: len(self.current) + _RECENT] for passage in run.passages]
        return [table for passage in passages for table in reversed(self.layout(passage).tables)][:MAX_TABLES]

    @once
    def _profile_passages(self) -> list[Passage]:
        return [passage for profile in self.turn.profiles for passage in passages_of(profile)]

    @once
    def _profiled(self) -> Pool:
        return Pool(value for passage in self._profile_passages for value in passage.values)

    @once
    def said(self) -> list[Passage]:
        """What the user and the caller's functions said, without seeds and list markers."""
        texts = [blank(t, [m.span() for p in (SEED, LIST_MARKER) for m in p.finditer(t)]) for t in self.turn.given]
        return [Passage(text, "given") for text in texts]

    @once
    def given(self) -> Pool:
        return Pool(value for passage in self.said for value in _given_values(passage))

    @once
    def parameters(self) -> Pool:
        """Numbers that the code computed with, or printed as a label, with their offsets in it where found."""
        values = []
        for run in self.runs:
            used = {literal.value for literal in run.literals.typed if literal.used and not _PROSE.search(literal.text)}
            used |= {printed.literal.value for printed in run.literals.printed if printed.as_label}
            sizes = set(map(float, used))
            values += [value_of(number, run.code) for number in used]
            found = _IN_CODE.finditer(run.code.text, 0, MAX_CODE_CHARS)
            values += [value_of(each[0], run.code, *each.span()) for each in found if float(each[0]) in sizes]
        return Pool(values)

    @once
    def laundered(self) -> Pool:
        """Printed numbers that were typed, and that are neither parameters nor labels."""
        return Pool(value for run in self.runs for value, printed in run.typed.items() if self._is_idle(printed))

    def was_typed(self, passage: Passage, text: str) -> bool:
        """Whether a date or a digest in an output is spelled out in its cell, and not as a parameter or a label."""
        printed = (each for run in self.runs if passage in run.passages for each in run.literals.printed)
        is_idle = any(text in each.literal.text for each in printed if self._is_idle(each))
        return is_idle or (text.isalnum() and text in passage.code)

    @once
    def code(self) -> str:
        """The code of all runs, the newest first, cut to `MAX_CODE_CHARS`."""
        return "\n".join(run.execution.code for run in self.runs)[:MAX_CODE_CHARS]

    def is_outdated(self, execution_id: str | None) -> bool:
        return any(run.execution.id == execution_id for run in {*self._followed} - {*self.runs})

    def verdict_on(self, expression: str, value: str) -> ClaimVerdict:
        """Whether the value of an expression, evaluated after the last cell, is computed, a parameter or typed."""
        _ = self.runs  # so that the follower has been through the cells
        literals = self._follower.follow(expression).printed if self._follower.may_show(expression) else []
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
        is_distinct = len(digits := significand(number)) > 1
        if is_distinct and any(significand(value.exact) == digits for value in self.given.values[:200]):
            return True
        percents = (number * 100, abs(number - 1) * 100) if number < 2 else ()
        if any(self.given.between(each, each) or self.given.between(-each, -each) for each in (number, *percents)):
            return True
        slack = exact(str(number)).step / 2 if is_distinct else Decimal(0)
        pools = [run.computed for run in self._followed] + [self._profiled]
        return any(pool.between(each - slack, each + slack) for pool in pools for each in (number, -number))

    def last_computed_output(self) -> str:
        """This turn's last accepted output, unless it holds a typed number: a refusal must not deliver that."""
        with localcontext(EXACT):
            for run in self.runs if self.current else ():
                shown = [p.written for p in run.passages if p.artifact in ("stdout", "result", "display")]
                if shown and not run.earlier and run.execution.status is Status.OK:
                    return "" if any(map(self._is_idle, run.typed.values())) else "\n".join(shown)
        return ""


def _outdated(executions: Sequence[Execution], files: Sequence[ContainerFile]) -> set[str]:
    """Executions that read an upload which has since been replaced, or used a variable of one that did."""
    outdated: set[str] = set()
    names: set[str] = set()
    for execution in executions:
        code = execution.code
        newer = (file for file in files if file.source == "user" and file.created_at > execution.created_at)
        assigned = set(re.findall(r"(?m)^[ \t]*+(\w++)[ \t]*+=(?!=)", code))
        reads = any(re.search(rf"(?<![\w.-]){re.escape(x.name.rpartition('/')[2])}(?!\w)", code) for x in newer)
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
        yield from (value for figure in figures_in(prose, prose.text) for value in values_of(figure, passage))
