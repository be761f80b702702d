"""Sends a stored file in bounded memory, labelled so that a browser saves it and never runs it."""

import asyncio
import re
from typing import BinaryIO
from urllib.parse import quote

from fastapi import Response
from fastapi.concurrency import run_in_threadpool
from starlette.types import Receive, Scope, Send

from cloche.api.kit.bodies import until_disconnect
from cloche.core.sizes import KIB

_CHUNK_BYTES = 512 * KIB


def download(content: BinaryIO, *, name: str, size: int, media_type: str = "application/octet-stream") -> Response:
    """Takes over `content`, and closes it."""
    basename = name.rpartition("/")[2]
    plain = re.sub(r"[^\w. -]", "_", basename, flags=re.ASCII)
    exact = quote(basename, errors="replace")
    headers = {
        "content-type": media_type,
        "content-length": str(size),
        "content-disposition": f"attachment; filename=\"{plain}\"; filename*=UTF-8''{exact}",
        "content-security-policy": "sandbox; default-src 'none'",
        "cache-control": "private, no-store",
    }
    return _Download(content, headers)


class _Download(Response):
    def __init__(self, content: BinaryIO, headers: dict[str, str]) -> None:
        super().__init__(headers=headers)
        self._content = content

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        gone = asyncio.create_task(until_disconnect(receive))
        try:
            chunk = await run_in_threadpool(self._content.read, _CHUNK_BYTES)
            await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
            while chunk and not gone.done():
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
                chunk = await run_in_threadpool(self._content.read, _CHUNK_BYTES)
            await send({"type": "http.response.body"})
        finally:
            gone.cancel()
            self._content.close()
