"""The life of a sandbox, through E2B's SDK."""

import os
from datetime import timedelta

import pytest
from e2b import (
    AuthenticationException,
    InvalidArgumentException,
    SandboxException,
    SandboxNotFoundException,
    SandboxNotRunningException,
    SandboxQuery,
    SandboxState,
    TimeoutException,
)
from e2b_code_interpreter import Sandbox

from tests.retention.traces import await_gone, is_on_disk, new_mark
from tests.support.server import eventually


def test_pause_keeps_variables_and_kill_ends_everything(server, box):
    box.run_code("x = 41")
    assert (box.pause(), box.pause(), box.is_running()) == (True, False, False)
    assert box.get_info().state == SandboxState.PAUSED
    with pytest.raises(TimeoutException, match="paused"):
        box.run_code("x")
    woken = Sandbox.connect(box.sandbox_id).run_code("x + 1")
    assert (woken.text, woken.logs.stderr) == ("42", [])

    assert (box.kill(), box.kill(), box.is_running()) == (True, False, False)
    assert server.http.get(f"/v1/containers/{box.sandbox_id}").status_code == 404
    with pytest.raises(SandboxNotFoundException):
        Sandbox.connect(box.sandbox_id)
    for call in (lambda: box.files.list("."), lambda: box.files.read("a"), lambda: box.commands.run("true")):
        with pytest.raises(SandboxNotRunningException):
            call()


def test_what_a_pause_loses_is_named(box):
    box.run_code("numbers = (n for n in range(9))")
    box.pause()
    assert "numbers" in "".join(box.connect().run_code("1").logs.stderr)


def test_time_out_pauses_unless_asked_to_kill(server, box):
    box.run_code("x = 41")
    box.set_timeout(1)
    eventually(lambda: not box.is_running())
    assert box.connect(timeout=600).run_code("x").text == "41"
    end = box.get_info().end_at
    assert box.connect(timeout=5).get_info().end_at == end

    doomed = Sandbox.create(timeout=0, lifecycle={"on_timeout": "kill"})
    assert not doomed.is_running()
    assert server.http.get(f"/v1/containers/{doomed.sandbox_id}").status_code == 404
    with Sandbox.create(timeout=0, lifecycle={"on_timeout": "pause", "auto_resume": True}) as sleeper:
        assert sleeper.commands.run("echo awake").stdout == "awake\n"


def test_sandbox_is_killed_on_time_with_nobody_looking_unless_it_was_paused(server):
    mark, kill = new_mark(), {"on_timeout": "kill"}
    doomed, spared = Sandbox.create(lifecycle=kill), Sandbox.create(lifecycle=kill)
    doomed.files.write("a.txt", mark)
    spared.pause()
    doomed.set_timeout(1)
    await_gone(server, mark)
    assert spared.connect().commands.run("echo here").stdout == "here\n"


def test_removing_a_folder_deletes_every_version_of_its_files(server, box):
    old, new, other = new_mark(), new_mark(), new_mark()
    for path, text in (("data/a.txt", old), ("data/a.txt", new), ("Data/a.txt", other), ("Data/a.txt", "later")):
        box.files.write(path, text)
    box.files.remove("data")
    await_gone(server, old, new)
    assert is_on_disk(server, other)


def test_list_filters_and_pages():
    metadata = {"team & co": f"é=100% {os.urandom(4).hex()}"}
    ids = [Sandbox.create(metadata=metadata | {"n": str(n)}).sandbox_id for n in range(3)]
    Sandbox.create(metadata={"team & co": "other"})
    Sandbox.pause(ids[1])

    def listed(**query):
        pages, found = Sandbox.list(SandboxQuery(metadata=metadata, **query), limit=2, order="asc"), []
        while pages.has_next:
            found.append([info.sandbox_id for info in pages.next_items()])
        return [page for page in found if page]  # a filter may leave the last one empty

    assert listed() == [ids[:2], ids[2:]]
    assert listed(state=[SandboxState.RUNNING]) == [ids[::2]]
    assert listed(state=[SandboxState.RUNNING, SandboxState.PAUSED], template="absent") == []
    assert listed(started_after=Sandbox.get_info(ids[2]).end_at) == []


def test_options_are_honoured_and_a_repeated_request_makes_one_sandbox():
    options = {"memory_mb": 512, "envs": {"COLOUR": "grey"}, "idempotency_key": os.urandom(8).hex()}
    with Sandbox.create("standard", allow_internet_access=False, **options) as first:
        assert Sandbox.create(**options).sandbox_id == first.sandbox_id
        assert (first.get_info().memory_mb, first.get_info().template_id) == (512, "standard")
        probe = "import os; os.environ['COLOUR']"
        assert [first.run_code(probe, envs=envs).text for envs in ({"COLOUR": "red"}, None)] == ["red", "grey"]
        assert first.commands.run("echo $COLOUR $SIZE", envs={"SIZE": "9"}).stdout == "grey 9\n"


