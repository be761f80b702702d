import asyncio
import threading
from contextlib import suppress

from cloche.api.kit import workers
from cloche.core.cancellation import Cancellation
from cloche.core.errors import Overloaded


def test_one_tenant_cannot_take_every_worker(monkeypatch):
    monkeypatch.setattr(workers, "MAX_WORKERS", 16)

    async def fill_twice():
        pool, taken = workers.Workers(), []
        for _ in range(2):
            futures, release = [], threading.Event()
            for tenant in ("busy", "second", "third", "fourth"):
                before = len(futures)
                with suppress(Overloaded):
                    while len(futures) < 100:
                        futures.append(pool.start(tenant, lambda _, until=release: until.wait(), Cancellation()))
                taken.append(len(futures) - before)
            release.set()
            await asyncio.gather(*futures)
        return taken

    assert asyncio.run(fill_twice()) == [12, 3, 1, 0] * 2
