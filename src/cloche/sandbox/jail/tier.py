"""The jail as a `Tier`: one template, and one pool of its forks, for each runtime in use."""

import resource
import threading
from dataclasses import replace

from cloche.core.containers import Limits
from cloche.core.errors import IsolationUnavailable
from cloche.core.settings import Settings
from cloche.runtimes.runtime import Runtime
from cloche.sandbox.driver import Driver
from cloche.sandbox.interface import Finding, Sandbox
from cloche.sandbox.jail import doctor
from cloche.sandbox.jail.template import Template
from cloche.sandbox.pool import Pool


class Jail:
    def __init__(self, settings: Settings, lasting: bool) -> None:
        self._settings = settings
        self._lasting = lasting
        self._lock = threading.Lock()
        self._warm: dict[str, tuple[Template, Pool]] = {}
        self._closed = False
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]  # each sandbox holds eight descriptors
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))

    def prepare(self, runtime: Runtime) -> None:
        self._warmed(runtime)

    def start(self, runtime: Runtime, limits: Limits) -> Sandbox:
        template, pool = self._warmed(runtime)
        usual = runtime.limits(self._settings.limits)
        # The other limits are set after the fork.
        pooled = usual == replace(usual, **{name: getattr(limits, name) for name in Template.FIXED_AT_FORK})
        return Driver(pool.take() if pooled else template.fork(limits), limits)

    def diagnose(self) -> list[Finding]:
        return doctor.diagnose()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            while self._warm:
                _retire(*self._warm.popitem()[1])

    def _warmed(self, runtime: Runtime) -> tuple[Template, Pool]:
        with self._lock:
            if self._closed:
                raise IsolationUnavailable("cloche is stopping, and starts no more sandboxes.")
            if (warm := self._warm.get(runtime.id)) and not warm[0].is_alive():
                _retire(*self._warm.pop(runtime.id))
            if runtime.id not in self._warm:
                template = Template(runtime, self._settings, rehearse=self._lasting)
                limits = runtime.limits(self._settings.limits)
                size = self._settings.pool_size if self._lasting else 0
                self._warm[runtime.id] = template, Pool(lambda: template.fork(limits), size)
            return self._warm[runtime.id]


def _retire(template: Template, pool: Pool) -> None:
    template.close()
    pool.close()
