"""Versioned prompt agents."""

from functools import partial
from typing import Annotated, Literal

from fastapi import Depends, Response
from pydantic import Field

from cloche.api.dialects.foundry.definitions import check_definition
from cloche.api.dialects.foundry.versions import listing, refuse_before
from cloche.api.dialects.openai.questions import Metadata
from cloche.api.kit.fields import Closed, Json, Label
from cloche.api.kit.paging import Paging
from cloche.api.kit.replies import reply
from cloche.api.kit.routing import Tenant, TheEngine, new_router
from cloche.core.paging import Page
from cloche.engine.presets import Versions

router = new_router()


async def _agents(project: str, engine: TheEngine, tenant: Tenant) -> Versions:
    return engine.presets(tenant, "foundry", "agent", project)


Agents = Annotated[Versions, Depends(_agents)]


class NewVersion(Closed):
    definition: Json
    description: str | None = None
    metadata: Metadata | None = None
    draft: Literal[False] | None = None


class NewAgent(NewVersion):
    name: str


class Rule(Closed):
    """An endpoint serves one version: traffic cannot be split."""

    type: Literal["FixedRatio"]
    agent_version: Label
    traffic_percentage: Literal[100]


class Selector(Closed):
    version_selection_rules: list[Rule] = Field(min_length=1, max_length=1)


class Endpoint(Closed):
    version_selector: Selector | None = None
    protocol_configuration: dict[Literal["responses"], Json] | None = None


class AgentChange(Closed):
    agent_endpoint: Endpoint


@router.post("/agents")
def create_agent(body: NewAgent, agents: Agents) -> Response:
    create_version(body.name, body, agents)
    return retrieve_agent(body.name, agents)


@router.get("/agents", dependencies=[Depends(refuse_before)])
def list_agents(window: Paging, agents: Agents, kind: str = "prompt") -> Response:
    return listing(agents.heads if kind == "prompt" else lambda _: Page([], False), window, partial(_show, agents))


@router.post("/agents/{name}:enable")
def enable_agent(name: str, agents: Agents) -> Response:
    agents.change(name, disabled=False)
    return Response(status_code=204)


@router.post("/agents/{name}:disable")
def disable_agent(name: str, agents: Agents) -> Response:
    agents.change(name, disabled=True)
    return Response(status_code=204)


@router.get("/agents/{name}")
def retrieve_agent(name: str, agents: Agents) -> Response:
    return reply(_show(agents, agents.head(name)))


@router.patch("/agents/{name}")
def update_agent(name: str, body: AgentChange, agents: Agents) -> Response:
    if selector := body.agent_endpoint.version_selector:
        served = selector.version_selection_rules[0].agent_version
        agents.version(name, served)
        agents.change(name, served=served)
    return retrieve_agent(name, agents)


@router.delete("/agents/{name}")
def delete_agent(name: str, agents: Agents) -> Response:
    """Its conversations and containers stay."""
    agents.delete(name)
    return reply({"object": "agent.deleted", "name": name, "deleted": True})


@router.post("/agents/{name}/versions")
def create_version(name: str, body: NewVersion, agents: Agents) -> Response:
    check_definition(body.definition)
    fields = {"definition": body.definition, "description": body.description, "metadata": body.metadata or {}}
    return reply(agents.add(name, {"object": "agent.version", "status": "active"} | fields))


@router.get("/agents/{name}/versions", dependencies=[Depends(refuse_before)])
def list_versions(name: str, window: Paging, agents: Agents) -> Response:
    return listing(partial(agents.versions, name), window)


@router.get("/agents/{name}/versions/{version}")
def retrieve_version(name: str, version: str, agents: Agents) -> Response:
    return reply(agents.version(name, version))


@router.delete("/agents/{name}/versions/{version}")
def delete_version(name: str, version: str, agents: Agents) -> Response:
    agents.delete_version(name, version)
    return reply({"object": "agent.version.deleted", "name": name, "version": version, "deleted": True})


def _show(agents: Versions, head: Json) -> Json:
    state = "disabled" if head.get("disabled") else "enabled"
    rule = {"type": "FixedRatio", "agent_version": head.get("served", "@latest"), "traffic_percentage": 100}
    return {
        "object": "agent",
        "id": head["name"],
        "name": head["name"],
        "state": state,
        "configuration_state": state,
        "versions": {"latest": agents.version(head["name"])},
        "agent_endpoint": {
            "version_selector": {"version_selection_rules": [rule]},
            "protocol_configuration": {"responses": {}},
        },
    }
