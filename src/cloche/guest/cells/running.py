"""Runs one Python cell as a notebook would: IPython's syntax, top-level `await`, and the last expression's value."""

import __future__

import ast
import asyncio
import contextlib
import hashlib
import inspect
import linecache
from collections.abc import Coroutine
from types import CodeType
from typing import Any

from IPython.core.displayhook import DisplayHook

from cloche.guest import observations
from cloche.guest.cells import history
from cloche.guest.cells.shell import Shell, as_text
from cloche.guest.libraries import charts, import_hooks
from cloche.guest.observing import observer

_AWAIT = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
_RUNS_LOOP = frozenset({"run", "run_until_complete", "run_forever"})


class CellRunner:
    def __init__(self, shell: Shell) -> None:
        self._shell = shell
        self._magics, self._compiler = shell.magics_manager.magics["line"], shell.compile
        self._loop: asyncio.AbstractEventLoop | None = None

    @property
    def loop_fds(self) -> set[int]:
        """The sockets that the event loop uses to wake itself."""
        ends = (getattr(self._loop, name, None) for name in ("_ssock", "_csock"))
        return {end.fileno() for end in ends if end}

    def run(self, source: str) -> str | None:
        """The text of the last expression. Whatever the cell raises is raised."""
        self._shell.reported = None
        import_hooks.forget_listings()
        history.inputs.append(source)
        name, body, steps = self._compile(source)
        with observer.observed(name, source, body, self._shell.user_ns, _tell_lineage):
            if _needs_loop(steps):
                value = self._wait_for(self._evaluate_async(steps))
            else:
                value = None
                for step in steps:
                    value = eval(step, self._shell.user_ns)
        if self._shell.reported:
            raise self._shell.reported
        if value is None or (";" in source and _ends_with_semicolon(source)):
            return None
        return self._show(value)

    def rehearse(self) -> None:
        import_hooks.forget_listings()
        name, _, steps = self._compile("n = 0; n += 1")
        with observer.observed(name, "", [], self._shell.user_ns, _tell_lineage):
            eval(steps[0], {})

    def show_charts(self) -> None:
        try:
            charts.show_open_figures()
        finally:
            charts.forget_shown()

    def heed_future_imports(self) -> None:
        """After a snapshot is loaded: `from __future__ import annotations` holds for every later cell."""
        if self._shell.user_ns.get("annotations") is __future__.annotations:
            self._compiler.flags |= __future__.annotations.compiler_flag

    def _may_be_magic(self, source: str) -> bool:
        """`ls -la` and `cd /tmp` are valid Python too. IPython decides, by which names are bound."""
        line = source.strip()
        return bool(line) and "\n" not in line and line.split(maxsplit=1)[0] in self._magics

    def _compile(self, source: str) -> tuple[str, list[ast.stmt], list[CodeType]]:
        """The cell's name, its statements, and its code."""
        # Named by content, so that a function from before a snapshot never points into another cell's lines.
        name = f"<cell-{hashlib.sha256(source.encode()).hexdigest()[:8]}>"
        tree = None
        if not self._may_be_magic(source):
            with contextlib.suppress(SyntaxError):
                tree = ast.parse(source, name)
        if tree is None:
            source = self._shell.transform_cell(source)
            tree = ast.parse(source, name)
        linecache.cache[name] = (len(source), None, [line + "\n" for line in source.split("\n")], name)
        body = list(tree.body)
        with self._compiler.extra_flags(_AWAIT):
            if not body or not isinstance(last := body[-1], ast.Expr):
                return name, body, [self._compiler(tree, name, "exec")]
            tree.body.pop()
            first = self._compiler(tree, name, "exec")
            return name, body, [first, self._compiler(ast.Expression(last.value), name, "eval")]

    async def _evaluate_async(self, steps: list[CodeType]) -> object:
        value = None
        for step in steps:
            value = eval(step, self._shell.user_ns)
            if step.co_flags & inspect.CO_COROUTINE:
                value = await value
        return value

    def _wait_for(self, cell: Coroutine[Any, Any, object]) -> object:
        """One loop serves every cell, so a task can outlive its cell. It runs only while a cell awaits."""
        if self._loop is None or self._loop.is_closed():
            self._loop = asyncio.new_event_loop()
        asyncio.set_event_loop(self._loop)
        task = self._loop.create_task(cell)
        try:
            return self._loop.run_until_complete(task)
        finally:
            if task.cancel():  # interrupted: the cell must not resume during a later one
                with contextlib.suppress(asyncio.CancelledError):
                    self._loop.run_until_complete(task)

    def _show(self, value: object) -> str | None:
        history.add_result(value, self._shell.user_ns)
        bundle = as_text(self._shell.display_formatter.format(value)[0])
        if bundle.keys() - {"text/plain"}:
            self._shell.on_display(bundle)
        return bundle.get("text/plain")


def _tell_lineage(report: observer.Report) -> None:
    observations.emit("lineage", **report)


def _needs_loop(steps: list[CodeType]) -> bool:
    """A notebook's loop is always running. Here it runs only when needed, so that `asyncio.run` works as well."""
    if any(step.co_flags & inspect.CO_COROUTINE for step in steps):
        return True
    names = steps[0].co_names + steps[-1].co_names
    return "create_task" in names and "asyncio" in names and _RUNS_LOOP.isdisjoint(names)


def _ends_with_semicolon(source: str) -> bool:
    try:
        return bool(DisplayHook.semicolon_at_end_of_expression(source))
    except Exception:  # noqa: BLE001 - IPython's syntax need not tokenize as Python
        return False
