"""Files: uploads, and by their ids the files that code made."""

from contextlib import suppress
from typing import Annotated

from fastapi import Query, Response

from cloche.api.kit.attachments import AnyFile, Files, basename, expiry_of, period_s
from cloche.api.kit.fields import Json
from cloche.api.kit.replies import reply, timestamp
from cloche.api.kit.routing import Tenant, TheEngine, new_router
from cloche.api.kit.uploads import Multipart
from cloche.core.errors import NotFound, Unsupported
from cloche.core.files import Upload
from cloche.core.paging import MAX_PAGE, Page, Window
from cloche.core.verdicts import ArtifactVerdict

router = new_router(prefix="/v1/files")
MAX_IDS = 100


@router.post("")
def upload_file(form: Multipart, engine: TheEngine, tenant: Tenant) -> Response:
    return reply(_show(Files(engine, tenant).add(form.file(), keep_s=period_s(form.fields, "expires_in_seconds"))))


@router.get("")
def list_files(
    engine: TheEngine,
    tenant: Tenant,
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 20,
    page: str | None = None,
    after_id: str | None = None,
    before_id: str | None = None,
    scope_id: str | None = None,
    ids: Annotated[list[str] | None, Query(alias="ids[]", max_length=MAX_IDS)] = None,
) -> Response:
    """Newer SDKs follow `next_page`, and older ones `last_id`."""
    if before_id or scope_id:
        raise Unsupported("before_id and scope_id are not supported. List from the start.")
    uploads, window = engine.containers.uploads, Window(page or after_id, limit)
    found = _among(Files(engine, tenant), ids) if ids else uploads.list(tenant, window)
    data = [_show(file) for file in found.items]
    first_id, last_id = (data[0]["id"], data[-1]["id"]) if data else (None, None)
    more = {"has_more": found.has_more, "next_page": last_id if found.has_more else None}
    return reply({"data": data, "first_id": first_id, "last_id": last_id, **more})


@router.get("/{file_id}")
def retrieve_file(file_id: str, engine: TheEngine, tenant: Tenant) -> Response:
    return reply(_show(Files(engine, tenant).get(file_id)))


@router.get("/{file_id}/content")
def download_file(file_id: str, engine: TheEngine, tenant: Tenant) -> Response:
    return Files(engine, tenant).download(file_id)


@router.delete("/{file_id}")
def delete_file(file_id: str, engine: TheEngine, tenant: Tenant) -> Response:
    Files(engine, tenant).delete(file_id)
    return reply({"id": file_id, "type": "file_deleted"})


def _among(files: Files, ids: list[str]) -> Page[AnyFile]:
    found = []
    for file_id in dict.fromkeys(ids):
        with suppress(NotFound):
            found.append(files.get(file_id))
    return Page(found, has_more=False)


def _show(file: AnyFile) -> Json:
    return {
        "id": file.id,
        "type": "file",
        "filename": basename(file),
        "mime_type": file.media_type,
        "size_bytes": file.bytes,
        "created_at": timestamp(file.created_at),
        "expires_at": (expires_at := expiry_of(file)) and timestamp(expires_at),
        "downloadable": isinstance(file, Upload) or file.verdict is ArtifactVerdict.ACCEPTED,
    }
