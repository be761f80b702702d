"""Cells that leave a trail, and the check of what callers saw against what the store has afterwards."""

import json
import os
from collections import Counter

import httpx

# A file among the libraries' caches lasts exactly as long as its sandbox, so it says which sandbox ran the cell.
_CELL = """# {token}
import json, os
os.makedirs("/tmp/.cache", exist_ok=True)
try:
    trail.append("{token}")
except NameError:
    trail = ["{token}"]
if not os.path.exists("/tmp/.cache/id"):
    open("/tmp/.cache/id", "w").write("{token}")
if {writes}:
    open("{token}.txt", "w").write("{token}")
print(json.dumps([open("/tmp/.cache/id").read(), trail]))"""


class History:
    """One container's. A cell is acknowledged, refused (it must not have run), or of unknown outcome."""

    def __init__(self, container_id):
        self.id, self.path = container_id, f"/v1/containers/{container_id}"
        self.acknowledged, self.refused, self.unknown, self.surprises = {}, set(), set(), []

    def run(self, server):
        """The execution, if it was acknowledged."""
        token = os.urandom(6).hex()
        code = _CELL.format(token=token, writes=_writes(token))
        try:
            reply = server.http.post(f"{self.path}/executions", json={"code": code})
        except (httpx.TransportError, RuntimeError):  # the node, or the client with it, has gone
            self.unknown.add(token)
            return None
        if reply.status_code == 200:
            self.acknowledged[token] = reply.json()
        elif reply.status_code in (429, 503) and "retry-after" in reply.headers:
            self.refused.add(token)
        elif reply.status_code == 502 and reply.headers.get("x-should-retry") == "false":
            self.unknown.add(token)
        else:
            self.surprises.append((reply.status_code, reply.text))
        return self.acknowledged.get(token)

    def check(self, server):
        assert self.surprises == []
        stored = _every(server, f"{self.path}/executions")
        by_token = {_token(execution): execution for execution in stored}
        assert len(by_token) == len(stored), "a cell ran twice"
        assert [execution["number"] for execution in stored] == list(range(1, len(stored) + 1))
        assert not self.refused & by_token.keys(), "a refused cell ran"
        files = {file["path"]: file["id"] for file in _every(server, f"{self.path}/files")}
        for token, execution in self.acknowledged.items():
            assert by_token.get(token) == execution, "an acknowledged execution was lost"
            if _writes(token):
                content = server.http.get(f"{self.path}/files/{files.get(f'/mnt/data/{token}.txt')}/content")
                assert content.text == token, "an acknowledged file was lost"
        self._check_variables(stored)

    def _check_variables(self, stored):
        sandboxes, before, named = [], [], False
        for execution in stored:
            named |= any("trail" in notice["lost"] for notice in execution["notices"])
            if execution["status"] != "ok":  # cancelled with its caller
                assert _token(execution) in self.unknown, execution
                continue
            sandbox, trail = json.loads(execution["stdout"])
            sandboxes += [sandbox] if [sandbox] != sandboxes[-1:] else []
            assert max(Counter(trail).values()) == 1, "a cell ran twice"
            assert not self.refused & set(trail), "a refused cell ran"
            *found, last = [token for token in trail if token not in self.unknown or token == _token(execution)]
            assert last == _token(execution)
            assert found == (before[: len(found)] if named else before), "a variable was silently wrong"
            before, named = [token for token in trail if token not in self.unknown], False
        assert len(set(sandboxes)) == len(sandboxes), "two sandboxes took turns, so there were two owners"


def _writes(token):
    return token < "4"


def _token(execution):
    return execution["code"][2:14]


def _every(server, path):
    found = []
    while True:
        after = {"after": found[-1]["id"]} if found else {}
        page = server.http.get(path, params={"order": "asc", "limit": 100, **after}).raise_for_status().json()
        found += page["data"]
        if not page["has_more"]:
            return found
