"""Drives a sandbox on any tier. The host decides every time-out and every cause of death; the guest is only asked."""

import contextlib
import os
import socket
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from cloche.core.cancellation import Cancellation
from cloche.core.containers import Limits
from cloche.core.executions import Cell, Output, Status, Variable
from cloche.core.functions import python_name
from cloche.core.references import Reference, Value
from cloche.core.sizes import format_size
from cloche.sandbox import endings, evaluation, restoring, snapshots
from cloche.sandbox.capture import Capture
from cloche.sandbox.enclosure import Enclosure
from cloche.sandbox.interface import Memory, MustMove, Outcome, SandboxLost, SavedState, Usage, Workspace
from cloche.sandbox.link import Died, Link
from cloche.sandbox.requests import Connection
from cloche.sandbox.wire import DaemonStarted, Displayed, Done, Listed, Observed, Resumed

GRACE_S = 2
"""How long a cell has to heed its interrupt before it is killed."""
PATIENCE_S = 20
"""How long the interpreter may take over a small task of its own."""


class Sandbox:
    """One live, isolated interpreter. `slowness` stretches its waits on a tier that emulates its processor.

    One thread uses it at a time; only `usage`, `is_waiting`, `set_cpu_share`, `open_terminals` and `close` may be
    called beside that one.
    """

    def __init__(
        self,
        enclosure: Enclosure,
        limits: Limits,
        slowness: float,
        is_outdated: Callable[[bool], bool],
        on_close: Callable[[], None],
    ) -> None:
        enclosure.set_memory_limit(limits.memory_bytes)
        self._enclosure = enclosure
        self._limits = limits
        self._is_outdated = is_outdated
        self._grace_s, self._patience_s = GRACE_S * slowness, PATIENCE_S * slowness
        self.slowness = slowness
        self._link = Link(enclosure)
        self._serial = 0
        self._checkpoint = 0
        self._inexact = False
        self._restarted = False
        self._moved_on: dict[str, str] = {}
        self._lost = False
        self._awaited: str | None = None
        self._on_close = [on_close]

    @property
    def workspace(self) -> Workspace:
        return self._enclosure.workspace

    @property
    def is_waiting(self) -> bool:
        """Whether its cell is doing nothing but wait for the host."""
        return self._link.requests.clock.is_waiting

    def serve_with(self, serve: Callable[[Connection], None], *, as_proxy: bool = False) -> None:
        """Before any code runs: who answers the connections that code makes. Each call has a thread of its own."""
        self._link.requests.serve = serve
        if as_proxy:
            self._enclosure.open_proxy_port()

    def run(
        self, cell: Cell, on_output: Callable[[Output], None] | None = None, cancellation: Cancellation | None = None
    ) -> Outcome:
        """Every way that a cell can end is an outcome. `SandboxLost` and `MustMove` mean that it never started."""
        capture = Capture(self._limits.max_output_bytes, on_output)
        self._replace_if_dead()
        if self._inexact:
            raise MustMove
        with self._request(capture):
            outcome = self._run(cell, capture, cancellation or Cancellation())
        outcome = replace(
            outcome,
            parts=capture.finish(),
            truncated=capture.truncated,
            restarted=self._restarted,
            moved_on=self._moved_on,
        )
        self._restarted, self._moved_on = False, {}
        return endings.with_fatal_stack(outcome)

    def evaluate(self, references: Sequence[Reference], cancellation: Cancellation) -> tuple[Value, ...]:
        """One value for each. Nothing in the sandbox changes. Raises `SandboxLost` only if none was begun."""
        with self._request():
            try:
                return evaluation.ask(self._link, self._serial, references, cancellation, self.slowness)
            except (SandboxLost, TimeoutError):
                self._kill()  # the standby serves the next request
                return (Value(error="The interpreter ended while it was evaluated."),) * len(references)

    def variables(self) -> tuple[Variable, ...]:
        with self._request():
            deadline_s = time.monotonic() + self._patience_s
            self._link.send(deadline_s, type="variables", serial=self._serial)
            while time.monotonic() < deadline_s:
                match self._link.receive():
                    case Listed(serial=self._serial, variables=variables), _:
                        return variables
            raise TimeoutError

    def start_daemon(self) -> socket.socket:
        """Its connection, which is apart from every other call. Raises `OSError` if none could be started."""
        greeting = os.urandom(16).hex()
        started: DaemonStarted | None = None
        with self._request():
            deadline_s = time.monotonic() + self._patience_s
            self._link.send(deadline_s, type="daemon", serial=self._serial, greeting=greeting)
            while started is None:
                match self._link.receive():
                    case DaemonStarted(serial=self._serial) as started, _:
                        pass
                    case _ if time.monotonic() > deadline_s:
                        raise TimeoutError
        if started.failure:
            raise OSError(started.failure[:200])
        return self._link.await_connection(greeting.encode(), deadline_s)

    def attend(self, *, serving: bool) -> None:
        """Between cells, many times a second, while the daemon is at work. `serving` admits its commands' requests."""
        self._replace_if_dead()
        with contextlib.suppress(Died):
            self._link.attend(serving)

    def open_terminals(self) -> None:
        """Before the first command that needs one. Raises `OSError`."""
        self._enclosure.open_terminals()

    def save(
        self,
        store_part: Callable[[Iterator[bytes]], str],
        known: Collection[str],
        max_bytes: int,
        cancellation: Cancellation | None = None,
    ) -> SavedState:
        """`store_part` keeps one part and returns the digest that it computed. Parts in `known` are not sent again."""
        with self._request():
            kills = self._enclosure.memory_kills()
            saving = snapshots.Saving(self._link, self._serial, cancellation or Cancellation(), self._patience_s)
            result = saving.receive(store_part, known, max_bytes)
        if isinstance(result, Exception):
            raise result
        was_short = self._enclosure.memory_kills() > kills and not self._enclosure.was_over_its_memory()
        return replace(result, must_move=self._inexact, machine_was_short=was_short)

    def restore(
        self, parts: Iterable[tuple[int, Iterable[bytes]]], skip: Collection[str] = (), forget: Collection[str] = ()
    ) -> dict[str, str]:
        """Load a snapshot, given as the size and chunks of each part. Returns the names lost, with reasons.

        Values in `skip` are never touched. Names in `forget` are loaded and unbound, so what shares their value stays.
        """
        # What unpickling prints belongs to no cell.
        with self._request(Capture(0)):
            lost = restoring.restore(self._link, self._enclosure, self._serial, parts, skip, forget, self._patience_s)
            self._link.drain_output()
        self._checkpoint = self._serial
        return lost

    def is_outdated(self, thorough: bool = False) -> bool:
        """Whether its runtime's files have been damaged since it started. A `thorough` look takes seconds."""
        return self._is_outdated(thorough)

    def freeze(self) -> None:
        self._enclosure.freeze()

    def thaw(self) -> None:
        self._enclosure.thaw()

    def police(self) -> None:
        """Hold background work to the limits. Call it about once a second while the sandbox is idle."""
        self._enclosure.police()

    def set_cpu_share(self, share: float) -> None:
        """Its weight, from 0 to 1, against its runtime's other sandboxes. Only a jail with a cgroup has one."""
        self._enclosure.set_cpu_share(share)

    def usage(self) -> Usage:
        return self._enclosure.usage()

    def close(self) -> None:
        """End everything in it, frozen or not. Safe to call twice."""
        self._lost = True
        self._enclosure.close()
        self._link.requests.close()
        with contextlib.suppress(IndexError):
            while True:
                self._on_close.pop()()

    def on_close(self, callback: Callable[[], None]) -> None:
        self._on_close.append(callback)

    @contextlib.contextmanager
    def _request(self, capture: Capture | None = None) -> Iterator[None]:
        """A request that is abandoned half way costs the interpreter, and the standby serves the next one."""
        self._replace_if_dead()
        self._serial += 1
        self._enclosure.make_room()
        self._link.listen(capture)
        try:
            yield
        except BaseException as error:
            self._kill()
            if isinstance(error, TimeoutError):
                raise SandboxLost("The interpreter stopped answering.") from None
            raise
        finally:
            self._link.listen(None)

    def _replace_if_dead(self) -> None:
        if not self._lost and self._enclosure.wires.wait_for_death(0):
            self._roll_back()
            self._restarted = True
        if self._lost:
            raise SandboxLost("The interpreter ended while it was idle.")

    def _run(self, cell: Cell, capture: Capture, cancellation: Cancellation) -> Outcome:
        timeout_s = cell.timeout_s or self._limits.timeout_s
        started_s, kills = time.monotonic(), self._enclosure.memory_kills()
        done, stopped = self._wait_for_cell(cell, capture, started_s + timeout_s, cancellation)
        elapsed_ms = (time.monotonic() - started_s) * 1000
        if done:
            self._link.drain_output()
            self._checkpoint = self._serial
            if done.result is not None:
                capture.result(done.result)
            outcome = endings.finished(done, elapsed_ms, capture)
        else:
            self._kill()
            self._link.drain_output()
            crash = endings.crash(self._enclosure.exit_status())
            outcome = Outcome(status=Status.CRASHED, error=crash, memory=self._roll_back(), duration_ms=elapsed_ms)
        if stopped is Status.TIMEOUT:
            message = f"The cell ran past its limit of {timeout_s:g} s. Do less at once, or raise timeout_s."
            return endings.because(outcome, stopped, "TimeoutError", message)
        if stopped:
            waiting = f" while it waited for {self._awaited}" if self._awaited else ""
            return endings.because(outcome, stopped, "Cancelled", f"The cell was interrupted{waiting}.")
        if outcome.error and self._enclosure.memory_kills() > kills:
            limit = format_size(self._limits.memory_bytes)
            message = f"The cell needed more than the container's {limit} of memory. Work in pieces, or free some."
            return endings.because(outcome, Status.OUT_OF_MEMORY, "MemoryError", message)
        return outcome

    def _wait_for_cell(
        self, cell: Cell, capture: Capture, deadline_s: float, cancellation: Cancellation
    ) -> tuple[Done | None, Status | None]:
        """The interpreter's reply unless it died or must be killed, and why it was interrupted, if it was."""
        stopped = None
        uploads = [(file.path, file.bytes, file.sha256) for file in cell.uploads]
        request: dict[str, object] = {"code": cell.code, "language": cell.language, "env": dict(cell.env)}
        request |= {"uploads": uploads, "for_model": cell.budget_bytes is not None}
        if cell.context:
            request["context"] = vars(cell.context)
        if cell.functions:
            request["functions"] = [(python_name(name), name) for name in cell.functions]
        try:
            self._link.send(
                deadline_s, type="run", serial=self._serial, max_chars=self._limits.max_output_bytes, **request
            )
            while not stopped or time.monotonic() < deadline_s:
                match self._link.receive():
                    case Done(serial=self._serial) as done, _:
                        return done, stopped
                    case Displayed(data=data), _:
                        capture.display(data)
                    case Observed(observation=observation), _:
                        capture.observe(observation)
                if not stopped and (cancellation.cancelled or self._is_past(deadline_s)):
                    stopped = Status.CANCELLED if cancellation.cancelled else Status.TIMEOUT
                    deadline_s = time.monotonic() + self._grace_s
                    self._link.send(deadline_s, type="cancel")
                    self._interrupt()
        except TimeoutError:
            stopped = Status.TIMEOUT
        except Died:
            self._enclosure.wires.wait_for_death(self._grace_s)  # its channel may close a moment sooner
        except SandboxLost:
            pass
        return None, stopped

    def _is_past(self, deadline_s: float) -> bool:
        """Time spent waiting for the host does not count."""
        clock, late_s = self._link.requests.clock, time.monotonic() - deadline_s
        return late_s > clock.waited_s and late_s > clock.settle()

    def _interrupt(self) -> None:
        """A thread that waits for the host hears no signal, so its request is ended."""
        self._awaited = self._link.requests.clock.awaited()
        self._enclosure.interrupt()
        self._link.requests.end_all()

    def _kill(self) -> None:
        self._enclosure.kill()
        self._link.requests.end_all()
        self._enclosure.wires.wait_for_death(self._patience_s)

    def _roll_back(self) -> Memory:
        self._link.listen(None)
        self._link.requests.end_all()
        self._link.discard_frames()
        resumed = self._resume() if self._checkpoint else None
        if not resumed or resumed.serial != self._checkpoint:
            self._lost = True
            return Memory.LOST
        self._moved_on |= resumed.lost
        self._inexact |= not resumed.exact or self._enclosure.is_crowded()
        return Memory.NEEDS_MOVING if self._inexact else Memory.ROLLED_BACK

    def _resume(self) -> Resumed | None:
        if not self._enclosure.promote_standby(self._patience_s):
            return None
        deadline_s = time.monotonic() + self._patience_s
        with contextlib.suppress(SandboxLost):
            while time.monotonic() < deadline_s:
                match self._link.receive():
                    case Resumed() as resumed, _:
                        return resumed
        return None
