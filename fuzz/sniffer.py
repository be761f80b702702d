"""Fuzzes the input gate: any bytes end in a type or a refusal, and nothing passes with a program behind it.

python -m fuzz.sniffer -max_total_time=60
"""

import io
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["cloche"]):
    from cloche.core.errors import InvalidInput, TooLarge
    from cloche.core.policy import Policy
    from cloche.guard.files.inputs import check_upload

from tests.guard.samples import BINARY, CSV, ELF, PE, zipped

POLICY = Policy(max_file_bytes=2**20, max_input_bytes=2**21)
RIDER = zipped({"a.exe": PE})
LOCKED_PDF = (
    b"%PDF-1.4\n5 0 obj\n<</R 3 /P -4 /Length 128 /O (a\\051\\n) /U <00ff>>>\nendobj\n"
    b"trailer <</Encrypt 5 0 R /ID [<ab>]>>\nstartxref\n9\n%%EOF"
)


def media_type(content, name="upload"):
    try:
        return check_upload(name, io.BytesIO(content), len(content), POLICY)
    except (InvalidInput, TooLarge):
        return None


def one_input(content):
    found = media_type(content)
    if found and content.startswith(b"\x7fELF"):
        raise AssertionError(f"a program passed as {found}")
    if found and found != "text/plain" and media_type(content + RIDER):
        raise AssertionError(f"{found} passed with a ZIP behind it")


def fuzz(target, seeds):
    with tempfile.TemporaryDirectory() as corpus:
        for index, seed in enumerate(seeds):
            Path(corpus, str(index)).write_bytes(seed)
        atheris.Setup([*sys.argv, "-max_len=12000", "-timeout=5", "-rss_limit_mb=512", corpus], target)
        atheris.Fuzz()


if __name__ == "__main__":
    fuzz(one_input, [*BINARY.values(), CSV, CSV.decode().encode("utf-16"), ELF, PE, LOCKED_PDF])
