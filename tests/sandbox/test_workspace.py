"""The host's view of /mnt/data, against code that tries to mislead it."""

import io

import pytest

from cloche.sandbox.interface import Entry, Kind


def scan(notebook):
    return {entry.path: entry for entry in notebook.sandbox.workspace.scan().entries}


def read(notebook, path):
    with notebook.sandbox.workspace.open(path) as file:
        return file.read()


def changed(before, after):
    return before.stamp is None or before.stamp != after.stamp


def test_scan_lists_files_folders_and_links_by_their_bytes(notebook):
    notebook.ok("import os; os.mkdir('d'); open(b'd/\\xe9', 'w').write('abc'); os.symlink('/etc', 'l'); os.mkfifo('p')")
    found = scan(notebook)
    assert {path: entry.kind for path, entry in found.items()} == {
        b"d": Kind.FOLDER,
        b"d/\xe9": Kind.FILE,
        b"l": Kind.LINK,
    }
    assert (found[b"d/\xe9"].size, found[b"l"].target) == (3, b"/etc")


@pytest.mark.parametrize("path", [b"link", b"folder/passwd", b"pipe", b"../../etc/passwd", b"/etc/passwd"])
def test_nothing_outside_or_irregular_can_be_read(notebook, path):
    notebook.ok("!ln -s /etc/passwd link; ln -s /etc folder; mkfifo pipe")
    with pytest.raises(OSError):  # noqa: PT011 - the errno differs by case
        read(notebook, path)


def test_put_replaces_a_planted_link_and_never_writes_through_it(notebook, tmp_path):
    notebook.ok(f"!ln -s {tmp_path} in; ln -s {tmp_path}/b b")
    for path in (b"in/a", b"b"):
        notebook.sandbox.workspace.put(Entry(path, Kind.FILE, 0o644), io.BytesIO(b"data"))
    assert list(tmp_path.iterdir()) == []
    assert notebook.ok("!echo more >> in/a && touch in/new && cat in/a b").stdout == "datamore\ndata"


def test_files_are_found_whatever_their_permissions(notebook):
    notebook.ok("!mkdir d; echo hidden > d/f; chmod 0 d/f d")
    assert (scan(notebook)[b"d"].mode, scan(notebook)[b"d/f"].mode) == (0, 0)
    assert read(notebook, b"d/f") == b"hidden\n"


@pytest.mark.parametrize(
    "change",
    [
        "open('f', 'r+b').write(b'B')",
        "was = os.stat('f'); open('f', 'r+b').write(b'B'); os.utime('f', ns=(was.st_atime_ns, was.st_mtime_ns))",
        "mapped = numpy.memmap('f', mode='r+'); mapped += 1",
        "mapped = numpy.memmap('f', mode='r+'); mapped += 1; del mapped",
    ],
)
def test_same_size_change_shows_in_the_stamp(notebook, change):
    before = notebook.sandbox.workspace.put(Entry(b"f", Kind.FILE, 0o644), io.BytesIO(b"A"))
    notebook.ok("import numpy, os, time; open('f').read(); time.sleep(0.1)")
    assert not changed(before, scan(notebook)[b"f"])
    notebook.ok(f"{change}; time.sleep(0.1)")
    assert changed(before, scan(notebook)[b"f"])
    assert read(notebook, b"f") == b"B"


@pytest.mark.parametrize(
    "change", ["echo x >> d/7", "rm d/7", "mv d/7 seven", "chmod 600 d/7", "mkdir d/e; touch d/e/f"]
)
def test_many_unchanged_files_are_not_listed_again_yet_any_change_is_seen(notebook, change):
    workspace = notebook.sandbox.workspace
    notebook.ok("!mkdir d; cd d; touch $(seq 40); sleep 0.1")
    workspace.scan()
    quiet = workspace.scan()
    notebook.ok("!cat d/*")
    assert workspace.scan() is quiet
    notebook.ok(f"!{change}")
    assert workspace.scan().entries != quiet.entries


def test_endless_nesting_is_cut_off_and_flagged(notebook):
    notebook.ok("import os\nfor _ in range(3000): os.mkdir('d'); os.chdir('d')")
    result = notebook.sandbox.workspace.scan()
    assert (len(result.entries), result.complete) == (64, False)


def test_remove_takes_a_whole_folder(notebook):
    notebook.ok("!mkdir -p d/e; touch d/e/f kept")
    notebook.sandbox.workspace.remove(b"d")
    assert list(scan(notebook)) == [b"kept"]
