"""The Chat Completions format: requests in it, and replies out of it. No I/O."""

import json
import re
from collections.abc import Sequence
from typing import Any

import msgspec

from cloche.core.ids import new_id
from cloche.models.port import Called, Entry, ModelReply, ModelRequest, Returned, object_in, schema_in_words
from cloche.models.reasoning import Reasoning

# Some chat templates write the opening tag themselves, so that the reply holds only the closing one.
_THOUGHTS = re.compile(r"\A\s*<think>.*?(?:</think>\s*|\Z)|\A.*?^</think>$\s*", re.S | re.M)
_WRAPPING = re.compile(r"\A(?:<tool_call>|```(?:json)?)|(?:</tool_call>|```)\Z")
_REASONING_FIELDS = ("reasoning", "reasoning_content", "reasoning_details")

Thoughts = Reasoning[tuple[dict[str, Any], dict[str, Any]]]
"""For one call: fields for its message, and fields for the call itself."""


class _Function(msgspec.Struct):
    name: str
    arguments: str | dict[str, Any] | None = None


class _ToolCall(msgspec.Struct):
    function: _Function
    id: str | None = None
    extra_content: Any = None


class _Part(msgspec.Struct):
    type: str = "text"
    text: str = ""


class _Message(msgspec.Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    tool_calls: list[_ToolCall] | None = None
    reasoning: Any = None
    reasoning_content: Any = None
    reasoning_details: Any = None


class Choice(msgspec.Struct):
    message: _Message
    finish_reason: str | None = None
    error: Any = None


class _Usage(msgspec.Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class Completion(msgspec.Struct):
    choices: list[Choice] | None = None
    usage: _Usage | None = None
    error: Any = None


def body_of(request: ModelRequest, thoughts: Thoughts) -> dict[str, Any]:
    options = {"temperature": request.temperature, "top_p": request.top_p, "max_tokens": request.max_output_tokens}
    body: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    instructions = request.instructions
    if request.output_schema is not None and request.callable_names:
        # Ollama, vLLM and llama.cpp would hold a call to the schema too, so no code could run. The loop checks.
        instructions = f"{instructions}\n{schema_in_words(request.output_schema)}".lstrip()
    elif request.output_schema is not None:
        schema = {"name": "answer", "schema": dict(request.output_schema)}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    body["messages"] = messages_of(instructions, request.entries, thoughts)
    return body | _tools(request) if request.functions else body


def _tools(request: ModelRequest) -> dict[str, Any]:
    """llama.cpp ignores a choice by name, so that function is the only one offered."""
    choice = request.tool_choice
    named = [] if choice in ("auto", "none", "required") else [f for f in request.functions if f.name == choice]
    tools = [
        {"type": "function", "function": {"name": f.name, "description": f.description, "parameters": {**f.parameters}}}
        for f in named or request.functions
    ]
    if named:
        return {"tools": tools, "tool_choice": {"type": "function", "function": {"name": choice}}}
    return {"tools": tools} | ({} if choice == "auto" else {"tool_choice": choice})


def messages_of(instructions: str, entries: Sequence[Entry], thoughts: Thoughts | None = None) -> list[dict[str, Any]]:
    """Many chat templates insist on one system message, first, and on turns that alternate."""
    system = [instructions] if instructions else []
    messages: list[dict[str, Any]] = []
    ids: dict[str, str] = {}
    for entry in entries:
        last: dict[str, Any] = messages[-1] if messages else {"role": None}
        if isinstance(entry, Returned):
            call_id = ids.get(entry.call_id, entry.call_id)
            messages.append({"role": "tool", "tool_call_id": call_id, "content": entry.text})
        elif isinstance(entry, Called):
            if last["role"] != "assistant":
                messages.append(last := {"role": "assistant", "content": ""})
            of_message, of_call = (thoughts and thoughts.behind([entry])) or ({}, {})
            function = {"name": entry.name, "arguments": _as_object(entry.arguments)}
            call: dict[str, Any] = {"id": entry.call_id, "type": "function", "function": function} | of_call
            call["id"] = ids[entry.call_id] = entry.call_id if call["id"] in ids.values() else call["id"]
            last.setdefault("tool_calls", []).append(call)
            last |= of_message
        elif entry.role == "system":
            system.append(entry.text)
        elif entry.role == last["role"]:
            last["content"] = f"{last['content']}\n\n{entry.text}".lstrip("\n")
        else:
            messages.append({"role": entry.role, "content": entry.text})
    return [{"role": "system", "content": "\n\n".join(system)}, *messages] if system else messages


def _as_object(arguments: str) -> str:
    """Servers parse the calls in a history, so one malformed call would fail every later request."""
    return arguments if object_in(arguments, strict=True) is not None else json.dumps({"malformed": arguments})


def reply_of(choice: Choice, usage: _Usage | None, request: ModelRequest, thoughts: Thoughts) -> ModelReply:
    message, usage = choice.message, usage or _Usage()
    content = message.content or message.refusal or ""
    text = content if isinstance(content, str) else "".join(part.text for part in content if part.type == "text")
    text = _THOUGHTS.sub("", text).encode(errors="replace").decode()
    written = message.tool_calls or []
    if not written and (unparsed := _call_in(text, request.callable_names)):
        text, written = "", [unparsed]
    reasoning = {name: value for name in _REASONING_FIELDS if (value := getattr(message, name)) is not None}
    taken = {entry.call_id for entry in request.entries if isinstance(entry, Called)}
    calls = []
    for call in written:
        own = {name: value for name in ("id", "extra_content") if (value := getattr(call, name))}
        has_thought = bool(reasoning or call.extra_content)
        call_id = new_id("call_") if has_thought or not call.id or call.id in taken else call.id
        taken.add(call_id)
        given = call.function.arguments or {}
        calls.append(Called(call_id, call.function.name, given if isinstance(given, str) else json.dumps(given)))
        if has_thought:
            thoughts.keep(calls[-1:], (reasoning, own))
    return ModelReply(
        text=text,
        calls=tuple(calls),
        input_tokens=max(usage.prompt_tokens or 0, 0),
        output_tokens=max(usage.completion_tokens or 0, 0),
        cut_short=choice.finish_reason in ("length", "model_length"),
    )


def _call_in(text: str, names: Sequence[str]) -> _ToolCall | None:
    """A reply that is one call and nothing else, which the server's parser has missed."""
    found = (object_in(_WRAPPING.sub("", text.strip())) if names else None) or {}
    arguments = found.get("arguments", found.get("parameters"))
    if found.get("name") in names and isinstance(arguments, dict):
        return _ToolCall(_Function(found["name"], arguments))
    return None
