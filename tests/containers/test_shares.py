import os
from pathlib import Path

import pytest

from cloche.core.policy import Policy
from cloche.sandbox.confine import cgroups
from tests.containers.node import TENANT, in_background
from tests.support.server import eventually

SPIN = "while True: pass"
needs_weights = pytest.mark.skipif(
    not cgroups.delegated() or os.environ.get("CLOCHE_ISOLATION", "jail") != "jail",
    reason="only a jail with a cgroup has a weight",
)


def share(sandbox):
    """As the kernel has it, to the nearest hundredth, which is all that cgroup v2 keeps."""
    group = sandbox._enclosure._cgroup
    name, default = ("cpu.shares", 1024) if group.version == 1 else ("cpu.weight", 100)
    return pytest.approx(int(Path(group.paths["cpu"], name).read_text()) / default, abs=0.006)


@needs_weights
def test_long_cells_of_a_tenant_divide_one_small_share(node):
    boxes = [node.box(), node.box(), node.box(tenant="other")]
    running = [box.begin(SPIN) for box in boxes]
    eventually(lambda: [share(sandbox) for sandbox in node.sandboxes] == [1 / 16, 1 / 16, 1 / 8])
    for box, future in zip(boxes, running, strict=True):
        box.interrupt()
        future.result()


@needs_weights
def test_idle_sandbox_has_the_least_share_until_its_next_cell(node, monkeypatch):
    box = node.box("1")
    (sandbox,) = node.sandboxes
    eventually(lambda: share(sandbox) == 1 / 64)
    monkeypatch.setattr(
        "cloche.containers.capacity.cpu_weights.BACKGROUND_SHARE", 1
    )  # a busy machine makes any cell a long one
    during = []
    box.run("print(flush=True)", on_output=lambda _: during.append(share(sandbox)))
    assert during == [1]


def test_cell_that_waits_for_room_gives_up_its_seat(start):
    node = start(tenants={TENANT: Policy(max_sandboxes=1)}, max_running=1, queue_wait_s=100)
    holder, newcomer = node.box("n = 1"), node.box()
    with node.containers._owner.hold(TENANT, holder.id):  # so that its sandbox cannot be taken
        late = in_background(lambda: newcomer.value("2"))
        eventually(lambda: node.containers.load().running == 1)
        queued = in_background(lambda: holder.value("n"))
        eventually(lambda: node.containers._owner.find(TENANT, holder.id).visitors == 2)
    assert (queued.result(60), late.result(60)) == ("1", "2")
