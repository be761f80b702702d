"""A source of enclosures that boots one confined machine for each."""

import socket
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import cast

from cloche.core.containers import Limits
from cloche.core.errors import IsolationUnavailable
from cloche.core.grants import SharedFolder
from cloche.core.settings import Isolation, Settings
from cloche.core.sizes import MIB
from cloche.protocol.packets import Setup
from cloche.runtimes.runtime import Runtime
from cloche.sandbox import world
from cloche.sandbox.confine import cgroups, doctor, seccomp
from cloche.sandbox.confine.process import Confined, Program
from cloche.sandbox.enclosure import Enclosure
from cloche.sandbox.interface import Finding
from cloche.sandbox.relayed.enclosure import RelayedEnclosure

RELAY = "relay.main"
_KERNEL_BYTES, _MONITOR_BYTES = 512 * MIB, 512 * MIB
# gVisor needs up to this many host threads for each process of its guest, and some of its own.
_THREADS_EACH, _OWN_THREADS = 16, 256
# Refilling the pool takes seconds of CPU, just as the container that emptied it runs its first cells. So it gives way
# to them, but only for this long, or the pool of a host that is always busy would stay empty.
_GIVING_WAY_S = 10


def machine_bytes(limits: Limits) -> int:
    """Room for the user, their standby, their files and a kernel. Only what is touched is taken from the host."""
    return 2 * limits.memory_bytes + limits.disk_bytes + _KERNEL_BYTES


@dataclass(frozen=True, kw_only=True)
class Monitor:
    """What differs between the tiers: the program that runs a machine, and what that program needs."""

    program: Callable[[Runtime, Limits], Program]
    diagnose: Callable[[], list[Finding]]
    slowness: float
    with_folders: Callable[[Program, Sequence[SharedFolder]], Program] | None = None
    """For a monitor that must know of the host's folders when it starts. Without it, the host serves them by FUSE."""


class Machines:
    def __init__(self, runtime: Runtime, settings: Settings, monitor: Monitor) -> None:
        self.slowness = monitor.slowness
        self._runtime = runtime
        self._settings = settings
        self._monitor = monitor
        self._lock = threading.Lock()
        self._running: set[Confined] = set()
        self._closed = False

    def is_alive(self) -> bool:
        return True

    def share(self, folders: Sequence[SharedFolder], limits: Limits, take: Callable[[], Enclosure]) -> Enclosure:
        if self._monitor.with_folders:
            program = self._monitor.with_folders(self._monitor.program(self._runtime, limits), folders)
            return self._make(program, limits, preload=())
        enclosure = cast(RelayedEnclosure, take())
        try:
            enclosure.wires.share(folders)
        except BaseException:
            enclosure.close()
            raise
        return enclosure

    def make(self, limits: Limits, is_for_pool: bool) -> RelayedEnclosure:
        """One that somebody waits for imports nothing ahead, since its cells may never need it."""
        program = replace(self._monitor.program(self._runtime, limits), gives_way=is_for_pool)
        return self._make(program, limits, self._runtime.preload if is_for_pool else ())

    def _make(self, program: Program, limits: Limits, preload: Sequence[str]) -> RelayedEnclosure:
        setup = Setup(
            env=world.environment(self._runtime, limits.cpus),
            preload=list(preload),
            disk_bytes=limits.disk_bytes,
            max_processes=limits.max_processes,
            seccomp=seccomp.compile_filter(has_cgroups=True).hex(),
            gvisor=self._settings.isolation is Isolation.GVISOR,
        )
        cgroup = cgroups.Tree.plan()
        machine = self._boot(program, cgroup, limits)
        patience = threading.Timer(_GIVING_WAY_S, machine.stop_giving_way)
        try:
            if program.gives_way:
                patience.start()
            own = cgroup and cgroup.child(cgroups.PROGRAM)
            return RelayedEnclosure(machine, own, setup, limits, lambda: self._running.discard(machine))
        except BaseException as error:
            cause = machine.last_words() or "the machine did not boot"
            machine.close()
            self._running.discard(machine)
            if isinstance(error, OSError):
                raise IsolationUnavailable(doctor.explain(cause, self._monitor.diagnose())) from error
            raise
        finally:
            patience.cancel()
            machine.stop_giving_way()

    def close(self) -> None:
        with self._lock:
            self._closed = True
        for machine in self._running.copy():
            machine.close()

    def _boot(self, program: Program, cgroup: cgroups.Tree | None, limits: Limits) -> Confined:
        whole = replace(
            limits,
            memory_bytes=machine_bytes(limits) + _MONITOR_BYTES,
            max_processes=limits.max_processes * _THREADS_EACH + _OWN_THREADS,
        )
        with self._lock:
            if self._closed:
                raise IsolationUnavailable("cloche is stopping, and starts no more sandboxes.")
            machine = Confined(program, socket.SOCK_STREAM, cgroup, whole)
            self._running.add(machine)
        return machine
