"""Calls to a container's daemon. None waits for a running cell, so each does without the container's lock.

The lock is taken only between cells, and briefly: to carry the sandbox's connections, and to store what has changed.
A thread waits for each command. It decides the time-out, and records the command and its files as an execution.
"""

import logging
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Annotated, Any

import msgspec

from cloche.containers.daemons.attended import Attended, Run
from cloche.containers.files.auditing import audit_blocked
from cloche.containers.owned.container import OwnedContainer
from cloche.containers.owned.owner import Abandoned, Owner, Slot
from cloche.containers.owned.shared import Shared
from cloche.containers.variables import ledger as ledgers
from cloche.core.actors import Actor
from cloche.core.cancellation import Cancellation
from cloche.core.containers import State
from cloche.core.errors import (
    ClocheError,
    DaemonLost,
    InvalidInput,
    OutcomeUnknown,
    Overloaded,
    StorageFull,
    Unavailable,
)
from cloche.core.executions import Cell, Execution, ExecutionError, Status
from cloche.core.ids import new_id
from cloche.core.parts import parts_of
from cloche.core.sizes import MIB
from cloche.protocol.daemon import CHUNK_BYTES as CHUNK_BYTES
from cloche.protocol.daemon import MAX_COMMANDS as MAX_COMMANDS
from cloche.sandbox.daemon import LOST
from cloche.sandbox.interface import Outcome, SandboxLost

log = logging.getLogger(__name__)

Ready = Callable[[str, str, None], AbstractContextManager[tuple[OwnedContainer, Cancellation]]]
MAX_UNRECORDED = 256
"""Commands that are running, or have ended and wait for a cell to end."""
_MAX_REMEMBERED = 16
_MAX_UPLOADS = 1024
_LOCK_WAIT_S, _LONG_WAIT_S, _KILL_WAIT_S = 0.05, 30, 5
_Pid = Annotated[int, msgspec.Meta(gt=0, lt=2**31)]


class _Ended(msgspec.Struct):
    status: Annotated[int, msgspec.Meta(ge=-64, le=255)]
    stdout: str
    stderr: str


@dataclass(frozen=True)
class _Contact:
    slot: Slot
    owned: OwnedContainer
    attended: Attended


