"""A real server, killed at random moments while clients work."""

import hashlib
import random
import signal
import time
from dataclasses import dataclass, field

import httpx
import pytest

from tests.containers.node import in_background
from tests.support.server import Server

KILLS = 50


@dataclass
class Client:
    """Sets `n`, writes files, uploads and hibernates, and remembers what was acknowledged."""

    server: Server
    id: str
    chance: random.Random
    sent: int = 0
    value: int | None = None
    executions: set = field(default_factory=set)
    files: dict = field(default_factory=dict)

    def work(self):
        try:
            while True:
                self.step()
        except httpx.TransportError:
            return

    def step(self):
        self.sent += 1
        n, http, path = self.sent, self.server.http, f"/v1/containers/{self.id}"
        action = self.chance.choices(["cell", "upload", "hibernate", "pause"], [6, 2, 1, 1])[0]
        if action == "cell":
            execution = self.server.run(self.id, f"n = {n}; open('{n}.txt', 'w').write(str(n) * 999)")
            assert execution["status"] == "ok", execution
            self.value = n
            self.executions.add(execution["id"])
            self.files[f"{n}.txt"] = hashlib.sha256(str(n).encode() * 999).hexdigest()
        elif action == "upload":
            http.post(f"{path}/files", files={"file": (f"{n}.txt", f"sent {n}")}).raise_for_status()
            self.files[f"{n}.txt"] = hashlib.sha256(f"sent {n}".encode()).hexdigest()
        elif action == "hibernate":
            http.post(f"{path}/hibernate").raise_for_status()
        else:
            time.sleep(0.1)

    def check(self):
        look = (
            "import hashlib, os\n"
            "for f in os.listdir(): print(f, hashlib.sha256(open(f, 'rb').read()).hexdigest())\n"
            "n if 'n' in dir() else None"
        )
        execution = self.server.run(self.id, look)
        assert self.files.items() <= dict(map(str.split, execution["stdout"].splitlines())).items()
        found = execution["result"] and int(execution["result"])
        named = any("n" in notice["lost"] for notice in execution["notices"])
        # The cell that was under way may have been stored, with only its reply lost.
        assert named or found in (self.value, self.sent), execution["notices"]
        self.value = found

    def check_history(self):
        stored, after, more = set(), {}, True
        while more:
            page = self.server.http.get(f"/v1/containers/{self.id}/executions", params={"limit": 100, **after}).json()
            stored |= {execution["id"] for execution in page["data"]}
            after, more = {"after": page["data"][-1]["id"]}, page["has_more"]
        assert self.executions <= stored


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_fifty_kills_lose_nothing_that_was_acknowledged(tmp_path):
    chance = random.Random(4)
    with Server(tmp_path, snapshot_delay_s=0.05) as server:
        clients = [Client(server, server.container(), random.Random(seed)) for seed in range(2)]
        for _ in range(KILLS):
            # Counted in steps, so that as much is at stake on a slow machine as on a fast one.
            goal = sum(client.sent for client in clients) + chance.randint(3, 10)
            working = [in_background(client.work) for client in clients]
            while sum(client.sent for client in clients) < goal and not any(work.done() for work in working):
                time.sleep(0.01)
            time.sleep(chance.uniform(0, 0.1))
            server.process.send_signal(signal.SIGKILL)
            for work in working:
                work.result()
            server.stop()
            server.start()
            for client in clients:
                client.check()
        for client in clients:
            client.check_history()
        assert sum(len(client.executions) for client in clients) > KILLS
