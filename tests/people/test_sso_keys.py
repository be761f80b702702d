"""A key that was made after single sign-on lasts only while its maker keeps signing in."""

import time
from dataclasses import replace

import pytest

from cloche.core.callers import Caller
from cloche.core.errors import Unauthorized
from cloche.core.retention import DAY_S
from cloche.engine.home import Home

ANN = Caller("acme", user="ann", admin=True, by_sso=True)


@pytest.fixture
def home(settings):
    with Home(replace(settings, sso_issuer="https://localhost")) as opened:
        yield opened


def working(home):
    names = []
    for key in home.keys.list():
        try:
            names.append(home.keys.used(key).name)
        except Unauthorized as refusal:
            assert "CLOCHE_SSO_KEY_DAYS" in refusal.message  # noqa: PT017
    return names


@pytest.fixture
def made(home):
    home.keys.create("acme", user="ann", name="own", maker=ANN)
    home.keys.create("acme", user="bob", name="bobs", maker=ANN)
    admins, _ = home.keys.create("acme", user="ann", admin=True, name="admins", maker=ANN)
    home.keys.create("acme", name="second-hand", maker=Caller.of(admins))
    home.keys.create("acme", user="ann", name="command line")
    return ["own", "bobs", "admins", "second-hand", "command line"]


def test_keys_lapse_when_their_maker_stays_away_and_return_with_them(home, made, monkeypatch):
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now + 29 * DAY_S)
    assert working(home) == made
    monkeypatch.setattr(time, "time", lambda: now + 31 * DAY_S)
    for stranger in (replace(ANN, user="bob"), replace(ANN, tenant="other"), replace(ANN, by_sso=False)):
        home.sign_ins.start(stranger, "localhost", time.time())
    assert working(home) == ["command line"]
    home.sign_ins.start(ANN, "localhost", time.time())
    assert working(home) == made


def test_signing_in_with_a_lower_role_ends_the_keys_that_needed_the_higher(home, made):
    home.sign_ins.start(replace(ANN, admin=False), "localhost", time.time())
    assert working(home) == ["own", "command line"]
