"""Python frameworks, each through two turns of which the second needs a variable of the first."""

import json
import uuid
from functools import partial

import pytest

from tests.clients.turns import ANSWERS, QUESTIONS, SALES

pytestmark = pytest.mark.slow


def test_smolagents(framework, server):
    url = f"{server.url}/e2b"
    aimed = {"E2B_API_URL": url, "E2B_SANDBOX_URL": url, "E2B_API_KEY": server.key}
    said = json.loads(framework("tests.clients.with_smolagents", server, **aimed))
    assert said == {"total": 4617, "long": {"double": 9234, "rows": list(range(20_000))}, "picture": [400, 300]}


def test_autogen(framework, server):
    ran = [[0, "4617"], [0, "9234"], [0, "2308"], [1, "ZeroDivisionError: division by zero"]]
    assert json.loads(framework("tests.clients.with_autogen", server)) == {"ran": ran, "saved": "9234"}


def pydantic_ai_model(server, vendor):
    from pydantic_ai.models import anthropic, google, openai
    from pydantic_ai.providers.anthropic import AnthropicProvider
    from pydantic_ai.providers.google import GoogleProvider
    from pydantic_ai.providers.openai import OpenAIProvider

    kind, provider, path = {
        "openai": (openai.OpenAIResponsesModel, OpenAIProvider, "v1"),
        "anthropic": (anthropic.AnthropicModel, AnthropicProvider, "anthropic"),
        "google": (google.GoogleModel, GoogleProvider, "gemini"),
    }[vendor]
    return kind("default", provider=provider(base_url=f"{server.url}/{path}", api_key=server.key))


async def read_events(context, events):
    """With such a handler, Pydantic AI asks for a stream."""
    async for _ in events:
        pass


def two_turns_of_pydantic_ai(server, vendor, streamed=False, **settings):
    from pydantic_ai import Agent, CodeExecutionTool, UploadedFile
    from pydantic_ai.capabilities import NativeTool
    from pydantic_ai.messages import BinaryContent

    if vendor == "google":
        tool, attached = CodeExecutionTool(), [BinaryContent(SALES.encode(), media_type="text/csv")]
    else:
        sent = server.http.post("/v1/files", files={"file": ("sales.csv", SALES)}, data={"purpose": "user_data"})
        tool, attached = CodeExecutionTool(files=[UploadedFile(sent.json()["id"], vendor)]), []
    agent = Agent(pydantic_ai_model(server, vendor), capabilities=[NativeTool(tool)], model_settings=settings)
    ask = partial(agent.run_sync, event_stream_handler=read_events if streamed else None)
    first = ask([QUESTIONS[0], *attached])
    return first, ask(QUESTIONS[1], message_history=first.all_messages())


@pytest.mark.parametrize(
    ("vendor", "settings"),
    [
        ("openai", {"openai_send_reasoning_ids": True}),
        ("openai", {"openai_previous_response_id": "auto"}),
        ("openai", {"extra_headers": {"X-Cloche-Container": uuid.uuid4().hex}}),
        ("openai", {"openai_send_reasoning_ids": True, "streamed": True}),
        *((vendor, {"streamed": streamed}) for vendor in ("anthropic", "google") for streamed in (False, True)),
    ],
)
def test_pydantic_ai(server, vendor, settings):
    assert [turn.output for turn in two_turns_of_pydantic_ai(server, vendor, **settings)] == ANSWERS


def test_pydantic_ai_replays_only_text_by_default_and_is_told_so(server):
    _, second = two_turns_of_pydantic_ai(server, "openai")
    assert "earlier turns are not here" in server.model.shown("user")
    stored = server.http.get(f"/v1/responses/{second.response.provider_response_id}").json()
    assert [notice["code"] for notice in stored["notices"]] == ["history_without_container"]
