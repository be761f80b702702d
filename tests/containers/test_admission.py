import pytest

from cloche.containers.capacity.cpu_queue import CpuQueue
from cloche.containers.capacity.headroom import Headroom
from cloche.core.cancellation import Cancellation
from cloche.core.containers import State
from cloche.core.errors import Overloaded
from cloche.core.executions import Status
from cloche.core.policy import Policy
from cloche.core.sizes import GIB, MIB
from tests.containers.node import TENANT, codes, in_background
from tests.support.server import eventually


class Machine:
    """A machine with 1 GiB reserved and room for `places` sandboxes of 100 MiB."""

    total_bytes = 10 * GIB

    def __init__(self, places):
        self.places, self.node = places, None

    def available_bytes(self):
        load = self.node.containers.load()
        return GIB + int((self.places - load.awake - load.frozen) * 100 * MIB)


@pytest.fixture
def crowded(start, monkeypatch):
    monkeypatch.setattr("cloche.containers.capacity.memory._READING_LASTS_S", 0)
    machine = Machine(places=2)
    machine.node = start(headroom=machine, queue_wait_s=0.2)
    return machine


def test_least_recently_used_sandbox_is_stored_to_make_room(crowded):
    first, second = crowded.node.box("n = 1"), crowded.node.box("n = 2")
    first.value("n")
    crowded.node.box("n = 3")
    assert (first.state, second.state) == (State.IDLE, State.STORED)
    assert second.value("n") == "2"


def test_with_every_sandbox_busy_a_request_is_refused_and_later_served(crowded):
    busy, late = [crowded.node.box(), crowded.node.box()], crowded.node.box()
    running = [box.begin() for box in busy]
    with pytest.raises(Overloaded, match="CLOCHE_MEMORY_RESERVE_BYTES"):
        late.run("1")
    for box, future in zip(busy, running, strict=True):
        box.interrupt()
        future.result()
    assert late.run("1").number == 1


def test_sandbox_stays_while_its_snapshot_cannot_be_stored(crowded, monkeypatch):
    crowded.places = 1
    box = crowded.node.box("n = 1")
    monkeypatch.setattr("cloche.store.blobs.blobs.spare_bytes", lambda _: 0)
    with pytest.raises(Overloaded):
        crowded.node.box("n = 2")
    assert box.value("n") == "1"


def test_pressure_stores_idle_sandboxes_and_stops_the_largest_cell(crowded, monkeypatch):
    monkeypatch.setattr("cloche.containers.capacity.memory._WORTH_STOPPING_BYTES", 60 * MIB)
    idle = crowded.node.box("n = 1")
    running = crowded.node.box("hoard = b'x' * 2**26").begin()
    crowded.places = -9
    assert (running.result().status, codes(running.result())) == (Status.OUT_OF_MEMORY, ["host_memory_short"])
    eventually(lambda: idle.state is State.STORED)


def test_tenant_at_its_quota_displaces_only_its_own(start):
    node = start(tenants={TENANT: Policy(max_sandboxes=1)}, queue_wait_s=0.1)
    neighbour, first, second = node.box("1", tenant="other"), node.box("1"), node.box("1")
    assert [box.state for box in (neighbour, first, second)] == [State.IDLE, State.STORED, State.IDLE]
    running = second.begin()
    with pytest.raises(Overloaded, match="CLOCHE_MAX_SANDBOXES"):
        first.run("1")
    second.interrupt()
    running.result()


def test_sleeping_cell_lets_another_run(start):
    node = start(max_running=1, queue_wait_s=100)
    sleeper = node.box()
    running = sleeper.begin()
    assert node.box().value("1") == "1"
    assert not running.done()
    sleeper.interrupt()
    running.result()


def queue(cpu_queue, tenant):
    before = cpu_queue.load()[1]
    future = in_background(lambda: cpu_queue.enter(tenant, Cancellation()))
    eventually(lambda: cpu_queue.load()[1] > before)
    return future


def test_full_gate_refuses_after_a_short_wait_but_never_a_quiet_tenant():
    cpu_queue = CpuQueue(max_running=1, wait_s=0.01)
    cpu_queue.enter("loud", Cancellation())
    with pytest.raises(Overloaded, match="CLOCHE_MAX_RUNNING"):
        cpu_queue.enter("loud", Cancellation())
    assert cpu_queue.enter("quiet", Cancellation()).admitted


def test_tenant_with_the_fewest_running_goes_next():
    cpu_queue = CpuQueue(max_running=4, wait_s=100)
    tickets = [cpu_queue.enter(tenant, Cancellation()) for tenant in ("loud", "loud", "loud", "quiet")]
    loud, quiet = queue(cpu_queue, "loud"), queue(cpu_queue, "quiet")
    cpu_queue.leave(tickets[0])
    assert (quiet.result().admitted, loud.done()) == (True, False)
    cpu_queue.leave(tickets[1])
    assert loud.result().admitted


def test_full_queue_sheds_the_tenant_that_fills_it(monkeypatch):
    monkeypatch.setattr("cloche.containers.capacity.cpu_queue.WAITING_PER_RUNNING", 2)
    cpu_queue = CpuQueue(max_running=1, wait_s=100)
    tickets = [cpu_queue.enter(tenant, Cancellation()) for tenant in ("loud", "quiet")]
    older, newer = queue(cpu_queue, "loud"), queue(cpu_queue, "loud")
    quiet = in_background(lambda: cpu_queue.enter("quiet", Cancellation()))
    assert isinstance(newer.exception(), Overloaded)
    for ticket in tickets:
        cpu_queue.leave(ticket)
    assert (older.result().admitted, quiet.result().admitted) == (True, True)


V1 = {
    "proc/self/cgroup": "5:cpu:/\n4:memory:/pod/app\n0::/\n",
    "sys/fs/cgroup/memory/pod/app/memory.limit_in_bytes": "9223372036854771712\n",
    "sys/fs/cgroup/memory/pod/memory.limit_in_bytes": "1000\n",
    "sys/fs/cgroup/memory/pod/memory.usage_in_bytes": "900\n",
    "sys/fs/cgroup/memory/pod/memory.stat": "total_inactive_file 150\ntotal_active_file 50\ntotal_shmem 400\n",
}
V2 = {
    "proc/self/cgroup": "0::/pod/app\n",
    "sys/fs/cgroup/pod/app/memory.max": "max\n",
    "sys/fs/cgroup/pod/memory.max": "1000\n",
    "sys/fs/cgroup/pod/memory.current": "900\n",
    "sys/fs/cgroup/pod/memory.stat": "inactive_file 150\nactive_file 50\nshmem 400\n",
}


@pytest.mark.parametrize(("files", "expected"), [({}, (8192, 4096)), (V1, (1000, 300)), (V2, (1000, 300))])
def test_headroom_is_the_least_of_the_machine_and_its_cgroups(tmp_path, files, expected):
    for name, text in (files | {"proc/meminfo": "MemTotal: 8 kB\nMemAvailable: 4 kB\n"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    headroom = Headroom(tmp_path)
    assert (headroom.total_bytes, headroom.available_bytes()) == expected
