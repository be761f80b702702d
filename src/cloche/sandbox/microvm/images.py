"""Builds what a microVM boots from: a read-only disk with the runtime, and an initramfs with cloche's guest.

The guest is apart from the disk so that upgrading cloche does not rebuild a gigabyte.
"""

import contextlib
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from cloche.core.errors import IsolationUnavailable
from cloche.core.sizes import MIB
from cloche.protocol import account
from cloche.runtimes.building import Built
from cloche.runtimes.programs import Program
from cloche.runtimes.runtime import Runtime
from cloche.sandbox import world
from cloche.sandbox.microvm.kernel import Kernel, read_module

# The host's system folders run to gigabytes, so of those only these programs and files go on the disk.
_PROGRAMS = """
    awk basename bash cat chmod cmp comm cp curl cut date dd df diff dirname du echo env expr false file find grep
    gunzip gzip head id join kill ln ls md5sum mkdir mkfifo mktemp mv nl nproc od paste printf ps pwd readlink realpath
    rm rmdir sed seq setsid sh sha256sum sleep sort split stat tac tail tar tee test timeout touch tr true truncate
    uname uniq unzip wc which whoami xargs yes zcat zip"""
_SYSTEM_FILES = ("/usr/lib/locale/C.utf8", "/etc/mime.types", "/etc/os-release", "/etc/ld.so.cache")
# What a manylinux wheel may expect of the system.
_WHEEL_LIBRARIES = "c m dl rt util pthread resolv mvec gcc_s stdc++ z expat atomic"
_HOST_SYSTEM = re.compile(r"/(?:etc/.*|(?:usr/(?:local/)?)?(?:s?bin|lib(?:64|exec)?|share))")
_FOLDERS = (*account.WRITABLE, *account.SHARED, "/proc", "/sys", world.GUEST_PATH)
_FORMAT = 1

_INIT = """#!/busybox sh
set -e
/busybox mkdir -p /dev /sys /root
/busybox mount -t devtmpfs none /dev
/busybox mount -t sysfs none /sys
for module in /modules/*; do /busybox insmod $module; done
while [ ! -e /dev/vda ] || [ ! -e /dev/vport*p1 ]; do /busybox usleep 10000; done
/busybox mount -t ext4 -o ro,nosuid,nodev /dev/vda /root
/busybox mount -t proc -o nosuid,nodev,noexec,hidepid=2 none /root/proc
/busybox mount -o bind /guest /root{guest}
/busybox mount -o remount,bind,ro /guest /root{guest}
/busybox mount -t tmpfs -o mode=755 none /root/dev
/busybox cp -a /dev/null /dev/zero /dev/full /dev/random /dev/urandom /root/dev
/busybox mkdir /root/dev/shm /root/dev/pts
/busybox mount -t devpts -o ptmxmode=0666 none /root/dev/pts; /busybox ln -s pts/ptmx /root/dev/ptmx
/busybox ln -s /proc/self/fd /root/dev/fd
/busybox ln -s fd/0 /root/dev/stdin; /busybox ln -s fd/1 /root/dev/stdout; /busybox ln -s fd/2 /root/dev/stderr
/busybox hostname {hostname}
/busybox ip link set lo up
port=$(echo /dev/vport*p1)
{last_lines}
"""


def disk(cache: Path, runtime: Runtime) -> Built:
    """A folder whose one file is `disk`. A running machine cannot see new files, so it has the whole catalogue."""
    parts = (_FORMAT, list(runtime.mounts), world.files(runtime), _FOLDERS, _PROGRAMS, runtime.programs)
    identity = hashlib.sha256(repr(parts).encode()).hexdigest()[:16]

    def build(folder: Path, _: int) -> None:
        print("Building the microVM's disk. This happens once for each runtime.", file=sys.stderr, flush=True)
        if runtime.catalogue:
            runtime.catalogue.install(runtime.catalogue.pins)
        root = folder / "root"
        _fill(root, runtime)
        sizes = [
            os.lstat(f"{parent}/{each}").st_size for parent, *names in os.walk(root) for each in names[0] + names[1]
        ]
        size_kib = int(sum(size + 4096 for size in sizes) * 1.1 + 64 * MIB) // 1024
        options = ["-t", "ext4", "-O", "^has_journal", "-m", "0", "-b", "4096", "-N", str(len(sizes) + 64)]
        _run([find_program("mke2fs") or "mke2fs", "-q", *options, "-d", root, folder / "disk", f"{size_kib}k"])
        (folder / "disk").chmod(0o644)
        shutil.rmtree(root)

    return Built(cache / "microvm" / f"{runtime.id}-{identity}", "the microVM's disk", build)


