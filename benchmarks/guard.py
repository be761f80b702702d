"""How often the guard is right on the labelled corpora, and what it costs beside a warm cell.

python -m benchmarks.guard
"""

import os
import random
import statistics
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import cloche
from cloche.core.parts import parts_of
from cloche.core.policy import GuardLevel
from cloche.core.settings import load_settings
from cloche.guard.judgement import judge
from cloche.runtimes.catalog import Catalog
from cloche.sandbox.tiers import open_tier
from tests.guard.claims.corpus import is_flagged, labelled_turns

REPEATS = 5


def seconds(work, *arguments, clock=time.perf_counter):
    started = clock()
    work(*arguments)
    return clock() - started


def accuracy(name, turns):
    wrong = [(turn, is_true) for turn, is_true in turns if is_flagged(turn) == is_true]
    true, alarms = (sum(is_true for _, is_true in group) for group in (turns, wrong))
    false, missed = len(turns) - true, len(wrong) - alarms
    print(f"{name}: caught {false - missed} of {false} false answers; flagged {alarms} of {true} true ones")
    for turn, is_true in wrong:
        print("  false alarm:" if is_true else "  missed:", repr(turn.answer))


def cost(turns, home):
    with cloche.open(home=home) as interpreter:
        container = interpreter.container("benchmark")
        container.run("n = 0")
        pairs = [(seconds(judge, turn, GuardLevel.STANDARD), seconds(container.run, "n += 1; n")) for turn in turns]
    guard_ms, cell_ms = (1000 * statistics.median(side) for side in zip(*pairs, strict=True))
    print(f"an answer {guard_ms:.1f} ms, a warm cell {cell_ms:.1f} ms: {guard_ms / cell_ms:.2f} cells; the target is 5")


def growth(turn):
    generator = random.Random(0)

    def with_rows(count):
        rows = "".join(f"item {generator.randrange(10**6)} {generator.random() * 1e4:.2f}\n" for _ in range(count))
        last = replace(turn.executions[-1], parts=parts_of(stdout=turn.executions[-1].stdout + rows))
        return replace(turn, executions=[*turn.executions[:-1], last], max_chars=10**7)

    sides = [with_rows(count) for count in (100, 1_000, 10_000)]
    rounds = [
        [seconds(judge, side, GuardLevel.STANDARD, clock=time.thread_time) for side in sides] for _ in range(REPEATS)
    ]
    small, medium, large = (1000 * statistics.median(side) for side in zip(*rounds, strict=True))
    print(f"100, 1,000 and 10,000 rows of output: {small:.1f}, {medium:.0f} and {large:.0f} ms of processor time")
    print(f"ten times the output costs {medium / small:.1f}, then {large / medium:.1f} times as much")


def main():
    with tempfile.TemporaryDirectory() as home:
        settings = load_settings(home=Path(home), pool_size=1)
        runtime, tier = Catalog(settings).get(), open_tier(settings, lasting=True)
        try:
            corpora = {
                name: list(labelled_turns(name, lambda: tier.start(runtime, settings.limits)))
                for name in ("tuning", "terse", "talkative", "held_back")
            }
        finally:
            tier.close()
        for name, turns in corpora.items():
            accuracy(name, turns)
        turns = [turn for labelled in corpora.values() for turn, _ in labelled]
        cost(turns, Path(home))
    growth(turns[0])
    print(f"load {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")


if __name__ == "__main__":
    main()
