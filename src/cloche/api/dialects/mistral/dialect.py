"""The Mistral dialect."""

from cloche.api.dialects.mistral import agents, conversations, files
from cloche.api.dialects.mistral.shapes import error_reply
from cloche.api.kit.dialect import Dialect

MISTRAL = Dialect(prefix="/mistral", routers=(conversations.router, agents.router, files.router), error=error_reply)
