"""Makes the sandboxes of one isolation tier, with one source and one pool for each runtime in use. Thread-safe."""

import logging
import resource
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

from cloche.core.containers import STANDARD_RUNTIME, Limits
from cloche.core.errors import ClocheError, IsolationUnavailable
from cloche.core.grants import SharedFolder
from cloche.core.settings import Settings
from cloche.runtimes.building import Built, Edition
from cloche.runtimes.runtime import Runtime
from cloche.sandbox import world
from cloche.sandbox.driver import Sandbox
from cloche.sandbox.enclosure import Enclosure
from cloche.sandbox.interface import Finding
from cloche.sandbox.pool import Pool

_log = logging.getLogger(__name__)

_FAILED_TRIAL_REST_S = 5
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

    def share(self, folders: Sequence[SharedFolder], limits: Limits, take: Callable[[], Enclosure]) -> Enclosure:
        """One that has these folders: from `take`, if they can be added to one that is made. Raises `OSError`."""

    def close(self) -> None:
        """Also ends every enclosure that it made, and any `make` under way."""


@dataclass(eq=False)
class _Warm:
    runtime: Runtime
    source: Source
    pool: Pool
    editions: dict[Built, Edition | None]
    """The folders of the cache that its sandboxes use, as they were when it began."""
    is_lasting: bool
    """Whether it is warmed fully and keeps a pool."""
    successor: "_Warm | None" = None
    """A lasting one, which takes its place once that has a sandbox ready."""
    sandboxes: int = 0
    retirement: threading.Timer | None = None
    was_damaged: bool = False

    def is_outdated(self, thorough: bool = False) -> bool:
        """Once so, always so: its processes keep what they read from a damaged cache."""
        if any(built.edition(thorough=thorough) != edition or not edition for built, edition in self.editions.items()):
            self.was_damaged = True
        return self.was_damaged

    def stay(self) -> None:
        if self.retirement:
            self.retirement.cancel()

    def close(self) -> None:
        self.stay()
        self.source.close()
        self.pool.close()
        if self.successor:
            self.successor.close()


def _with_folders(
    source: Source, folders: Sequence[SharedFolder], limits: Limits, take: Callable[[], Enclosure]
) -> Enclosure:
    try:
        return source.share(folders, limits, take)
    except OSError as error:
        targets = ", ".join(folder.target for folder in folders[:10])
        raise IsolationUnavailable(f"{targets} could not be mounted ({error}). Run `cloche doctor`.") from error


