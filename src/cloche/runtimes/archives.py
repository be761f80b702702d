"""Reads an OCI image archive, as `docker save`, `podman save` and `skopeo` write them, and unpacks its layers."""

import gzip
import hashlib
import io
import json
import os
import platform
import posixpath
import shutil
import tarfile
import zlib
from pathlib import Path
from typing import IO, Any, cast

from cloche.core.errors import InvalidInput
from cloche.core.sizes import GIB, MIB, format_size

MAX_UNPACKED_BYTES = 32 * GIB
MAX_MEMBERS = 2_000_000
MAX_PATH_BYTES = 1024
_MAX_JSON_BYTES = 4 * MIB
_MAX_INDEX_DEPTH = 4
_MAX_LINKS = 40
_ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine())
_WHITEOUT, _OPAQUE = ".wh.", ".wh..wh..opq"
# Docker lists an image's provenance and bill of materials beside it, under one of these annotations.
_ATTESTATIONS = {"io.containerd.manifest.subject", "vnd.docker.reference.type"}
_DAMAGE = (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, LookupError, TypeError, ValueError, AttributeError)


def unpack(archive: IO[bytes], root: Path) -> dict[str, str]:
    """Fills `root` with the image's files, and returns its environment variables."""
    try:
        with tarfile.open(fileobj=archive) as image:
            config_name, layer_names = _manifest(image)
            config = _json(image, config_name)
            if (config.get("os"), config.get("architecture")) != ("linux", _ARCHITECTURE):
                raise _wrong_platform(f"{config.get('os')}/{config.get('architecture')}")
            root.mkdir()
            tree = _Tree(root)
            for name in layer_names:
                with tarfile.open(fileobj=_member(image, name)) as layer:
                    tree.apply(layer)
            variables = (config.get("config") or {}).get("Env") or ()
            return dict(line.split("=", 1) for line in variables if "=" in line)
    except (NotADirectoryError, FileExistsError, FileNotFoundError) as error:
        raise InvalidInput(f"The image's layers contradict each other at {error.filename}.") from None
    except _DAMAGE as error:
        raise InvalidInput(
            f"That is not a whole OCI image archive with plain or gzipped layers ({error}). "
            "Make one with `docker save IMAGE -o FILE`."
        ) from None


def resolve(root: Path, path: str) -> Path:
    """Where a path leads if `root` is taken as /, whatever links it passes."""
    done: list[str] = []
    pending, links = path.split("/")[::-1], 0
    while pending:
        if (name := pending.pop()) == "..":
            done = done[:-1]
        elif (here := root.joinpath(*done, name)).is_symlink():
            if (links := links + 1) > _MAX_LINKS:
                raise InvalidInput(f"The image has a loop of links at {path!r}.")
            done = [] if (target := os.readlink(here)).startswith("/") else done
            pending += target.split("/")[::-1]
        elif name not in ("", "."):
            done.append(name)
    return root.joinpath(*done)


