"""No way out gives a stored file whose bytes have changed."""

import hashlib

import httpx
import pytest

import cloche
from cloche.core.errors import ClocheError

SIZES = {"small": 8, "large": 5 * 2**20}
DAMAGE = {"changed": lambda data: b"9" + data[1:], "cut": lambda data: data[:-1], "grown": lambda data: b"9" + data}


def spoil(server, content, how="changed"):
    (blob,) = server.home.rglob(hashlib.sha256(content).hexdigest())
    blob.write_bytes(DAMAGE[how](content))


def upload(server, container, content):
    path = f"/v1/containers/{container}/files"
    return f"{path}/{server.http.post(path, files={'file': ('a.csv', content)}).raise_for_status().json()['id']}"


@pytest.mark.parametrize("how", DAMAGE)
@pytest.mark.parametrize("size", SIZES)
def test_download_fails_until_the_file_is_stored_again(server, size, how):
    content, container = b"7,8\n" * (SIZES[size] // 4), server.container()
    path = upload(server, container, content)
    file_id = path.rpartition("/")[2]
    ways = [f"{path}/content", f"/anthropic/v1/files/{file_id}/content", f"/mistral/v1/files/{file_id}/content"]
    spoil(server, content, how)
    for way in ways:
        if size == "small":
            refusal = server.http.get(way, headers={"range": "bytes=0-3"})
            assert (refusal.status_code, "is damaged" in refusal.text) == (500, True)
        else:
            with pytest.raises(httpx.RemoteProtocolError, match="complete message body"):
                server.http.get(way, headers={"range": "bytes=0-3"})
    upload(server, container, content)
    assert [server.http.get(way).content == content for way in ways] == [True] * 3


@pytest.mark.parametrize("size", SIZES)
def test_python_api_saves_nothing_and_a_sandbox_gets_nothing(server, tmp_path, size):
    content = b"5,6\n" * (SIZES[size] // 4)
    with cloche.connect(server.url, server.key) as remote, cloche.open(home=server.home) as embedded:
        container = remote.container()
        container.upload(content, "a.csv")
        spoil(server, content)
        for interpreter in (remote, embedded):
            with pytest.raises(ClocheError, match="damaged"):
                interpreter.container(container.id).download("a.csv", tmp_path)
        assert list(tmp_path.iterdir()) == []
        execution = container.run("import os; os.listdir()")
        assert (execution.result, [notice.code for notice in execution.notices]) == ("[]", ["files_lost"])


def test_profile_is_not_made_of_damaged_bytes(server):
    path = upload(server, server.container(), content := b"1,2\n" * 2**21)
    spoil(server, content)
    assert "is damaged" in server.http.get(f"{path}/profile").text
