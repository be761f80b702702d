"""The `framework` fixture, which runs a module in the environment of requirements/frameworks.lock."""

import fcntl
import os
import subprocess
import sys
from pathlib import Path

import pytest

from cloche.runtimes import uv

ROOT = Path(__file__).parents[2]
_QUIET = {"LANGSMITH_TRACING": "false", "OTEL_SDK_DISABLED": "true", "HF_HUB_OFFLINE": "1", "no_proxy": "*"}


@pytest.fixture(scope="session")
def framework():
    """`framework(MODULE, server, NAME="value")` gives what it printed. Its arguments are the URL and the key."""
    folder, lock = ROOT / ".tools/frameworks", ROOT / "requirements/frameworks.lock"
    python = folder / "bin/python"
    with lock.open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)  # the workers share the environment
        if not python.exists():
            uv.run("venv", "--python", sys.executable, folder)
        uv.run("pip", "sync", "--python", python, "--require-hashes", lock)

    def run(module, server, **variables):
        argv = [python, "-m", module, server.url, server.key]
        done = subprocess.run(argv, cwd=ROOT, env=os.environ | _QUIET | variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
