"""`_`, `__`, `___`, `In` and `Out` survive waking, and cost little."""

LARGE = "import numpy as np, pandas as pd; df = pd.DataFrame({'v': np.random.rand(3_000_000)})"


def test_the_history_of_cells_is_kept(notebook):
    for cell in ("6 * 7", "items = [1]; items", "import pandas as pd; pd.Series(['a']).head()"):
        notebook.run(cell)
    assert [notebook.hibernate(), notebook.hibernate()] == [{}, {}]
    assert notebook.run("_[0], __ is items, ___, In[1], list(Out), Out[1]") == "('a', True, 42, '6 * 7', [1, 2, 3], 42)"


def test_an_underscore_that_a_cell_bound_still_hides_the_last_result(notebook):
    notebook.run("for _ in range(3): pass\n6 * 7")
    assert notebook.hibernate() == {}
    assert notebook.run("print(_); del _; print(_)") == "2\n42\n"


def test_a_shown_variable_is_stored_once_and_freed_when_deleted(notebook):
    notebook.run(f"{LARGE}; import weakref; alive = weakref.ref(df); df")
    notebook.save()
    assert notebook.stored_bytes < 25_000_000
    notebook.run("del df")
    assert notebook.run("print(alive())") == "None\n"
    notebook.wake()
    assert notebook.run("_ is df") == "True"


def test_earlier_results_keep_nothing_large_alive(notebook):
    notebook.run("import numpy as np, weakref; a = np.ones(10**6); alive = weakref.ref(a); [a[:2]]")
    notebook.run("del a; 1")
    assert notebook.run("alive(), list(Out)") == "(None, [2])"


def test_a_result_that_was_left_out_is_named_to_the_cell_that_reads_it(notebook):
    notebook.run(f"{LARGE}; df * 2")
    assert notebook.hibernate() == {}
    assert notebook.stored_bytes < 25_000_000
    assert notebook.hibernate() == {}
    assert notebook.attempt("n = 1").missed == ()
    assert notebook.attempt("len(_)").missed == (("_", "it is over 16 MiB, and no variable held it"),)


def test_a_result_that_was_left_out_is_forgotten_with_the_next(notebook):
    notebook.run("(n for n in [1])")
    assert notebook.hibernate() == {}
    notebook.run("5")
    outcome = notebook.attempt("_")
    assert (outcome.result, outcome.missed) == ("5", ())
