"""gVisor keeps some freed pages to use again. They come back clean, and the rest return to the host."""

import errno
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import pytest

from cloche.core.settings import Isolation
from cloche.core.sizes import GIB, MIB
from tests.sandbox.conftest import Notebook
from tests.sandbox.test_contract import open_or_skip
from tests.support.server import eventually

PUNCH = """
import ctypes
from cloche.linux import syscalls
from cloche.sandbox.confine import seccomp
syscalls.prctl(syscalls.PR_SET_NO_NEW_PRIVS, 1)
syscalls.load_seccomp(seccomp.compile_small_hole_filter(2**20))
fd, fallocate = syscalls.memfd_create("file"), ctypes.CDLL(None, use_errno=True).fallocate
for call in [(3, 4096, 4096), (3, 2**20, 4096), (3, 2**32, 4096), (3, 0, 2**20), (0, 0, 4096)]:
    print(fallocate(fd, *map(ctypes.c_long, call)) and ctypes.get_errno())
"""


def test_only_small_holes_near_the_start_are_refused():
    errors = subprocess.check_output([sys.executable, "-c", PUNCH]).split()
    assert list(map(int, errors)) == [errno.ENOTSUP, 0, 0, 0, 0]


@pytest.mark.slow
def test_freed_memory_comes_back_clean_or_returns_to_the_host(settings, runtime):
    settings = replace(settings, isolation=Isolation.GVISOR, memory_limit=GIB)
    with closing(open_or_skip(settings)) as tier, closing(tier.start(runtime, settings.limits)) as sandbox:
        notebook = Notebook(sandbox)
        notebook.ok("import mmap; fresh = lambda: mmap.mmap(-1, 2**20, mmap.MAP_PRIVATE)")
        notebook.ok("held = [fresh() for _ in range(800)]\nfor each in held: each.write(b'x' * 2**20)")
        assert sandbox.usage().memory_bytes > 800 * MIB
        notebook.ok("del held, each")
        eventually(lambda: sandbox.usage().memory_bytes < 600 * MIB)
        assert notebook.value("{each.read() == bytes(2**20) for each in [fresh() for _ in range(300)]}") == "{True}"
