"""A built runtime: an immutable Python environment, and where a sandbox finds it."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from cloche.core.containers import Limits
from cloche.runtimes.building import Built


@dataclass(frozen=True, order=True)
class Package:
    name: str
    version: str


@dataclass(frozen=True)
class Mount:
    """A host file or folder that every sandbox of the runtime sees, read-only, at `target`."""

    source: Path
    target: str


@dataclass(frozen=True, kw_only=True)
class Runtime:
    """`id` covers the lock, the Python minor version and the architecture. `python` is a path inside the sandbox."""

    name: str
    id: str
    version: int = 0
    python_version: str
    python: str
    packages: tuple[Package, ...]
    mounts: tuple[Mount, ...]
    cached: tuple[Built, ...] = field(default=(), compare=False, repr=False)
    """The folders of the cache that its mounts are in."""
    last_path: str | None = None
    """Where to import from when the runtime's own Python lacks a package."""
    preload: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)
    limit_overrides: dict[str, float] = field(default_factory=dict)

    def limits(self, defaults: Limits) -> Limits:
        return replace(defaults, **self.limit_overrides)  # type: ignore[arg-type]
