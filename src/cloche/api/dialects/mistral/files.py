"""Files: uploads, and by their ids the files that code made."""

import re
from typing import Annotated

from fastapi import Query, Request, Response

from cloche.api.dialects.mistral.shapes import NEWEST_FIRST, ThePage
from cloche.api.kit.attachments import AnyFile, Files, basename, expiry_of, period_s
from cloche.api.kit.fields import Json
from cloche.api.kit.replies import own_url, reply
from cloche.api.kit.routing import Tenant, TheEngine, new_router
from cloche.api.kit.uploads import Multipart
from cloche.core.errors import Unsupported
from cloche.core.files import Upload
from cloche.core.paging import every

router = new_router(prefix="/v1/files")
_HOUR_S = 3600
_CODE = "code_interpreter"
_PURPOSES = (_CODE, "ocr", "user_data")
_URL = re.compile(r"/mistral/v1/files/([\w-]{1,100})/content\Z", re.ASCII)


def id_in(url: str) -> str | None:
    """The file that one of our own URLs stands for."""
    found = _URL.search(url[-200:])
    return found and found[1]


@router.post("")
def upload_file(form: Multipart, engine: TheEngine, tenant: Tenant) -> Response:
    if form.fields.get("visibility", "workspace") != "workspace":
        raise Unsupported("The key decides who sees a file. Remove visibility.", param="visibility")
    purpose = form.fields.get("purpose", _CODE)
    if purpose not in _PURPOSES:
        raise Unsupported(f"The purpose {purpose[:80]!r} is not supported. Use {_CODE}.", param="purpose")
    return reply(_show(Files(engine, tenant).add(form.file(), purpose, period_s(form.fields, "expiry", _HOUR_S))))


@router.get("")
def list_files(
    page: ThePage,
    engine: TheEngine,
    tenant: Tenant,
    purpose: str | None = None,
    search: str = "",
    include_total: bool = True,
    mimetypes: Annotated[list[str] | None, Query()] = None,
    source: Annotated[list[str] | None, Query()] = None,
    sample_type: Annotated[list[str] | None, Query()] = None,
) -> Response:
    uploads = every(lambda window: engine.containers.uploads.list(tenant, window, purpose), NEWEST_FIRST)
    among = {"mimetype": mimetypes, "source": source, "sample_type": sample_type}
    files = (_show(upload) for upload in uploads if search.lower() in upload.name.lower())
    kept = (file for file in files if all(not values or file[name] in values for name, values in among.items()))
    if not include_total:
        return reply({"object": "list", "data": page.of(kept)})
    everything = list(kept)
    return reply({"object": "list", "data": page.of(everything), "total": len(everything)})


@router.get("/{file_id}")
def retrieve_file(file_id: str, engine: TheEngine, tenant: Tenant) -> Response:
    return reply(_show(Files(engine, tenant).get(file_id)) | {"deleted": False})


@router.get("/{file_id}/content")
def download_file(file_id: str, engine: TheEngine, tenant: Tenant) -> Response:
    """The SDK raises for any other content type."""
    return Files(engine, tenant).download(file_id, "application/octet-stream")


@router.get("/{file_id}/url")
def url_of_file(file_id: str, request: Request, engine: TheEngine, tenant: Tenant) -> Response:
    """It serves as a `document_url`. It is not signed, so fetching it takes the key."""
    return reply({"url": own_url(request, f"mistral/v1/files/{Files(engine, tenant).get(file_id).id}/content")})


@router.delete("/{file_id}")
def delete_file(file_id: str, engine: TheEngine, tenant: Tenant) -> Response:
    Files(engine, tenant).delete(file_id)
    return reply({"id": file_id, "object": "file", "deleted": True})


def _show(file: AnyFile) -> Json:
    return {
        "id": file.id,
        "object": "file",
        "bytes": file.bytes,
        "created_at": int(file.created_at),
        "expires_at": (expires_at := expiry_of(file)) and int(expires_at),
        "filename": basename(file),
        "purpose": file.purpose if isinstance(file, Upload) else _CODE,
        "sample_type": _CODE,
        "source": "upload" if isinstance(file, Upload) else "mistral",
        "mimetype": file.media_type,
        "visibility": "workspace",
    }
