"""How a cell ended, in words that name the true cause."""

import signal
from dataclasses import replace

from cloche.core.executions import ExecutionError, Status
from cloche.core.parts import Text, parts_of
from cloche.sandbox.capture import Capture
from cloche.sandbox.interface import Outcome
from cloche.sandbox.wire import Done
from cloche.sandbox.world import GUEST_PATH

_FATAL = "Fatal Python error: "
# The guest shortens its errors to less than these, but code can rewrite the guest.
_MAX_NAME_CHARS, _MAX_TRACEBACK_CHARS = 200, 64_000


def finished(done: Done, elapsed_ms: float, capture: Capture) -> Outcome:
    if error := done.error:
        texts = (capture.within_limit(error.message), error.traceback[:_MAX_TRACEBACK_CHARS])
        error = ExecutionError(error.name[:_MAX_NAME_CHARS], *texts)
    if done.exit_code:
        error = ExecutionError("CommandFailed", f"The command exited with status {done.exit_code}.")
    return Outcome(
        status=Status.OK if not error else Status.OUT_OF_MEMORY if done.memory_error else Status.ERROR,
        error=error,
        exit_code=done.exit_code,
        names=done.names,
        starts_work=done.starts_work,
        missed=tuple(done.missed.items()),
        duration_ms=round(min(done.duration_ms, elapsed_ms), 3),
    )


def crash(exit_status: int | None) -> ExecutionError:
    if exit_status is None:
        how = "ended suddenly"
    elif exit_status >= 0:
        how = f"exited with status {exit_status}"
    else:
        how = f"was ended by signal {-exit_status} ({signal.strsignal(-exit_status)})"
    return ExecutionError("InterpreterCrashed", f"The interpreter {how}.")


def because(outcome: Outcome, status: Status, name: str, message: str) -> Outcome:
    """The guest's traceback is kept: it shows where the cell had got to."""
    traceback = outcome.error.traceback if outcome.error else ""
    return replace(outcome, status=status, error=ExecutionError(name, message, traceback))


def with_fatal_stack(outcome: Outcome) -> Outcome:
    """Python writes its stack to stderr as it crashes. The user's part of that is the error's traceback."""
    stderr, found, dump = outcome.stderr.rpartition(_FATAL)
    if outcome.status is not Status.CRASHED or not outcome.error or not found:
        return outcome
    noise = (f'  File "{GUEST_PATH}/', '  File "<string>"', "Extension modules: ")
    dump = dump.partition("\nCurrent thread's C stack trace")[0]  # which Python 3.14 adds
    stack = "".join(line for line in dump.splitlines(keepends=True) if not line.startswith(noise))
    parts = [part for part in outcome.parts if part != Text("stderr", outcome.stderr)]
    rest = (*parts_of(stderr=stderr), *parts)
    return replace(outcome, parts=rest, error=replace(outcome.error, traceback=f"{_FATAL}{stack.rstrip()}\n"))
