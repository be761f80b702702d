"""One machine, be it gVisor's or QEMU's, as an `Enclosure`.

The relay keeps the user to the limits politely. The cgroup around the whole machine is what the host relies on.
"""

import contextlib
import json
import signal
import threading
from collections.abc import Callable
from typing import Annotated

import msgspec

from cloche.core.containers import Limits
from cloche.protocol.packets import Setup, Tag
from cloche.sandbox.confine.cgroups import Cgroup
from cloche.sandbox.confine.process import Confined
from cloche.sandbox.enclosure import CROWDED
from cloche.sandbox.interface import Usage
from cloche.sandbox.relayed.stream import Stream
from cloche.sandbox.relayed.workspace import RelayedWorkspace

BOOT_TIMEOUT_S = 600
PATIENCE_S = 120
_Usage = tuple[Annotated[float, msgspec.Meta(ge=0, le=1e9)], Annotated[int, msgspec.Meta(ge=0, le=2**50)]]


class RelayedEnclosure:
    def __init__(
        self, machine: Confined, cgroup: Cgroup | None, setup: Setup, limits: Limits, on_close: Callable[[], object]
    ) -> None:
        """Waits for the machine to boot. Raises `OSError` if it does not."""
        self._machine = machine
        self._cgroup = cgroup
        self._on_close = on_close
        self._limit_bytes = limits.memory_bytes
        self._frozen = False
        self._usage = Usage(0, 0)
        self._boot_cpu_s = 0.0
        self._closing = threading.Lock()
        self.wires = Stream(machine.socket, limits.max_output_bytes, PATIENCE_S)
        self.workspace = RelayedWorkspace(self.wires)
        self.wires.send(Tag.CALL, json.dumps(vars(setup)).encode())
        self.wires.await_reply(None, BOOT_TIMEOUT_S)
        self._boot_cpu_s = self.usage().cpu_s

    def set_memory_limit(self, limit_bytes: int) -> None:
        self._limit_bytes = limit_bytes
        self.wires.order("limit", limit_bytes)

    def open_proxy_port(self) -> None:
        self.wires.order("open_proxy_port")

    def open_terminals(self) -> None:
        """A machine's own kernel has them."""

    def make_room(self) -> None:
        self.wires.order("make_room")
        if not self._cgroup:
            self._usage = self._reported_usage()

    def police(self) -> None:
        if not self._frozen:
            self.wires.police()

    def memory_kills(self) -> int:
        with contextlib.suppress(OSError):
            if self._cgroup and self.wires.broken:
                return self.wires.kills + self._cgroup.memory_kills()
        return self.wires.kills

    def was_over_its_memory(self) -> bool:
        with contextlib.suppress(OSError):
            if self._cgroup and self._cgroup.memory_kills() and self._cgroup.has_reached_its_ceiling():
                return True
        return self.wires.kills > 0

    def is_gone(self) -> bool:
        return self.wires.broken

    def is_asleep(self) -> bool:
        if not self._cgroup:
            self._usage = self._reported_usage()  # whoever asks wants to know of its CPU time too
        with contextlib.suppress(OSError):
            return bool(self.wires.ask(bool, "asleep")[0])
        return False

    def is_crowded(self) -> bool:
        return self._reported_usage().memory_bytes > self._limit_bytes * CROWDED

    def interrupt(self) -> None:
        self.wires.order("signal", signal.SIGINT)

    def kill(self) -> None:
        self.wires.order("signal", signal.SIGKILL)

    def exit_status(self) -> int | None:
        return self.wires.exit_status

    def promote_standby(self, timeout_s: float) -> bool:
        status, self.wires.exit_status = self.wires.exit_status, None
        with contextlib.suppress(OSError):
            if self.wires.ask(bool, "promote", min(timeout_s, PATIENCE_S / 2))[0]:
                return True
        self.wires.exit_status = status
        return False

    def freeze(self) -> None:
        self._set_frozen(True)

    def thaw(self) -> None:
        self._set_frozen(False)

    def set_cpu_share(self, share: float) -> None:
        """A machine's cgroup stands beside the host's other work, which a lower weight would favour too."""

    def usage(self) -> Usage:
        """Without a cgroup, it is the relay's word as of the last request."""
        with contextlib.suppress(OSError):
            if self._cgroup:
                self._usage = Usage(self._cgroup.cpu_s() - self._boot_cpu_s, self._cgroup.memory_bytes())
        return self._usage

    def cpu_s(self) -> float:
        if not self._cgroup:
            self._usage = self._reported_usage()
        return self.usage().cpu_s

    def close(self) -> None:
        with self._closing:
            self.wires.broken = True
            self._machine.close()
            self.wires.close()
            self._on_close()

    def _set_frozen(self, frozen: bool) -> None:
        self._frozen = frozen
        if self._cgroup:
            self._cgroup.set_frozen(frozen)
        else:
            self.wires.order("signal_all", signal.SIGSTOP if frozen else signal.SIGCONT)

    def _reported_usage(self) -> Usage:
        with contextlib.suppress(OSError):
            if reported := self.wires.ask(_Usage, "usage")[0]:
                return Usage(*reported)
        return self._usage
