"""cloche over HTTP, isolated and durable, beside a Jupyter kernel that is neither. The two take turns."""

import base64

from benchmarks.container import Tenant
from benchmarks.kernel import Kernel
from benchmarks.speed import cells
from benchmarks.speed.figures import elapsed_ms, ratio_of
from benchmarks.speed.machine import held_mib, serving, settle, together

_SIDES = ("cloche", "Jupyter")
_SETTLED_S = 1

_DRAW = """
import matplotlib.pyplot as plt
names, ratios, lows, highs, details = zip(*reversed(rows))
figure, axes = plt.subplots(figsize=(9, 4.2), layout="constrained")
spread = [[r - low for r, low in zip(ratios, lows)], [high - r for r, high in zip(ratios, highs)]]
axes.barh(names, ratios, xerr=spread, height=0.6, color="#2a7f62", ecolor="#12382b", capsize=3)
for place, (ratio, high, detail) in enumerate(zip(ratios, highs, details)):
    label = axes.annotate(f"{ratio:.{(ratio < 10) + (ratio < 2)}f}×", (max(high, 1), place), (6, 0),
                          textcoords="offset points", va="center", weight="bold")
    axes.annotate(detail, (1, 0.5), (6, 0), label, "offset points", va="center", color="#555555", size=8)
axes.axvline(1, color="#555555", linewidth=1, linestyle=":")
axes.set(xscale="log", xlim=(min(0.5, min(lows) * 0.8), max(highs) * 40))
axes.set_xticks([1, 10, 100], ["1×", "10×", "100×"])
axes.tick_params(which="both", length=0)
axes.spines[:].set_visible(False)
axes.set_title("Times better than a bare Jupyter kernel (median and middle half)", loc="left", size=11)
figure.set_dpi(150)
plt.show()
"""


class Side:
    def __init__(self, new, burst):
        self._new, self._burst, self._live = new, burst, []

    def start(self, code):
        self._live.append(interpreter := self._new())
        outputs = interpreter.run(code)
        assert outputs["stdout"] == cells.FRAME_PRINTS, outputs
        assert sum("image/png" in display for display in outputs["displays"]) == (code == cells.CHART), outputs
        return interpreter

    def start_ms(self, code, server):
        settle(server)
        cost = elapsed_ms(self.start, code)
        self.clear()
        return cost

    def burst(self, server):
        """Milliseconds and MiB for each interpreter."""
        settle(server, _SETTLED_S)
        before_mib = held_mib()
        cost = elapsed_ms(together, self.start, [cells.FRAME] * self._burst)
        settle(server, _SETTLED_S)
        grown_mib = held_mib() - before_mib
        self.clear()
        return cost / self._burst, grown_mib / self._burst

    def clear(self):
        while self._live:
            self._live.pop().delete()


def compare(scale):
    with serving() as server:
        sides = [Side(Tenant(server).container, scale(100, least=10)), Side(Kernel, scale(8, least=2))]
        try:
            for side in sides:  # fills the page cache, and builds matplotlib's list of fonts
                side.start_ms(cells.CHART, server)
            yield from _starts(server, sides, scale)
            yield from _warm(server, [side.start(cells.FRAME) for side in sides], scale)
        finally:
            sides[1].clear()


def _starts(server, sides, scale):
    for what, code, pairs, target in (("pandas result", cells.FRAME, 7, 60), ("chart", cells.CHART, 5, 12)):
        costs = [[side.start_ms(code, server) for side in sides] for _ in range(scale(pairs))]
        yield ratio_of(f"New container to first {what}", costs, _SIDES, "ms", at_least=target)
    rounds = [[side.burst(server) for side in sides] for _ in range(scale(2))]
    times, sizes = ([[cost[which] for cost in pair] for pair in rounds] for which in (0, 1))
    yield ratio_of("A burst of new containers", times, _SIDES, "ms each", at_least=10)
    yield ratio_of("Memory for each live container", sizes, _SIDES, "MiB", at_least=5)


def _warm(server, interpreters, scale):
    def paired(code, pairs):
        return [[elapsed_ms(each.run, code, pause_s=0.03) for each in interpreters] for _ in range(pairs)]

    settle(server)
    yield ratio_of("A warm cell", paired(cells.WARM, scale(61, least=9)), _SIDES, "ms", at_least=1)
    yield ratio_of("CPU-bound code", paired(cells.COMPUTE, scale(9)), _SIDES, "ms", at_least=0.9)


def chart(figures):
    """A PNG, drawn in a container, which has matplotlib."""
    rows = [(figure.name, figure.value, *figure.spread, figure.detail) for figure in figures]
    with serving() as server:
        (display,) = Tenant(server).container().run(f"rows = {rows!r}\n{_DRAW}")["displays"]
    return base64.b64decode(display["image/png"])
