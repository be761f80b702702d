"""`commands` and `pty`: processes beside the cells, with their output streamed."""

import base64
import shlex
import signal
from contextlib import suppress
from typing import Annotated, Literal

from fastapi import Depends, Header, Response
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from cloche.api.dialects.e2b import connect
from cloche.api.dialects.e2b.access import TheSandbox, by_token
from cloche.api.dialects.e2b.network import sealed_remark
from cloche.api.dialects.e2b.sandboxes import Sandboxes, absolute
from cloche.api.kit.fields import Json, checked
from cloche.api.kit.replies import reply
from cloche.api.kit.routing import Body, Tenant, TheEngine, new_router
from cloche.api.kit.workers import Emit
from cloche.core.cancellation import Cancellation
from cloche.core.errors import InvalidInput, NotFound
from cloche.engine.commands import Command, Commands, Ending, Following, Stream

router = new_router(by_token, prefix="/process.Process")
_KILLED = -1
_MAX_LISTED_CHARS = 100_000
_TAIL_BYTES = 4096
_Side = Annotated[int, Field(ge=0, lt=2**16)]


class Process(BaseModel):
    cmd: str
    args: list[str] = []
    envs: dict[str, str] = {}
    cwd: str | None = None


class _Size(BaseModel):
    rows: _Side = 0
    cols: _Side = 0


class _Terminal(BaseModel):
    size: _Size = _Size()


class _Labelled(BaseModel):
    config: Process
    tag: str | None = None


class Start(BaseModel):
    process: Process
    pty: _Terminal | None = None
    tag: str | None = None
    stdin: bool = False


class _Selector(BaseModel):
    pid: int | None = None
    tag: str | None = None


class Chosen(BaseModel):
    process: _Selector

    def pid(self, commands: Commands) -> int:
        if self.process.pid is not None:
            return self.process.pid
        for listed in _listed(commands):
            if self.process.tag and listed.get("tag") == self.process.tag:
                return int(listed["pid"])
        raise NotFound("There is no running command with this tag.")


class Signal(Chosen):
    signal: Literal["SIGNAL_SIGKILL", "SIGNAL_SIGTERM", 9, 15] = "SIGNAL_SIGKILL"


class _Bytes(BaseModel):
    model_config = ConfigDict(val_json_bytes="base64")

    stdin: bytes = b""
    pty: bytes = b""


class Input(Chosen):
    input: _Bytes


class Update(Chosen):
    pty: _Terminal


async def _commands(sandbox: TheSandbox, engine: TheEngine, tenant: Tenant) -> Commands:
    return Commands(engine, tenant, sandbox.id)


Ours = Annotated[Commands, Depends(_commands)]


@router.post("/Start")
def start(
    body: Body,
    sandbox: TheSandbox,
    commands: Ours,
    connect_timeout_ms: Annotated[int | None, Header(gt=0, lt=10**10)] = None,
) -> Response:
    asked = checked(Start, connect.opened(body), ())
    argv, label = _argv(asked.process), _Labelled(config=asked.process, tag=asked.tag).model_dump_json()
    if len(label) > _MAX_LISTED_CHARS:
        label = _Labelled(config=Process(cmd=argv[0][:1000]), tag=asked.tag and asked.tag[:1000]).model_dump_json()
    folder = absolute(asked.process.cwd or "")
    script = argv[2] if argv[:2] == ["/bin/bash", "-c"] and len(argv) == 3 else shlex.join(argv)
    command = Command(
        argv=argv,
        shown=f"cd {shlex.quote(folder)} || exit\n{script}" if asked.process.cwd else script,
        folder=folder,
        env={"PWD": folder} | sandbox.variables(asked.process.envs),
        timeout_s=connect_timeout_ms and connect_timeout_ms / 1000,
        has_input=asked.stdin,
        terminal=(asked.pty.size.rows, asked.pty.size.cols) if asked.pty else None,
        label=label,
    )
    return _followed(commands, commands.start(command))


