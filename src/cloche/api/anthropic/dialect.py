"""The Anthropic dialect. `anthropic-version`, `anthropic-beta` and `?beta=true` change nothing."""

from cloche.api.anthropic import files, messages
from cloche.api.anthropic.errors import error_reply
from cloche.api.dialect import Dialect

ANTHROPIC = Dialect(prefix="/anthropic", routers=(messages.router, files.router), error=error_reply)
