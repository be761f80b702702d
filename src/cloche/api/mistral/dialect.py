"""The Mistral dialect."""

from cloche.api.dialect import Dialect
from cloche.api.mistral import agents, conversations, files
from cloche.api.mistral.shapes import error_reply

MISTRAL = Dialect(prefix="/mistral", routers=(conversations.router, agents.router, files.router), error=error_reply)
