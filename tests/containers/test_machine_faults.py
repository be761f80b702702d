"""A fault of the machine never costs a stored variable. The container wakes when the fault has passed."""

import os
import signal
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from cloche.core.errors import Unavailable
from cloche.core.sizes import MIB
from cloche.sandbox import driver
from tests.containers.node import in_background, lost
from tests.support.machine import descendants, require
from tests.support.server import eventually

# A value that does something as it loads, for as long as the container has the file `fault`.
FRAGILE = """
import ctypes, errno, os, resource, time
from importlib import util
class Model:
    def __setstate__(self, state):
        if os.path.exists('fault'): {}
        vars(self).update(state)
model = Model(); model.slope = 3; other = 7
"""
ANNOUNCED = "ctypes.CDLL(None).prctl(15, b'loading'); time.sleep({})"


@contextmanager
def faulty(node, action, **options):
    box = node.box(FRAGILE.format(action), **options)
    box.hibernate()
    fault = box.put_file("fault", [b"on"])
    yield box
    box.delete_file(fault.id)
    execution = box.run("model.slope, other")
    assert (execution.result, execution.notices) == ("(3, 7)", ())


@contextmanager
def short_of_memory(around):
    """The group around all of a template's sandboxes stands for the machine."""
    around.set_memory_ceiling(around.memory_bytes() + 200 * MIB)
    try:
        yield
    finally:
        around.set_memory_ceiling(2**60)


def signal_loaders(number):
    """As an operator might, from outside. Returns the pids of this test's interpreters that are loading `model`."""
    found = []
    for pid in descendants(os.getpid()):
        with suppress(OSError):
            if Path(f"/proc/{pid}/comm").read_text() == "loading\n":
                os.kill(pid, number)
                found.append(pid)
    return found


@pytest.mark.parametrize(
    "action",
    [
        "raise OSError(errno.EIO, 'Input/output error')",
        "resource.prlimit(0, resource.RLIMIT_AS, (1, -1)); bytes(2**27)",
        "util.module_from_spec(util.spec_from_file_location('absent', '/usr/lib/absent.so'))",
    ],
    ids=["disk", "memory", "library"],
)
def test_load_that_the_machine_fails_is_refused(node, action):
    with faulty(node, action) as box, pytest.raises(Unavailable, match="its variables are kept"):
        box.run("1")


def test_sandboxes_that_are_killed_while_they_load_cost_nothing(node):
    with faulty(node, ANNOUNCED.format(50)) as box:
        waking = in_background(lambda: box.run("1"))
        eventually(lambda: not signal_loaders(signal.SIGKILL) and waking.done())
        if tuple(map(int, os.uname().release.split(".")[:2])) < (6, 15):
            pytest.xfail("this kernel does not say how a process ended")
        with pytest.raises(Unavailable, match="killed from outside"):
            waking.result()


@pytest.mark.slow
def test_machine_that_has_less_memory_than_the_container_may_use_costs_nothing(node, tier, runtime):
    with faulty(node, "b'x' * 2**29") as box:
        around = tier._warm[runtime.id].source._cgroups
        require(around, "it takes a cgroup")
        with short_of_memory(around), pytest.raises(Unavailable, match="killed from outside"):
            box.run("1")


@pytest.mark.slow
def test_save_that_the_machine_has_no_memory_for_does_not_replace_the_snapshot(node, tier, runtime):
    box = node.box("class Model:\n    def __getstate__(self): b'x' * 2**29; return vars(self)")
    box.value("model = Model(); model.slope = 3")
    around = tier._warm[runtime.id].source._cgroups
    require(around, "it takes a cgroup")
    box.fork()
    with short_of_memory(around), pytest.raises(Unavailable, match="too short of memory"):
        box.hibernate()
    node.restart(crash=True)
    assert box.value("model.slope") == "3"


def test_time_that_the_machine_withholds_is_not_held_against_a_variable(node, monkeypatch):
    with faulty(node, ANNOUNCED.format(1)) as box:
        monkeypatch.setattr(driver, "PATIENCE_S", 1)
        waking = in_background(lambda: box.run("model.slope"))
        (pid,) = eventually(lambda: signal_loaders(signal.SIGSTOP))
        with pytest.raises(TimeoutError):
            waking.result(4)  # more than a variable may take
        os.kill(pid, signal.SIGCONT)
        assert waking.result().result == "3"


@pytest.mark.parametrize(
    "action",
    ["time.sleep(1000)", "ctypes.string_at(0)", "b'x' * 2**29", "bytes(2**60)", "import absent", "open('absent')"],
)
def test_variable_that_is_itself_at_fault_is_named_and_the_rest_wake(node, monkeypatch, action):
    box = node.box(FRAGILE.format(action) + "open('fault', 'w').close()", memory_limit_bytes=256 * MIB)
    box.hibernate()
    monkeypatch.setattr(driver, "PATIENCE_S", 1)
    execution = box.run("other")
    assert (execution.result, lost(execution)) == ("7", {"model"})


@pytest.mark.parametrize("fault", ["unreadable", "unmounted"])
def test_store_that_cannot_be_read_costs_neither_files_nor_variables(node, fault):
    with faulty(node, "pass") as box:
        blobs = node.settings.home / "blobs"
        blobs.rename(away := blobs.with_name("away"))
        if fault == "unreadable":
            blobs.mkdir()
            (blobs / box.tenant).symlink_to(box.tenant)
        with pytest.raises(Unavailable):
            box.run("1")
        if fault == "unreadable":
            (blobs / box.tenant).unlink()
        away.replace(blobs)
