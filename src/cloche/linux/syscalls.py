"""Every raw system call that Python's `os` lacks, or lacks in conda's and uv's builds. Each may raise `OSError`."""

import ctypes
import errno
import fcntl
import os
import stat
import struct

CLONE_PARENT = 0x8000
CLONE_NEWNS = 0x20000
CLONE_NEWCGROUP = 0x2000000
CLONE_NEWUTS = 0x4000000
CLONE_NEWIPC = 0x8000000
CLONE_NEWUSER = 0x10000000
CLONE_NEWPID = 0x20000000
CLONE_NEWNET = 0x40000000

MS_RDONLY, MS_NOSUID, MS_NODEV, MS_NOEXEC = 1, 2, 4, 8
MS_BIND, MS_REC, MS_PRIVATE = 0x1000, 0x4000, 0x40000

PR_SET_PDEATHSIG, PR_SET_DUMPABLE, PR_SET_SECCOMP, PR_CAPBSET_DROP = 1, 4, 22, 24
PR_SET_SECUREBITS, PR_SET_NO_NEW_PRIVS = 28, 38

_OLD_NUMBERS = {
    "x86_64": {"clone": 56, "pivot_root": 155, "capset": 126, "sched_setattr": 314},
    "aarch64": {"clone": 220, "pivot_root": 41, "capset": 91, "sched_setattr": 274},
}
ARCHITECTURES = tuple(_OLD_NUMBERS)
_NUMBERS = _OLD_NUMBERS.get(os.uname().machine, {}) | {
    "pidfd_send_signal": 424,
    "open_tree": 428,
    "move_mount": 429,
    "pidfd_open": 434,
    "openat2": 437,
    "mount_setattr": 442,
    "landlock_create_ruleset": 444,
    "landlock_add_rule": 445,
    "landlock_restrict_self": 446,
}
_SIGCHLD = 17
_AT_FDCWD, _AT_EMPTY_PATH, _AT_RECURSIVE = -100, 0x1000, 0x8000
_libc = ctypes.CDLL(None, use_errno=True)
_syscall_holding_gil = ctypes.PyDLL(None).syscall
_FORK = tuple(map(ctypes.c_long, (_NUMBERS.get("clone", -1), _SIGCHLD, 0, 0, 0, 0)))

_Argument = int | bytes | None


def _call(function: str, *arguments: _Argument, label: str = "") -> int:
    widened = [ctypes.c_long(value) if isinstance(value, int) else value for value in arguments]
    result: int = getattr(_libc, function)(*widened)
    if result < 0:
        code = ctypes.get_errno()
        raise OSError(code, os.strerror(code), label or function)
    return result


def _syscall(name: str, *arguments: _Argument) -> int:
    return _call("syscall", _NUMBERS[name], *arguments, label=name)


def clone(flags: int) -> int:
    """Like `fork`, but libc and Python are not told. Only for a caller with one thread.

    The child keeps its parent's cached thread id, so it must exec or `os.fork` before it does real work.
    """
    return _syscall("clone", flags | _SIGCHLD, 0, 0, 0, 0)


def lacks_shared_writable_map(maps_fd: int) -> bool:
    """For an open `/proc/PID/maps`. Always false before Linux 6.11, which cannot be asked."""
    procmap_query, writable_shared_or_next = 0xC0686611, 0x02 | 0x08 | 0x10
    try:
        fcntl.ioctl(maps_fd, procmap_query, struct.pack("QQ88x", 104, writable_shared_or_next))
    except OSError as error:
        return error.errno == errno.ENOENT
    return False


def bare_fork() -> int:
    """`clone` with no flags, in as few steps as can be. Under gVisor each place that the child writes to is dear."""
    pid: int = _syscall_holding_gil(*_FORK)
    if pid < 0:
        raise OSError(errno.EAGAIN, "No process could be made")
    return pid


def unshare(flags: int) -> None:
    _call("unshare", flags)


def setns(fd: int, kind: int) -> None:
    _call("setns", fd, kind)


def syncfs(fd: int) -> None:
    _call("syncfs", fd)


def memfd_create(name: str) -> int:
    close_on_exec = 1
    return _call("memfd_create", name.encode(), close_on_exec)


def pidfd_open(pid: int) -> int:
    return _syscall("pidfd_open", pid, 0)


def pidfd_send_signal(fd: int, number: int) -> None:
    _syscall("pidfd_send_signal", fd, number, None, 0)


def prctl(option: int, first: int = 0, second: _Argument = 0) -> None:
    _call("prctl", option, first, second, 0, 0)


def set_time_slice(slice_us: int) -> None:
    """For this thread and what it starts. A shorter one runs sooner when it wakes, and no more. From Linux 6.12."""
    keep_policy = 8
    _syscall("sched_setattr", 0, struct.pack("IIQiIQQQ", 48, 0, keep_policy, os.nice(0), 0, slice_us * 1000, 0, 0), 0)


def mprotect(address: int, size: int, access: int) -> None:
    _call("mprotect", address, size, access)


