"""One cell run in a container, with its outputs. Field names are those of the HTTP API."""

import base64
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from cloche.core.files import ContainerFile

Language = Literal["python", "shell"]
Stream = Literal["stdout", "stderr"]
Display = dict[str, str]
"""Media type to content. Binary types (`image/png`, `image/jpeg`) are base64; JSON types are JSON text."""

PICTURE_SUFFIXES = {"image/png": "png", "image/jpeg": "jpg"}


class Status(StrEnum):
    OK = "ok"
    ERROR = "error"
    TIMEOUT = "timeout"
    OUT_OF_MEMORY = "out_of_memory"
    CRASHED = "crashed"
    CANCELLED = "cancelled"


@dataclass(frozen=True)
class Cell:
    """Code to run. `env` holds for this cell only; without `timeout_s` the limit in the settings applies."""

    code: str
    language: Language = "python"
    timeout_s: float | None = None
    env: tuple[tuple[str, str], ...] = ()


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
class Execution:
    """`number` counts from 1 in its container. `exit_code` is set for shell cells that ran to their end."""

    id: str
    container_id: str
    number: int = 0
    created_at: float = 0
    code: str
    language: Language = "python"
    status: Status
    stdout: str = ""
    stderr: str = ""
    truncated: bool = False
    result: str | None = None
    error: ExecutionError | None = None
    exit_code: int | None = None
    displays: tuple[Display, ...] = ()
    files: tuple[ContainerFile, ...] = ()
    notices: tuple[Notice, ...] = ()
    duration_ms: float = 0

    @property
    def result_display(self) -> Display | None:
        """A last expression with rich forms, such as a frame, is both `result` and this one of the displays."""
        alike = (display for display in reversed(self.displays) if display.get("text/plain") == self.result)
        return next(alike, None) if self.result else None

    def pictures(self) -> list[Picture]:
        shown = [(kind, display[kind]) for display in self.displays for kind in PICTURE_SUFFIXES if kind in display]
        return [
            Picture(f"figure-{self.number}-{index}.{PICTURE_SUFFIXES[kind]}", kind, base64.b64decode(content))
            for index, (kind, content) in enumerate(shown, 1)
        ]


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
