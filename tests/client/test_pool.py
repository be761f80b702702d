"""`cloche.open()` keeps a pool only for a program that works in more than one container."""

import os

import cloche
from tests.support.machine import descendants, living_processes
from tests.support.server import eventually

HAS_CHARTS = "'matplotlib.pyplot' in __import__('sys').modules"


def keepers():
    """One for each template."""
    return {pid for pid, parent in living_processes().items() if parent == os.getpid()}


def test_pool_begins_with_the_second_container_and_ends_with_the_interpreter(tmp_path):
    others = keepers()
    with cloche.open(home=tmp_path, pool_size=1) as interpreter:
        first = interpreter.container()
        first.run("kept = 1")
        first.hibernate()
        assert first.run(f"kept, {HAS_CHARTS}").result == "(1, False)"
        assert len(keepers() - others) == 1

        def is_pooled():
            container = interpreter.container()
            result = container.run(f"{HAS_CHARTS}, 'kept' in dir()").result
            container.delete()
            return result == "(True, False)"

        assert not is_pooled()  # it does not wait for the pool
        eventually(is_pooled)
        assert first.run(f"kept, {HAS_CHARTS}").result == "(1, False)"
        first.hibernate()  # nothing needs the first template any more
        assert first.run(f"kept, {HAS_CHARTS}").result == "(1, True)"
        (keeper,) = keepers() - others
        started = {keeper, *descendants(keeper)}
    assert not started & living_processes().keys()


def test_closing_while_the_pool_warms_leaves_no_process(tmp_path):
    others = keepers()
    with cloche.open(home=tmp_path) as interpreter:
        for _ in range(2):
            interpreter.container().run("1")
        assert len(keepers() - others) == 2
    assert not keepers() - others
