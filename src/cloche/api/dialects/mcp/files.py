"""The tools that put, list and get files. Names and text are bound for a model, so they are screened and fenced."""

import base64
import io
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import BinaryIO
from urllib.parse import quote

from mcp import types
from pydantic import Field

from cloche.api.dialects.mcp.containers import MAX_TEXT_CHARS, Chooser, ContainerId, RuntimeName
from cloche.api.dialects.mcp.server import Tool, tool
from cloche.api.kit.fields import Closed
from cloche.core.cancellation import Cancellation
from cloche.core.encodings import encoding_of
from cloche.core.errors import ClocheError, InvalidInput, NotFound, TooLarge
from cloche.core.executions import WEB_PICTURES
from cloche.core.files import ContainerFile
from cloche.core.sizes import KIB, MIB, format_size
from cloche.core.verdicts import ArtifactVerdict, in_words
from cloche.guard.files.formats.text import looks_like_text
from cloche.guard.outputs.fence import fence, screen

MAX_BYTES = 16 * MIB
"""A file travels whole, as base64 inside one message."""
MAX_LISTED = 200
_HEAD_BYTES = 64 * KIB


class _Where(Closed):
    container_id: ContainerId = ""


class _Put(_Where):
    path: str = Field(description="Below /mnt/data, such as sales.csv.")
    text: str = Field("", description="The content of a text file.")
    base64: str = Field("", description="The content of any file. Give this or `text`.")
    runtime: RuntimeName = ""


class _List(_Where):
    skip: int = Field(0, ge=0, description="How many files to pass over, for the next page.")


class _Get(_Where):
    path: str = Field(description="Below /mnt/data, such as chart.png.")
    skip: int = Field(0, ge=0, le=2**31, description="How many lines of a text file to pass over.")
    exact: bool = Field(False, description="Return the bytes as a resource, for the application to save.")


def file_tools(chooser: Chooser) -> list[Tool]:
    return [
        tool("put_file", "Save a file in the notebook's /mnt/data.", _Put, partial(_put, chooser)),
        tool("list_files", "List the files in the notebook's /mnt/data.", _List, partial(_list, chooser), reads=True),
        tool("get_file", "Get a file from the notebook's /mnt/data.", _Get, partial(_get, chooser), reads=True),
    ]


def described(file: ContainerFile) -> dict[str, object]:
    path = screen(file.path, max_chars=MAX_TEXT_CHARS).text
    return {"id": file.id, "path": path, "bytes": file.bytes, "sha256": file.sha256, "verdict": file.verdict.value}


def _put(chooser: Chooser, given: _Put, _: Cancellation) -> types.CallToolResult:
    if (given.text and given.base64) or not given.model_fields_set & {"text", "base64"}:
        raise InvalidInput("Give the file's content as either `text` or `base64`.")
    try:
        content = given.text.encode() or base64.b64decode("".join(given.base64.split()), validate=True)
    except ValueError:
        raise InvalidInput("`base64` is not valid base64. For a text file, use `text`.", param="base64") from None
    container_id = chooser.choose(given.container_id, given.runtime)
    try:
        file = chooser.containers.put_file(chooser.tenant, container_id, given.path, io.BytesIO(content))
    except ClocheError:
        if not chooser.keeps and chooser.take_news(container_id):  # it is new, and nobody will learn its id
            with suppress(NotFound):
                chooser.containers.delete(chooser.tenant, container_id)
        raise
    return _about(file, types.TextContent(text=f"Saved:\n{_fenced_names([file])}"), *chooser.take_news(container_id))


def _list(chooser: Chooser, given: _List, _: Cancellation) -> types.CallToolResult:
    container_id = chooser.existing(given.container_id)
    files = sorted(chooser.containers.current_files(chooser.tenant, container_id), key=lambda file: file.path)
    end = given.skip + MAX_LISTED
    page = files[given.skip : end]
    text = _fenced_names(page) if page else "There are no more files." if files else "There are no files."
    text += f"\nThere are {len(files):,} in all. For the next, pass skip={end}." if len(files) > end else ""
    listed = {"container_id": container_id, "files": [*map(described, page)], "total": len(files)}
    content: list[types.ContentBlock] = [types.TextContent(text=text), *chooser.take_news(container_id)]
    return types.CallToolResult(content=content, structured_content=listed)


def _get(chooser: Chooser, given: _Get, _: Cancellation) -> types.CallToolResult:
    file = chooser.containers.file_at(chooser.tenant, chooser.existing(given.container_id), given.path)
    with chooser.containers.open_file(chooser.tenant, file.id) as content:
        while content.read(MIB):  # a file is checked against its hash as its end is read, and a page stops sooner
            pass
        content.seek(0)
        head = content.read(_HEAD_BYTES)
        is_text = looks_like_text(head) and file.media_type not in (*WEB_PICTURES, "application/pdf")
        content.seek(0)
        if is_text and not given.exact:
            return _about(file, types.TextContent(text=_lines(content, head, given.skip)))
        if file.bytes > MAX_BYTES:
            raise TooLarge(
                f"The file is {format_size(file.bytes)}; the limit over MCP is {format_size(MAX_BYTES)}. "
                f"The user can save it with: cloche containers download {file.container_id} --out DIR"
            )
        data = base64.b64encode(content.read()).decode()
    if file.media_type in WEB_PICTURES and not given.exact:
        return _about(file, types.ImageContent(data=data, mime_type=file.media_type))
    # A client would decode a resource that is labelled as text, and show it to the model with no fence.
    media_type = "application/octet-stream" if is_text else file.media_type
    uri = f"cloche://{file.container_id}/{file.id}/{quote(file.name.rpartition('/')[2], errors='replace')}"
    resource = types.BlobResourceContents(uri=uri, mime_type=media_type, blob=data)
    return _about(file, types.TextContent(text=_fenced_names([file])), types.EmbeddedResource(resource=resource))


def _lines(content: BinaryIO, head: bytes, skip: int) -> str:
    """A page of whole lines. One that is longer than a page counts as several."""
    text = io.TextIOWrapper(content, encoding_of(head) or "utf-8", errors="backslashreplace")
    page: list[str] = []
    chars, more = 0, ""
    for line in islice(iter(partial(text.readline, MAX_TEXT_CHARS), ""), skip, None):
        if (chars := chars + len(line)) > MAX_TEXT_CHARS:
            more = f"\nThe file goes on. For the next lines, pass skip={skip + len(page)}."
            break
        page.append(line)
    return fence("".join(page), "file", max_chars=MAX_TEXT_CHARS) + more


def _fenced_names(files: list[ContainerFile]) -> str:
    blocked = {verdict: f", {in_words(verdict)}" for verdict in ArtifactVerdict} | {ArtifactVerdict.ACCEPTED: ""}
    lines = [f"{file.path} ({format_size(file.bytes)}{blocked[file.verdict]})" for file in files]
    return fence("\n".join(lines), "files", max_chars=MAX_TEXT_CHARS)


def _about(file: ContainerFile, *content: types.ContentBlock) -> types.CallToolResult:
    facts = {"container_id": file.container_id, **described(file)}
    # Some clients show a model only the structured result.
    facts["text"] = "\n".join(block.text for block in content if isinstance(block, types.TextContent))
    return types.CallToolResult(content=list(content), structured_content=facts)
