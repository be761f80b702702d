"""Runs each sandbox in its own QEMU, which is itself confined. KVM is touched only when a setting asks for it."""

import functools
import math
import os
import re
import shlex
import subprocess
from pathlib import Path

from cloche.core.containers import Limits
from cloche.core.errors import IsolationUnavailable
from cloche.core.settings import Settings
from cloche.core.sizes import MIB
from cloche.runtimes.building import Built
from cloche.runtimes.runtime import Mount, Runtime
from cloche.sandbox import world
from cloche.sandbox.confine import doctor
from cloche.sandbox.confine.process import Program
from cloche.sandbox.interface import Finding
from cloche.sandbox.microvm import images, kernel
from cloche.sandbox.relayed.machines import RELAY, Machines, Monitor, machine_bytes
from cloche.sandbox.tier import Tier

MAX_POOL_SIZE = 2
_KVM = "/dev/kvm"
_QEMU = "qemu-system-x86_64"
_INSTALL = "Install it: `sudo apt install qemu-system-x86 busybox-static e2fsprogs linux-image-cloud-amd64`."
_QEMU_NEEDS = ("/usr/lib", "/usr/lib64", "/usr/share", "/lib", "/lib64", "/etc/ld.so.cache")
_KERNEL_OPTIONS = "console=ttyS0 edd=off loglevel=0 panic=-1 reboot=t cryptomgr.notests transparent_hugepage=never"
_FILTER = "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny"


def open_tier(settings: Settings, lasting: bool) -> Tier:
    monitor = Monitor(
        program=functools.partial(_program, settings),
        diagnose=functools.partial(diagnose, settings),
        slowness=1 if settings.kvm else 4,
    )
    return Tier(
        settings,
        lambda runtime, _: Machines(runtime, settings, monitor),
        monitor.diagnose,
        min(settings.pool_size, MAX_POOL_SIZE),
        lasting,
        also_cached=lambda runtime: [_disk(settings, runtime)],
    )


def _disk(settings: Settings, runtime: Runtime) -> Built:
    _require_parts(settings)
    return images.disk(settings.cache, runtime)


def diagnose(settings: Settings) -> list[Finding]:
    emulated = Finding("KVM", False, "off: the processor is emulated, which is many times slower", "Set CLOCHE_KVM=1.")
    return [*doctor.basics(), *_parts(settings), *([] if settings.kvm else [emulated])]


def qemu(settings: Settings, disk: Path, last_lines: str, memory_bytes: int, cpus: float) -> Program:
    """A machine with no network, screen or host folder: one read-only disk, and one stream to standard input."""
    linux, busybox, program = _require_parts(settings)
    guest = world.guest_copy(settings.cache).make_whole()
    initramfs = images.initramfs(settings.cache, linux, busybox, guest, last_lines)
    options = [
        ("-machine", "microvm,pit=on,pic=on,rtc=on,acpi=on,x-option-roms=off"),
        ("-accel", "kvm" if settings.kvm else "tcg,tb-size=128"),
        ("-cpu", "host" if settings.kvm else "max"),  # polars needs AVX2, which QEMU emulates from 7.2 on
        ("-m", f"{memory_bytes // MIB}M"),
        # With several emulated processors, the kernel now and then hangs as it boots.
        ("-smp", str(min(math.ceil(cpus), len(os.sched_getaffinity(0))) if settings.kvm else 1)),
        ("-display", "none"),
        ("-sandbox", _FILTER),
        ("-kernel", "/vm/kernel"),
        ("-initrd", "/vm/initramfs"),
        ("-append", _KERNEL_OPTIONS if settings.kvm else f"{_KERNEL_OPTIONS} {_emulated_clock()}"),
        # The console's last lines explain a failed boot. The keeper caps the size of that file.
        ("-chardev", "file,id=console,path=/dev/stdout,append=on"),
        ("-serial", "chardev:console"),
        ("-drive", "id=root,file=/vm/disk,format=raw,if=none,readonly=on,file.locking=off"),
        ("-device", "virtio-blk-device,drive=root"),
        ("-chardev", "socket,id=host,fd=0"),
        ("-device", "virtio-serial-device,max_ports=2"),
        ("-device", "virtserialport,chardev=host"),
        ("-device", "virtio-rng-device"),
        ("-device", "virtio-balloon-device,free-page-reporting=on"),
    ]
    files = {"kernel": linux.image, "initramfs": initramfs, "disk": disk}
    shared = [*filter(os.path.exists, _QEMU_NEEDS), program, *([_KVM] if settings.kvm else [])]
    return Program(
        argv=[program, "-nodefaults", "-no-user-config", "-no-reboot", *(word for pair in options for word in pair)],
        mounts=[
            *(Mount(Path(path), path) for path in shared),
            *(Mount(path, f"/vm/{name}") for name, path in files.items()),
        ],
        capable=False,
    )


