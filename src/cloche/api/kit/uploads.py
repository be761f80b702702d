"""Receives uploads into nameless files, so that memory stays flat and a broken upload leaves nothing."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Annotated, BinaryIO, cast

from fastapi import Depends, Request
from fastapi.concurrency import run_in_threadpool
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header
from starlette.requests import ClientDisconnect

from cloche.api.kit.bodies import audit_oversized, bounded
from cloche.core.errors import ClocheError, InvalidInput, TooLarge
from cloche.core.settings import Settings
from cloche.core.sizes import KIB, MIB, format_size

MAX_PARTS = 256
MAX_FIELD_BYTES = 16 * KIB
_FRAMING_BYTES = 16 * KIB
_BATCH_BYTES = MIB
_START_S = 0.5


@dataclass(frozen=True)
class FilePart:
    """`filename` and `media_type` are as sent: unchecked, maybe empty. `content` is seekable, and at its start."""

    field: str
    filename: str
    content: BinaryIO
    media_type: str = ""


@dataclass(frozen=True)
class Form:
    fields: dict[str, str] = field(default_factory=dict)
    files: list[FilePart] = field(default_factory=list)

    def file(self, name: str = "file") -> FilePart:
        """The only file, which must be in the field of this name."""
        if [part.field for part in self.files] != [name]:
            raise InvalidInput(f"Send one file, with a filename, in the multipart field `{name}`.", param=name)
        return self.files[0]


def is_multipart(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith("multipart/form-data")


@asynccontextmanager
async def received_form(request: Request) -> AsyncIterator[Form]:
    """A multipart body, whose files together may be as large as the tenant's largest file."""
    boundary = parse_options_header(request.headers.get("content-type"))[1].get(b"boundary")
    if not is_multipart(request) or not boundary:
        raise InvalidInput("Send the file as multipart/form-data, as `curl -F file=@NAME` does.", param="file")
    with ExitStack() as spools:
        reader = _FormReader(lambda: spools.enter_context(_spool(request)))
        try:
            await _pour(request, reader.parser(boundary).write, _FRAMING_BYTES)
        except TooLarge as refusal:
            await audit_oversized(request, reader.form.files[-1].filename if reader.form.files else "", refusal)
            raise
        except FormParserError as error:
            raise InvalidInput(f"The multipart body is malformed: {str(error)[:200]}.", param="file") from None
        if not reader.ended:
            raise InvalidInput("The multipart body ends before its closing boundary. Send it again.", param="file")
        yield reader.form


@asynccontextmanager
async def received_bytes(request: Request, name: str) -> AsyncIterator[BinaryIO]:
    """A body that is itself the file."""
    with _spool(request) as spool:
        try:
            await _pour(request, spool.write, 0)
        except TooLarge as refusal:
            await audit_oversized(request, name, refusal)
            raise
        spool.seek(0)
        yield spool


async def _form(request: Request) -> AsyncIterator[Form]:
    async with received_form(request) as form:
        yield form


Multipart = Annotated[Form, Depends(_form, scope="function")]
"""`received_form` as a parameter, for a plain `def` route."""


