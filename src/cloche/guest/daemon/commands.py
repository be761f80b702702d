"""Commands: each has a session of its own, pipes or a terminal, and any number of followers who read its output.

Output goes to those who are following at the time. A follower that falls behind holds the command up, as a pipe would.
"""

import contextlib
import errno
import fcntl
import functools
import os
import select
import signal
import struct
import subprocess
import tempfile
import termios
import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from cloche.guest.cells import hints
from cloche.guest.daemon.answers import NotYet, WithBytes
from cloche.linux import syscalls
from cloche.linux.pipes import read_some
from cloche.protocol.daemon import CHUNK_BYTES, MAX_FOLLOWERS

_BASH = "/bin/bash"
_MAX_ARGUMENT_BYTES = 2**17  # the kernel's, for one argument and its NUL
_MAX_UNREAD_BYTES, _MAX_UNREAD_PIECES = CHUNK_BYTES // 2, 1000
_MAX_UNSENT_BYTES = 4 * CHUNK_BYTES
# Longer than the host waits for a slow reader, so only a follower whose server has gone is forgotten.
_FOLLOWER_LASTS_S = 90
_LAST_READS = 64


@dataclass
class _Command:
    process: "subprocess.Popen[bytes]"
    described: dict[str, Any]
    outputs: dict[int, str]
    input: int | None
    is_terminal: bool
    kept_bytes: int
    kept: dict[str, bytearray] = field(default_factory=lambda: {"stdout": bytearray(), "stderr": bytearray()})
    """The start of each stream, for the container's history."""
    unsent: bytearray = field(default_factory=bytearray)
    is_closing: bool = False
    status: int | None = None


@dataclass
class _Follower:
    command: _Command
    seen_at: float = field(default_factory=time.monotonic)
    unread: deque[tuple[str, bytes]] = field(default_factory=deque)
    size: int = 0

    @property
    def is_behind(self) -> bool:
        return self.size > _MAX_UNREAD_BYTES or len(self.unread) > _MAX_UNREAD_PIECES


