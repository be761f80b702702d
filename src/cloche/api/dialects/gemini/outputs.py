"""Shows an answer's events as parts. A whole response has the same parts as the stream, in one candidate."""

import base64
from collections.abc import Iterable, Iterator
from contextlib import suppress

from cloche.api.dialects.gemini.files import name_of
from cloche.api.kit.fields import Json
from cloche.api.kit.outputs import arguments_of, logs_of, unfinished
from cloche.api.kit.run_tokens import token_of
from cloche.core.answers import Answer, AnswerStatus
from cloche.core.errors import ClocheError
from cloche.core.events import CodeFinished, CodeStarted, Event, Finished, Started, fold
from cloche.core.executions import WEB_PICTURES, Notice, Status
from cloche.core.files import ContainerFile
from cloche.core.sizes import MIB
from cloche.core.transcript import CodeRun, FunctionCall, Message
from cloche.engine.engine import Engine

MAX_INLINE_BYTES = 4 * MIB
"""For the pictures of one answer. A chat sends them all back with each turn, within the limit of a request."""
_OUTCOMES = {Status.OK: "OUTCOME_OK", Status.TIMEOUT: "OUTCOME_DEADLINE_EXCEEDED"}
_FINISH_REASONS = {AnswerStatus.COMPLETED: "STOP", AnswerStatus.INCOMPLETE: "MAX_TOKENS"}


class Responses:
    """Makes the chunks, or the whole response, of one answer. `names_files` allows parts that hold `fileData`."""

    def __init__(self, engine: Engine, tenant: str, notices: list[Notice], *, names_files: bool) -> None:
        self._containers, self._tenant, self._notices = engine.containers, tenant, notices
        self._names_files = names_files
        self._inline_room_bytes = MAX_INLINE_BYTES

    def chunks(self, events: Iterable[Event]) -> Iterator[Json]:
        """Every chunk has parts, because the SDK's chat drops a turn that has an empty chunk.

        All function calls are in the last chunk, because the SDK makes only some if they are spread over several.
        """
        head: Json = {}
        for event in events:
            match event:
                case Started(answer):
                    head = {"responseId": answer.id, "modelVersion": answer.model}
                case CodeStarted(run):
                    code = {"language": "PYTHON", "code": run.code, "id": token_of(run)}
                    yield head | _candidate([{"executableCode": code} | _signature(run)])
                case CodeFinished(run):
                    files = [part for part in map(self._file, run.files) if self._names_files or "inlineData" in part]
                    yield head | _candidate([_result(run), *files])
                case Finished():
                    yield head | self._last(fold([event]))

    def whole(self, events: Iterable[Event]) -> Json:
        chunks = list(self.chunks(events))
        parts = [part for chunk in chunks for part in chunk["candidates"][0]["content"]["parts"]]
        chunks[-1]["candidates"][0]["content"]["parts"] = parts
        return chunks[-1]

    def _last(self, answer: Answer) -> Json:
        failure, runs = unfinished(answer), [item for item in answer.items if isinstance(item, CodeRun)]
        parts = [_part(item) for item in answer.items if isinstance(item, Message | FunctionCall)]
        parts = parts or [{"text": failure or ""}]
        if runs:
            parts[0] |= _signature(*runs)
        ending = {"finishReason": _FINISH_REASONS.get(answer.status, "OTHER")}
        tokens = answer.usage
        return _candidate(parts, ending | ({"finishMessage": failure} if failure else {})) | {
            "usageMetadata": {
                "promptTokenCount": tokens.input,
                "cachedContentTokenCount": tokens.cached,
                "candidatesTokenCount": tokens.output,
                "totalTokenCount": tokens.input + tokens.output,
            },
            "grounding": answer.grounding,
            "notices": [*self._notices, *answer.all_notices],
        }

    def _file(self, file: ContainerFile) -> Json:
        """Programs open each inline part as a picture, so any other file is named, for `files.download`."""
        if file.media_type in WEB_PICTURES and file.bytes <= self._inline_room_bytes:
            # If it is gone or damaged, its download says so later. Raising here would have the code run again.
            with suppress(ClocheError), self._containers.open_file(self._tenant, file.id) as content:
                self._inline_room_bytes -= file.bytes
                return {"inlineData": {"mimeType": file.media_type, "data": base64.b64encode(content.read()).decode()}}
        return {"fileData": {"mimeType": file.media_type, "fileUri": name_of(file)}}


def _candidate(parts: list[Json], ending: Json | None = None) -> Json:
    return {"candidates": [{"index": 0, "content": {"role": "model", "parts": parts}, **(ending or {})}]}


def _part(item: Message | FunctionCall) -> Json:
    if isinstance(item, Message):
        return {"text": item.text}
    return {"functionCall": {"id": item.call_id, "name": item.name, "args": arguments_of(item)}}


def _result(run: CodeRun) -> Json:
    ran = run.execution
    outcome = _OUTCOMES.get(ran.status, "OUTCOME_FAILED") if ran else "OUTCOME_FAILED"
    output = logs_of(ran) if ran else "The code could not be run."
    return {"codeExecutionResult": {"outcome": outcome, "output": output, "id": token_of(run)}}


def _signature(*runs: CodeRun) -> Json:
    """Every client must send a signature back unchanged, so it leads the next turn to the runs and their container."""
    return {"thoughtSignature": base64.b64encode(" ".join(map(token_of, runs)).encode()).decode()}