def initramfs(cache: Path, kernel: Kernel, busybox: str, guest: Path, last_lines: str) -> Path:
    """`last_lines` run once the disk is at /root, with the host's stream at $port."""
    init = _INIT.format(guest=world.GUEST_PATH, hostname=account.HOSTNAME, last_lines=last_lines)
    identity = hashlib.sha256(repr((kernel, busybox, guest, init)).encode()).hexdigest()[:16]

    def build(folder: Path, _: int) -> None:
        with tempfile.TemporaryDirectory(dir=folder) as name:
            root = Path(name)
            shutil.copytree(guest, root / "guest")
            shutil.copy(busybox, root / "busybox")
            (root / "init").write_text(init)
            (root / "init").chmod(0o755)
            (root / "modules").mkdir()
            for index, module in enumerate(kernel.load_order()):
                (root / "modules" / f"{index:02}.ko").write_bytes(read_module(module))
            listing = "\n".join(str(path.relative_to(root)) for path in sorted(root.rglob("*")))
            (folder / "initramfs").write_bytes(_run([busybox, "cpio", "-o", "-H", "newc", "-R", "0:0"], root, listing))
        (folder / "initramfs").chmod(0o644)

    return Built(cache / "microvm" / f"boot-{identity}", "the microVM's initramfs", build).make_whole() / "initramfs"


def find_program(name: str) -> str | None:
    return shutil.which(name, path=f"{os.environ.get('PATH', '')}:/usr/sbin:/sbin")


def _fill(root: Path, runtime: Runtime) -> None:
    from_host = [mount for mount in runtime.mounts if _HOST_SYSTEM.fullmatch(str(mount.source))]
    root.mkdir(parents=True)
    if from_host:
        add_host_system(root, runtime.programs)
    for mount in runtime.mounts:
        if mount not in from_host:
            _copy(mount.source, root / mount.target.lstrip("/"))
    for folder in _FOLDERS:
        (root / folder.lstrip("/")).mkdir(parents=True, exist_ok=True)
    for path, text in account.LINKS.items():
        if not os.path.lexists(link := root / path.lstrip("/")):
            link.symlink_to(text)
    for path, text in world.files(runtime).items():
        target = root / path.lstrip("/")
        target.parent.mkdir(parents=True, exist_ok=True)
        target.unlink(missing_ok=True)  # an image's link must not lead this write elsewhere
        target.write_text(text)
    _run(["chmod", "-R", "a+rX", root])


def add_host_system(root: Path, for_documents: Sequence[Program] = ()) -> None:
    python = Path(getattr(sys, "_base_executable", sys.executable)).resolve()
    library = Path(os.__file__).parent
    programs = [str(python), *filter(None, (shutil.which(name, path="/usr/bin:/bin") for name in _PROGRAMS.split()))]
    parts = [path for each in for_documents for pattern in each.parts for path in Path("/").glob(pattern)]
    programs += [f"/usr/bin/{each.command}" for each in for_documents]
    programs += [str(file) for part in parts for file in (*filter(Path.is_file, [part]), *part.rglob("*.so*"))]
    known = _run([find_program("ldconfig") or "ldconfig", "-p"]).decode()
    names = "|".join(map(re.escape, _WHEEL_LIBRARIES.split()))
    expected = re.findall(rf"\slib(?:{names})\.so\.\d+ .*x86-64.*=> (\S+)", known)
    linked = _run(["ldd", *programs, *expected, *library.glob("lib-dynload/*.so")], check=False).decode()
    files = [
        *map(str, parts),
        *(path for each in for_documents for path in each.settings if path.startswith("/etc/")),
        *programs,
        *expected,
        *re.findall(r"(/\S+) \(0x", linked),
        *_SYSTEM_FILES,
        str(library),
        "/bin/sh",
        "/bin/bash",
    ]
    for path in dict.fromkeys(filter(os.path.exists, files)):
        _add_with_links(root, Path(path))


def _add_with_links(root: Path, path: Path) -> None:
    """Copy a file or folder, and each link that is passed on the way to it."""
    here = Path("/")
    for index, name in enumerate(path.parts[1:], start=2):
        here = Path(os.path.normpath(here / name))
        copy = root / here.relative_to("/")
        if here.is_symlink():
            if not copy.is_symlink():
                copy.symlink_to(here.readlink())
            _add_with_links(root, here.parent.joinpath(here.readlink(), *path.parts[index:]))
            return
        if index < len(path.parts):
            copy.mkdir(exist_ok=True)
    _copy(here, root / here.relative_to("/"))


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_symlink() and source.parent == Path("/"):
        target.symlink_to(source.readlink())
    elif source.is_dir():
        shutil.copytree(source, target, symlinks=True, ignore=_unwanted, copy_function=_copy_file, dirs_exist_ok=True)
    else:
        _copy_file(source, target)


def _unwanted(folder: str, names: Iterable[str]) -> list[str]:
    """The host Python's own packages and test suite are no part of a runtime."""
    return ["site-packages", "test"] if Path(folder) == Path(os.__file__).parent else []


def _copy_file(source: str | Path, target: str | Path) -> None:
    """A hard link where one will do, as the copy only lasts until the disk is made."""
    if os.path.lexists(target):
        return
    with contextlib.suppress(OSError):
        if os.stat(source).st_mode & 0o555 in (0o444, 0o555):  # or making it public would alter the original
            os.link(os.path.realpath(source), target)
            return
    shutil.copy2(source, target)


def _run(argv: Sequence[str | Path], cwd: Path | None = None, text: str = "", check: bool = True) -> bytes:
    done = subprocess.run(argv, cwd=cwd, input=text.encode(), capture_output=True)
    if check and done.returncode:
        raise IsolationUnavailable(f"{argv[0]} failed to build the microVM: {done.stderr.decode(errors='replace')}")
    return done.stdout
