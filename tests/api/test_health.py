from fastapi.testclient import TestClient

from cloche.api.app import create_app
from cloche.api.native.dialect import PROBES
from cloche.api.server import health
from cloche.engine.engine import Engine


def test_a_full_disk_fails_the_probe_until_there_is_room_again(settings, monkeypatch):
    monkeypatch.setattr(health, "TRUSTED_FOR_S", 0)
    with Engine(settings, lasting=False) as engine, TestClient(create_app(engine, [PROBES])) as http:
        assert http.get("/healthz").status_code == http.head("/healthz").status_code == 200
        with monkeypatch.context() as full:
            full.setattr("cloche.store.sql.sqlite.spare_bytes", lambda *_, **__: -1)
            refusal = http.get("/healthz")
        assert (refusal.status_code, refusal.json()["error"]["code"]) == (503, "storage_full")
        assert str(settings.home) not in refusal.text
        assert http.get("/healthz").status_code == 200
