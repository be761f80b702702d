"""Evaluates references in a fork of the interpreter that can write to no file and start no process.

One fork serves them all, in order. It is replaced after a reference that hung, crashed or may have changed a variable,
so each reference sees the variables as the last cell left them.
"""

import ast
import contextlib
import json
import mmap
import time
from collections.abc import Callable, Iterator
from typing import Any

from cloche.guest.libraries import mappings
from cloche.guest.observing import observer
from cloche.guest.references import purity
from cloche.guest.references.wording import Limits, Unfit, worded
from cloche.guest.rollback import shared_memory
from cloche.guest.snapshot import child
from cloche.linux import syscalls
from cloche.protocol.frames import Message

_MAX_ERROR_CHARS = 300
_USE_A_CELL = "Work it out in a cell, and refer to the variable."


@contextlib.contextmanager
def evaluated(namespace: dict[str, Any], request: Message, cancelled: Callable[[], bool]) -> Iterator[list[Message]]:
    """A value for each reference. The last fork is reaped on leaving, which the host need not wait for."""
    batch = _Batch(namespace, request, cancelled)
    with contextlib.ExitStack() as fork:
        while len(batch.values) < len(request["references"]):
            fork.close()
            batch.advance(fork)
        yield batch.values


class _Batch:
    def __init__(self, namespace: dict[str, Any], request: Message, cancelled: Callable[[], bool]) -> None:
        self._namespace, self._request, self._cancelled = namespace, request, cancelled
        self._limits = Limits(**request["limits"])
        self._chars_left: int = request["max_total_chars"]
        self._last_deadline_s = time.monotonic() + request["total_timeout_s"]
        self._deadline_s = 0.0
        self.values: list[Message] = []

    def advance(self, fork: contextlib.ExitStack) -> None:
        """Gives at least one more reference its value."""
        self._start_clock()
        if self._must_stop():
            self.values.append({"error": "It was not reached: those before it used up the time."})
            return
        try:
            for kind, payload in fork.enter_context(child.forked(self._work, self._must_stop)):
                self._keep(json.loads(bytes(payload)))
                self._start_clock()
                if kind is child.Message.RESULT:
                    return
        except child.Cancelled:
            self.values.append({"error": f"It took too long. {_USE_A_CELL}"})
        except (child.ChildFailed, ValueError):
            self.values.append({"error": f"It crashed, hung or ran out of memory. {_USE_A_CELL}"})
        except OSError as error:
            self.values.append({"error": f"No process could be started for it: {error.strerror}."})

    def _start_clock(self) -> None:
        self._deadline_s = min(time.monotonic() + self._request["timeout_s"], self._last_deadline_s)

    def _must_stop(self) -> bool:
        return time.monotonic() > self._deadline_s or self._cancelled()

    def _keep(self, value: Message) -> None:
        chars = len(value.get("text", "")) + sum(len(cell) + 3 for row in value.get("table", ()) for cell in row)
        if chars > self._chars_left:
            value, chars = {"error": "The answer's values are too long together. Save the rest as a file."}, 0
        self._chars_left -= chars
        self.values.append(value)

    def _work(self, parent: child.Channel) -> None:
        """In the fork. A RESULT is the last value that it sends."""
        syscalls.load_seccomp(bytes.fromhex(self._request["seccomp"]))
        waiting = self._request["references"][len(self.values) :]
        for number, (expression, spec) in enumerate(waiting, 1):
            value, is_clean = self._value_of(expression, spec)
            goes_on = is_clean and number < len(waiting)
            parent.send(child.Message.ITEM if goes_on else child.Message.RESULT, json.dumps(value).encode())
            if not goes_on:
                return

    def _value_of(self, expression: str, spec: str) -> tuple[Message, bool]:
        """With whether the variables are surely as they were."""
        is_clean = True
        try:
            tree = ast.parse(f"({expression}\n)", "<reference>", "eval")
            is_clean = "{" not in spec and purity.changes_nothing(tree, self._namespace)
            if not is_clean or mappings.any_writable():
                _protect_shared_memory()
            seen: Message = {}
            body: list[ast.stmt] = [ast.copy_location(ast.Expr(tree.body), tree.body)]
            with observer.observed("<reference>", expression, body, self._namespace, seen.update):
                value = eval(compile(tree, "<reference>", "eval"), self._namespace)
            text = worded(value, eval(f"f{spec!r}", self._namespace) if "{" in spec else spec, self._limits)
            return text | ({"lineage": seen} if seen else {}), is_clean
        except Unfit as error:
            problem = str(error)
        except PermissionError:
            problem = "A reference cannot write a file or start a process. Do that in a cell."
        except BaseException as error:  # noqa: BLE001 - SystemExit, too, ends only this reference
            problem = f"{type(error).__name__}: {error}"
        return {"error": problem[:_MAX_ERROR_CHARS].encode(errors="replace").decode()}, is_clean


def _protect_shared_memory() -> None:
    """A fork shares such memory with the interpreter, and with the file behind a `numpy.memmap`."""
    for area in shared_memory.writable():
        syscalls.mprotect(area.start, area.size, mmap.PROT_READ)
