"""Each tenant's request rate: a token bucket, with the clock passed in."""

import math

from cloche.core.errors import Overloaded

BURST_S = 2
"""A tenant that was quiet may send this many seconds' worth at once."""


class Rates:
    """Used from the event loop only, so it needs no lock."""

    def __init__(self) -> None:
        self._buckets: dict[str, tuple[float, float]] = {}

    def charge(self, tenant: str, limit_per_s: float, now_s: float, share_per_s: float | None = None) -> None:
        """In a cluster, `share_per_s` is this node's part of the limit."""
        per_s = share_per_s or limit_per_s
        capacity = max(1.0, per_s * BURST_S)
        tokens, then_s = self._buckets.get(tenant, (capacity, now_s))
        tokens = min(capacity, tokens + (now_s - then_s) * per_s)
        if tokens < 1:
            refusal = Overloaded(
                f"This tenant may send {limit_per_s:g} requests a second (CLOCHE_MAX_REQUESTS_PER_S). "
                "Try again shortly.",
                code="rate_limit_exceeded",
            )
            refusal.retry_after_s = math.ceil((1 - tokens) / per_s)
            raise refusal
        self._buckets[tenant] = (tokens - 1, now_s)
