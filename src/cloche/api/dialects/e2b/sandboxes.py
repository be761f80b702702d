"""What E2B knows of a sandbox beyond its container: its time-out, its environment, and the secret of its tokens."""

import secrets
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import msgspec

from cloche.api.kit.fields import Json
from cloche.api.kit.paging import gathered
from cloche.core.errors import InvalidInput, NotFound
from cloche.core.executions import Cell, Language
from cloche.core.files import WORKSPACE_ALIAS
from cloche.core.paging import Window
from cloche.core.sizes import KIB, format_size
from cloche.engine.engine import Engine

_KIND = "e2b_sandbox"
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
    """By a call, which spares it from being killed."""
    killed_at_end: bool = False
    resumes_itself: bool = False
    secret: str = field(default_factory=secrets.token_hex, repr=False)

    def is_running(self, now: float) -> bool:
        return now < self.end_at

    def is_gone(self, now: float) -> bool:
        return self.killed_at_end and not self.paused and not self.is_running(now)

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


class Sandboxes:
    """One tenant's."""

    def __init__(self, engine: Engine, tenant: str) -> None:
        self.containers, self.tenant, self._documents = engine.containers, tenant, engine.store.documents

    def add(self, sandbox: Sandbox) -> Sandbox:
        """A request that is repeated with its idempotency key gets the sandbox that the first one made."""
        if earlier := self._documents.get(self.tenant, _KIND, sandbox.id):
            return msgspec.convert(earlier, Sandbox)
        self._documents.put(self.tenant, _KIND, sandbox.id, msgspec.to_builtins(sandbox), container_id=sandbox.id)
        return sandbox

    def find(self, sandbox_id: str) -> Sandbox | None:
        document = self._documents.get(self.tenant, _KIND, sandbox_id)
        return self._unless_gone(document) if document else None

    def get(self, sandbox_id: str) -> Sandbox:
        if sandbox := self.find(sandbox_id):
            return sandbox
        raise _missing(sandbox_id)

    def page(self, window: Window, show: Callable[[Sandbox], Json | None]) -> tuple[list[Json], str | None]:
        """Those that `show` keeps, and the cursor of the next page."""
        read = partial(self._documents.list, self.tenant, _KIND)
        return gathered(read, window, lambda document: (sandbox := self._unless_gone(document)) and show(sandbox))

    def change(self, sandbox_id: str, change: Callable[[Sandbox], Sandbox]) -> Sandbox:
        def changed(document: dict[str, Any] | None) -> dict[str, Any]:
            if document is None:
                raise _missing(sandbox_id)
            return dict(msgspec.to_builtins(change(msgspec.convert(document, Sandbox))))

        self.get(sandbox_id)
        return msgspec.convert(self._documents.update(self.tenant, _KIND, sandbox_id, changed), Sandbox)

    def resume(self, sandbox_id: str, timeout_s: float) -> Sandbox:
        """A sandbox that is running is never given less time than it had. Its container wakes with the next cell."""
        end_at = time.time() + timeout_s
        return self.change(sandbox_id, lambda old: replace(old, end_at=max(old.end_at, end_at), paused=False))

    def _unless_gone(self, document: dict[str, Any]) -> Sandbox | None:
        sandbox = msgspec.convert(document, Sandbox)
        if not sandbox.is_gone(time.time()):
            return sandbox
        with suppress(NotFound):
            self.containers.delete(self.tenant, sandbox.id)
        return None


def _missing(sandbox_id: str) -> NotFound:
    return NotFound(f"The sandbox {sandbox_id[:80]!r} was not found. It was killed, or has passed its retention.")
