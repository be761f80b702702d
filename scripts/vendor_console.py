"""Copies the console's libraries and fonts from npm into src/cloche/console/static/vendor, with their licences.

To upgrade one, change its version in vendor_console.toml and run this: it names the new digest, to be pinned there.
"""

import base64
import hashlib
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from pathlib import Path

PINS = Path(__file__).with_suffix(".toml")
VENDOR = Path(__file__).parents[1] / "src/cloche/console/static/vendor"


def fetch(name: str, pin: dict, folder: Path) -> Path:
    command = ["npm", "pack", "--silent", f"{name}@{pin['version']}"]
    archive = folder / subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout.strip()
    integrity = "sha512-" + base64.b64encode(hashlib.sha512(archive.read_bytes()).digest()).decode()
    if integrity != pin["integrity"]:
        sys.exit(f"{name} {pin['version']} has the digest {integrity}, which is not the one in {PINS.name}.")
    return archive


def for_browsers(script: bytes) -> bytes:
    """Without an import map, which would be an inline script, a browser cannot resolve a package's name."""
    return re.sub(rb"\n//# sourceMappingURL=\S+", b"", script.replace(b'from"preact"', b'from"./preact.js"'))


def main() -> None:
    files, licences = {}, []
    with tempfile.TemporaryDirectory() as folder:
        for name, pin in tomllib.loads(PINS.read_text()).items():
            with tarfile.open(fetch(name, pin, Path(folder))) as archive:
                for target, source in pin["files"].items():
                    content = archive.extractfile(f"package/{source}").read()
                    files[target] = for_browsers(content) if target.endswith(".js") else content
                licence = archive.extractfile("package/LICENSE").read().decode().strip()
            licences.append(f"===== {name} {pin['version']}: {', '.join(pin['files'])} =====\n\n{licence}\n")
    shutil.rmtree(VENDOR, ignore_errors=True)
    VENDOR.mkdir()
    for target, content in (files | {"LICENSES.txt": "\n".join(licences).encode()}).items():
        (VENDOR / target).write_bytes(content)


if __name__ == "__main__":
    main()
