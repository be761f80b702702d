"""Installs uv into the given folder, with whichever of pip and venv this Python has."""

import importlib.util
import subprocess
import sys

REQUIREMENT = "uv>=0.8"


def main(folder: str) -> None:
    if sys.version_info < (3, 11):  # noqa: UP036 - this runs before anything has checked the version
        sys.exit("cloche needs Python 3.11 or newer: run make with PYTHON=/path/to/python3.11")
    if importlib.util.find_spec("pip"):
        install = [sys.executable, "-m", "pip", "install", "--target", folder]
    elif importlib.util.find_spec("ensurepip"):
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        install = [f"{folder}/bin/pip", "install"]
    else:
        sys.exit("This Python has no pip. On Debian and Ubuntu: sudo apt install python3-venv")
    sys.exit(subprocess.run([*install, "--quiet", "--root-user-action=ignore", REQUIREMENT]).returncode)


if __name__ == "__main__":
    main(sys.argv[1])
