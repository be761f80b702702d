"""Divides each tenant's request rate among the nodes, by what each of them last reported."""

import time
from collections import Counter

from cloche.store.processes.leases import Leases


class RateShares:
    def __init__(self, leases: Leases) -> None:
        self._leases = leases
        self._admitted: Counter[str] = Counter()
        self._since = time.monotonic()

    def allowed_per_s(self, tenant: str, limit_per_s: float) -> float:
        """What the other nodes leave, and never less than an equal share with those that the tenant is using."""
        members = self._leases.others.values()
        elsewhere = [rate for member in members if (rate := member.report.requests_per_s.get(tenant))]
        return max(limit_per_s - sum(elsewhere), limit_per_s / (len(elsewhere) + 1))

    def count(self, tenant: str) -> None:
        self._admitted[tenant] += 1

    def reading(self) -> dict[str, float]:
        """Each tenant's rate here since the last reading."""
        admitted, self._admitted = self._admitted, Counter()
        since, self._since = self._since, time.monotonic()
        return {tenant: count / max(self._since - since, 0.1) for tenant, count in list(admitted.items())}
