from pathlib import PurePosixPath, PureWindowsPath

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cloche.client.folders import Folder, harmless_name, write_whole


@given(st.text(st.sampled_from(".\\:-~ \n\x1b\u202e\udc80aé") | st.characters(exclude_characters="/"), max_size=300))
def test_any_name_becomes_one_plain_step(part):
    name = harmless_name(part)
    assert PurePosixPath(name).parts == PureWindowsPath(name).parts == (name,)
    assert name[0] not in ".-~"
    assert len(name.encode()) < 255
    assert not set(name) & set("\n\x1b\u202e")


@pytest.mark.parametrize("name", ["chart.png", "売上 2025 (final).xlsx", "a.tar.gz", "README"])
def test_ordinary_names_are_kept(name):
    assert harmless_name(name) == name


def test_nothing_is_written_outside_or_through_a_link(tmp_path):
    outside, out = tmp_path / "outside", tmp_path / "out"
    folder = Folder(out)
    outside.mkdir()
    (outside / "precious.txt").write_text("precious")
    (out / "linked").symlink_to(outside)
    (out / "link.txt").symlink_to(outside / "precious.txt")
    for name in ("../outside/precious.txt", f"{outside}/precious.txt", "linked/precious.txt", "link.txt"):
        saved = folder.save(name, [b"hostile"])
        assert (saved.resolve().is_relative_to(out), saved.read_bytes()) == (True, b"hostile")
    assert [path.read_text() for path in outside.iterdir()] == ["precious"]


def test_names_that_collide_are_both_kept_and_an_earlier_run_is_replaced(tmp_path):
    Folder(tmp_path).save("a_.txt", [b"old"])
    folder = Folder(tmp_path)
    folder.save("a\n.txt", [b"one"])
    folder.save("a?.txt", [b"two"])
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a_.txt": "one", "a_-2.txt": "two"}


def test_a_failed_download_leaves_the_old_file(tmp_path):
    def broken():
        yield b"half"
        raise ConnectionError

    (tmp_path / "a.txt").write_text("old")
    with pytest.raises(ConnectionError):
        Folder(tmp_path).save("a.txt", broken())
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a.txt": "old"}


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def test_a_users_file_is_moved_aside_and_that_is_said(tmp_path):
    said = []
    for text in ("mine", "mine again"):  # the second is an edit of what cloche saved
        (tmp_path / "a.txt").write_text(text)
        Folder(tmp_path, say=said.append).save("a.txt", [b"new"])
    assert contents(tmp_path) == {"a.txt": "new", "a.backup.txt": "mine", "a.backup-2.txt": "mine again"}
    assert ["a.backup.txt" in said[0], "a.backup-2.txt" in said[1]] == [True, True]


def test_a_users_file_that_came_back_unchanged_is_still_the_users(tmp_path):
    (tmp_path / "a.txt").write_text("mine")
    Folder(tmp_path).save("a.txt", [b"mine"])
    assert contents(tmp_path) == {"a.txt": "mine"}
    Folder(tmp_path).save("a.txt", [b"new"])
    assert contents(tmp_path) == {"a.txt": "new", "a.backup.txt": "mine"}


def test_an_earlier_output_is_kept_once_it_is_an_input_or_was_copied(tmp_path):
    saved = Folder(tmp_path).save("a.txt", [b"one"])
    (tmp_path / "b.txt").write_text("one")
    folder = Folder(tmp_path, [saved])
    for name in ("a.txt", "b.txt", "a.backup.txt"):
        folder.save(name, [b"two"])
    kept = {"a.backup.txt": "one", "b.backup.txt": "one"}
    assert contents(tmp_path) == kept | dict.fromkeys(("a.txt", "b.txt", "a.backup-2.txt"), "two")


def test_saving_at_a_chosen_path_keeps_a_users_file_and_warns(tmp_path, caplog):
    (tmp_path / "a.txt").write_text("mine")
    write_whole(tmp_path / "a.txt", [b"one"])
    write_whole(tmp_path / "a.txt", [b"two"])
    assert contents(tmp_path) == {"a.txt": "two", "a.backup.txt": "mine"}
    assert ["a.backup.txt" in message for message in caplog.messages] == [True]
