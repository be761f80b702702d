"""The cookie stands for a key, but only for the console's own page."""

import re
from contextlib import closing
from dataclasses import replace

import pytest

from cloche.core.callers import Caller
from cloche.core.errors import Unauthorized
from cloche.engine.sign_ins import LINK_S, SIGN_IN_S, SignIns
from cloche.store.store import Store

CONSOLE = {"x-cloche-console": "1"}


@pytest.fixture
def anonymous(server):
    with server.client(None) as http:
        yield http


def sign_in(http, headers=CONSOLE, **credential):
    return http.post("/v1/sign_in", json=credential, headers=headers)


def test_the_printed_link_signs_in_once(server, anonymous):
    token = re.search(r"/#/link/(\w+)", server.output)[1]
    first = sign_in(anonymous, link=token)
    assert {"HttpOnly", "SameSite=strict"} <= set(first.headers["set-cookie"].split("; "))
    assert anonymous.get("/v1/sign_in").json() == first.json() | {"tenant": "default", "operator": True}
    assert sign_in(anonymous, link=token).json()["error"]["code"] == "bad_link"
    assert token not in server.log


def test_the_cookie_is_secure_behind_tls(server, anonymous):
    origin = {"origin": server.url.replace("http:", "https:")}
    assert "Secure" in sign_in(anonymous, CONSOLE | origin, key=server.key).headers["set-cookie"]


@pytest.mark.parametrize(
    ("content", "status"), [('{"key": "wrong"}', 401), ("{}", 401), ("[", 400), ('{"key": 1}', 400), (" " * 5000, 413)]
)
def test_a_bad_sign_in_sets_no_cookie(anonymous, content, status):
    assert anonymous.post("/v1/sign_in", content=content, headers=CONSOLE).status_code == status
    assert not anonymous.cookies


@pytest.mark.parametrize(
    "headers",
    [
        {},
        CONSOLE | {"origin": "http://127.0.0.1:1"},
        CONSOLE | {"origin": "null"},
        CONSOLE | {"sec-fetch-site": "same-site"},
        CONSOLE | {"sec-fetch-site": "cross-site"},
    ],
)
def test_another_page_can_neither_use_the_cookie_nor_sign_in(server, anonymous, headers):
    sign_in(anonymous, key=server.key)
    assert anonymous.post("/v1/containers", headers=CONSOLE | {"origin": server.url}).status_code == 200
    assert anonymous.post("/v1/containers", headers=headers).json()["error"]["code"] == "forged_request"
    assert sign_in(anonymous, headers, key=server.key).status_code == 403
    assert anonymous.get("/v1/containers", headers=headers).status_code == (403 if headers else 200)


def test_a_foreign_host_gets_no_console_but_a_key_works_there(server, anonymous):
    sign_in(anonymous, key=server.key)
    ((name, token),) = anonymous.cookies.items()
    port = server.url.rpartition(":")[2]
    foreign = {"host": f"rebound.example:{port}", "cookie": f"{name}={token}"}
    for path in ("/", "/v1/containers"):
        assert "CLOCHE_CONSOLE_HOSTS" in anonymous.get(path, headers=foreign).json()["error"]["message"]
    assert sign_in(anonymous, CONSOLE | foreign, key=server.key).status_code == 403
    assert server.http.post("/v1/containers", headers=foreign | {"origin": "https://app.example"}).status_code == 200
    assert anonymous.get("/v1/containers", headers=foreign | {"host": f"localhost:{port}"}).status_code == 401


def test_signing_out_ends_a_copied_cookie_too(server, anonymous):
    sign_in(anonymous, key=server.key)
    copied = {"cookie": "=".join(*anonymous.cookies.items())}
    anonymous.delete("/v1/sign_in", headers=CONSOLE)
    assert not anonymous.cookies
    assert anonymous.get("/v1/sign_in", headers=copied).json()["error"]["code"] == "signed_out"


def test_revoking_a_key_signs_its_browsers_out(server, anonymous):
    key = server.http.post("/v1/keys").json()
    assert sign_in(anonymous, key=key["secret"]).json()["key_id"] == key["id"]
    server.http.delete(f"/v1/keys/{key['id']}").raise_for_status()
    assert anonymous.get("/v1/sign_in").status_code == 401


def test_links_and_sign_ins_expire_and_end_with_the_configured_key(settings):
    with closing(Store(settings)) as store:
        sign_ins, caller = SignIns(replace(settings, api_key="old"), store), Caller("default", True)
        with pytest.raises(Unauthorized):
            sign_ins.redeem(sign_ins.new_link(1), 1 + LINK_S)
        token = sign_ins.start(caller, "localhost", 1)
        assert sign_ins.caller(token, "localhost", SIGN_IN_S) == caller
        with pytest.raises(Unauthorized):
            sign_ins.caller(token, "localhost", 1 + SIGN_IN_S)
        with pytest.raises(Unauthorized):
            SignIns(replace(settings, api_key="new"), store).caller(token, "localhost", 2)
