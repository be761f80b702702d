"""Backing up and restoring one machine's home. tests/cluster does the same with servers running."""

from contextlib import closing

import pytest
from click.testing import CliRunner

from cloche.cli.group import cloche
from cloche.core.errors import Conflict, InvalidInput
from cloche.core.settings import Settings
from cloche.store.store import Store
from tests.store.test_blobs import keep
from tests.store.test_records import add_container


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda home, *arguments: CliRunner().invoke(
        cloche, arguments, env={"CLOCHE_HOME": home}, catch_exceptions=False
    )


@pytest.fixture
def store(tmp_path):
    with closing(Store(Settings(home=tmp_path / "home"))) as opened:
        yield opened


def test_backup_of_an_open_home_is_private_and_restores_without_being_changed(run, store, tmp_path):
    container, blob = add_container(store), keep(store, "a", b"bytes")
    assert run("home", "backup", "saved").exit_code == 0
    contents = {path: path.is_file() and path.read_bytes() for path in (tmp_path / "saved").rglob("*")}
    assert run("new", "restore", "saved").exit_code == 0
    assert {path: path.is_file() and path.read_bytes() for path in (tmp_path / "saved").rglob("*")} == contents
    assert (tmp_path / "saved").stat().st_mode & 0o077 == 0
    with closing(Store(Settings(home=tmp_path / "new"))) as restored:
        assert restored.containers.get("acme", container.id) == container
        assert b"".join(restored.blobs.verified("acme", blob)) == b"bytes"
    for home, command in (("home", "backup"), ("new", "restore")):
        with pytest.raises(Conflict, match="already"):
            run(home, command, "saved")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["home", "new", "saved"]


def test_lost_blob_is_named_and_fails_the_backup(run, store):
    blob = keep(store, "a", b"bytes")
    store.blobs.storage.remove("acme", blob.sha256)
    done = run("home", "backup", "saved")
    assert (done.exit_code, f"acme/{blob.sha256}" in done.stderr) == (1, True)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("typo", "backup", "saved"), "nothing to back up"),
        (("new", "restore", "."), "not a backup"),
        (("home", "copy"), "onto itself"),
    ],
)
def test_mistake_is_refused(run, store, arguments, words):
    with pytest.raises(InvalidInput, match=words):
        run(*arguments)
