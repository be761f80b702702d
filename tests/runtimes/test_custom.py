"""Custom runtimes, through the command line and a real server. Building them needs a package index."""

import io
import json
import shutil
import sys
import tarfile
from pathlib import Path

import pytest

from cloche.sandbox.microvm import images
from tests.runtimes.images import image, layer
from tests.support.scripted import Run, Say
from tests.support.server import Server, cloche

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("custom")) as running:
        yield running


def build(server, name, tmp_path, toml="", *more):
    (tmp_path / "runtime.toml").write_text(f"standard = false\n{toml}")
    return server.cli("runtimes", "build", name, "--description", tmp_path / "runtime.toml", *more)


def built(*arguments):
    done = build(*arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def over_mcp(server, runtime, code):
    arguments = {"code": code, "runtime": runtime}
    request = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": "run_python", "arguments": arguments},
    }
    reply = server.http.post("/mcp", json=request, headers={"accept": "application/json, text/event-stream"})
    return reply.raise_for_status().json()["result"]["structuredContent"]["stdout"]


def test_requirements_add_to_the_standard_packages(server, tmp_path, wheel):
    (tmp_path / "requirements.txt").write_text(wheel().name)
    done = server.cli("runtimes", "build", "plus", "--requirements", tmp_path / "requirements.txt")
    assert done.returncode == 0, done.stderr
    assert over_mcp(server, "plus", "import pandas, pebble; print(pebble.VERSION)") == "2.0\n"
    bom = json.loads(server.cli("runtimes", "show", "plus", "--sbom").stdout)
    assert bom["bomFormat"] == "CycloneDX"
    assert "pkg:pypi/pebble@2.0" in [component.get("purl") for component in bom["components"]]
    assert server.cli("runtimes", "remove", "plus").returncode == 0


def test_containers_keep_their_version_until_they_are_moved(server, tmp_path, wheel):
    settings = 'preload = ["pebble"]\nmemory_limit = "512m"\nenv = {COLOUR = "grey"}'
    first = built(server, "stones", tmp_path, f'packages = ["{wheel("1.0", "class Old: pass").name}"]\n{settings}')
    old = server.container(runtime="stones")
    probe = "import os, sys; sys.modules['pebble'].VERSION, os.environ['COLOUR']"
    assert server.run(old, f"import pebble; stone = pebble.Old(); count = 3; {probe}")["result"] == "('1.0', 'grey')"
    assert server.http.get("/v1/runtimes/stones").json()["limits"]["memory_bytes"] == 512 * 2**20

    assert built(server, "stones", tmp_path, f'packages = ["{wheel("2.0").name}"]\n{settings}') != first
    server.http.post(f"/v1/containers/{old}/hibernate").raise_for_status()
    assert server.run(old, probe)["result"] == "('1.0', 'grey')"
    assert server.run(server.container(runtime="stones"), probe)["result"] == "('2.0', 'grey')"

    assert "Moved 1 " in server.cli("runtimes", "move", "stones").stderr
    moved = server.run(old, "pebble.VERSION, count")
    assert moved["result"] == "('2.0', 3)"
    assert [name for notice in moved["notices"] for name in notice.get("lost", [])] == ["stone"]

    assert "1 version(s) stay" in server.cli("runtimes", "remove", "stones").stderr
    assert server.http.post("/v1/containers", json={"runtime": "stones"}).status_code in (400, 404)
    server.http.post(f"/v1/containers/{old}/hibernate").raise_for_status()
    assert server.cli("run", "--container", old, "-c", "print(count)").stdout == "3\n"


def test_failed_builds_leave_the_runtime_as_it_was(server, tmp_path, wheel):
    good = built(server, "steady", tmp_path)
    (tmp_path / "empty.tar").write_bytes(image(layer(("bin/sh", b""))))
    threaded = wheel("3.0", "import threading; threading.Thread(target=threading.Event().wait, daemon=True).start()")
    for arguments, said in [
        (['packages = ["six==1.16.0", "six==1.17.0"]'], "cannot be met"),
        (['preload = ["absent"]'], "No module named 'absent'"),
        ([f'packages = ["{threaded.name}"]\npreload = ["pebble"]'], "started a thread"),
        (["", "--image", tmp_path / "empty.tar"], "has no python3"),
    ]:
        done = build(server, "steady", tmp_path, *arguments)
        assert (done.returncode != 0, said in done.stderr) == (True, True), done.stderr
    assert server.http.get("/v1/runtimes/steady").json()["id"] == good


def test_image_answers_over_mcp_and_is_rebuilt_from_the_store(server, tmp_path):
    """The image is this machine's Python with the libraries that it needs, and one package of its own."""
    root = tmp_path / "root"
    root.mkdir()
    images.add_host_system(root)
    with tarfile.open(fileobj=(base := io.BytesIO()), mode="w") as tar:
        tar.add(root, ".")
    programs = Path(sys._base_executable).resolve()
    extra = layer(("app/pebble.py", b"VERSION = 'image'"), (f"{programs.parent}/python3", programs.name))
    env = [f"PATH={programs.parent}:/usr/bin:/bin", "PYTHONPATH=/app"]
    (tmp_path / "image.tar").write_bytes(image(base.getvalue(), extra, env=env))
    built(server, "boxed", tmp_path, "", "--image", tmp_path / "image.tar")
    (tmp_path / "image.tar").unlink()
    code = "import os, pebble; print(pebble.VERSION, os.path.exists('/usr/share/doc'))"
    assert over_mcp(server, "boxed", code) == "image False\n"
    guess = "import cloche_chardet; print(cloche_chardet.detect('Москва и Новосибирск'.encode('koi8-r'))['encoding'])"
    assert over_mcp(server, "boxed", guess) == "KOI8-R\n"  # the guest brings what read_table needs

    cache = tmp_path / "other-cache"
    done = cloche("run", "--runtime", "boxed", "-c", code, env=server.env | {"CLOCHE_CACHE": str(cache)})
    assert done.stdout == "image False\n", done.stderr
    shutil.rmtree(cache)
    server.cli("runtimes", "remove", "boxed")


def test_model_works_within_a_runtimes_own_time_limit_and_its_receipt_replays_there(server, tmp_path):
    built(server, "brisk", tmp_path, 'timeout_s = 60\nenv = {COLOUR = "grey"}')
    server.model.script(Run("import os; print(os.environ['COLOUR'])"), Say("It is grey."))
    path = f"/v1/containers/{server.container(runtime='brisk')}/answers"
    answer = server.http.post(path, json={"question": "Which colour?"}).raise_for_status().json()
    assert [execution["stdout"] for execution in answer["executions"]] == ["grey\n"]
    verified = server.cli("verify", answer["grounding"]["receipt_id"], "--replay")
    assert (verified.returncode, "gave the same outputs" in verified.stdout) == (0, True), verified.stdout
