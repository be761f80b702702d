"""A sandbox sees nothing of the host or of its neighbours."""

import os
import socket

import pytest


def test_host_files_and_environment_are_absent(notebook, tmp_path):
    canary = tmp_path / "canary"
    canary.write_text("host")
    assert (
        notebook.value(f"import os; os.path.exists({str(canary)!r}), os.path.exists('/etc/shadow')") == "(False, False)"
    )
    assert "PYTEST_VERSION" in os.environ
    assert notebook.value("'PYTEST' in open('/proc/self/environ').read() + str(os.environ)") == "False"


def test_listener_on_the_host_is_out_of_reach(notebook):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        outcome = notebook.run(f"import socket; socket.create_connection({listener.getsockname()!r})")
    assert outcome.error.name == "ConnectionRefusedError"
    assert notebook.value("[line.split(':')[0].strip() for line in open('/proc/net/dev') if ':' in line]") == "['lo']"


def test_neighbours_share_no_files_modules_ports_or_seeds(start):
    first, second = start(), start()
    first.ok("import json, socket; json.mark = 1; own = socket.create_server(('127.0.0.1', 8001))")
    first.ok("!touch a /tmp/a /dev/shm/a ~/a")
    assert second.ok("!ls -A . /tmp /dev/shm ~ | grep -c '^a$'").stdout == "0\n"
    probe = "import json, socket; hasattr(json, 'mark'), socket.socket().connect_ex(('127.0.0.1', 8001)) > 0"
    assert second.value(probe) == "(False, True)"
    draws = "import numpy, random, tempfile; print(numpy.random.rand(), random.random(), tempfile.mktemp())"
    assert not set(first.ok(draws).stdout.split()) & set(second.ok(draws).stdout.split())


def test_only_its_own_processes_are_visible(notebook):
    assert int(notebook.value("import os; sum(name.isdigit() for name in os.listdir('/proc'))")) <= 3


@pytest.mark.parametrize("path", ["/x", "/usr/bin/x", "/opt/runtime/x", "/opt/cloche/x", "/etc/passwd", "/dev/x"])
def test_everything_else_is_read_only(notebook, path):
    assert notebook.run(f"open({path!r}, 'a')").error.name in ("OSError", "PermissionError")


def test_it_is_an_ordinary_user_with_no_way_to_gain_privileges(notebook):
    status = dict(
        line.split(":\t") for line in notebook.ok("!cat /proc/self/status").stdout.splitlines() if ":\t" in line
    )
    assert status["Uid"].split() == ["1000"] * 4
    assert {int(status[name], 16) for name in ("CapEff", "CapPrm", "CapInh")} == {0}
