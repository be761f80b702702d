"""Where a running cell's calls of the caller's functions meet their results.

The result comes in a later request, which any process may serve, so both go through the store. Each record is removed
when the cell has read it or has stopped waiting, and with its container in any case.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import msgspec

from cloche.core.errors import ClocheError
from cloche.core.ids import new_id
from cloche.core.paging import MAX_PAGE, Window
from cloche.core.retention import DAY_S
from cloche.core.transcript import CODE_CALL_PREFIX, FunctionCall, FunctionResult
from cloche.store.records.documents import Document
from cloche.store.store import Store

_RUN, _CALL, _RESULT = "calling_run", "code_call", "code_call_result"
_ALL = Window(limit=MAX_PAGE, order="asc")


def pause_s(since: float) -> float:
    """Between two looks into the store. A quick caller is heard quickly, and a slow one costs few queries."""
    return min(max((time.monotonic() - since) / 10, 0.02), 0.25)


class Mailbox:
    def __init__(self, store: Store, tenant: str, container_id: str) -> None:
        self._store, self._documents, self._tenant, self._container_id = store, store.documents, tenant, container_id

    def open(self, run_id: str) -> None:
        """Before the cell starts. Its calls are taken until `close`, or until this process dies."""
        self._put(_RUN, run_id, {"id": run_id, "process": self._store.owners.id}, self._container_id)

    def is_open(self, run_id: str) -> bool:
        run = self._documents.get(self._tenant, _RUN, run_id)
        return run is not None and self._store.owners.is_alive(run["process"])

    def close(self, run_id: str) -> None:
        self._documents.delete(self._tenant, _RUN, run_id)

    def close_all(self) -> None:
        for run in self._documents.list(self._tenant, _RUN, _ALL, scope=self._container_id).items:
            self.close(run["id"])

    @contextmanager
    def calling(self, run_id: str, name: str, arguments: str) -> Iterator[str]:
        """The call's id. The call is withdrawn when the block ends."""
        call_id = new_id(CODE_CALL_PREFIX)
        self._put(_CALL, call_id, {"call_id": call_id, "name": name, "arguments": arguments}, run_id)
        try:
            yield call_id
        finally:
            with suppress(ClocheError), self._store.database.write():
                for kind in (_CALL, _RESULT):
                    self._documents.delete(self._tenant, kind, call_id)

    def unanswered(self, run_id: str) -> tuple[FunctionCall, ...]:
        calls = self._documents.list(self._tenant, _CALL, _ALL, scope=run_id).items
        return tuple(FunctionCall(id="fc_" + call["call_id"].removeprefix(CODE_CALL_PREFIX), **call) for call in calls)

    def answer(self, result: FunctionResult) -> None:
        """A result that comes too late, or a second time, is dropped."""
        with self._store.database.write():
            if self._documents.delete(self._tenant, _CALL, result.call_id):
                self._put(_RESULT, result.call_id, vars(result), "")

    def result(self, call_id: str) -> FunctionResult | None:
        found = self._documents.get(self._tenant, _RESULT, call_id)
        return None if found is None else msgspec.convert(found, FunctionResult)

    def _put(self, kind: str, id: str, body: Document, scope: str) -> None:
        """It expires in case the process that would remove it is killed."""
        self._documents.put(
            self._tenant, kind, id, body, scope=scope, container_id=self._container_id, expires_at=time.time() + DAY_S
        )
