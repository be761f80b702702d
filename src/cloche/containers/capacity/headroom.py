"""How much more memory this process and its sandboxes can really have: the machine's, within any cgroup's limit."""

from dataclasses import dataclass
from pathlib import Path

_V1 = ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_")
_V2 = ("memory.max", "memory.current", "")


@dataclass(frozen=True)
class _Cgroup:
    folder: Path
    limit_bytes: int
    usage_file: str
    stat_prefix: str

    def available_bytes(self) -> int:
        # Blobs that were just written sit in the page cache, which the kernel gives back when asked.
        stat = _fields(self.folder / "memory.stat")
        cache = sum(stat.get(f"{self.stat_prefix}{kind}_file", 0) for kind in ("active", "inactive"))
        return self.limit_bytes - int((self.folder / self.usage_file).read_text()) + cache


class Headroom:
    def __init__(self, root: Path = Path("/")) -> None:
        self._meminfo = root / "proc/meminfo"
        machine_bytes = _fields(self._meminfo)["MemTotal:"] * 1024
        self._cgroups = [cgroup for cgroup in _limited_cgroups(root) if cgroup.limit_bytes < machine_bytes]
        self.total_bytes = min([machine_bytes, *(cgroup.limit_bytes for cgroup in self._cgroups)])

    def available_bytes(self) -> int:
        machine_bytes = _fields(self._meminfo)["MemAvailable:"] * 1024
        return min([machine_bytes, *(cgroup.available_bytes() for cgroup in self._cgroups)])


def _fields(path: Path) -> dict[str, int]:
    return {words[0]: int(words[1]) for line in path.read_text().splitlines() if len(words := line.split()) > 1}


def _limited_cgroups(root: Path) -> list[_Cgroup]:
    """This process's memory cgroup and those above it. In a Docker container only the top may be visible."""
    found = []
    membership = root / "proc/self/cgroup"
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        limit_file, usage_file, prefix = _V1 if controllers else _V2
        own = Path(path.lstrip("/"))
        for relative in (own, *own.parents):
            folder = root / "sys/fs/cgroup" / controllers / relative
            try:
                found.append(_Cgroup(folder, int((folder / limit_file).read_text()), usage_file, prefix))
            except (OSError, ValueError):  # not mounted, or "max"
                continue
    return found
