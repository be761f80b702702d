"""What the model is told about its container: the files and the variables."""

from collections.abc import Mapping, Sequence

from cloche.core.executions import Variable
from cloche.core.files import ContainerFile
from cloche.core.sizes import format_size
from cloche.guard.outputs.fence import fence

MAX_FILES = 40
MAX_VARIABLES = 30
_MIN_PROFILE_CHARS = 1000


def briefing(
    files: Sequence[ContainerFile],
    profiles: Mapping[str, str],
    variables: Sequence[Variable],
    *,
    max_chars: int = 16_000,
) -> str:
    """Text to put before the user's question; empty for an empty container. `profiles` are unfenced, by path.

    Each call draws new fences. Make it once for a turn, or no server can reuse its work on the earlier rounds.
    """
    shown = sorted(files, key=lambda file: (file.path not in profiles, file.source != "user", -file.created_at))
    share = max(max_chars // max(len(profiles), 1), _MIN_PROFILE_CHARS)
    lines = [_describe(file, profiles.get(file.path), share) for file in shown[:MAX_FILES]]
    if len(files) > MAX_FILES:
        lines.append(f"and {len(files) - MAX_FILES} more files")
    parts = [fence("\n".join(lines), "files", max_chars=max_chars + MAX_FILES * 100)] if lines else []
    if variables:
        lines = [f"{variable.name}: {variable.type}, {variable.summary}" for variable in variables[:MAX_VARIABLES]]
        if len(variables) > MAX_VARIABLES:
            lines.append(f"and {len(variables) - MAX_VARIABLES} more variables")
        parts.append(fence("\n".join(lines), "variables", max_chars=max_chars // 4))
    return "\n".join(parts)


def _describe(file: ContainerFile, profile: str | None, max_chars: int) -> str:
    heading = f"{file.path} ({format_size(file.bytes)})"
    if not profile:
        return heading
    if len(profile) > max_chars:
        profile = profile[:max_chars].rstrip("0123456789.,") + " [cut]"  # half a figure would be a false one
    return f"{heading}\n{profile.strip()}"
