"""Three real servers on PostgreSQL and S3: first as users see them, then under load while everything fails in turn."""

import json
import random
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import pytest
from e2b import Sandbox, TimeoutException

from tests.cluster.history import History
from tests.support.cable import Cable
from tests.support.scripted import Hang
from tests.support.server import Server, cloche, environment, events, eventually
from tests.support.services import free_ports

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]
INTERPRETER = [{"type": "code_interpreter", "container": {"type": "auto"}}]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, postgresql, s3):
    """They start at once on an empty database. The last reaches it through a cable. The last test ends two."""
    shared = {"database_url": postgresql.new_database(), "blob_url": s3.new_prefix()}
    with ExitStack() as stack:
        cable = stack.enter_context(Cable(postgresql.port))
        urls = [shared["database_url"]] * 2 + [shared["database_url"].replace(f":{postgresql.port}", f":{cable.port}")]
        common = {"blob_url": shared["blob_url"], "lease_s": 8, "snapshot_delay_s": 0.3, "stop_grace_s": 45}
        nodes = [
            Server(tmp_path_factory.mktemp("node"), database_url=url, node_port=port, **common)
            for url, port in zip(urls, free_ports(3), strict=True)
        ]
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(stack.enter_context, nodes))

        def owner_of(container_id):
            query = "SELECT door FROM containers JOIN leases USING (owner) WHERE id = %s"
            with postgresql.connect(shared["database_url"]) as connection:
                ports = [str(json.loads(door)["port"]) for (door,) in connection.execute(query, [container_id])]
            return next((node for node in nodes if node.env["CLOCHE_NODE_PORT"] in ports), None)

        yield SimpleNamespace(nodes=nodes, cable=cable, shared=shared, owner_of=owner_of)


def ask(node, code, **fields):
    body = {"model": "any", "input": f"```python\n{code}\n```", "tools": INTERPRETER, **fields}
    return node.http.post("/v1/responses", json=body).raise_for_status().json()


def test_e2b_command_is_reached_through_any_node(cluster):
    urls = [{"api_url": f"{n.url}/e2b", "sandbox_url": f"{n.url}/e2b", "api_key": n.key} for n in cluster.nodes]
    with Sandbox.create(**urls[0]) as first:
        second, third = (Sandbox.connect(first.sandbox_id, **each) for each in urls[1:])
        cat = first.commands.run("tee copy.txt", background=True, stdin=True)
        assert [[each.pid for each in box.commands.list()] for box in (second, third)] == [[cat.pid]] * 2
        watcher, again = second.files.watch_dir("/tmp"), second.commands.connect(cat.pid)
        third.commands.send_stdin(cat.pid, "é")
        third.commands.close_stdin(cat.pid)
        assert (cat.wait().stdout, again.wait().stdout) == ("é", "é")
        for box in (first, second, third):
            box.files.write("/tmp/a.txt", "a" * 2_000_000)
            assert (len(box.files.read("/tmp/a.txt")), box.files.read("copy.txt")) == (2_000_000, "é")
            assert box.get_metrics()[0].mem_used
            sleeper = first.commands.run("sleep 200", background=True)
            assert box.commands.kill(sleeper.pid)
        assert watcher.get_new_events()[0].name == "a.txt"
        sleepers = [box.commands.run("sleep 200", background=True) for box in (first, second, third)]
    for sleeper in sleepers:
        with pytest.raises(TimeoutException, match="killed"):
            sleeper.wait()


def test_cell_waits_on_one_node_for_a_result_that_comes_through_another(cluster):
    first, second, third = cluster.nodes
    container = third.container()
    third.run(container, "kept = 40")
    function = {"type": "function", "name": "more", "allowed_callers": ["programmatic"]}
    tools = [{"type": "code_interpreter", "container": container}, function]
    paused = ask(first, "print(kept + int(await more()))", tools=tools)
    result = {"type": "function_call_output", "call_id": paused["output"][-1]["call_id"], "output": "2"}
    body = {"input": [result], "tools": tools, "previous_response_id": paused["id"]}
    assert second.http.post("/v1/responses", json=body).json()["output"][0]["result"] == "42\n"


def test_key_upload_and_stream_work_through_any_node(cluster):
    first, second, third = cluster.nodes
    with third.client(first.new_key("acme")) as acme:
        assert acme.get("/v1/containers").json()["data"] == []
    container = first.container()
    seen = first.run(container, "import os; counter = (n for n in range(9)); list(os.environ)")["result"]
    assert ("PATH" in seen, "AWS_" in seen, "DATABASE" in seen) == (True, False, False)
    path = f"/v1/containers/{container}"
    second.http.post(f"{path}/files", files={"file": ("a.csv", b"n\n7\n")}).raise_for_status()
    code = "print(next(counter), open('a.csv').read().split()[1])"
    *output, last = events(third.http.post(f"{path}/executions", json={"code": code, "stream": True}))
    assert "".join(event["text"] for event in output) == last["execution"]["stdout"] == "0 7\n"


