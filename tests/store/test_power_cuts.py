"""What the store has acknowledged is on the disk, and what it has removed stays removed."""

from contextlib import closing

import pytest

from cloche.core.settings import Settings
from cloche.receipts.issuing import Receipts
from cloche.store.store import Store
from tests.containers.node import Node, codes
from tests.store.test_blobs import keep, let_go
from tests.support.server import cloche, environment


def after_a_cut(disk, store, settings):
    with disk.power_cut():
        store.close()
    return closing(Store(settings))


@pytest.fixture
def settings(disk):
    return Settings(home=disk.path / "new/folders/home", snapshot_delay_s=3600)


def test_first_work_in_a_new_home_is_kept(disk, settings):
    store = Store(settings)
    blob, keys = keep(store, "a", b"bytes"), Receipts(settings, store).public_keys()
    with after_a_cut(disk, store, settings) as store:
        assert b"".join(store.blobs.verified("acme", blob)) == b"bytes"
        assert Receipts(settings, store).public_keys() == keys


@pytest.mark.parametrize(("survive", "found"), [(True, {"n": 1}), (False, None)])
def test_only_the_setting_keeps_a_commit(disk, survive, found):
    store = Store(settings := Settings(home=disk.path / "home", survive_power_loss=survive))
    disk.sync()
    store.documents.put("acme", "note", "late", {"n": 1})
    with after_a_cut(disk, store, settings) as store:
        assert store.documents.get("acme", "note", "late") == found


def test_deleted_bytes_do_not_come_back(disk, settings):
    store = Store(settings)
    keep(store, "a", b"BLOBMARK")
    store.documents.put("acme", "note", "secret", {"text": "ROWMARK"})
    disk.sync()
    store.documents.delete("acme", "note", "secret")
    let_go(store, "a")
    assert store.database.scrub()
    with disk.power_cut():
        store.close()
    left = b"".join(path.read_bytes() for path in settings.home.rglob("*") if path.is_file())
    assert (b"BLOBMARK" in left, b"ROWMARK" in left) == (False, False)


def test_container_has_its_files_history_and_latest_snapshot(disk, settings, tier):
    node = Node(settings, tier)
    box = node.box("x = 1")
    box.hibernate()
    box.put_file("a.csv", [b"a\n1\n"])
    box.value("x = 2\nfor n in range(20): open(f'{n}.txt', 'w').write(str(n))")
    box.hibernate()
    node.store.blobs.collect()
    with disk.power_cut():
        node.crash()
    node = Node(settings, tier)
    try:
        execution = box.on(node).run("import os; x, len(os.listdir()), open('19.txt').read(), open('a.csv').read()")
        assert (execution.result, execution.number, codes(execution)) == (r"(2, 21, '19', 'a\n1\n')", 3, [])
    finally:
        node.crash()


def test_backup_and_restore_are_on_the_disk_when_the_command_ends(disk, tmp_path):
    with closing(Store(Settings(home=tmp_path))) as store:
        blob = keep(store, "a", b"bytes")
    backup, home = disk.path / "backups/monday", disk.path / "restored/home"
    for command, where in (("backup", tmp_path), ("restore", home)):
        done = cloche(command, backup, env=environment(where))
        assert done.returncode == 0, done.stderr
        with disk.power_cut():
            pass
    with closing(Store(Settings(home=home))) as store:
        assert b"".join(store.blobs.verified("acme", blob)) == b"bytes"
