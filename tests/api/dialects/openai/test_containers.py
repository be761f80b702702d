"""Files and Containers through the real SDK. It validates nothing by itself, so each reply is held to its model."""

import openai
import pytest

from tests.support.responses import SALES, valid
from tests.support.server import eventually


@pytest.fixture
def client(server, request):
    """A tenant of its own, so that its lists hold only what the test made."""
    key = server.new_key(f"sdk-{abs(hash(request.node.nodeid))}")
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key=key, max_retries=0) as opened:
        yield opened


def test_a_file_is_uploaded_listed_downloaded_and_deleted(client):
    file = valid(client.files.create(file=("ventes é.csv", SALES), purpose="user_data"))
    assert (file.filename, file.bytes, file.purpose) == ("ventes é.csv", len(SALES), "user_data")
    assert valid(client.files.retrieve(file.id)) == file
    assert [valid(each) for each in client.files.list()] == [file]
    assert list(client.files.list(purpose="assistants")) == []
    assert client.files.content(file.id).read() == SALES
    assert valid(client.files.delete(file.id)).deleted
    with pytest.raises(openai.NotFoundError):
        client.files.retrieve(file.id)


def test_the_sdks_pager_sees_each_container_once_in_either_order(client):
    made = [valid(client.containers.create(name=f"box {number % 2}")).id for number in range(5)]
    assert [valid(each).id for each in client.containers.list(limit=2, order="asc")] == made
    assert [each.id for each in client.containers.list(limit=2)] == made[::-1]
    assert [each.id for each in client.containers.list(name="box 1", limit=1)] == [made[3], made[1]]
    for each in client.containers.list(limit=2):
        client.containers.delete(each.id)
    assert list(client.containers.list()) == []


def test_files_reach_a_container_by_id_or_by_upload(client):
    upload = client.files.create(file=("sales.csv", SALES), purpose="assistants")
    box = valid(client.containers.create(name="box", file_ids=[upload.id], memory_limit="1g"))
    assert (box.memory_limit, box.status, valid(client.containers.retrieve(box.id)).name) == ("1g", "running", "box")
    files = client.containers.files
    attached = valid(files.create(box.id, file_id=upload.id))
    note = valid(files.create(box.id, file=("note.txt", b"hello")))
    assert (attached.path, note.path) == (f"/mnt/data/{upload.id}-sales.csv", "/mnt/data/note.txt")
    assert {valid(each).id for each in files.list(box.id, limit=1)} == {attached.id, note.id}
    assert valid(files.retrieve(note.id, container_id=box.id)).source == "user"
    assert files.content.retrieve(note.id, container_id=box.id).read() == b"hello"
    files.delete(note.id, container_id=box.id)
    assert [each.id for each in files.list(box.id)] == [attached.id]


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"network_policy": {"type": "allowlist", "allowed_domains": ["example.com"]}}, "network_policy"),
        ({"skills": [{"type": "local", "skill_id": "x"}]}, "skills[0].type"),
        ({"expires_after": {"anchor": "created_at", "minutes": 5}}, "expires_after.anchor"),
        ({"memory_limit": "64g"}, "memory_limit"),
        ({"memory_limit": "plenty"}, "memory_limit"),
        ({"extra_body": {"gpu": True}}, "gpu"),
    ],
)
def test_what_cannot_be_honoured_is_named_and_makes_nothing(client, fields, param):
    with pytest.raises(openai.BadRequestError) as refusal:
        client.containers.create(name="box", **fields)
    assert refusal.value.param == param
    assert list(client.containers.list()) == []


def test_an_unknown_file_id_makes_no_container(client):
    with pytest.raises(openai.NotFoundError):
        client.containers.create(name="box", file_ids=["file-none"])
    assert list(client.containers.list()) == []


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"purpose": "fine-tune"}, "purpose"),
        ({"purpose": "user_data", "expires_after": {"anchor": "last_active_at", "seconds": 3600}}, "expires_after"),
        ({"purpose": "user_data", "expires_after": {"anchor": "created_at", "seconds": 0}}, "expires_after[seconds]"),
    ],
)
def test_an_upload_that_cannot_be_honoured_is_refused(client, fields, param):
    with pytest.raises(openai.BadRequestError) as refusal:
        client.files.create(file=("a.csv", SALES), **fields)
    assert refusal.value.param == param


@pytest.mark.parametrize("name", ["../up.csv", "a/../../up.csv", "/etc/up.csv", ".."])
def test_a_name_cannot_leave_the_workspace(client, name):
    box = client.containers.create(name="box")
    with pytest.raises(openai.BadRequestError):
        client.containers.files.create(box.id, file=(name, SALES))
    assert list(client.containers.files.list(box.id)) == []


def test_a_download_is_never_a_page(server):
    box = server.container()
    (file,) = server.run(box, """open('a"; b=é.html', 'w').write('<html><script>1</script></html>')""")["files"]
    headers = server.http.get(f"/v1/containers/{box}/files/{file['id']}/content").raise_for_status().headers
    assert headers["content-disposition"] == (
        "attachment; filename=\"a__ b__.html\"; filename*=UTF-8''a%22%3B%20b%3D%C3%A9.html"
    )
    assert headers["x-content-type-options"] == "nosniff"
    assert headers["content-security-policy"].startswith("sandbox")


def test_an_alias_finds_the_same_container(server):
    assert server.container(alias="again") == server.container(alias="again") != server.container(alias="other")


def test_a_file_is_reached_only_through_its_own_container(server):
    box, other = server.container(), server.container()
    file = server.http.post(f"/v1/containers/{box}/files", files={"file": ("a.csv", SALES)}).json()["id"]
    for method, tail in (("GET", ""), ("GET", "/content"), ("DELETE", "")):
        assert server.http.request(method, f"/v1/containers/{other}/files/{file}{tail}").status_code == 404


def test_the_list_of_files_is_whole_unless_a_limit_is_given(client):
    for number in range(21):
        client.files.create(file=(f"{number}.csv", SALES), purpose="user_data")
    assert (len(client.files.list().data), len(client.files.list(limit=20).data)) == (21, 20)


def test_a_container_reports_how_long_it_is_kept(client):
    twenty = {"anchor": "last_active_at", "minutes": 20}
    box = valid(client.containers.create(name="box", expires_after=twenty))
    assert (valid(client.containers.retrieve(box.id)).expires_after.minutes, box.notices) == (20, [])
    assert client.containers.create(name="box").expires_after.minutes == 30 * 24 * 60
    assert valid(client.containers.create(name="box", extra_body={"alias": "q3"})).expires_after is None
    found = client.containers.create(name="box", expires_after=twenty, extra_body={"alias": "q3"})
    assert (found.expires_after, [notice["code"] for notice in found.notices]) == (None, ["hint_not_applied"])


def test_an_upload_expires_when_asked(client):
    def upload(**fields):
        return valid(client.files.create(file=("a.csv", SALES), purpose="user_data", **fields))

    kept, brief = upload(), upload(expires_after={"anchor": "created_at", "seconds": 1})
    assert (kept.expires_at, brief.expires_at - brief.created_at) == (None, 1)
    eventually(lambda: [each.id for each in client.files.list()] == [kept.id])
    with pytest.raises(openai.NotFoundError, match="expired"):
        client.files.content(brief.id)


def test_models_are_listed_and_what_is_lacking_says_so(client, server):
    assert [valid(model).id for model in client.models.list()] == ["scripted"]
    assert client.models.retrieve("vendor/gpt").id == "scripted"
    with pytest.raises(openai.NotFoundError, match="ends in /v1"):
        client.with_options(base_url=server.url).files.list()
