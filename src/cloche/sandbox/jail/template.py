"""The host's handle on one template: starts it under a keeper, and orders sandboxes from it."""

import contextlib
import itertools
import json
import math
import os
import socket
import subprocess
import sys
import threading

from cloche.core.containers import Limits
from cloche.core.errors import IsolationUnavailable
from cloche.core.settings import Settings
from cloche.runtimes.runtime import Runtime
from cloche.sandbox import world
from cloche.sandbox.jail import cgroups, doctor, identity, seccomp
from cloche.sandbox.jail.enclosure import JailEnclosure
from cloche.sandbox.link import wait_for

WARM_UP_TIMEOUT_S = 300
_MAIN = "from cloche.guest.jail.template import main; main()"
_MAX_LOG_BYTES = 1500


class Template:
    FIXED_AT_FORK = ("disk_bytes", "cpus", "max_processes")

    def __init__(self, runtime: Runtime, settings: Settings, rehearse: bool) -> None:
        """Returns at once; the first `fork` waits for the warm-up."""
        self._identities = identity.available()
        self._numbers = itertools.count()
        self._ready = False
        self._waiting = threading.Lock()
        self._cgroups = cgroups.Tree.plan()
        # For one command, a chart library is not worth importing before it is asked for.
        preload = [name for name in runtime.preload if rehearse or not name.startswith("matplotlib")]
        program = seccomp.compile_filter(has_cgroups=self._cgroups is not None)
        plan = {
            "mounts": [(str(mount.source), mount.target) for mount in world.mounts(runtime, settings)],
            "files": world.ETC,
            "hostname": world.HOSTNAME,
            "argv": [runtime.python, "-c", _MAIN],
            "env": world.environment(runtime, runtime.limits(settings.limits).cpus),
            "identities": vars(self._identities),
            "cgroups": self._cgroups.folders if self._cgroups else [],
        }
        self._log = os.fdopen(os.memfd_create("template-log"), "rb")
        self._requests, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        with theirs:
            self._keeper = subprocess.Popen(
                [sys.executable, "-P", "-m", "cloche.sandbox.jail.keeper", json.dumps(plan)],
                stdin=theirs.fileno(),
                stdout=self._log,
                stderr=self._log,
                start_new_session=True,
            )
        self._requests.send(json.dumps({"preload": preload, "rehearse": rehearse, "seccomp": program.hex()}).encode())

    def is_alive(self) -> bool:
        return self._keeper.poll() is None

    def fork(self, limits: Limits) -> JailEnclosure:
        number = next(self._numbers)
        order = {
            "uid": self._identities.pick(number),
            "disk_bytes": limits.disk_bytes,
            "max_processes": limits.max_processes,
            "cores": [] if self._cgroups else _cores(number, limits.cpus),
        }

        def send_order(fds: list[int]) -> None:
            socket.send_fds(self._requests, [json.dumps(order).encode()], fds)

        try:
            self._wait_until_warm()
            return JailEnclosure(send_order, self._cgroups.add(number, limits) if self._cgroups else None)
        except (OSError, ValueError) as error:
            raise IsolationUnavailable(doctor.explain(self._last_words() or str(error))) from error

    def close(self) -> None:
        """The keeper sees the socket close, as it would if this process were killed, and removes everything."""
        with contextlib.suppress(OSError):
            self._requests.shutdown(socket.SHUT_RDWR)
        self._keeper.wait()
        if self._cgroups:
            cgroups.remove(self._cgroups.folders)  # in case the keeper was killed
        self._requests.close()
        self._log.close()

    def _wait_until_warm(self) -> None:
        with self._waiting:
            if self._ready:
                return
            if not wait_for(self._requests.fileno(), WARM_UP_TIMEOUT_S):
                raise TimeoutError(f"the runtime did not load within {WARM_UP_TIMEOUT_S} s")
            if self._requests.recv(16) != b"ready":
                raise ConnectionError("the template ended while it was loading")
            self._ready = True

    def _last_words(self) -> str:
        if self._ready or self._log.closed:
            return ""
        size = os.fstat(self._log.fileno()).st_size
        return os.pread(self._log.fileno(), size, max(0, size - _MAX_LOG_BYTES)).decode(errors="replace").strip()


def _cores(number: int, cpus: float) -> list[int]:
    cores = sorted(os.sched_getaffinity(0))
    count = min(math.ceil(cpus), len(cores))
    return [cores[(number * count + index) % len(cores)] for index in range(count)]
