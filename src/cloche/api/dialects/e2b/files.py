"""`files`. Reading, writing and listing use the store and wake nothing. Other changes are shell cells."""

import gzip
import posixpath
import shlex
import stat
import zlib
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Annotated, BinaryIO

from fastapi import Depends, Request, Response
from pydantic import BaseModel, Field

from cloche.api.dialects.e2b.access import TheSandbox, by_token
from cloche.api.kit.downloads import download
from cloche.api.kit.fields import Json
from cloche.api.kit.replies import reply, timestamp
from cloche.api.kit.routing import Tenant, TheEngine, new_router
from cloche.api.kit.uploads import FilePart, is_multipart, received_bytes, received_form
from cloche.containers.files import paths
from cloche.containers.service import Containers
from cloche.core.errors import Conflict, Forbidden, InvalidInput, NotFound, Unsupported
from cloche.core.executions import Cell, Status
from cloche.core.files import WORKSPACE, WORKSPACE_ALIAS
from cloche.core.sizes import MIB
from cloche.sandbox.interface import Kind
from cloche.store.records.files import Kept

router = new_router(by_token)
_RPC = "/filesystem.Filesystem"
_ROOT = Kept(b"", Kind.FOLDER, 0o755)
_TYPE_BITS: dict[str, int] = {Kind.FILE: stat.S_IFREG, Kind.FOLDER: stat.S_IFDIR, Kind.LINK: stat.S_IFLNK}


def absolute(path: str) -> str:
    """E2B's paths are relative to the user's home, which `~` names too."""
    path = "." + path[1:] if f"{path}/".startswith("~/") else path
    return "/" + posixpath.normpath(posixpath.join(WORKSPACE_ALIAS, path)).lstrip("/")


@dataclass(frozen=True)
class _Path:
    """`root` is the name by which the caller knows the workspace. `name` is below it, and empty for the root."""

    root: str
    name: str

    @classmethod
    def of(cls, path: str) -> "_Path":
        whole = absolute(path)
        for root in (WORKSPACE_ALIAS, WORKSPACE):
            if whole == root:
                return cls(root, "")
            if whole.startswith(f"{root}/"):
                return cls(root, paths.checked(whole.removeprefix(f"{root}/")).decode())
        raise Unsupported(
            f"Files outside {WORKSPACE_ALIAS} are not supported, and {whole[:200]!r} is one.", param="path"
        )

    @property
    def quoted(self) -> str:
        if not self.name:
            raise InvalidInput(f"{self.root} itself cannot be moved or removed. Name what is in it.", param="path")
        return shlex.quote(f"{WORKSPACE}/{self.name}")


@dataclass(frozen=True)
class _Files:
    containers: Containers
    tenant: str
    container_id: str

    def entries(self) -> dict[bytes, Kept]:
        stored = self.containers.entries(self.tenant, self.container_id)
        return {kept.path: kept for kept in (_ROOT, *stored) if not kept.path.startswith(b"/")}  # such as /tmp

    def entry(self, path: _Path, entries: dict[bytes, Kept] | None = None) -> Kept:
        if kept := (entries or self.entries()).get(path.name.encode()):
            return kept
        raise NotFound(f"There is no {path.root}/{path.name}.", param="path")

    def change(self, command: str) -> None:
        """In the sandbox, so that a renamed file is judged under its new name, and the history shows the change."""
        execution = self.containers.run(self.tenant, self.container_id, Cell(command, "shell"))
        if execution.status is not Status.OK:
            raise InvalidInput(execution.stderr.strip()[:500] or f"The change failed ({execution.status}).")


async def _files(sandbox: TheSandbox, engine: TheEngine, tenant: Tenant) -> _Files:
    return _Files(engine.containers, tenant, sandbox.id)


async def _parts(request: Request, path: str = "") -> AsyncIterator[list[FilePart]]:
    """One file is named by the query; several, by their own filenames."""
    if is_multipart(request):
        async with received_form(request) as form:
            yield [FilePart("file", path, form.file().content)] if path else form.files or [form.file()]
    else:
        async with received_bytes(request) as content:
            yield [FilePart("file", path, content)]


Files = Annotated[_Files, Depends(_files)]
Parts = Annotated[list[FilePart], Depends(_parts, scope="function")]