def mount(source: str, target: str, kind: str = "", flags: int = 0, options: str = "") -> None:
    encoded = (os.fsencode(source), os.fsencode(target), kind.encode(), flags, options.encode() or None)
    _call("mount", *encoded, label=f"mount {target}")


def make_read_only(target: str) -> None:
    """The mount at `target` and all below it, which also stop honouring setuid bits."""
    attributes = struct.pack("QQQQ", 1 | 2, 0, 0, 0)
    _syscall("mount_setattr", _AT_FDCWD, os.fsencode(target), _AT_RECURSIVE, attributes, len(attributes))


def read_only_copy(source: str) -> int:
    """A folder and the mounts below it, attached nowhere yet. It has no devices, and hears of no later mount."""
    clone = 1
    fd = _syscall("open_tree", _AT_FDCWD, os.fsencode(source), clone | _AT_RECURSIVE | os.O_CLOEXEC)
    attributes = struct.pack("QQQQ", MS_RDONLY | MS_NOSUID | MS_NODEV, 0, MS_PRIVATE, 0)
    _syscall("mount_setattr", fd, b"", _AT_EMPTY_PATH | _AT_RECURSIVE, attributes, len(attributes))
    return fd


def attach(copy: int, target: str) -> None:
    from_descriptor = 4
    _syscall("move_mount", copy, b"", _AT_FDCWD, os.fsencode(target), from_descriptor)


def pivot_to_working_directory() -> None:
    """Make it the root, and detach the old root from beneath it."""
    _syscall("pivot_root", b".", b".")
    _call("umount2", b".", 2)
    os.chdir("/")


def drop_capabilities() -> None:
    with open("/proc/sys/kernel/cap_last_cap", "rb") as last:
        for capability in range(int(last.read()) + 1):
            prctl(PR_CAPBSET_DROP, capability)
    _syscall("capset", struct.pack("Ii", 0x20080522, 0), bytes(24))


def load_seccomp(program: bytes) -> None:
    instructions = ctypes.create_string_buffer(program)
    prctl(PR_SET_SECCOMP, 2, struct.pack("HP", len(program) // 8, ctypes.addressof(instructions)))


def landlock_version() -> int:
    """0 where the kernel has no Landlock."""
    try:
        return _syscall("landlock_create_ruleset", None, 0, 1)
    except OSError:
        return 0


def landlock(handled: int, scoped: int, rules: dict[str, int]) -> None:
    attributes = struct.pack("QQQ", handled, 0, scoped)
    ruleset = _syscall("landlock_create_ruleset", attributes, len(attributes), 0)
    for path, access in rules.items():
        fd = os.open(path, os.O_PATH)
        _syscall("landlock_add_rule", ruleset, 1, struct.pack("=Qi", access & handled, fd), 0)
        os.close(fd)
    _syscall("landlock_restrict_self", ruleset, 0)
    os.close(ruleset)


def open_beneath(folder: int, path: bytes, flags: int, *, across_mounts: bool = False) -> int:
    """Open a path that stays under `folder` and on its mount, with no symbolic link in any part of it."""
    no_xdev, no_symlinks, beneath = 1, 4, 8
    how = struct.pack("QQQ", flags | os.O_CLOEXEC, 0, no_xdev * (not across_mounts) | no_symlinks | beneath)
    try:
        return _syscall("openat2", folder, path, how, len(how))
    except OSError as error:
        if error.errno != errno.ENOSYS:
            raise
    # gVisor has no openat2. There, the folder's whole kernel is the sandbox's, and one name at a time will do.
    first, _, rest = path.partition(b"/")
    if first in (b"", b".."):
        raise OSError(errno.EXDEV, os.strerror(errno.EXDEV), os.fsdecode(path))
    if stat.S_ISLNK(os.lstat(first, dir_fd=folder).st_mode):  # with O_DIRECTORY, it follows one despite O_NOFOLLOW
        raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), os.fsdecode(path))
    fd = os.open(first, (os.O_RDONLY | os.O_DIRECTORY if rest else flags) | os.O_NOFOLLOW, dir_fd=folder)
    if not rest:
        return fd
    try:
        return open_beneath(fd, rest, flags)
    finally:
        os.close(fd)


def write_out(fd: int, offset: int, length: int) -> None:
    """Send this part of a file to the disk, and wait. Only an `fsync` makes it last."""
    wait_before_write_and_wait_after = 1 | 2 | 4
    _call("sync_file_range", fd, offset, length, wait_before_write_and_wait_after)


def inotify_open() -> int:
    return _call("inotify_init1", os.O_NONBLOCK | os.O_CLOEXEC)


def inotify_add(fd: int, path: str, mask: int) -> int:
    return _call("inotify_add_watch", fd, os.fsencode(path), mask)


def set_file_owner(uid: int, gid: int) -> None:
    """Who this thread, and no other, is to the file system."""
    _libc.setfsgid(gid)
    _libc.setfsuid(uid)


def flush_c_streams() -> None:
    _libc.fflush(None)
