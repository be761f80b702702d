"""One cell run in a container, with its outputs."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from cloche.core.files import WORKSPACE, ContainerFile
from cloche.core.parts import Chart, Display, Observation, Part, Received, Shown, Text, TextName, Written

Language = Literal["python", "shell"]
Stream = Literal["stdout", "stderr"]

PICTURE_SUFFIXES = {"image/png": "png", "image/jpeg": "jpg"}
WEB_PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp")
"""The types that any vendor's client can show."""


class Status(StrEnum):
    OK = "ok"
    ERROR = "error"
    TIMEOUT = "timeout"
    OUT_OF_MEMORY = "out_of_memory"
    CRASHED = "crashed"
    CANCELLED = "cancelled"


@dataclass(frozen=True)
class Context:
    """A namespace and a working folder for cells. The default one has no `name`; the others' start with `ctx_`."""

    name: str = ""
    folder: str = WORKSPACE
    with_data: bool = False
    """Whether a frame or a figure that is shown also comes as JSON."""
    ends: bool = False
    """Whether its variables are dropped after this cell."""


@dataclass(frozen=True)
class Cell:
    """Code to run. `env` holds for this cell only; without `timeout_s` the limit in the settings applies.

    An answer's cell has `budget_bytes`, what is left of its budget for output. Its files are held to that, and the
    pictures that it only shows are kept as files.
    """

    code: str
    language: Language = "python"
    timeout_s: float | None = None
    env: tuple[tuple[str, str], ...] = ()
    budget_bytes: int | None = None
    functions: tuple[str, ...] = ()
    """The caller's own, which this cell may call."""
    uploads: tuple[ContainerFile, ...] = ()
    """Set on the way to a sandbox that has yet to learn which of its files are the user's own."""
    told_up_to: int = 0
    """The notices of the container's executions up to this number are on their way to whoever sent this cell."""
    context: Context | None = None
    with_daemon: bool = False
    """Starts the sandbox's daemon first, so that commands and work on files need not wait for this cell."""


@dataclass(frozen=True)
class ExecutionError:
    name: str
    message: str
    traceback: str = ""


@dataclass(frozen=True)
class Notice:
    """Something the caller and the model should know, such as variables that did not survive."""

    code: str
    message: str
    lost: tuple[str, ...] = ()


@dataclass(frozen=True)
class Picture:
    """A chart or image that a cell showed, and the name to save it under."""

    name: str
    media_type: str
    content: bytes


@dataclass(frozen=True, kw_only=True)
class CellResult:
    """How a cell ended, and what it yielded. `exit_code` is set for shell cells that ran to their end."""

    status: Status
    parts: tuple[Part, ...] = ()
    truncated: bool = False
    error: ExecutionError | None = None
    exit_code: int | None = None
    duration_ms: float = 0

    @property
    def stdout(self) -> str:
        return self._text("stdout") or ""

    @property
    def stderr(self) -> str:
        return self._text("stderr") or ""

    @property
    def result(self) -> str | None:
        return self._text("result")

    @property
    def displays(self) -> tuple[Display, ...]:
        return tuple(part.forms for part in self.parts if isinstance(part, Shown))

    @property
    def result_display(self) -> Display | None:
        return display_of_result(self.displays, self.result)

    @property
    def observations(self) -> tuple[Observation, ...]:
        return tuple(part for part in self.parts if isinstance(part, Observation))

    @property
    def received(self) -> tuple[Received, ...]:
        return tuple(part for part in self.parts if isinstance(part, Received))

    def _text(self, name: TextName) -> str | None:
        return next((part.text for part in self.parts if isinstance(part, Text) and part.name == name), None)


@dataclass(frozen=True, kw_only=True)
class Execution(CellResult):
    """A cell's result as its container recorded it. `number` counts from 1 in that container."""

    id: str
    container_id: str
    number: int = 0
    created_at: float = 0
    code: str
    language: Language = "python"
    notices: tuple[Notice, ...] = ()

    @property
    def files(self) -> tuple[ContainerFile, ...]:
        return tuple(part.file for part in self.parts if isinstance(part, Written))

    @property
    def charts(self) -> tuple[ContainerFile, ...]:
        return tuple(part.file for part in self.parts if isinstance(part, Chart))


@dataclass(frozen=True)
class Output:
    """A piece of a running cell's stdout or stderr."""

    stream: Stream
    text: str


@dataclass(frozen=True)
class Variable:
    name: str
    type: str
    summary: str


def picture_type(display: Display) -> str | None:
    return next((kind for kind in PICTURE_SUFFIXES if kind in display), None)


def pictures_in(displays: Sequence[Display], cell_number: int) -> list[Picture]:
    shown = [(kind, display[kind]) for display in displays for kind in PICTURE_SUFFIXES if kind in display]
    return [
        Picture(f"figure-{cell_number}-{index}.{PICTURE_SUFFIXES[kind]}", kind, base64.b64decode(content))
        for index, (kind, content) in enumerate(shown, 1)
    ]


def display_of_result(displays: Sequence[Display], result: str | None) -> Display | None:
    """A last expression with rich forms, such as a frame, is both the result and one of the displays."""
    alike = (display for display in reversed(displays) if display.get("text/plain") == result)
    return next(alike, None) if result else None


def shown_texts(displays: Sequence[Display], result: str | None) -> list[str]:
    """What was shown, then the value of the last expression, once."""
    repeat = display_of_result(displays, result)
    others = [display for display in displays if display is not repeat and not picture_type(display)]
    return [text for text in (*(display.get("text/plain") for display in others), result) if text]