def _spool(request: Request) -> BinaryIO:
    # Not /tmp, which is often memory. Many small files together stay within a batch.
    home = request.app.state.engine.settings.home
    return cast(BinaryIO, tempfile.SpooledTemporaryFile(_BATCH_BYTES // 16, dir=home))


async def _pour(request: Request, write: Callable[[bytes], object], framing_bytes: int) -> None:
    settings: Settings = request.app.state.engine.settings
    max_bytes = settings.policy_of(request.scope["cloche.caller"].tenant).max_file_bytes
    declared = int(request.headers.get("content-length", 0))
    size = format_size(declared) if declared else "too large"
    refusal = TooLarge(
        f"The upload is {size}; the limit is {format_size(max_bytes)} (CLOCHE_MAX_FILE_BYTES).", param="file"
    )
    batch = bytearray()
    try:
        async for chunk in bounded(request, max_bytes + framing_bytes, refusal):
            batch += chunk
            if len(batch) >= _BATCH_BYTES:
                batch, full = bytearray(), batch
                await run_in_threadpool(write, bytes(full))
    except TooLarge:
        with suppress(FormParserError, ClocheError):
            write(bytes((batch or await _start_of(request, declared > max_bytes + framing_bytes))[:_FRAMING_BYTES]))
        raise
    await run_in_threadpool(write, bytes(batch))


async def _start_of(request: Request, unread: bool) -> bytes:
    """What soon arrives of a body that was refused by its length. It holds the file's name, for the audit log."""
    start = b""
    # A read would send `100 Continue`, which tells a waiting client to send the whole refused body.
    if unread and "expect" not in request.headers:
        with suppress(TimeoutError, ClientDisconnect):
            async with asyncio.timeout(_START_S):
                async for chunk in request.stream():
                    if len(start := start + chunk) >= _FRAMING_BYTES:
                        break
    return start


class _FormReader:
    """Collects what the push parser finds."""

    def __init__(self, new_spool: Callable[[], BinaryIO]) -> None:
        self.form, self.ended = Form(), False
        self._new_spool = new_spool
        self._parts = 0
        self._headers = bytearray()
        self._name, self._value = "", bytearray()
        self._file: BinaryIO | None = None

    def parser(self, boundary: bytes) -> MultipartParser:
        return MultipartParser(
            boundary,
            {
                "on_header_field": self._on_header_name,
                "on_header_value": self._on_header_value,
                "on_header_end": self._on_header_end,
                "on_headers_finished": self._on_part,
                "on_part_data": self._on_data,
                "on_part_end": self._on_part_end,
                "on_end": self._on_end,
            },
        )

    def _on_header_name(self, data: bytes, start: int, end: int) -> None:
        _append(self._headers, data[start:end].lower())

    def _on_header_value(self, data: bytes, start: int, end: int) -> None:
        _append(self._value, data[start:end])

    def _on_header_end(self) -> None:
        _append(self._headers, b":" + self._value + b"\n")
        self._value = bytearray()

    def _on_part(self) -> None:
        self._parts += 1
        if self._parts > MAX_PARTS:
            raise TooLarge(f"The multipart body has more than {MAX_PARTS} parts. Send fewer files at a time.")
        headers = {
            name: value for name, _, value in (line.partition(b":") for line in bytes(self._headers).split(b"\n"))
        }
        options = parse_options_header(headers.get(b"content-disposition"))[1]
        self._headers = bytearray()
        self._name, media_type = _text(options.get(b"name", b"")), _text(headers.get(b"content-type", b""))
        # Given bare bytes, Anthropic's SDK sends a type and no filename.
        is_file = b"filename" in options or (self._name == "file" and media_type)
        self._file = self._new_spool() if is_file else None
        if self._file:
            # Browsers and httpx write a quotation mark in a filename as %22.
            filename = _text(options.get(b"filename", b"")).replace("%22", '"')
            self.form.files.append(FilePart(self._name, filename, self._file, media_type))

    def _on_data(self, data: bytes, start: int, end: int) -> None:
        if self._file:
            self._file.write(data[start:end])
        else:
            _append(self._value, data[start:end])

    def _on_part_end(self) -> None:
        if self._file:
            self._file.seek(0)
        else:
            self.form.fields[self._name] = _text(self._value)
        self._value = bytearray()

    def _on_end(self) -> None:
        self.ended = True


def _append(text: bytearray, more: bytes | bytearray) -> None:
    if len(text) + len(more) > MAX_FIELD_BYTES:
        raise TooLarge(f"A multipart field or header is over {format_size(MAX_FIELD_BYTES)}. A file needs a filename.")
    text += more


def _text(raw: bytes | bytearray) -> str:
    if b"\0" in raw:
        raise InvalidInput("A name or field in the multipart body holds a NUL character. Remove it.", param="file")
    try:
        return raw.decode()
    except UnicodeDecodeError:
        raise InvalidInput("A name or field in the multipart body is not UTF-8. Rename it.", param="file") from None
