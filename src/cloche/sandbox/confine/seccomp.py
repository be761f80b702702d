"""The system calls that a sandbox may make, compiled to a filter with libseccomp.

Whatever is not listed fails with ENOSYS, as on an older kernel, so libraries fall back by themselves.
"""

import ctypes
import errno
import functools
import os
import socket

from cloche.core.errors import IsolationUnavailable
from cloche.linux import syscalls

ALLOWED = {
    "files": """
        access chdir chmod chown close close_range copy_file_range creat dup dup2 dup3 faccessat faccessat2 fadvise64
        fallocate fchdir fchmod fchmodat fchmodat2 fchown fchownat fcntl fdatasync fgetxattr flistxattr flock fstat
        fstatfs fsync ftruncate futimesat getcwd getdents getdents64 getxattr ioctl lchown lgetxattr link linkat
        listxattr llistxattr lseek lstat mkdir mkdirat mknod mknodat newfstatat open openat openat2 pipe pipe2 pread64
        preadv preadv2 pwrite64 pwritev pwritev2 read readahead readlink readlinkat readv rename renameat renameat2
        rmdir sendfile stat statfs statx symlink symlinkat truncate umask unlink unlinkat utime utimensat utimes write
        writev""",
    "memory": "brk get_mempolicy madvise membarrier mlock mmap mprotect mremap msync munlock munmap",
    "processes": """
        arch_prctl capget execve execveat exit exit_group fork get_robust_list getcpu getegid geteuid getgid getgroups
        getpgid getpgrp getpid getppid getpriority getresgid getresuid getrlimit getrusage getsid gettid getuid
        pidfd_open prctl prlimit64 rseq sched_get_priority_max sched_get_priority_min sched_getaffinity sched_getparam
        sched_getscheduler sched_yield set_robust_list set_tid_address setgid setpgid setpriority setresgid setresuid
        setrlimit setsid setuid vfork wait4 waitid""",
    "signals": """
        alarm kill pause pidfd_send_signal restart_syscall rt_sigaction rt_sigpending rt_sigprocmask rt_sigreturn
        rt_sigsuspend rt_sigtimedwait sigaltstack signalfd4 tgkill tkill""",
    "waiting": """
        epoll_create epoll_create1 epoll_ctl epoll_pwait epoll_pwait2 epoll_wait eventfd eventfd2 futex
        inotify_add_watch inotify_init inotify_init1 inotify_rm_watch poll ppoll pselect6 select""",
    "time": """
        clock_getres clock_gettime clock_nanosleep getitimer gettimeofday nanosleep setitimer time timer_create
        timer_delete timer_gettime timer_settime timerfd_create timerfd_gettime timerfd_settime times""",
    "sockets": """
        accept accept4 bind connect getpeername getsockname getsockopt listen recvfrom recvmmsg recvmsg sendmmsg sendmsg
        sendto setsockopt shutdown""",
    "the machine": "getrandom sysinfo uname",
}
# These hold memory, or take cores, in ways that only a cgroup can count.
ALLOWED_IN_A_CGROUP = "memfd_create sched_setaffinity shmat shmctl shmdt shmget"
# These fail with EPERM, so that the refusal is plain.
DENIED = {
    "namespaces": "clone setns unshare",
    "mounts": "chroot fsconfig fsmount fsopen fspick mount mount_setattr move_mount open_tree pivot_root umount2",
    "other processes' memory": "kcmp pidfd_getfd process_madvise process_vm_readv process_vm_writev ptrace",
    "code in the kernel": "bpf delete_module finit_module init_module kexec_file_load kexec_load perf_event_open",
    "frequent exploits": "io_uring_enter io_uring_register io_uring_setup modify_ldt personality userfaultfd vmsplice",
    "keyrings": "add_key keyctl request_key",
    "file handles": "name_to_handle_at open_by_handle_at",
    "administration": "acct clock_settime ioperm iopl quotactl reboot sethostname settimeofday swapoff swapon syslog",
}
# These fail with ENOTSUP, as on a file system without extended attributes. That is the error which copying ignores.
UNSUPPORTED = "fremovexattr fsetxattr lremovexattr lsetxattr removexattr removexattrat setxattr setxattrat"
# A second filter takes these from the fork that evaluates references, along with opening a file to write.
CHANGING = {
    "files": """
        chmod chown creat fallocate fchmod fchmodat fchmodat2 fchown fchownat ftruncate futimesat lchown link linkat
        mkdir mkdirat mknod mknodat openat2 rename renameat renameat2 rmdir symlink symlinkat truncate unlink unlinkat
        utime utimensat utimes""",
    "other processes": "connect execve execveat fork kill pidfd_send_signal shmat shmctl socket tgkill tkill vfork",
}
_WRITING_FLAGS = (os.O_WRONLY, os.O_RDWR, os.O_CREAT, os.O_TRUNC)
_CLONE_THREAD = 0x10000
_PUNCH = 2  # FALLOC_FL_PUNCH_HOLE
_NEW_NAMESPACES = (0x20000, 0x2000000, 0x4000000, 0x8000000, 0x10000000, 0x20000000, 0x40000000)

