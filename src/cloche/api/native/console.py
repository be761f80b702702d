"""Serves the console's page and its files. They hold nothing secret, so they need no key."""

from fastapi import Request, Response
from starlette.exceptions import HTTPException

from cloche.api.kit.cookies import check_host
from cloche.api.kit.dialect import Dialect
from cloche.api.kit.routing import TheEngine, new_router
from cloche.api.kit.shapes import error_reply
from cloche.console.assets import INDEX, assets

router = new_router(None)
CONSOLE = Dialect(prefix="", routers=(router,), error=error_reply)


@router.api_route("/", methods=["GET", "HEAD"])
async def show_page(request: Request, engine: TheEngine) -> Response:
    return await show_file(INDEX, request, engine)


@router.get("/console/{name:path}")
async def show_file(name: str, request: Request, engine: TheEngine) -> Response:
    check_host(request, engine.settings)
    if (asset := assets().get(name)) is None:
        raise HTTPException(404)
    if request.headers.get("if-none-match") == asset.headers["etag"]:
        return Response(status_code=304, headers=asset.headers)
    return Response(asset.content, headers=asset.headers)
