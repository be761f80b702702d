"""Timing, and figures beside their targets, printed as rows of a Markdown table."""

import math
import statistics
import time
from dataclasses import dataclass

_ROW = "| {:58} | {:26} | {:15} | {}"
HEADING = _ROW.format("Measure", "Figure", "Target", "Detail |\n") + "|---|---|---|---|"


@dataclass(frozen=True)
class Scale:
    factor: float

    def __call__(self, full, least=1):
        return max(least, round(full * self.factor))


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str = ""
    spread: tuple[float, float] | None = None
    at_least: float | None = None
    at_most: float | None = None
    detail: str = ""

    @property
    def is_short(self):
        too_low = self.at_least is not None and self.value < self.at_least
        return too_low or (self.at_most is not None and self.value > self.at_most)

    def row(self):
        spread = " ({} to {})".format(*map(shown, self.spread)) if self.spread else ""
        bounds = (("≥", self.at_least), ("≤", self.at_most))
        target = ", ".join(f"{sign} {bound:g}{self.unit}" for sign, bound in bounds if bound is not None)
        figure = f"{shown(self.value)}{self.unit}{spread}"
        return _ROW.format(self.name, figure, target + " SHORT" * self.is_short, f"{self.detail} |")


def median_of(name, samples, unit, **more):
    """Its spread is the middle half of the samples."""
    low, middle, high = statistics.quantiles(samples, method="inclusive") if len(samples) > 1 else [samples[0]] * 3
    return Figure(name, middle, unit, (low, high), **more)


def ratio_of(name, pairs, sides, unit, **target):
    """The median of the second cost over the first. Each pair was taken together, so noise falls on both."""
    medians = map(statistics.median, zip(*pairs, strict=True))
    detail = ", ".join(f"{side} {shown(median)} {unit}" for side, median in zip(sides, medians, strict=True))
    return median_of(name, [second / first for first, second in pairs], "×", detail=detail, **target)


def shown(value):
    return f"{value:,.0f}" if isinstance(value, int) or abs(value) >= 100 else f"{round(value, 3):.3g}"


def p99(samples):
    return sorted(samples)[math.ceil(0.99 * len(samples)) - 1]


def elapsed_ms(action, *arguments, pause_s=0):
    if pause_s:
        time.sleep(pause_s)
    started = time.perf_counter()
    action(*arguments)
    return (time.perf_counter() - started) * 1000
