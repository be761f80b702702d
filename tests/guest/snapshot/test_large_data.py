"""Large buffers are neither copied nor stored twice."""

import dataclasses


def test_an_unchanged_frame_is_not_stored_again(notebook):
    notebook.run("""
        import numpy as np, pandas as pd, polars as pl
        df = pd.DataFrame({"v": np.random.rand(200_000)}); df["s"] = df.v.astype(str); df["o"] = df.s.astype(object)
        halves = [df[:100_000], df[100_000:]]
        table = pl.DataFrame({"s": df.s.tolist()})
    """)
    notebook.save()
    whole = notebook.stored_bytes
    notebook.run("note = 1")
    notebook.save()
    assert notebook.stored_bytes < whole / 100
    notebook.wake()
    notebook.run("df['w'] = np.int8(1)")
    notebook.save()
    assert notebook.stored_bytes < whole / 20


def test_an_array_of_most_of_the_memory_limit_saves_and_loads(new_notebook, tier_settings):
    notebook = new_notebook(dataclasses.replace(tier_settings.limits, memory_bytes=2**30))
    notebook.run("import numpy as np; a = np.arange(75_000_000)")
    assert notebook.hibernate() == {}
    assert notebook.run("a[-1] += 1; int(a[-1]), len(a)") == "(75000000, 75000000)"


def test_a_polars_frame_is_saved_by_the_process_that_took_over_after_a_crash(notebook):
    notebook.run("""
        import polars as pl
        t = pl.concat([pl.DataFrame({"a": range(10**5)})] * 8, rechunk=False)
        count = lambda: t.group_by(pl.col("a") % 7).len().height
        count()
    """)
    assert notebook.attempt("import ctypes; ctypes.string_at(0)").status == "crashed"
    assert notebook.hibernate() == {}
    assert notebook.run("count(), t.height") == "(7, 800000)"


def test_saving_keeps_no_hold_on_the_users_objects(notebook):
    notebook.run("""
        import gc, weakref, numpy as np
        gc.disable(); small, raw, large = np.ones(99), bytearray(200_000), np.ones(10**6)
        weakref.finalize(small, print, "small"); weakref.finalize(large, print, "large");
    """)
    notebook.save()
    assert notebook.run("del large; raw.append(1)") == "large\n"
    notebook.save()
    assert notebook.run("del small; raw.append(1)") == "small\n"
