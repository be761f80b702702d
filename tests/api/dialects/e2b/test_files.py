"""A sandbox's files, through E2B's SDK."""

import asyncio
import io
import random
import time

import httpx
import pytest
from e2b import FileNotFoundException, FileType, InvalidArgumentException, SandboxException
from e2b_code_interpreter import AsyncSandbox, Sandbox


def test_home_is_the_workspace(box):
    written = box.files.write("/home/user/in/a.txt", "one")
    assert (written.name, written.type, written.path) == ("a.txt", FileType.FILE, "/home/user/in/a.txt")
    box.run_code(f"import os, shutil; shutil.copy({written.path!r}, os.path.expanduser('~/b.txt'))")
    box.pause()
    assert [box.connect().files.read(path) for path in ("b.txt", "~/b.txt", "/mnt/data/in/../b.txt")] == ["one"] * 3
    assert box.commands.run("pwd; cat a.txt", cwd="in").stdout == "/home/user/in\none"


def test_every_way_to_write(box):
    box.files.write_files([{"path": "d/a.txt", "data": "a"}, {"path": "/home/user/é b.txt", "data": b"b"}])
    box.files.write("c.txt", io.BytesIO(b"c"))
    box.files.write("d.txt", "d" * 10**6, gzip=True)
    assert [box.files.read(name) for name in ("d/a.txt", "é b.txt", "c.txt")] == ["a", "b", "c"]
    assert b"".join(box.files.read("d.txt", format="stream")) == b"d" * 10**6
    with pytest.raises(InvalidArgumentException, match=r"executable|program"):
        box.files.write("e.txt", b"\x7fELF\x02\x01\x01" + bytes(200), gzip=True)


def test_folders_are_made_listed_renamed_and_removed(box):
    odd = "-it's $(here)"
    assert (box.files.make_dir(f"{odd}/deep"), box.files.make_dir(odd)) == (True, False)
    box.files.write(f"{odd}/a.txt", "abc")
    box.commands.run("ln -s /etc/passwd link")
    assert [(entry.name, entry.type) for entry in box.files.list(".", depth=2)] == [
        (odd, FileType.DIR),
        ("a.txt", FileType.FILE),
        ("deep", FileType.DIR),
        ("link", FileType.SYMLINK),
    ]
    moved = box.files.rename(f"{odd}/a.txt", "new/b.txt")
    assert (moved.path, moved.size, moved.permissions) == ("/home/user/new/b.txt", 3, "-rw-r--r--")
    box.files.remove(odd)
    assert (box.files.exists(odd), box.files.exists("new"), box.files.read("new/b.txt")) == (False, True, "abc")


def test_bad_paths_and_blocked_files_raise_the_right_exception(box):
    box.commands.run("cp /bin/ls ls.csv; mkdir .hidden; cp ls.csv .hidden; mkfifo pipe; truncate -s 600M hollow")
    for call, kind, said in [
        (lambda: box.files.read("absent"), FileNotFoundException, "absent"),
        (lambda: box.files.list("absent"), FileNotFoundException, "absent"),
        (lambda: box.files.rename("absent", "b"), FileNotFoundException, "absent"),
        (lambda: box.files.write("/etc/a.txt", "a"), InvalidArgumentException, "can be written to"),
        (lambda: box.files.write("ls.csv/a.txt", "a"), InvalidArgumentException, "not a folder"),
        (lambda: box.files.read("pipe"), InvalidArgumentException, "not a file"),
        (lambda: box.files.read("hollow"), SandboxException, "CLOCHE_MAX_FILE_BYTES"),
        (lambda: box.files.remove("/home"), InvalidArgumentException, "itself"),
        (lambda: box.files.remove("."), InvalidArgumentException, "itself"),
        (lambda: box.files.make_dir("ls.csv"), InvalidArgumentException, "exists"),
        (lambda: box.files.read("ls.csv"), SandboxException, "executable_rejected"),
        (lambda: box.files.read(".hidden/ls.csv"), SandboxException, "executable_rejected"),
    ]:
        with pytest.raises(kind, match=said):
            call()


