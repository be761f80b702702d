"""Ubuntu's AppArmor gives user namespaces only to programs with a profile. This is cloche's, and its installation.

A profile belongs to a program's path. One for Python would free every Python program on the machine, so the keeper is
started through a launcher that does nothing else. It belongs to root, and only one user's group may run it.
"""

import hashlib
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from cloche.core.errors import IsolationUnavailable

PREFIX = "cloche-launcher-"
LAUNCHERS = Path("/usr/local/libexec")
PROFILES = Path("/etc/apparmor.d")
_KEEPER = (sys.executable, "-P", "-m", "cloche.sandbox.confine.keeper")


def keeper_command() -> list[str]:
    launcher = LAUNCHERS / _name()
    return [str(launcher)] if os.access(launcher, os.X_OK) else list(_KEEPER)


def is_managed_here() -> bool:
    """False in a container, whose profile is its host's to choose."""
    return (PROFILES / "abi/4.0").exists()


def offer_profile(*, agreed: bool) -> None:
    """Shows the very commands that root would run, and runs them if the user has `agreed` or agrees now."""
    script = _installation()
    _tell(
        "AppArmor here gives user namespaces only to programs with a profile, and cloche's sandboxes need them.\n"
        "These commands add a lasting one, for cloche's launcher alone. The rest of the machine stays restricted.\n\n"
        + script
    )
    if not agreed and not _agrees():
        raise IsolationUnavailable(
            "Nothing was changed, so no code will run. Run those commands as root, or try again at a terminal. "
            "In a script, use `cloche doctor --fix --yes`; in a clone, `make install` puts cloche in .venv/bin."
        )
    as_root = ["sudo"] if os.geteuid() else []
    if as_root and not shutil.which("sudo"):
        raise IsolationUnavailable("There is no sudo here. Have an administrator run those commands as root.")
    if subprocess.run([*as_root, "/bin/sh", "-ec", script], stdout=sys.stderr).returncode:
        raise IsolationUnavailable("The profile was not installed. Have an administrator run those commands as root.")
    profile = PROFILES / _name()
    _tell(f"Installed. To undo: sudo apparmor_parser -R {profile} && sudo rm {profile} {LAUNCHERS / _name()}\n")


def _name() -> str:
    """Each environment and group has its own, so that one's fix never replaces another's."""
    return PREFIX + hashlib.sha256(os.fsencode(f"{os.getgid()} {sys.prefix}")).hexdigest()[:12]


def _installation() -> str:
    launcher, profile = LAUNCHERS / _name(), PROFILES / _name()
    if not sys.executable.isprintable():  # a line break could end the text that holds it, in a script for root
        raise IsolationUnavailable(f"{sys.executable!r} has a control character. Install cloche under a plain path.")
    return f"""\
install -D -m 644 /dev/stdin {profile} <<'END'
abi <abi/4.0>,
profile {_name()} {launcher} flags=(unconfined) {{
  userns,
}}
END
install -D -m 750 -g {os.getgid()} /dev/stdin {launcher} <<'END'
#!/bin/sh
exec {shlex.join(_KEEPER)} "$@"
END
apparmor_parser --replace {profile}
"""


def _agrees() -> bool:
    if not sys.stdin.isatty():
        return False
    _tell("Run them as root, through sudo? [y/N] ", end="")
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _tell(text: str, end: str = "\n") -> None:
    print(text, end=end, file=sys.stderr, flush=True)
