"""Collects what one cell emits, within limits. No I/O."""

import codecs
from collections.abc import Callable

import msgspec

from cloche.core.executions import Output, Stream
from cloche.core.parts import Display, Observation, Part, Shown, Text
from cloche.core.sizes import MIB

MAX_DISPLAYS = 200
MAX_DISPLAY_CHARS = 48 * MIB
"""For all of a cell's displays together."""
MAX_OBSERVATION_BYTES = 256 * 1024
"""For all of a cell's observations together. Those past it are dropped."""


class _Text:
    def __init__(self, max_bytes: int) -> None:
        self.room = max_bytes
        self.pieces: list[str] = []
        self.decoder = codecs.getincrementaldecoder("utf-8")("replace")


class Capture:
    def __init__(self, max_bytes: int, on_output: Callable[[Output], None] | None = None) -> None:
        self.truncated = False
        self._parts: list[Part] = []
        self._displays = 0
        self._observation_room = MAX_OBSERVATION_BYTES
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
        if data is None or size > self._display_room or self._displays == MAX_DISPLAYS:
            self.truncated = True
        else:
            self._display_room -= size
            self._displays += 1
            self._parts.append(Shown(data))

    def observe(self, observation: Observation) -> None:
        size = len(msgspec.json.encode(observation))
        if size <= self._observation_room:
            self._observation_room -= size
            self._parts.append(observation)

    def result(self, text: str) -> None:
        self._parts.append(Text("result", self.within_limit(text)))

    def within_limit(self, text: str) -> str:
        encoded = text.encode()
        self.truncated |= len(encoded) > self._max_bytes
        return encoded[: self._max_bytes].decode(errors="ignore")

    def finish(self) -> tuple[Part, ...]:
        streams = [Text(stream, text) for stream in self._streams if (text := self._whole(stream))]
        return (*streams, *self._parts)

    def _whole(self, stream: Stream) -> str:
        text = self._streams[stream]
        if text.room:  # a character that the limit cut in two is dropped, not shown as damaged
            self._append(stream, text.decoder.decode(b"", final=True))
        return "".join(text.pieces)

    def _append(self, stream: Stream, piece: str) -> None:
        if piece:
            self._streams[stream].pieces.append(piece)
            if self._on_output:
                self._on_output(Output(stream, piece))
