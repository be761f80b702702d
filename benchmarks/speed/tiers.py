"""Start time, a warm cell and memory on one isolation tier."""

from benchmarks.container import Tenant
from benchmarks.speed import cells
from benchmarks.speed.figures import Figure, elapsed_ms, median_of
from benchmarks.speed.machine import held_mib, serving, settle
from cloche.core.settings import Isolation

_PAIRS = {Isolation.JAIL: 15, Isolation.GVISOR: 3, Isolation.MICROVM: 2}


def measure(tier, scale):
    """The pool holds one sandbox, so of two starts in a row the second finds it empty."""
    with serving(isolation=tier.value, pool_size=1) as server:
        tenant = Tenant(server)
        warm = tenant.container(cells.FRAME)
        settle(server, for_s=1)
        before_mib, pairs = held_mib(), []
        for _ in range(scale(_PAIRS[tier])):
            pairs.append([elapsed_ms(tenant.container, cells.FRAME) for _ in range(2)])
            settle(server, for_s=0.5)
        size_mib = (held_mib() - before_mib) / (2 * len(pairs))
        pooled, unpooled = zip(*pairs, strict=True)
        yield median_of(f"{tier}: first pandas result, from the pool", pooled, " ms")
        yield median_of(f"{tier}: the same, with the pool empty", unpooled, " ms")
        latencies = [elapsed_ms(warm.run, cells.WARM, pause_s=0.03) for _ in range(scale(61, least=9))]
        yield median_of(f"{tier}: a warm cell", latencies, " ms")
        yield Figure(f"{tier}: memory for each live container", size_mib, " MiB")
