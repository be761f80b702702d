"""Foundry through azure-ai-projects, Agent Framework and an MCP client."""

import asyncio
import base64
import subprocess
import time
import typing
import uuid

import httpx
import httpx2
import openai
import pytest
from agent_framework import Agent
from agent_framework_foundry import FoundryAgent, FoundryChatClient
from azure.ai.projects import AIProjectClient, aio, models
from azure.core.credentials import AccessToken, AzureKeyCredential
from azure.core.exceptions import HttpResponseError, ResourceNotFoundError
from azure.core.pipeline.policies import AzureKeyCredentialPolicy
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.support.responses import LOAD, PNG, SALES, annotations, calls, download, run, valid
from tests.support.server import Server, eventually

SET, USE = run("kept = sum(range(9)); print(kept)"), run("print(kept + 1)")


class Key:
    def __init__(self, key):
        self._key = key

    def get_token(self, *_, **__):
        return AccessToken(self._key, int(time.time()) + 3600)


class AsyncKey(Key):
    async def get_token(self, *_, **__):
        return super().get_token()


@pytest.fixture(autouse=True)
def _no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def endpoint(server):
    return f"{server.url}/foundry/api/projects/{uuid.uuid4().hex}"


def over_http(key):
    policy = AzureKeyCredentialPolicy(AzureKeyCredential(key), "Authorization", prefix="Bearer")
    return {"authentication_policy": policy, "retry_total": 0, "allow_preview": True}


@pytest.fixture
def project(server, endpoint):
    with AIProjectClient(endpoint, Key(server.key), **over_http(server.key)) as client:
        yield client


def whole(model):
    """Azure's models check nothing either: hold a reply to the fields that its class does not mark optional."""
    for name, kind in type(model).__annotations__.items():
        if not name.startswith("_") and type(None) not in typing.get_args(kind):
            assert getattr(model, name) is not None, name
    return model


def define(project, name="analyst", file_ids=(), **fields):
    tool = models.CodeInterpreterTool(container=models.AutoCodeInterpreterToolParam(file_ids=list(file_ids)))
    definition = models.PromptAgentDefinition(**{"model": "gpt-x", "tools": [tool]} | fields)
    return whole(project.agents.create_version(agent_name=name, definition=definition))


def through(client, text, name="analyst", inputs=None, conversation=None, **reference):
    body = {"agent_reference": {"type": "agent_reference", "name": name, **reference}, "structured_inputs": inputs}
    return valid(client.responses.create(input=text, conversation=conversation, extra_body=body))


def test_prompt_agent_computes_remembers_and_cites_after_it_is_deleted(project):
    client = project.get_openai_client()
    agent = define(project, file_ids=[client.files.create(file=("sales.csv", SALES), purpose="assistants").id])
    conversation = client.conversations.create().id
    assert through(client, run(LOAD), conversation=conversation).output_text == "The result is 42"
    response = through(client, run("open('total.txt', 'w').write(str(total))"), conversation=conversation)
    assert whole(project.agents.delete_version(agent.name, agent.version)).deleted
    assert download(client, annotations(response)[-1]) == b"42"
    client.conversations.delete(conversation)
    with pytest.raises(openai.NotFoundError):
        download(client, annotations(response)[-1])
    with pytest.raises(ResourceNotFoundError, match="no agent 'analyst'"):
        project.agents.get("analyst")


def test_reference_and_endpoint_choose_a_version(server, project):
    for word in ("first", "second"):
        define(project, instructions=f"Follow the {word} rule.", tools=[models.CodeInterpreterTool()])
    client, at_endpoint = project.get_openai_client(), project.get_openai_client(agent_name="analyst")
    assert through(client, "Hi").agent_reference["version"] == "2"
    through(client, "Hi", version="1")
    assert "first rule" in server.model.shown("system")
    valid(at_endpoint.responses.create(input="Hi", conversation=at_endpoint.conversations.create().id))
    assert "second rule" in server.model.shown("system")

    rule = models.FixedRatioVersionSelectionRule(agent_version="1", traffic_percentage=100)
    pinned = models.AgentEndpointConfig(version_selector=models.VersionSelector(version_selection_rules=[rule]))
    whole(project.agents.update_details("analyst", agent_endpoint=pinned))
    assert at_endpoint.responses.create(input="Hi").agent_reference["version"] == "1"
    project.agents.disable("analyst")
    with pytest.raises(openai.BadRequestError, match="disabled"):
        at_endpoint.responses.create(input="Hi")
    project.agents.enable("analyst")
    assert whole(project.agents.get("analyst")).state == "enabled"


