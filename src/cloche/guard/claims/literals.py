"""Numbers that were typed into code, and what becomes of them in values and strings."""

import ast
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import islice
from operator import add, floordiv, mod, mul, sub, truediv

from cloche.guard.claims.numerals import significand

MAX_LITERALS = 2_000
"""How many literals are followed in one value, or read from one string."""
_MAX_FOLDED_CHARS = 20_000
_MAX_BITS = 33_000

Constant = int | float | str

_IN_TEXT = re.compile(r"(?<![A-Za-z_\d.])(?:\d{1,3}(?>(?:,\d{3})+)(?!\d)|\d++)(?:\.\d++)?(?:[eE][-+]?\d{1,3}(?!\d))?")
_FORMAT_FIELD = re.compile(r"%[-+0#]?\d*+(?:\.\d++)?[dfegsir]|\{[\w.!]*+(?::[^{}\n]{0,20})?\}")
_VALUE_POSITION = re.compile(r"(?:(?<![<>])[:=≈]|\b(?:is|was|are|were))\s*+[-+$€£¥₹]*$")
_LABEL_POSITION = re.compile(r"[^:=\n,;.]{0,40}[:=]\s*+(?!\s*[-$€£¥₹]?\d)")
_OPERATORS = {ast.Add: add, ast.Sub: sub, ast.Mult: mul, ast.Div: truediv, ast.FloorDiv: floordiv, ast.Mod: mod}


@dataclass(eq=False, slots=True)
class Literal:
    """One typed number, without its sign."""

    value: Decimal
    used: bool = False
    """It fed a computation, so it is a parameter: a threshold, a size, a rate."""
    label: bool = False
    """It stands among words, and not where a result would: `age 65+`, `top 5`."""
    origins: tuple["Literal", ...] = ()
    text: str = ""
    """The string that it is part of."""

    def use(self) -> None:
        waiting = [self]
        while waiting:
            literal = waiting.pop()
            if not literal.used:
                literal.used = True
                waiting += literal.origins


@dataclass(frozen=True, slots=True)
class Flow:
    """What is known of a value: the literals that it shows when printed, and its exact value if that is fixed."""

    literals: tuple[Literal, ...] = ()
    constant: Constant | None = None
    computed: bool = False

    def use(self) -> None:
        for literal in self.literals:
            literal.use()


COMPUTED = Flow(computed=True)


@dataclass(frozen=True, slots=True)
class Printed:
    """A literal that reaches the output. `repeated` when it may do so any number of times."""

    literal: Literal
    repeated: bool = False
    as_label: bool = False


@dataclass
class CellLiterals:
    """What one cell typed, and which of that it prints."""

    typed: list[Literal] = field(default_factory=list)
    printed: list[Printed] = field(default_factory=list)

    def flow_of(self, constant: object, origins: tuple[Literal, ...] = ()) -> Flow:
        if isinstance(constant, str):
            flow = Flow(tuple(islice(_in_text(constant), MAX_LITERALS)), constant)
        elif isinstance(constant, int | float) and not isinstance(constant, bool) and _is_readable(constant):
            value = Decimal(constant if isinstance(constant, int) else f"{constant:.15g}")
            flow = Flow((Literal(value.copy_abs(), origins=origins),), constant)
        else:
            return Flow()
        self.typed += flow.literals
        return flow

    def show(self, flow: Flow, *, repeated: bool = False, conditional: bool = False) -> None:
        for literal in flow.literals:
            # `if not found: print(0)` reports what the condition computed.
            if not (conditional and literal.value in (0, 1)):
                as_label = literal.label and (flow.computed or str(flow.constant).rstrip().endswith(":"))
                self.printed.append(Printed(literal, repeated, as_label))

    def distrust(self, code: str) -> None:
        """For code that cannot be followed: any distinctive number in it may have been printed."""
        self.show(chosen(self.flow_of(code)), repeated=True)


def _is_readable(number: int | float) -> bool:
    return number.bit_length() <= _MAX_BITS if isinstance(number, int) else math.isfinite(number)


def _in_text(text: str) -> Iterable[Literal]:
    if not _IN_TEXT.search(text):
        return
    text = _FORMAT_FIELD.sub("_ ", text)
    has_words = bool(re.search(r"[^\W\d_]|[-+<>%]", text))
    for match in _IN_TEXT.finditer(text):
        if len(match[0]) <= _MAX_FOLDED_CHARS:
            value = Decimal(match[0].replace(",", ""))
            is_value = _VALUE_POSITION.search(text, max(0, match.start() - 16), match.start())
            names = _LABEL_POSITION.match(text, match.end()) or len(significand(value)) <= 2 or 1900 <= value <= 2100
            yield Literal(value, label=has_words and not is_value and bool(names), text=text)


def chosen(flow: Flow) -> Flow:
    """A value that a condition chose counts as computed. A literal of three digits or more in it stays typed."""
    precise = tuple(literal for literal in flow.literals if len(significand(literal.value)) >= 3)
    Flow(tuple(set(flow.literals) - set(precise))).use()
    return Flow(precise, computed=True)


def joined(flows: Iterable[Flow]) -> Flow:
    """A container or a string that shows all of them."""
    literals: list[Literal] = []
    computed = False
    for flow in flows:
        literals += flow.literals[: MAX_LITERALS - len(literals)]
        computed |= flow.computed
    return Flow(tuple(literals), computed=computed)


def folded(op: ast.operator, left: Constant, right: Constant) -> Constant | None:
    """The result of simple arithmetic or concatenation, or None when there is none of a modest size."""
    if isinstance(left, str) or isinstance(right, str):
        both = isinstance(left, str) and isinstance(right, str) and len(left) + len(right) <= _MAX_FOLDED_CHARS
        return f"{left}{right}" if both and isinstance(op, ast.Add) else None
    if isinstance(op, ast.Pow):  # only notation is folded; any other power is computing
        return 10**right if left == 10 and isinstance(right, int) and abs(right) <= 300 else None
    try:
        result: int | float = _OPERATORS[type(op)](left, right)
    except (KeyError, ArithmeticError):
        return None
    return result if _is_readable(result) else None
