"""A cold `make run` of each of some commits: a fresh clone, and empty caches for cloche, uv, pip and the hub.

    python -m benchmarks.first_run OLD NEW

Each line that a run prints is shown with its time, so the steps can be told apart. A run needs 12 GB in TMPDIR.
"""

import argparse
import os
import resource
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
_FOLDERS = ("CLOCHE_CACHE", "CLOCHE_HOME", "UV_CACHE_DIR", "PIP_CACHE_DIR", "HF_HOME", "XDG_STATE_HOME")


def cpu_s():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def cold_run_s(commit):
    with tempfile.TemporaryDirectory() as folder:
        clone = Path(folder, "cloche")
        subprocess.run(["git", "clone", "--quiet", "--no-checkout", "--shared", ROOT, clone], check=True)
        sha = subprocess.check_output(["git", "rev-parse", commit], cwd=ROOT, text=True).strip()
        subprocess.run(["git", "checkout", "--quiet", sha], cwd=clone, check=True)
        env = os.environ | {name: f"{folder}/{name.lower()}" for name in _FOLDERS}
        os.sync()  # or this run would pay for writing what the last one left
        print(f"{commit}, at a load of {os.getloadavg()[0]:.1f}")
        started_s, cpu_before_s = time.monotonic(), cpu_s()
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(["make", "run"], cwd=clone, env=env, text=True, **streams) as run:
            for line in run.stdout:
                if line.strip() and not line.startswith((" + ", " Downloaded ")):  # uv names each package
                    print(f"{time.monotonic() - started_s:7.1f} s  {line.rstrip()[:110]}", flush=True)
        took_s = time.monotonic() - started_s
        if run.returncode or not any((clone / "out").glob("*.png")):
            raise SystemExit(f"{commit} gave no answer with a chart.")
        print(f"{commit}: {took_s:.0f} s, and {cpu_s() - cpu_before_s:.0f} s of CPU\n")
        return took_s


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("commits", nargs="+", metavar="COMMIT")
    commits = parser.parse_args().commits
    times = [cold_run_s(commit) for commit in commits]
    for commit, took_s in zip(commits, times, strict=True):
        print(f"{commit}: {took_s:.0f} s, {took_s / times[0]:.2f} times as long as {commits[0]}")


if __name__ == "__main__":
    main()
