import pytest
from e2b_code_interpreter import Sandbox


@pytest.fixture(autouse=True)
def _aimed_at_the_server(server, monkeypatch):
    url = f"{server.url}/e2b"
    for name, value in {"E2B_API_URL": url, "E2B_SANDBOX_URL": url, "E2B_API_KEY": server.key, "no_proxy": "*"}.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def box():
    with Sandbox.create(timeout=600) as sandbox:
        yield sandbox
