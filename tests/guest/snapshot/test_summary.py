def test_variables_are_described_without_running_the_users_code(notebook):
    notebook.run("""
        import numpy as np, pandas as pd
        def trap(*_): raise SystemExit
        class Sly(list):
            __repr__ = __str__ = __len__ = __iter__ = __getattribute__ = trap
        df, grid = pd.DataFrame({"a": [1]}), np.eye(2)
        n, huge, text, mixed, sly = 4, 9**999, "x" * 99, [1, Sly()], Sly()
        _ = __ = "the shell's"
    """)
    assert {each.name: (each.type, each.summary) for each in notebook.sandbox.variables()} == {
        "np": ("module", "numpy"),
        "pd": ("module", "pandas"),
        "trap": ("function", "trap()"),
        "Sly": ("type", "class Sly"),
        "df": ("DataFrame", "1 rows × 1 columns: 'a'"),
        "grid": ("ndarray", "shape (2, 2), float64"),
        "n": ("int", "4"),
        "huge": ("int", "3167 bits"),
        "text": ("str", f"'{'x' * 60}'… (length 99)"),
        "mixed": ("list", "2 items: 1, <Sly>"),
        "sly": ("Sly", ""),
    }