def _emulated_clock() -> str:
    """An emulated guest reads the host's time stamp counter, and on a busy host hangs trying to measure its rate.

    The host's BogoMIPS are twice that rate. Emulation does not speculate, so mitigations would only slow it.
    """
    bogomips = re.search(r"bogomips\s*: ([\d.]+)", Path("/proc/cpuinfo").read_text())
    rate = f"tsc_early_khz={round(float(bogomips[1]) * 500)} " if bogomips else ""
    return f"{rate}tsc=reliable no_timer_check mitigations=off"


def _program(settings: Settings, runtime: Runtime, limits: Limits) -> Program:
    world.check_home_is_hidden(runtime, settings)
    environment = [f"{name}={value}" for name, value in world.environment(runtime, limits.cpus).items()]
    relay = ["/busybox", "env", "-i", *environment, "/busybox", "chroot", "/root", *world.command(runtime, RELAY)]
    disk = _disk(settings, runtime).make_whole() / "disk"
    return qemu(settings, disk, f"exec {shlex.join(relay)} 0<>$port", machine_bytes(limits), limits.cpus)


def _require_parts(settings: Settings) -> tuple[kernel.Kernel, str, str]:
    linux, busybox, program = kernel.find(settings.vm_kernel), _static_busybox(), images.find_program(_QEMU)
    missing = [part for part in _parts(settings) if not part.ok]
    if missing or not (linux and busybox and program):
        causes, fixes = ", ".join(part.detail for part in missing), dict.fromkeys(part.fix for part in missing)
        raise IsolationUnavailable(f"CLOCHE_ISOLATION=microvm: {causes}, so no code will run. {' '.join(fixes)}")
    return linux, busybox, program


def _parts(settings: Settings) -> list[Finding]:
    linux = kernel.find(settings.vm_kernel)
    found = {
        "QEMU": os.uname().machine == "x86_64" and images.find_program(_QEMU),
        "a readable guest kernel": linux and str(linux.image),
        "a static busybox": _static_busybox(),
        "mke2fs": images.find_program("mke2fs"),
    }
    parts = [
        Finding(name.split()[-1], bool(path), path or f"{name} for x86-64 is missing", "" if path else _INSTALL, True)
        for name, path in found.items()
    ]
    return [*parts, _kvm()] if settings.kvm else parts


def _kvm() -> Finding:
    """Under a root server QEMU runs as a user of its own, in none of the host's groups."""
    usable = os.access(_KVM, os.R_OK | os.W_OK) and (os.geteuid() != 0 or os.stat(_KVM).st_mode & 0o006 == 0o006)
    if usable:
        return Finding("KVM", True, _KVM, required=True)
    fix = f"Turn on virtualisation and run `sudo chmod 666 {_KVM}`, or unset CLOCHE_KVM."
    return Finding("KVM", False, f"{_KVM} is missing, or closed to QEMU", fix, required=True)


def _static_busybox() -> str | None:
    path = images.find_program("busybox")
    return path if path and _is_static(path) else None


@functools.cache
def _is_static(program: str) -> bool:
    return subprocess.run(["ldd", program], capture_output=True).returncode != 0
