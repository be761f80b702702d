"""Starts the daemon, from the interpreter."""

import socket
import subprocess
import sys
from pathlib import Path

from cloche.protocol.requests import ADDRESS

# Many sandboxes never use their daemon, so a shell stands in for Python until the host's first line comes.
# It is not left as the interpreter's child, or `os.wait()` in a cell would wait for it.
_STAND_IN = 'exec 3<&0; { read -r _ && exec "$@"; } <&3 3<&- >/dev/null 2>&1 & echo $!'
_MAIN = (
    f"import sys; sys.path.append({str(Path(__file__).parents[3])!r}); import cloche.guest.daemon.main as m; m.main()"
)


def start(greeting: str) -> int:
    """Returns its pid."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM) as connection:
        connection.setblocking(True)
        connection.connect(ADDRESS)
        connection.sendall(greeting.encode())
        command = ["/bin/sh", "-c", _STAND_IN, "sh", sys.executable, "-c", _MAIN]
        return int(subprocess.check_output(command, stdin=connection.fileno(), cwd="/", start_new_session=True))
