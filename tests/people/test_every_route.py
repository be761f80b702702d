"""Bob calls every route of every dialect with Ann's ids. He learns nothing and changes nothing.

The routes come from the application's own table. A new one is walked as it is, or fails here until it is described:
a new parameter in `Work.values`, and a request that needs a body in `Work.requests`.
"""

import json
import re
import sqlite3
from contextlib import closing

from fastapi import FastAPI
from fastapi.routing import iter_route_contexts

from cloche.api.app import DIALECTS
from tests.people.calls import MCP_HEADERS, TOOLS, block, get, listed, post, respond, rpc, run

SECRET = "zebra"
PEEK = "import glob; print(globals().get('word'), [open(name).read() for name in glob.glob('*.csv')])"
FOUNDRY = "/foundry/api/projects/main"
ACA = {"identifier": "session", "api-version": "2025-02-02-preview"}
CSV = {"file": ("t.csv", f"word\n{SECRET}\n".encode())}
OTHER_CSV = {"file": ("other.csv", b"n\n1\n")}
SKILL = {"files": ("mine/SKILL.md", f"---\ndescription: {SECRET}\n---\n".encode())}
OTHER_SKILL = {"files": ("mine/SKILL.md", b"---\ndescription: Another\n---\n")}
CHAT = {"X-Session-Id": "chat", "X-Cloche-Container": "chat"}
DEFINITION = {"kind": "prompt", "model": "m"}
# These name nothing that a user could own.
PUBLIC = {"project": "main", "model": "m", "method": "countTokens", "feature": "batches", "rest": "logs", "name": "x"}
_PARAMETER = re.compile(r"\{(\w+)(?::path)?\}")
_ID = re.compile(r"[0-9a-f]{32}(?![0-9a-f])")


def user(code):
    return {"role": "user", "content": block(code)}


def routes():
    app = FastAPI(openapi_url=None)
    for dialect in DIALECTS:
        for router in dialect.routers:
            app.include_router(router, prefix=dialect.prefix)
    return list(
        dict.fromkeys((m, route.path) for route in iter_route_contexts(app.routes) for m in sorted(route.methods))
    )


