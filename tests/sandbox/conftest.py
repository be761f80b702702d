from dataclasses import replace

import pytest

from cloche.core.executions import Cell, Status


class Notebook:
    """A sandbox with shorter words."""

    def __init__(self, sandbox):
        self.sandbox = sandbox

    def run(self, code, **fields):
        return self.sandbox.run(Cell(code, **fields))

    def ok(self, code, **fields):
        outcome = self.run(code, **fields)
        assert outcome.status is Status.OK, outcome
        return outcome

    def value(self, code):
        return self.ok(code).result

    def images(self, code):
        return [display["image/png"] for display in self.ok(code).displays if "image/png" in display]


@pytest.fixture
def start(tier, runtime, tier_settings):
    started = []

    def start(**limits):
        started.append(tier.start(runtime, replace(tier_settings.limits, **limits)))
        return Notebook(started[-1])

    yield start
    for sandbox in started:
        sandbox.close()


@pytest.fixture
def notebook(start):
    return start()
