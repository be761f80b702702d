"""Files: uploads that belong to a tenant, and can be attached to any of its containers."""

from dataclasses import dataclass
from typing import Annotated, Literal, get_args

from fastapi import Response

from cloche.api.dialects.openai.shapes import ERRORS, Deleted, Listing, listing
from cloche.api.kit.attachments import Files
from cloche.api.kit.paging import MAX_PAGE, paging
from cloche.api.kit.replies import reply
from cloche.api.kit.routing import Tenant, TheEngine, new_router
from cloche.api.kit.uploads import Multipart
from cloche.core.errors import InvalidInput, Unsupported
from cloche.core.files import Upload
from cloche.core.paging import Window

router = new_router(tags=["Files"], responses=ERRORS)

Purpose = Literal["assistants", "user_data", "vision"]
BYTES = {"content": {"application/octet-stream": {}, "*/*": {}}, "description": "The file, as an attachment"}
FILE_FIELD = {"type": "string", "format": "binary"}
_FORM = {
    "type": "object",
    "required": ["file"],
    "properties": {"file": FILE_FIELD, "purpose": {"type": "string", "enum": list(get_args(Purpose))}},
}


@dataclass(frozen=True, kw_only=True)
class FileObject:
    id: str
    object: Literal["file"] = "file"
    filename: str
    bytes: int
    created_at: int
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
    for name in form.fields.keys() - {"purpose", "file"}:
        if name.startswith("expires_after"):
            raise Unsupported("Uploads are kept until deleted. Remove expires_after.", param="expires_after")
        raise InvalidInput(f"Unknown parameter: {name[:80]}. Remove it.", code="unknown_parameter", param=name[:80])
    purpose = form.fields.get("purpose", "user_data")
    if purpose not in get_args(Purpose):
        raise Unsupported(f"The purpose must be one of {', '.join(get_args(Purpose))}.", param="purpose")
    return reply(show_upload(Files(engine, tenant).add(form.file(), purpose)))


@router.get("/files", response_model=Listing[FileObject])
def list_files(
    window: Annotated[Window, paging(MAX_PAGE)], engine: TheEngine, tenant: Tenant, purpose: str | None = None
) -> Response:
    """As at OpenAI, a page holds them all unless `limit` is given."""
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
