"""Shows an answer's events as the Messages stream."""

from collections.abc import Iterable, Iterator

from cloche.api.dialects.anthropic.errors import error_body
from cloche.api.dialects.anthropic.outputs import View, usage
from cloche.api.kit.fields import Json
from cloche.api.kit.replies import encode, sse
from cloche.core.errors import ClocheError
from cloche.core.events import Answered, CodeFinished, CodeStarted, Event, Finished, FunctionCalled, Started, fold


def chunks(events: Iterable[Event], view: View) -> Iterator[bytes]:
    index = 0
    for event in events:
        if isinstance(event, Started):
            yield _event("message_start", message=view.message(event.answer))
        for block in _blocks(event, view):
            yield from _block(index, block)
            index += 1
        if isinstance(event, Finished):
            answer = event.answer
            yield _event("message_delta", delta=view.ending(answer), usage=usage(answer), **view.extras(answer))
            yield _event("message_stop")


def failure(error: ClocheError) -> bytes:
    return sse(error_body(error), "error")


def _blocks(event: Event, view: View) -> list[Json]:
    match event:
        case CodeStarted(run):
            return view.opening(run)
        case CodeFinished(run):
            return view.closing(run)
        case Answered(item) | FunctionCalled(item):
            return view.blocks(item)
        case Finished():
            return view.last_blocks(fold([event]))
    return []


def _block(index: int, block: Json) -> Iterator[bytes]:
    """A result arrives whole. Text and input arrive as one delta."""
    start, delta = block, None
    if "text" in block:
        start, delta = block | {"text": ""}, {"type": "text_delta", "text": block["text"]}
    elif "input" in block:
        start = block | {"input": {}}
        delta = {"type": "input_json_delta", "partial_json": encode(block["input"]).decode()}
    yield _event("content_block_start", index=index, content_block=start)
    if delta:
        yield _event("content_block_delta", index=index, delta=delta)
    yield _event("content_block_stop", index=index)


def _event(kind: str, **fields: object) -> bytes:
    return sse({"type": kind, **fields}, kind)