class Commands:
    def __init__(self) -> None:
        self._commands: dict[str, _Command] = {}
        self._followers: dict[str, _Follower] = {}
        self._leftovers: set[int] = set()
        """Pipes that what a command left running still holds. They are emptied, or writing would end that process."""

    def handlers(self) -> dict[str, Callable[..., object]]:
        names = "start running join follow leave wait signal send close_input resize"
        return {name: getattr(self, name) for name in names.split()}

    def start(
        self,
        id: str,
        follower: str,
        argv: list[str],
        env: dict[str, str],
        folder: str,
        has_input: bool,
        terminal: list[int] | None,
        kept_bytes: int,
        label: str,
        uploads: list[tuple[str, int, str]],
    ) -> int:
        self._check_room()
        if uploads:  # so that their text stays text in a workbook that the command writes
            from cloche.guest.formulas.uploads import note

            note(uploads)
        with contextlib.ExitStack() as ours, contextlib.ExitStack() as theirs:

            def owned(own: int, other: int) -> tuple[int, int]:
                ours.callback(os.close, own)
                theirs.callback(os.close, other)
                os.set_blocking(own, False)
                return own, other

            if terminal:
                master, slave = owned(*os.openpty())
                _set_size(master, *terminal)
                ends, outputs, writer = [slave] * 3, {master: "terminal"}, os.dup(master)
                ours.callback(os.close, writer)
            else:
                (out, their_out), (err, their_err) = owned(*os.pipe()), owned(*os.pipe())
                writer, their_in = owned(*os.pipe()[::-1]) if has_input else (-1, subprocess.DEVNULL)
                ends, outputs = [their_in, their_out, their_err], {out: "stdout", err: "stderr"}
            process = subprocess.Popen(
                _runnable(argv),
                env=os.environ | env,
                cwd=folder,
                stdin=ends[0],
                stdout=ends[1],
                stderr=ends[2],
                start_new_session=True,
                preexec_fn=functools.partial(_in_child, has_terminal=bool(terminal)),
            )
            ours.pop_all()
        described = {"id": id, "pid": process.pid, "label": label, "line": " ".join(argv)}
        command = _Command(process, described, outputs, writer if writer >= 0 else None, bool(terminal), kept_bytes)
        self._commands[id], self._followers[follower] = command, _Follower(command)
        return process.pid

    def running(self) -> list[dict[str, Any]]:
        described = (command.described for command in self._commands.values() if command.status is None)
        return [{name: each[name] for name in ("pid", "label")} for each in described]

    def join(self, pid: int, follower: str) -> str:
        self._check_room()
        self._followers[follower] = _Follower(command := self._find(pid))
        return str(command.described["id"])

    def follow(self, follower: str) -> WithBytes:
        """The next pieces of output, and after the last of them the command's status."""
        if (reader := self._followers.get(follower)) is None:
            raise OSError(errno.ESRCH, "The command's output was not read in time")
        reader.seen_at, pieces, payload = time.monotonic(), [], bytearray()
        while reader.unread and len(payload) + len(reader.unread[0][1]) <= CHUNK_BYTES:
            stream, data = reader.unread.popleft()
            pieces.append((stream, len(data)))
            payload += data
        reader.size -= len(payload)
        status = None if reader.unread else reader.command.status
        if status is not None:
            self.leave(follower)
        elif not pieces:
            raise NotYet
        return WithBytes({"pieces": pieces, "status": status}, bytes(payload))

    def leave(self, follower: str) -> None:
        self._followers.pop(follower, None)

    def wait(self, id: str) -> dict[str, object]:
        """Answered once for each command, which is then forgotten."""
        if (command := self._commands[id]).status is None:
            raise NotYet
        del self._commands[id]
        return {"status": command.status} | {name: kept.decode(errors="replace") for name, kept in command.kept.items()}

    def signal(self, pid: int, number: int) -> str:
        """To its whole process group."""
        command = self._find(pid)
        os.killpg(pid, number)
        if number == signal.SIGKILL:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._end(command, command.process.wait(1))
        return str(command.described["id"])

    def send(self, pid: int, content: bytes = b"") -> bool:
        command = self._find(pid)
        if command.input is None or command.is_closing:
            raise OSError(errno.EPIPE, "The command's standard input is closed, or was not asked for when it started")
        if len(command.unsent) > _MAX_UNSENT_BYTES:
            raise NotYet
        command.unsent += content
        return True

    def close_input(self, pid: int) -> None:
        if (command := self._find(pid)).is_terminal:
            raise OSError(errno.EINVAL, "A terminal's input cannot be closed. Send it Ctrl+D instead")
        command.is_closing = True
        self._write(command)

    def resize(self, pid: int, rows: int, columns: int) -> None:
        if not (command := self._find(pid)).is_terminal or command.input is None:
            raise OSError(errno.ENOTTY, "The command has no terminal")
        _set_size(command.input, rows, columns)

    def wanted(self) -> dict[int, int]:
        wanted = dict.fromkeys(self._leftovers, select.POLLIN)
        for command in self._commands.values():
            if not any(reader.is_behind for reader in self._followers_of(command)):
                wanted |= dict.fromkeys(command.outputs, select.POLLIN)
            if command.unsent and command.input is not None:
                wanted[command.input] = select.POLLOUT
        return wanted

    def move(self, ready: Mapping[int, int]) -> None:
        oldest = time.monotonic() - _FOLLOWER_LASTS_S
        self._followers = {name: reader for name, reader in self._followers.items() if reader.seen_at > oldest}
        for fd in self._leftovers & ready.keys():
            if _read(fd) == b"":
                self._leftovers.remove(fd)
                os.close(fd)
        for command in self._commands.values():
            if command.input in ready:
                self._write(command)
            for fd in command.outputs.keys() & ready.keys():
                self._pass_on(command, fd)
            if command.status is None and (status := command.process.poll()) is not None:
                self._end(command, status)

    def _check_room(self) -> None:
        if len(self._followers) >= MAX_FOLLOWERS:
            raise OSError(errno.EAGAIN, f"{MAX_FOLLOWERS} callers are following this sandbox's commands already")

    def _find(self, pid: int) -> _Command:
        for command in self._commands.values():
            if command.process.pid == pid and command.status is None:
                return command
        raise OSError(errno.ESRCH, "There is no running command with this pid")

    def _followers_of(self, command: _Command) -> list[_Follower]:
        return [reader for reader in self._followers.values() if reader.command is command]

    def _pass_on(self, command: _Command, fd: int) -> bool:
        if data := _read(fd):
            self._tell(command, command.outputs[fd], data)
        elif data == b"":
            del command.outputs[fd]
            os.close(fd)
        return bool(data)

    def _tell(self, command: _Command, stream: str, data: bytes) -> None:
        kept = command.kept["stderr" if stream == "stderr" else "stdout"]
        kept += data[: command.kept_bytes - len(kept)]
        for reader in self._followers_of(command):
            reader.unread.append((stream, data))
            reader.size += len(data)

    def _write(self, command: _Command) -> None:
        if command.input is None:
            return
        try:
            del command.unsent[: os.write(command.input, command.unsent)]
        except BlockingIOError:
            return
        except OSError:  # nothing reads it any more
            command.unsent.clear()
            command.is_closing = True
        if command.is_closing and not command.unsent:
            os.close(command.input)
            command.input = None

    def _end(self, command: _Command, status: int) -> None:
        for fd in list(command.outputs):
            for _ in range(_LAST_READS):
                if not self._pass_on(command, fd):
                    break
        if status > 0 and not command.is_terminal and (hint := hints.for_command(command.described["line"])):
            self._tell(command, "stderr", f"{hint}\n".encode())
        self._leftovers.update(command.outputs)
        if command.input is not None:
            os.close(command.input)
        command.outputs, command.input, command.status = {}, None, status


def _read(fd: int) -> bytes | None:
    try:
        return read_some(fd)
    except OSError:  # a terminal that nothing has open any more
        return b""


def _runnable(argv: list[str]) -> list[str]:
    """An image may have no bash, and a script may be too long to be an argument."""
    if argv[0] != _BASH:
        return argv
    shell = _BASH if os.path.exists(_BASH) else "/bin/sh"
    if len(argv) != 3 or argv[1] != "-c" or len(script := os.fsencode(argv[2])) < _MAX_ARGUMENT_BYTES:
        return [shell, *argv[1:]]
    with tempfile.NamedTemporaryFile(dir="/tmp", delete=False) as file:
        file.write(b'rm -f "$0"; ' + script)
    return [shell, file.name]


def _in_child(has_terminal: bool) -> None:
    syscalls.prctl(syscalls.PR_SET_PDEATHSIG, signal.SIGKILL)  # the host tells its caller that it has ended
    if has_terminal:
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)


def _set_size(terminal: int, rows: int, columns: int) -> None:
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("HH4x", rows, columns))
