"""An MCP server over synchronous tools, and its two transports."""

import os
import select
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, partial
from importlib.metadata import version
from typing import Any, TypeVar

import anyio.lowlevel
import anyio.to_thread
from fastapi import Response
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from pydantic import BaseModel
from starlette.types import Message, Receive, Scope, Send

from cloche.api.kit.auth import until_revoked
from cloche.api.kit.bodies import until_disconnect
from cloche.api.kit.fields import checked
from cloche.api.server.failures import explain
from cloche.core.cancellation import Cancellation
from cloche.core.delivery import Delivery, fail_delivery
from cloche.core.errors import NotFound

M = TypeVar("M", bound=BaseModel)
_VERSION = version("cloche")
_standard_output: ContextVar[int] = ContextVar("standard_output")


@dataclass(frozen=True)
class Tool:
    """`call` runs in a thread. An error that it raises becomes a result that the caller's model can read."""

    described: types.Tool
    call: Callable[[dict[str, Any], Cancellation], types.CallToolResult]


def tool(
    name: str,
    description: str,
    arguments: type[M],
    work: Callable[[M, Cancellation], types.CallToolResult],
    *,
    reads: bool = False,
) -> Tool:
    """A tool whose arguments are checked. `reads` tells a client that it changes nothing."""

    def call(given: dict[str, Any], cancellation: Cancellation) -> types.CallToolResult:
        # A model that must fill in every argument sends null for those it does not mean.
        meant = {key: value for key, value in given.items() if value is not None}
        return work(checked(arguments, meant, ()), cancellation)

    hints = types.ToolAnnotations(read_only_hint=reads, open_world_hint=False)
    return Tool(
        types.Tool(name=name, description=description, input_schema=_schema(arguments), annotations=hints), call
    )


@cache
def _schema(arguments: type[BaseModel]) -> dict[str, Any]:
    """Without titles and defaults, which cost a model tokens and which some providers refuse."""
    schema = arguments.model_json_schema()
    properties = {
        name: {key: described[key] for key in ("type", "description")}
        for name, described in schema["properties"].items()
    }
    required = schema.get("required", [])
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def new_server(name: str, tools: Sequence[Tool], instructions: str | None = None) -> Server[Any]:
    by_name = {tool.described.name: tool for tool in tools}

    async def list_tools(_context: object, _parameters: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[tool.described for tool in tools])

    async def call_tool(_context: object, parameters: types.CallToolRequestParams) -> types.CallToolResult:
        cancellation = Cancellation()
        try:
            if parameters.name not in by_name:
                raise NotFound(f"There is no tool {parameters.name[:80]!r}. The tools are: {', '.join(by_name)}.")
            call = by_name[parameters.name].call
            work = partial(call, parameters.arguments or {}, cancellation)
            if (output := _standard_output.get(None)) is None:
                return await anyio.to_thread.run_sync(work, abandon_on_cancel=True)
            with Delivery().opened() as delivery:
                result = await anyio.to_thread.run_sync(work, abandon_on_cancel=True)
            if delivery.carries_notices:
                await _confirm_if_read(delivery, output)
            return result
        except anyio.get_cancelled_exc_class():
            with anyio.CancelScope(shield=True):
                await anyio.to_thread.run_sync(cancellation.cancel)
            raise
        except Exception as error:  # noqa: BLE001 - every failure becomes a result
            fail_delivery()
            return types.CallToolResult(content=[types.TextContent(text=explain(error).message)], is_error=True)

    return Server(name, version=_VERSION, instructions=instructions, on_list_tools=list_tools, on_call_tool=call_tool)


async def serve_standard_streams(server: Server[Any]) -> None:
    """Until standard input closes."""
    _standard_output.set(output := os.dup(1))  # the package hides descriptor 1 while it serves
    try:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())
    finally:
        os.close(output)


async def _confirm_if_read(delivery: Delivery, output: int) -> None:
    """The package does not say when it has written a result, so a client that still holds the pipe counts as told."""
    poller = select.poll()
    poller.register(output, 0)
    if poller.poll(0):
        return
    try:
        await anyio.to_thread.run_sync(delivery.confirm)
        await anyio.lowlevel.checkpoint()
    except anyio.get_cancelled_exc_class():
        delivery.retract()
        raise


class McpReply(Response):
    """Serves one request, in either era of the protocol, and keeps nothing.

    Replies are JSON, because clients refuse a server-sent event as large as a chart. The route has checked the key,
    which is what stops a foreign page, so the package's own check of `Host` is off.
    """

    def __init__(self, server: Server[Any], body: bytes) -> None:
        """`body` has been read, within the server's own limit."""
        super().__init__()
        self._unread: list[Message] = [{"type": "http.request", "body": body}]
        self._sessions = StreamableHTTPSessionManager(
            server, json_response=True, stateless=True, max_request_body_size=len(body) + 1
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def stop_on_disconnect() -> None:
            # In the older era, the package goes on with a call whose client has left.
            await until_disconnect(receive)
            tasks.cancel_scope.cancel()

        async def stop_once_revoked() -> None:
            refusals.append(await until_revoked(scope))
            tasks.cancel_scope.cancel()

        refusals: list[Exception] = []
        async with anyio.create_task_group() as tasks, self._sessions.run():
            tasks.start_soon(stop_on_disconnect)
            tasks.start_soon(stop_once_revoked)
            await self._sessions.handle_request(scope, self._receive, send)
            tasks.cancel_scope.cancel()
        if refusals:
            raise refusals[0]

    async def _receive(self) -> Message:
        if not self._unread:
            await anyio.sleep_forever()
        return self._unread.pop()
