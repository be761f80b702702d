"""The routes of Open WebUI's file panel, which also takes a chat's attachments."""

import io
import posixpath
import re
import shutil
import tempfile
import zipfile
from contextlib import ExitStack
from typing import BinaryIO, cast

from fastapi import Response
from pydantic import BaseModel, Field

from cloche.api.dialects.open_webui.chats import TheChat, as_its_user
from cloche.api.kit.downloads import download
from cloche.api.kit.fields import Json
from cloche.api.kit.replies import reply
from cloche.api.kit.routing import new_router
from cloche.api.kit.uploads import Multipart
from cloche.core.encodings import encoding_of
from cloche.core.errors import Forbidden, InvalidInput, NotFound, TooLarge
from cloche.core.filenames import harmless_name
from cloche.core.files import WORKSPACE, ContainerFile
from cloche.core.sizes import KIB, MIB, format_size
from cloche.engine.chats import ChatContainer
from cloche.engine.workspaces import Kept, Kind, Workspace

MAX_READ_BYTES = 8 * MIB
"""A preview travels whole, inside JSON."""
MAX_ARCHIVED_PATHS = 1000
_HEAD_BYTES = 64 * KIB
_CHART = re.compile(r"figure-\d+-\d+\.\w+")
_FOLDERS = {"cwd": WORKSPACE, "home": WORKSPACE, "root": {"path": WORKSPACE, "label": "Workspace"}}
router = new_router(as_its_user)


class Place(BaseModel):
    path: str


class Move(BaseModel):
    source: str
    destination: str


class Selection(BaseModel):
    paths: list[str] = Field(min_length=1, max_length=MAX_ARCHIVED_PATHS)


@router.api_route("/files/cwd", methods=["GET", "POST"])
async def show_folders() -> Response:
    """The panel posts each folder that it opens. Code keeps its own working folder, whatever the user looks at."""
    return reply(_FOLDERS)


@router.get("/files/list")
def list_folder(chat: TheChat, directory: str = WORKSPACE) -> Response:
    name = _name(directory)
    entries = _workspace(chat).below(name, depth=1) if name or chat.find() else []
    return reply({"dir": _path(name), "entries": [_entry(kept) for kept in entries]})


@router.post("/files/upload")
def upload_file(form: Multipart, chat: TheChat, directory: str = WORKSPACE) -> Response:
    part = form.file()
    name = posixpath.join(_name(directory), part.filename.replace("\\", "/").rpartition("/")[2])
    file = chat.engine.containers.put_file(chat.tenant, chat.open().id, name, part.content)
    return reply({"path": file.path, "size": file.bytes})


@router.get("/files/view")
def view_file(path: str, chat: TheChat) -> Response:
    file = file_at(chat, path)
    content = chat.engine.containers.open_file(chat.tenant, file.id)
    return download(content, name=file.name, size=file.bytes, media_type=file.media_type)


@router.get("/files/read")
def read_file(path: str, chat: TheChat) -> Response:
    file = file_at(chat, path)
    if file.name == "AGENTS.md" and file.source != "user":
        raise Forbidden("Open WebUI gives AGENTS.md to its model as the user's orders, so code may not write it.")
    with ExitStack() as unsent:
        stored = cast(io.RawIOBase, chat.engine.containers.open_file(chat.tenant, file.id))
        content = unsent.enter_context(io.BufferedReader(stored, _HEAD_BYTES))
        head = content.peek(_HEAD_BYTES)  # after a read and a seek back, the store would read the whole file twice
        encoding = encoding_of(head) if head else "utf-8"
        if encoding is None:
            unsent.pop_all()
            return download(content, name=file.name, size=file.bytes, media_type=file.media_type)
        if file.bytes > MAX_READ_BYTES:
            raise TooLarge(f"The file is over {format_size(MAX_READ_BYTES)}, the limit of a preview. Download it.")
        text = content.read().decode(encoding, errors="replace")
    return reply({"path": file.path, "total_lines": len(text.splitlines()), "content": text})


@router.post("/files/mkdir")
def make_folder(body: Place, chat: TheChat) -> Response:
    Workspace(chat.engine, chat.tenant, chat.open().id).make_folder(name := _name(body.path))
    return reply({"path": _path(name)})


@router.post("/files/move")
def move_entry(body: Move, chat: TheChat) -> Response:
    _workspace(chat).move(old := _name(body.source), new := _name(body.destination))
    return reply({"source": _path(old), "destination": _path(new)})


@router.delete("/files/delete")
def delete_entry(path: str, chat: TheChat) -> Response:
    workspace, name = _workspace(chat), _name(path)
    kind = _entry(workspace.entry(name))["type"]
    workspace.remove(name)
    return reply({"path": _path(name), "type": kind})


@router.post("/files/archive")
def archive_entries(body: Selection, chat: TheChat) -> Response:
    workspace, containers = _workspace(chat), chat.engine.containers
    chosen = {name: f"{name}/".lstrip("/") for name in map(_name, body.paths)}
    for name in chosen:
        workspace.entry(name)
    folders = tuple(chosen.values())
    files = containers.current_files(chat.tenant, workspace.container_id)
    with ExitStack() as unsent:
        spool = cast(BinaryIO, unsent.enter_context(tempfile.TemporaryFile(dir=chat.engine.settings.home)))
        with zipfile.ZipFile(spool, "w") as archive:
            for file in (file for file in files if file.name in chosen or file.name.startswith(folders)):
                member = "/".join(map(harmless_name, file.name.split("/")))
                with (
                    containers.open_file(chat.tenant, file.id) as content,
                    archive.open(member, "w", force_zip64=True) as copy,
                ):
                    shutil.copyfileobj(content, copy)
        size = spool.tell()
        spool.seek(0)
        unsent.pop_all()
    return download(spool, name="files.zip", size=size, media_type="application/zip")


def file_at(chat: ChatContainer, path: str) -> ContainerFile:
    """A chart that was only shown has a path too, though it is not in the workspace."""
    workspace, name = _workspace(chat), _name(path)
    try:
        return workspace.file(name)
    except NotFound:
        versions = chat.engine.files.versions(chat.tenant, workspace.container_id) if _CHART.fullmatch(name) else []
        if charts := [file for file in versions if file.name == name]:
            return charts[-1]
        raise


def _workspace(chat: ChatContainer) -> Workspace:
    """Looking makes no container."""
    if (container := chat.find()) is None:
        raise NotFound("This chat has no files yet.", param="path")
    return Workspace(chat.engine, chat.tenant, container.id)


def _name(path: str) -> str:
    """The panel starts at `/`, which stands for the workspace."""
    whole = posixpath.normpath(posixpath.join(WORKSPACE, "" if path == "/" else path))
    if not f"{whole}/".startswith(f"{WORKSPACE}/"):
        raise InvalidInput(f"Only {WORKSPACE} can be opened here.", code="invalid_name", param="path")
    return whole.removeprefix(WORKSPACE).lstrip("/")


def _path(name: str) -> str:
    return f"{WORKSPACE}/{name}".rstrip("/")


def _entry(kept: Kept) -> Json:
    return {
        "name": kept.path.rpartition(b"/")[2].decode(errors="replace"),
        "type": "directory" if kept.kind == Kind.FOLDER else "file",
        "size": kept.size,
        "modified": kept.mtime_ns / 1e9,
    }
