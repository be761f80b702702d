"""What comes before the first downloads, and what goes on beside them."""

import threading
from dataclasses import replace

import pytest

import cloche
from cloche.core.errors import IsolationUnavailable
from cloche.core.steps import step
from cloche.engine.first_run import begin_fetching_model
from cloche.models.embedded import weights
from cloche.sandbox.confine import doctor


@pytest.fixture
def cold(settings, tmp_path):
    return replace(settings, cache=tmp_path / "cache")


def test_a_machine_that_can_run_no_sandbox_downloads_nothing(cold, monkeypatch):
    monkeypatch.setattr(doctor, "_probe", lambda: ("Operation not permitted", ""))
    with pytest.raises(IsolationUnavailable, match="namespaces"):
        begin_fetching_model(cold, None)
    with pytest.raises(IsolationUnavailable, match="namespaces"):
        cloche.open(home=cold.home, cache=cold.cache)
    assert not cold.cache.exists()


def test_the_model_is_fetched_while_the_caller_goes_on(cold, monkeypatch):
    may_finish = threading.Event()
    monkeypatch.setattr(weights, "_fetch", lambda _, target: may_finish.wait(60) and target.touch())
    wait = begin_fetching_model(cold, None)
    assert not list(cold.cache.glob("models/*.gguf"))
    may_finish.set()
    assert wait().is_file()


def test_a_remote_model_needs_no_download(cold):
    assert begin_fetching_model(replace(cold, model_url="http://127.0.0.1:9/v1"), None)() is None
    assert not cold.cache.exists()


def test_a_log_gets_each_quarter_of_a_step_once(capsys):
    with step("Fetching") as report:
        for share in (0, 0.1, 0.3, 0.4, 0.8, 1):
            report(share)
    *lines, last = capsys.readouterr().err.splitlines()
    assert lines == ["Fetching. This happens once.", "Fetching: 25%", "Fetching: 75%"]
    assert last.startswith("Fetching: done in")
