"""The state of one walk through a cell: its variables, the events not yet placed, and the outputs so far."""

import ast
from collections import defaultdict
from collections.abc import Iterable
from itertools import islice
from typing import Any

from cloche.guest.observing.events import Event
from cloche.guest.observing.hooks import Site
from cloche.guest.observing.lineage import effects, rules, syntax
from cloche.guest.observing.lineage.values import NOTHING, Value, Words

MAX_NODES = 50_000
MAX_OUTPUTS = 40
_MAX_TEXTS = 200

Place = tuple[str, int | None, int | None]
"""A file, and the line and column where a call ends. Calls in a chain start together, but each has its own end."""


class TooLong(Exception):
    """The cell has more code than is followed."""


class Scope:
    def __init__(self, variables: dict[str, Value], namespace: dict[str, Any], filename: str) -> None:
        self.variables, self.namespace, self.filename = variables, namespace, filename
        self.locals: dict[str, Value] | None = None
        """Those of the function that is being followed."""
        self.returned: list[Value] = []
        self.functions: dict[str, tuple[syntax.Function, str]] = {}
        self.statement: ast.stmt = ast.Pass()
        self.depth = self.loops = 0
        self.outputs: list[tuple[str, Value]] = []
        self.fresh: list[Value] = []
        self.waiting: dict[Place, list[Event]] = {}
        self._fuel = MAX_NODES

    def expect(self, sites: Iterable[Site]) -> None:
        self.waiting = defaultdict(list)
        for site in sites:
            _, line, _, column = next(islice(site.code.co_positions(), site.offset // 2, None))
            self.waiting[site.code.co_filename, line, column] += site.events

    def events_at(self, node: ast.expr | ast.stmt) -> list[Event]:
        return self.waiting.pop((self.filename, node.end_lineno, node.end_col_offset), []) if self.waiting else []

    def events_of_loop(self, loop: ast.expr | ast.stmt) -> list[Event]:
        """Python 3.11 places the start of a loop at its end, where a call in its body may end too."""
        events = self.events_at(loop)
        if others := [event for event in events if not event.starts_loop]:
            self.waiting[self.filename, loop.end_lineno, loop.end_col_offset] = others
        return [event for event in events if event.starts_loop]

    def after(self, value: Value, events: list[Event], call: effects.Call) -> Value:
        if events:
            value, fresh = effects.applied(value, events, call)
            self.fresh += fresh
        return value

    def has_events_in(self, body: list[ast.stmt]) -> bool:
        lines = range(body[0].lineno, (body[-1].end_lineno or 0) + 1) if body else range(0)
        return any(filename == self.filename and line in lines for filename, line, _ in self.waiting)

    def spend(self) -> None:
        self._fuel -= 1
        if self._fuel < 0:
            raise TooLong

    @property
    def names(self) -> dict[str, Value]:
        return self.variables if self.locals is None else self.locals

    def get(self, name: str) -> Value:
        if self.locals is not None and name in self.locals:
            return self.locals[name]
        if name in self.variables:
            return self.variables[name]
        return Value(texts=texts) if (texts := _texts_of(self.namespace.get(name))) else NOTHING

    def change(self, name: str, value: Value) -> None:
        """For a change in place, which reaches a variable of the cell from within a function too."""
        (self.locals if self.locals is not None and name in self.locals else self.variables)[name] = value

    def output(self, label: str, value: Value) -> None:
        value = rules.concluded(value)
        if len(self.outputs) < MAX_OUTPUTS or (value.flaws and len(self.outputs) < 2 * MAX_OUTPUTS):
            self.outputs.append((label, value))


def _texts_of(value: object) -> Words:
    """A variable that holds a column's name, or a list of them."""
    items: Any = value if type(value) in (list, tuple) else [value]
    return frozenset(item for item in items[:_MAX_TEXTS] if type(item) is str and len(item) < 5000)
