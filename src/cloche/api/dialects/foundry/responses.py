"""Responses that name an agent, in the body or by its endpoint."""

from typing import Any, Literal

from fastapi import Request, Response

from cloche.api.dialects.foundry.agents import Agents
from cloche.api.dialects.foundry.definitions import with_agent
from cloche.api.dialects.openai.questions import NewResponse, read_question
from cloche.api.dialects.openai.responses import respond
from cloche.api.kit.fields import Closed, Label
from cloche.api.kit.routing import Tenant, TheEngine, new_router
from cloche.core.answers import Question
from cloche.core.errors import InvalidInput

router = new_router()


class AgentReference(Closed):
    type: Literal["agent_reference"] = "agent_reference"
    name: Label
    version: Label | None = None


class AgentResponse(NewResponse):
    agent_reference: AgentReference | None = None
    agent: AgentReference | None = None
    """The name that earlier SDKs use."""
    structured_inputs: dict[str, Any] | None = None


@router.post("/responses")
async def create_response(
    body: AgentResponse, request: Request, agents: Agents, engine: TheEngine, tenant: Tenant
) -> Response:
    def question() -> Question:
        reference, endpoint = body.agent_reference or body.agent, request.path_params.get("agent_name")
        if reference and endpoint and reference.name != endpoint:
            raise InvalidInput(f"This is the endpoint of the agent {endpoint!r}.", param="agent_reference.name")
        name = reference.name if reference else endpoint
        if name is None:
            if body.structured_inputs:
                raise InvalidInput("structured_inputs need an agent_reference.", param="structured_inputs")
            return read_question(engine, tenant, body)
        head = agents.head(name)
        if head.get("disabled"):
            raise InvalidInput(f"The agent {name!r} is disabled. Enable it first.", code="agent_disabled")
        version = agents.version(name, (reference and reference.version) or (head.get("served") if endpoint else None))
        used = {"type": "agent_reference", "name": name, "version": version["version"]}
        merged = with_agent(body, version["definition"], body.structured_inputs or {})
        return read_question(engine, tenant, merged, {"agent_reference": used})

    return await respond(request, engine, tenant, body, question)
