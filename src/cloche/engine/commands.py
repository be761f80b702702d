"""Commands that run beside a container's cells, with standard input or a terminal. Any node can reach any of them."""

import signal
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

import msgspec

from cloche.containers.daemons.service import CHUNK_BYTES, MAX_COMMANDS, decoded
from cloche.core.cancellation import Cancellation
from cloche.core.errors import ClocheError, DaemonLost, InvalidInput, NotFound, Overloaded
from cloche.core.executions import Cell, Execution, Status
from cloche.core.ids import new_id
from cloche.engine.engine import Engine

Stream = Literal["stdout", "stderr", "terminal"]
_POLL_S, _INPUT_WAIT_S = 1, 30


@dataclass(frozen=True, kw_only=True)
class Command:
    """`shown` is how the history has it. `label` is the caller's own text, which `running` gives back."""

    argv: list[str]
    shown: str
    folder: str
    env: Mapping[str, str] = field(default_factory=dict)
    timeout_s: float | None = None
    has_input: bool = False
    terminal: tuple[int, int] | None = None
    """Rows and columns."""
    label: str = ""


@dataclass(frozen=True)
class Following:
    pid: int
    command_id: str
    follower: str


@dataclass(frozen=True)
class Ending:
    """`status` is as `subprocess` gives it. There is no `execution` while a running cell keeps it from being stored."""

    status: int
    timed_out: bool
    execution: Execution | None


class Listed(msgspec.Struct):
    pid: Annotated[int, msgspec.Meta(gt=0, lt=2**31)]
    label: str


class _Output(msgspec.Struct):
    pieces: Annotated[list[tuple[Stream, Annotated[int, msgspec.Meta(ge=0)]]], msgspec.Meta(max_length=2000)]
    status: Annotated[int, msgspec.Meta(ge=-64, le=255)] | None


@dataclass(frozen=True)
class Commands:
    engine: Engine
    tenant: str
    container_id: str

    def start(self, command: Command) -> Following:
        cell = Cell(command.shown, "shell", command.timeout_s, tuple(command.env.items()))
        arguments = {name: getattr(command, name) for name in ("argv", "folder", "has_input", "terminal", "label")}
        arguments["follower"] = follower = new_id("")
        try:
            command_id, pid = self.engine.containers.start_command(self.tenant, self.container_id, cell, arguments)
        except NotFound as error:
            self.engine.containers.get(self.tenant, self.container_id)
            raise InvalidInput(f"The command could not start. {error.message}") from None
        return Following(pid, command_id, follower)

    def join(self, pid: int) -> Following:
        """Its output is heard from now on."""
        return Following(pid, self._of_one(str, "join", pid, follower=(follower := new_id(""))), follower)

    def follow(
        self, following: Following, on_output: Callable[[Stream, bytes], None], left: Cancellation
    ) -> Ending | None:
        """None once the caller has `left`. The command goes on without them."""
        asked = {"follower": following.follower}
        while not left.cancelled:
            answer, payload = self._ask("follow", asked, wait_s=_POLL_S)
            output: _Output = decoded(answer, _Output | None) or _Output([], None)
            start = 0
            for stream, size in output.pieces:
                on_output(stream, payload[start : (start := start + size)])
            if output.status is not None:
                containers = self.engine.containers
                stopped, execution = containers.command_settled(self.tenant, self.container_id, following.command_id)
                if execution:
                    containers.hand_out(self.tenant, execution)
                return Ending(output.status, stopped is Status.TIMEOUT and output.status < 0, execution)
            if len(payload) < CHUNK_BYTES // 16:
                left.wait(0.005)  # so that a trickle comes in few pieces, cheaply
        with suppress(ClocheError):
            self._ask("leave", asked)
        return None

    def running(self) -> list[Listed]:
        try:
            listed: list[Listed] = decoded(self._ask("running", {})[0], list[Listed])
        except DaemonLost:
            return []
        return listed[:MAX_COMMANDS]

    def signal(self, pid: int, number: signal.Signals) -> None:
        self._of_one(str, "signal", pid, number=int(number))

    def send(self, pid: int, data: bytes) -> None:
        for start in range(0, len(data) or 1, CHUNK_BYTES):
            if not self._of_one(bool | None, "send", pid, data[start : start + CHUNK_BYTES], _INPUT_WAIT_S):
                raise Overloaded(f"The command is not reading its input. It was given the first {start:,} bytes.")

    def close_input(self, pid: int) -> None:
        self._of_one(None, "close_input", pid)

    def resize(self, pid: int, rows: int, columns: int) -> None:
        self._of_one(None, "resize", pid, rows=rows, columns=columns)

    def _of_one(self, kind: Any, name: str, pid: int, payload: bytes = b"", wait_s: float = 0, **more: object) -> Any:
        try:
            return decoded(self._ask(name, {"pid": pid, **more}, payload, wait_s)[0], kind)
        except DaemonLost:
            raise NotFound("There is no running command with this pid.") from None

    def _ask(
        self, name: str, arguments: dict[str, Any], payload: bytes = b"", wait_s: float = 0
    ) -> tuple[bytes, bytes]:
        return self.engine.containers.ask_daemon(self.tenant, self.container_id, name, arguments, payload, wait_s)