class _Tree:
    """Everything belongs to the builder and is readable by all. Devices and setuid bits are left out."""

    def __init__(self, root: Path) -> None:
        self._root = root.resolve()
        self._bytes = self._members = 0

    def apply(self, layer: tarfile.TarFile) -> None:
        members = [member for member in layer if self._admit(member)]
        for member in members:  # first, as they hide only what lower layers brought
            place = self._place(member.name)
            if member.isdir() and place.is_symlink():  # or a whiteout in the new folder would follow the old link
                place.unlink()
            elif place.name == _OPAQUE and place.parent.is_dir():
                for hidden in place.parent.iterdir():
                    _remove(hidden)
            elif place.name.startswith(_WHITEOUT) and place.name.removeprefix(_WHITEOUT).strip("."):
                _remove(place.with_name(place.name.removeprefix(_WHITEOUT)))
        for member in members:
            if not (place := self._place(member.name)).name.startswith(_WHITEOUT) and place != self._root:
                self._write(layer, member, place)

    def _admit(self, member: tarfile.TarInfo) -> bool:
        self._bytes += member.size
        self._members += 1
        if self._bytes > MAX_UNPACKED_BYTES or self._members > MAX_MEMBERS:
            raise InvalidInput(f"The image is over {format_size(MAX_UNPACKED_BYTES)} or {MAX_MEMBERS:,} files.")
        for name in (member.name, member.linkname if member.islnk() else ""):
            if ".." in name.split("/"):
                raise InvalidInput(f"The image's member {name!r} leaves its root, so the image is refused.")
        return not member.isdev()

    def _place(self, name: str) -> Path:
        folder, base = posixpath.split(name.rstrip("/"))
        place = resolve(self._root, folder) / base
        if len(bytes(place.relative_to(self._root))) > MAX_PATH_BYTES:
            raise InvalidInput(f"A path in the image is over {MAX_PATH_BYTES} bytes long.")
        return place

    def _write(self, layer: tarfile.TarFile, member: tarfile.TarInfo, place: Path) -> None:
        if member.isdir() and place.is_dir() and not place.is_symlink():
            return
        _remove(place)
        place.parent.mkdir(parents=True, exist_ok=True)
        if member.isdir():
            place.mkdir()
        elif member.issym():
            place.symlink_to(member.linkname)
        elif member.islnk():
            os.link(self._place(member.linkname), place, follow_symlinks=False)
        else:
            with place.open("xb") as file:
                shutil.copyfileobj(_member(layer, member), file)
            place.chmod(0o755 if member.mode & 0o111 else 0o644)
            os.utime(place, (0, min(max(member.mtime, 0), 2**33)))  # Python checks its bytecode against this


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    elif os.path.lexists(path):
        path.unlink()


def _manifest(image: tarfile.TarFile) -> tuple[str, list[str]]:
    """The names of the configuration and of the layers, lowest first."""
    if "index.json" not in map(posixpath.normpath, image.getnames()):
        docker, *others = _json(image, "manifest.json")
        if others:
            raise _several()
        return docker["Config"], docker["Layers"]
    document = _json(image, "index.json")
    for _ in range(_MAX_INDEX_DEPTH):
        if "manifests" in document:
            document = _json(image, _blob(image, _choose(document["manifests"])))
    return _blob(image, document["config"]), [_blob(image, layer) for layer in document["layers"]]


def _choose(descriptors: list[dict[str, Any]]) -> dict[str, Any]:
    """The first for this platform, as the OCI specification says. One that names no platform must be alone."""
    images = [each for each in descriptors if not _ATTESTATIONS & (each.get("annotations") or {}).keys()]
    if len({each["digest"] for each in images if not each.get("platform")}) > 1:
        raise _several()
    ours = f"linux/{_ARCHITECTURE}"
    platforms = ["{os}/{architecture}".format(**each["platform"]) if each.get("platform") else ours for each in images]
    if ours not in platforms:
        raise _wrong_platform(", ".join(platforms) or "no platform")
    return images[platforms.index(ours)]


def _blob(image: tarfile.TarFile, descriptor: dict[str, Any]) -> str:
    algorithm, digest = descriptor["digest"].split(":")
    name = f"blobs/{algorithm}/{digest}"
    if hashlib.file_digest(cast(io.BufferedIOBase, _member(image, name)), algorithm).hexdigest() != digest:
        raise ValueError(f"{name} does not match its digest")
    return name


def _json(image: tarfile.TarFile, name: str) -> Any:
    return json.loads(_member(image, name).read(_MAX_JSON_BYTES))


def _member(archive: tarfile.TarFile, name: str | tarfile.TarInfo) -> IO[bytes]:
    dotted = isinstance(name, str) and name not in archive.getnames()
    content = archive.extractfile(f"./{name}" if dotted else name)
    if content is None:
        raise ValueError(f"{name} is not a file")
    return content


def _several() -> InvalidInput:
    return InvalidInput("The archive holds several images. Save one alone: `docker save IMAGE:TAG -o FILE`.")


def _wrong_platform(found: str) -> InvalidInput:
    return InvalidInput(
        f"The image is for {found}, not linux/{_ARCHITECTURE}. Save it with --platform linux/{_ARCHITECTURE}."
    )
