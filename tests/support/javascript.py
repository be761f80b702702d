"""The `javascript` fixture, which runs a script of tests/clients/js with the packages that are pinned there."""

import fcntl
import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.support.services import program

PROJECT = Path(__file__).parents[1] / "clients/js"


def install():
    """Once for each state of the lock, however many workers ask. Returns a PATH that starts with Node's folder."""
    path = os.pathsep.join([str(Path(program("node")).parent), os.environ["PATH"]])
    installed = PROJECT / "node_modules/.installed"
    with (PROJECT / "package-lock.json").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        pinned = lock.read()
        if not installed.exists() or installed.read_text() != pinned:
            argv, env = [program("npm"), "ci", "--no-audit", "--no-fund"], os.environ | {"PATH": path}
            done = subprocess.run(argv, cwd=PROJECT, env=env, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            installed.write_text(pinned)
    return path


@pytest.fixture(scope="session")
def javascript():
    """`javascript("openai.js", server, *arguments, NAME="value")` gives what the script printed, as JSON.

    The script's environment has CLOCHE_URL, CLOCHE_API_KEY and the keywords, but none of the developer's own keys.
    """
    node, path = program("node"), install()

    def run(script, server, *arguments, **variables):
        env = {"PATH": path, "CLOCHE_URL": server.url, "CLOCHE_API_KEY": server.key, **variables}
        argv = [node, script, *map(str, arguments)]
        done = subprocess.run(argv, cwd=PROJECT, env=env, capture_output=True, text=True, timeout=240)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return run


if __name__ == "__main__":
    install()  # ahead of the tests, since it can take longer than one of them may
