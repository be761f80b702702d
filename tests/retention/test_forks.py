"""A fork owns its history: nothing that happens to its parent reaches it."""

import pytest

from tests.retention.traces import await_gone, delete, exists, get, new_mark, post, spelt, take_turn
from tests.support.responses import PNG
from tests.support.scripted import Run, Say

CHART = "import matplotlib.pyplot as plt; plt.plot([1, 2]); plt.show(); print(sum(range(100)))"


def content(server, file):
    return (
        server.http.get(f"/v1/containers/{file['container_id']}/files/{file['id']}/content").raise_for_status().content
    )


def history(server, container_id):
    return get(server, f"/v1/containers/{container_id}/executions?order=asc")["data"]


def test_fork_of_a_fork_has_every_cell_and_version_when_its_ancestors_are_gone(server):
    mark, parent = new_mark(), server.container()
    cells = [f"open('a.txt', 'w').write({spelt(mark)})", f"open('a.txt', 'w').write('two'); print('{parent}', end='')"]
    for cell in cells:
        server.run(parent, cell)
    child = post(server, f"/v1/containers/{parent}/fork")["id"]
    server.run(parent, "only_in_parent = 1")
    server.run(child, "x = 3")
    grandchild = post(server, f"/v1/containers/{child}/fork")["id"]
    for ancestor in (parent, child):
        delete(server, f"/v1/containers/{ancestor}")

    assert server.run(grandchild, "x")["number"] == 4
    first, second, *_ = listed = history(server, grandchild)
    assert [(each["code"], each["container_id"]) for each in listed] == [
        (c, grandchild) for c in [*cells, "x = 3", "x"]
    ]
    assert get(server, f"/v1/containers/{grandchild}/executions/{second['id']}")["stdout"] == parent
    assert [content(server, each["files"][0]) for each in (first, second)] == [mark.encode(), b"two"]
    assert get(server, f"/v1/containers/{grandchild}/files")["data"][0]["id"] == second["files"][0]["id"]
    notebook = get(server, f"/v1/containers/{grandchild}/notebook")
    assert [cell["source"] for cell in notebook["cells"][1:]] == [*cells, "x = 3", "x"]
    delete(server, f"/v1/containers/{grandchild}")
    await_gone(server, mark)


def test_forked_conversation_keeps_its_turns_charts_and_receipts(server):
    mark, parent = new_mark(), post(server, "/v1/conversations")["id"]
    post(server, f"/v1/conversations/{parent}/cells", code=f"print({spelt(mark)})")
    server.model.script(Run(CHART), Say("It is 4,950."))
    before = take_turn(server, parent, "")
    child = post(server, f"/v1/conversations/{parent}/fork")["id"]
    fork = post(server, f"/v1/conversations/{child}/fork")
    for ancestor in (parent, child):
        delete(server, f"/v1/conversations/{ancestor}")
    assert not exists(server, f"/v1/containers/{before['steps'][0]['execution']['container_id']}")

    cell, turn = get(server, f"/v1/conversations/{fork['id']}/turns?order=asc")["data"]
    assert cell["steps"][0]["execution"]["stdout"] == f"{mark}\n"
    assert (turn["question"], turn["text"]) == (before["question"], "It is 4,950.")
    (step,), (claim,), (chart,) = turn["steps"], turn["grounding"]["claims"], turn["files"]
    assert (step["execution"]["stdout"], claim["source"]["line"], claim["execution_id"]) == (
        "4950\n",
        "4950",
        step["id"],
    )
    assert (chart["container_id"], content(server, chart)[:8]) == (fork["container_id"], PNG)
    assert get(server, f"/v1/responses/{turn['id']}")["conversation"]["id"] == fork["id"]
    assert exists(server, receipt := f"/v1/receipts/{before['grounding']['receipt_id']}")

    server.model.script(Say("It was 4,950."))
    assert take_turn(server, fork["id"], "")["grounding"]["claims"][0]["execution_id"] == step["id"]
    delete(server, f"/v1/conversations/{fork['id']}")
    assert not exists(server, receipt)
    await_gone(server, mark)


@pytest.mark.slow
def test_inherited_and_new_receipts_replay_without_the_parent(server):
    parent = server.container()
    server.http.post(f"/v1/containers/{parent}/files", files={"file": ("n.txt", b"100")}).raise_for_status()
    server.run(parent, "n = int(open('n.txt').read()); open('n.txt', 'w').write('0')")
    server.model.script(
        Run(CHART.replace("100", "n")), Say("It is 4,950."), Run("print(sum(range(2 * n)))"), Say("It is 19,900.")
    )
    answers = [post(server, f"/v1/containers/{parent}/answers", question="The sum?")]
    fork = post(server, f"/v1/containers/{parent}/fork")["id"]
    delete(server, f"/v1/containers/{parent}")
    answers.append(post(server, f"/v1/containers/{fork}/answers", question="And of twice as many?"))
    for answer in answers:
        done = server.cli("verify", answer["grounding"]["receipt_id"], "--replay")
        assert done.returncode == 0, done.stdout + done.stderr