class AtPath(BaseModel):
    path: str = ""
    depth: int = Field(1, ge=0)


class Move(BaseModel):
    source: str
    destination: str


@router.post("/files")
def write(request: Request, parts: Parts, files: Files) -> Response:
    compressed = request.headers.get("content-encoding") == "gzip"
    places = [_Path.of(part.filename) for part in parts]
    for place, part in zip(places, parts, strict=True):
        content = _inflated(part.content) if compressed else part.content
        files.containers.put_file(files.tenant, files.container_id, place.name, content)
    return reply([{"name": posixpath.basename(p.name), "type": "file", "path": f"{p.root}/{p.name}"} for p in places])


def _inflated(content: BinaryIO) -> Iterator[bytes]:
    """The input gate stops reading at its limit on a file's size."""
    try:
        with gzip.GzipFile(fileobj=content, mode="rb") as plain:
            yield from iter(partial(plain.read, MIB), b"")
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InvalidInput("The body is not whole gzip data, as its Content-Encoding says. Send it again.") from None


@router.get("/files")
def read(path: str, files: Files) -> Response:
    place = _Path.of(path)
    try:
        file = files.containers.file_at(files.tenant, files.container_id, place.name)
    except NotFound:
        if files.entry(place).kind != Kind.FILE:
            raise InvalidInput(f"{place.root}/{place.name} is a folder or a link, not a file.", param="path") from None
        raise Forbidden("Files in hidden folders are not given out. Copy it to another folder first.") from None
    return download(files.containers.open_file(files.tenant, file.id), name=file.name, size=file.bytes)


@router.post(f"{_RPC}/Stat")
def describe(body: AtPath, files: Files) -> Response:
    place = _Path.of(body.path)
    return reply({"entry": _show(place.root, files.entry(place))})


@router.post(f"{_RPC}/ListDir")
def list_folder(body: AtPath, files: Files) -> Response:
    place, entries = _Path.of(body.path), files.entries()
    if files.entry(place, entries).kind != Kind.FOLDER:
        raise InvalidInput(f"{place.root}/{place.name} is not a folder.", param="path")
    prefix, depth = f"{place.name}/".lstrip("/").encode(), body.depth or 1
    below = sorted(
        path for path in entries if path and path.startswith(prefix) and path.count(b"/", len(prefix)) < depth
    )
    return reply({"entries": [_show(place.root, entries[path]) for path in below]})


@router.post(f"{_RPC}/MakeDir")
def make_folder(body: AtPath, files: Files) -> Response:
    place = _Path.of(body.path)
    if (there := files.entries().get(place.name.encode())) and there.kind == Kind.FOLDER:
        raise Conflict("The folder already exists.", param="path")
    files.change(f"mkdir -p {place.quoted}")
    return reply({"entry": _show(place.root, files.entry(place))})


@router.post(f"{_RPC}/Move")
def move(body: Move, files: Files) -> Response:
    source, destination = _Path.of(body.source), _Path.of(body.destination)
    files.entry(source)
    folder = shlex.quote(posixpath.dirname(f"{WORKSPACE}/{destination.name}"))
    files.change(f"mkdir -p {folder} && mv -T {source.quoted} {destination.quoted}")
    return reply({"entry": _show(destination.root, files.entry(destination))})


@router.post(f"{_RPC}/Remove")
def remove(body: AtPath, files: Files) -> Response:
    files.change(f"rm -rf {_Path.of(body.path).quoted}")
    return reply({})


def _show(root: str, kept: Kept) -> Json:
    path = f"{root}/{kept.path.decode(errors='backslashreplace')}".rstrip("/")
    link = {"isSymlink": True, "symlinkTarget": kept.target.decode(errors="backslashreplace")}
    return (link if kept.kind == Kind.LINK else {}) | {
        "name": posixpath.basename(path),
        "path": path,
        "type": "FILE_TYPE_DIRECTORY" if kept.kind == Kind.FOLDER else "FILE_TYPE_FILE",
        "size": kept.size,
        "mode": kept.mode,
        "permissions": stat.filemode(_TYPE_BITS[kept.kind] | kept.mode),
        "owner": "user",
        "group": "user",
        "modifiedTime": timestamp(kept.mtime_ns / 1e9),
    }
