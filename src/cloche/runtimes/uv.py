"""Runs uv. It only ever takes wheels, so no package's code runs on the host."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from cloche.core.errors import StorageFull

WHEELS_ONLY = "--only-binary=:all:"
_MAX_CAUSE_CHARS = 1200


class UvFailed(Exception):
    """Its message is uv's own."""


def run(*arguments: str | Path, text: str = "", keep_fds: Sequence[int] = (), progress: bool = False) -> str:
    """With `progress`, uv draws its own bars on a terminal."""
    from uv import find_uv_bin

    done = subprocess.run(
        [find_uv_bin(), *arguments],
        input=text,
        stdout=subprocess.PIPE,
        stderr=None if progress and sys.stderr.isatty() else subprocess.PIPE,
        pass_fds=keep_fds,
        cwd="/",
        umask=0o022,  # sandboxes run as other users
        text=True,
    )
    if done.returncode:
        cause = (done.stderr or "see above").strip()[-_MAX_CAUSE_CHARS:]
        if "No space left" in cause:
            raise StorageFull("The disk filled while building a runtime. Free 2 GiB, or set CLOCHE_CACHE.")
        raise UvFailed(cause)
    return done.stdout


def install(lock: str, *where: str | Path, lock_fd: int) -> None:
    """Copies, not links: a link would let a change to uv's cache alter an immutable runtime."""
    options = ("--require-hashes", WHEELS_ONLY, "--link-mode=copy", "--no-python-downloads")
    run("pip", "sync", *options, *where, "-", text=lock, keep_fds=[lock_fd], progress=True)
