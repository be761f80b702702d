"""Reads a pinned file from Hugging Face, from start to end, without storing it."""

import functools
import hashlib
import io
import itertools
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from huggingface_hub import constants, hf_hub_url
from huggingface_hub.utils import (  # type: ignore[attr-defined]
    build_hf_headers,
    hf_raise_for_status,
    http_backoff,
    http_stream_backoff,
)

from cloche.core.background import begin
from cloche.core.errors import Unavailable
from cloche.core.sizes import MIB
from cloche.models.embedded.sources import WAYS_OUT, Source

# A piece that fails is asked for again by itself. The hub limits how often it is asked, so pieces are not smaller.
PIECE_BYTES = 16 * MIB
_PIECES_AHEAD = 6
_NOT_SERVED = (401, 403, 404)


class Download:
    """What `read` gives is not known to be the pinned file until `check` has passed."""

    def __init__(self, source: Source, name: str, on_progress: Callable[[], None] = lambda: None) -> None:
        self.size_bytes = self.received_bytes = 0
        self._source, self._name, self._on_progress = source, name, on_progress
        self._url = hf_hub_url(source.repository, name, revision=source.revision)
        self._digest = hashlib.sha256()
        self._pieces = self._counted()
        self._piece = io.BytesIO()

    def read(self, size_bytes: int) -> bytes:
        """Less only at the end of the file."""
        parts = [self._piece.read(size_bytes)]
        while (size_bytes := size_bytes - len(parts[-1])) and (piece := next(self._pieces, None)):
            self._piece = io.BytesIO(piece)
            parts.append(self._piece.read(size_bytes))
        return b"".join(parts)

    def whole(self) -> bytes:
        content = b"".join(self._pieces)
        self.check()
        return content

    def check(self) -> None:
        if next(self._pieces, None) or self._digest.hexdigest() != self._source.files[self._name]:
            raise Unavailable(
                f"{self._name} of {self._source.repository} does not have its pinned SHA-256, so nothing was kept. "
                f"Try again, check HF_ENDPOINT, {WAYS_OUT}."
            )

    def _counted(self) -> Iterator[bytes]:
        try:
            for piece in self._received():
                self._digest.update(piece)
                self.received_bytes += len(piece)
                self._on_progress()
                yield piece
        except Exception as error:  # noqa: BLE001 - the hub's client lets its HTTP library's own exceptions through
            raise _explained(self._source, error) from None

    def _received(self) -> Iterator[bytes]:
        """The first reply gives the file's size. A mirror that serves no ranges sends the whole file in it."""
        with http_stream_backoff("GET", self._url, **_options(0, 1)) as first:
            hf_raise_for_status(first)
            if first.status_code != 206:
                self.size_bytes = int(first.headers.get("Content-Length", 0))
                yield from first.iter_bytes(MIB)
                return
            self.size_bytes = int(first.headers["Content-Range"].rpartition("/")[2])
        begun = (begin(functools.partial(self._get, start)) for start in range(0, self.size_bytes, PIECE_BYTES))
        ahead = deque(itertools.islice(begun, _PIECES_AHEAD))
        while ahead:
            piece = ahead.popleft().result()
            ahead.extend(itertools.islice(begun, 1))
            yield piece

    def _get(self, start: int) -> bytes:
        reply = http_backoff("GET", self._url, **_options(start, min(start + PIECE_BYTES, self.size_bytes)))
        hf_raise_for_status(reply)
        return reply.content


def _options(start: int, end: int) -> dict[str, Any]:
    headers = build_hf_headers() | {"Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"}
    return {"headers": headers, "timeout": constants.HF_HUB_DOWNLOAD_TIMEOUT}


def _explained(source: Source, error: Exception) -> Unavailable:
    if (status := getattr(getattr(error, "response", None), "status_code", None)) in _NOT_SERVED:
        return Unavailable(f"The hub answered {status} for {source.repository}. Instead, {WAYS_OUT}.")
    cause = str(error).partition("\n")[0][:200]
    return Unavailable(f"Cannot download {source.repository} ({cause}). Check the network and try again, {WAYS_OUT}.")
