"""The one scenario that every client plays against a real server.

It needs only httpx, so a client with an environment of its own can import it there.
"""

import os
from dataclasses import dataclass
from typing import Protocol

SALES = b"region,amount\nnorth,1010\nsouth,3232\n"
PNG = b"\x89PNG\r\n\x1a\n"
_LOAD = """import csv, glob
rows = list(csv.DictReader(open(glob.glob("/mnt/data/*sales*")[0])))
total = sum(int(row["amount"]) for row in rows)
print(total)"""
_CHART = """import matplotlib.pyplot as plt
plt.bar([row["region"] for row in rows], [int(row["amount"]) for row in rows])
plt.savefig("/mnt/data/chart.png")
plt.show()"""
_COUNT = "for step in (1, 2, 3):\n    print(total + step, flush=True)"


@dataclass(frozen=True)
class Ran:
    """`text` is the code's output or its error, as the SDK gives it. `images` are those that came with it."""

    text: str
    images: tuple[bytes, ...] = ()


class Client(Protocol):
    """One conversation or session, through one SDK. A client that talks to a model scripts it to run `code`."""

    shows_images: bool
    """Whether a chart comes back in the reply, and not only as a file."""
    refusal: type[BaseException]
    """What the SDK raises for a request that is turned down."""

    def upload(self, name: str, content: bytes) -> None:
        """Make the file reach the container by the next `run`."""

    def run(self, code: str) -> Ran: ...

    def stream(self, code: str) -> list[str] | None:
        """The output's pieces, from the SDK's streaming call. None, with nothing run, if it has no such call."""

    def download(self, name: str) -> bytes:
        """A file that the last `run` saved in /mnt/data."""


def play(client: Client, http) -> None:
    """`http` is an httpx client for the same server and tenant."""
    before = http.get("/v1/usage").json()["executions"]
    mark = f"# {os.urandom(8).hex()}\n"
    client.upload("sales.csv", SALES)
    assert "4242" in (ran := client.run(mark + _LOAD)).text, ran

    _idle(http, mark)
    assert "8484" in (ran := client.run("print(total * 2)")).text, ran

    ran = client.run(_CHART)
    assert not client.shows_images or (ran.images and all(image.startswith(PNG) for image in ran.images)), ran
    assert client.download("chart.png").startswith(PNG)

    assert "ZeroDivisionError" in (ran := client.run("total / 0")).text, ran
    pieces = client.stream(_COUNT)
    assert "4243\n4244\n4245" in (client.run(_COUNT).text if pieces is None else "".join(pieces)), pieces
    assert http.get("/v1/usage").json()["executions"] - before == 5

    try:
        client.upload("tool.csv", b"\x7fELF\x02\x01\x01" + bytes(200))
        client.run("1")
    except client.refusal:
        return
    raise AssertionError("a program passed the input gate")


def _idle(http, mark: str) -> None:
    """Do now what a long idle ends in: the variables are stored and the sandbox is dropped."""
    for container in http.get("/v1/containers").raise_for_status().json()["data"]:
        path = f"/v1/containers/{container['id']}"
        if any(mark in execution["code"] for execution in http.get(f"{path}/executions").json()["data"]):
            http.post(f"{path}/hibernate").raise_for_status()
            return
    raise AssertionError("no container ran the client's code")
