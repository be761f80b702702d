"""The walls that are the jail's own: its filter, Landlock, its user and its descriptors."""

import errno
import os

import pytest

from cloche.linux import syscalls
from cloche.sandbox.confine import seccomp
from tests.support.machine import require

CALL = """
import ctypes
libc = ctypes.CDLL(None, use_errno=True)
def call(*arguments):
    return ctypes.get_errno() if libc.syscall(*map(ctypes.c_long, arguments)) < 0 else 0
"""


def number_of(name):
    return seccomp.load_library().seccomp_syscall_resolve_name(name.encode())


@pytest.mark.parametrize("family", seccomp.DENIED)
def test_each_family_of_dangerous_calls_is_denied(notebook, family):
    notebook.ok(CALL)
    # Every argument is invalid, so a call that reached the kernel would do no harm, and mostly fail another way.
    calls = {name: number for name in seccomp.DENIED[family].split() if (number := number_of(name)) >= 0}
    results = {name: int(notebook.value(f"call({number}, -1, -1, -1, -1, -1)")) for name, number in calls.items()}
    assert results == dict.fromkeys(calls, errno.EPERM)


def test_unlisted_calls_look_absent(notebook):
    assert notebook.value(f"{CALL}call({number_of('clone3')}, 0, 0)") == str(errno.ENOSYS)


def test_file_with_an_extended_attribute_can_be_copied(notebook):
    notebook.ok("import os, shutil; open('a', 'w').write('text')")
    with notebook.sandbox.workspace.open(b"a") as file:
        try:
            os.setxattr(file.fileno(), "user.origin", b"web")
        except OSError:
            require(False, "tmpfs has user attributes from Linux 6.6.")
    assert notebook.value("os.listxattr('a'), open(shutil.copy2('a', 'b')).read()") == "(['user.origin'], 'text')"
    assert f"Errno {errno.ENOTSUP}" in notebook.run("os.removexattr('a', 'user.origin')").error.message


def test_no_user_namespace_can_be_made(notebook):
    assert notebook.value(f"{CALL}call({number_of('unshare')}, {syscalls.CLONE_NEWUSER})") == str(errno.EPERM)


@pytest.mark.parametrize("kind", ["AF_NETLINK, SOCK_RAW", "AF_ALG, SOCK_SEQPACKET", "AF_INET, SOCK_STREAM, 132"])
def test_only_plain_sockets_can_be_made(notebook, kind):
    assert f"Errno {errno.ENOSYS}" in notebook.run(f"from socket import *; socket({kind})").error.message


def test_no_library_constants_are_executable(notebook):
    notebook.ok(
        "import numpy; maps = [line.split() for line in open('/proc/self/maps') if '_multiarray_umath' in line]"
    )
    assert notebook.value("[area[1] for area in maps[:3]]") == str(["r--p", "r-xp", "r--p"])


def test_filter_and_no_new_privileges_are_on(notebook):
    status = notebook.ok("!grep -E '^(CapBnd|NoNewPrivs|Seccomp):' /proc/self/status").stdout
    assert status.split()[1::2] == ["0" * 16, "1", "2"]


def test_pid_1_cannot_be_read_or_killed(notebook):
    assert notebook.run("import os; os.listdir('/proc/1/root')").error.name == "PermissionError"
    notebook.run("os.kill(1, 9)")
    assert notebook.value("1 + 1") == "2"


@pytest.mark.skipif(syscalls.landlock_version() < 6, reason="this kernel's Landlock does not scope signals")
def test_landlock_is_applied(notebook):
    assert notebook.run("import os; os.kill(1, 0)").error.name == "PermissionError"


def test_only_the_channel_and_streams_are_inherited(notebook):
    notebook.ok("import glob, os; paths = filter(os.path.exists, glob.glob('/proc/self/fd/*'))")
    code = "sorted(os.path.realpath(path).split('/')[-1][:4] for path in paths)"
    assert notebook.value(code) == str(["null", *["pipe"] * 4, "sock", "sock"])


@pytest.mark.skipif(os.geteuid() != 0, reason="an ordinary user has only one uid to give")
def test_under_root_each_sandbox_has_an_unprivileged_host_user_of_its_own(start):
    owners = set()
    for notebook in (start(), start()):
        notebook.ok("!touch mine")
        with notebook.sandbox.workspace.open(b"mine") as file:
            owners.add(os.fstat(file.fileno()).st_uid)
    assert len(owners - {0}) == 2
