"""What cloche says about itself, the same on the command line and over HTTP: its runtimes, and what was used."""

import platform
from contextlib import closing
from dataclasses import dataclass
from typing import Literal

from cloche.core.containers import Limits
from cloche.core.executions import Cell
from cloche.core.policy import Policy
from cloche.core.retention import DEFAULT_DAYS
from cloche.core.settings import Isolation, Settings
from cloche.runtimes.runtime import Package, Runtime
from cloche.sandbox.interface import Tier
from cloche.store.records.usage import UsageDay


@dataclass(frozen=True, kw_only=True)
class Retention:
    """`days` is since the last use. `named_days` is for named containers and the console; null is until deleted."""

    days: float
    named_days: float | None
    idle_timeout_s: float
    session_lifetime_s: float


@dataclass(frozen=True, kw_only=True)
class RuntimeDocument:
    """`python` is its version, and `kernel` the one that code talks to. `limits` hold for each container."""

    id: str
    object: Literal["runtime"] = "runtime"
    name: str
    version: int
    python: str
    kernel: str
    architecture: str
    isolation: Isolation
    network: Literal["none"] = "none"
    limits: Limits
    policy: Policy
    retention: Retention
    packages: tuple[Package, ...]


class Disclosure:
    def __init__(self, settings: Settings, tier: Tier) -> None:
        self._settings, self._tier = settings, tier
        self._guest_kernel: str | None = None

    def runtime(self, runtime: Runtime, tenant: str) -> RuntimeDocument:
        settings = self._settings
        return RuntimeDocument(
            id=runtime.id,
            name=runtime.name,
            version=runtime.version,
            python=runtime.python_version,
            kernel=self._kernel(runtime),
            architecture=platform.machine(),
            isolation=settings.isolation,
            limits=runtime.limits(settings.limits),
            policy=settings.policy_of(tenant),
            retention=Retention(
                days=settings.retention_days or DEFAULT_DAYS,
                named_days=settings.retention_days,
                idle_timeout_s=settings.idle_timeout_s,
                session_lifetime_s=settings.session_lifetime_s,
            ),
            packages=runtime.packages,
        )

    def _kernel(self, runtime: Runtime) -> str:
        """The jail shares the host's. The other tiers bring their own, so a sandbox is asked, once."""
        if self._settings.isolation is Isolation.JAIL:
            return f"Linux {platform.release()}"
        if self._guest_kernel is None:
            with closing(self._tier.start(runtime, runtime.limits(self._settings.limits))) as sandbox:
                self._guest_kernel = sandbox.run(Cell("import os; print(os.uname().release)")).stdout.strip()[:100]
        return f"Linux {self._guest_kernel}"


def usage_day(day: UsageDay) -> dict[str, str | float]:
    return {"day": day.day, "tenant": day.tenant, **day.counters}
