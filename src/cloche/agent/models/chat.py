"""Any server that speaks OpenAI's Chat Completions: Ollama, vLLM, llama.cpp, or a vendor."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import httpx
import msgspec

from cloche.agent.models.calls import Caller
from cloche.agent.models.endpoint import CONNECT_TIMEOUT_S, MAX_REPLY_BYTES, Endpoint
from cloche.agent.models.port import Called, Entry, ModelReply, ModelRequest, Returned
from cloche.core.cancellation import Cancellation
from cloche.core.ids import new_id
from cloche.core.sizes import format_size

_ROUTE = "/chat/completions"
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_THOUGHTS = re.compile(r"\A\s*<think>.*?(?:</think>\s*|\Z)", re.S)


class _Function(msgspec.Struct):
    name: str
    arguments: str | dict[str, Any] | None = None


class _ToolCall(msgspec.Struct):
    function: _Function
    id: str | None = None


class _Part(msgspec.Struct):
    type: str = "text"
    text: str = ""


class _Message(msgspec.Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    tool_calls: list[_ToolCall] | None = None


class _Choice(msgspec.Struct):
    message: _Message
    finish_reason: str | None = None


class _Usage(msgspec.Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Completion(msgspec.Struct):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: Any = None


class ChatModel:
    def __init__(self, endpoint: Endpoint, caller: Caller, *, context_chars: int) -> None:
        self.name = endpoint.model
        self.context_chars = context_chars
        self._endpoint = endpoint
        self._caller = caller
        url = httpx.URL(endpoint.url)
        self._url = url.copy_with(path=url.path.rstrip("/").removesuffix(_ROUTE) + _ROUTE)
        # Plain replies only: a compressed one could inflate past the limit before it is counted.
        headers = {"Content-Type": "application/json", "Accept-Encoding": "identity"}
        self._client = httpx.AsyncClient(
            headers=headers | ({"Authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}),
            timeout=httpx.Timeout(None, connect=CONNECT_TIMEOUT_S),
            limits=httpx.Limits(max_connections=None),
            # A transport of our own keeps a proxy in the environment away from a local server.
            transport=httpx.AsyncHTTPTransport() if url.host in _LOOPBACK else None,
        )
        caller.on_close(self._client.aclose)
        self._limit_field = "max_tokens"

    def reply(self, request: ModelRequest, *, timeout_s: float, cancellation: Cancellation | None = None) -> ModelReply:
        return self._caller.call(lambda: self.attempt(request), timeout_s=timeout_s, cancellation=cancellation)

    async def attempt(self, request: ModelRequest, extra: Mapping[str, Any] | None = None) -> ModelReply:
        """One try. `extra` holds fields that only this server knows."""
        body = {"model": self.name, **_body(request, self._limit_field), **(extra or {})}
        response, content = await self._post(body)
        if response.status_code == 400 and "max_tokens" in body and b"max_completion_tokens" in content:
            self._limit_field = "max_completion_tokens"  # OpenAI's reasoning models refuse the name that others need
            body[self._limit_field] = body.pop("max_tokens")
            response, content = await self._post(body)
        text = content.decode(errors="replace")
        if not response.is_success:
            raise self._endpoint.refused(response.status_code, text, response.headers)
        try:
            completion = msgspec.convert(json.loads(text), _Completion, strict=False)
        except (ValueError, RecursionError, msgspec.ValidationError) as error:
            raise self._endpoint.unreadable(f"no Chat Completions JSON ({error})") from None
        if completion.error:  # gateways report an upstream failure inside a 200
            raise self._endpoint.refused(502, text, response.headers)
        if not completion.choices:
            raise self._endpoint.unreadable("it has no choices")
        return _reply(completion.choices[0], completion.usage or _Usage())

    async def _post(self, body: Mapping[str, Any]) -> tuple[httpx.Response, bytes]:
        content = bytearray()
        # A lone surrogate becomes "?": strict servers refuse the whole request over one.
        payload = json.dumps(body, ensure_ascii=False).encode(errors="replace")
        try:
            async with self._client.stream("POST", self._url, content=payload) as response:
                async for chunk in response.aiter_raw():
                    content += chunk
                    if len(content) > MAX_REPLY_BYTES:
                        raise self._endpoint.unreadable(f"it is larger than {format_size(MAX_REPLY_BYTES)}")
        except httpx.HTTPError as error:
            raise self._endpoint.unreachable(error) from None
        return response, bytes(content)


def _body(request: ModelRequest, limit_field: str) -> dict[str, Any]:
    options = {"temperature": request.temperature, "top_p": request.top_p, limit_field: request.max_output_tokens}
    body: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    body["messages"] = messages_of(request.instructions, request.entries)
    if request.functions:
        body["tools"] = [
            {
                "type": "function",
                "function": {"name": f.name, "description": f.description, "parameters": dict(f.parameters)},
            }
            for f in request.functions
        ]
        if request.tool_choice in ("none", "required"):
            body["tool_choice"] = request.tool_choice
        elif request.tool_choice != "auto":
            body["tool_choice"] = {"type": "function", "function": {"name": request.tool_choice}}
    if request.output_schema is not None:
        schema = {"name": "answer", "schema": dict(request.output_schema)}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    return body


def messages_of(instructions: str, entries: Sequence[Entry]) -> list[dict[str, Any]]:
    """Many chat templates insist on one system message, first, and on turns that alternate."""
    system = [instructions] if instructions else []
    messages: list[dict[str, Any]] = []
    for entry in entries:
        last: dict[str, Any] = messages[-1] if messages else {"role": None}
        if isinstance(entry, Returned):
            messages.append({"role": "tool", "tool_call_id": entry.call_id, "content": entry.text})
        elif isinstance(entry, Called):
            if last["role"] != "assistant":
                messages.append(last := {"role": "assistant", "content": ""})
            function = {"name": entry.name, "arguments": _as_object(entry.arguments)}
            last.setdefault("tool_calls", []).append({"id": entry.call_id, "type": "function", "function": function})
        elif entry.role == "system":
            system.append(entry.text)
        elif entry.role == last["role"]:
            last["content"] = f"{last['content']}\n\n{entry.text}".lstrip("\n")
        else:
            messages.append({"role": entry.role, "content": entry.text})
    return [{"role": "system", "content": "\n\n".join(system)}, *messages] if system else messages


def _as_object(arguments: str) -> str:
    """Servers parse the calls in a history, so one malformed call would fail every later request."""
    try:
        return arguments if isinstance(json.loads(arguments), dict) else json.dumps({"malformed": arguments})
    except (ValueError, RecursionError):
        return json.dumps({"malformed": arguments})


def _reply(choice: _Choice, usage: _Usage) -> ModelReply:
    content = choice.message.content or choice.message.refusal or ""
    text = content if isinstance(content, str) else "".join(part.text for part in content if part.type == "text")
    calls: dict[str, Called] = {}
    for call in choice.message.tool_calls or ():
        call_id = call.id if call.id and call.id not in calls else new_id("call_")
        arguments = call.function.arguments or {}
        written = arguments if isinstance(arguments, str) else json.dumps(arguments)
        calls[call_id] = Called(call_id, call.function.name, written)
    return ModelReply(
        text=_THOUGHTS.sub("", text).encode(errors="replace").decode(),
        calls=tuple(calls.values()),
        input_tokens=max(usage.prompt_tokens or 0, 0),
        output_tokens=max(usage.completion_tokens or 0, 0),
        cut_short=choice.finish_reason == "length",
    )
