"""Sample homes, one for each release. `python -m tests.release.homes` makes this version's.

A sample is the home that a real server left behind, and what that server replied about everything in it. It is made
and read through public routes only, so it does not care how a later version is built inside.
"""

import hashlib
import json
import shutil
import sqlite3
import sys
import tempfile
import tomllib
from contextlib import ExitStack, closing
from pathlib import Path
from unittest.mock import patch

from tests.release import team_work
from tests.release.pages import ROOT
from tests.support.scripted import Run, Say
from tests.support.server import Server

# Not the installed package's, which may be the last release's and would overwrite its sample.
VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
FOLDER = Path(__file__).with_name("samples")
SAMPLES = sorted(FOLDER.glob("*/"), key=lambda path: [int(part) for part in path.name.split(".")])
SETTINGS = {"retention_days": 365_000, "audit_retention_days": 365_000, "network_allow": "rates.test"}
KEYS = {"acme": "cloche_" + "0" * 64, "ann": "cloche_" + "1" * 64}
QUESTION = "What is the total revenue?"
PROJECT = "/foundry/api/projects/default"
SALES = b"region,revenue\nnorth,1200\nsouth,3450\nnorth,7831\n"

DATA = """
import os, random, numpy as np, pandas as pd
df = read_table('sales.csv')
grid = np.arange(40_000, dtype='int32').reshape(200, 200) % 7
row = grid[1]
notes = {'owner': 'Zoë', 'tags': ['q3']}
same = notes
random.seed(7)
os.environ['QUARTER'] = 'q3'
pd.set_option('display.max_rows', 11)

os.makedirs('reports/empty')
open('reports/summary.txt', 'w').write('first')
open(b'caf\\xe9.txt', 'w').write('latin-1')
os.symlink('reports/summary.txt', 'latest')
os.chmod('reports/summary.txt', 0o600)
"""
# Point has its own __repr__, since the generated one would store the path of this machine's Python.
CODE = """
import enum, functools
from dataclasses import dataclass
rate = 2
def scaled(value, by=1): return value * rate * by
def counter():
    count = 0
    def step():
        nonlocal count
        count += 1
        return count
    return step
tick = counter(); tick()
@dataclass
class Point:
    x: int
    y: int
    def __repr__(self): return f'Point(x={self.x}, y={self.y})'
class Colour(enum.Enum):
    RED = 1
point, colour = Point(1, 2), Colour.RED
cached = functools.lru_cache(scaled); cached(5)
stream = (n for n in range(3))
open('reports/summary.txt', 'w').write('second')
"""


def unpack(sample, folder):
    return Path(shutil.copytree(sample / "home", folder / "home"))


def observe(server, caller, path):
    """JSON as it is, and a file by its digest."""
    with server.client(KEYS.get(caller, server.key)) as client:
        reply = client.get(path).raise_for_status()
    return hashlib.sha256(reply.content).hexdigest() if path.endswith("/content") else reply.json()


def _client_with_new_key(server, caller, tenant, **fields):
    with patch("secrets.token_hex", lambda count: KEYS[caller][-1] * 2 * count):
        assert server.new_key(tenant, **fields) == KEYS[caller]
    return server.client(KEYS[caller])


