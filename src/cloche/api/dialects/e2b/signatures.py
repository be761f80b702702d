"""`download_url()` and `upload_url()`. Such a URL names no sandbox, so its signature is tried on each running one."""

import base64
import hashlib
import hmac
import threading
import time

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from cloche.api.dialects.e2b.access import admitted, token
from cloche.api.dialects.e2b.sandboxes import KIND, Sandbox, sortable
from cloche.core.callers import Caller
from cloche.core.errors import Overloaded, Unauthorized
from cloche.engine.dialect_state import of_all_tenants
from cloche.engine.engine import Engine

MAX_SANDBOXES = 10_000
MAX_SEARCHES = 64
_MAX_SIGNED_CHARS = 4096
_REST_S = 0.2
_NEWEST = 1000  # trying this many costs about as much as any request


class _Tokens:
    """Anyone can send such a URL. So searches take turns, and the store is asked a few times a second at most."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._turn, self._places = threading.Lock(), threading.BoundedSemaphore(MAX_SEARCHES)
        self._known: list[tuple[str, str]] = []
        self._read_at = 0.0

    def signer(self, signature: str, before: str, after: str) -> tuple[str, str] | None:
        """The token that stands between `before` and `after` in what was signed, and its sandbox's id."""
        came_at = time.monotonic()
        # Forged URLs can take every place, but they also keep the list fresh. So a good one is found without a place.
        if found := self._search(signature, before, after, _NEWEST):
            return found
        if not self._places.acquire(blocking=False):
            raise Overloaded("Too many signed URLs are being checked. Try again shortly.")
        try:
            with self._turn:
                if (found := self._search(signature, before, after)) or self._read_at > came_at:
                    return found
                time.sleep(max(0, self._read_at + _REST_S - time.monotonic()))
                self._read_at = time.monotonic()
                running = of_all_tenants(self._engine, KIND, Sandbox, sortable(time.time()), MAX_SANDBOXES)
                self._known = [(token(self._engine, who, each), each.id) for each in running for who in each.holders]
                return self._search(signature, before, after)
        finally:
            self._places.release()

    def _search(self, signature: str, before: str, after: str, most: int | None = None) -> tuple[str, str] | None:
        start, given = hashlib.sha256(before.encode(errors="replace")), signature.encode(errors="replace")
        for known in self._known[:most]:
            digest = start.copy()
            digest.update((known[0] + after).encode())
            if hmac.compare_digest(b"v1_" + base64.b64encode(digest.digest()).rstrip(b"="), given):
                return known
        return None


async def by_signature(request: Request) -> Caller:
    query, state = request.query_params, request.app.state
    if not (signature := query.get("signature", "")) and "path" not in query:
        raise HTTPException(404)  # another SDK, whose base URL lacks its /v1
    before = f"{query.get('path', '')}:{'read' if request.method == 'GET' else 'write'}:{query.get('username', '')}:"
    expiry = query.get("signature_expiration")
    is_sound = len(before) <= _MAX_SIGNED_CHARS and (expiry is None or (expiry.isdecimal() and len(expiry) < 20))
    if not hasattr(state, "e2b_tokens"):
        state.e2b_tokens = _Tokens(state.engine)
    after = "" if expiry is None else f":{expiry}"
    found = signature and is_sound and await run_in_threadpool(state.e2b_tokens.signer, signature, before, after)
    if not found:
        raise Unauthorized("The signature is missing or wrong, or its sandbox is not running.")
    if expiry is not None and int(expiry) < time.time():
        raise Unauthorized("signature is already expired")
    return await admitted(request, *found)