class Work:
    """One of everything, made by Ann, with the secret in it."""

    def __init__(self, ann):
        self.upload = post(ann, "/v1/files", files=CSV, data={"purpose": "user_data"})["id"]
        self.container = post(ann, "/v1/containers", {"name": SECRET, "alias": "mine"})["id"]
        self.file = post(ann, f"/v1/containers/{self.container}/files", files=CSV)["id"]
        self.conversation = post(ann, "/v1/conversations", {"container_id": self.container})["id"]
        response = respond(ann, f"word = '{SECRET}'; print(word)", conversation=self.conversation)
        self.response, self.receipt = response["id"], response["grounding"]["receipt_id"]
        self.execution = listed(ann, f"/v1/containers/{self.container}/executions")[0]
        self.item = response["output"][-1]["id"]
        self.skill = post(ann, "/v1/skills", files=SKILL)["id"]
        self.key = listed(ann, "/v1/keys")[0]
        self.sandbox = post(ann, "/e2b/sandboxes", {"templateID": "base", "metadata": {"word": SECRET}})
        post(ann, "/e2b/files", files=CSV, headers=self.sandbox_headers(self.sandbox))
        self.snapshot = post(ann, f"/e2b/sandboxes/{self.sandbox['sandboxID']}/snapshots", {})["snapshotID"]
        post(ann, "/aca/files", files=CSV, params=ACA)
        self.session_execution = post(ann, "/aca/executions", {"code": f"word = '{SECRET}'"}, params=ACA)["id"]
        post(ann, f"{FOUNDRY}/agents", {"name": "mine", "definition": DEFINITION | {"instructions": SECRET}})
        post(ann, f"{FOUNDRY}/toolboxes/mine/versions", {"tools": TOOLS, "description": SECRET})
        self.agent = post(ann, "/mistral/v1/agents", {"model": "m", "name": SECRET})["id"]
        ann.put(f"/mistral/v1/agents/{self.agent}/aliases", params={"alias": "live", "version": 0}).raise_for_status()
        started = post(ann, "/mistral/v1/conversations", {"agent_id": self.agent, "inputs": SECRET})
        self.chat, self.entry = started["conversation_id"], started["outputs"][-1]["id"]
        self.completion = post(ann, "/v1/chat/completions", {"messages": [user(f"word = '{SECRET}'")]}, headers=CHAT)
        post(ann, "/open-webui/files/upload", files=CSV, headers=CHAT)
        stored = post(ann, "/librechat/upload", files=CSV)
        self.stored = {"storage_session_id": stored["session_id"], "id": stored["files"][0]["fileId"], "name": "t.csv"}

    def sandbox_headers(self, own):
        """The token of the caller's own sandbox, beside the id of Ann's."""
        return {"e2b-sandbox-id": self.sandbox["sandboxID"], "x-access-token": own["envdAccessToken"]}

    def values(self, path):
        """What of Ann's each parameter of the path stands for."""
        values = {"container_id": self.container, "conversation_id": self.conversation, "item_id": self.item}
        values |= dict.fromkeys(("response_id", "turn_id", "reply_id"), self.response)
        values |= {"execution_id": self.execution, "receipt_id": self.receipt, "key_id": self.key}
        values |= {"file_id": self.file if "{container_id}" in path else self.upload}
        values |= {"sandbox_id": self.sandbox["sandboxID"], "agent_id": self.agent, "skill_id": self.skill}
        own = {
            ".*/skills/{skill_id}/versions/": {"version": "1"},
            "/e2b/contexts": {"context_id": "default"},
            "/e2b/templates": {"name": self.snapshot},
            "/aca/": {"execution_id": self.session_execution, "rest": "t.csv/content", "name": "t.csv"},
            "/foundry/.*/(agents|toolboxes)/{name}": {"name": "mine", "version": "1"},
            "/gemini/{version}/files": {"name": self.upload.replace("-", "")},
            "/librechat/": {"session_id": self.stored["storage_session_id"], "object_id": self.stored["id"]},
            "/gemini/upload": {"secret": self.upload},
            "/mistral/": {"conversation_id": self.chat, "version": "0"},
        }
        return values | next((more for start, more in own.items() if re.match(start, path)), {})

    def requests(self):
        """For each route that takes more than its path, by a pattern of its end: the requests to make of it."""
        peek, question = {"code": PEEK}, {"question": "Again?"}
        run_item = {"type": "code_interpreter_call", "id": self.execution, "container_id": self.container}
        attached = {"role": "user", "content": [{"type": "input_file", "file_id": self.upload}]}
        said = user(PEEK)
        asked = {"input": block(PEEK), "tools": TOOLS}
        message = {
            "model": "m",
            "max_tokens": 99,
            "tools": [{"type": "code_execution_20250825", "name": "code_execution"}],
        }
        gemini_file = {"fileData": {"fileUri": "files/" + self.upload.replace("-", "")}}
        skill = {"type": "skill_reference", "skill_id": self.skill}
        tool_calls = [rpc("run_python", code=PEEK, container_id=self.container)]
        bodies = {
            "POST .*/(executions|cells|e2b/execute)": [peek],
            "POST .*/(answers|turns)": [question],
            "POST .*/containers": [{"alias": "mine"}, {"file_ids": [self.upload]}, {"skills": [skill]}],
            "PUT .*/network_policy": [{"type": "disabled"}],
            "PUT /e2b/.*/network": [{}],
            "POST .*/skills/{skill_id}": [{"default_version": "1"}],
            "POST .*/containers/{container_id}/files": [{"file_id": self.upload}],
            "POST .*/responses": [
                asked | {"conversation": self.conversation},
                asked | {"previous_response_id": self.response},
                asked | {"tools": [{"type": "code_interpreter", "container": self.container}]},
                asked | {"input": [attached, said]},
                asked | {"input": [{"type": "item_reference", "id": self.item}, said]},
            ],
            "POST /v1/responses": [
                asked | {"input": [run_item, said]},
                asked | {"input": [{**attached, "content": [{"type": "input_file", "file_id": self.file}]}, said]},
            ],
            "POST /(v1|foundry.*)/conversations": [
                {"container_id": self.container},
                {"items": [attached]},
                {"items": [run_item, run_item | {"id": "exec_1", "container_id": self.response}]},
            ],
            "POST /(v1|foundry.*)/conversations/{conversation_id}": [{"title": "Another"}],
            "POST .*/items": [{"items": [{"role": "user", "content": "More."}]}],
            "POST /mcp/?": [*tool_calls, rpc("get_file", path="t.csv", container_id=self.container)],
            "POST /foundry.*mcp": [rpc("code_interpreter", code="1", container_id=self.container)],
            "POST /e2b/filesystem.*/(Stat|Remove)": [{"path": "t.csv"}],
            "POST /e2b/filesystem.*/ListDir": [{}],
            "POST /e2b/filesystem.*/MakeDir": [{"path": "new"}],
            "POST /e2b/filesystem.*/Move": [{"source": "new", "destination": "old"}],
            "POST /e2b/(process.Process/.*|filesystem.*/.*Watch.*|contexts)": [{}],
            "POST /e2b(/v2)?/sandboxes": [{"templateID": "base"}, {"templateID": self.snapshot}],
            "POST /e2b.*/(resume|connect|timeout|fork|snapshots)": [{}],
            "POST /aca/code/execute": [{"properties": peek}],
            "POST /foundry.*/agents": [{"name": "mine", "definition": DEFINITION}],
            "POST /foundry.*/agents/{name}/versions": [{"definition": DEFINITION}],
            "PATCH /foundry.*/agents/{name}": [{"agent_endpoint": {}}],
            "POST /foundry.*/toolboxes/{name}/versions": [{"tools": TOOLS}],
            "PATCH /foundry.*/toolboxes/{name}": [{"default_version": "1"}],
            "POST /anthropic/v1/messages": [
                message | {"messages": [said], "container": self.container},
                message
                | {"messages": [{"role": "user", "content": [{"type": "container_upload", "file_id": self.upload}]}]},
            ],
            "POST /gemini.*Content": [{"contents": [{"parts": [gemini_file]}], "tools": [{"codeExecution": {}}]}],
            "POST /mistral/v1/conversations": [{"agent_id": self.agent, "inputs": "Hello."}],
            "POST /mistral/v1/conversations/{conversation_id}": [{"inputs": "Hello."}],
            "POST /mistral.*/restart": [{"from_entry_id": self.entry, "inputs": "Hello."}],
            "POST /mistral/v1/agents": [{"model": "m", "name": "Another"}],
            "PATCH /mistral/v1/agents/{agent_id}": [{"description": "Another"}],
            "POST /v1/chat/completions": [
                {"messages": [self.completion["choices"][0]["message"], said]},
                {"messages": [{"role": "user", "content": [{"type": "file", "file": {"file_id": self.upload}}]}, said]},
            ],
            "POST /open-webui/(run_.*|files/(cwd|mkdir|move|archive))": [
                peek
                | {"command": "cat t.csv", "path": "new", "source": "t.csv", "destination": "u.csv", "paths": ["/"]}
            ],
            "POST /librechat/exec": [{"lang": "py", "files": [self.stored], **peek}],
            "POST /v1/keys": [{"user": "ann"}],
        }
        others = {
            "POST (/v1|/anthropic/v1|/mistral/v1|/e2b|/aca|.*/openai(/v1)?)/files(/upload)?": [{"files": OTHER_CSV}],
            "POST .*/skills(/{skill_id}/versions)?": [{"files": OTHER_SKILL}],
            "POST /(open-webui/files|librechat)/upload(/batch)?": [{"files": OTHER_CSV}],
            "(GET|DELETE) /open-webui/files/.*": [{"params": {"path": "t.csv"}}],
            "GET /e2b/files": [{"params": {"path": "t.csv"}}],
            "GET .*/responses": [{}, {"params": {"conversation": self.conversation}}],
            "GET /v1/(conversations|containers|audit)": [{}, {"params": {"user": "ann"}}, {"params": {"q": SECRET}}],
            "GET /v1/containers": [{"params": {"sort": "memory"}}, {"params": {"state": "awake"}}],
            "(PUT|DELETE|PATCH) /mistral.*/(aliases|version)": [{"params": {"alias": "live", "version": 0}}],
            # They refuse everyone, or read no id.
            r"\w+ (/e2b/{rest:path}|/files|/anthropic/.*{feature:path}|.*:{method}|/gemini/upload/{version}/files)": [
                {}
            ],
            r"\w+ (/mistral/.*/completions|.*/(compact|input_tokens|sign_in|sign_in/sso|aca/session))": [{}],
        }
        return {pattern: [{"json": body} for body in each] for pattern, each in bodies.items()} | others

    def calls(self, own_sandbox):
        """Each request, and whether it names something of Ann's that the caller could not also have."""
        for method, path in routes():
            if path.startswith("/links/"):
                continue  # they read no key: a signature opens them, or nothing does
            values, names = self.values(path), _PARAMETER.findall(path)
            public = PUBLIC | {"version": "v1beta", "agent_name": "mine"}
            assert set(names) <= values.keys() | public.keys(), f"say what the parameters of {path} stand for"
            assert "name" not in names or "name" in values or re.search("/(runtimes|models|console)/", path), path
            by_token = bool(re.match("/e2b/(?!.*sandboxes|snapshots|templates|{rest)", path))
            is_anns = by_token or bool(values.keys() & set(names))
            matched = [each for pattern, each in self.requests().items() if re.fullmatch(pattern, f"{method} {path}")]
            assert matched or is_anns or method in ("GET", "HEAD"), f"say what {method} {path} takes"
            url = _PARAMETER.sub(lambda found, known=public | values: known[found[1]], path)
            for request in [each for requests in matched for each in requests] or [{}]:
                headers = MCP_HEADERS | (self.sandbox_headers(own_sandbox) if by_token else {})
                headers |= CHAT if path.startswith("/open-webui") else {}
                params = request.get("params", {}) | (ACA if path.startswith("/aca") else {})
                yield method, url, request | {"headers": headers, "params": params}, is_anns


