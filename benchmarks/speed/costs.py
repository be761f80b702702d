"""What a cell costs as its container and the store grow, and what each request costs the server's own process."""

import psutil

from benchmarks.container import Tenant
from benchmarks.speed import cells
from benchmarks.speed.figures import Figure, elapsed_ms, ratio_of
from benchmarks.speed.machine import cpu_s, serving, settle, together

_GROWTH = 10
# Flat, within what two containers with the same contents differ by.
_FLAT = 1.2
_FILES = "for number in range({}): open(f'part-{{number}}.csv', 'w').write(f'{{number}},1\\n' * 20_000)"


def growth(scale):
    with serving() as server, serving() as fuller:
        tenant, other = Tenant(server), Tenant(fuller)

        def compared(what, usual, containers):
            for each in (server, fuller):
                settle(each)
            pairs = [[elapsed_ms(c.run, cells.WARM, pause_s=0.02) for c in containers] for _ in range(scale(101, 21))]
            sides = [f"with {size:,}:" for size in (usual, usual * _GROWTH)]
            return ratio_of(f"A cell's cost with ten times the {what}", pairs, sides, "ms", at_most=_FLAT)

        history = scale(200)
        containers = [tenant.container(cells.FRAME) for _ in range(2)]
        for container, length in zip(containers, (history, history * _GROWTH), strict=True):
            for number in range(length):
                container.run(f"n = {number}; n")
        yield compared("history", history, containers)

        files = scale(20, least=10)
        containers = [tenant.container(cells.FRAME + _FILES.format(count)) for count in (files, files * _GROWTH)]
        yield compared("unchanged files", files, containers)

        stored = scale(1000)
        together(tenant.container, [None] * stored)
        together(other.container, [None] * stored * _GROWTH)
        yield compared("stored containers", stored, [each.container(cells.FRAME) for each in (tenant, other)])


def host(scale):
    with serving() as server:
        tenant, process = Tenant(server), [psutil.Process(server.process.pid)]
        warm = tenant.container(cells.FRAME)

        def cost(name, action, items):
            settle(server)
            before_s = cpu_s(process)
            for item in items:
                action(item)
            return Figure(f"The server's CPU to {name}", (cpu_s(process) - before_s) * 1000 / len(items), " ms")

        count, before_s = scale(1000, least=100), tenant.call("GET", "/v1/usage")["cpu_s"]
        yield cost("run a warm cell", warm.run, [cells.WARM] * count)
        used_s = tenant.call("GET", "/v1/usage")["cpu_s"] - before_s
        yield Figure("The sandbox's CPU for that cell and its standby", used_s * 1000 / count, " ms")
        yield cost("create a container", tenant.container, [None] * scale(1000, least=200))
        new = [tenant.container() for _ in range(scale(50, least=20))]
        yield cost("start a sandbox and run its first cell", lambda container: container.run("n = 0"), new)
        yield cost("store a container", lambda container: container.hibernate(), new)
        yield cost("delete a stored container", lambda container: container.delete(), new)