def test_fork_is_independent(box):
    box.run_code("x = [1]")
    (copy,) = box.fork()
    with copy:
        assert (copy.run_code("x.append(2); x").text, box.run_code("x").text) == ("[1, 2]", "[1]")


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"template": "absent"}, "no runtime named 'absent'"),
        ({"network": {"allow_out": ["0.0.0.0/0"]}}, "Internet access is not supported"),
        ({"network": {"allow_out": ["example.invalid"]}}, "does not let code reach example.invalid"),
        ({"cpu_count": 999}, "CLOCHE_CPUS"),
        ({"memory_mb": 10**7}, "CLOCHE_MEMORY_LIMIT"),
        ({"envs": {"A=B": "c"}}, "'A=B'"),
        ({"timeout": -1}, "timeout"),
    ],
)
def test_sandbox_that_cannot_be_had_is_refused_by_name(options, said):
    with pytest.raises(SandboxException, match=said):
        Sandbox.create(**options)


def test_features_that_are_lacking_are_named(server, box):
    for call, said in [
        (lambda: box.run_code("1", language="r"), "language 'r'"),
        (lambda: box.create_code_context(language="java"), "language 'java'"),
        (lambda: box.pause(keep_memory=False), "without memory"),
    ]:
        with pytest.raises(SandboxException, match=said) as raised:
            call()
        assert type(raised.value) in (SandboxException, InvalidArgumentException)
    assert box.get_host(3000).endswith(".no-public-ports.cloche.invalid")


def test_snapshot_outlives_its_sandbox_and_starts_others(server):
    name = os.urandom(4).hex()
    with Sandbox.create(envs={"COLOUR": "grey"}) as first:
        first.run_code("import os; x = [1]")
        snapshot = first.create_snapshot(name=name)
        first.run_code("x.append(2)")
    assert [each.snapshot_id for each in Sandbox.list_snapshots(name=name).next_items()] == [snapshot.snapshot_id]
    with pytest.raises(SandboxException, match="no runtime"):
        Sandbox.create(snapshot.snapshot_id, api_key=server.new_key("stranger"))
    with Sandbox.create(name, metadata={"n": "2"}) as second:
        assert (Sandbox.delete_snapshot(name), Sandbox.delete_snapshot(snapshot.snapshot_id)) == (True, False)
        assert (second.run_code("x, os.environ['COLOUR']").text, second.get_info().metadata) == (
            "([1], 'grey')",
            {"n": "2"},
        )


def test_name_of_a_users_snapshot_means_nothing_to_their_tenant_or_its_administrator(server):
    tenant, ann = server.new_key("firm"), server.new_key("firm", user="ann")
    boss, made = server.new_key("firm", user="boss", admin=True), {}
    for key in (tenant, ann):
        with Sandbox.create(api_key=key) as box:
            made[key] = box.create_snapshot(name="shared").snapshot_id
    assert [Sandbox.delete_snapshot("shared", api_key=key) for key in (boss, tenant)] == [False, True]
    assert [each.snapshot_id for each in Sandbox.list_snapshots(api_key=tenant).next_items()] == [made[ann]]


def test_metrics_are_of_this_moment(box):
    box.run_code("held = b'x' * 50_000_000; open('a.txt', 'w').write('a' * 1234)")
    (now,) = box.get_metrics()
    assert (50_000_000 < now.mem_used < now.mem_total, now.disk_used) == (True, 1234)
    assert box.get_metrics(end=now.timestamp - timedelta(minutes=1)) == []


def test_token_is_for_one_sandbox_and_dies_with_its_key(server, box):
    with pytest.raises(AuthenticationException):
        Sandbox.create(api_key="wrong")
    key = server.new_key("boxed")
    with pytest.raises(SandboxNotFoundException):
        Sandbox.connect(box.sandbox_id, api_key=key)
    theirs, neighbour = Sandbox.create(api_key=key), Sandbox.create()

    def health(sandbox, token):
        headers = {"e2b-sandbox-id": sandbox.sandbox_id, "x-access-token": token}
        return server.http.get("/e2b/health", headers=headers).status_code

    tokens = [box.traffic_access_token, neighbour.traffic_access_token, theirs.traffic_access_token, "", server.key]
    assert [health(box, token) for token in tokens] == [204, 401, 502, 401, 401]
    assert theirs.is_running()
    tenant, key_id, proof = theirs.traffic_access_token.split(":")
    assert server.cli("keys", "revoke", key_id).returncode == 0
    with pytest.raises(AuthenticationException, match="revoked"):
        theirs.files.list(".")
    assert health(theirs, f"{tenant}::{proof}") == 401


def test_sandboxes_can_be_killed_while_paging():
    query = SandboxQuery(metadata={"batch": os.urandom(4).hex()})
    made = {Sandbox.create(metadata=query.metadata).sandbox_id for _ in range(5)}
    pages, killed = Sandbox.list(query, limit=2), set()
    while pages.has_next:
        killed |= {info.sandbox_id for info in pages.next_items() if Sandbox.kill(info.sandbox_id)}
    assert killed == made


def test_an_idempotency_key_is_no_name_for_the_container(server):
    with Sandbox.create(idempotency_key=os.urandom(8).hex()) as sandbox:
        assert server.http.get(f"/v1/containers/{sandbox.sandbox_id}").json()["alias"] is None
