"""The account that user code runs under, on every tier: its id, its writable folders and its limits."""

import os
import resource
from collections.abc import Sequence

from cloche.linux import syscalls
from cloche.linux.syscalls import MS_BIND, MS_NODEV, MS_NOSUID
from cloche.linux.workspace import Folder

USER_ID = 1000
WORKSPACE = "/mnt/data"
WORKSPACE_ALIAS = "/home/user"
"""Code that was written for other interpreters keeps its files here, so this is the workspace too."""
HOME = "/home/sandbox"
SCRATCH = ("/tmp", "/dev/shm", HOME)
"""These are kept with the workspace, but what they hold is no result."""
CACHES = "/tmp/.cache"
"""Libraries are told to put their caches here. It is not kept."""
UPLOADED_TEXT = f"{HOME}/.cloche/uploaded-text.json"
"""See `guest.formulas`."""
# The workspace is last: the shared tmpfs is first mounted at its path, and ends up hidden beneath it.
FOLDERS = (*SCRATCH, WORKSPACE)
WRITABLE = (*FOLDERS, WORKSPACE_ALIAS)
SHARED = ("/mnt/datasets", "/mnt/skills")
"""Empty, until a container that is granted some of the host's folders takes the sandbox."""
LINKS = {"/workspace": WORKSPACE}
"""One more name that code expects to be able to write under. An image that has such a folder keeps its own."""
TERMINALS = "/dev/pts"
MAX_TERMINALS = 16
HOSTNAME = "sandbox"
ETC = {
    "/etc/passwd": f"user:x:1000:1000::{HOME}:/bin/bash\nnobody:x:65534:65534::/:/bin/false\n",
    "/etc/group": "user:x:1000:\nnogroup:x:65534:\n",
    "/etc/hosts": f"127.0.0.1 localhost {HOSTNAME}\n::1 localhost\n",
    "/etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
}
SPARE_PROCESSES = 6
"""Slots beyond the user's limit, for the standby, old ones that are ending, and the snapshot writer."""
MAX_FILES = 50_000
MAX_OPEN_FILES = 4096
SPARE_FILES = 32
"""Of those, held back from cells: one that leaks all the rest must not stop the interpreter's own work."""


def mount_folders(disk_bytes: int, uid: int, *, count_files: bool = True) -> None:
    options = f"size={disk_bytes},mode=755" + (f",nr_inodes={MAX_FILES}" if count_files else "")
    syscalls.mount("tmpfs", WORKSPACE, "tmpfs", MS_NOSUID | MS_NODEV, options)
    for target in FOLDERS:
        source = f"{WORKSPACE}/{os.path.basename(target)}"
        os.mkdir(source, 0o755)
        os.chown(source, uid, uid)
        syscalls.mount(source, target, flags=MS_BIND)
    syscalls.mount(WORKSPACE, WORKSPACE_ALIAS, flags=MS_BIND)
    os.chdir(WORKSPACE)


def open_folders() -> list[int]:
    return [os.open(path, os.O_RDONLY | os.O_DIRECTORY) for path in FOLDERS]


def workspace_of(fds: Sequence[int]) -> Folder:
    """Takes over what `open_folders` gave."""
    *scratch, workspace = fds
    return Folder(workspace, dict(zip(map(os.fsencode, SCRATCH), scratch, strict=True)), os.fsencode(CACHES))


def set_limits(max_processes: int) -> None:
    for kind, soft, hard in (
        (resource.RLIMIT_NPROC, max_processes, max_processes + SPARE_PROCESSES),
        (resource.RLIMIT_NOFILE, MAX_OPEN_FILES - SPARE_FILES, MAX_OPEN_FILES),
        (resource.RLIMIT_CORE, 1, 1),  # 1, unlike 0, also stops a dump through the host's core_pattern pipe
    ):
        ceiling = resource.getrlimit(kind)[1]
        if ceiling != resource.RLIM_INFINITY:
            soft, hard = min(soft, ceiling), min(hard, ceiling)
        resource.setrlimit(kind, (soft, hard))
