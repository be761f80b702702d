"""Puts the dialects together as one application."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any, NoReturn

import anyio.to_thread
from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from cloche.api.dialects.aca.dialect import ACA
from cloche.api.dialects.anthropic.dialect import ANTHROPIC
from cloche.api.dialects.chat.dialect import CHAT, LINKS
from cloche.api.dialects.e2b.dialect import E2B, E2B_SIGNED_URLS
from cloche.api.dialects.foundry.dialect import FOUNDRY
from cloche.api.dialects.gemini.dialect import GEMINI
from cloche.api.dialects.librechat.auth import read_public_key
from cloche.api.dialects.librechat.dialect import LIBRECHAT
from cloche.api.dialects.mcp.dialect import MCP
from cloche.api.dialects.mistral.dialect import MISTRAL
from cloche.api.dialects.open_webui.dialect import OPEN_WEBUI
from cloche.api.dialects.openai.dialect import OPENAI
from cloche.api.kit.auth import Authenticator
from cloche.api.kit.dialect import Dialect
from cloche.api.kit.workers import MAX_WORKERS, Workers
from cloche.api.native.console import CONSOLE
from cloche.api.native.dialect import NATIVE, PROBES
from cloche.api.server.health import Health
from cloche.api.server.metrics import Metrics
from cloche.api.server.middleware import RequestMiddleware
from cloche.engine.engine import Engine
from cloche.engine.sso import SingleSignOn

# Routes are tried in this order.
DIALECTS = (
    NATIVE,
    OPENAI,
    MCP,
    E2B,
    E2B_SIGNED_URLS,
    ACA,
    FOUNDRY,
    ANTHROPIC,
    GEMINI,
    MISTRAL,
    CHAT,
    LINKS,
    OPEN_WEBUI,
    LIBRECHAT,
    PROBES,
    CONSOLE,
)


def create_app(engine: Engine, dialects: Sequence[Dialect] = DIALECTS) -> FastAPI:
    """The caller closes the engine, after the application has stopped."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        # The default of 40 would let a few routes that wait on busy containers hold up all the others.
        anyio.to_thread.current_default_thread_limiter().total_tokens = MAX_WORKERS
        yield

    app = FastAPI(
        title="cloche",
        version=version("cloche"),
        summary="A self-hosted Code Interpreter. Send `Authorization: Bearer KEY`.",
        lifespan=lifespan,
        redirect_slashes=False,
        # These pages load scripts from the internet, and the framework's telemetry can record request bodies.
        docs_url=None,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.engine, app.state.authenticator = engine, Authenticator(engine)
    app.state.workers, app.state.metrics = Workers(), Metrics(engine)
    app.state.health = Health(engine)
    app.state.sso = SingleSignOn(engine.settings) if engine.settings.sso_issuer else None
    app.state.librechat_key = read_public_key(engine.settings)
    app.add_middleware(RequestMiddleware, dialects, app.state.metrics)
    app.add_exception_handler(HTTPException, _leave_to_the_middleware)
    app.add_exception_handler(RequestValidationError, _leave_to_the_middleware)
    for dialect in dialects:
        for router in dialect.routers:
            app.include_router(router, prefix=dialect.prefix, include_in_schema=dialect.documented)
    _document_the_key(app)
    return app


def _document_the_key(app: FastAPI) -> None:
    """Keys are checked before the framework sees a request, so it does not know of them."""
    describe = app.openapi

    def with_security() -> dict[str, Any]:
        document = describe()
        document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"key": []}]
        return document

    app.openapi = with_security  # type: ignore[method-assign]


async def _leave_to_the_middleware(_: object, error: Exception) -> NoReturn:
    raise error
