"""What every isolation tier offers. It speaks of running, freezing and moving files, never of host paths or pids.

Everything that a sandbox returns has been checked for shape and size, but its content is the guest's word.
One thread uses a sandbox at a time; only `usage`, `set_cpu_share` and `close` may be called beside it.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from enum import StrEnum
from typing import BinaryIO, Protocol

from cloche.core.cancellation import Cancellation
from cloche.core.containers import Limits
from cloche.core.executions import Cell, CellResult, Output, Variable
from cloche.core.references import Reference, Value
from cloche.linux.workspace import Entry as Entry
from cloche.linux.workspace import Kind as Kind
from cloche.linux.workspace import Scan as Scan
from cloche.runtimes.runtime import Runtime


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


class Sandbox(Protocol):
    """One live, isolated interpreter. It is never reused between containers."""

    @property
    def workspace(self) -> Workspace: ...

    def run(
        self, cell: Cell, on_output: Callable[[Output], None] | None = None, cancellation: Cancellation | None = None
    ) -> Outcome:
        """Every way that a cell can end is an outcome. `SandboxLost` and `MustMove` mean that it never started."""

    def evaluate(self, references: Sequence[Reference], cancellation: Cancellation) -> tuple[Value, ...]:
        """One value for each. Nothing in the sandbox changes. Raises `SandboxLost` only if none was begun."""

    def variables(self) -> tuple[Variable, ...]: ...

    def save(
        self,
        store_part: Callable[[Iterator[bytes]], str],
        known: Collection[str],
        max_bytes: int,
        cancellation: Cancellation | None = None,
    ) -> SavedState:
        """`store_part` keeps one part and returns the digest that it computed. Parts in `known` are not sent again."""

    def restore(
        self, parts: Iterable[tuple[int, Iterable[bytes]]], skip: Collection[str] = (), forget: Collection[str] = ()
    ) -> dict[str, str]:
        """Load a snapshot, given as the size and chunks of each part. Returns the names lost, with reasons.

        Values in `skip` are never touched. Names in `forget` are loaded and unbound, so what shares their value stays.
        """

    def is_outdated(self, thorough: bool = False) -> bool:
        """Whether its runtime's files have been damaged since it started. A `thorough` look takes seconds."""

    def freeze(self) -> None: ...

    def thaw(self) -> None: ...

    def police(self) -> None:
        """Hold background work to the limits. Call it about once a second while the sandbox is idle."""

    def set_cpu_share(self, share: float) -> None:
        """Its weight, from 0 to 1, against its runtime's other sandboxes. Only a jail with a cgroup has one."""

    def usage(self) -> Usage: ...

    def close(self) -> None:
        """End everything in it, frozen or not. Safe to call twice."""


@dataclass(frozen=True)
class Finding:
    """One line of `cloche doctor`. Without a `required` one, no code runs."""

    name: str
    ok: bool
    detail: str
    fix: str = ""
    required: bool = False


class Tier(Protocol):
    """Makes sandboxes of one isolation tier. Safe to share between threads."""

    def prepare(self, runtime: Runtime) -> None:
        """Build again whatever of the runtime is damaged, and start warming what `start` needs."""

    def check(self, runtime: Runtime) -> None:
        """Raise `Unavailable` while a runtime that was warm can start no sandbox, and have it mended meanwhile."""

    def start(self, runtime: Runtime, limits: Limits) -> Sandbox:
        """A fresh sandbox, or `IsolationUnavailable`."""

    def diagnose(self) -> list[Finding]: ...

    def close(self) -> None: ...
