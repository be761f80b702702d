"""Single sign-on, against a real provider on loopback."""

import asyncio
import ssl
import threading
from contextlib import contextmanager
from dataclasses import replace
from urllib.parse import parse_qs, urlsplit

import httpx
import pytest
from joserfc.jwk import RSAKey

from cloche.core.errors import Unauthorized, Unavailable
from cloche.engine.home import Home
from cloche.engine.sso import SingleSignOn
from tests.people.calls import get, listed, post
from tests.support.certificates import self_signed
from tests.support.provider import Provider
from tests.support.server import Server
from tests.support.services import free_ports

pytestmark = pytest.mark.slow
CONSOLE = {"x-cloche-console": "1"}
RULES = {"sso_tenant_claim": "org", "sso_user_roles": "staff", "sso_admin_roles": "leads"}


@pytest.fixture(scope="module")
def guarded(provider, tmp_path_factory):
    provider.add("1", email="Ann@example.com", org="acme", groups=["staff"])
    provider.add("2", email="root@example.com", org="acme", groups=["leads"])
    provider.add("3", email="guest@example.com", org="acme", groups=["guests"])
    with Server(tmp_path_factory.mktemp("sso"), **provider.settings, **RULES) as server:
        yield server


def to_the_provider(browser, **form):
    """The URL to which the provider sends the browser back."""
    url = post(browser, "/v1/sign_in/sso", headers=CONSOLE | {"origin": str(browser.base_url)})["url"]
    assert parse_qs(urlsplit(url).query)["code_challenge_method"] == ["S256"]
    return browser.post(url, data=form).headers["location"]


def sign_in(browser, **form):
    return browser.get(to_the_provider(browser, **form)).headers["location"]


def test_claims_give_the_user_tenant_and_role(guarded, server):
    assert [get(each.http, "/v1/sign_in/options")["sso"] for each in (guarded, server)] == [True, False]
    with guarded.client(None) as ann, guarded.client(None) as root:
        assert (sign_in(ann, sub="1"), sign_in(root, sub="2")) == ("/#/", "/#/")
        shown = [[get(each, "/v1/sign_in")[name] for name in ("tenant", "user", "admin")] for each in (ann, root)]
        assert shown == [["acme", "ann@example.com", False], ["acme", "root@example.com", True]]
        anns, roots = (post(each, "/v1/conversations", headers=CONSOLE)["id"] for each in (ann, root))
        assert (listed(ann, "/v1/conversations"), listed(root, "/v1/conversations")) == ([anns], [roots, anns])
        for more in ({"user": "root@example.com"}, {"admin": True}, {"operator": True}):
            assert ann.post("/v1/keys", json=more, headers=CONSOLE).status_code == 403
        # A sandbox's token would outlast the sign-in.
        assert ann.post("/e2b/sandboxes", json={"templateID": "base"}, headers=CONSOLE).status_code == 401
        with guarded.client(post(ann, "/v1/keys", headers=CONSOLE)["secret"]) as script:
            assert listed(script, "/v1/conversations") == [anns]


def test_each_refusal_has_its_reason_and_signs_nobody_in(guarded):
    with guarded.client(None) as browser, guarded.client(None) as other:
        assert sign_in(browser, sub="3") == "/#/refused/sso_not_allowed"
        assert sign_in(browser, action="deny") == "/#/refused/sso_denied"
        back = to_the_provider(other, sub="1")
        assert browser.get(back).headers["location"] == "/#/refused/sso_expired"
        to_the_provider(browser, sub="1")
        assert browser.get(back).headers["location"] == "/#/refused/sso_expired"
        # Someone else's code, under this browser's own state.
        own, theirs = (parse_qs(urlsplit(url).query) for url in (to_the_provider(browser, sub="1"), back))
        mixed = browser.get("/v1/sign_in/callback", params={"state": own["state"], "code": theirs["code"]})
        assert mixed.headers["location"] == "/#/refused/sso_failed"
        assert browser.get("/v1/sign_in").status_code == 401
        assert browser.post("/v1/sign_in/sso", headers=CONSOLE | {"origin": "https://example.com"}).status_code == 403
    assert "none of the roles" in guarded.log
    assert not any(each in guarded.log for each in (theirs["code"][0], "test-secret", "guest@"))


def test_a_new_sign_in_ends_the_last(guarded):
    with guarded.client(None) as browser, guarded.client(None) as copy:
        sign_in(browser, sub="1")
        copy.cookies.update(browser.cookies)
        get(copy, "/v1/sign_in")
        sign_in(browser, sub="2")
        assert copy.get("/v1/sign_in").json()["error"]["code"] == "signed_out"


def through(sso, sub):
    url, attempt = sso.begin("http://localhost/back")
    back = httpx.post(url, data={"sub": sub}, trust_env=False).headers["location"]
    return sso.finish(attempt, dict(httpx.URL(back).params))


@pytest.mark.parametrize("forged", [{"aud": "another"}, {"iss": "http://localhost:1"}, {"exp": 1}, {"nonce": "x"}])
def test_a_token_that_is_not_for_this_sign_in_is_refused(settings, provider, forged):
    provider.add("5", email="cy@example.com", **forged)  # which puts them in the token, over its own
    with pytest.raises(Unavailable, match="InvalidIDTokenError"):
        through(SingleSignOn(replace(settings, **provider.settings, sso_user_roles="*")), "5")


