"""The Gemini dialect."""

from cloche.api.dialects.gemini import files, generation, uploads
from cloche.api.dialects.gemini.wire import error_reply
from cloche.api.kit.dialect import Dialect

ROUTERS = (generation.router, files.router, uploads.starts, uploads.parts)
GEMINI = Dialect(prefix="/gemini", routers=ROUTERS, error=error_reply)