class Tier:
    """`open_source` is told whether the source will last. Only one that does has a pool.

    `also_cached` gives what a tier keeps in the cache for a runtime, besides the runtime itself and the guest.
    """

    def __init__(
        self,
        settings: Settings,
        open_source: Callable[[Runtime, bool], Source],
        diagnose: Callable[[], list[Finding]],
        pool_size: int,
        lasting: bool,
        also_cached: Callable[[Runtime], list[Built]] = lambda _: [],
    ) -> None:
        self.diagnose = diagnose
        self._settings = settings
        self._open_source = open_source
        self._pool_size = pool_size
        self._lasting = lasting
        self._also_cached = also_cached
        self._lock = threading.RLock()
        self._warm: dict[str, _Warm] = {}
        self._outdated: set[_Warm] = set()  # each stays until its last sandbox closes
        self._trial: threading.Thread | None = None
        self._ailing: set[str] = set()
        self._next_trial_at = 0.0
        self._closed = False
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]  # each sandbox holds about ten descriptors
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))

    def become_lasting(self) -> None:
        """From its next `start`, each runtime warms fully and fills a pool in the background, if pools are wanted."""
        self._lasting |= self._pool_size > 0

    def prepare(self, runtime: Runtime) -> None:
        """Build again whatever of the runtime is damaged, and start warming what `start` needs."""
        self._release(self._hold(runtime))

    def start(self, runtime: Runtime, limits: Limits, folders: Sequence[SharedFolder] = ()) -> Sandbox:
        """A fresh sandbox, or `IsolationUnavailable`."""
        warm = self._hold(runtime)
        try:
            if self._lasting and not warm.is_lasting:
                warm = self._towards_lasting(warm)
            fits = self._fits_pool(runtime, limits)
            take = warm.pool.take if fits else partial(warm.source.make, limits, False)
            enclosure = _with_folders(warm.source, folders, limits, take) if folders else take()
        except BaseException:
            self._release(warm)
            raise
        return Sandbox(enclosure, limits, warm.source.slowness, warm.is_outdated, on_close=lambda: self._release(warm))

    def check(self, runtime: Runtime) -> None:
        """Raise `Unavailable` while a runtime that was warm can start no sandbox, and have it mended meanwhile."""
        warm = self._warm.get(runtime.id)
        if warm and (warm.is_outdated() or not warm.source.is_alive() or warm.pool.is_failing):
            self._ailing.add(runtime.id)
        if runtime.id in self._ailing:
            with self._lock:
                # No request comes to a server that is not healthy, so none would start the rebuild.
                if not (self._trial and self._trial.is_alive()) and time.monotonic() >= self._next_trial_at:
                    self._trial = threading.Thread(target=self._try, args=[runtime], name="cloche-trial", daemon=True)
                    self._trial.start()
            raise IsolationUnavailable(f"The {runtime.name} runtime is damaged or does not start. It is being mended.")

    def _try(self, runtime: Runtime) -> None:
        try:
            self.start(runtime, runtime.limits(self._settings.limits)).close()
            self._ailing.discard(runtime.id)
        except (ClocheError, OSError) as error:
            _log.warning("No sandbox can be started: %s", error)
            self._next_trial_at = time.monotonic() + _FAILED_TRIAL_REST_S

    def close(self) -> None:
        with self._lock:
            self._closed = True
            while self._warm:
                self._warm.popitem()[1].close()
            while self._outdated:
                self._outdated.pop().close()

    def _fits_pool(self, runtime: Runtime, limits: Limits) -> bool:
        """A lower memory limit, and any limit on time or output, can be applied to a pooled enclosure."""
        usual = runtime.limits(self._settings.limits)
        fixed = replace(limits, memory_bytes=usual.memory_bytes, timeout_s=usual.timeout_s)
        return limits.memory_bytes <= usual.memory_bytes and fixed == replace(
            usual, max_output_bytes=limits.max_output_bytes
        )

    def _hold(self, runtime: Runtime) -> _Warm:
        while True:
            self._check_open()
            warm = self._warm.get(runtime.id)
            if warm and warm.source.is_alive() and not warm.is_outdated():
                with self._lock:
                    if self._warm.get(runtime.id) is warm:
                        return self._held(warm)
            else:
                editions = self._whole_cache(runtime)  # outside the lock, since a build takes minutes
                with self._lock:
                    self._check_open()
                    if self._warm.get(runtime.id) is not warm:
                        continue
                    fresh = self._warm[runtime.id] = self._held(self._open(runtime, editions, self._lasting))
                    if warm:
                        self._outdated.add(self._held(warm))
                if warm:
                    warm.pool.close()
                    self._release(warm)
                return fresh

    def _open(self, runtime: Runtime, editions: dict[Built, Edition | None], lasting: bool) -> _Warm:
        source, limits = self._open_source(runtime, lasting), runtime.limits(self._settings.limits)
        pool = Pool(partial(source.make, limits), self._pool_size if lasting else 0)
        return _Warm(runtime, source, pool, editions, lasting)

    def _towards_lasting(self, brief: _Warm) -> _Warm:
        """The one to start from, held in place of `brief`. No sandbox waits for the successor to warm."""
        with self._lock:
            if self._warm.get(brief.runtime.id) is not brief:
                return brief
            brief.successor = brief.successor or self._open(brief.runtime, brief.editions, lasting=True)
            if not brief.successor.pool.has_one_ready:
                return brief
            lasting, brief.successor = brief.successor, None
            self._warm[brief.runtime.id] = self._held(lasting)
            self._outdated.add(brief)
        self._release(brief)
        return lasting

    def _check_open(self) -> None:
        if self._closed:
            raise IsolationUnavailable("cloche is stopping, and starts no more sandboxes.")

    def _whole_cache(self, runtime: Runtime) -> dict[Built, Edition | None]:
        cached = [*runtime.cached, world.guest_copy(self._settings.cache), *self._also_cached(runtime)]
        for built in cached:
            built.make_whole()
        return {built: built.edition() for built in cached}

    def _held(self, warm: _Warm) -> _Warm:
        warm.sandboxes += 1
        warm.stay()
        return warm

    def _release(self, warm: _Warm) -> None:
        with self._lock:
            warm.sandboxes -= 1
            if warm.sandboxes or self._closed:
                return
            if warm in self._outdated:
                self._outdated.remove(warm)
                warm.close()
            elif warm.runtime.name != STANDARD_RUNTIME:
                warm.retirement = threading.Timer(RETIRE_AFTER_S, self._retire, [warm])
                warm.retirement.daemon = True
                warm.retirement.start()

    def _retire(self, warm: _Warm) -> None:
        with self._lock:
            if warm.sandboxes or self._warm.get(warm.runtime.id) is not warm:
                return
            del self._warm[warm.runtime.id]
        warm.close()
