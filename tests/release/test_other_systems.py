"""What is meant for macOS and Windows needs nothing of Linux, and the rest runs on a portable build of Python.

Here all three are only imitated.
"""

import json
import subprocess
import sys

import pytest

from tests.release.homes import SAMPLES
from tests.support.server import cloche, environment

# Libraries come first, because they would believe the pretence and look for the real system.
LIBRARIES = "import os, select, signal, sys, click, httpx, platformdirs, cryptography.hazmat.primitives.serialization\n"
PRETENCES = {
    "windows": """
import tempfile
sys.platform = "win32"
sys.modules.update(dict.fromkeys(["fcntl", "resource", "pwd", "grp", "termios", "uvloop"]))
for name in "O_NOFOLLOW O_DIRECTORY O_CLOEXEC O_PATH fork getuid geteuid fchmod sched_getaffinity statvfs".split():
    delattr(os, name)
del signal.SIGHUP, signal.SIGKILL, os.uname
""",
    "macos": """
import tempfile
sys.platform = "darwin"
del os.O_PATH, os.O_TMPFILE, os.sched_getaffinity, os.fdatasync, os.pipe2, select.epoll
""",
}
COMMAND = "from cloche.cli import main; main()"


@pytest.fixture(params=PRETENCES)
def elsewhere(request, tmp_path):
    def run(code, *arguments):
        argv = [sys.executable, "-c", LIBRARIES + PRETENCES[request.param] + code, *arguments]
        return subprocess.run(argv, env=environment(tmp_path / "home"), cwd=tmp_path, capture_output=True, text=True)

    return run


def test_hosted_guard_works(elsewhere):
    code = """
from cloche.hosted import GuardedInterpreter
from cloche.hosted.fake import FakeCall, FakeClient, FakeReply
client = FakeClient(FakeReply("There are 12,481.", [FakeCall("print(len(df))", "12481")], {"out.csv": b"a\\n1\\n"}))
answer = GuardedInterpreter(client, model="any").ask("How many?", [("in.csv", b"a\\n1\\n")])
print(answer.grounding.mode, answer.files[0].name)
"""
    done = elsewhere(code)
    assert done.stdout == "grounded_on_artifacts out.csv\n", done.stderr


def test_files_go_to_a_server_and_back(elsewhere, server):
    code = """
import cloche
container = cloche.connect(*sys.argv[1:]).container()
print(container.download(container.upload(b"a\\n1\\n", "in.csv"), "out/").read_bytes())
"""
    done = elsewhere(code, server.url, server.key)
    assert done.stdout == "b'a\\n1\\n'\n", done.stderr


def test_receipt_verifies_with_a_key(elsewhere, tmp_path):
    facts = json.loads((SAMPLES[0] / "facts.json").read_text())
    replies = {path: reply for _, path, reply in facts["replies"]}
    (tmp_path / "receipt.json").write_text(json.dumps(replies[f"/v1/receipts/{facts['receipt']}"]))
    (tmp_path / "keys.json").write_text(json.dumps(replies["/v1/receipt_keys"]))
    done = elsewhere(COMMAND, "verify", "receipt.json", "--key", "keys.json")
    assert (done.returncode, done.stdout.splitlines()[-1:]) == (0, ["Verified."]), done.stderr


def test_other_commands_say_what_they_need(elsewhere):
    done = elsewhere(COMMAND, "run", "-c", "1")
    assert (done.returncode, "needs Linux" in done.stderr, "Traceback" in done.stderr) == (1, True, False)


def test_code_runs_on_a_python_built_for_an_old_c_library(tmp_path):
    """conda's is one. `sitecustomize` reaches the keeper too, which is a Python of its own."""
    (tmp_path / "sitecustomize.py").write_text("""
import os, signal
for name in ("copy_file_range", "memfd_create", "pidfd_open"):
    vars(os).pop(name, None)
vars(signal).pop("pidfd_send_signal", None)
""")
    env = environment(tmp_path / "home") | {"PYTHONPATH": str(tmp_path)}
    done = cloche("run", "--json", "--timeout", "1", "-c", "while True: pass", env=env)
    assert '"status"' in done.stdout, done.stderr
    assert json.loads(done.stdout)["status"] == "timeout"
