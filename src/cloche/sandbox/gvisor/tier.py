"""Runs each sandbox under its own `runsc`, which is itself confined."""

import functools
import json
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from cloche.core.containers import Limits
from cloche.core.errors import IsolationUnavailable
from cloche.core.grants import SharedFolder
from cloche.core.settings import Settings
from cloche.core.sizes import MIB
from cloche.protocol import account, packages
from cloche.runtimes.runtime import Mount, Runtime
from cloche.sandbox import world
from cloche.sandbox.confine import doctor, seccomp
from cloche.sandbox.confine.process import Program
from cloche.sandbox.interface import Finding
from cloche.sandbox.relayed.machines import RELAY, Machines, Monitor
from cloche.sandbox.tier import Tier

MAX_POOL_SIZE = 2
# After the standby's fork gVisor copies memory 2 MiB at a time, so each cell takes tens of MiB and frees as many.
# Having the host hand out those pages afresh would double a cell's cost. gVisor keeps its memory in a file, and frees
# by punching holes in it. Where that is refused, it zeroes the pages and uses them again. So it is refused in the start
# of the file, where the copies go, and at most twice this much is ever held back from the host.
_REUSED_BYTES = 256 * MIB
# gVisor and its guest wake each other a thousand times in a cell. On a busy host each would wait out another's turn.
_TIME_SLICE_US = 100
_INSTALL = "Install gVisor: `sudo apt install runsc`."
_OLD = Finding(
    "gVisor's release",
    False,
    "from before 2023: `ls -l` and `stat` fail in it, and statvfs does not show that a mount is read-only",
    "Put a newer runsc first on the PATH, such as Debian 13's.",
)
# Inside gVisor, for the relay alone. The interpreter gives them up with its uid.
_CAPABILITIES = [f"CAP_{name}" for name in ("SYS_ADMIN", "SYS_RESOURCE", "SETUID", "SETGID", "CHOWN", "DAC_OVERRIDE")]


def open_tier(settings: Settings, lasting: bool) -> Tier:
    program = functools.partial(_program, settings)
    monitor = Monitor(program=program, diagnose=diagnose, slowness=3, with_folders=_with_folders)
    pool_size = min(settings.pool_size, MAX_POOL_SIZE)
    return Tier(settings, lambda runtime, _: Machines(runtime, settings, monitor), diagnose, pool_size, lasting)


def diagnose() -> list[Finding]:
    runsc = shutil.which("runsc")
    detail = f"{runsc}, on its {_platform(runsc)} platform" if runsc else "runsc is not on the PATH"
    findings = [*doctor.basics(), Finding("gVisor", bool(runsc), detail, "" if runsc else _INSTALL, required=True)]
    return [*findings, _OLD] if runsc and _platform(runsc) == "ptrace" else findings


def _program(settings: Settings, runtime: Runtime, limits: Limits) -> Program:
    """runsc is a static program, so its root holds nothing but itself, its bundle and the guest's world."""
    runsc = shutil.which("runsc")
    if not runsc:
        raise IsolationUnavailable(f"CLOCHE_ISOLATION=gvisor needs runsc, so no code will run. {_INSTALL}")
    environment = world.environment(runtime, limits.cpus)
    spec = {
        "ociVersion": "1.0.0",
        "hostname": account.HOSTNAME,
        "root": {"path": "/guest", "readonly": True},
        "mounts": _changing_mounts(runtime),
        "process": {
            "args": world.command(runtime, RELAY),
            "env": [f"{name}={value}" for name, value in environment.items()],
            "cwd": "/",
            "user": {"uid": 0, "gid": 0},
            "capabilities": dict.fromkeys(("bounding", "effective", "permitted"), _CAPABILITIES),
        },
        "linux": {"namespaces": [{"type": kind} for kind in ("pid", "network", "ipc", "uts", "mount")]},
    }
    flags = ["--root=/tmp/runsc", f"--platform={_platform(runsc)}", "--network=none", "--ignore-cgroups", "--rootless"]
    return Program(
        argv=["/runsc", *flags, "run", "--bundle=/bundle", "sandbox"],
        mounts=[
            Mount(Path(runsc), "/runsc"),
            *(Mount(mount.source, f"/guest{mount.target}") for mount in world.mounts(runtime, settings)),
        ],
        files={"/bundle/config.json": json.dumps(spec)}
        | {f"/guest{path}": text for path, text in world.files(runtime).items()},
        folders=[f"/guest{folder}" for folder in (*account.WRITABLE, "/proc", "/sys", "/run/cgroup")],
        seccomp=seccomp.compile_small_hole_filter(_REUSED_BYTES).hex(),
        time_slice_us=_TIME_SLICE_US,
        links={f"/guest{path}": text for path, text in account.LINKS.items()},
    )


def _changing_mounts(runtime: Runtime) -> list[dict[str, object]]:
    """gVisor remembers what its root lacks. In a mount it looks again, and so finds a package that came later."""
    if not runtime.catalogue:
        return []
    runtime.catalogue.make_folder()
    folder = packages.FOLDER
    return [{"destination": folder, "source": f"/guest{folder}", "type": "bind", "options": ["rbind", "ro"]}]


def _with_folders(program: Program, folders: Sequence[SharedFolder]) -> Program:
    """Each is a mount of its own, because gVisor takes its root never to change."""
    spec = json.loads(program.files["/bundle/config.json"])
    spec["mounts"] = spec.get("mounts", []) + [
        {"destination": each.target, "source": f"/guest{each.target}", "type": "bind", "options": ["rbind", "ro"]}
        for each in folders
    ]
    mounts = [*program.mounts, *(Mount(each.source, f"/guest{each.target}") for each in folders)]
    return replace(program, mounts=mounts, files={**program.files, "/bundle/config.json": json.dumps(spec)})


@functools.cache
def _platform(runsc: str) -> str:
    """Never KVM. systrap is far quicker than ptrace, but only releases from 2023 on have it."""
    flags = subprocess.run([runsc, "flags"], capture_output=True, text=True)
    return "systrap" if "systrap" in flags.stdout + flags.stderr else "ptrace"
