"""What a sandbox gives and raises, the same on every tier.

All of it has been checked for shape and size, but its content comes from the guest and is untrusted.
"""

from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from enum import StrEnum
from typing import BinaryIO, Protocol

from cloche.core.executions import CellResult, Variable
from cloche.linux.workspace import Entry as Entry
from cloche.linux.workspace import Kind as Kind
from cloche.linux.workspace import Scan as Scan
from cloche.sandbox.findings import Finding as Finding


class SandboxLost(Exception):
    """The interpreter died or broke the protocol. The workspace can still be read on tiers that keep it apart."""


class RestoreFailed(SandboxLost):
    """Loading a snapshot crashed or hung the interpreter. `variable` is the one it was loading, if any."""

    def __init__(self, message: str, variable: str | None, *, is_sure: bool = True) -> None:
        super().__init__(message)
        self.variable = variable
        self.is_sure = is_sure
        """False where the machine could have caused the same."""


class MachineFault(SandboxLost):
    """Loading a snapshot failed through no fault of what it holds."""


class MustMove(Exception):
    """The idle interpreter died, and its standby is fit only to give a snapshot. Load that in a fresh sandbox."""


class SnapshotFailed(Exception):
    """No snapshot was made, because it was cancelled or too large. The sandbox carries on."""


class Memory(StrEnum):
    """What became of the variables during a cell."""

    KEPT = "kept"
    ROLLED_BACK = "rolled_back"
    """They are as before the cell."""
    NEEDS_MOVING = "needs_moving"
    """They are as before the cell, but threads or files were lost: take a snapshot and load it in a fresh sandbox."""
    LOST = "lost"
    """They are gone, and so is the interpreter."""


@dataclass(frozen=True, kw_only=True)
class Outcome(CellResult):
    """`names` are the user's variables after the cell, or None when they are the same as before it."""

    memory: Memory = Memory.KEPT
    restarted: bool = False
    """Before this cell, the idle interpreter died and its standby took over."""
    starts_work: bool = False
    """It left a thread or a process at work."""
    moved_on: dict[str, str] = field(default_factory=dict)
    """What a takeover had to unbind, with reasons: it held a file or shared memory that had changed."""
    names: tuple[str, ...] | None = None
    missed: tuple[tuple[str, str], ...] = ()
    """Earlier results, such as `_`, that this cell read and a snapshot had left out; each with the reason."""


class Workspace(Protocol):
    """/mnt/data by relative paths, and /tmp, /dev/shm and the home folder by absolute ones.

    No call follows a link or leaves these. Failures are `OSError`s.
    """

    def scan(self) -> Scan: ...

    def open(self, path: bytes) -> AbstractContextManager[BinaryIO]:
        """Read a regular file. Code may still be writing to it, so bound what is read."""

    def put(self, entry: Entry, content: BinaryIO | None = None) -> Entry:
        """Create or replace a file, folder or link, and missing parents. Returns it as a scan would."""

    def remove(self, path: bytes) -> None:
        """Remove a file, a link, or a folder with all that it holds."""


@dataclass(frozen=True)
class SavedState:
    """A snapshot as the guest describes it. `parts` are SHA-256 digests; `lost` maps a name to the reason."""

    parts: tuple[str, ...]
    variables: tuple[Variable, ...]
    names: tuple[str, ...]
    lost: dict[str, str]
    at_work: bool = False
    """Threads or processes were at work as it began."""
    must_move: bool = False
    """It comes from a standby that is fit for nothing more, as with `MustMove`."""
    machine_was_short: bool = False
    """While it was being made, a process was killed for the machine's memory and not for the sandbox's own."""


@dataclass(frozen=True)
class Usage:
    cpu_s: float
    memory_bytes: int