def stored(team):
    """The lasting part of each row of the tenant's."""
    kept = {"containers": "id, name, executions, last_active_at, ends_at", "entries": "container_id, path, sha256"}
    tables = (
        "containers",
        "entries",
        "files",
        "executions",
        "uploads",
        "conversations",
        "answers",
        "items",
        "documents",
    )
    with closing(sqlite3.connect(team.server.home / "cloche.db")) as database:
        queries = [f"SELECT {kept.get(table, '*')} FROM {table} WHERE tenant = ?" for table in tables]
        return {row for query in queries for row in database.execute(query, [team.name])}


def makes_ones_own(method, url):
    """Names are apart for each user, so this gives Bob a thing of the same name."""
    return method == "POST" and bool(re.search(r"/(agents|versions)$", url))


def check_refused(bob, ids, method, url, request, is_anns):
    reply = bob.request(method, url, **request)
    seen = f"{method} {url} {request}: {reply.status_code} {reply.text[:300]}"
    assert SECRET not in reply.text, seen
    assert reply.status_code < 500 or "sandbox_not_running" in reply.text, seen
    if is_anns:
        assert reply.status_code == 404 or "sandbox_not_running" in reply.text, seen
    elif "conversations" not in url or "items" not in request.get("json", {}):
        assert ids & set(_ID.findall(reply.text)) <= set(_ID.findall(f"{url} {request}")), seen


