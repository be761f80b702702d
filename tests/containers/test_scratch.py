"""/tmp, /dev/shm and the home folder are kept like the workspace, and are never offered to callers."""

import pytest

from cloche.core.errors import InvalidInput, NotFound, TooLarge
from cloche.core.sizes import MIB
from tests.containers.node import codes
from tests.support.server import eventually

WRITE = """
import os, pathlib, tempfile
places = [pathlib.Path(folder, 'a.csv') for folder in (tempfile.mkdtemp(), '/dev/shm', os.path.expanduser('~'))]
for place in places: place.write_text('n\\n1\\n')
"""
READ = (
    "import glob; [open(path).read() for path in glob.glob('/tmp/*/a.csv') + ['/dev/shm/a.csv', '/home/sandbox/a.csv']]"
)


@pytest.mark.parametrize("event", ["hibernate", "restart", "kill", "fork"])
def test_scratch_files_come_back(start, event):
    box = start(snapshot_delay_s=3600).box(WRITE)
    if event == "hibernate":
        box.hibernate()
    elif event == "fork":
        parent, box = box, box.fork()
        parent.value("for place in places: place.unlink()")
        parent.delete()
    else:
        box.node.restart(crash=event == "kill")
    assert box.value(READ) == str(["n\n1\n"] * 3)


def test_what_was_removed_stays_removed(box):
    box.value(WRITE)
    box.hibernate()
    box.value("import shutil; shutil.rmtree(places[0].parent); places[1].unlink()")
    box.hibernate()
    assert box.value("[place.exists() for place in places]") == "[False, False, True]"


def test_they_are_neither_listed_nor_reachable(box):
    assert (box.run(WRITE).files, box.current_files(), box.entries()) == ((), [], [])
    for path in ("/dev/shm/a.csv", "../../dev/shm/a.csv", "/mnt/data//dev/shm/a.csv"):
        with pytest.raises(NotFound):
            box.file_at(path)
        with pytest.raises(InvalidInput):
            box.put_file(path, [b"n\n2\n"])


def test_they_go_with_the_container(start):
    node = start()
    box = node.box(WRITE)
    assert b"n\n1\n" in [blob.read_bytes() for blob in node.blobs()]
    box.delete()
    eventually(lambda: not node.blobs())


def test_they_count_toward_the_disk_limit_and_results_come_first(start):
    box = start(disk_limit=4 * MIB).box()
    execution = box.run("open('/tmp/holes', 'w').truncate(2 * 2**20); open('a.txt', 'w').write('a' * 3 * 2**20)")
    assert (codes(execution), execution.files[0].sha256 is not None) == (["files_not_kept"], True)
    assert ": /tmp/holes." in execution.notices[0].message
    box.value("import os; os.remove('a.txt'); os.truncate('/tmp/holes', 3 * 2**20)")
    with pytest.raises(TooLarge, match="/tmp"):
        box.put_file("b.txt", [b"b" * 2 * MIB])


def test_libraries_caches_are_not_stored(start):
    node = start(snapshot_delay_s=3600)
    box = node.box("import subprocess, sys; subprocess.check_call([sys.executable, '-c', 'import matplotlib.pyplot'])")
    assert box.value("import glob; len(glob.glob('/tmp/.cache/matplotlib/fontlist*.json'))") == "1"
    assert node.blobs() == []
