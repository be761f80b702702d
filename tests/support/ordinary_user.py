"""Run as root, runs a command as `nobody`: `python -m tests.support.ordinary_user COMMAND...`.

Python, the checkout and the cache may be under a private home folder. In a mount namespace of the command's own, that
folder is replaced by a public one that holds only them.
"""

import os
import sys
from pathlib import Path

from cloche.core.settings import load_settings
from cloche.linux import syscalls

NOBODY = 65534


def main(command):
    cache = load_settings().cache
    needed = {Path(path).resolve() for path in (sys.base_prefix, sys.prefix, ".", cache)}
    syscalls.unshare(syscalls.CLONE_NEWNS)
    syscalls.mount("none", "/", flags=syscalls.MS_REC | syscalls.MS_PRIVATE)
    opened = {path: os.open(path, os.O_PATH) for path in sorted(needed)}
    for path, fd in opened.items():
        for parent in reversed(path.parents):
            if parent.exists() and not parent.stat().st_mode & 0o001:
                syscalls.mount("tmpfs", str(parent), "tmpfs", options="mode=755")
        if not path.exists():
            path.mkdir(parents=True)
            syscalls.mount(f"/proc/self/fd/{fd}", str(path), flags=syscalls.MS_BIND | syscalls.MS_REC)
    (cache / "guest").mkdir(exist_ok=True)
    syscalls.mount("tmpfs", str(cache / "guest"), "tmpfs", options=f"uid={NOBODY}")
    os.setgroups([])
    os.setresgid(NOBODY, NOBODY, NOBODY)
    os.setresuid(NOBODY, NOBODY, NOBODY)
    os.execve(
        command[0],
        command,
        os.environ | {"CLOCHE_CACHE": str(cache), "HOME": "/nonexistent", "USER": "nobody", "LOGNAME": "nobody"},
    )


if __name__ == "__main__":
    main(sys.argv[1:])
