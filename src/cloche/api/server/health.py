"""Whether this server could run and record a cell now. Anyone may ask, so it looks once a second at most."""

import asyncio
import logging
import time

from cloche.core.errors import ClocheError, Unavailable
from cloche.engine.engine import Engine

_log = logging.getLogger("cloche.server")

TRUSTED_FOR_S = 1.0
_PATIENCE_S = 3.0


class Health:
    """One for each server, at `app.state.health`."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._look: asyncio.Task[str | None] | None = None
        self._stale_at_s = 0.0

    async def check(self) -> None:
        if self._engine.node and not self._engine.node.is_in_touch():
            raise Unavailable("This node cannot reach the database. Try another, or again shortly.")
        if self._look is None or (self._look.done() and time.monotonic() >= self._stale_at_s):
            self._look = asyncio.create_task(asyncio.to_thread(self._fault))
        look = self._look
        if not look.done():
            await asyncio.wait([look], timeout=_PATIENCE_S)
        if not look.done():
            raise Unavailable("This server's store does not answer. Try another, or again shortly.")
        if code := look.result():
            # The error's own words name paths and hosts.
            raise Unavailable(
                "This server's store is full or away, or it can start no sandbox. Its log has the cause.", code=code
            )

    def _fault(self) -> str | None:
        try:
            self._engine.check()
        except ClocheError as error:
            _log.warning("not healthy: %s", error.message)
            return error.code
        finally:
            self._stale_at_s = time.monotonic() + TRUSTED_FOR_S
        return None
