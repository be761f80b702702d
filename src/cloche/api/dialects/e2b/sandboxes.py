"""What E2B knows of a sandbox beyond its container: its time-out, its environment, and the secret of its tokens."""

import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from cloche.core.errors import InvalidInput
from cloche.core.executions import Cell, Language
from cloche.core.files import WORKSPACE_ALIAS
from cloche.core.sizes import KIB, format_size
from cloche.engine.dialect_state import DialectState
from cloche.engine.engine import Engine

MAX_ENVIRONMENT_BYTES = 100 * KIB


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

    def is_running(self, now: float) -> bool:
        return now < self.end_at

    @property
    def ends_at(self) -> float | None:
        return self.end_at if self.killed_at_end and not self.paused else None

    def cell(self, code: str, language: Language, environment: Mapping[str, str] | None) -> Cell:
        variables = {"HOME": WORKSPACE_ALIAS, **self.environment, **checked_environment(environment)}
        return Cell(code, language, env=tuple(variables.items()))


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
        super().__init__(engine, tenant, "e2b_sandbox", Sandbox)

    def resume(self, sandbox_id: str, timeout_s: float) -> Sandbox:
        """A sandbox that is running is never given less time than it had. Its container wakes with the next cell."""
        end_at = time.time() + timeout_s
        return self.change(sandbox_id, lambda old: replace(old, end_at=max(old.end_at, end_at), paused=False))
