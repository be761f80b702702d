"""Files: uploads, and by their names the files that code made."""

import base64
import re
from typing import Annotated

from fastapi import Query, Request, Response

from cloche.api.dialects.gemini.wire import versioned_router
from cloche.api.kit.attachments import AnyFile, Files, basename, expiry_of
from cloche.api.kit.fields import Json
from cloche.api.kit.replies import own_url, reply, timestamp
from cloche.api.kit.routing import Tenant, TheEngine
from cloche.core.files import Upload
from cloche.core.paging import MAX_PAGE, Window

router = versioned_router("/{version}/files")
_PREFIXES = {"file": "file-", "cfile": "cfile_"}
_NAME = re.compile(r"(?:^|files/)(c?file)([0-9a-f]{32})(?::download.*)?\Z")
_PAGE_SIZE = 10


def name_of(file: AnyFile) -> str:
    """Letters and digits alone, because the SDK cuts a name from a URI at any other character."""
    return "files/" + re.sub("[-_]", "", file.id)


def id_in(name: str) -> str | None:
    """The id of the file that a name or a URI stands for, if that is one of ours."""
    found = _NAME.search(name[:2000])
    return found and _PREFIXES[found[1]] + found[2]


def show_file(file: AnyFile, request: Request) -> Json:
    uri = own_url(request, f"gemini/{request.path_params['version']}/{name_of(file)}")
    expiry = {"expirationTime": timestamp(expires_at)} if (expires_at := expiry_of(file)) else {}
    return expiry | {
        "name": name_of(file),
        "displayName": basename(file),
        "mimeType": file.media_type,
        "sizeBytes": str(file.bytes),
        "createTime": timestamp(file.created_at),
        "updateTime": timestamp(file.created_at),
        "sha256Hash": file.sha256 and base64.b64encode(file.sha256.encode()).decode(),
        "uri": uri,
        "downloadUri": f"{uri}:download?alt=media",
        "state": "ACTIVE",
        "source": "UPLOADED" if isinstance(file, Upload) else "GENERATED",
    }


@router.get("")
def list_files(
    request: Request,
    engine: TheEngine,
    tenant: Tenant,
    size: Annotated[int, Query(alias="pageSize", ge=0, le=MAX_PAGE)] = 0,
    after: Annotated[str, Query(alias="pageToken")] = "",
) -> Response:
    page = engine.containers.uploads.list(tenant, Window(after or None, size or _PAGE_SIZE))
    more = {"nextPageToken": page.items[-1].id} if page.has_more else {}
    return reply({"files": [show_file(file, request) for file in page.items], **more})


@router.get("/{name}:download")
def download_file(name: str, engine: TheEngine, tenant: Tenant) -> Response:
    return Files(engine, tenant).download(id_in(name) or name)


@router.get("/{name}")
def retrieve_file(name: str, request: Request, engine: TheEngine, tenant: Tenant) -> Response:
    return reply(show_file(Files(engine, tenant).get(id_in(name) or name), request))


@router.delete("/{name}")
def delete_file(name: str, engine: TheEngine, tenant: Tenant) -> Response:
    Files(engine, tenant).delete(id_in(name) or name)
    return reply({})
