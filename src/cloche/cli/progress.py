"""Shows an answer being worked out, on standard error."""

import sys
from typing import Self

from rich.console import Console
from rich.syntax import Syntax

from cloche.cli.terminal import harmless
from cloche.cli.work import tell_notice
from cloche.core.events import CodeFinished, CodeOutput, CodeStarted, Event, Noticed, Thinking
from cloche.core.executions import Execution, Status

_MAX_SHOWN_LINES = 30
_MAX_SHOWN_CHARS = 4000


class Progress:
    """It draws nothing that moves, so a download's own progress bar, or a log file, stays readable."""

    def __init__(self) -> None:
        self._console = Console(file=sys.stderr, highlight=False, markup=False, emoji=False, soft_wrap=True)
        self._shown = ""
        self._cut = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._console.print()

    def show(self, event: Event) -> None:
        match event:
            case Thinking(repairing=True):
                self._console.print("The answer did not pass its checks. Asking again...", style="yellow")
            case Thinking():
                self._console.print("Thinking...", style="dim")
            case CodeStarted(run):
                self._shown, self._cut = "", False
                lexer = "python" if run.language == "python" else "bash"
                code = Syntax("", lexer, theme="ansi_dark").highlight(harmless(run.code).replace("\r", "").strip())
                for line in code.split():
                    self._console.print("    ", line, sep="")
            case CodeOutput(_, output):
                self._output(output.text)
            case CodeFinished(run) if run.execution:
                self._finish(run.execution)
            case Noticed(notice):
                tell_notice(notice)

    def _output(self, text: str) -> None:
        room = _MAX_SHOWN_LINES - self._shown.count("\n")
        part = "".join(text[: _MAX_SHOWN_CHARS - len(self._shown)].splitlines(keepends=True)[:room])
        self._cut |= part != text
        self._shown += part
        self._console.print(harmless(part), end="", style="dim")

    def _finish(self, execution: Execution) -> None:
        if execution.result is not None:
            self._output(("" if self._shown[-1:] in ("", "\n") else "\n") + execution.result)
        if self._shown[-1:] not in ("", "\n"):
            self._console.print()
        if self._cut:
            self._console.print("(more output not shown)", style="dim")
        for notice in execution.notices:
            tell_notice(notice)
        if execution.status is Status.OK:
            self._console.print(f"Ran in {execution.duration_ms:,.0f} ms.", style="green")
        else:
            cause = f"{execution.error.name}: {execution.error.message[:300]}" if execution.error else execution.status
            self._console.print(harmless(f"Failed with {cause}"), style="red")
