"""What this machine gives for confining a process, and how to get the rest."""

import contextlib
import os
import re
import subprocess
import sys
from pathlib import Path

from cloche.core.errors import IsolationUnavailable
from cloche.linux import syscalls
from cloche.sandbox.confine import cgroups, seccomp
from cloche.sandbox.interface import Finding

# From this version on, the process limit is counted for each user namespace.
MIN_KERNEL = (5, 14)
_PROBE = """
import os, sys
from cloche.linux import syscalls
from cloche.sandbox.confine.keeper import NAMESPACES
try:
    if pid := syscalls.clone(NAMESPACES):
        sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    syscalls.mount("proc", "/proc", "proc", syscalls.MS_NOSUID | syscalls.MS_NODEV | syscalls.MS_NOEXEC)
except OSError as error:
    sys.exit(str(error))
"""
_SYSCTL_FIXES = {
    ("user/max_user_namespaces", "0"): "sudo sysctl -w user.max_user_namespaces=28000",
    ("kernel/unprivileged_userns_clone", "0"): "sudo sysctl -w kernel.unprivileged_userns_clone=1",
    ("kernel/apparmor_restrict_unprivileged_userns", "1"): (
        "AppArmor restricts them. Give this Python an AppArmor profile with `userns,`, or run "
        "`sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0`."
    ),
}
_CONTAINER_FIX = (
    "In Docker, pass `--security-opt seccomp=unconfined --security-opt apparmor=unconfined "
    "--security-opt systempaths=unconfined`. Elsewhere, allow this user to create user namespaces."
)


def diagnose() -> list[Finding]:
    return [*basics(), _landlock()]


def basics() -> list[Finding]:
    """What every tier stands on."""
    return [_kernel(), _namespaces(), _seccomp(), _cgroups()]


def explain(cause: str, findings: list[Finding]) -> str:
    """Why a sandbox could not be made."""
    for finding in findings:
        if finding.required and not finding.ok:
            return f"No code will run, because it cannot be isolated. {finding.name}: {finding.detail}. {finding.fix}"
    return f"A sandbox could not be started: {cause}\nRun `cloche doctor` to see what this machine provides."


def _kernel() -> Finding:
    system = os.uname()
    version = tuple(map(int, re.findall(r"\d+", system.release)[:2]))
    ok = version >= MIN_KERNEL and system.machine in syscalls.ARCHITECTURES
    fix = f"Use Linux {'.'.join(map(str, MIN_KERNEL))} or newer, on {' or '.join(syscalls.ARCHITECTURES)}."
    return Finding("kernel", ok, f"Linux {system.release} on {system.machine}", "" if ok else fix, required=True)


def _namespaces() -> Finding:
    probe = subprocess.run([sys.executable, "-P", "-c", _PROBE], capture_output=True, text=True)
    if not probe.returncode:
        return Finding("namespaces", True, "user, mount, PID, network, IPC, UTS and cgroup", required=True)
    fix = next((fix for (name, value), fix in _SYSCTL_FIXES.items() if _sysctl(name) == value), _CONTAINER_FIX)
    return Finding("namespaces", False, f"cannot be made ({probe.stderr.strip()[-200:]})", fix, required=True)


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
    with contextlib.suppress(OSError):
        return Path("/proc/sys", name).read_text().strip()
    return None
