"""The input gate's cost, as a ratio to hashing the same bytes, which every upload needs anyway.

python benchmarks/gate.py [MIB]
"""

import hashlib
import io
import random
import sys
import tempfile
import time
import tracemalloc
import zipfile

from cloche.core.errors import TooLarge
from cloche.core.policy import Policy
from cloche.core.sizes import MIB
from cloche.guard.files.inputs import check_upload


def table_block():
    generator = random.Random(0)
    rows = (f"{n},task-force-{generator.randrange(999)},Köln,{generator.random():.6f}\n" for n in range(40_000))
    return "".join(rows)


def cpu_s(action):
    started = time.process_time()
    action()
    return time.process_time() - started


def compare(name, file, plain):
    """`plain` holds the bytes that the gate has to read: for an archive, its member."""
    size = file.seek(0, 2)

    def check():
        check_upload(name, file, size, Policy())

    def digest():
        plain.seek(0)
        hashlib.file_digest(plain, "sha256")

    gate_s, hash_s = map(min, zip(*((cpu_s(check), cpu_s(digest)) for _ in range(2)), strict=True))
    tracemalloc.start()
    check()
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(f"{name:12} {gate_s:6.2f} s  {gate_s / hash_s:5.1f} x SHA-256  peak {peak_bytes / MIB:.1f} MiB")


def bomb():
    file = io.BytesIO()
    with (
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("a.csv", "w") as out,
    ):
        for _ in range(600):
            out.write(b"0" * MIB)
    started = time.process_time()
    try:
        check_upload("bomb.zip", file, file.seek(0, 2), Policy())
    except TooLarge:
        print(f"bomb.zip     refused in {1000 * (time.process_time() - started):.1f} ms")
    else:
        sys.exit("bomb.zip passed")


def main(size_mib):
    text = table_block()
    for name, encoding in (("utf-8.csv", "utf-8"), ("utf-16.csv", "utf-16-le"), ("table.zip", "utf-8")):
        block = text.encode(encoding)
        count = size_mib * MIB // len(block)
        with tempfile.TemporaryFile() as plain, tempfile.TemporaryFile() as packed:
            plain.writelines([block] * count)
            if name.endswith(".zip"):
                archive = zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1)
                with archive, archive.open("a.csv", "w") as member:
                    member.writelines([block] * count)
            compare(name, packed if name.endswith(".zip") else plain, plain)
    bomb()


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 512)
