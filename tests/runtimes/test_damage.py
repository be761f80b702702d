"""A folder of the cache that is damaged in any way is found to be, and is built again."""

import os
import shutil

import pytest

from cloche.runtimes import building, inventory
from cloche.runtimes.building import Built


def build(folder, _):
    (folder / "lib/deep").mkdir(parents=True)
    (folder / "lib/deep/a.py").write_text("A = 1\n")
    (folder / "link").symlink_to("lib/deep/a.py")


def in_place_of(path, make):
    shutil.rmtree(path) if path.is_dir() else path.unlink()
    make(path)


DAMAGE = {
    "cache deleted": lambda folder: shutil.rmtree(folder.parent),
    "cache moved": lambda folder: folder.parent.rename(folder.parent.with_name("elsewhere")),
    "folder deleted": lambda folder: shutil.rmtree(folder / "lib"),
    "file deleted": lambda folder: (folder / "lib/deep/a.py").unlink(),
    "file truncated": lambda folder: os.truncate(folder / "lib/deep/a.py", 2),
    "file overwritten": lambda folder: (folder / "lib/deep/a.py").write_text("A = 2\n"),
    "file unreadable": lambda folder: (folder / "lib/deep/a.py").chmod(0o600),
    "file for folder": lambda folder: in_place_of(folder / "lib", lambda path: path.touch()),
    "folder for file": lambda folder: in_place_of(folder / "lib/deep/a.py", lambda path: path.mkdir()),
    "link deleted": lambda folder: (folder / "link").unlink(),
    "inventory deleted": lambda folder: (folder / inventory.NAME).unlink(),
    "inventory truncated": lambda folder: os.truncate(folder / inventory.NAME, 9),
}


@pytest.fixture
def built(tmp_path):
    (made := Built(tmp_path / "cache/thing", "a thing", build)).make_whole()
    return made


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("who", ["running", "new", "unwatched"])
def test_damage_is_found_and_mended(built, damage, who, monkeypatch):
    if who == "unwatched":
        monkeypatch.setattr(building, "_MAX_WATCHED_FOLDERS", 0)
        monkeypatch.setattr(building, "_UNWATCHED_FOR_S", 0)
        built = Built(built.folder, "a thing", build)
    before = built.edition()
    DAMAGE[damage](built.folder)
    built = Built(built.folder, "a thing", build) if who == "new" else built
    assert built.edition() is None
    assert (built.make_whole() / "link").read_text() == "A = 1\n"
    assert built.edition() not in (None, before)


def test_rot_that_keeps_the_size_and_the_time_takes_a_thorough_look(built):
    file = built.folder / "lib/deep/a.py"
    before = file.stat()
    file.write_text("A = 2\n")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert built.edition()
    assert built.edition(thorough=True) is None
    built.make_whole()
    assert file.read_text() == "A = 1\n"


def test_copy_that_lost_its_times_needs_no_build(built, tmp_path):
    shutil.copytree(built.folder, tmp_path / "copy", symlinks=True, copy_function=shutil.copy)
    assert Built(tmp_path / "copy", "a thing", None).make_whole() == tmp_path / "copy"


def test_what_counts_as_built_is_whole_after_a_power_cut(disk):
    Built(disk.path / "thing", "a thing", build).make_whole()
    descriptor = os.open(disk.path, os.O_RDONLY)
    os.fsync(descriptor)  # another program's sync carries the folder's name to the disk, and no file's bytes
    os.close(descriptor)
    with disk.power_cut():
        pass
    assert (disk.path / "thing/link").read_text() == "A = 1\n"