@router.post("/Connect")
def reconnect(body: Body, commands: Ours) -> Response:
    asked = checked(Chosen, connect.opened(body), ())
    return _followed(commands, commands.join(asked.pid(commands)))


@router.post("/List")
def list_commands(commands: Ours) -> Response:
    return reply({"processes": _listed(commands)})


@router.post("/SendSignal")
def send_signal(body: Signal, commands: Ours) -> Response:
    commands.signal(body.pid(commands), signal.SIGTERM if body.signal in ("SIGNAL_SIGTERM", 15) else signal.SIGKILL)
    return reply({})


@router.post("/SendInput")
def send_input(body: Input, commands: Ours) -> Response:
    commands.send(body.pid(commands), body.input.stdin + body.input.pty)
    return reply({})


@router.post("/CloseStdin")
def close_input(body: Chosen, commands: Ours) -> Response:
    commands.close_input(body.pid(commands))
    return reply({})


@router.post("/Update")
def resize(body: Update, commands: Ours) -> Response:
    commands.resize(body.pid(commands), body.pty.size.rows, body.pty.size.cols)
    return reply({})


def _argv(process: Process) -> list[str]:
    words = [process.cmd, *process.args]
    if any("\0" in word for word in (*words, process.cwd or "")):
        raise InvalidInput("The command holds a NUL character. Remove it.")
    # A login shell would take the runtime's own Python off the PATH.
    if words[:3] == ["/bin/bash", "-l", "-c"] or words == ["/bin/bash", "-i", "-l"]:
        words.remove("-l")
    return words


def _listed(commands: Commands) -> list[Json]:
    listed = []
    for command in commands.running():
        with suppress(ValidationError):  # the label has been through the sandbox
            described = _Labelled.model_validate_json(command.label).model_dump(exclude_none=True)
            listed.append({"pid": command.pid, **described})
    return listed


def _followed(commands: Commands, following: Following) -> Response:
    """The command has started by now, since the SDK takes no keep-alive before its first event."""

    def work(emit: Emit, left: Cancellation) -> None:
        last_errors = b""
        emit(_event(start={"pid": following.pid}))

        def pass_on(stream: Stream, data: bytes) -> None:
            nonlocal last_errors
            if stream == "stderr":
                last_errors = (last_errors + data)[-_TAIL_BYTES:]
            emit(_data("pty" if stream == "terminal" else stream, data))

        if ending := commands.follow(following, pass_on, left):
            notices = ending.execution.notices if ending.execution else ()
            said = [notice.message for notice in notices if notice.lost or notice.code != "state_restored"]
            if ending.status:
                failure = last_errors.decode(errors="replace")
                said += sealed_remark(commands.engine, commands.tenant, commands.container_id, failure)
            if said:
                new_line = "" if last_errors[-1:] in b"\n" else "\n"
                emit(
                    _data("stderr", (new_line + "".join(f"cloche: {line}\n" for line in said)).encode(errors="replace"))
                )
            emit(_ending(ending))
        else:
            emit(connect.end("aborted", "The server has stopped following the command. Connect to it again."))

    sandboxes = Sandboxes(commands.engine, commands.tenant)
    return connect.stream(work, sandboxes, commands.container_id, {"event": {"keepalive": {}}})


def _event(**event: Json) -> bytes:
    return connect.message({"event": event})


def _data(stream: str, data: bytes) -> bytes:
    return _event(data={stream: base64.b64encode(data).decode()})


def _ending(ending: Ending) -> bytes:
    if ending.timed_out:
        said = "The command ran out of time: its own, or the server's (CLOCHE_SESSION_LIFETIME_S)"
        return connect.end("deadline_exceeded", said)
    exited = ending.status >= 0
    status = f"exit status {ending.status}" if exited else f"signal: {signal.strsignal(-ending.status)}".lower()
    end = {"exitCode": ending.status if exited else _KILLED, "exited": exited, "status": status}
    return _event(end=end | ({"error": status} if ending.status else {})) + connect.end()
