"""What a sample home holds from 0.2 on: a user's work, with its grants, caveats and retention."""

import re
import sqlite3
from contextlib import closing

from tests.support import skills
from tests.support.scripted import Run, Say
from tests.support.server import events

QUESTION = "Which warehouse holds the most?"
TITLE = "Stock in Köln"
CAVEAT = "1 of 3 rows of `stock.csv` had no match in a join and is not in this result."
CELL = {"json": {"code": "checked = True"}, "headers": {"Idempotency-Key": "first"}}
CHAT = {"X-Cloche-Container": "chat-1"}
TOOL = {"type": "code_interpreter", "container": {"type": "auto"}}
FILES = {
    "stock.csv": b"site,units\nA,4100\nB,2750\nC,930\n",
    "sites.csv": "site,city\nA,Köln\nB,Graz\n".encode(),
}
CONFIG = """
[databases.depot]
url_env = "DEPOT_URL"
[models.small]
url = "{url}"
context_tokens = 6000
"""
JOIN = """
joined = read_table('stock.csv').merge(read_table('sites.csv'), on='site')
by_city = joined.groupby('city').units.sum(); print(by_city)
"""
HIDDEN_STATE = """
import os, PIL.Image
open('/tmp/scratch', 'w').write('in tmp'); open(os.path.expanduser('~/own'), 'w').write('at home')
PIL.Image.MAX_IMAGE_PIXELS = 1234
thinned = set(range(40)); thinned -= set(range(1, 32)); thinned -= set(range(34, 40))
order = list(thinned)
limits = read_sql('select units from limits', 'depot')
7 * 1111
"""


def configure(server):
    """Adds a database and a model with a small context. The sample keeps neither."""
    server.home.mkdir()
    with closing(sqlite3.connect(path := server.home.with_name("depot.db"))) as database:
        database.executescript("create table limits (units int); insert into limits values (5000), (3000)")
    (server.home / "cloche.toml").write_text(CONFIG.format(url=server.model.url))
    server.env["DEPOT_URL"] = f"sqlite:///{path}"


def said(text):
    return {"role": "user", "content": text}


def fill(ann, model):
    """`ann` is a client with a user's key. Returns the ids that tests need, and the paths that show her work."""

    def post(path, **options):
        return ann.post(f"/v1{path}", **options).raise_for_status().json()

    skill = post("/skills", files={"files": ("revenue.zip", skills.zipped(skills.files()))})["id"]
    granted = {
        "alias": "q3",
        "skills": [{"type": "skill_reference", "skill_id": skill}],
        "network_policy": {"type": "allowlist", "allowed_domains": ["rates.test"]},
        "expires_after": {"anchor": "last_active_at", "minutes": 50_000_000},
    }
    container = post("/containers", json=granted)["id"]
    for file in FILES.items():
        post(f"/containers/{container}/files", files={"file": file})

    conversation = post("/conversations", json={"container_id": container})["id"]
    base = f"/conversations/{conversation}"
    model.script(Run(JOIN), Say("Köln holds {{=by_city['Köln']:,}}."))
    begun = post(f"{base}/turns", json={"question": QUESTION})
    grounding = events(ann.get(f"/v1/turns/{begun['id']}/events"))[-1]["turn"]["grounding"]
    assert [caveat["message"] for caveat in grounding["caveats"]] == [CAVEAT], grounding
    cell = post(f"{base}/cells", **CELL)["id"]
    execution = post(f"{base}/cells", json={"code": HIDDEN_STATE})["steps"][0]["execution"]
    assert (execution["status"], execution["received"] != []) == ("ok", True), execution
    model.script(Say("The limit is {{=limits.units.sum():,}}."))
    last = post("/responses", json={"input": "And the limit?", "tools": [TOOL], "conversation": conversation})
    fork = post(f"{base}/fork")["id"]
    post(base, json={"title": TITLE, "shared": True})

    model.script(Run("kept = 6 * 111; print(kept, file=open('kept.txt', 'w'), flush=True)"), Say("It is in kept.txt."))
    reply = post("/chat/completions", json={"model": "any", "messages": [said("Keep a number.")]}, headers=CHAT)
    link, _trace = re.findall(r"/links/[^)]+", reply["choices"][0]["message"]["content"])

    model.script(Say("Noted."))
    response = None
    for text in ("The depot is in Graz.", *["Filler. " * 500] * 6):  # more than the small model holds
        body = {"model": "small", "input": [said(text)], "previous_response_id": response and response["id"]}
        response = post("/responses", json=body)
    assert "history_shortened" in [notice["code"] for notice in response["notices"]], response["notices"]

    sandbox = ann.post("/e2b/sandboxes", json={"templateID": "base"}).raise_for_status().json()["sandboxID"]
    post(f"/containers/{sandbox}/executions", json={"code": "prepared = 5 * 111"})
    ann.post(f"/e2b/sandboxes/{sandbox}/snapshots", json={"name": "prepared"}).raise_for_status()
    ann.delete(f"/e2b/sandboxes/{sandbox}").raise_for_status()

    lasting = {"purpose": "user_data", "expires_after[anchor]": "created_at", "expires_after[seconds]": 3_000_000_000}
    post("/files", files={"file": ("stock.csv", FILES["stock.csv"])}, data=lasting)

    receipt = last["grounding"]["receipt_id"]
    paths = [
        *("/containers", "/files", "/conversations", "/conversations?q=koln", "/conversations?q=wareh"),
        *(f"{base}/turns", f"/conversations/{fork}/turns", f"/receipts/{receipt}", "/audit?limit=100"),
        *(f"/skills/{skill}", f"/skills/{skill}/versions"),
    ]
    ids = {"container": container, "conversation": conversation, "cell": cell, "receipt": receipt}
    ids |= {"link": link, "chain": response["id"]}
    return ids, [f"/v1{path}" for path in paths]
