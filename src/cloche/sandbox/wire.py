"""Reads the guest's frames, which user code can forge: every length is capped and every field typed. No I/O."""

from typing import Annotated

import msgspec

from cloche.core.executions import ExecutionError, Variable
from cloche.core.parts import Observation
from cloche.core.references import MAX_REFERENCES, Value
from cloche.protocol.frames import HEADER, MAX_MESSAGE_BYTES, MAX_PAYLOAD_BYTES
from cloche.sandbox.interface import SandboxLost

MAX_NAMES = 100_000
_Names = Annotated[tuple[str, ...], msgspec.Meta(max_length=MAX_NAMES)]
_Variables = Annotated[tuple[Variable, ...], msgspec.Meta(max_length=MAX_NAMES)]
_Reasons = Annotated[dict[str, str], msgspec.Meta(max_length=MAX_NAMES)]


class _Message(msgspec.Struct, tag_field="type"):
    pass


class Displayed(_Message, tag="display"):
    """`data` is None for a display that was too large to send."""

    data: Annotated[dict[str, str], msgspec.Meta(max_length=32)] | None


class Observed(_Message, tag="observation"):
    observation: Observation


class Done(_Message, tag="done"):
    serial: int
    duration_ms: Annotated[float, msgspec.Meta(ge=0)]
    result: str | None = None
    error: ExecutionError | None = None
    memory_error: bool = False
    starts_work: bool = False
    exit_code: Annotated[int, msgspec.Meta(ge=0, le=255)] | None = None
    names: _Names | None = None
    missed: _Reasons = {}


class Resumed(_Message, tag="resumed"):
    serial: int
    exact: bool
    lost: _Reasons


class Listed(_Message, tag="variables"):
    serial: int
    variables: _Variables


class DaemonStarted(_Message, tag="daemon"):
    serial: int
    failure: str | None = None


class Evaluated(_Message, tag="evaluated"):
    serial: int
    values: Annotated[tuple[Value, ...], msgspec.Meta(max_length=MAX_REFERENCES)]


class PartStart(_Message, tag="part"):
    pass


class Chunk(_Message, tag="chunk"):
    pass


class PartEnd(_Message, tag="part_end"):
    pass


class KnownPart(_Message, tag="known_part"):
    sha256: str


class Saved(_Message, tag="saved"):
    serial: int
    names: _Names
    lost: _Reasons
    variables: _Variables
    at_work: bool = False


class Unsaved(_Message, tag="unsaved"):
    serial: int


class Loading(_Message, tag="loading"):
    name: str


class Restored(_Message, tag="restored"):
    serial: int
    lost: _Reasons = {}
    failure: str | None = None
    of_the_machine: bool = False


Message = (
    Displayed
    | Done
    | Resumed
    | Listed
    | DaemonStarted
    | Evaluated
    | Observed
    | PartStart
    | Chunk
    | PartEnd
    | KnownPart
    | Saved
    | Unsaved
    | Loading
    | Restored
)
_decoder: msgspec.json.Decoder[Message] = msgspec.json.Decoder(Message)


class BadFrame(SandboxLost):
    pass


class FrameReader:
    """Holds at most one frame and one feed, provided that the caller takes every frame before it feeds again."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, data: bytes) -> None:
        self._buffer += data

    def take(self) -> tuple[Message, bytes] | None:
        """The next whole message and its payload."""
        if len(self._buffer) < HEADER.size:
            return None
        message_bytes, payload_bytes = HEADER.unpack_from(self._buffer)
        if message_bytes > MAX_MESSAGE_BYTES or payload_bytes > MAX_PAYLOAD_BYTES:
            raise BadFrame("The interpreter sent a frame over the size limit.")
        middle = HEADER.size + message_bytes
        end = middle + payload_bytes
        if len(self._buffer) < end:
            return None
        with memoryview(self._buffer) as view:
            body, payload = bytes(view[HEADER.size : middle]), bytes(view[middle:end])
        del self._buffer[:end]
        try:
            return _decoder.decode(body), payload
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            raise BadFrame("The interpreter sent a malformed frame.") from None
