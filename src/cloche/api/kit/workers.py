"""Runs long synchronous work for a request, in one thread, and cancels it when the client leaves.

The same happens when the request's key is revoked or its sign-in ends, and the caller then gets only that error.
Cancelled work is asked to stop and left to finish its records; it is never abandoned half-way.
"""

import asyncio
import contextvars
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from fastapi import Request, Response
from starlette.types import Receive, Scope, Send

from cloche.api.kit.auth import until_revoked
from cloche.api.kit.bodies import until_disconnect
from cloche.api.kit.replies import SSE, SSE_KEEP_ALIVE
from cloche.api.server.delivering import PEER
from cloche.api.server.failures import explain
from cloche.core.cancellation import Cancellation
from cloche.core.delivery import fail_delivery
from cloche.core.errors import ClocheError, Overloaded
from cloche.core.sizes import MIB

T = TypeVar("T")
Emit = Callable[[bytes], None]

MAX_WORKERS = 2048
_HELD_PER_FREE = 3
"""A tenant may hold this many workers for each that is free, so that it cannot take them all from the others."""
KEEP_ALIVE_S = 5.0
MAX_UNREAD_BYTES = 4 * MIB
MAX_STALL_S = 60.0
"""A stream's work waits while its reader is `MAX_UNREAD_BYTES` behind, for this long in all, and is then cancelled."""
# Most cells have ended by then, and their callers need no watching.
_UNWATCHED_S = 0.02


class Severed(Exception):
    """Raised by a stream's work to break the connection off, for clients that know no other sign of an ending."""


class Workers:
    """Threads for long work, apart from those of short routes, so that neither waits for the other."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(MAX_WORKERS, thread_name_prefix="request")
        self._running: set[Cancellation] = set()
        self._held: Counter[str] = Counter()

    def __len__(self) -> int:
        return len(self._running)

    def start(self, tenant: str, work: Callable[[Cancellation], T], cancellation: Cancellation) -> asyncio.Future[T]:
        if self._held[tenant] >= _HELD_PER_FREE * (MAX_WORKERS - len(self._running)):
            raise Overloaded("This server has no room for more of this tenant's cells and streams. Try again shortly.")
        loop, context = asyncio.get_running_loop(), contextvars.copy_context()
        future: asyncio.Future[T] = loop.create_future()

        def settle(report: Callable[[Any], None], outcome: object) -> None:
            self._running.discard(cancellation)
            self._held[tenant] -= 1
            if not future.done():
                report(outcome)

        # Not `run_in_executor`: the request may settle the future first, and the work must still run to its end.
        def run() -> None:
            try:
                loop.call_soon_threadsafe(settle, future.set_result, context.run(work, cancellation))
            except BaseException as error:  # noqa: BLE001 - whoever awaits the future gets it
                loop.call_soon_threadsafe(settle, future.set_exception, error)

        self._pool.submit(run)
        self._running.add(cancellation)
        self._held[tenant] += 1
        return future

    def cancel_all(self) -> None:
        for cancellation in self._running:
            _cancel(cancellation)


def _start(scope: Scope, work: Callable[[Cancellation], T], cancellation: Cancellation) -> asyncio.Future[T]:
    workers: Workers = scope["app"].state.workers
    caller = scope.get("cloche.caller")
    return workers.start(caller.tenant if caller else "", work, cancellation)


async def folded(request: Request, work: Callable[[Cancellation], T]) -> T:
    """What `work` returns. The request's body must have been read, or be of no interest."""
    cancellation = Cancellation()
    future = _start(request.scope, work, cancellation)

    async def refuse_once_revoked() -> None:
        _refuse(future, await until_revoked(request.scope), cancellation)

    watchers: list[asyncio.Task[None]] = []

    def watch() -> None:
        watchers.append(asyncio.create_task(_cancel_on_disconnect(request.receive, cancellation)))
        watchers.append(asyncio.create_task(refuse_once_revoked()))

    timer = asyncio.get_running_loop().call_later(_UNWATCHED_S, watch)
    try:
        return await future
    finally:
        timer.cancel()
        for watcher in watchers:
            watcher.cancel()
        if future.cancelled() or not future.done():
            _cancel(cancellation)


def streamed(
    produce: Callable[[Cancellation], Iterable[bytes]],
    *,
    failure: Callable[[ClocheError], bytes],
    keep_alive: bytes = SSE_KEEP_ALIVE,
) -> Response:
    """A reply made of what `produce` yields. It is called, and iterated, in one thread.

    An error before the first chunk is an ordinary error reply. After it, `failure` gives the stream's last chunk.
    `keep_alive` is sent in silences; pass b"" for clients that accept none.
    """

    def work(emit: Emit, cancellation: Cancellation) -> None:
        for chunk in produce(cancellation):
            emit(chunk)

    return PushedStream(work, failure=failure, keep_alive=keep_alive)


