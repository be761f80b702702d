"""Runs the application under uvicorn, and stops it gracefully."""

import asyncio
import gc
import logging
import os
import signal
import socket
import sys
from collections.abc import Callable, Mapping

import uvicorn
from starlette.routing import Match

from cloche.api.app import create_app
from cloche.api.server.connections import HEAD_TIMEOUT_S, BoundedConnection
from cloche.api.server.listening import Address
from cloche.api.server.logs import log_to_stderr
from cloche.core.extras import install_command
from cloche.engine.engine import Engine

_log = logging.getLogger("cloche.server")
_CANCELLED_WORK_S = 8
_FIRST_PATHS = ("/v1/containers", "/v1/containers/any/executions", "/v1/responses")


def is_tracing_wanted(environ: Mapping[str, str]) -> bool:
    """By OpenTelemetry's own variables, but only to a collector that they name."""
    if environ.get("OTEL_SDK_DISABLED", "").lower() == "true" or environ.get("OTEL_TRACES_EXPORTER") == "none":
        return False
    return bool(environ.get("OTEL_EXPORTER_OTLP_ENDPOINT") or environ.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"))


class Server(uvicorn.Server):
    def __init__(self, engine: Engine, address: Address) -> None:
        self._app, self._address, self._grace_s = create_app(engine), address, engine.settings.stop_grace_s
        self._engine, self._node, self._kept_longer = engine, engine.node, engine.kept_longer
        config = uvicorn.Config(
            self._app,
            http=BoundedConnection,
            ws="none",
            lifespan="on",
            log_config=None,
            access_log=False,
            server_header=False,
            backlog=4096,
            timeout_keep_alive=HEAD_TIMEOUT_S,
            timeout_graceful_shutdown=int(self._grace_s) + _CANCELLED_WORK_S,
            ssl_certfile=address.tls.certificate if address.tls else None,
            ssl_keyfile=address.tls.key if address.tls else None,
        )
        super().__init__(config)
        # These are otherwise built on first use: the usual routes on the loop, where every request would wait.
        for path in _FIRST_PATHS:
            scope = {"type": "http", "method": "POST", "path": path, "root_path": "", "headers": []}
            any(route.matches(dict(scope))[0] is Match.FULL for route in self._app.routes)
        _ = engine.agent

    def serve_until_stopped(self, on_ready: Callable[[], None]) -> None:
        """After a stop signal no connection is accepted. Running work gets `stop_grace_s`, and is then cancelled."""
        self._on_ready = on_ready
        log_to_stderr()
        if is_tracing_wanted(os.environ):
            self._start_tracing()
        self._address.listen()
        # A thread that computes, such as the guard's, then holds up the loop for 1 ms at a time instead of 5.
        sys.setswitchinterval(0.001)
        # uvicorn raises the signal again when it has stopped, and the containers have yet to be stored.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self.handle_exit)
        self.run([self._address.socket])
        _log.info("storing containers")

    def _start_tracing(self) -> None:
        """A platform may set the variables for every program, so a missing extra does not stop the server."""
        try:
            from cloche.api.server.tracing import start_tracing
        except ModuleNotFoundError:
            _log.warning("No spans are sent without the extra `tracing`. Run: %s", install_command("tracing"))
            return
        start_tracing(self._app, self._engine)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        # All that is imported lives for ever; a full collection that walked it would pause every request.
        gc.freeze()
        if self._kept_longer:
            advice = "some records will outlast this server's retention; see `cloche retention`"
            _log.warning(advice, extra={"fields": {"records": self._kept_longer}})
        _log.info("ready", extra={"fields": {"url": self._address.url}})
        self._on_ready()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        workers = self._app.state.workers
        _log.info("stopping", extra={"fields": {"running": len(workers)}})
        if self._node:
            await asyncio.to_thread(self._node.drain)
        asyncio.get_running_loop().call_later(self._grace_s, workers.cancel_all)
        hanging_up = asyncio.create_task(self._hang_up())
        await super().shutdown(sockets)
        hanging_up.cancel()
        workers.cancel_all()

    async def _hang_up(self) -> None:
        """Closing TLS waits for the client's goodbye, which an idle client never sends."""
        while True:
            await asyncio.sleep(0.2)
            for connection in list(self.server_state.connections):
                if connection.transport.is_closing() and not connection.transport.get_write_buffer_size():
                    connection.transport.abort()
