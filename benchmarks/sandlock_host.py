"""The program that holds sandlock's shared state: the imports, done once. It runs on a sandbox's own Python.

For each number on its input it forks that many confined clones. Each runs the cells that come through its pipes.
"""

import contextlib
import gc
import io
import json
import os
import sys
import traceback
from functools import partial

from sandlock import Sandbox


def serve(folder, clone):
    names = {}
    with open(f"{folder}/{clone}.in") as cells, open(f"{folder}/{clone}.out", "w") as replies:
        while code := json.loads(cells.readline()):
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                try:
                    exec(code, names)
                except Exception:  # noqa: BLE001 - the benchmark shows it
                    print(traceback.format_exc())
            print(json.dumps(printed.getvalue()), file=replies, flush=True)


def main(folder):
    import matplotlib.pyplot as plt
    import pandas as pd

    # As cloche's template does, so that a clone finds all that they load on first use.
    frame = pd.DataFrame({"name": ["a", "b"], "size": [1, 2]})
    frame.groupby("name")["size"].sum().plot.bar().figure.savefig(io.BytesIO(), format="png")
    plt.close()
    gc.freeze()
    readable = [path for path in ("/usr", "/lib", "/etc", sys.prefix, sys.base_prefix) if os.path.exists(path)]
    print("ready", flush=True)
    for line in sys.stdin:
        work = partial(serve, folder)
        Sandbox(fs_readable=readable, fs_writable=[folder], init_fn=lambda: None, work_fn=work).fork(int(line))
        print("ended", flush=True)