class _Backlog:
    """Bytes on their way from a worker to the loop."""

    def __init__(self, cancellation: Cancellation) -> None:
        self.arrived = asyncio.Event()
        self._loop = asyncio.get_running_loop()
        self._cancellation = cancellation
        self._room = threading.Condition()
        self._unread = bytearray()
        self._patience_s = MAX_STALL_S
        self.dropped = False

    def put(self, chunk: bytes) -> None:
        with self._room:
            started_s = time.monotonic()
            has_room = self._room.wait_for(lambda: len(self._unread) < MAX_UNREAD_BYTES, self._patience_s)
            self._patience_s -= time.monotonic() - started_s
            if has_room and chunk and not self.dropped:
                if not self._unread:
                    self._loop.call_soon_threadsafe(self.arrived.set)
                self._unread += chunk
        if not has_room:
            self.drop()
            self._cancellation.cancel()

    def take(self) -> bytes:
        with self._room:
            self.arrived.clear()
            chunk, self._unread = bytes(self._unread), bytearray()
            self._room.notify_all()
        return chunk

    def drop(self) -> None:
        with self._room:
            self.dropped, self._unread = True, bytearray()
            self._room.notify_all()


class PushedStream(Response):
    """As `streamed`, for work that reports through a callback.

    With `begin_after_s`, the headers go out by then even in silence. An error that comes sooner keeps its status.
    """

    def __init__(
        self,
        work: Callable[[Emit, Cancellation], object],
        *,
        failure: Callable[[ClocheError], bytes],
        media_type: str = SSE,
        keep_alive: bytes = SSE_KEEP_ALIVE,
        begin_after_s: float | None = None,
    ) -> None:
        self._work, self._failure, self._keep_alive = work, failure, keep_alive
        self._begin_after_s = begin_after_s
        self.status_code, self.media_type, self.background = 200, media_type, None
        self.init_headers({"cache-control": "no-store", "x-accel-buffering": "no"})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        cancellation = Cancellation()
        backlog = _Backlog(cancellation)
        future = _start(scope, lambda stop: self._work(backlog.put, stop), cancellation)
        future.add_done_callback(lambda _: backlog.arrived.set())
        watcher = asyncio.create_task(_cancel_on_disconnect(receive, cancellation))

        async def refuse_once_revoked() -> None:
            refusal = await until_revoked(scope)
            if not future.done():
                backlog.drop()
            _refuse(future, refusal, cancellation)

        guard = asyncio.create_task(refuse_once_revoked())
        try:
            await self._relay(backlog, future, send)
        except Severed:
            fail_delivery()
            scope[PEER].hang_up()
            await until_disconnect(receive)
        finally:
            watcher.cancel()
            guard.cancel()
            backlog.drop()
            if not future.done():
                _cancel(cancellation)

    async def _relay(self, backlog: _Backlog, future: asyncio.Future[object], send: Send) -> None:
        begun = done = False
        while not done:
            hurry_s = None if begun else self._begin_after_s
            try:
                await asyncio.wait_for(backlog.arrived.wait(), hurry_s or KEEP_ALIVE_S)
                filler = b""
            except TimeoutError:
                filler = self._keep_alive
            done = future.done()
            chunk = backlog.take() or filler
            if done and (error := future.exception() or (backlog.dropped and _too_slow())):
                if isinstance(error, Severed) or (not begun and not chunk):
                    raise error
                fail_delivery()
                chunk += self._failure(explain(error))
            if not (chunk or done or hurry_s):
                continue
            if not begun:
                await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
                begun = True
            await send({"type": "http.response.body", "body": chunk, "more_body": not done})


def _too_slow() -> ClocheError:
    return ClocheError("The stream was read too slowly, so its work was cancelled.", code="slow_reader")


def _refuse(future: asyncio.Future[T], refusal: ClocheError, cancellation: Cancellation) -> None:
    if not future.done():
        future.set_exception(refusal)
        _cancel(cancellation)


async def _cancel_on_disconnect(receive: Receive, cancellation: Cancellation) -> None:
    await until_disconnect(receive)
    _cancel(cancellation)


def _cancel(cancellation: Cancellation) -> None:
    """Its callbacks may block, so they run off the loop."""
    threading.Thread(target=cancellation.cancel, name="cancel", daemon=True).start()