def _fill(server):
    """Returns the ids that tests need, and the paths that show everything."""

    def post(path, **options):
        return server.http.post(path, **options).raise_for_status().json()

    q3 = server.container(alias="q3", name="Third quarter")
    post(f"/v1/containers/{q3}/files", files={"file": ("sales.csv", SALES)})
    for cell in (DATA, CODE):
        assert (execution := server.run(q3, cell))["status"] == "ok", execution
    server.model.script(
        Run("totals = df.groupby('region').revenue.sum(); totals.to_csv('totals.csv'); print(totals.sum())"),
        Say("The total revenue is 12,481."),
    )
    answer = post(f"/v1/containers/{q3}/answers", json={"question": QUESTION})
    fork = post(f"/v1/containers/{q3}/fork")["id"]

    upload = post("/v1/files", files={"file": ("sales.csv", SALES)}, data={"purpose": "user_data"})["id"]
    conversation = post("/v1/conversations", json={"metadata": {"topic": "sales"}})["id"]
    server.model.script(Run(f"rows = len(read_table('{upload}-sales.csv')); print(rows)"), Say("It has 3 rows."))
    tool = {"type": "code_interpreter", "container": {"type": "auto", "file_ids": [upload]}}
    response = post("/v1/responses", json={"input": "How many rows?", "tools": [tool], "conversation": conversation})
    definition = {"kind": "prompt", "model": "any", "instructions": "Be brief.", "tools": [tool]}
    post(f"{PROJECT}/agents/analyst/versions?api-version=v1", json={"definition": definition})
    server.model.script(Run("print(6 * 700)"), Say("It is 4,200."))
    agent = post("/mistral/v1/agents", json={"model": "any", "name": "analyst", "tools": [{"type": tool["type"]}]})[
        "id"
    ]
    chat = post("/mistral/v1/conversations", json={"agent_id": agent, "inputs": "How much?"})["conversation_id"]

    with _client_with_new_key(server, "ann", "default", user="ann", name="laptop") as ann:
        team, anns_paths = team_work.fill(ann, server.model)

    receipt = answer["grounding"]["receipt_id"]
    paths = [
        *("/v1/containers", "/v1/files", f"/v1/files/{upload}/content", "/v1/usage", "/v1/audit?limit=100"),
        *(f"/v1/conversations/{conversation}", f"/v1/conversations/{conversation}/items"),
        *(f"/v1/responses/{response['id']}", f"/v1/responses/{response['id']}/input_items"),
        *(f"/v1/groundings/{answer['id']}", f"/v1/receipts/{receipt}", "/v1/receipt_keys"),
        f"{PROJECT}/agents/analyst?api-version=v1",
        *(f"/mistral/v1/agents/{agent}", f"/mistral/v1/conversations/{chat}/history"),
    ]
    for container in observe(server, "default", "/v1/containers")["data"]:
        base = f"/v1/containers/{container['id']}"
        paths += [f"{base}/executions", f"{base}/variables", f"{base}/files"]
        executions, files = (observe(server, "default", f"{base}/{kind}")["data"] for kind in ("executions", "files"))
        versions = {file["id"] for file in (*files, *(file for each in executions for file in each["files"]))}
        paths += [f"{base}/files/{file_id}/content" for file_id in sorted(versions)]

    with _client_with_new_key(server, "acme", "acme") as client:
        client.post("/v1/containers", json={"alias": "q3"}).raise_for_status()
    ids = {"q3": q3, "fork": fork, "receipt": receipt, "conversation": conversation, "team": team}
    views = {"default": paths, "ann": anns_paths, "acme": ["/v1/containers"]}
    return ids, [(caller, path) for caller, seen in views.items() for path in seen]


def make(target):
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        server = Server(Path(folder, "home"), link_lifetime_s=3_000_000_000, **SETTINGS)
        team_work.configure(server)
        stack.enter_context(server)
        ids, paths = _fill(server)
        server.stop()
        server.start()
        replies = [[caller, path, observe(server, caller, path)] for caller, path in paths]
        runtime = observe(server, "default", "/v1/runtimes/standard")
        server.stop()
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(server.home / "blobs", target / "home/blobs", ignore=shutil.ignore_patterns(".*"))
        with closing(sqlite3.connect(server.home / "cloche.db")) as database:
            database.execute("VACUUM")
        shutil.copy(server.home / "cloche.db", target / "home")
    facts = {"python": list(sys.version_info[:2]), "runtime_id": runtime["id"], **ids, "replies": replies}
    (target / "facts.json").write_text(json.dumps(facts, indent=1) + "\n")


if __name__ == "__main__":
    make(FOLDER / VERSION)
