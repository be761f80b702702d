"""Receipts from a real server, checked and replayed by the real command."""

import base64
import hashlib
import json
from contextlib import closing

import pytest

from cloche.receipts.issuing import Receipts
from cloche.store.store import Store
from tests.guard.samples import CSV
from tests.support.scripted import Run, Say
from tests.support.server import cloche, environment


def ask(server, container_id, *steps):
    server.model.script(*steps)
    request = {
        "input": "Work it out.",
        "model": "m",
        "tools": [{"type": "code_interpreter", "container": container_id}],
    }
    return server.http.post("/v1/responses", json=request).raise_for_status().json()["grounding"]["receipt_id"]


def upload(server, container_id, content):
    server.http.post(f"/v1/containers/{container_id}/files", files={"file": ("a.csv", content)}).raise_for_status()


def saved(server, route, path):
    path.write_bytes(server.http.get(route).raise_for_status().content)
    return path


def record_of(server, receipt_id):
    return json.loads(base64.b64decode(server.http.get(f"/v1/receipts/{receipt_id}").json()["payload"]))["predicate"]


def test_replay_rebuilds_earlier_state_with_each_upload_in_its_place(server):
    container_id = server.container()
    upload(server, container_id, CSV)
    server.run(container_id, "import csv, os; total = sum(int(r['amount']) for r in csv.DictReader(open('a.csv')))")
    server.run(container_id, "print(os.urandom(8).hex())")
    upload(server, container_id, CSV + b"Ulm,100\n")
    receipt_id = ask(server, container_id, Run("print(total + len(open('a.csv').read())); object()"), Say("It is 78."))
    record = record_of(server, receipt_id)
    assert [step["earlier"] for step in record["steps"]] == [True, True, False]
    assert [one["before_step"] for one in record["inputs"]] == [0, 2]
    assert record["inputs"][0]["sha256"] == hashlib.sha256(CSV).hexdigest()
    result = server.cli("verify", receipt_id, "--replay")
    assert result.returncode == 0, result.stdout + result.stderr
    assert "Note: Step 2 (an earlier turn): stdout differs" in result.stdout


def test_replay_says_what_differs(server):
    code = "import random; print('draw'); print(random.random()); open('r.txt', 'w').write(str(random.random())); None"
    result = server.cli("verify", ask(server, server.container(), Run(code), Say("Done.")), "--replay")
    assert result.returncode == 1
    assert "Step 1: stdout differs: line 2 was '" in result.stdout
    assert "Step 1: /mnt/data/r.txt differs" in result.stdout


@pytest.mark.slow
def test_documents_that_hold_their_own_date_still_replay(server):
    code = """
import matplotlib.pyplot as plt, pandas as pd, docx, plotly.express as px, time
from reportlab.pdfgen import canvas
frame = pd.DataFrame({'a': [1, 2]})
frame.to_excel('a.xlsx'); frame.to_csv('a.csv.gz'); frame.to_parquet('a.parquet'); frame.plot()
for suffix in ('png', 'svg', 'pdf'): plt.savefig(f'a.{suffix}')
docx.Document().save('a.docx'); page = canvas.Canvas('b.pdf'); page.drawString(1, 1, 'a'); page.save()
px.line(frame).write_html('a.html', include_plotlyjs=False); time.sleep(2)
"""
    receipt_id = ask(server, server.container(), Run(code), Say("Done."))
    assert record_of(server, receipt_id)["steps"][0]["status"] == "ok"
    result = server.cli("verify", receipt_id, "--replay")
    assert result.returncode == 0, result.stdout
    assert "a.xlsx is the same apart from the dates" in result.stdout


@pytest.mark.slow
def test_auditor_needs_only_the_receipt_the_key_and_the_inputs(server, tmp_path):
    container_id = server.container()
    upload(server, container_id, CSV)
    receipt_id = ask(server, container_id, Run("print(len(open('a.csv').read()))"), Say("It is 28."))
    receipt = saved(server, f"/v1/receipts/{receipt_id}", tmp_path / "receipt.json")
    keys = saved(server, "/v1/receipt_keys", tmp_path / "keys.json")
    (data := tmp_path / "a.csv").write_bytes(CSV)

    def verify(*arguments):
        return cloche("verify", receipt, *arguments, env=environment(tmp_path / "elsewhere"))

    assert verify().returncode == 1
    assert verify("--key", keys, "--file", data, "--replay").returncode == 0
    lacking = verify("--key", keys, "--replay")
    assert (lacking.returncode, "Give it with --file" in lacking.stdout) == (4, True)
    data.write_bytes(CSV + b"x")
    assert json.loads(verify("--key", keys, "--file", data, "--json").stdout)["outcome"] == "mismatch"
    assert not (tmp_path / "elsewhere").exists()


@pytest.mark.slow
def test_rotation_holds_at_once_and_old_receipts_verify_until_revoked(server):
    def signer(receipt_id):
        return server.http.get(f"/v1/receipts/{receipt_id}").json()["signatures"][0]["keyid"]

    container_id = server.container()
    old = ask(server, container_id, Say("Hello."))
    new_key = server.cli("receipts", "rotate").stdout.strip()
    new = ask(server, container_id, Say("Hello."))
    assert signer(new) == new_key != signer(old)
    server.cli("receipts", "rotate", "--revoke")
    assert (server.cli("verify", old).returncode, server.cli("verify", new).returncode) == (0, 1)
    assert "seed" not in server.http.get("/v1/receipt_keys").text


def test_fork_has_its_whole_history(server):
    parent = server.container()
    server.run(parent, "x = len('abc')")
    fork = server.http.post(f"/v1/containers/{parent}/fork").json()["id"]
    assert record_of(server, ask(server, fork, Run("print(x)"), Say("It is 3.")))["history_complete"]


def test_receipt_and_audit_belong_to_one_tenant_and_are_counted(server):
    def idle_answers():
        lines = server.http.get("/metrics").text.splitlines()
        return next(float(line.split()[1]) for line in lines if line.startswith("cloche_answers_without_rounds_total"))

    before, container_id = idle_answers(), server.container()
    receipt_id = ask(server, container_id, Say("It is 4,711."))
    assert idle_answers() == before + 1
    (entry,) = server.http.get("/v1/audit", params={"event": "answer", "limit": 1}).json()["data"]
    assert (entry["receipt_id"], entry["outcome"], entry["claims"]) == (receipt_id, "refused", {"claim_mismatch": 1})
    assert receipt_id in server.cli("audit").stdout
    with server.client(server.new_key("auditors")) as other:
        assert other.get(f"/v1/receipts/{receipt_id}").status_code == 404
        assert other.get("/v1/audit").json()["data"] == []
    server.http.delete(f"/v1/containers/{container_id}")
    assert server.http.get(f"/v1/receipts/{receipt_id}").status_code == 404


def test_only_the_newest_private_key_is_kept(settings):
    with closing(Store(settings)) as store:
        receipts = Receipts(settings, store)
        (first,) = receipts.public_keys()
        seed = store.documents.get("", "receipt_keys", "ring")["seed"]
        second = receipts.rotate()
        assert [(key.id, bool(key.retired_at)) for key in receipts.public_keys()] == [
            (second.id, False),
            (first.id, True),
        ]
        assert seed not in str(store.documents.get("", "receipt_keys", "ring"))