def test_lists_page_to_their_end_and_numbers_are_not_reused(project):
    for name in ("a", "b", "c", "c", "c"):
        define(project, name)
    project.agents.delete_version("c", "3")
    define(project, "c")
    assert [whole(agent).name for agent in project.agents.list(limit=2, order="asc")] == ["a", "b", "c"]
    assert [version.version for version in project.agents.list_versions("c", limit=1)] == ["4", "2", "1"]
    assert whole(project.agents.delete("c")).deleted
    assert [agent.name for agent in project.agents.list()] == ["b", "a"]


def test_agent_belongs_to_its_project_and_tenant(server, endpoint, project):
    define(project)
    assert server.http.get(f"{endpoint}-other/agents/analyst").status_code == 404
    with server.client(server.new_key(uuid.uuid4().hex)) as stranger:
        assert stranger.get(f"{endpoint}/agents/analyst").status_code == 404


def test_structured_inputs_fill_the_instructions_and_the_files(server, project):
    inputs = {"who": {"required": True, "schema": {"type": "string"}}, "data": {}, "extra": {}}
    define(project, file_ids=["{{data}}", "{{extra}}"], instructions="Help {{who}}.", structured_inputs=inputs)
    client = project.get_openai_client()
    upload = client.files.create(file=("sales.csv", SALES), purpose="assistants")
    assert through(client, run(LOAD), inputs={"who": "the board", "data": upload.id}).output_text == "The result is 42"
    assert "Help the board." in server.model.shown("system")
    with pytest.raises(openai.BadRequestError, match="'who'"):
        through(client, "Hi")


def test_what_an_agent_cannot_have_is_refused_when_it_is_defined(project):
    with pytest.raises(HttpResponseError, match="web_search") as refusal:
        define(project, tools=[{"type": "web_search"}])
    assert refusal.value.error.code == "unsupported"
    with pytest.raises(HttpResponseError, match="kind `prompt`"):
        project.agents.create_version(agent_name="a", definition={"kind": "workflow"})
    assert list(project.agents.list()) == []


def test_secret_is_refused_even_in_a_tool_that_the_choice_leaves_out(server, endpoint):
    secret = {"domain": "api.test", "name": "TOKEN", "value": "a-long-secret-value"}
    policy = {"type": "allowlist", "allowed_domains": ["api.test"], "domain_secrets": [secret]}
    rate = {"type": "function", "name": "rate"}
    tools = [{"type": "code_interpreter", "container": {"network_policy": policy}}, rate]
    choice = {"type": "allowed_tools", "tools": [rate]}
    definition = {"kind": "prompt", "model": "m", "tools": tools, "tool_choice": choice}
    refused = server.http.post(f"{endpoint}/agents/a/versions", json={"definition": definition})
    assert (refused.status_code, "a secret never is" in refused.text) == (400, True)
    assert server.http.get(f"{endpoint}/agents/a").status_code == 404


