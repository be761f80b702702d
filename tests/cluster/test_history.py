"""The check of histories can fail: each fault is planted, with real requests, in a history that passed."""

import pytest

from tests.cluster.history import _CELL, History
from tests.support.server import Server


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("history")) as running:
        yield running


def run_again(server, history, token):
    server.run(history.id, history.acknowledged[token]["code"])


def run_what_was_refused(server, history, token):
    history.refused.add(token := "f" * 12)
    server.run(history.id, _CELL.format(token=token, writes=False))


def lose_an_execution(server, history, token):
    history.acknowledged["f" * 12] = history.acknowledged[token]


def lose_a_file(server, history, token):
    (file,) = history.acknowledged[token]["files"]
    server.http.delete(f"{history.path}/files/{file['id']}").raise_for_status()


def secretly(code):
    """The next cell does this first, and prints as any other."""

    def plant(server, history, token):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("tests.cluster.history._CELL", _CELL.replace("\n", f"\n{code}\n", 1))
            history.run(server)

    return plant


def alternate_sandboxes(server, history, token):
    for name in ("another", token):
        secretly(f"open('/tmp/.cache/id', 'w').write('{name}')")(server, history, token)


@pytest.mark.parametrize(
    ("plant", "said"),
    [
        (run_again, "a cell ran twice"),
        (secretly("trail.append(trail[0])"), "a cell ran twice"),
        (run_what_was_refused, "a refused cell ran"),
        (lose_an_execution, "an acknowledged execution was lost"),
        (lose_a_file, "an acknowledged file was lost"),
        (secretly("trail.pop()"), "a variable was silently wrong"),
        (alternate_sandboxes, "two owners"),
    ],
)
def test_planted_fault_is_found(server, monkeypatch, plant, said):
    monkeypatch.setattr("tests.cluster.history._writes", lambda token: True)
    history = History(server.container())
    assert all([history.run(server), history.run(server)])
    history.check(server)
    plant(server, history, next(iter(history.acknowledged)))
    with pytest.raises(AssertionError, match=said):
        history.check(server)
