"""The Open WebUI dialect."""

from fastapi import Response

from cloche.api.dialects.open_webui import files, tools
from cloche.api.kit.dialect import Dialect
from cloche.api.kit.replies import reply
from cloche.core.errors import ClocheError


def _error(error: ClocheError) -> Response:
    return reply({"detail": error.message, "code": error.code}, error.status)


OPEN_WEBUI = Dialect(prefix="/open-webui", routers=(tools.router, files.router), error=_error)
