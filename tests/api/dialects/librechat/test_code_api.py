"""The requests that LibreChat's server makes, and its published tools."""

import re
import time

import jwt
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519, rsa

from cloche.api.dialects.librechat.auth import read_public_key
from cloche.core.errors import InvalidInput
from cloche.core.settings import Settings
from tests.support.responses import PNG, SALES
from tests.support.server import Server

ITS_ID = re.compile(r"[A-Za-z0-9_-]{21}")


def upload(client, name="sales.csv", kind="user"):
    sent = client.post("/librechat/upload", data={"kind": kind, "id": "x"}, files={"file": (name, SALES)})
    stored = sent.raise_for_status().json()
    assert (stored["message"], stored["files"][0]["filename"]) == ("success", name)
    return {"id": stored["files"][0]["fileId"], "name": name, "storage_session_id": stored["storage_session_id"]}


def execute(client, code, lang="bash", **fields):
    return client.post("/librechat/exec", json={"lang": lang, "code": code, **fields}).raise_for_status().json()


def place(file):
    return f"{file['storage_session_id']}/{file['id']}"


def token(key, user, algorithm="EdDSA", **changes):
    now = int(time.time())
    claims = {"iss": "librechat", "aud": "codeapi", "sub": user, "iat": now, "nbf": now, "exp": now + 300}
    return jwt.encode(claims | changes, key, algorithm)


def public_key_file(folder, key):
    form = serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
    (path := folder / "librechat.pem").write_bytes(key.public_key().public_bytes(*form))
    return path


def test_files_go_from_call_to_call_by_their_ids(server):
    sales = upload(http := server.http, "in/sales.csv")
    first = execute(http, 'tail -n "$1" in/sales.csv > out.csv; rm in/sales.csv', args=["1"], files=[sales])
    (out,) = first["files"]

    assert all(ITS_ID.fullmatch(each) for file in (sales, out) for each in place(file).split("/"))
    assert (first["stdout"], first["stderr"], first["deleted_files"]) == ("", "", ["in/sales.csv"])
    assert http.get(f"/librechat/download/{place(out)}").content == b"south,32\n"
    assert http.get(f"/librechat/download/{place(sales)}").content == SALES
    read = execute(http, "cat '/mnt/data/renamed.csv'", files=[out | {"name": "renamed.csv"}])
    assert (read["stdout"], read["stderr"], read["files"]) == ("south,32\n", "", [])
    assert execute(http, "cat out.csv", session_id=first["session_id"])["stdout"] == "south,32\n"
    assert "No such file" in execute(http, "cat in/sales.csv", session_id=sales["storage_session_id"])["stderr"]

    described = f"/librechat/sessions/{place(out).replace('/', '/objects/')}"
    assert http.get(described).json()["originalFilename"] == "out.csv"
    assert http.get(described).json()["lastModified"].startswith(time.strftime("%Y", time.gmtime()))
    http.delete(f"/librechat/files/{place(out)}").raise_for_status()
    assert http.get(described).status_code == 404
    assert http.post("/librechat/exec", json={"lang": "bash", "code": "ls", "files": [out]}).status_code == 404


def test_whatever_a_call_delivers_can_be_put_into_the_next(server):
    names = "empty.csv pkg/__init__.py run.sh Makefile .env $'new\\nline.txt' $'\\xff.txt'"
    made = execute(server.http, f'mkdir pkg; for name in {names}; do echo a=1 > "$name"; done; : > empty.csv')["files"]
    again = execute(server.http, "find . -type f -printf .", files=made)

    assert {"empty.csv", "pkg/__init__.py"} <= {file["name"] for file in made}
    assert (again["stdout"], again["stderr"], again["deleted_files"]) == ("." * len(made), "", [])


def test_a_hint_keeps_variables_and_a_loss_is_never_the_only_output(server):
    hint, http = {"runtime_session_hint": "keeps"}, server.http
    code = "import sys, matplotlib.pyplot as plt; word = sys.argv[1]; rows = (n for n in 'a'); plt.plot([1]);"
    (chart,) = execute(http, code, "py", args=["it's"], **hint)["files"]
    assert http.get(f"/librechat/download/{place(chart)}").content.startswith(PNG)

    container = http.get("/v1/containers", params={"q": chart["storage_session_id"]}).json()["data"][0]["id"]
    http.post(f"/v1/containers/{container}/hibernate").raise_for_status()
    assert execute(http, "cat /dev/null", **hint)["stderr"] == ""
    told = execute(http, "word", "py", **hint)
    assert (told["stdout"], "rows" in told["stderr"]) == ('"it\'s"', True)
    assert "rows" not in execute(http, "word", "py", **hint)["stderr"]


