"""A real file system on a loop device, whose power can be cut. It takes root."""

import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.machine import require
from tests.support.server import eventually


class Disk:
    """`with Disk() as disk:` keep files in `disk.path`. What was not synced is in memory, and not in the image."""

    def __enter__(self):
        require(os.geteuid() == 0 and os.path.exists("/dev/loop-control"), "a loop disk takes root")
        self._folder = tempfile.TemporaryDirectory(prefix="cloche-disk-")
        self._image, self.path = Path(self._folder.name, "image"), Path(self._folder.name, "mounted")
        self.path.mkdir()
        self.path.parent.chmod(0o755)
        subprocess.run(["mkfs.ext4", "-q", "-b", "4096", "-E", "lazy_itable_init=0", self._image, "400M"], check=True)
        self._mount()
        return self

    def __exit__(self, *_):
        subprocess.run(["umount", "--lazy", self.path], check=True)
        self._folder.cleanup()

    def _mount(self):
        # The journal is written only when something asks, so a missing sync is not hidden by a timer.
        subprocess.run(["mount", "-o", "loop,commit=600,noauto_da_alloc", self._image, self.path], check=True)

    def sync(self):
        subprocess.run(["sync", "--file-system", self.path], check=True)

    @contextmanager
    def power_cut(self):
        """The power goes as the block begins. End there all that uses the disk: what it writes is thrown away."""
        after = self._image.with_name("after")
        eventually(lambda: self._copy_at_rest(after))
        yield
        eventually(lambda: subprocess.run(["umount", self.path], capture_output=True).returncode == 0)
        after.replace(self._image)
        self._mount()

    def _copy_at_rest(self, copy):
        """Whether the device was idle throughout, so that the copy shows one moment."""
        device = self.path.stat().st_dev
        activity = Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}/stat")
        before = activity.read_text().split()
        subprocess.run(["cp", "--sparse=always", self._image, copy], check=True)
        in_flight = before[8]
        return in_flight == "0" and activity.read_text().split() == before


@pytest.fixture
def disk():
    with Disk() as mounted:
        yield mounted
