"""The E2B dialect, and a named refusal for each part of that API which cloche lacks."""

from fastapi import Response

from cloche.api.dialects.e2b import code, commands, contexts, control, files, snapshots, watching
from cloche.api.kit.dialect import Dialect
from cloche.api.kit.replies import reply
from cloche.api.kit.routing import new_router
from cloche.core.errors import ClocheError, ContainerBusy, NotFound, QuotaExceeded, Unsupported

_METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"]
_LACKING = {
    "templates": "Building templates is not supported. `cloche runtimes build NAME` makes one, named NAME.",
    "paused-retention": "Paused retention cannot be set for one sandbox (CLOCHE_RETENTION_DAYS).",
    "logs": "Sandbox logs are not supported. /v1/containers/ID/executions has what ran.",
    "volume": "Volumes are not supported. Write the files to the sandbox.",
    "secrets": "Stored secrets are not supported. Put the value in a network rule's header.",
}
# These say nothing of any tenant, so they need no key.
_refusals = new_router(None)


@_refusals.api_route("/{rest:path}", methods=_METHODS)
async def refuse(rest: str) -> Response:
    """As a 404, the SDK would report that the sandbox or the file is missing."""
    if said := next((said for part, said in _LACKING.items() if part in rest.lower()), None):
        raise Unsupported(said)
    raise NotFound("There is no such route. E2B_API_URL and E2B_SANDBOX_URL both end in /e2b.", code="unknown_route")


def _error(error: ClocheError) -> Response:
    # The SDK takes a 409 for "already paused" or "already exists", and knows a full disk by 507.
    status = 503 if isinstance(error, ContainerBusy) else 507 if isinstance(error, QuotaExceeded) else error.status
    response = reply({"code": status, "message": error.message, "error_code": error.code}, status)
    if error.status >= 500:
        response.headers["should-retry"] = "false"
    return response


def _error_of_signed_url(error: ClocheError) -> Response:
    return reply({"code": error.status, "message": error.message}, error.status)


_ROUTERS = [module.router for module in (code, files, commands, contexts, watching, control, snapshots)]
E2B = Dialect(prefix="/e2b", routers=(*_ROUTERS, _refusals), error=_error)
E2B_SIGNED_URLS = Dialect(prefix="/files", routers=(files.signed,), error=_error_of_signed_url)
