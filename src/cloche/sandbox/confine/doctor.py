"""What this machine gives for confining a process, and how to get the rest.

It needs only the standard library, because `make run` calls it before anything is installed.
"""

import os
import re
import subprocess
from pathlib import Path

from cloche.core.errors import IsolationUnavailable
from cloche.linux import syscalls
from cloche.sandbox.confine import apparmor, cgroups, seccomp
from cloche.sandbox.findings import Finding, obstacle

# From this version on, the process limit is counted for each user namespace.
MIN_KERNEL = (5, 14)
_SYSCTL_FIXES = {
    "user/max_user_namespaces": "sudo sysctl -w user.max_user_namespaces=28000",
    "kernel/unprivileged_userns_clone": "sudo sysctl -w kernel.unprivileged_userns_clone=1",
}
_CONTAINER_FIX = (
    "In a container, use the profiles in deploy/profiles and an unmasked /proc, as deploy/compose.yaml does. "
    "Elsewhere, allow this user to create user namespaces."
)
_APPARMOR_FIX = "Run `cloche doctor --fix`. It shows a profile for cloche's launcher alone, and offers to install it."


def diagnose() -> list[Finding]:
    return [*basics(), _landlock()]


def basics() -> list[Finding]:
    """What every tier stands on."""
    return [_kernel(), _namespaces(), _seccomp(), _cgroups()]


def needs_profile() -> bool:
    """Whether `apparmor.offer_profile` would help."""
    return _namespaces().fix == _APPARMOR_FIX


def explain(cause: str, findings: list[Finding]) -> str:
    """Why a sandbox could not be made."""
    return obstacle(findings) or (
        f"A sandbox could not be started: {cause}\nRun `cloche doctor` to see what this machine provides."
    )


def _kernel() -> Finding:
    system = os.uname()
    version = tuple(map(int, re.findall(r"\d+", system.release)[:2]))
    ok = version >= MIN_KERNEL and system.machine in syscalls.ARCHITECTURES
    fix = f"Use Linux {'.'.join(map(str, MIN_KERNEL))} or newer, on {' or '.join(syscalls.ARCHITECTURES)}."
    return Finding("kernel", ok, f"Linux {system.release} on {system.machine}", "" if ok else fix, required=True)


def _namespaces() -> Finding:
    failure, profile = _probe()
    if _is_restricted(failure, profile):
        fix = _APPARMOR_FIX if apparmor.is_managed_here() else _CONTAINER_FIX
        return Finding("namespaces", False, "AppArmor allows them only to programs with a profile", fix, required=True)
    if not failure:
        return Finding("namespaces", True, "user, mount, PID, network, IPC, UTS and cgroup", required=True)
    fix = next((fix for name, fix in _SYSCTL_FIXES.items() if _sysctl(name) == "0"), _CONTAINER_FIX)
    return Finding("namespaces", False, f"cannot be made ({failure})", fix, required=True)


def _probe() -> tuple[str, str]:
    """Why a keeper could not make its namespaces, if it could not, and the AppArmor profile that it ran under."""
    done = subprocess.run([*apparmor.keeper_command(), "probe"], capture_output=True, text=True)
    failure = done.stderr.strip()[-200:] or f"exit status {done.returncode}"
    return failure if done.returncode else "", done.stdout.strip()


def _is_restricted(failure: str, profile: str) -> bool:
    """Root passes the probe with no profile. A jail would still fail: it gives up root before its last namespace."""
    setting = _sysctl("kernel/apparmor_restrict_unprivileged_userns")
    if setting in (None, "0") or profile.startswith(apparmor.PREFIX):
        return False
    return bool(failure) or (setting, profile) == ("1", "unconfined")


def _seccomp() -> Finding:
    try:
        seccomp.load_library()
    except IsolationUnavailable as error:
        return Finding("seccomp", False, "no system call filter", error.message, required=True)
    return Finding("seccomp", True, "an allowlist of system calls, compiled with libseccomp", required=True)


def _landlock() -> Finding:
    version = syscalls.landlock_version()
    if version >= 2:
        return Finding("landlock", True, f"version {version}")
    fix = "Use Linux 5.19 or newer, with `landlock` in its `lsm=` boot parameter."
    return Finding("landlock", False, "absent: only the mounts keep files read-only", fix)


def _cgroups() -> Finding:
    if own := cgroups.delegated():
        return Finding("cgroups", True, f"v{own.version}: the kernel limits memory, CPU and processes")
    detail = "none delegated: rlimits, CPU affinity and a watchdog stand in, so memory can briefly pass its limit"
    fix = "Start cloche with `systemd-run --user --scope -p Delegate=yes cloche ...`, or Delegate=yes in its unit."
    if withheld := cgroups.withheld():  # older releases of systemd give users no cpu controller
        fix = (
            f"Its cgroup lacks controllers: {', '.join(withheld)}. Run `sudo systemctl edit user@.service`, add "
            f"`Delegate=cpu memory pids` under [Service], and log in again. {fix}"
        )
    return Finding("cgroups", False, detail, fix)


def _sysctl(name: str) -> str | None:
    """None if this kernel lacks it, and empty if only root may read it."""
    try:
        return Path("/proc/sys", name).read_text().strip()
    except PermissionError:
        return ""
    except OSError:
        return None
