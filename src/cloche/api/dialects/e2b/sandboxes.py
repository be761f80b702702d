"""What E2B knows of a sandbox beyond its container: its time-out, its environment, and the secret of its tokens."""

import posixpath
import secrets
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from cloche.core.callers import Caller
from cloche.core.errors import InvalidInput, NotFound
from cloche.core.files import WORKSPACE_ALIAS
from cloche.core.sizes import KIB, format_size
from cloche.engine.dialect_state import DialectState
from cloche.engine.engine import Engine

MAX_ENVIRONMENT_BYTES = 100 * KIB
MAX_TIMEOUT_S = 366 * 86_400

KIND = "e2b_sandbox"


@dataclass(frozen=True)
class CodeContext:
    id: str
    language: str
    cwd: str


@dataclass(frozen=True, kw_only=True)
class Sandbox:
    """It runs until `end_at`, and is paused from then on, unless it was asked to be `killed_at_end`."""

    id: str
    template: str
    cpus: int
    memory_bytes: int
    started_at: float
    end_at: float
    metadata: dict[str, str]
    environment: dict[str, str]
    paused: bool = False
    """Set by the pause route. A sandbox that was paused that way is not killed at `end_at`."""
    killed_at_end: bool = False
    resumes_itself: bool = False
    secret: str = field(default_factory=secrets.token_hex, repr=False)
    holders: tuple[Caller, ...] = ()
    """Who was last given a token for it. A signed URL names none of them, so each is tried."""
    contexts: tuple[CodeContext, ...] = ()

    def is_running(self, now: float) -> bool:
        return now < self.end_at

    @property
    def ends_at(self) -> float | None:
        return self.end_at if self.killed_at_end and not self.paused else None

    def variables(self, more: Mapping[str, str] | None) -> dict[str, str]:
        return {"HOME": WORKSPACE_ALIAS, **self.environment, **checked_environment(more)}


def absolute(path: str) -> str:
    """E2B's paths are relative to the user's home, which `~` names too."""
    path = "." + path[1:] if f"{path}/".startswith("~/") else path
    return "/" + posixpath.normpath(posixpath.join(WORKSPACE_ALIAS, path)).lstrip("/")


def sortable(moment: float) -> str:
    return f"{int(moment):012}"


def checked_environment(variables: Mapping[str, str] | None) -> dict[str, str]:
    variables = dict(variables or {})
    if sum(len(f"{name}={value}".encode()) for name, value in variables.items()) > MAX_ENVIRONMENT_BYTES:
        raise InvalidInput(f"envs is over {format_size(MAX_ENVIRONMENT_BYTES)}. Write a file instead.", param="envs")
    for name, value in variables.items():
        if not name or "=" in name or "\0" in name + value:
            raise InvalidInput(f"The variable {name[:80]!r} has no name, = in its name, or a NUL.", param="envs")
    return variables


class Sandboxes(DialectState[Sandbox]):
    def __init__(self, engine: Engine, tenant: str) -> None:
        super().__init__(engine, tenant, KIND, Sandbox)

    def scope_of(self, record: Sandbox) -> str:
        """So that those which are running can be found."""
        return sortable(record.end_at + record.resumes_itself * MAX_TIMEOUT_S)

    def is_gone(self, sandbox_id: str) -> bool:
        """After work in it was cut short: whether that was because it was being killed."""
        with suppress(NotFound):
            self.containers.await_deletion(self.tenant, sandbox_id)
        return self.find(sandbox_id) is None

    def resume(self, sandbox_id: str, timeout_s: float) -> Sandbox:
        """A sandbox that is running is never given less time than it had. Its container wakes with the next cell."""
        end_at = time.time() + timeout_s
        return self.change(sandbox_id, lambda old: replace(old, end_at=max(old.end_at, end_at), paused=False))
