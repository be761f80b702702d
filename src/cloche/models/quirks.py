"""Where Chat Completions servers part ways. Each quirk is learnt from a refusal, so no list of models goes stale."""

import hashlib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

Body = dict[str, Any]


@dataclass(frozen=True)
class Quirk:
    """`mend` changes a request in place. Unless `lasting`, it was only that one request that needed it."""

    refusal: str
    mend: Callable[[Body], object]
    lasting: bool = True

    def explains(self, refusal: str) -> bool:
        return re.search(self.refusal, refusal, re.I) is not None


def _rename_limit(body: Body) -> None:
    if "max_tokens" in body:
        body["max_completion_tokens"] = body.pop("max_tokens")


def _without(*names: str) -> Callable[[Body], object]:
    return lambda body: [body.pop(name, None) for name in names]


def _own_messages(body: Body) -> Iterator[Body]:
    return (message for message in body["messages"] if message["role"] == "assistant")


def _calls(body: Body) -> Iterator[Body]:
    return (call for message in body["messages"] for call in message.get("tool_calls", ()))


def _add_blank_reasoning(body: Body) -> None:
    for message in _own_messages(body):
        message.setdefault("reasoning_content", "")


def _drop_reasoning(body: Body) -> None:
    for message in _own_messages(body):
        _without("reasoning", "reasoning_content", "reasoning_details")(message)


def _waive_signatures(body: Body) -> None:
    for call in _calls(body):
        call.setdefault("extra_content", {"google": {"thought_signature": "skip_thought_signature_validator"}})


def _shorten_ids(body: Body) -> None:
    for holder, key in (*((call, "id") for call in _calls(body)), *((m, "tool_call_id") for m in body["messages"])):
        if key in holder and not re.fullmatch("[A-Za-z0-9]{9}", holder[key]):
            holder[key] = hashlib.sha256(holder[key].encode(errors="replace")).hexdigest()[:9]


def _refused(field: str) -> str:
    return (
        rf"(unsupported|not support)[^.]{{0,40}}\b{field}|\b{field}[^.]{{0,40}}(unsupported|not (supported|permitted))"
    )


QUIRKS = (
    # OpenAI's reasoning models
    Quirk(r"use \W{0,2}max_completion_tokens", _rename_limit),
    Quirk(_refused("temperature"), _without("temperature")),
    Quirk(_refused("top_p"), _without("top_p")),
    # vLLM and OpenAI refuse a limit that is beyond their own. Without it, their lower one holds.
    Quirk(
        r"max_(completion_)?tokens\W* is too large|\d in the completion|requested \d+ output tokens",
        _without("max_tokens", "max_completion_tokens"),
        lasting=False,
    ),
    # DeepSeek, Kimi and Gemini, for calls whose reasoning is not at hand: those of an earlier turn, or another node.
    Quirk(r"missing \W?reasoning_content|reasoning_content.{0,40}(is missing|passed back)", _add_blank_reasoning),
    Quirk(r"missing a \W?thought_signature", _waive_signatures),
    # A strict server may refuse a field that it wrote itself.
    Quirk(_refused("reasoning(_content|_details)?\\b"), _drop_reasoning),
    # Mistral's chat templates, wherever they are served
    Quirk(r"tool call ids? .{0,120}length (of )?9", _shorten_ids),
)
