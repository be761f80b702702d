"""Fuzzes the archive check against the standard library: what it unpacks from an accepted archive must pass too.

python -m fuzz.archives -max_total_time=60
"""

import contextlib
import gzip
import io
import tarfile
import zipfile

from fuzz.sniffer import fuzz, media_type
from tests.guard.samples import CSV, ELF, png, tarred, zipped

BLOCK = 512


def with_checksums(content):
    """Without this, nearly every mutation of a tar header would end at its checksum."""
    blocks = [bytearray(content[start : start + BLOCK]) for start in range(0, len(content), BLOCK)]
    for block in blocks:
        if block[257:262] == b"ustar":
            block[148:156] = b" " * 8
            block[148:155] = b"%06o\0" % sum(block)
    return b"".join(blocks)


def unpacked(content, found):
    with contextlib.suppress(zipfile.BadZipFile, tarfile.TarError):
        if found == "application/zip":
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                yield from ((one.filename, archive.read(one)) for one in archive.infolist() if not one.is_dir())
        elif found == "application/x-tar":
            with tarfile.open(fileobj=io.BytesIO(content), mode="r:") as archive:
                for one in archive:
                    if not (one.isreg() or one.isdir()):
                        raise AssertionError(f"{one.name} is no plain file")
                    yield one.name, archive.extractfile(one).read() if one.isreg() else b""


def one_input(content):
    content = with_checksums(content)
    found = media_type(content)
    for name, member in unpacked(content, found):
        if member.startswith(b"\x7fELF") or ".." in name.split("/") or (name.startswith("/") and name.strip("/.")):
            raise AssertionError(f"{name!r} got through")
    if found in ("application/zip", "application/x-tar") and not media_type(gzip.compress(content, 1)):
        raise AssertionError("gzip changed the verdict")


if __name__ == "__main__":
    members = [{"a.csv": CSV, "b/c.png": png()}, {"a.csv": CSV, "tool": ELF}, {"é" * 60 + "/../a.csv": CSV}]
    zips = [zipped(some, method) for some in members for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)]
    tars = [tarred(some, form)[:4096] for some in members for form in (tarfile.PAX_FORMAT, tarfile.GNU_FORMAT)]
    fuzz(one_input, [*zips, *tars, gzip.compress(tars[0]) + gzip.compress(b"")])
