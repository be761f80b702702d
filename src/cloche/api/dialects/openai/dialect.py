"""The OpenAI dialect. Foundry serves the same routers under its own prefixes."""

import re

from cloche.api.dialects.openai import containers, conversations, files, models, responses, skills
from cloche.api.kit.dialect import Dialect
from cloche.api.kit.shapes import error_reply

ROUTERS = (
    containers.router,
    files.router,
    responses.router,
    conversations.router,
    models.router,
    skills.router,
)
# Azure OpenAI's paths: /openai/v1, and before that /openai, with the deployment's name for Chat Completions.
_AZURE = re.compile(
    r"/openai(?:/v1|/deployments/[^/]+)?(?=/(?:chat|containers|conversations|files|models|responses|skills)(?:/|$))"
)
OPENAI = Dialect(prefix="/v1", routers=ROUTERS, error=error_reply, documented=True, alias=_AZURE)