def test_conversation_receipt_and_background_response_work_through_any_node(cluster):
    first, second, third = cluster.nodes
    conversation = first.http.post("/v1/conversations", json={}).json()["id"]
    ask(first, "total = sum(range(1000)); print(total)", conversation=conversation)
    answer = ask(second, "print(total * 3)", conversation=conversation)
    assert "1498500" in answer["output"][-1]["content"][0]["text"]
    receipt = third.http.get(f"/v1/receipts/{answer['grounding']['receipt_id']}").json()
    assert receipt["signatures"][0]["keyid"] in first.http.get("/v1/receipt_keys").text

    first.model.script(hang := Hang())
    started = ask(first, "1", background=True)
    assert hang.reached.wait(60)
    assert second.http.get(f"/v1/responses/{started['id']}").json()["status"] == "in_progress"
    assert third.http.post(f"/v1/responses/{started['id']}/cancel").json()["status"] == "cancelled"
    assert hang.dropped.wait(60)


def test_backup_beside_servers_restores_to_one_machine_and_moves_to_a_new_cluster(cluster, shared, tmp_path):
    node = cluster.nodes[1]
    answer = ask(node, "kept = {'a': sum(range(9))}; open('kept.txt', 'w').write('bytes'); print(kept['a'])")
    container = next(item["container_id"] for item in answer["output"] if "container_id" in item)
    node.http.post(f"/v1/containers/{container}/hibernate").raise_for_status()
    receipt = answer["grounding"]["receipt_id"]
    single, moved = environment(tmp_path / "single"), environment(tmp_path / "moved", **shared)
    for arguments, env in (
        (("backup", tmp_path / "backup"), node.env),
        (("restore", tmp_path / "backup"), single),
        (("copy", tmp_path / "single"), moved),
        (("verify", receipt), moved),
    ):
        done = cloche(*arguments, env=env)
        assert done.returncode == 0, done.stderr
    ran = cloche("run", "--container", container, "-c", "print(kept, open('kept.txt').read())", env=moved)
    assert (ran.stdout, ran.stderr) == ("{'a': 36} bytes\n", "")


@contextmanager
def load(histories, healthy):
    """Callers that send cells to random nodes, as a load balancer would."""
    stop = threading.Event()

    def call():
        while not stop.wait(random.uniform(0.05, 0.4)):
            random.choice(histories).run(random.choice(healthy))

    with ThreadPoolExecutor(4) as pool:
        callers = [pool.submit(call) for _ in range(4)]
        try:
            yield
        finally:
            stop.set()
    for caller in callers:
        caller.result()


def test_history_holds_while_nodes_and_stores_fail(cluster, postgresql, s3):
    killed, paused, cut_off = cluster.nodes
    healthy, histories = list(cluster.nodes), []

    def container_on(node):
        while True:
            history = History(node.container())
            eventually(lambda history=history: history.run(node))
            if cluster.owner_of(history.id) is node:
                histories.append(history)
                return history

    def all_are_served():
        for history in histories:
            eventually(lambda history=history: history.run(random.choice(healthy)), 180)

    def is_refused(history, node):
        before = len(history.refused)
        return not history.run(node) and len(history.refused) > before

    @contextmanager
    def losing(node):
        history = container_on(node)
        healthy.remove(node)
        yield history
        all_are_served()
        assert cluster.owner_of(history.id) is not node

    def returns(node):
        eventually(lambda: "The lease lapsed" in node.log and node.http.get("/healthz").status_code == 200)
        healthy.append(node)

    container_on(killed)
    with load(histories, healthy):
        try:
            with losing(paused):
                paused.process.send_signal(signal.SIGSTOP)
        finally:
            paused.process.send_signal(signal.SIGCONT)
        returns(paused)

        with losing(cut_off) as history:
            cluster.cable.cut()
            assert is_refused(history, cut_off)
            eventually(lambda: cut_off.http.get("/healthz").status_code == 503)
        cluster.cable.mend()
        returns(cut_off)

        for service, how in ((postgresql, signal.SIGQUIT), (s3, None)):  # SIGQUIT is a crash, with no checkpoint
            service.stop(how)
            try:
                eventually(lambda: all(is_refused(histories[0], node) for node in healthy))
            finally:
                service.start()
            all_are_served()

        with losing(killed):
            killed.stop(signal.SIGKILL)

        with losing(paused) as drained:
            assert paused.stop() == 0
    for history in histories:
        history.check(cut_off)
    assert [each["notices"] for each in drained.acknowledged.values() if each["notices"]] == []
    counts = {
        kind: sum(len(getattr(each, kind)) for each in histories) for kind in ("acknowledged", "refused", "unknown")
    }
    print(counts)
