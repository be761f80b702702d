"""The world as a guest finds it, the same on every tier: its files, its environment and who it is."""

import compileall
import hashlib
import math
import os
import shutil
import sys
import tempfile
from pathlib import Path

from cloche.core.errors import IsolationUnavailable
from cloche.core.files import WORKSPACE
from cloche.core.settings import Settings
from cloche.runtimes.runtime import Mount, Runtime

HOSTNAME = "sandbox"
GUEST_PATH = "/opt/cloche"
_HOME = "/home/user"
_GUEST_SOURCE = Path(__file__).parent.parent / "guest"

ETC = {
    "/etc/passwd": f"user:x:1000:1000::{_HOME}:/bin/bash\nnobody:x:65534:65534::/:/bin/false\n",
    "/etc/group": "user:x:1000:\nnogroup:x:65534:\n",
    "/etc/hosts": f"127.0.0.1 localhost {HOSTNAME}\n::1 localhost\n",
    "/etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
}


def mounts(runtime: Runtime, settings: Settings) -> tuple[Mount, ...]:
    for mount in runtime.mounts:
        if settings.home.resolve().is_relative_to(mount.source.resolve()):
            raise IsolationUnavailable(
                f"Sandboxes can read {mount.source}, which holds cloche's data. Set CLOCHE_HOME to a folder outside it."
            )
    return (*runtime.mounts, Mount(_guest_copy(settings.cache), GUEST_PATH))


def environment(runtime: Runtime, cpus: float) -> dict[str, str]:
    """Nothing comes from the host's own environment."""
    threads = str(min(math.ceil(cpus), os.cpu_count() or 1))
    # What pip installs from an uploaded wheel goes into the workspace, and so is kept.
    packages = f"{WORKSPACE}/.local"
    minor = ".".join(runtime.python_version.split(".")[:2])
    return {
        "PATH": f"{os.path.dirname(runtime.python)}:/usr/local/bin:/usr/bin:/bin:{packages}/bin",
        "HOME": _HOME,
        "USER": "user",
        "LANG": "C.UTF-8",
        "TZ": "UTC",
        "TERM": "dumb",
        "NO_COLOR": "1",
        "OUTPUT_DIR": WORKSPACE,
        "PYTHONPATH": f"{GUEST_PATH}:{packages}/lib/python{minor}/site-packages",
        "PYTHONUTF8": "1",
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONINTMAXSTRDIGITS": "0",
        "PIP_PREFIX": packages,
        "PIP_NO_INDEX": "1",
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "MPLBACKEND": "agg",
        "MPL_IGNORE_SYSTEM_FONTS": "1",  # a chart looks the same on every host
        "JE_ARROW_MALLOC_CONF": "background_thread:false",
        **dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "POLARS_MAX_THREADS"), threads),
        "LOKY_MAX_CPU_COUNT": threads,
        **runtime.env,
    }


def _guest_copy(cache: Path) -> Path:
    """`cloche.guest` alone, compiled, readable by any user, and unaffected by an upgrade beside a running server."""
    sources = {path.relative_to(_GUEST_SOURCE): path.read_bytes() for path in sorted(_GUEST_SOURCE.rglob("*.py"))}
    digest = hashlib.sha256(b"".join(bytes(path) + content for path, content in sources.items())).hexdigest()
    folder = cache / "guest" / f"{digest[:24]}-{sys.implementation.cache_tag}"
    if folder.exists():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    staging = Path(tempfile.mkdtemp(dir=folder.parent))
    try:
        for path, content in sources.items():
            target = staging / "cloche" / "guest" / path
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(content)
        compileall.compile_dir(staging, quiet=2)
        for path in (staging, *staging.rglob("*")):
            path.chmod(0o755 if path.is_dir() else 0o644)
        staging.rename(folder)
    except OSError:
        if not folder.exists():  # else another process made it first
            raise
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    return folder
