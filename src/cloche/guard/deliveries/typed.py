"""Sorts the numbers in a conversation's code into those typed to be shown, and parameters of its computing."""

import ast
import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from decimal import Decimal
from enum import Enum, auto

from cloche.guard.claims.numerals import read

NUMBER = re.compile(r"\d(?:[\d.,]{0,40}\d)?")
_MAX_CODE_CHARS = 200_000
_FILENAME = "<report's cell>"
_TAG = re.compile(r"</?[A-Za-z][^<>]{0,500}>|\n|\|")
_WORD_BEFORE = re.compile(r"([^\W\d_]{1,12})[^\w{}]{0,4}$")
_WORD_AFTER = re.compile(r"[^\w{}]{0,4}([^\W\d_]{1,12})")
_SHOWING_CALLS = ("str", "format", "round", "print")
_LAYOUT_CALLS = re.compile(r"[A-Z]|draw|set|add_|subplots|figure|savefig")
_REACH = 80

warnings.filterwarnings("ignore", module=re.escape(_FILENAME))


class _Use(Enum):
    SHOWN = auto()
    COMPUTED_WITH = auto()


class Typed:
    def __init__(self, cells: Iterable[str]) -> None:
        self._neighbours: dict[str, set[tuple[str, ...]]] = defaultdict(set)
        self._numbers: dict[_Use, set[Decimal]] = {use: set() for use in _Use}
        self._held: dict[str, list[int | float | str]] = defaultdict(list)
        for code in cells:
            try:
                if len(code) > _MAX_CODE_CHARS:
                    raise ValueError("too long to parse")
                self._visit(ast.parse(code, _FILENAME), None, None)
            except (SyntaxError, ValueError, RecursionError, MemoryError):  # such as a shell's here-document
                self._add_text(code)

    def may_be_in(self, line: str) -> bool:
        numbers = NUMBER.findall(line)
        return any(n in self._neighbours or not self._numbers[_Use.SHOWN].isdisjoint(_values(n)) for n in numbers)

    def has(self, text: str, start: int, end: int) -> bool:
        """Whether that figure was typed. The words beside it in a string must be beside it here: 12px is not 12."""
        near = text[max(0, start - _REACH) : end + _REACH].lower()
        figure = text[start:end]
        if self._is_used(figure, _Use.SHOWN) and not self._is_used(figure, _Use.COMPUTED_WITH):
            return True
        around = NUMBER.finditer(text, max(0, start - _REACH), end + _REACH)
        numbers = (number[0] for number in around if number.start() < end and start < number.end())
        beside = (words for number in numbers for words in self._neighbours.get(number, ()))
        return any(all(word in near for word in words) for words in beside)

    def computes_with(self, number: Decimal) -> bool:
        return number in self._numbers[_Use.COMPUTED_WITH]

    def _is_used(self, figure: str, use: _Use) -> bool:
        values = {value for number in NUMBER.findall(figure) for value in _values(number, "%" in figure)}
        return not values.isdisjoint(self._numbers[use])

    def _visit(self, node: ast.AST, use: _Use | None, name: str | None, *, is_key: bool = False) -> None:
        """`name` is the variable that the node is assigned to. A string is a parameter only as a key or an option."""
        match node:
            case ast.Constant(int() | float() | str() as constant) if not isinstance(constant, bool):
                if isinstance(constant, str):
                    self._add_text(constant)
                if name:
                    self._held[name].append(constant)
                self._note([constant], use, is_key=is_key)
            case ast.Name(variable, ast.Load()):
                self._note(self._held.get(variable, ()), use, is_key=is_key)
            case ast.Assign([ast.Name(variable)], value):
                self._held.pop(variable, None)
                self._visit(value, None, variable)
            case ast.FormattedValue(value):
                self._visit(value, _Use.SHOWN, None)
            case ast.Subscript(container, index):
                self._visit(container, use, None)
                self._visit(index, _Use.COMPUTED_WITH, None, is_key=True)
            case ast.Call():
                self._visit_call(node)
            case ast.List() | ast.Tuple() | ast.Dict() | ast.UnaryOp():
                is_row = not is_key and _is_typed_row(node)
                for child in ast.iter_child_nodes(node):
                    self._visit(child, _Use.SHOWN if is_row else use, name, is_key=is_key)
            case _:
                computes = _Use.COMPUTED_WITH if isinstance(node, ast.Compare | ast.BinOp | ast.Slice) else None
                for child in ast.iter_child_nodes(node):
                    self._visit(child, computes, None, is_key=isinstance(node, ast.Compare))

    def _visit_call(self, call: ast.Call) -> None:
        called = getattr(call.func, "attr", getattr(call.func, "id", ""))
        self._visit(call.func, None, None)
        use = None if _LAYOUT_CALLS.match(called) else _Use.COMPUTED_WITH
        for index, argument in enumerate(call.args):
            if called in _SHOWING_CALLS:
                self._visit(argument, None if called == "round" and index else _Use.SHOWN, None)
            else:
                self._visit(argument, use, None, is_key=called in ("query", "sql", "execute", "isin", "between"))
        for keyword in call.keywords:
            is_text = keyword.arg in ("text", "txt") or called in ("format", "render")
            self._visit(keyword.value, _Use.SHOWN if is_text else use, None, is_key=not is_text)

    def _note(self, constants: Iterable[int | float | str], use: _Use | None, *, is_key: bool) -> None:
        for constant in constants if use else ():
            assert use is not None
            if not isinstance(constant, str):
                self._numbers[use].add(Decimal(constant if isinstance(constant, int) else repr(constant)))
            elif is_key:
                self._numbers[use].update(value for number in NUMBER.findall(constant) for value in _values(number))

    def _add_text(self, text: str) -> None:
        for piece in _TAG.split(text.lower()):
            for number in NUMBER.finditer(piece):
                before = _WORD_BEFORE.search(piece[max(0, number.start() - 16) : number.start()])
                words = (word[1] for word in (before, _WORD_AFTER.match(piece, number.end())) if word)
                self._neighbours[number[0]].add(tuple(words))


def _is_typed_row(node: ast.AST) -> bool:
    """Such as `["East", 4898]`: words, and a number too precise to be a size or a position."""
    constants = [child.value for child in ast.iter_child_nodes(node) if isinstance(child, ast.Constant)]
    is_precise = (isinstance(c, int | float) and abs(c) < 1e30 and len(f"{c}".strip("0.")) >= 3 for c in constants)
    return any(isinstance(constant, str) for constant in constants) and any(is_precise)


def _values(number: str, may_be_percent: bool = True) -> Iterator[Decimal]:
    for reading in read(number):
        yield reading.value
        if may_be_percent:
            yield reading.value / 100
