"""A server whose cache is damaged under it. Its standard runtime is a small one, and needs a package index."""

import os
import shutil
from contextlib import contextmanager
from dataclasses import replace

import pytest
from fastapi.testclient import TestClient

from cloche.api.app import create_app
from cloche.engine.engine import Engine
from cloche.runtimes import description, standard
from tests.runtimes.wheels import wheel_in
from tests.support.server import KEY, eventually

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


@pytest.fixture
def settings(settings, tmp_path, monkeypatch):
    wheel = wheel_in(tmp_path, source="class Model: pass", **{"unused.py": "VALUE = 5"})
    lock = description.lock([*description.GUEST_NEEDS, f"pebble @ {wheel.as_uri()}"], standard.PYTHON)
    (tmp_path / "lock").write_text(lock)
    monkeypatch.setattr(standard, "LOCK", tmp_path / "lock")
    monkeypatch.setattr(standard, "PRELOAD", ())
    return replace(settings, cache=tmp_path / "cache", api_key=KEY, pool_size=1)


@contextmanager
def serving(settings):
    with (
        Engine(settings, lasting=True) as engine,
        TestClient(create_app(engine), headers={"authorization": f"Bearer {KEY}"}) as http,
    ):
        yield http


def run(http, container, code):
    return http.post(f"/v1/containers/{container}/executions", json={"code": code})


def gives(http, container, code="model.slope"):
    execution = run(http, container, code).raise_for_status().json()
    assert execution["notices"] == []
    return execution["result"]


def test_damage_gives_a_503_or_a_rebuild_and_costs_no_variable(settings, tmp_path):
    cache = settings.cache
    with serving(settings) as http:
        stored, awake = (http.post("/v1/containers", json={}).json()["id"] for _ in range(2))
        for container in (stored, awake):
            gives(http, container, "import pebble; model = pebble.Model(); model.slope = 3")
        http.post(f"/v1/containers/{stored}/hibernate").raise_for_status()

        # Files are cut short, and a cell is the first to find out.
        os.truncate(next(cache.glob("guest/*/cloche/guest/snapshot/loading.py")), 0)
        os.truncate(next(cache.glob("runtimes/*/lib/*/site-packages/unused.py")), 0)
        assert gives(http, awake, "import unused; model.slope, unused.VALUE") == "(3, 5)"
        http.post(f"/v1/containers/{awake}/fork").raise_for_status()  # so it has a snapshot, and stays awake

        # All of it is gone, and cannot be built for now.
        cache.rename(tmp_path / "old")
        cache.touch()
        shutil.rmtree(tmp_path / "old")
        eventually(lambda: http.get("/healthz").status_code == 503)
        assert [run(http, container, "1").status_code for container in (stored, awake)] == [503, 503]

        # Probes alone bring it back.
        cache.unlink()
        eventually(lambda: http.get("/healthz").status_code == 200, 600)
        assert [gives(http, stored), gives(http, awake)] == ["3", "3"]

    next(cache.glob("runtimes/*/lib/*/site-packages/pebble.py")).unlink()
    with serving(settings) as http:
        assert gives(http, stored) == "3"
