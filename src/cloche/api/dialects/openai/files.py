"""Files: uploads, which their owner can attach to any container."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, get_args

from fastapi import Response

from cloche.api.kit.attachments import Files, period_s
from cloche.api.kit.paging import paging
from cloche.api.kit.replies import reply
from cloche.api.kit.routing import Tenant, TheEngine, new_router
from cloche.api.kit.shapes import ERRORS, Deleted, Listing, listing
from cloche.api.kit.uploads import Multipart
from cloche.core.errors import InvalidInput, Unsupported
from cloche.core.files import Upload
from cloche.core.paging import MAX_PAGE, Window

router = new_router(tags=["Files"], responses=ERRORS)

Purpose = Literal["assistants", "user_data", "vision"]
BYTES = {"content": {"application/octet-stream": {}, "*/*": {}}, "description": "The file, as an attachment"}
FILE_FIELD = {"type": "string", "format": "binary"}
_ANCHOR, _SECONDS = "expires_after[anchor]", "expires_after[seconds]"
_FORM: dict[str, Any] = {
    "type": "object",
    "required": ["file"],
    "properties": {
        "file": FILE_FIELD,
        "purpose": {"type": "string", "enum": list(get_args(Purpose))},
        _ANCHOR: {"type": "string", "enum": ["created_at"]},
        _SECONDS: {"type": "integer", "minimum": 1},
    },
}


@dataclass(frozen=True, kw_only=True)
class FileObject:
    id: str
    object: Literal["file"] = "file"
    filename: str
    bytes: int
    created_at: int
    expires_at: int | None
    purpose: str
    status: Literal["processed"] = "processed"
    media_type: str
    sha256: str


def show_upload(upload: Upload) -> FileObject:
    return FileObject(
        id=upload.id,
        filename=upload.name,
        bytes=upload.bytes,
        created_at=int(upload.created_at),
        expires_at=None if upload.expires_at is None else int(upload.expires_at),
        # Other dialects share the store, and have purposes that this SDK does not know.
        purpose=upload.purpose if upload.purpose in get_args(Purpose) else "user_data",
        media_type=upload.media_type,
        sha256=upload.sha256,
    )


@router.post(
    "/files",
    response_model=FileObject,
    openapi_extra={"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": _FORM}}}},
)
def upload_file(form: Multipart, engine: TheEngine, tenant: Tenant) -> Response:
    for name in form.fields.keys() - _FORM["properties"].keys():
        raise InvalidInput(f"Unknown parameter: {name[:80]}. Remove it.", code="unknown_parameter", param=name[:80])
    purpose = form.fields.get("purpose", "user_data")
    if purpose not in get_args(Purpose):
        raise Unsupported(f"The purpose must be one of {', '.join(get_args(Purpose))}.", param="purpose")
    keep_s = period_s(form.fields, _SECONDS)
    if _ANCHOR in form.fields and (form.fields[_ANCHOR] != "created_at" or keep_s is None):
        raise InvalidInput("expires_after takes the anchor created_at, and seconds.", param="expires_after")
    return reply(show_upload(Files(engine, tenant).add(form.file(), purpose, keep_s)))


@router.get("/files", response_model=Listing[FileObject])
def list_files(
    window: Annotated[Window, paging(MAX_PAGE)], engine: TheEngine, tenant: Tenant, purpose: str | None = None
) -> Response:
    """As at OpenAI, one page holds every file unless `limit` is given."""
    return listing(engine.containers.uploads.list(tenant, window, purpose), show_upload)


@router.get("/files/{file_id}", response_model=FileObject)
def retrieve_file(file_id: str, engine: TheEngine, tenant: Tenant) -> Response:
    return reply(show_upload(engine.containers.uploads.get(tenant, file_id)))


@router.get("/files/{file_id}/content", response_class=Response, responses={200: BYTES})
def download_file(file_id: str, engine: TheEngine, tenant: Tenant) -> Response:
    return Files(engine, tenant).download(file_id)


@router.delete("/files/{file_id}", response_model=Deleted)
def delete_file(file_id: str, engine: TheEngine, tenant: Tenant) -> Response:
    engine.containers.uploads.delete(tenant, file_id)
    return reply(Deleted(file_id, "file"))
