"""JavaScript clients, each through two turns of which the second needs a variable of the first."""

import pytest

from tests.clients.turns import ANSWERS, FOLLOW_UP, LOAD, QUESTIONS, SALES

pytestmark = pytest.mark.slow


def test_openai(javascript, server):
    assert javascript("openai.js", server, SALES, *QUESTIONS) == {"answers": ANSWERS, "saved": "9234"}


def test_e2b(javascript, server):
    url = f"{server.url}/e2b"
    said = javascript("e2b.js", server, SALES, LOAD, FOLLOW_UP, E2B_API_URL=url, E2B_SANDBOX_URL=url)
    assert said == {"printed": ["4617\n", "9234\n"], "saved": "9234", "error": "ZeroDivisionError", "late": "4617"}


def test_vercel(javascript, server):
    said = javascript("vercel.js", server, SALES, *QUESTIONS)
    lost = said.pop("openai, store: false")
    assert (ANSWERS[1] in lost["answers"], lost["notices"]) == (False, ["history_without_container"])
    assert len(said) == 9
    assert {name: each["answers"] for name, each in said.items()} == dict.fromkeys(said, ANSWERS)
