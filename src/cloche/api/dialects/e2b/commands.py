"""`commands`: a shell cell, over the streaming form of the Connect protocol."""

import base64
import itertools
import shlex
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Annotated, Any

from fastapi import Header, Response
from pydantic import BaseModel

from cloche.api.dialects.e2b.access import TheSandbox, by_token
from cloche.api.dialects.e2b.files import absolute
from cloche.api.kit.bodies import parse_json
from cloche.api.kit.fields import Json, checked
from cloche.api.kit.outputs import remarks
from cloche.api.kit.replies import encode, reply
from cloche.api.kit.routing import Body, Tenant, TheEngine, new_router
from cloche.api.kit.workers import Emit, PushedStream
from cloche.core.cancellation import Cancellation
from cloche.core.errors import ClocheError, InvalidInput, NotFound, Overloaded, Unsupported
from cloche.core.executions import Execution, Output, Status

router = new_router(by_token, prefix="/process.Process")
MAX_COMMANDS = 64
"""For each sandbox, running or waiting."""
_ENVELOPE = struct.Struct(">BI")
_MESSAGE, _END = 0, 2
_KILLED = -1
_CODES = {400: "invalid_argument", 404: "not_found", 413: "invalid_argument", 429: "resource_exhausted"}


class Process(BaseModel):
    cmd: str
    args: list[str] = []
    envs: dict[str, str] = {}
    cwd: str | None = None


class Start(BaseModel):
    process: Process
    pty: Any = None
    stdin: bool = False


class _Selector(BaseModel):
    pid: int


class Signal(BaseModel):
    process: _Selector


@dataclass(frozen=True)
class _Command:
    """`pid` is a handle of ours. The sandbox's own process ids never leave it."""

    pid: int
    sandbox_id: str
    process: Process
    stop: Cancellation = field(default_factory=Cancellation)
    late: threading.Event = field(default_factory=threading.Event)

    def expire(self) -> None:
        self.late.set()
        self.stop.cancel()


class _Commands:
    """The commands whose output this server is streaming."""

    def __init__(self) -> None:
        self._running: dict[int, _Command] = {}
        self._pids, self._lock = itertools.count(1), threading.Lock()

    def of(self, sandbox_id: str) -> list[_Command]:
        return [command for command in list(self._running.values()) if command.sandbox_id == sandbox_id]

    @contextmanager
    def started(self, sandbox_id: str, process: Process, timeout_s: float | None) -> Iterator[_Command]:
        with self._lock:
            if len(self.of(sandbox_id)) >= MAX_COMMANDS:
                raise Overloaded(f"This sandbox already has {MAX_COMMANDS} commands. Wait for one, or kill it.")
            command = _Command(next(self._pids), sandbox_id, process)
            self._running[command.pid] = command
        # The caller's clock includes the wait for the container's lock.
        deadline = threading.Timer(timeout_s or 0, command.expire)
        try:
            if timeout_s:
                deadline.start()
            yield command
        finally:
            deadline.cancel()
            del self._running[command.pid]


_COMMANDS = _Commands()


@router.post("/Start")
def start(
    body: Body,
    sandbox: TheSandbox,
    engine: TheEngine,
    tenant: Tenant,
    connect_timeout_ms: Annotated[int | None, Header(gt=0, lt=10**10)] = None,
) -> Response:
    asked = checked(Start, _opened(body), ())
    if asked.pty is not None or asked.stdin:
        raise Unsupported("Standard input and terminals for commands are not supported. Redirect input from a file.")
    cell = sandbox.cell(_script(asked.process), "shell", asked.process.envs)
    timeout_s = connect_timeout_ms and connect_timeout_ms / 1000

    def work(emit: Emit, _left: Cancellation) -> None:
        """As at E2B, a command outlives its connection: a caller may drop the handle of one in the background."""
        with _COMMANDS.started(sandbox.id, asked.process, timeout_s) as command:
            emit(_event(start={"pid": command.pid}))
            execution = engine.containers.run(
                tenant, sandbox.id, cell, on_output=lambda output: emit(_data(output)), cancellation=command.stop
            )
        emit(_ending(execution, late=command.late.is_set()))

    return PushedStream(work, failure=_failure, media_type="application/connect+json", keep_alive=_event(keepalive={}))


@router.post("/List")
async def list_commands(sandbox: TheSandbox) -> Response:
    listed = [{"pid": it.pid, "config": it.process.model_dump(exclude_none=True)} for it in _COMMANDS.of(sandbox.id)]
    return reply({"processes": listed})


@router.post("/SendSignal")
def kill(body: Signal, sandbox: TheSandbox) -> Response:
    for command in _COMMANDS.of(sandbox.id):
        if command.pid == body.process.pid:
            command.stop.cancel()
            return reply({})
    raise NotFound("There is no running command with this pid.")


def _script(process: Process) -> str:
    words = [process.cmd, *process.args]
    if any("\0" in word for word in (*words, process.cwd or "")):
        raise InvalidInput("The command holds a NUL character. Remove it.")
    # A login shell would take the runtime's own Python off the PATH.
    script = words[3] if words[:3] == ["/bin/bash", "-l", "-c"] and len(words) == 4 else shlex.join(words)
    return f"cd {shlex.quote(absolute(process.cwd or ''))} || exit\n{script}"


def _opened(body: bytes) -> object:
    if body[: _ENVELOPE.size] != _ENVELOPE.pack(_MESSAGE, max(0, len(body) - _ENVELOPE.size)):
        raise InvalidInput("The body must be one uncompressed message of application/connect+json.")
    return parse_json(body[_ENVELOPE.size :])


def _enveloped(flag: int, message: Json) -> bytes:
    return _ENVELOPE.pack(flag, len(text := encode(message))) + text


def _event(**event: Json) -> bytes:
    return _enveloped(_MESSAGE, {"event": event})


def _data(output: Output) -> bytes:
    return _event(data={output.stream: base64.b64encode(output.text.encode(errors="replace")).decode()})


def _ending(execution: Execution, *, late: bool) -> bytes:
    said = _data(Output("stderr", text)) if (text := remarks(execution)) else b""
    error = {"error": execution.error.message} if execution.error else {}
    if execution.status is Status.TIMEOUT or (late and execution.status is Status.CANCELLED):
        message = "The command ran out of time: its own, or the server's (CLOCHE_TIMEOUT_S)"
        return said + _enveloped(_END, {"error": {"code": "deadline_exceeded", "message": message}})
    exited = execution.exit_code is not None
    end = {"exitCode": execution.exit_code if exited else _KILLED, "exited": exited, "status": execution.status.value}
    return said + _event(end=end | error) + _enveloped(_END, {})


def _failure(error: ClocheError) -> bytes:
    return _enveloped(_END, {"error": {"code": _CODES.get(error.status, "internal"), "message": error.message}})