_ALLOW, _ERRNO = 0x7FFF0000, 0x00050000
_MASKED_EQUAL = 7
_INT = 0xFFFFFFFF
_OPTIMIZE, _BINARY_TREE = 8, 2


_Rule = tuple[int, str, dict[int, tuple[int, int]]]
"""An action, a call, and for some of its arguments a mask and the value that it must give."""


class _Comparison(ctypes.Structure):
    _fields_ = (("arg", ctypes.c_uint), ("op", ctypes.c_int), ("mask", ctypes.c_uint64), ("value", ctypes.c_uint64))


def load_library() -> ctypes.CDLL:
    try:
        return ctypes.CDLL("libseccomp.so.2")
    except OSError:
        raise IsolationUnavailable(
            "libseccomp is missing, so no code will run. Run `apt install libseccomp2` or `dnf install libseccomp`."
        ) from None


def compile_filter(has_cgroups: bool) -> bytes:
    return _compile(_ERRNO | errno.ENOSYS, _rules(has_cgroups))


@functools.cache
def compile_read_only_filter() -> bytes:
    """To load on top of the other. Threads may still start, since libraries need them."""
    refuse = _ERRNO | errno.EPERM
    rules: list[_Rule] = [(refuse, name, {}) for names in CHANGING.values() for name in names.split()]
    rules.append((refuse, "clone", {0: (_CLONE_THREAD, 0)}))
    for name, argument in (("open", 1), ("openat", 2)):
        rules += [(refuse, name, {argument: (flag, flag)}) for flag in _WRITING_FLAGS]
    return _compile(_ALLOW, rules)


@functools.cache
def compile_small_hole_filter(limit_bytes: int) -> bytes:
    """Refuses to punch a hole in a file if both its offset and its length are under the limit, a power of two."""
    is_small = (2**64 - limit_bytes, 0)
    return _compile(_ALLOW, [(_ERRNO | errno.ENOTSUP, "fallocate", {1: (_PUNCH, _PUNCH), 2: is_small, 3: is_small})])


def _compile(otherwise: int, rules: list[_Rule]) -> bytes:
    library = load_library()
    library.seccomp_init.restype = ctypes.c_void_p
    context = ctypes.c_void_p(library.seccomp_init(otherwise))
    try:
        library.seccomp_attr_set(context, _OPTIMIZE, _BINARY_TREE)
        for action, name, conditions in rules:
            number = library.seccomp_syscall_resolve_name(name.encode())
            if number < 0:  # not on this architecture, or newer than the library
                continue
            tests = [_Comparison(arg, _MASKED_EQUAL, *test) for arg, test in conditions.items()]
            array = (_Comparison * len(tests))(*tests)
            _check(library.seccomp_rule_add_array(context, action, number, len(conditions), array))
        with os.fdopen(syscalls.memfd_create("filter"), "rb") as program:
            _check(library.seccomp_export_bpf(context, program.fileno()))
            program.seek(0)
            return program.read()
    finally:
        library.seccomp_release(context)


def _rules(has_cgroups: bool) -> list[_Rule]:
    allowed = " ".join([*ALLOWED.values(), ALLOWED_IN_A_CGROUP if has_cgroups else ""]).split()
    denied = [name for names in DENIED.values() for name in names.split() if name != "clone"]
    return [
        *((_ALLOW, name, {}) for name in allowed),
        *((_ERRNO | errno.EPERM, name, {}) for name in denied),
        *((_ERRNO | errno.ENOTSUP, name, {}) for name in UNSUPPORTED.split()),
        # clone3 stays unlisted: its flags are in memory, where a filter cannot see them.
        (_ALLOW, "clone", {0: (sum(_NEW_NAMESPACES), 0)}),
        *((_ERRNO | errno.EPERM, "clone", {0: (flag, flag)}) for flag in _NEW_NAMESPACES),
        *((_ALLOW, name, {0: (_INT, int(socket.AF_UNIX))}) for name in ("socket", "socketpair")),
        *(
            (_ALLOW, "socket", {0: (_INT, family), 1: (0xF, kind), 2: (_INT, protocol)})
            for family in (socket.AF_INET, socket.AF_INET6)
            for kind, usual in ((socket.SOCK_STREAM, socket.IPPROTO_TCP), (socket.SOCK_DGRAM, socket.IPPROTO_UDP))
            for protocol in (0, usual)
        ),
    ]


def _check(result: int) -> None:
    if result < 0:
        raise IsolationUnavailable(f"libseccomp could not compile the filter: {os.strerror(-result)}. Upgrade it.")
