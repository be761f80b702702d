"""Files as users see them: uploads, which belong to no container, and versions of files in a container."""

from dataclasses import dataclass
from typing import Literal

from cloche.core.verdicts import ArtifactVerdict

WORKSPACE = "/mnt/data"
WORKSPACE_ALIAS = "/home/user"
WORKSPACE_LINK = "/workspace"
UNKNOWN_MEDIA_TYPE = "application/octet-stream"


@dataclass(frozen=True, kw_only=True)
class Upload:
    """A file that passed the input gate and can be attached to any of its user's containers."""

    id: str
    name: str
    bytes: int
    media_type: str
    sha256: str
    purpose: str = "user_data"
    created_at: float = 0
    expires_at: float | None = None


@dataclass(frozen=True, kw_only=True)
class ContainerFile:
    """One immutable version of a file. `sha256` is None when the file was too large to read."""

    id: str
    container_id: str
    path: str
    bytes: int
    media_type: str
    sha256: str | None
    verdict: ArtifactVerdict = ArtifactVerdict.ACCEPTED
    source: Literal["user", "assistant"] = "assistant"
    created_at: float = 0

    @property
    def name(self) -> str:
        """The path below /mnt/data."""
        return self.path.removeprefix(WORKSPACE + "/")
