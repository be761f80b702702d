"""Shows an answer's events as the stream of a conversation."""

import time
from collections.abc import Iterable, Iterator

from cloche.api.dialects.mistral.entries import TOOL, ending, failure_of, show_entry
from cloche.api.kit.fields import Json
from cloche.api.kit.replies import sse, timestamp
from cloche.core.answers import Answer, Failure
from cloche.core.errors import ClocheError
from cloche.core.events import Answered, CodeFinished, CodeStarted, Event, Finished, FunctionCalled, Started, fold
from cloche.core.executions import Notice
from cloche.core.transcript import Item


class Stream:
    def __init__(self, conversation_id: str, agent_id: str | None, notices: list[Notice]) -> None:
        self._conversation_id, self._notices = conversation_id, notices
        self._maker: Json = {"agent_id": agent_id}
        self._index = -1

    def chunks(self, events: Iterable[Event]) -> Iterator[bytes]:
        for event in events:
            match event:
                case Started(answer):
                    self._maker["model"] = answer.model
                    yield _event("conversation.response.started", conversation_id=self._conversation_id)
                case CodeStarted(item) | Answered(item) | FunctionCalled(item):
                    yield from self._entry(item)
                case CodeFinished(run):
                    info = show_entry(run)["info"]
                    yield _event("tool.execution.done", id=run.id, output_index=self._index, name=TOOL, info=info)
                case Finished():
                    yield from self._end(fold([event]))

    def _entry(self, item: Item) -> Iterator[bytes]:
        self._index += 1
        entry = show_entry(item)
        place = {"id": entry["id"], "output_index": self._index}
        if entry["type"] == "tool.execution":
            yield _event("tool.execution.started", **place, **self._maker, name=TOOL, arguments="")
            yield _event("tool.execution.delta", **place, name=TOOL, arguments=entry["arguments"])
        elif entry["type"] == "function.call":
            call = {name: entry[name] for name in ("tool_call_id", "name", "arguments")}
            yield _event("function.call.delta", **place, **self._maker, **call)
        else:
            content = entry["content"]
            # Programs print a delta that is a string, so the text is one even beside files.
            for index, chunk in enumerate(
                [content] if isinstance(content, str) else [content[0]["text"], *content[1:]]
            ):
                yield _event("message.output.delta", **place, **self._maker, content_index=index, content=chunk)

    def _end(self, answer: Answer) -> Iterator[bytes]:
        for message in failure_of(answer):
            yield from self._entry(message)
        if answer.error:
            yield failure(answer.error)
        else:
            yield _event("conversation.response.done", **ending(answer, self._notices))


def failure(error: ClocheError | Failure) -> bytes:
    return _event("conversation.response.error", message=error.message, code=error.status)


def _event(kind: str, **fields: object) -> bytes:
    return sse({"type": kind, "created_at": timestamp(time.time()), **fields}, kind)
