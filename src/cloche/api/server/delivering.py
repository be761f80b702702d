"""Confirms a request's notices once its whole reply has gone out on a connection that the caller still holds."""

import asyncio
import select
from collections.abc import Callable

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cloche.core.delivery import Delivery

PEER = "cloche.peer"
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.001, 0.1


class Peer:
    """The caller's end of one request, as far as its connection shows it."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self.was_reset = False
        self.on_reset: Callable[[], object] = lambda: None

    def has_left(self) -> bool:
        """Polls the socket, because the event loop may not have seen the hang-up yet."""
        if self._transport.is_closing():
            return True
        poller = select.poll()
        poller.register(self._transport.get_extra_info("socket").fileno(), select.POLLRDHUP)
        return bool(poller.poll(0))

    async def sent_to(self) -> None:
        """Wait until nothing of the reply is left in this process."""
        pause_s = _FIRST_PAUSE_S
        while not self.was_reset and self._transport.get_write_buffer_size():
            await asyncio.sleep(pause_s)
            pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)

    def hang_up(self) -> None:
        self._transport.close()

    def reset(self) -> None:
        """A caller who closes a connection with the reply unread resets it."""
        self.was_reset = True
        self.on_reset()


class Confirming:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        delivery, status, is_heard = Delivery(), 0, False
        peer: Peer | None = scope.get(PEER)

        async def watched(message: Message) -> None:
            nonlocal status, is_heard
            status = message.get("status", status)
            is_last = message["type"] == "http.response.body" and not message.get("more_body")
            counts = is_last and status < 400 and delivery.carries_notices and not (peer and peer.has_left())
            await send(message)
            if counts and peer:
                await peer.sent_to()
            if counts and not (peer and peer.was_reset):
                delivery.note(heard=True)
                is_heard = True
                if peer:
                    peer.on_reset = lambda: asyncio.get_running_loop().run_in_executor(None, delivery.retract)

        try:
            with delivery.opened():
                await self._app(scope, receive, watched)
        finally:
            if is_heard:
                await asyncio.to_thread(delivery.store)
