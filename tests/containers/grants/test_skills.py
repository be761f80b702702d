"""Skills: bundles, a tenant's library, and containers that have them."""

import io
import stat
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cloche.containers.grants.skills import bundles, choosing
from cloche.containers.grants.skills.library import Library
from cloche.core.actors import Actor
from cloche.core.errors import Forbidden, InvalidInput, NotFound, TooLarge
from cloche.core.paging import Window
from cloche.core.skills import InlineSkill, SkillReference
from tests.containers.node import codes
from tests.support.skills import files, written, zipped

pytestmark = pytest.mark.timeout(1200)
NET = "!/mnt/skills/revenue/scripts/net.sh"


def upload(archive):
    return [("skill.zip", io.BytesIO(archive))]


def bundle(archive):
    return bundles.from_upload(upload(archive))


def test_same_files_give_the_same_bundle_however_they_were_packed(tmp_path):
    usual = bundle(zipped(files()))
    assert (usual.name, usual.description) == ("revenue", "How we count revenue, net of tax.")
    from_a_mac = {f"My Skill/{path}": each for path, each in files().items()} | {"__MACOSX/._x": b"", ".DS_Store": b""}
    from_windows = {path.replace("/", "\\"): each for path, each in files().items()}
    assert (
        {bundle(zipped(each, "")) for each in (files(), from_a_mac, from_windows)} == {usual} == {bundle(usual.content)}
    )
    assert bundles.from_upload([(f"a/{path}", io.BytesIO(each)) for path, each in files().items()]) == usual
    folder = written(files() | {".git/config": b"private"}, tmp_path / "folder")
    (folder / "leak").symlink_to(written({"key": b"private"}, tmp_path) / "key")
    assert bundles.from_folder(folder, bundles.paths_in(folder)) == usual


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_manifest_is_read_as_people_save_it(encoding):
    read = bundle(zipped({"skill.md": "---\r\ndescription: Use when: é is due\r\n---\r\n".encode(encoding)}))
    assert (read.name, read.description) == ("revenue", "Use when: é is due")


def with_a_link():
    with zipfile.ZipFile(packed := io.BytesIO(zipped(files())), "a") as archive:
        (link := zipfile.ZipInfo("revenue/link")).external_attr = stat.S_IFLNK << 16
        archive.writestr(link, "/etc/passwd")
    return packed.getvalue()


BAD = {
    "no SKILL.md": lambda: zipped({"README.md": b"x"}),
    "needs a description": lambda: zipped({"SKILL.md": b"# Revenue"}),
    "name must be": lambda: zipped(files("../up")),
    "leads out": lambda: zipped(files() | {"../../x": b""}),
    "both a file and a folder": lambda: zipped(files() | {"scripts": b""}),
    "symbolic link": with_a_link,
    "damaged": lambda: zipped(files())[:-30],
    "32 MiB": lambda: zipped(files() | {"zeros": bytes(bundles.MAX_BYTES)}),
    "500 files": lambda: zipped(files() | {str(number): b"" for number in range(500)}),
}


@pytest.mark.parametrize("words", BAD)
def test_bad_bundle_is_refused_with_its_cause(words):
    with pytest.raises((InvalidInput, TooLarge), match=words):
        bundle(BAD[words]())


@given(st.lists(st.tuples(st.integers(2, 330), st.integers(0, 255)), max_size=4))
def test_damaged_zip_is_read_or_refused(changes):
    archive = bytearray(bundle(zipped(files())).content)
    for at, value in changes:
        archive[at] = value
    try:
        assert bundle(bytes(archive)).description
    except (InvalidInput, TooLarge):
        assert changes


@pytest.mark.slow
def test_container_keeps_its_version_until_it_is_given_another(node):
    library = Library(node.store, "acme")
    skill = library.create(upload(zipped(files())))
    box = node.box("kept = 5", skills=[SkillReference(skill.id, "latest")])
    library.add_version(skill.id, upload(zipped(files(share=0.9))), as_default=False)
    assert node.box(skills=[SkillReference(skill.id)]).get().skills == box.get().skills
    box.hibernate()
    assert box.fork().run(NET).stdout == "0.8\n"
    box.set_skills([SkillReference(skill.id, "2")])
    library.delete(skill.id)
    assert box.run(f"{NET}\nprint(kept)").stdout == "0.9\n5\n"
    with pytest.raises(NotFound):
        node.box(skills=[SkillReference(skill.id)])
    for container in node.containers.list("acme", Window()).items:
        node.containers.delete("acme", container.id)
    assert node.blobs() == []


def test_users_share_the_tenants_skills_and_not_each_others(node):
    tenant, ann, bob = (Library(node.store, Actor("acme", user)) for user in (None, "ann", "bob"))
    shared, own = tenant.create(upload(zipped(files()))), ann.create(upload(zipped(files("mine"))))
    listed = [[each.name for each in library.list(Window()).items] for library in (tenant, ann, bob)]
    assert listed == [["mine", "revenue"], ["mine", "revenue"], ["revenue"]]
    with pytest.raises(Forbidden):
        bob.delete(shared.id)
    for stranger in (bob, Library(node.store, "other")):
        with pytest.raises(NotFound):
            stranger.get(own.id)


def test_operators_folder_goes_to_its_tenants_new_containers(start_on, tier, tmp_path):
    written(files(), tmp_path / "revenue")
    written({"notes.txt": b""}, tmp_path / "draft")
    node = start_on(tier, f"[skills.team]\npath = '{tmp_path}'\ntenants = ['acme']")
    first = node.box()
    written(files(share=0.75), tmp_path / "revenue")
    execution = first.run(NET)
    assert (execution.stdout, codes(execution)) == ("0.8\n", ["skill_missing"])
    assert node.box().run(NET).stdout == "0.75\n"
    assert node.box(tenant="other").get().skills == ()
    with pytest.raises(InvalidInput, match="the operator shares"):
        node.box(skills=[InlineSkill("revenue", "Mine.", zipped(files()))])


def test_small_request_cannot_unpack_to_more_than_the_limit(node, monkeypatch):
    monkeypatch.setattr(choosing, "MAX_INLINE_BYTES", 250_000)
    skills = [InlineSkill(name, "Zeros.", zipped(files() | {"zeros": bytes(100_000)})) for name in "abc"]
    assert len(node.box(skills=skills[:2]).get().skills) == 2
    with pytest.raises(TooLarge, match="inline skills may unpack"):
        node.box(skills=skills)
