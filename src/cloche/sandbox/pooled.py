"""A `Tier` made from any source of enclosures: one source and one pool for each runtime in use."""

import resource
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

from cloche.core.containers import STANDARD_RUNTIME, Limits
from cloche.core.errors import IsolationUnavailable
from cloche.core.settings import Settings
from cloche.runtimes.runtime import Runtime
from cloche.sandbox.driver import Driver
from cloche.sandbox.enclosure import Enclosure
from cloche.sandbox.interface import Finding, Sandbox
from cloche.sandbox.pool import Pool

RETIRE_AFTER_S = 600
"""How long a custom runtime stays warm after its last sandbox has closed."""


class Source(Protocol):
    """Makes the enclosures of one runtime."""

    @property
    def slowness(self) -> float:
        """How much to stretch the driver's waits."""

    def is_alive(self) -> bool: ...

    def make(self, limits: Limits, is_for_pool: bool) -> Enclosure:
        """Nobody waits for one that is for the pool, so a source may take time to warm it."""

    def close(self) -> None:
        """Also ends every enclosure that it made, and any `make` under way."""


@dataclass
class _Warm:
    runtime: Runtime
    source: Source
    pool: Pool
    sandboxes: int = 0
    retirement: threading.Timer | None = None

    def stay(self) -> None:
        if self.retirement:
            self.retirement.cancel()

    def close(self) -> None:
        self.stay()
        self.source.close()
        self.pool.close()


class PooledTier:
    def __init__(
        self,
        settings: Settings,
        open_source: Callable[[Runtime], Source],
        diagnose: Callable[[], list[Finding]],
        pool_size: int,
    ) -> None:
        self.diagnose = diagnose
        self._settings = settings
        self._open_source = open_source
        self._pool_size = pool_size
        self._lock = threading.RLock()
        self._warm: dict[str, _Warm] = {}
        self._closed = False
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]  # each sandbox holds up to eight descriptors
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))

    def prepare(self, runtime: Runtime) -> None:
        self._release(self._hold(runtime))

    def start(self, runtime: Runtime, limits: Limits) -> Sandbox:
        warm = self._hold(runtime)
        try:
            fits = self._fits_pool(runtime, limits)
            enclosure = warm.pool.take() if fits else warm.source.make(limits, False)
        except BaseException:
            self._release(warm)
            raise
        return Driver(enclosure, limits, warm.source.slowness, on_close=lambda: self._release(warm))

    def close(self) -> None:
        with self._lock:
            self._closed = True
            while self._warm:
                self._warm.popitem()[1].close()

    def _fits_pool(self, runtime: Runtime, limits: Limits) -> bool:
        """A lower memory limit, and any limit on time or output, can be applied to a pooled enclosure."""
        usual = runtime.limits(self._settings.limits)
        fixed = replace(limits, memory_bytes=usual.memory_bytes, timeout_s=usual.timeout_s)
        return limits.memory_bytes <= usual.memory_bytes and fixed == replace(
            usual, max_output_bytes=limits.max_output_bytes
        )

    def _hold(self, runtime: Runtime) -> _Warm:
        with self._lock:
            if self._closed:
                raise IsolationUnavailable("cloche is stopping, and starts no more sandboxes.")
            if (warm := self._warm.get(runtime.id)) and not warm.source.is_alive():
                self._warm.pop(runtime.id).close()
            if runtime.id not in self._warm:
                source, limits = self._open_source(runtime), runtime.limits(self._settings.limits)
                pool = Pool(partial(source.make, limits), self._pool_size)
                self._warm[runtime.id] = _Warm(runtime, source, pool)
            warm = self._warm[runtime.id]
            warm.sandboxes += 1
            warm.stay()
            return warm

    def _release(self, warm: _Warm) -> None:
        with self._lock:
            warm.sandboxes -= 1
            if not warm.sandboxes and not self._closed and warm.runtime.name != STANDARD_RUNTIME:
                warm.retirement = threading.Timer(RETIRE_AFTER_S, self._retire, [warm])
                warm.retirement.daemon = True
                warm.retirement.start()

    def _retire(self, warm: _Warm) -> None:
        with self._lock:
            if warm.sandboxes or self._warm.get(warm.runtime.id) is not warm:
                return
            del self._warm[warm.runtime.id]
        warm.close()
