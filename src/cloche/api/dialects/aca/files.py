"""A session's files, in both versions of the API."""

import re
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import Depends, Request, Response
from starlette.types import Message

from cloche.api.dialects.aca.sessions import Session, TheSession
from cloche.api.kit.downloads import download
from cloche.api.kit.fields import Json
from cloche.api.kit.replies import reply, timestamp
from cloche.api.kit.routing import new_router
from cloche.api.kit.uploads import Form, is_multipart, received_form
from cloche.core.errors import InvalidInput
from cloche.core.filenames import checked_path
from cloche.core.files import WORKSPACE, ContainerFile

router = new_router()
_OPENING_BOUNDARY = re.compile(rb"--([\w.-]{1,70})\r\n")
_MAX_BOUNDARY_LINE_BYTES = 74


async def _form(request: Request) -> AsyncIterator[Form]:
    async with received_form(request if is_multipart(request) else await _relabelled(request)) as form:
        yield form


async def _relabelled(request: Request) -> Request:
    """Once it has run code, Semantic Kernel labels its uploads as JSON. The body's first line has the boundary."""
    peeked: list[Message] = []
    head = b""
    while len(head) < _MAX_BOUNDARY_LINE_BYTES and (not peeked or peeked[-1].get("more_body")):
        peeked.append(await request.receive())
        head += peeked[-1].get("body", b"")[:_MAX_BOUNDARY_LINE_BYTES]
    if not (boundary := _OPENING_BOUNDARY.match(head)):
        return request

    async def receive() -> Message:
        return peeked.pop(0) if peeked else await request.receive()

    headers = [(b"content-type", b"multipart/form-data; boundary=" + boundary[1]), *request.scope["headers"]]
    return Request({**request.scope, "headers": headers}, receive)


Upload = Annotated[Form, Depends(_form, scope="function")]


@router.post("/files/upload")
def upload_wrapped(session: TheSession, form: Upload) -> Response:
    if not form.files:
        raise InvalidInput("Send a file, with a filename, in the multipart field `file`.", param="file")
    container_id = session.open().id
    files = [
        session.engine.containers.put_file(session.tenant, container_id, it.filename, it.content) for it in form.files
    ]
    return reply({"value": [_show_wrapped(file) for file in files]})


@router.post("/files")
def upload(session: TheSession, form: Upload, path: str = "") -> Response:
    part, folder = form.file(), _folder(path)
    name = folder + part.filename.removeprefix(WORKSPACE + "/")
    return reply(
        _show(session.engine.containers.put_file(session.tenant, session.open().id, name, part.content), folder)
    )


@router.get("/files")
def list_files(session: TheSession, path: str = "", recursive: bool = False) -> Response:
    container, folder = session.find(), _folder(path)
    files = session.engine.containers.current_files(session.tenant, container.id) if container else []
    files = sorted((file for file in files if file.name.startswith(folder)), key=lambda file: file.name)
    if session.wrapped:
        return reply({"value": [_show_wrapped(file) for file in files]})
    listed: dict[str, Json] = {}
    for file in files:
        shown = _show(file, folder)
        first, is_deeper, _ = shown["name"].partition("/")
        if is_deeper and not recursive:
            shown |= {"name": first, "type": "directory", "sizeInBytes": 0, "contentType": None}
        listed[shown["name"]] = shown
    return reply({"value": list(listed.values())})


@router.get("/files/{rest:path}")
def retrieve_file(rest: str, session: TheSession, path: str = "") -> Response:
    """One route, because `content` comes before the name in the first version and after it in the later ones."""
    name = rest.removeprefix("content/") if session.wrapped else rest.removesuffix("/content")
    file = _find(session, path, name)
    if name == rest:
        return reply(_show_wrapped(file) if session.wrapped else _show(file, _folder(path)))
    return download(session.engine.containers.open_file(session.tenant, file.id), name=file.name, size=file.bytes)


@router.delete("/files/{name:path}")
def delete_file(name: str, session: TheSession, path: str = "") -> Response:
    file = _find(session, path, name)
    session.engine.containers.delete_file(session.tenant, file.container_id, file.id)
    return Response(status_code=204)


def _find(session: Session, path: str, name: str) -> ContainerFile:
    return session.engine.containers.file_at(session.tenant, session.existing().id, _folder(path) + name)


def _folder(path: str) -> str:
    """The folder as a prefix of file names: empty, or ending in a slash."""
    path = path.rstrip("/")
    return "" if path in ("", ".", WORKSPACE) else checked_path(path).decode() + "/"


def _show_wrapped(file: ContainerFile) -> Json:
    return {"properties": {"filename": file.name, "size": file.bytes, "lastModifiedTime": timestamp(file.created_at)}}


def _show(file: ContainerFile, folder: str) -> Json:
    return {
        "name": file.name.removeprefix(folder),
        "directory": folder.rstrip("/") or ".",
        "type": "file",
        "sizeInBytes": file.bytes,
        "contentType": file.media_type,
        "lastModifiedAt": timestamp(file.created_at),
    }
