"""The rules that need neither a store nor a sandbox."""

import copy
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cloche.containers.owned.states import Rules, Session, snapshot_is_overdue
from cloche.containers.variables.staleness import possibly_changed, words_of
from cloche.store.records.executions import Trace

RULES = Rules(idle_timeout_s=1800, session_lifetime_s=3600, snapshot_delay_s=3)


@pytest.mark.parametrize(
    ("minutes", "sessions"),
    [([0, 1, 2], 1), ([0, 29], 1), ([0, 35], 2), ([0, 25, 50, 59], 1), ([0, 25, 50, 61, 85], 2)],
)
def test_session_lasts_an_hour_or_until_half_an_hour_idle(minutes, sessions):
    session, count = None, 0
    for minute in minutes:
        session, began = RULES.after_cell(session, minute * 60, minute * 60 + 1)
        count += began
    assert count == sessions


def test_idle_time_counts_from_the_end_of_a_cell():
    assert RULES.after_cell(Session(0, 1500), 3000, 3001) == (Session(0, 3001), False)


def test_slow_snapshot_is_forced_less_often():
    assert [snapshot_is_overdue(0, last_save_s, 100) for last_save_s in (1, 30)] == [True, False]


def doubted(earlier, later, **types):
    traces = [[Trace(words=words_of(c)) for c in cells] for cells in (earlier, later)]
    return possibly_changed(types, *traces)


@pytest.mark.parametrize(
    ("earlier", "later", "expected"),
    [
        (["a = np.ones(3)", "b = np.ones(3)"], ["a += np.ones(3)"], {"a"}),
        (["a = np.ones(3)", "b = a[1:]"], ["a += 1"], {"a", "b"}),
        (["def f():\n global n\n n += 1"], ["f()"], {"f", "n"}),
        (["def f(): return n"], ["f()"], {"f"}),
        ([], ["for _ in range(3): n = 1"], {"n"}),
        ([], ["ｎ = 1"], {"n"}),
        ([], ["np = 3"], {"np"}),
        ([], ["_.fill(0)"], {"a", "b", "f", "n", "np"}),
        ([], ["%run script.py"], {"a", "b", "f", "n", "np"}),
        (["def f(): globals()['n'] = 1"], ["f()"], {"a", "b", "f", "n", "np"}),
    ],
)
def test_doubt_follows_what_code_could_reach(earlier, later, expected):
    assert doubted(earlier, later, a="ndarray", b="ndarray", f="function", n="int", np="module") == expected


def test_pyplot_reaches_figures_without_naming_them():
    assert doubted(["ax = plt.gca()", "a = []"], ["plt.title('t')"], ax="Axes", a="list", plt="module") == {"ax"}


@pytest.mark.parametrize(
    ("earlier", "later", "expected"),
    [
        (["shop.register(a)"], "shop.add(1)", {"a"}),
        (["a = shop.ITEMS"], "import other; other.add(1)", {"a"}),
        (["from shop import ITEMS as a", "from other import f"], "f(1)", {"a", "f"}),
        (["np.shared = a"], "np.shared.append(1)", {"a"}),
        (["setattr(np, 'shared', a)"], "np.shared.clear()", {"a"}),
        (["sys.stdout = a"], "print(1)", {"a"}),
        (["import logging; logging.basicConfig(stream=a)"], "np.log(0)", {"a"}),
        (["def f(): a.append(1)", "loop.create_task(f())"], "await sleep(1)", {"a", "f"}),
        (["import numpy as np, os.path; a = np.ones(3)", "shop.register(b)"], "print(np.pi == 3)", set()),
    ],
)
def test_doubt_follows_what_modules_keep(earlier, later, expected):
    assert doubted(earlier, [later], a="list", b="list", f="function", np="module", shop="module") == expected


@pytest.mark.parametrize("piece", ["a.", "a.b[", ":", "import ", "\n ", "a"])
def test_words_of_hostile_code_are_found_without_backtracking(piece):
    assert len(words_of(piece * (199_000 // len(piece)))) < 5


NAMES = st.sampled_from("abcdef")
FORMS = ["{0} = []", "{0} = 1", "{0} = {1}", "{0} = [{1}]", "{0}.append(1)", "{0}[0].append(2)", "del {0}", "{0}()"]
FORMS += ["def {0}(): {1}.append(3)", "def {0}():\n global {1}\n {1} = 4", "{0} = {1}[0]", "def {0}(): {1}()"]
CELLS = st.lists(st.builds(str.format, st.sampled_from(FORMS), NAMES, NAMES), max_size=14)


@settings(max_examples=300)
@given(CELLS, CELLS)
def test_every_variable_that_changed_is_doubted(earlier, later):
    """The cells are this file's own few forms, so they may run here."""
    namespace = {name: [[]] for name in "abc"} | {"__builtins__": {}}

    def run(code):
        before = set(namespace)
        with suppress(NameError, TypeError, AttributeError, IndexError, RecursionError):
            exec(code, namespace)
        return Trace(made=tuple(set(namespace) - before), words=words_of(code))

    history = [Trace(made=(name,)) for name in "abc"] + [run(code) for code in earlier]
    snapshot = copy.deepcopy({name: value for name, value in namespace.items() if len(name) == 1})
    since = [run(code) for code in later]
    changed = {name for name, value in snapshot.items() if namespace.get(name, value) != value}
    assert changed <= possibly_changed({name: type(v).__name__ for name, v in snapshot.items()}, history, since)
