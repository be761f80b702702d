"""Start time, a warm cell and memory on each isolation tier, and a chart with no server, all beside Jupyter."""

import tempfile

import cloche
from benchmarks.container import Tenant
from benchmarks.kernel import Kernel
from benchmarks.speed import cells
from benchmarks.speed.figures import Figure, elapsed_ms, median_of, ratio_of
from benchmarks.speed.jupyter import Side
from benchmarks.speed.machine import held_mib, serving, settle
from cloche.core.settings import Isolation

_ROUNDS = {Isolation.JAIL: 7, Isolation.GVISOR: 3, Isolation.MICROVM: 2}
# For the first result and a warm cell.
_TARGETS = {Isolation.GVISOR: (4, 0.3)}
_PAUSE_S = 1
_SIDES = ("cloche", "Jupyter")


def measure(tier, scale):
    """The pool holds one sandbox, so of two starts in a row the second finds it empty."""
    first_target, warm_target = _TARGETS.get(tier, (None, None))
    with serving(isolation=tier.value, pool_size=1) as server:
        ours, peer = Side(Tenant(server).container, burst=0), Side(Kernel, burst=0)
        try:
            peer.start_ms(cells.FRAME, server)  # fills the page cache, and waits for the pool
            before_mib, pairs, unpooled = held_mib(), [], []
            for _ in range(scale(_ROUNDS[tier])):
                pooled = elapsed_ms(ours.start, cells.FRAME)
                unpooled.append(elapsed_ms(ours.start, cells.FRAME))
                pairs.append([pooled, peer.start_ms(cells.FRAME, server)])
            size_mib = (held_mib() - before_mib) / (2 * len(pairs))
            yield ratio_of(f"{tier}: first pandas result, from the pool", pairs, _SIDES, "ms", at_least=first_target)
            yield median_of(f"{tier}: the same, with the pool empty", unpooled, " ms")
            yield Figure(f"{tier}: memory for each live container", size_mib, " MiB")
            both = [side.start(cells.FRAME) for side in (ours, peer)]
            settle(server, for_s=_PAUSE_S)
            pairs = [[elapsed_ms(each.run, cells.WARM, pause_s=0.03) for each in both] for _ in range(scale(61, 9))]
            yield ratio_of(f"{tier}: a warm cell", pairs, _SIDES, "ms", at_least=warm_target)
        finally:
            peer.clear()


def embedded(scale):
    """The second container starts the pool, so later ones are timed apart."""
    with tempfile.TemporaryDirectory() as home, cloche.open(home=home) as interpreter:

        def chart():
            execution = interpreter.container().run(cells.CHART)
            assert (execution.stdout, len(execution.pictures())) == (cells.FRAME_PRINTS, 1), execution

        peer, pairs = Side(Kernel, burst=0), []
        for _ in range(2 + scale(5)):
            try:
                pairs.append(
                    [elapsed_ms(chart, pause_s=_PAUSE_S), elapsed_ms(peer.start, cells.CHART, pause_s=_PAUSE_S)]
                )
            finally:
                peer.clear()
    yield ratio_of("cloche.open(): the second container's first chart", pairs[1:2], _SIDES, "ms")
    yield ratio_of("cloche.open(): a later container's first chart", pairs[2:], _SIDES, "ms", at_least=8)