def test_toolbox_serves_its_default_version(server, endpoint, project):
    def tools(path=""):
        request = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
        reply = server.http.post(f"{endpoint}/toolboxes/box{path}/mcp", json=request).raise_for_status()
        return [tool["name"] for tool in reply.json()["result"]["tools"]]

    for name in ("old", "new"):
        whole(project.toolboxes.create_version("box", tools=[models.CodeInterpreterToolboxTool(name=name)]))
    assert (tools(), tools("/versions/2")) == (["old"], ["new"])
    with pytest.raises(HttpResponseError, match="default version"):
        project.toolboxes.delete_version("box", "1")
    assert whole(project.toolboxes.update("box", default_version="2")).default_version == "2"
    project.toolboxes.delete_version("box", "1")
    assert (tools(), [each.version for each in project.toolboxes.list_versions("box")]) == (["new"], ["2"])
    project.toolboxes.delete("box")
    assert list(project.toolboxes.list()) == []


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_toolbox_runs_code_for_an_mcp_client(server, endpoint, project, mode):
    upload = project.get_openai_client().files.create(file=("sales.csv", SALES), purpose="assistants")
    container = models.AutoCodeInterpreterToolParam(file_ids=[upload.id])
    project.toolboxes.create_version("box", tools=[models.CodeInterpreterToolboxTool(container=container)])

    async def converse():
        async with (
            httpx2.AsyncClient(headers={"Authorization": f"Bearer {server.key}"}, timeout=120) as http,
            Client(streamable_http_client(f"{endpoint}/toolboxes/box/mcp", http_client=http), mode=mode) as client,
        ):
            first = await client.call_tool("code_interpreter", {"code": LOAD})
            kept = {"container_id": first.structured_content["container_id"]}
            chart = "import matplotlib.pyplot as plt; plt.plot([total]); plt.show(); print(total + 1)"
            more = [{"code": chart, **kept}, {"code": "total"}, {"code": "1", "container_id": "cntr_none"}]
            return [first, *[await client.call_tool("code_interpreter", arguments) for arguments in more]]

    first, second, fresh, lost = asyncio.run(converse())
    assert "<untrusted_interpreter_output" in first.content[0].text
    assert first.structured_content["container_id"] in first.content[-1].text
    assert second.structured_content["stdout"].strip() == "43"
    assert base64.b64decode(second.content[1].data).startswith(PNG)
    assert (fresh.is_error, fresh.structured_content["status"]) == (True, "error")
    assert lost.is_error
    assert "cntr_none" in lost.content[0].text


def test_toolbox_client_that_leaves_stops_its_cell(server, endpoint, project):
    box = server.container()
    project.toolboxes.create_version("box", tools=[models.CodeInterpreterToolboxTool(container=box)])
    call = {"name": "code_interpreter", "arguments": {"code": "import time; time.sleep(200)"}}
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
    with pytest.raises(httpx.ReadTimeout):
        server.http.post(f"{endpoint}/toolboxes/box/mcp", json=request, timeout=2)
    (execution,) = eventually(lambda: server.http.get(f"/v1/containers/{box}/executions").json()["data"])
    assert execution["status"] == "cancelled"


@pytest.mark.parametrize("kind", ["chat client", "chat client without store", "prompt agent"])
def test_agent_framework_keeps_its_container_for_a_session(server, endpoint, project, kind):
    define(project)

    async def converse():
        async with aio.AIProjectClient(endpoint, AsyncKey(server.key), **over_http(server.key)) as client:
            if kind == "prompt agent":
                agent = FoundryAgent(project_client=client, agent_name="analyst")
            else:
                chat = FoundryChatClient(project_client=client, model="gpt-x")
                agent = Agent(
                    client=chat,
                    instructions="Analyse.",
                    tools=[chat.get_code_interpreter_tool()],
                    default_options={"store": kind == "chat client"},
                )
            async with agent:
                session = agent.create_session()
                # Without `store` the framework replays text alone, and only a citation names the container.
                saves = "; open('a.txt', 'w').write('a')" if "without store" in kind else ""
                await agent.run(run(f"kept = sum(range(9)){saves}"), session=session)
                streamed = (await agent.run(USE, session=session, stream=True).get_final_response()).text
                return streamed, (await agent.run(run("print('kept' in dir())"))).text

    assert asyncio.run(converse()) == ("The result is 37", "The result is False")


@pytest.mark.slow
def test_unchanged_client_works_over_tls(tmp_path, monkeypatch):
    certificate, key = str(tmp_path / "cert.pem"), str(tmp_path / "key.pem")
    make = "openssl req -x509 -newkey rsa:2048 -nodes -days 365 -subj /CN=localhost"
    names = ["-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1"]
    subprocess.run([*make.split(), *names, "-out", certificate, "-keyout", key], check=True, capture_output=True)
    with Server(tmp_path / "home", tls=(certificate, key)) as server:
        for variable in ("REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"):
            monkeypatch.setenv(variable, certificate)
        with AIProjectClient(f"{server.url}/foundry/api/projects/default", Key(server.key)) as project:
            define(project)
            assert len(calls(through(project.get_openai_client(), SET))) == 1
