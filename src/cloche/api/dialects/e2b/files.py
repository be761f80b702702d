"""`files`: reading, writing, listing, moving and removing."""

import gzip
import posixpath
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
from cloche.core.errors import InvalidInput, Unsupported
from cloche.core.files import WORKSPACE, WORKSPACE_ALIAS
from cloche.core.sizes import MIB
from cloche.engine.workspaces import Kept, Kind, Workspace

router = new_router(by_token)
_RPC = "/filesystem.Filesystem"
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
                return cls(root, whole.removeprefix(f"{root}/"))
        raise Unsupported(
            f"Files outside {WORKSPACE_ALIAS} are not supported, and {whole[:200]!r} is one.", param="path"
        )


async def _files(sandbox: TheSandbox, engine: TheEngine, tenant: Tenant) -> Workspace:
    return Workspace(engine, tenant, sandbox.id)


async def _parts(request: Request, path: str = "") -> AsyncIterator[list[FilePart]]:
    """One file is named by the query; several, by their own filenames."""
    if is_multipart(request):
        async with received_form(request) as form:
            yield [FilePart("file", path, form.file().content)] if path else form.files or [form.file()]
    else:
        async with received_bytes(request, request.query_params.get("path", "")) as content:
            yield [FilePart("file", path, content)]


Files = Annotated[Workspace, Depends(_files)]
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
        files.engine.containers.put_file(files.tenant, files.container_id, place.name, content)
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
    file = files.file(_Path.of(path).name)
    return download(files.engine.containers.open_file(files.tenant, file.id), name=file.name, size=file.bytes)


@router.post(f"{_RPC}/Stat")
def describe(body: AtPath, files: Files) -> Response:
    place = _Path.of(body.path)
    return reply({"entry": _show(place.root, files.entry(place.name))})


@router.post(f"{_RPC}/ListDir")
def list_folder(body: AtPath, files: Files) -> Response:
    place = _Path.of(body.path)
    return reply({"entries": [_show(place.root, kept) for kept in files.below(place.name, body.depth or 1)]})


@router.post(f"{_RPC}/MakeDir")
def make_folder(body: AtPath, files: Files) -> Response:
    place = _Path.of(body.path)
    return reply({"entry": _show(place.root, files.make_folder(place.name))})


@router.post(f"{_RPC}/Move")
def move(body: Move, files: Files) -> Response:
    source, destination = _Path.of(body.source), _Path.of(body.destination)
    return reply({"entry": _show(destination.root, files.move(source.name, destination.name))})


@router.post(f"{_RPC}/Remove")
def remove(body: AtPath, files: Files) -> Response:
    files.remove(_Path.of(body.path).name)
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
