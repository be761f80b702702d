"""Bounds what a connection can cost before its key is seen. uvicorn's parser limits neither size nor time."""

import asyncio
from typing import cast

from starlette.types import Scope
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from cloche.api.server.delivering import PEER, Peer
from cloche.core.sizes import KIB, format_size

MAX_HEAD_BYTES = 64 * KIB
HEAD_TIMEOUT_S = 75
"""Longer than clients and load balancers keep an idle connection, so that we never close one as they reuse it."""


class BoundedConnection(HttpToolsProtocol):
    _head_bytes = 0
    """Since the last byte of a body, so trailers count too."""
    _deadline: asyncio.TimerHandle | None = None
    _peer: Peer | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._await_head()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_waiting()
        if exc and self._peer:
            self._peer.reset()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        while data and not self.transport.is_closing():
            room = MAX_HEAD_BYTES - self._head_bytes
            if not room:
                self.send_400_response(f"The URL and headers are over the limit of {format_size(MAX_HEAD_BYTES)}.")
                return
            piece, data = data[:room], data[room:]
            self._head_bytes += len(piece)
            super().data_received(piece)

    def on_message_begin(self) -> None:
        self._await_head()
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._peer = cast(Scope, self.scope)[PEER] = Peer(self.transport)
        self._head_bytes = 0
        self._stop_waiting()
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def _await_head(self) -> None:
        self._deadline = self._deadline or self.loop.call_later(HEAD_TIMEOUT_S, self.transport.close)

    def _stop_waiting(self) -> None:
        if self._deadline:
            self._deadline.cancel()
            self._deadline = None
