"""The lasting thing that users address, and the limits of the sandbox that it has while awake."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

from cloche.core.actors import Actor
from cloche.core.network import Network
from cloche.core.retention import Keep
from cloche.core.skills import Skill

DEFAULT_TENANT = "default"
STANDARD_RUNTIME = "standard"
NAMED = "name:"
"""The prefix of the aliases that users choose: `--container`, the Python API and `POST /v1/containers` share it."""
HEADED = "header:"
"""The prefix of the aliases that `X-Cloche-Container` names."""
DELETED_AT = 0
"""The `ends_at` of a container whose deletion has begun, or is owed."""
SoughtState = Literal["running", "idle", "frozen", "stored", "awake"]


class State(StrEnum):
    """`stored` has no sandbox: the container is new, hibernated, or was dropped to free memory."""

    RUNNING = "running"
    IDLE = "idle"
    FROZEN = "frozen"
    STORED = "stored"


@dataclass(frozen=True, kw_only=True)
class Limits:
    memory_bytes: int
    disk_bytes: int
    cpus: float
    max_processes: int
    timeout_s: float
    max_output_bytes: int


@dataclass(frozen=True, kw_only=True)
class Container:
    """`name` is a free label; `alias` is unique for its `user`. `memory_bytes` is what its sandbox holds now.

    It is deleted at `ends_at` even if it is in use. An `automatic` one goes with the last record that uses it.
    """

    id: str
    tenant: str
    user: str | None = None
    name: str
    alias: str | None = None
    runtime: str = STANDARD_RUNTIME
    runtime_id: str
    memory_limit_bytes: int
    created_at: float
    last_active_at: float
    state: State = State.STORED
    memory_bytes: int = 0
    metadata: dict[str, str] = field(default_factory=dict)
    keep: Keep = field(default_factory=Keep)
    ends_at: float | None = None
    automatic: bool = False
    network: Network | None = None
    skills: tuple[Skill, ...] = ()

    @property
    def actor(self) -> Actor:
        """For records that are made about it."""
        return Actor(self.tenant, self.user)

    @property
    def expires_at(self) -> float | None:
        """Unless it is used before then."""
        return min((at for at in (self.keep.until(self.last_active_at), self.ends_at) if at is not None), default=None)

    def has_ended(self, now: float) -> bool:
        return self.ends_at is not None and self.ends_at <= now

    def has_expired(self, now: float) -> bool:
        return self.expires_at is not None and self.expires_at <= now


@dataclass(frozen=True, kw_only=True)
class ContainerSearch:
    """`text` is part of a name, an alias or an id. The empty `user` is the tenant. `awake` is any but `stored`."""

    name: str | None = None
    text: str | None = None
    user: str | None = None
    runtime: str | None = None
    state: SoughtState | None = None
    sort: Literal["created", "last_used", "memory"] = "created"
