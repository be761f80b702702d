"""Runs a cell that may call the caller's functions. Such a cell can outlive the answer that began it.

When it waits for a function, the answer ends with that call, and the cell goes on waiting in a thread of its own. The
answer that brings the result follows the cell from there, through the store, since it may be in another process.
"""

import contextvars
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import replace

from cloche.containers.grants.mailbox import Mailbox, pause_s
from cloche.containers.service import Containers
from cloche.core.cancellation import Cancellation
from cloche.core.errors import ClocheError, NotFound
from cloche.core.executions import Execution, Output
from cloche.core.ids import new_id
from cloche.core.transcript import CodeRun, FunctionCall, FunctionResult
from cloche.store.store import Store

Calls = tuple[FunctionCall, ...]
RunCell = Callable[[Callable[[Output], None], Cancellation], Execution]


class Calling:
    """For one answer in one container. `fault_in` says what is wrong with a call's arguments, if anything."""

    def __init__(
        self,
        store: Store,
        containers: Containers,
        tenant: str,
        fault_in: Callable[[str, str], str | None],
        container_id: str,
    ) -> None:
        self._containers, self._tenant, self._container_id = containers, tenant, container_id
        self._mailbox, self._fault_in = Mailbox(store, tenant, container_id), fault_in

    def start(
        self, run_id: str, run: RunCell, on_output: Callable[[Output], None], cancellation: Cancellation
    ) -> Execution | Calls:
        """The cell's execution, or the calls that it waits for."""
        ended: Future[Execution] = Future()
        own, is_followed = Cancellation(), True

        def work() -> None:
            try:
                ended.set_result(run(lambda output: on_output(output) if is_followed else None, own))
            except Exception as error:  # noqa: BLE001 - raised below, unless the answer has ended
                ended.set_exception(error)
            with suppress(ClocheError):
                self._mailbox.close(run_id)

        self._mailbox.open(run_id)
        threading.Thread(target=contextvars.copy_context().run, args=(work,), name="cell", daemon=True).start()
        try:
            with cancellation.calling(own.cancel):
                calls = self._await_calls(run_id, lambda pause: bool(wait([ended], pause).done) or own.cancelled)
                return calls if calls and not own.cancelled else ended.result()
        except BaseException:
            own.cancel()
            raise
        finally:
            is_followed = False

    def resume(
        self, run_id: str, results: Sequence[FunctionResult], cancellation: Cancellation
    ) -> Execution | Calls | None:
        """As `start`. None when the cell was lost with its process, or when this wait was cancelled."""
        for result in results:
            self._mailbox.answer(self._with_own_files(result))
        calls = self._await_calls(run_id, lambda pause: not self._mailbox.is_open(run_id) or cancellation.wait(pause))
        if calls:
            return calls
        if cancellation.cancelled and self._mailbox.is_open(run_id):
            with suppress(ClocheError):  # a cell in another process of this home stops at its next call
                self._containers.interrupt(self._tenant, self._container_id)
            self._mailbox.close(run_id)
        if execution := self._containers.execution(self._tenant, run_id):
            self._containers.hand_out(self._tenant, execution)
        return execution

    def _await_calls(self, run_id: str, ends_within: Callable[[float], bool]) -> Calls:
        """The cell's calls, once two looks agree, so that calls made together go out together. Empty if it ends."""
        since, seen = time.monotonic(), Calls()
        while not ends_within(pause_s(since)):
            before, seen = seen, self._sound_calls(run_id)
            if seen and seen == before:
                return seen
        return ()

    def _with_own_files(self, result: FunctionResult) -> FunctionResult:
        """The cell's side does not know who answered, and so cannot tell whose uploads it may be given."""
        try:
            for file_id in result.file_ids:
                self._containers.uploads.get(self._tenant, file_id)
        except NotFound as error:
            return replace(result, output=error.message, failed=True, file_ids=())
        return result

    def abandon_others(self) -> None:
        """The caller has turned to a new question. A cell that still waits for them would hold the container."""
        self._mailbox.close_all()

    def _sound_calls(self, run_id: str) -> Calls:
        """The arguments come from the sandbox. Code is told of those that the caller must not be given."""
        sound = []
        for call in self._mailbox.unanswered(run_id):
            if fault := self._fault_in(call.name, call.arguments):
                refusal = f"The arguments of {call.name} must be one JSON object in its schema, but {fault}."
                self._mailbox.answer(
                    FunctionResult(id=new_id("fco_"), call_id=call.call_id, output=refusal, failed=True)
                )
            else:
                sound.append(replace(call, run=CodeRun(id=run_id, code="", container_id=self._container_id)))
        return tuple(sound)
