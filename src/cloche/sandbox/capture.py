"""Collects what one cell emits, within limits. No I/O."""

import codecs
from collections.abc import Callable

from cloche.core.executions import Display, Output, Stream
from cloche.core.sizes import MIB

MAX_DISPLAYS = 200
MAX_DISPLAY_CHARS = 48 * MIB
"""For all of a cell's displays together."""


class _Text:
    def __init__(self, max_bytes: int) -> None:
        self.room = max_bytes
        self.pieces: list[str] = []
        self.decoder = codecs.getincrementaldecoder("utf-8")("replace")


class Capture:
    def __init__(self, max_bytes: int, on_output: Callable[[Output], None] | None = None) -> None:
        self.truncated = False
        self.displays: list[Display] = []
        self._max_bytes = max_bytes
        self._on_output = on_output
        self._display_room = MAX_DISPLAY_CHARS
        self._streams: dict[Stream, _Text] = {"stdout": _Text(max_bytes), "stderr": _Text(max_bytes)}

    def write(self, stream: Stream, data: bytes) -> None:
        text = self._streams[stream]
        self.truncated |= len(data) > text.room
        kept = data[: text.room]
        text.room -= len(kept)
        self._append(stream, text.decoder.decode(kept))

    def display(self, data: Display | None) -> None:
        size = sum(len(kind) + len(content) for kind, content in (data or {}).items())
        if data is None or size > self._display_room or len(self.displays) == MAX_DISPLAYS:
            self.truncated = True
        else:
            self._display_room -= size
            self.displays.append(data)

    def cut(self, text: str) -> str:
        encoded = text.encode()
        self.truncated |= len(encoded) > self._max_bytes
        return encoded[: self._max_bytes].decode(errors="ignore")

    def finish(self, stream: Stream) -> str:
        text = self._streams[stream]
        if text.room:  # a character that the limit cut in two is dropped, not shown as damaged
            self._append(stream, text.decoder.decode(b"", final=True))
        return "".join(text.pieces)

    def _append(self, stream: Stream, piece: str) -> None:
        if piece:
            self._streams[stream].pieces.append(piece)
            if self._on_output:
                self._on_output(Output(stream, piece))
