"""The command that installs one of the package's extras into this environment."""

import re
import shlex
import sys
from importlib.metadata import requires
from importlib.util import find_spec


def install_command(extra: str) -> str:
    """It names the extra's own packages, so it works however cloche was installed. No index has cloche itself."""
    marker = re.compile(rf"extra == ['\"]{re.escape(extra)}['\"]")
    packages = [line.partition(";")[0].strip() for line in requires("cloche") or () if marker.search(line)]
    installer = ("pip",) if find_spec("pip") else ("uv", "pip")
    return shlex.join([sys.executable, "-m", *installer, "install", *packages])