class Daemons:
    def __init__(self, shared: Shared, owner: Owner, ready: Ready) -> None:
        self._settings, self._store, self._owner, self._ready = shared.settings, shared.store, owner, ready
        self._kept_bytes = min(shared.settings.max_output_bytes, MIB)

    def ask(
        self,
        tenant: str,
        container_id: str,
        name: str,
        arguments: Mapping[str, Any],
        payload: bytes,
        wait_s: float,
        wakes: bool,
    ) -> tuple[bytes, bytes]:
        contact = self._reach(tenant, container_id) if wakes else self._find(tenant, container_id)
        if contact is None:
            raise DaemonLost(LOST)
        return self._ask(contact, name, arguments, payload, wait_s)

    def start(self, tenant: str, container_id: str, cell: Cell, arguments: Mapping[str, Any]) -> tuple[str, int]:
        """The command's id and its pid. `cell` is how the history is to show it, and has its variables and its time."""
        self._check_storage(tenant)
        contact, command_id, run = self._reach(tenant, container_id), new_id("exec_"), Run()
        owned, attended = contact.owned, contact.attended
        with attended.lock:
            for old in [name for name, each in attended.runs.items() if each.settled.is_set()][:-_MAX_REMEMBERED]:
                del attended.runs[old]
            if len(attended.running) >= MAX_COMMANDS or len(attended.runs) >= MAX_UNRECORDED:
                raise Overloaded(f"This sandbox already has {MAX_COMMANDS} commands. Wait for one, or kill it.")
            attended.runs[command_id] = run
        try:
            with self._between_cells(contact) as is_locked:
                if is_locked and owned.sandbox:
                    owned.wake()
                    owned.binding.renew_network(owned.sandbox)
                    _note_commands(owned)
            if arguments["terminal"] and (sandbox := owned.sandbox):
                try:
                    sandbox.open_terminals()
                except OSError as error:
                    raise Unavailable(f"The sandbox could not be given terminals ({error}).") from None
            more = {"id": command_id, "env": dict(owned.binding.variables + cell.env), "kept_bytes": self._kept_bytes}
            more["uploads"] = [(file.path, file.bytes, file.sha256) for file in owned.untold_uploads()]
            run.pid = decoded(self._ask(contact, "start", {**arguments, **more})[0], _Pid)
        except BaseException:
            del attended.runs[command_id]
            raise
        following = (tenant, contact, command_id, cell)
        threading.Thread(target=self._see_through, args=following, name="cloche-command", daemon=True).start()
        return command_id, run.pid

    def settled(self, tenant: str, container_id: str, command_id: str) -> tuple[Status | None, Execution | None]:
        """For one that has ended: why it was stopped, and its record, unless that has to wait for a cell."""
        if not (contact := self._find(tenant, container_id)) or not (run := contact.attended.runs.get(command_id)):
            return None, None
        while contact.owned.state is not State.RUNNING and not run.settled.wait(_LOCK_WAIT_S):
            pass
        return run.stopped, run.execution

    def interrupt(self, tenant: str, container_id: str) -> None:
        if contact := self._find(tenant, container_id):
            for run in contact.attended.running:
                self._kill(contact, run, Status.CANCELLED)

    def expect_upload(self, tenant: str, container_id: str, name: str, sha256: str, media_type: str | None) -> None:
        """A file of this name and digest is the user's own. With a `media_type`, it has passed the gate as that."""
        self._check_storage(tenant)
        owned = self._reach(tenant, container_id).owned
        uploaded = owned.record.manifest.uploaded
        uploaded[name.encode(errors="replace"), sha256] = media_type
        for oldest in list(uploaded)[:-_MAX_UPLOADS]:
            uploaded.pop(oldest, None)

    def keep_files(self, tenant: str, container_id: str, after_the_cell: bool) -> None:
        """Stores what has changed. A running cell does so itself as it ends, and is waited for only if asked."""
        unsure = OutcomeUnknown("The sandbox was stopped just then, so the change may not be stored. Make it again.")
        if (contact := self._find(tenant, container_id)) is None:
            raise unsure
        with self._between_cells(contact, patiently=after_the_cell) as is_locked:
            if contact.owned.sandbox is None:
                raise unsure
            if is_locked:
                contact.owned.wake()
                if no_room := contact.owned.keep_callers_files():
                    raise StorageFull(f"The change was made, but could not be stored. {no_room}")

    def _check_storage(self, tenant: str) -> None:
        self._store.database.check_writable()
        self._store.blobs.storage.check()
        self._store.blobs.check_quota(tenant)

    def _find(self, tenant: str, container_id: str) -> _Contact | None:
        slot = self._owner.find(tenant, container_id)
        owned = slot.owned if slot else None
        if not (owned and Actor.of(tenant).may_change(owned.record.container.user)):
            self._store.containers.get(Actor.of(tenant).but(reading=False), container_id)
        attended = owned.attended if owned else None
        return _Contact(slot, owned, attended) if slot and owned and attended else None

    def _reach(self, tenant: str, container_id: str) -> _Contact:
        """Starts the sandbox and its daemon, if need be."""
        for _ in range(3):
            if (contact := self._find(tenant, container_id)) and contact.attended.daemon.is_alive():
                if contact.owned.state is not State.RUNNING:
                    contact.owned.set_cpu_share(1)
                return contact
            with suppress(Abandoned), self._ready(tenant, container_id, None) as (owned, _work):
                try:
                    owned.start_daemon(owned.wake())
                except SandboxLost:
                    owned.salvage()
                except OSError as error:
                    raise Overloaded(f"No command can start in this sandbox ({error}). End some processes.") from None
        raise Unavailable("The sandbox keeps ending before its daemon has started. Run `cloche doctor`.")

    def _ask(
        self, contact: _Contact, name: str, arguments: Mapping[str, Any], payload: bytes = b"", wait_s: float = 0
    ) -> tuple[bytes, bytes]:
        contact.attended.asked_at = time.monotonic()
        return contact.attended.daemon.ask(name, arguments, payload, wait_s, lambda: self._attend(contact))

    def _attend(self, contact: _Contact) -> None:
        """Whoever else holds the lock is carrying the connections already, or will soon let go."""
        with suppress(ClocheError), self._owner.hold_for_upkeep(contact.slot) as owned:
            if owned is contact.owned and owned.attended is contact.attended:
                try:
                    owned.wake().attend(serving=bool(contact.attended.running))
                    _note_commands(owned)
                except SandboxLost:
                    owned.salvage()

    @contextmanager
    def _between_cells(self, contact: _Contact, *, patiently: bool = False) -> Iterator[bool]:
        """True with the container's lock. False if a cell is running, or if the container has been let go."""
        while patiently or contact.owned.state is not State.RUNNING:
            with self._owner.hold_for_upkeep(contact.slot, wait_s=None if patiently else _LOCK_WAIT_S) as owned:
                if owned or contact.slot.owned is None or patiently:
                    try:
                        yield owned is contact.owned
                    except SandboxLost:
                        contact.owned.salvage()
                        raise DaemonLost(LOST) from None
                    return
        yield False

    def _see_through(self, tenant: str, contact: _Contact, command_id: str, cell: Cell) -> None:
        run, started_at, started_s = contact.attended.runs[command_id], time.time(), time.monotonic()
        limit_s = min(cell.timeout_s or self._settings.session_lifetime_s, self._settings.session_lifetime_s)
        try:
            try:
                outcome = self._outcome(self._wait(contact, command_id, started_s + limit_s), run, limit_s)
            except ClocheError as error:
                outcome = Outcome(status=Status.CRASHED, error=ExecutionError("CommandLost", error.message))
            run.has_ended = True
            outcome = replace(outcome, duration_ms=round((time.monotonic() - started_s) * 1000, 3))
            with contact.attended.recording, self._between_cells(contact, patiently=True) as is_locked:
                if is_locked and contact.owned.sandbox:
                    cell = replace(cell, told_up_to=self._store.hearings.noted(contact.slot.id))
                    run.execution = contact.owned.record_command(cell, command_id, started_at, outcome)
            if run.execution and run.execution.files:
                audit_blocked(self._store, tenant, command_id, run.execution.files)
        except ClocheError as error:  # the next save tries its files again
            log.warning("A command in %s was not recorded: %s", contact.slot.id, error.message)
        finally:
            run.has_ended = True
            run.settled.set()

    def _wait(self, contact: _Contact, command_id: str, deadline_s: float) -> _Ended:
        def ended(wait_s: float) -> _Ended | None:
            answer: _Ended | None = decoded(
                self._ask(contact, "wait", {"id": command_id}, b"", wait_s)[0], _Ended | None
            )
            return answer

        while (left_s := deadline_s - time.monotonic()) > 0:
            asked_s = time.monotonic()
            if answer := ended(min(left_s, _LONG_WAIT_S)):
                return answer
            time.sleep(max(0, asked_s + _LOCK_WAIT_S - time.monotonic()))  # or a forged daemon could keep this spinning
        self._kill(contact, contact.attended.runs[command_id], Status.TIMEOUT)
        if answer := ended(_KILL_WAIT_S):
            return answer
        contact.attended.daemon.close()
        raise DaemonLost(LOST)

    def _kill(self, contact: _Contact, run: Run, why: Status) -> None:
        run.stopped = why
        with suppress(ClocheError):  # it has just ended
            self._ask(contact, "signal", {"pid": run.pid, "number": signal.SIGKILL})

    def _outcome(self, ended: _Ended, run: Run, limit_s: float) -> Outcome:
        texts = [text[: self._kept_bytes] for text in (ended.stdout, ended.stderr)]
        is_cut = any(len(text.encode()) >= self._kept_bytes for text in texts)
        outcome = Outcome(status=Status.OK, parts=parts_of(stdout=texts[0], stderr=texts[1]), truncated=is_cut)
        if ended.status < 0 and run.stopped is Status.TIMEOUT:
            error = ExecutionError("TimeoutError", f"The command ran past its limit of {limit_s:g} s.")
            return replace(outcome, status=Status.TIMEOUT, error=error)
        if ended.status < 0:
            error = ExecutionError("Cancelled", f"The command was ended by signal {-ended.status}.")
            return replace(outcome, status=Status.CANCELLED, error=error)
        if ended.status:
            error = ExecutionError("CommandFailed", f"The command exited with status {ended.status}.")
            outcome = replace(outcome, status=Status.ERROR, error=error)
        return replace(outcome, exit_code=ended.status)


def _note_commands(owned: OwnedContainer) -> None:
    """So that what they write is saved as they go, and a crash is known to have cost something."""
    if owned.attended and owned.attended.running and owned.record.ledger.background is None:
        owned.record.note(ledgers.at_work(owned.record.ledger, ()))
        owned.notice_background_work(assume=True)


def decoded(answer: bytes, kind: Any) -> Any:
    """An answer of the daemon's, if it is of this type."""
    try:
        return msgspec.json.decode(answer, type=kind)
    except (ValueError, RecursionError):
        raise InvalidInput("The sandbox's daemon gave a malformed answer. Code in it may have replaced it.") from None
