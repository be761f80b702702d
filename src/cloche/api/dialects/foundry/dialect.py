"""The Foundry dialect. A project scopes the names of agents and toolboxes, and nothing else."""

from fastapi import APIRouter

from cloche.api.dialects.foundry import agents, responses, toolboxes
from cloche.api.dialects.openai.dialect import ROUTERS as OPENAI_ROUTERS
from cloche.api.kit.dialect import Dialect
from cloche.api.kit.shapes import error_reply

_PROJECT = "/api/projects/{project}"
_OPENAI_BASES = ("/openai/v1", "/agents/{agent_name}/endpoint/protocols/openai")


def _routes() -> APIRouter:
    router = APIRouter()
    for base in _OPENAI_BASES:
        # Ours comes first, and so takes the place of OpenAI's own `POST /responses`.
        for part in (responses.router, *OPENAI_ROUTERS):
            router.include_router(part, prefix=_PROJECT + base)
    router.include_router(agents.router, prefix=_PROJECT)
    router.include_router(toolboxes.router, prefix=_PROJECT)
    return router


# OpenAI's error shape holds Foundry's, `{error: {code, message}}`, and both SDKs call these routes.
FOUNDRY = Dialect(prefix="/foundry", routers=(_routes(),), error=error_reply)
