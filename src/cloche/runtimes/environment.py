"""Builds a virtual environment from a lock, all or nothing, and says what a sandbox must see to use it."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

from cloche.core.errors import StorageFull, Unavailable
from cloche.runtimes.runtime import Mount, Package

PREFIX = "/opt/runtime"
PYTHON = f"{PREFIX}/bin/python"
# Programs and libraries, and the few files in /etc that they need. Nothing here says who or where the host is.
_SYSTEM = (
    *(
        "/usr/bin",
        "/usr/sbin",
        "/usr/lib",
        "/usr/lib64",
        "/usr/libexec",
        "/usr/share",
        "/bin",
        "/sbin",
        "/lib",
        "/lib64",
    ),
    *("/etc/alternatives", "/etc/ld.so.cache", "/etc/fonts", "/etc/mime.types", "/etc/os-release"),
)


def ensure(parent: Path, runtime_id: str, lock: str, label: str) -> Path:
    """The environment's folder. It gets its final name only when whole, so a folder that exists is ready."""
    interpreter = hashlib.sha256(bytes(_base_python())).hexdigest()[:8]
    folder = parent / f"{runtime_id}-{interpreter}"
    if os.path.exists(folder):
        return folder
    try:
        parent.mkdir(parents=True, exist_ok=True)
        with folder.with_suffix(".lock").open("w") as turn:
            fcntl.flock(turn, fcntl.LOCK_EX)
            if not folder.exists():
                _build(folder, lock, label, turn.fileno())
    except OSError as error:
        raise Unavailable(
            f"Cannot build the {label} runtime in {parent}: {error.strerror}. Set CLOCHE_CACHE to a writable folder."
        ) from error
    return folder


def packages(folder: Path) -> tuple[Package, ...]:
    found = (path.stem.rpartition("-") for path in folder.glob("lib/python*/site-packages/*.dist-info"))
    return tuple(Package(name.lower().replace("_", "-"), version) for name, _, version in sorted(found))


def mounts(folder: Path) -> tuple[Mount, ...]:
    """Python keeps its own path, which is compiled into it."""
    prefixes = {Path(sys.base_prefix), Path(sys.base_prefix).resolve(), _base_python().parent.parent}
    python = sorted(str(prefix / part) for prefix in prefixes for part in ("bin", "lib", "lib64"))
    paths = filter(os.path.exists, dict.fromkeys([*_SYSTEM, *python]))
    return (*(Mount(Path(path), path) for path in paths), Mount(folder, PREFIX))


def _base_python() -> Path:
    return Path(getattr(sys, "_base_executable", sys.executable)).resolve()


def _build(folder: Path, lock: str, label: str, turn_fd: int) -> None:
    staging = folder.with_suffix(".partial")
    shutil.rmtree(staging, ignore_errors=True)
    print(f"Building the {label} runtime. This happens once.", file=sys.stderr, flush=True)
    try:
        _uv(turn_fd, "venv", "--quiet", "--relocatable", "--python", _base_python(), staging)
        (staging / "requirements.lock").write_text(lock)
        # Copies, not links: a link would let a change to uv's cache alter an immutable runtime.
        options = ("--require-hashes", "--only-binary=:all:", "--compile-bytecode", "--link-mode=copy")
        _uv(turn_fd, "pip", "sync", *options, "--python", staging, staging / "requirements.lock")
        os.sync()
        staging.rename(folder)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _uv(turn_fd: int, *arguments: str | Path) -> None:
    """uv inherits the build lock, so one that outlives us still keeps the next build waiting."""
    from uv import find_uv_bin

    # On a terminal uv draws its own progress bars. Sandboxes run as other users, so the files must be public.
    done = subprocess.run(
        [find_uv_bin(), "--no-python-downloads", *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=None if sys.stderr.isatty() else subprocess.PIPE,
        pass_fds=[turn_fd],
        cwd="/",
        umask=0o022,
        text=True,
    )
    if done.returncode:
        cause = (done.stderr or "see above").strip()[-800:]
        if "No space left" in cause:
            raise StorageFull("The disk filled while building a runtime. Free 2 GiB, or set CLOCHE_CACHE.")
        raise Unavailable(f"The runtime could not be built: {cause}\nCheck that uv can reach a package index.")
