"""A container that is disturbed in every way, beside one that never is. Each variable agrees or was named as lost."""

import ast
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test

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
# Things with a half outside memory, each under a name of its own.
OPENING = {
    "log": "log = open('log.txt', 'a')",
    "db": "db = sqlite3.connect('t.db', timeout=0); db.execute('create table if not exists t(n)')",
    "tmp": "tmp = tempfile.TemporaryDirectory()",
}
USING = [
    "log.write('{n}')",
    "log.flush()",
    "db.execute('insert into t values ({n})').rowcount",
    "db.commit()",
    "print({n}, file=open(f'{{tmp.name}}/x', 'a'), flush=True)",
    "print({n}, file=open('/tmp/note.txt', 'a'), flush=True)",
    "print({n}, file=open(os.path.expanduser('~/note.txt'), 'a'), flush=True)",
]
# What a cell does to them before it crashes. Each leaves nothing in memory for a rollback to undo.
MOVING_ON = [
    "pass",
    "log.write('crash'); log.flush()",
    "db.execute('insert into t values (-1)'); db.commit()",
    "tmp.cleanup()",
]
# One that is lost never writes what it had held back, so the undisturbed side must not either.
DISCARDING = {"log": "log.buffer.raw.close()", "db": "db.close()"}
OUTSIDE = [
    "log.closed",
    "db.execute('select * from t').fetchall()",
    "sqlite3.connect('file:t.db?mode=ro', uri=True).execute('select * from t').fetchall()",
    "open(f'{tmp.name}/x').read()",
    "open('/tmp/note.txt').read()",
    "open(os.path.expanduser('~/note.txt')).read()",
]
THREAD = """
def work():
    while not os.path.exists('go{0}.log'): time.sleep(0.01)
    late.append({0}); os.mkdir('done{0}')
threading.Thread(target=work).start()
"""
IMPORTS = "import os, sqlite3, tempfile, threading, time, numpy as np, pandas as pd"
# These bind no name, so looking changes nothing.
SHOW = "__import__('re').sub(r' at 0x\\w+', '', repr({}))"
FILES = "sorted((str(p), p.read_text()) for p in __import__('pathlib').Path().rglob('*.txt'))"


class Disturbed(RuleBasedStateMachine):
    def __init__(self, settings, tier, disk):
        super().__init__()
        self.disk, self.threads = disk, 0
        self.folder = tempfile.TemporaryDirectory()
        self.rough_home = tempfile.mkdtemp(dir=disk.path if disk else self.folder.name)
        quiet = replace(settings, snapshot_delay_s=3600)
        self.calm = Node(replace(quiet, home=Path(self.folder.name, "calm")), tier)
        self.node = Node(replace(quiet, home=Path(self.rough_home, "rough"), idle_timeout_s=0.3), tier)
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
        named = lost(self.box.run("pass"))
        if not self.may_lose:
            unsavable = named - OPENING.keys()
            assert all("generator" in self.steady.value(SHOW.format(name)) for name in unsavable), named
        self.may_lose = False
        self.discard(named)

    def discard(self, named):
        """What a notice names is deleted on both sides, so that all the rest must agree from then on."""
        for name in filter(str.isidentifier, named):
            self.steady.run(DISCARDING.get(name, "pass"))
            self.both(f"del {name}")
        if named:
            self.both(IMPORTS)

    def agree(self, code):
        steady, disturbed = self.both(code)
        assert (disturbed.status, disturbed.result, lost(disturbed)) == (steady.status, steady.result, set()), code
        assert _texts(disturbed) == _texts(steady), code
        return steady

    @initialize()
    def fill(self):
        for code in ("a = [1]", "b = {'inner': a}", "c = np.arange(5)", "d = 1", *OPENING.values()):
            self.both(code)

    @rule(
        cells=st.lists(st.tuples(st.sampled_from(CELLS), name, name, st.integers(0, 9), path), min_size=1, max_size=4)
    )
    def cells(self, cells):
        self.wake()
        for form, first, second, n, path in cells:
            self.agree(form.format(first, second, n=n, path=path) + "\npass")

    @rule(path=path, n=st.integers(0, 9))
    def upload(self, path, n):
        for box in (self.steady, self.box):
            box.put_file(path, [f"upload {n}\n".encode()])

    @rule(uses=st.lists(st.tuples(st.sampled_from(USING), st.integers(0, 9)), min_size=1, max_size=4))
    def use_files_and_databases(self, uses):
        self.wake()
        for name, code in OPENING.items():
            self.agree(f"try: {name}\nexcept NameError: {code}")
        for form, n in uses:
            self.agree(form.format(n=n))

    @rule(name=name, effect=st.sampled_from(MOVING_ON))
    def segfault(self, name, effect):
        self.wake()
        self.steady.run(effect)
        execution = self.box.run(f"{name} = 'spoilt'\ntry: {effect}\nfinally: {SEGFAULT}")
        assert execution.status is Status.CRASHED
        assert all(name in effect for name in lost(execution))
        self.discard(lost(execution))

    @rule(is_saved=st.booleans(), ending=st.sampled_from(["kill", "segfault", "hibernate"]))
    def thread_works_between_cells(self, is_saved, ending):
        self.wake()
        self.threads += 1
        self.both("late = []")
        self.both(THREAD.format(self.threads))
        if is_saved:
            self.box.fork().delete()
        for box in (self.steady, self.box):
            box.put_file(f"go{self.threads}.log", [b"go"])
        eventually(lambda: self.box.state is State.FROZEN or self.has_worked(self.node))
        eventually(lambda: self.has_worked(self.calm))
        has_worked, self.may_lose = self.has_worked(self.node), True
        if ending == "segfault":
            self.discard(lost(self.box.run(SEGFAULT)))
        else:
            self.node.restart(crash=ending == "kill")
        self.wake()
        if has_worked:
            self.agree("late")

    def has_worked(self, node):
        return any(entry.path == b"done%d" % self.threads for entry in node.sandboxes[-1].workspace.scan().entries)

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

    @precondition(lambda self: self.disk)
    @rule()
    def power_cut(self):
        with self.disk.power_cut():
            self.node.crash()
        self.node._open()
        self.may_lose = True

    @rule()
    def compare(self):
        self.wake()
        for code in [*map(SHOW.format, NAMES), *OUTSIDE]:
            self.agree(code)
        texts = [file for file in self.box.current_files() if file.name.endswith(".txt")]
        stored = sorted((file.name, self.box.read(file).decode()) for file in texts)
        assert stored == ast.literal_eval(self.agree(FILES).result)


def _texts(execution):
    """A database's journal has random bytes in it."""
    return [(file.path, file.sha256) for file in execution.files if file.path.endswith(".txt")]


@pytest.mark.timeout(1200)
@pytest.mark.parametrize(
    ("examples", "cuts_power"),
    [(2, False), pytest.param(12, False, marks=pytest.mark.slow), pytest.param(4, True, marks=pytest.mark.slow)],
)
def test_disturbed_container_agrees_with_an_undisturbed_one(settings, tier, request, examples, cuts_power):
    disk = request.getfixturevalue("disk") if cuts_power else None
    options = hypothesis_settings(
        max_examples=examples, stateful_step_count=20, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
    )
    run_state_machine_as_test(lambda: Disturbed(settings, tier, disk), settings=options)
