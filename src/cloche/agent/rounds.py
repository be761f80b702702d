"""Runs the model's cells for one answer: emits their events, and charges each to the budget."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from cloche.agent.calling import Calls
from cloche.agent.task import Stopped, Task
from cloche.core.cancellation import Cancellation
from cloche.core.events import CodeFinished, CodeOutput, CodeStarted, Event
from cloche.core.executions import Cell, Execution, Output
from cloche.core.ids import new_id
from cloche.core.transcript import CodeRun
from cloche.guard.budget import Budget


class Rounds:
    def __init__(self, task: Task, emit: Callable[[Event], None], cancellation: Cancellation) -> None:
        self._task, self._emit, self._cancellation = task, emit, cancellation
        self.executions: list[Execution] = []
        self.budget = Budget(task.policy, time.monotonic(), task.question.max_tool_calls)

    def start_clock(self) -> None:
        self.budget = replace(self.budget, started_s=time.monotonic())

    def run(self, cell: Cell) -> Execution | Calls:
        """The cell's execution, or the calls that it waits for."""
        container = self._task.container
        assert container is not None
        run = CodeRun(id=new_id("exec_"), code=cell.code, language=cell.language, container_id=container.open())
        self._emit(CodeStarted(run))
        run_cell = partial(container.run, run.id, cell, self.budget)

        def on_output(output: Output) -> None:
            self._emit(CodeOutput(run.id, output))

        try:
            if cell.functions:
                outcome = self._task.calling_in(container.open()).start(run.id, run_cell, on_output, self._cancellation)
            else:
                outcome = run_cell(on_output, self._cancellation)
        except BaseException:
            self._emit(CodeFinished(run))
            raise
        if isinstance(outcome, tuple):
            self._emit(CodeFinished(replace(run, span="start")))
        else:
            self._finish(run, outcome)
        return outcome

    def resume(self) -> CodeRun | Calls | None:
        """Go on with the cell that waits for the caller's functions; None if none does.

        Returns the calls that it waits for next, or its ended run. A run that was lost has no execution.
        """
        container, waiting = self._task.container, self._task.history.waiting
        calling = self._task.calling_in(container.container_id) if container and container.container_id else None
        if waiting is None:
            # If it was cancelled in the queue, another answer still has the container.
            if calling and not self._cancellation.cancelled:
                calling.abandon_others()
            return None
        outcome = calling.resume(waiting.run.id, waiting.results, self._cancellation) if calling else None
        if isinstance(outcome, tuple):
            return outcome
        if outcome is None and self._cancellation.cancelled:
            raise Stopped
        run = replace(waiting.run, span="end")
        self._emit(CodeStarted(run))
        if outcome is None:
            self._emit(CodeFinished(run))
            return replace(run, execution=None)
        run = self._finish(replace(run, code=outcome.code), outcome)
        self.budget = replace(self.budget, rounds=0)  # the answer that started it paid for the round
        return run

    def _finish(self, run: CodeRun, execution: Execution) -> CodeRun:
        self.budget = self.budget.charge(execution)
        self.executions.append(execution)
        run = replace(run, execution=execution, charts=execution.charts)
        self._emit(CodeFinished(run))
        return run
