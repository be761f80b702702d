"""A real server whose cache is damaged under it. Building the runtime again needs uv's cache or a package index."""

import os
import shutil

import pytest

from tests.support.server import Server, eventually

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1200)]
FIT = "from sklearn.linear_model import LinearRegression\nmodel = LinearRegression().fit([[0], [1]], [0, 3])"
PREDICT = "round(float(model.predict([[2]])[0]))"


def predicts(server, container):
    execution = server.run(container, PREDICT)
    return (execution["result"], execution["notices"]) == ("6", [])


def test_damage_gives_a_503_or_a_rebuild_and_costs_no_model(tmp_path):
    cache = tmp_path / "cache"
    with Server(tmp_path / "home", cache=cache) as server:
        stored, awake = server.container(), server.container()
        for container in (stored, awake):
            assert server.run(container, FIT)["status"] == "ok"
        server.http.post(f"/v1/containers/{stored}/hibernate").raise_for_status()

        # The guest's code is damaged, and a cell is the first to find out.
        os.truncate(next(cache.glob("guest/*/cloche/guest/snapshot/loading.py")), 0)
        assert predicts(server, awake)

        # All is gone, and cannot be built for now.
        cache.rename(tmp_path / "old")
        cache.touch()
        shutil.rmtree(tmp_path / "old")
        eventually(lambda: server.http.get("/healthz").status_code == 503)
        for container in (stored, awake):
            assert server.http.post(f"/v1/containers/{container}/executions", json={"code": "1"}).status_code == 503

        # Probes alone bring it back.
        cache.unlink()
        eventually(lambda: server.http.get("/healthz").status_code == 200, 600)
        assert predicts(server, stored)
        assert predicts(server, awake)
        assert server.run(awake, "import sympy")["status"] == "ok"

        # A library is damaged while the server is down.
        server.stop()
        shutil.rmtree(next(cache.glob("runtimes/*/lib/*/site-packages/sklearn/linear_model")))
        server.start()
        assert predicts(server, stored)
    shutil.rmtree(cache)
