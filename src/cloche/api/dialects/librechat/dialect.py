"""The LibreChat dialect."""

from fastapi import Response

from cloche.api.dialects.librechat import executions, files
from cloche.api.kit.dialect import Dialect
from cloche.api.kit.replies import reply
from cloche.core.errors import ClocheError


def _error(error: ClocheError) -> Response:
    return reply({"error": error.code, "message": error.message}, error.status)


LIBRECHAT = Dialect(prefix="/librechat", routers=(executions.router, files.router), error=_error)