def test_any_place_that_code_can_write_takes_any_harmless_file_and_keeps_it(box):
    noise = b"\x01" + random.Random(1).randbytes(2**21 + 5)
    files = {"/tmp/noise.bin": noise, "/workspace/run.sh": b"#!/bin/sh\necho ran\n", "empty": b"", ".git/HEAD": b"x"}
    for path, content in files.items():
        box.files.write(path, content, metadata={"by": path})
    assert box.commands.run("sh /workspace/run.sh; mv empty moved; cp moved empty").stdout == "ran\n"
    box.pause()
    assert {path: bytes(box.connect().files.read(path, format="bytes")) for path in files} == files
    assert [box.files.get_info(path).metadata for path in ("moved", "empty")] == [{"by": "empty"}, None]


def test_write_is_stored_as_the_users_before_it_returns_and_a_script_stays_blocked_elsewhere(server, box):
    box.files.write_files([{"path": "a.csv", "data": "n\n1\n"}, {"path": "run.sh", "data": "echo"}])
    url = f"/v1/containers/{box.sandbox_id}/files"
    found = {
        file["path"]: (file["source"], server.http.get(f"{url}/{file['id']}/content").status_code)
        for file in server.http.get(url).json()["data"]
    }
    assert found == {"/mnt/data/a.csv": ("user", 200), "/mnt/data/run.sh": ("user", 403)}


def test_watcher_reports_what_code_does(box):
    box.files.make_dir("d")
    watcher = box.files.watch_dir("d", recursive=True, include_entry=True)
    box.files.make_dir("d/e")
    box.run_code("import os; print(1, file=open('d/e/a', 'w')); os.rename('d/e/a', 'd/b'); os.rmdir('d/e')")
    events = watcher.get_new_events()
    assert [(event.type.value, event.name) for event in events] == [
        ("create", "e"),
        ("create", "e/a"),
        ("write", "e/a"),
        ("rename", "e/a"),
        ("create", "b"),
        ("remove", "e"),
    ]
    assert (events[4].entry.size, watcher.get_new_events()) == (2, [])
    box.pause()
    box.connect()
    with pytest.raises(SandboxException, match="watchers have ended"):
        watcher.get_new_events()


def test_folders_that_have_gone_do_not_count_against_a_watcher(box):
    box.files.make_dir("/tmp/d")
    watcher = box.files.watch_dir("/tmp/d", recursive=True)
    for _ in range(2):
        box.run_code("import os\nfor n in range(1100): os.mkdir(f'/tmp/d/{n}')")
        assert len(watcher.get_new_events()) == 1100
        box.run_code("for n in range(1100): os.rmdir(f'/tmp/d/{n}')")
        assert len(watcher.get_new_events()) == 1100


def test_watcher_streams_to_the_async_sdk(box):
    async def first_event():
        same, events = await AsyncSandbox.connect(box.sandbox_id), asyncio.Queue()
        watcher = await same.files.watch_dir("/tmp", events.put_nowait)
        await same.commands.run("mkdir /tmp/new")
        event = await events.get()
        await watcher.stop()
        return event.name

    assert asyncio.run(first_event()) == "new"


def test_signed_url_opens_one_path_of_one_sandbox_one_way_for_a_time(server):
    key = server.new_key("signer")
    with Sandbox.create() as first, Sandbox.create(api_key=key) as second, httpx.Client(trust_env=False) as http:
        for box in (first, second):
            http.post(box.upload_url("a.txt"), files={"file": ("x", box.sandbox_id)}).raise_for_status()
        assert [http.get(box.download_url("a.txt", None, 600)).text for box in (first, second)] == [
            first.sandbox_id,
            second.sandbox_id,
        ]
        url, late = second.download_url("a.txt"), second.download_url("a.txt", None, -5)
        later = late.rpartition("=")[0] + f"={int(time.time()) + 600}"
        wrong = (url.replace("a.txt", "b.txt"), second.upload_url("a.txt"), late, later, url.partition("&")[0])
        assert [http.get(each).status_code for each in wrong] == [401] * 5
        assert http.post(url, content="x").status_code == 401
        second.kill()
        assert http.get(url).status_code in (401, 502)
