"""One jailed sandbox as the host holds it: its descriptors, its interpreter and its memory ceiling."""

import contextlib
import fcntl
import os
import signal
import socket
import struct
import threading
from collections.abc import Callable

from cloche.core.sizes import MIB
from cloche.linux import scheduling, syscalls
from cloche.linux.pipes import Pipes, wait_for
from cloche.protocol import account, requests
from cloche.sandbox.confine import cgroups
from cloche.sandbox.enclosure import CROWDED
from cloche.sandbox.interface import Usage
from cloche.sandbox.jail.watchdog import Watchdog

START_TIMEOUT_S = 60
_CREDENTIALS = struct.Struct("iII")
_FOLDERS = struct.Struct(f"{len(account.FOLDERS) + 1}i")  # and /proc
_LISTENERS = struct.Struct("2i")
# The ceiling moves in steps, so that a usual cell neither reads the kernel's statistics nor writes a limit.
_STEP_BYTES = 32 * MIB


class JailEnclosure:
    def __init__(
        self,
        send_order: Callable[[list[int]], None],
        cgroup: cgroups.Cgroup | None,
        mount_terminals: Callable[[int], None],
    ) -> None:
        """`send_order` asks the template for a fork that has these descriptors. `mount_terminals` takes its pidfd."""
        self._cgroup = cgroup
        self._mount_terminals, self._has_terminals = mount_terminals, False
        self._lock = threading.Lock()
        self._closed = False
        self._last_usage = Usage(0, 0)
        self._cpu_share = 1.0
        self._limit_bytes = self._ceiling_bytes = self._standby_bytes = 0
        with contextlib.ExitStack() as held, contextlib.ExitStack() as theirs:
            if cgroup:
                held.callback(cgroups.remove, cgroup.folders)
            fds = self._connect(held, theirs)
            for fd in cgroup.open_entrances() if cgroup else ():
                fds.append(_closing(theirs, fd))
            send_order(fds)
            theirs.close()
            *folders, proc = self._receive_fds(_FOLDERS)
            self.workspace = account.workspace_of(folders)
            held.callback(self.workspace.close)
            self._meter = cgroup or Watchdog(_closing(held, proc))
            if cgroup:
                os.close(proc)
            listener, self._for_proxy = (
                held.enter_context(socket.socket(fileno=fd)) for fd in self._receive_fds(_LISTENERS)
            )
            self.wires.listeners.append(listener)
            self._follow_interpreter(START_TIMEOUT_S)
            self._held = held.pop_all()

    def set_memory_limit(self, limit_bytes: int) -> None:
        self._limit_bytes = limit_bytes
        self._move_ceiling()

    def open_proxy_port(self) -> None:
        self.wires.listeners.append(requests.listen_as_proxy(self._for_proxy))

    def open_terminals(self) -> None:
        """Only on demand, since they put more of the host's kernel within reach."""
        with self._lock:
            if not (self._has_terminals or self._closed):
                self._mount_terminals(self.wires.death)
                self._has_terminals = True

    def make_room(self) -> None:
        in_use = self._meter.memory_bytes()
        anonymous = self._meter.anonymous_and_shared_bytes()[0] if in_use > _STEP_BYTES else 0
        self._standby_bytes = min(self._limit_bytes, anonymous)
        self._move_ceiling()

    def police(self) -> None:
        self._move_ceiling()
        if isinstance(self._meter, Watchdog):
            self._meter.enforce()

    def memory_kills(self) -> int:
        return self._meter.memory_kills()

    def was_over_its_memory(self) -> bool:
        return self.memory_kills() > 0 and (not self._cgroup or self._cgroup.has_reached_its_ceiling())

    def is_gone(self) -> bool:
        return wait_for(self._lifeline.fileno(), 0)  # only its PID 1 has the other end, and that never writes

    def is_asleep(self) -> bool:
        return scheduling.is_asleep(self._pid)

    def is_crowded(self) -> bool:
        return self._meter.anonymous_and_shared_bytes()[0] > self._limit_bytes * CROWDED

    def interrupt(self) -> None:
        self._signal(signal.SIGINT)

    def kill(self) -> None:
        self._signal(signal.SIGKILL)

    def exit_status(self) -> int | None:
        """Linux 6.15 and later keep it for whoever holds a pidfd, once the process has been reaped."""
        get_info, wants_exit = 0xC040FF0B, 8
        wait_for(self.wires.death, 0.05, events=0)
        with contextlib.suppress(OSError):
            mask, status = struct.unpack(
                "Q52xi", fcntl.ioctl(self.wires.death, get_info, struct.pack("Q56x", wants_exit))
            )
            if mask & wants_exit:
                return os.waitstatus_to_exitcode(status)
        return None

    def promote_standby(self, timeout_s: float) -> bool:
        if self.wires.is_abandoned():
            return False
        try:
            self._control.send(b"!")
            self._follow_interpreter(timeout_s)
        except OSError:
            return False
        return True

    def freeze(self) -> None:
        self._meter.set_frozen(True)

    def thaw(self) -> None:
        self._meter.set_frozen(False)

    def set_cpu_share(self, share: float) -> None:
        if self._cgroup and share != self._cpu_share:
            with self._lock, contextlib.suppress(OSError):  # it has been closed
                self._cgroup.set_cpu_share(share)
                self._cpu_share = share

    def usage(self) -> Usage:
        with self._lock, contextlib.suppress(OSError):
            if not self._closed:
                self._last_usage = Usage(self._meter.cpu_s(), self._meter.memory_bytes())
        return self._last_usage

    def cpu_s(self) -> float:
        return self.usage().cpu_s

    def close(self) -> None:
        with self._lock:
            if self._closed:
                return
            self._closed = True
        self._lifeline.shutdown(socket.SHUT_RDWR)
        with contextlib.suppress(OSError):
            self.thaw()
        wait_for(self.wires.death, START_TIMEOUT_S)
        self._held.close()
        os.close(self.wires.death)
        self.wires.death = self.wires.channel = -1
        self.wires.outputs.clear()
        self.wires.listeners.clear()

    def _connect(self, held: contextlib.ExitStack, theirs: contextlib.ExitStack) -> list[int]:
        """The guest's ends, in the order that the template expects."""
        fds = []

        def socket_pair(kind: int) -> socket.socket:
            ours, other = socket.socketpair(socket.AF_UNIX, kind)
            fds.append(theirs.enter_context(other).fileno())
            ours.setblocking(False)
            return held.enter_context(ours)

        def pipe() -> int:
            reader, writer = os.pipe()
            fds.append(_closing(theirs, writer))
            os.fchmod(writer, 0o666)  # so that the sandbox's user can open /dev/stdout
            os.set_blocking(reader, False)
            return _closing(held, reader)

        self._lifeline = socket_pair(socket.SOCK_STREAM)
        channel = socket_pair(socket.SOCK_STREAM).fileno()
        self._control = socket_pair(socket.SOCK_SEQPACKET)
        self._control.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
        self.wires = Pipes(channel, pipe(), pipe())
        return fds

    def _receive_fds(self, layout: struct.Struct) -> list[int]:
        room = socket.CMSG_SPACE(_CREDENTIALS.size) + socket.CMSG_SPACE(layout.size)
        return list(layout.unpack(self._receive(START_TIMEOUT_S, room, socket.SCM_RIGHTS)))

    def _follow_interpreter(self, timeout_s: float) -> None:
        """The kernel says who wrote, so the guest cannot point our signals at a process outside its sandbox.

        There is room for credentials alone: descriptors that user code sends are dropped.
        """
        credentials = self._receive(timeout_s, socket.CMSG_SPACE(_CREDENTIALS.size), socket.SCM_CREDENTIALS)
        self._pid = _CREDENTIALS.unpack(credentials)[0]
        previous, self.wires.death = self.wires.death, syscalls.pidfd_open(self._pid)
        if previous >= 0:
            os.close(previous)

    def _receive(self, timeout_s: float, room: int, wanted: int) -> bytes:
        if not wait_for(self._control.fileno(), timeout_s):
            raise TimeoutError("the sandbox did not answer")
        message, attached, _, _ = self._control.recvmsg(1024, room, socket.MSG_CMSG_CLOEXEC)
        found = [data for _, kind, data in attached if kind == wanted]
        if not message or message.startswith(b"failed") or not found:
            raise ConnectionError(f"sealing {message.decode(errors='replace') or 'ended early'}")
        return found[0]

    def _move_ceiling(self) -> None:
        """Files are held in memory, so what the sandbox has written goes on top of its limit, up to the disk's."""
        files_bytes = self.workspace.used_bytes()
        files_bytes = min(files_bytes, self._meter.anonymous_and_shared_bytes()[1]) if files_bytes > _STEP_BYTES else 0
        ceiling = self._limit_bytes + -(-(self._standby_bytes + files_bytes) // _STEP_BYTES) * _STEP_BYTES
        if ceiling != self._ceiling_bytes:
            self._meter.set_memory_ceiling(ceiling)
            self._ceiling_bytes = ceiling

    def _signal(self, number: int) -> None:
        with contextlib.suppress(OSError):
            syscalls.pidfd_send_signal(self.wires.death, number)


def _closing(stack: contextlib.ExitStack, fd: int) -> int:
    stack.callback(os.close, fd)
    return fd
