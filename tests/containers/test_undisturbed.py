"""A container that is disturbed in every way, beside one that never is. Each variable agrees or was named as lost."""

import ast
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from cloche.core.containers import State
from cloche.core.executions import Status
from tests.containers.node import SEGFAULT, Node, lost
from tests.support.server import eventually

NAMES = "abcde"
name = st.sampled_from(NAMES)
path = st.sampled_from(["x.txt", "y.txt", "in/z.txt"])
CELLS = [
    "{0} = [{n}]",
    "{0} = {n}",
    "{0} = {1}",
    "{0} = {{'inner': {1}}}",
    "{0}.append({n})",
    "{0}['inner'].append({n})",
    "{0} += {n}",
    "del {0}",
    "{0} = np.arange({n} + 3)",
    "{0} = {1}[1:]",
    "{0} = pd.DataFrame({{'v': [{n}, 2]}})",
    "{0} = (n for n in range({n}))",
    "def {0}(): {1}.append({n})",
    "def {0}():\n    global {1}\n    {1} = {n}",
    "{0}()",
    "os.makedirs('in', exist_ok=True); print({n}, file=open('{path}', 'a'), flush=True)",
    "os.remove('{path}')",
    "os.rename('{path}', 'y.txt')",
]
IMPORTS = "import os, numpy as np, pandas as pd"
# These bind no name, so looking changes nothing.
SHOW = "__import__('re').sub(r' at 0x\\w+', '', repr({}))"
FILES = "sorted((str(p), p.read_text()) for p in __import__('pathlib').Path().rglob('*.txt'))"


class Disturbed(RuleBasedStateMachine):
    def __init__(self, settings, tier):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        quiet = replace(settings, snapshot_delay_s=3600)
        self.calm = Node(replace(quiet, home=Path(self.folder.name, "calm")), tier)
        self.node = Node(replace(quiet, home=Path(self.folder.name, "rough"), idle_timeout_s=0.3), tier)
        self.steady, self.box = self.calm.box(IMPORTS), self.node.box(IMPORTS)
        self.may_lose = False

    def teardown(self):
        try:
            self.compare()
        finally:
            self.calm.crash()
            self.node.crash()
            self.folder.cleanup()

    def both(self, code):
        return self.steady.run(code), self.box.run(code)

    def wake(self):
        """What a notice names is deleted on both sides, so that all the rest must agree from then on."""
        named = lost(self.box.run("pass"))
        if not self.may_lose:
            assert all("generator" in self.steady.value(SHOW.format(name)) for name in named), named
        self.may_lose = False
        for name in named:
            self.both(f"del {name}")
        if named:
            self.both(IMPORTS)

    @initialize()
    def fill(self):
        for code in ("a = [1]", "b = {'inner': a}", "c = np.arange(5)", "d = 1"):
            self.both(code)

    @rule(
        cells=st.lists(st.tuples(st.sampled_from(CELLS), name, name, st.integers(0, 9), path), min_size=1, max_size=4)
    )
    def cells(self, cells):
        self.wake()
        for form, first, second, n, path in cells:
            steady, disturbed = self.both(form.format(first, second, n=n, path=path))
            assert (disturbed.status, lost(disturbed)) == (steady.status, set())
            assert [(f.path, f.sha256) for f in disturbed.files] == [(f.path, f.sha256) for f in steady.files]

    @rule(path=path, n=st.integers(0, 9))
    def upload(self, path, n):
        for box in (self.steady, self.box):
            box.put_file(path, [f"upload {n}\n".encode()])

    @rule(name=name)
    def segfault(self, name):
        self.wake()
        assert self.box.run(f"{name} = 'spoilt'; {SEGFAULT}").status is Status.CRASHED

    @rule()
    def idle(self):
        eventually(lambda: self.box.state in (State.FROZEN, State.STORED))

    @rule()
    def hibernate(self):
        self.box.hibernate()

    @rule()
    def fork(self):
        parent, self.box = self.box, self.box.fork()
        parent.run("a = 'the parent'; open('x.txt', 'w').write(a)")
        parent.delete()

    @rule(crash=st.booleans())
    def restart(self, crash):
        self.node.restart(crash=crash)
        self.may_lose |= crash

    @rule()
    def compare(self):
        self.wake()
        for code in [*map(SHOW.format, NAMES), FILES]:
            steady, disturbed = self.both(code)
            assert disturbed.result == steady.result, code
        stored = sorted((file.name, self.box.read(file).decode()) for file in self.box.current_files())
        assert stored == ast.literal_eval(steady.result)


@pytest.mark.parametrize("examples", [2, pytest.param(25, marks=pytest.mark.slow)])
def test_disturbed_container_agrees_with_an_undisturbed_one(settings, tier, examples):
    options = hypothesis_settings(
        max_examples=examples, stateful_step_count=20, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
    )
    run_state_machine_as_test(lambda: Disturbed(settings, tier), settings=options)
