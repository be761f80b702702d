"""The Gemini dialect."""

from cloche.api.dialect import Dialect
from cloche.api.gemini import files, generation, uploads
from cloche.api.gemini.wire import error_reply

ROUTERS = (generation.router, files.router, uploads.starts, uploads.parts)
GEMINI = Dialect(prefix="/gemini", routers=ROUTERS, error=error_reply)
