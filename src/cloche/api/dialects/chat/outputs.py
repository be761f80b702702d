"""Shows an answer as a chat completion, whole or in chunks.

The text is held until it has been judged. Meanwhile code and its output go out as `reasoning_content`, which chat
programs show as the model's thinking.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from cloche.api.dialects.chat import markdown
from cloche.api.dialects.chat.inputs import id_of_call
from cloche.api.dialects.chat.links import Linker
from cloche.api.kit.fields import Json
from cloche.api.kit.outputs import logs_of, unfinished
from cloche.api.kit.replies import sse
from cloche.api.kit.shapes import ErrorBody, error_detail
from cloche.core.answers import Answer, AnswerStatus
from cloche.core.errors import ClocheError
from cloche.core.events import CodeFinished, CodeStarted, Event, Finished, Started, fold
from cloche.core.executions import Notice
from cloche.core.transcript import CodeRun, Message

MAX_SHOWN_OUTPUT_CHARS = 2_000
_DONE = b"data: [DONE]\n\n"


@dataclass(frozen=True)
class View:
    """A `structured` reply's content is JSON alone, with no links and no closing line."""

    linker: Linker
    hints: Sequence[Notice]
    structured: bool
    streams_usage: bool

    def whole(self, events: Iterable[Event]) -> Json:
        answer = fold(events)
        work = "".join(_code(item) + _output(item) for item in answer.items if isinstance(item, CodeRun))
        message: Json = {"role": "assistant", "content": None, "refusal": None, **self._message(answer)}
        message |= {"reasoning_content": work} if work else {}
        choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": _finish_reason(answer)}
        return _head(answer, "chat.completion") | {"choices": [choice], "usage": _usage(answer)} | self._ours(answer)

    def chunks(self, events: Iterable[Event]) -> Iterator[bytes]:
        """Nothing is sent before there is something to say, so an early failure is an ordinary error reply."""
        head: Json = {}
        role = {"role": "assistant"}

        def chunk(delta: Json, finish_reason: str | None = None, **more: object) -> bytes:
            choice = {"index": 0, "delta": role | delta, "logprobs": None, "finish_reason": finish_reason}
            role.clear()
            return sse(head | {"choices": [choice]} | more)

        for event in events:
            if isinstance(event, Started):
                head = _head(event.answer, "chat.completion.chunk")
            elif isinstance(event, CodeStarted | CodeFinished):
                if work := (_code if isinstance(event, CodeStarted) else _output)(event.run):
                    yield chunk({"reasoning_content": work})
            elif isinstance(event, Finished):
                answer = fold([event])
                message = self._message(answer)
                calls = [{"index": index, **call} for index, call in enumerate(message.get("tool_calls", ()))]
                yield chunk(message | ({"tool_calls": calls} if calls else {}))
                yield chunk({}, _finish_reason(answer), **self._ours(answer))
                yield sse(head | {"choices": [], "usage": _usage(answer)}) if self.streams_usage else b""
                yield _DONE

    def _message(self, answer: Answer) -> Json:
        if calls := _calls(answer):
            notices = "" if self.structured else markdown.notices_in(answer)
            return {"tool_calls": calls, "content": f"{notices}\n\n" if notices else None}
        if not self.structured:
            return {"content": markdown.shown(answer, self.linker)}
        is_withheld = any(isinstance(item, Message) and item.withheld for item in answer.items)
        refusal = unfinished(answer) or (answer.text if is_withheld else None)
        return {"refusal": refusal} if refusal else {"content": answer.text}

    def _ours(self, answer: Answer) -> Json:
        notices = [*self.hints, *answer.all_notices]
        return {"grounding": answer.grounding, "notices": notices, "container_id": answer.container_id}


def failure_chunk(error: ClocheError) -> bytes:
    return sse(ErrorBody(error_detail(error))) + _DONE


def _head(answer: Answer, kind: str) -> Json:
    return {"id": answer.id, "object": kind, "created": int(answer.created_at), "model": answer.model}


def _code(run: CodeRun) -> str:
    return markdown.fenced(run.code, "python") if run.span != "end" else ""


def _output(run: CodeRun) -> str:
    logs = logs_of(run.execution) if run.execution else ""
    rest = "\n…" if len(logs) > MAX_SHOWN_OUTPUT_CHARS else ""
    return markdown.fenced(logs[:MAX_SHOWN_OUTPUT_CHARS] + rest, "text") if logs.strip() else ""


def _calls(answer: Answer) -> list[Json]:
    return [
        {
            "id": id_of_call(answer.id, index),
            "type": "function",
            "function": {"name": call.name, "arguments": call.arguments},
        }
        for index, call in enumerate(answer.calls)
    ]


def _finish_reason(answer: Answer) -> str:
    return "tool_calls" if answer.calls else "length" if answer.status is AnswerStatus.INCOMPLETE else "stop"


def _usage(answer: Answer) -> Json:
    usage = answer.usage
    return {
        "prompt_tokens": usage.input,
        "completion_tokens": usage.output,
        "total_tokens": usage.input + usage.output,
        "prompt_tokens_details": {"cached_tokens": usage.cached, "cache_write_tokens": usage.cache_write},
    }
