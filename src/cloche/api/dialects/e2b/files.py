"""`files`: reading, writing, listing, moving and removing, by a token or by a signed URL."""

import gzip
import posixpath
import stat
import zlib
from collections.abc import AsyncIterator, Iterator
from functools import partial
from typing import Annotated, BinaryIO

from fastapi import Depends, Request, Response
from pydantic import BaseModel, Field

from cloche.api.dialects.e2b.access import TheSandbox, by_token
from cloche.api.dialects.e2b.sandboxes import absolute
from cloche.api.dialects.e2b.signatures import by_signature
from cloche.api.kit.downloads import download
from cloche.api.kit.fields import Json
from cloche.api.kit.replies import reply, timestamp
from cloche.api.kit.routing import Tenant, TheEngine, new_router
from cloche.api.kit.uploads import FilePart, is_multipart, received_bytes, received_form
from cloche.core.errors import InvalidInput
from cloche.core.sizes import MIB
from cloche.engine.file_system import Entry, FileSystem

router, signed = new_router(by_token), new_router(by_signature)
RPC = "/filesystem.Filesystem"
_METADATA = "x-metadata-"
_MAX_DEPTH = 64


async def _files(sandbox: TheSandbox, engine: TheEngine, tenant: Tenant) -> FileSystem:
    return FileSystem(engine, tenant, sandbox.id)


async def _parts(request: Request, path: str = "") -> AsyncIterator[list[FilePart]]:
    """One file is named by the query; several, by their own filenames."""
    if is_multipart(request):
        async with received_form(request) as form:
            yield [FilePart("file", path, form.file().content)] if path else form.files or [form.file()]
    else:
        async with received_bytes(request, request.query_params.get("path", "")) as content:
            yield [FilePart("file", path, content)]


Files = Annotated[FileSystem, Depends(_files)]
Parts = Annotated[list[FilePart], Depends(_parts, scope="function")]


class AtPath(BaseModel):
    path: str = ""
    depth: int = Field(1, ge=0)


class Move(BaseModel):
    source: str
    destination: str


@router.post("/files")
@signed.post("")
def write(request: Request, parts: Parts, files: Files) -> Response:
    chunks = _inflated if request.headers.get("content-encoding") == "gzip" else _chunks
    headers = request.headers.items()
    metadata = {name.removeprefix(_METADATA): value for name, value in headers if name.startswith(_METADATA)}
    written = files.write([(absolute(part.filename), chunks(part.content)) for part in parts], metadata)
    return reply(
        [{"name": posixpath.basename(e.path), "type": "file", "path": e.path, "metadata": e.metadata} for e in written]
    )


def _chunks(content: BinaryIO) -> Iterator[bytes]:
    return iter(partial(content.read, MIB), b"")


def _inflated(content: BinaryIO) -> Iterator[bytes]:
    """The input gate stops reading at its limit on a file's size."""
    try:
        with gzip.GzipFile(fileobj=content, mode="rb") as plain:
            yield from iter(partial(plain.read, MIB), b"")
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InvalidInput("The body is not whole gzip data, as its Content-Encoding says. Send it again.") from None


@router.get("/files")
@signed.get("")
def read(path: str, files: Files) -> Response:
    content, size = files.read(absolute(path))
    return download(content, name=path, size=size)


@router.post(f"{RPC}/Stat")
def describe(body: AtPath, files: Files) -> Response:
    return reply({"entry": show(files.entry(absolute(body.path)))})


@router.post(f"{RPC}/ListDir")
def list_folder(body: AtPath, files: Files) -> Response:
    return reply({"entries": list(map(show, files.below(absolute(body.path), min(body.depth or 1, _MAX_DEPTH))))})


@router.post(f"{RPC}/MakeDir")
def make_folder(body: AtPath, files: Files) -> Response:
    return reply({"entry": show(files.make_folder(absolute(body.path)))})


@router.post(f"{RPC}/Move")
def move(body: Move, files: Files) -> Response:
    return reply({"entry": show(files.move(absolute(body.source), absolute(body.destination)))})


@router.post(f"{RPC}/Remove")
def remove(body: AtPath, files: Files) -> Response:
    files.remove(absolute(body.path))
    return reply({})


def show(entry: Entry) -> Json:
    owner = "user" if entry.is_users else "root"
    return ({} if entry.target is None else {"isSymlink": True, "symlinkTarget": entry.target}) | {
        "name": posixpath.basename(entry.path),
        "path": entry.path,
        "type": "FILE_TYPE_DIRECTORY" if stat.S_ISDIR(entry.mode) else "FILE_TYPE_FILE",
        "size": entry.size,
        "mode": entry.mode & 0o777,
        "permissions": stat.filemode(entry.mode),
        "owner": owner,
        "group": owner,
        "modifiedTime": timestamp(entry.mtime_s),
        "metadata": entry.metadata,
    }
