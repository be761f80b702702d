"""The dynamic sessions dialect."""

from fastapi import Response

from cloche.api.dialects.aca import executions, files, sessions
from cloche.api.kit.dialect import Dialect
from cloche.api.kit.replies import reply
from cloche.core.errors import ClocheError


def _error(error: ClocheError) -> Response:
    target = {"target": error.param} if error.param else {}
    return reply({"error": {"code": error.code, "message": error.message, **target}}, error.status)


ACA = Dialect(prefix="/aca", routers=(executions.router, files.router, sessions.router), error=_error)