def test_no_route_gives_or_changes_another_users_work(team):
    work, bob = Work(team.ann), team.bob
    calls = list(work.calls(post(bob, "/e2b/sandboxes", {"templateID": "base"})))
    ids = set(_ID.findall(json.dumps(vars(work)))) - set(_ID.findall(work.sandbox["envdAccessToken"])) | {work.key[4:]}
    before = stored(team)
    team.server.model.script()

    for method, url, request, is_anns in calls:
        if not makes_ones_own(method, url):
            check_refused(bob, ids, method, url, request, is_anns)
    for mine in listed(bob, "/v1/conversations"):  # some now name Ann's records
        for part in ("items?include=code_interpreter_call.outputs", "turns"):
            assert SECRET not in bob.get(f"/v1/conversations/{mine}/{part}").raise_for_status().text
        bob.delete(f"/v1/conversations/{mine}").raise_for_status()
    assert before <= stored(team)
    assert SECRET not in json.dumps(team.server.model.requests)

    # Sharing opens nothing to change.
    post(team.ann, f"/v1/conversations/{work.conversation}", {"shared": True})
    before = stored(team)
    for method, url, request, is_anns in calls:
        if is_anns and method not in ("GET", "HEAD") and not makes_ones_own(method, url):
            check_refused(bob, ids, method, url, request, is_anns)
    for method, url, request, _ in calls:
        if makes_ones_own(method, url):
            check_refused(bob, ids, method, url, request, is_anns=False)
    assert before <= stored(team)
    assert run(team.ann, work.container, "word")["result"] == repr(SECRET)
    assert get(team.ann, f"{FOUNDRY}/agents/mine")["versions"]["latest"]["definition"]["instructions"] == SECRET

    check_that_ann_is_not_refused(team, work)


def check_that_ann_is_not_refused(team, work):
    """The same requests find their mark when Ann makes them, so Bob was not refused for a slip in them."""
    theirs = [
        call for call in work.calls(work.sandbox) if call[3] and call[0] != "DELETE" and "/upload/" not in call[1]
    ]
    for method, url, request, _ in sorted(theirs, key=lambda call: (call[0] != "GET", "pause" in call[1])):
        if "/openai/" not in url or method == "GET":  # Foundry repeats OpenAI's routes
            with team.ann.stream(method, url, **request) as reply:
                assert reply.status_code not in (404, 502), (method, url, reply.read())
