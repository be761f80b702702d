"""The host's handle on one template: starts it, and orders sandboxes from it."""

import contextlib
import itertools
import json
import math
import os
import socket
import threading
from collections.abc import Callable, Sequence
from typing import cast

from cloche.core.containers import Limits
from cloche.core.errors import IsolationUnavailable
from cloche.core.grants import SharedFolder
from cloche.core.settings import Settings
from cloche.linux.pipes import wait_for
from cloche.protocol import account
from cloche.runtimes.runtime import Runtime
from cloche.sandbox import world
from cloche.sandbox.confine import cgroups, doctor, seccomp
from cloche.sandbox.confine.process import Confined, Program
from cloche.sandbox.enclosure import Enclosure
from cloche.sandbox.jail.enclosure import JailEnclosure

WARM_UP_TIMEOUT_S = 300


class Template:
    slowness = 1

    def __init__(self, runtime: Runtime, settings: Settings, lasting: bool) -> None:
        """Returns at once; the first `make` waits for the warm-up."""
        self._numbers = itertools.count()
        self._ready = False
        self._waiting = threading.Lock()
        self._cgroups = cgroups.Tree.plan()
        setup = {
            # For one command, a chart library is not worth importing before it is asked for.
            "preload": [name for name in runtime.preload if lasting or not name.startswith("matplotlib")],
            "rehearse": lasting,
            "seccomp": seccomp.compile_filter(has_cgroups=self._cgroups is not None).hex(),
        }
        program = Program(
            argv=world.command(runtime, "jail.template"),
            mounts=world.mounts(runtime, settings),
            env=world.environment(runtime, runtime.limits(settings.limits).cpus),
            files=world.files(runtime),
            folders=(*account.WRITABLE, *account.SHARED, account.TERMINALS),
            links=account.LINKS | {"/dev/ptmx": "pts/ptmx"},
        )
        self._process = Confined(program, socket.SOCK_SEQPACKET, self._cgroups, limits=None)
        with contextlib.suppress(OSError):  # it has already failed, and `make` will say why
            self._process.socket.send(json.dumps(setup).encode())

    def is_alive(self) -> bool:
        return self._process.is_alive()

    def make(self, limits: Limits, is_for_pool: bool) -> JailEnclosure:
        number = next(self._numbers)
        order = {
            "is_for_pool": is_for_pool,
            "uid": self._process.identities.pick(number),
            "disk_bytes": limits.disk_bytes,
            "max_processes": limits.max_processes,
            "cores": [] if self._cgroups else _cores(number, limits.cpus),
        }

        def send_order(fds: list[int]) -> None:
            socket.send_fds(self._process.socket, [json.dumps(order).encode()], fds)

        try:
            self._wait_until_warm()
            cgroup = self._cgroups.add(number, limits) if self._cgroups else None
            enclosure = JailEnclosure(send_order, cgroup, self._process.mount_terminals)
            enclosure.set_memory_limit(limits.memory_bytes)  # most containers then have no limit to write
            return enclosure
        except (OSError, ValueError) as error:
            cause = ("" if self._ready else self._process.last_words()) or str(error)
            raise IsolationUnavailable(doctor.explain(cause, doctor.diagnose())) from error

    def share(self, folders: Sequence[SharedFolder], limits: Limits, take: Callable[[], Enclosure]) -> Enclosure:
        enclosure = cast(JailEnclosure, take())
        try:
            self._process.share(enclosure.wires.death, [(str(each.source), each.target) for each in folders])
        except BaseException:
            enclosure.close()
            raise
        return enclosure

    def close(self) -> None:
        self._process.close()

    def _wait_until_warm(self) -> None:
        with self._waiting:
            if self._ready:
                return
            if not wait_for(self._process.socket.fileno(), WARM_UP_TIMEOUT_S):
                raise TimeoutError(f"the runtime did not load within {WARM_UP_TIMEOUT_S} s")
            if self._process.socket.recv(16) != b"ready":
                raise ConnectionError("the template ended while it was loading")
            self._ready = True


def _cores(number: int, cpus: float) -> list[int]:
    cores = sorted(os.sched_getaffinity(0))
    count = min(math.ceil(cpus), len(cores))
    return [cores[(number * count + index) % len(cores)] for index in range(count)]