def test_what_is_refused_or_blocked_is_named(server):
    files = [("file", ("skill/run.sh", b"#!/bin/sh\nls\n")), ("file", ("../up.md", b"# Up\n"))]
    batch = server.http.post("/librechat/upload/batch", data={"kind": "skill", "id": "s"}, files=files).json()
    assert ([file["status"] for file in batch["files"]], batch["succeeded"], batch["failed"]) == (
        ["success", "error"],
        1,
        1,
    )

    blocked = execute(server.http, "cp /bin/true run.bin; echo done")
    assert (blocked["files"], blocked["artifact_truncation"]["skipped"]) == ([], ["run.bin"])
    assert "run.bin cannot be delivered" in blocked["stderr"]
    assert "py and bash" in server.http.post("/librechat/exec", json={"lang": "js", "code": "1"}).json()["message"]
    with server.client(token(ed25519.Ed25519PrivateKey.generate(), "ann")) as unchecked:
        assert "CLOCHE_LIBRECHAT_PUBLIC_KEY_FILE" in unchecked.post("/librechat/exec", json={}).json()["message"]


def test_a_private_key_in_place_of_the_public_one_stops_the_server(tmp_path):
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    (path := tmp_path / "key.pem").write_bytes(ed25519.Ed25519PrivateKey.generate().private_bytes(*form))

    with pytest.raises(InvalidInput, match="pubout"):
        read_public_key(Settings(librechat_public_key_file=path))


@pytest.mark.slow
def test_a_token_names_a_user_who_sees_only_their_own_and_shared_files(tmp_path):
    key = rsa.generate_private_key(65537, 2048)
    with Server(tmp_path / "home", librechat_public_key_file=public_key_file(tmp_path, key)) as server:
        ann, bob = (server.client(token(key, name, "RS256")) for name in ("ann", "bob"))
        own, shared = upload(ann), upload(ann, kind="agent")
        ran = execute(ann, "echo zebra > word.txt", runtime_session_hint="same")

        assert bob.get(f"/librechat/download/{place(own)}").status_code == 404
        assert bob.post("/librechat/exec", json={"lang": "bash", "code": "ls", "files": [own]}).status_code == 404
        assert execute(bob, "ls", runtime_session_hint="same")["stdout"] == ""
        assert execute(bob, "ls", session_id=ran["session_id"], files=[shared])["stdout"] == "sales.csv\n"
        assert ann.get("/v1/containers").status_code == 401
        cat = server.client(server.new_key("default", user="cat"))
        assert cat.get(f"/librechat/download/{place(shared)}").status_code == 404
        assert bob.get(f"/librechat/download/{place(upload(cat, kind='agent'))}").status_code == 404
        assert [each.delete(f"/librechat/files/{place(shared)}").status_code for each in (bob, ann)] == [404, 200]

        now, other = int(time.time()), rsa.generate_private_key(65537, 2048)
        changes = ({"exp": now - 60}, {"exp": now + 3600}, {"aud": "x"}, {"iss": "x"}, {"sub": None})
        refused = [token(key, "ann", "RS256", **change) for change in changes]
        for each in (
            *refused,
            token(other, "ann", "RS256"),
            token(None, "ann", "none"),
            token("k" * 32, "ann", "HS256"),
        ):
            headers = {"authorization": f"Bearer {each}"}
            assert ann.get(f"/librechat/download/{place(own)}", headers=headers).status_code == 401


@pytest.mark.slow
def test_librechats_own_tools_carry_files_through_their_turns(tmp_path, javascript):
    key = ed25519.Ed25519PrivateKey.generate()
    with Server(tmp_path / "home", librechat_public_key_file=public_key_file(tmp_path, key)) as server:
        ann = server.client(signed := token(key, "ann"))
        sales = upload(ann)
        seen = javascript("librechat.js", server, place(sales), TOKEN=signed)

        assert seen["summed"].startswith("stdout:\n42\n")
        assert "including 1 image" in seen["summed"]
        files = {file["name"]: ann.get(f"/librechat/download/{place(file)}").content for file in seen["files"]}
        assert (files.keys(), files["total.txt"]) == ({"total.txt", "chart.png"}, b"42\n")
        assert files["chart.png"].startswith(PNG)
        assert seen["listed"].split() == ["stdout:", "chart.png", "total.txt", "42"]
        assert "run.bin" in seen["blocked"]
        assert seen["recalled"] == "stdout:\n43"