def test_a_token_that_another_key_signed_is_refused(settings, provider):
    sso = SingleSignOn(replace(settings, **provider.settings, sso_user_roles="*"))
    assert through(sso, "cy@example.com").user == "cy@example.com"
    sso._provider.server_metadata["jwks"]["keys"][0]["n"] = RSAKey.generate_key(2048).as_dict()["n"]
    with pytest.raises(Unavailable, match="bad_signature"):
        through(sso, "cy@example.com")


def test_claims_that_the_token_lacks_are_asked_for(settings, provider):
    provider.add("4", email="di@example.com", groups=["leads"])
    sso = SingleSignOn(replace(settings, **provider.settings, sso_admin_roles="leads"))
    parse = sso._provider.parse_id_token
    sso._provider.parse_id_token = lambda *given: {"sub": parse(*given)["sub"]}
    caller = through(sso, "4")
    assert (caller.user, caller.admin) == ("di@example.com", True)


def test_sign_in_ends_with_its_time_or_a_change_of_the_rules(settings, provider):
    settings = replace(settings, **provider.settings, sso_user_roles="*")
    with Home(settings) as home:
        token = home.sign_ins.start(through(SingleSignOn(settings), "cy@example.com"), "localhost", 1)
        assert home.sign_ins.caller(token, "localhost", 12 * 3600).user == "cy@example.com"
        with pytest.raises(Unauthorized, match="has expired"):
            home.sign_ins.caller(token, "localhost", 1 + 12 * 3600)
    with Home(replace(settings, sso_user_roles="staff")) as home, pytest.raises(Unauthorized, match="have changed"):
        home.sign_ins.caller(token, "localhost", 2)


def test_a_provider_that_is_away_or_not_trusted_is_named(settings, provider, tmp_path):
    with Provider(provider.python, self_signed(tmp_path)) as untrusted:
        for issuer, cause in ((f"http://127.0.0.1:{free_ports(1)[0]}", "refused"), (untrusted.url, "CERTIFICATE")):
            sso = SingleSignOn(replace(settings, **untrusted.settings | {"sso_issuer": issuer}, sso_user_roles="*"))
            with pytest.raises(Unavailable, match=cause):
                sso.begin("http://localhost/back")


@contextmanager
def proxy(tls, ports):
    """Ends TLS and adds no header, so a server cannot tell. Each connection goes to the next of the ports."""

    async def pour(reader, writer):
        try:
            while data := await reader.read(65536):
                writer.write(data)
        finally:
            writer.close()

    async def forward(reader, writer):
        ports.append(port := ports.pop(0))
        behind = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(pour(reader, behind[1]), pour(behind[0], writer), return_exceptions=True)

    context, loop = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), asyncio.new_event_loop()
    context.load_cert_chain(*tls)
    front = loop.run_until_complete(asyncio.start_server(forward, "127.0.0.1", 0, ssl=context))
    (thread := threading.Thread(target=loop.run_forever)).start()
    try:
        yield f"https://127.0.0.1:{front.sockets[0].getsockname()[1]}"
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        front.close()
        loop.close()


def check_secure_sign_in(url, tls):
    trust = ssl.create_default_context(cafile=tls[0])
    with httpx.Client(base_url=url, verify=trust, trust_env=False, headers={"connection": "close"}) as browser:
        back = to_the_provider(browser, sub="cy@example.com")
        assert back.startswith(f"{url}/v1/sign_in/callback?")
        assert [cookie.secure for cookie in browser.cookies.jar] == [True]
        assert browser.get(back).headers["location"] == "/#/"
        assert [cookie.secure for cookie in browser.cookies.jar] == [True]
        assert post(browser, "/v1/conversations", headers=CONSOLE | {"origin": url})["user"] == "cy@example.com"


def test_over_tls_with_a_provider_under_a_private_authority(tmp_path, provider, monkeypatch):
    tls = self_signed(tmp_path)
    monkeypatch.setenv("SSL_CERT_FILE", str(tls[0]))
    with (
        Provider(provider.python, tls) as own,
        Server(tmp_path / "home", tls=tls, **own.settings, sso_user_roles="*") as one,
    ):
        check_secure_sign_in(one.url, tls)


def test_behind_a_proxy_that_ends_tls_and_sends_each_request_to_another_node(tmp_path, provider, shared):
    tls, common = self_signed(tmp_path), shared | provider.settings | {"sso_user_roles": "*"}
    with (
        Server(tmp_path / "first", **common) as first,
        Server(tmp_path / "second", **common) as second,
        proxy(tls, [urlsplit(node.url).port for node in (first, second)]) as url,
    ):
        check_secure_sign_in(url, tls)
        assert ("/sign_in/sso" in first.log, "/sign_in/callback" in first.log) == (True, False)


def test_key_of_someone_who_has_lost_their_role_stops_working(guarded, provider):
    provider.add("6", email="lee@example.com", org="acme", groups=["leads"])
    provider.add("7", email="lee@example.com", org="acme", groups=["staff"])
    with guarded.client(None) as lee:
        sign_in(lee, sub="6")
        secret = post(lee, "/v1/keys", {"admin": True}, headers=CONSOLE)["secret"]
        sign_in(lee, sub="7")
    with guarded.client(secret) as script:
        refusal = script.get("/v1/conversations")
    assert (refusal.status_code, "still has their role" in refusal.json()["error"]["message"]) == (401, True)
