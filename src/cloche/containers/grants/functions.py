"""A cell's call of one of the caller's own functions. It waits until the caller has sent the result."""

import json
import time
from collections.abc import Iterator

from cloche.containers.grants.mailbox import Mailbox, pause_s
from cloche.containers.grants.request import Call, Failure, Request
from cloche.core.transcript import FunctionResult
from cloche.store.blobs.blobs import chunks_of


class FunctionRequest(Request, frozen=True):
    """`arguments` is JSON text. The answer is a line of JSON, with the text and a list of files, then their bytes."""

    function: str
    arguments: str

    @property
    def name(self) -> str:
        return self.function

    def check(self, call: Call) -> None:
        if not (call.running and self.function in call.running.cell.functions):
            raise Failure(PermissionError, f"This request does not let code call {self.function[:128]!r}.")

    def answer(self, call: Call) -> Iterator[bytes]:
        result = self._awaited(call)
        if result.failed:
            raise Failure(RuntimeError, result.output)
        files = [call.store.uploads.get(call.tenant, file_id) for file_id in result.file_ids]
        listed = [(f"{file.id}-{file.name}", file.bytes, file.sha256) for file in files]
        yield json.dumps({"text": result.output, "files": listed}).encode() + b"\n"
        for _, _, sha256 in listed:
            with call.store.blobs.open(call.tenant, sha256) as content:
                yield from chunks_of(content)

    def _awaited(self, call: Call) -> FunctionResult:
        assert call.running
        assert call.container_id
        mailbox, run_id = Mailbox(call.store, call.tenant, call.container_id), call.running.execution_id
        since, limit_s = time.monotonic(), call.settings.function_timeout_s
        with mailbox.calling(run_id, self.function, self.arguments) as call_id:
            while (result := mailbox.result(call_id)) is None:
                if not mailbox.is_open(run_id):
                    raise Failure(ConnectionError, f"The caller went on without giving the result of {self.function}.")
                if time.monotonic() - since > limit_s:
                    raise Failure(
                        TimeoutError,
                        f"The caller gave no result for {self.function} in {limit_s:g} s (CLOCHE_FUNCTION_TIMEOUT_S).",
                    )
                if call.cancellation.wait(pause_s(since)):
                    raise Failure(ConnectionError, f"The cell was stopped while it waited for {self.function}.")
        return result
