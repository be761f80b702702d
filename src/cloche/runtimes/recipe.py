"""All that is needed to build one version of a runtime again, on this machine or another. The store keeps it."""

import hashlib
import json
import platform
from dataclasses import asdict, dataclass, field


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """`python` is a minor version. With `image`, the digest of an OCI archive, `lock` has only what the guest needs."""

    name: str
    version: int = 0
    python: str
    lock: str
    image: str | None = None
    preload: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)
    limits: dict[str, int | float] = field(default_factory=dict)

    @property
    def contents_id(self) -> str:
        """Covers what is installed, so versions that differ only in settings share one folder."""
        return _digest(f"{self.lock}{self.image or ''}\n{self.python}\n{platform.machine()}")

    @property
    def id(self) -> str:
        """The standard runtime, version 0, is known by its contents alone."""
        return (
            _digest(json.dumps([self.contents_id, asdict(self)], sort_keys=True)) if self.version else self.contents_id
        )


def _digest(text: str) -> str:
    return "rt_" + hashlib.sha256(text.encode()).hexdigest()[:32]
