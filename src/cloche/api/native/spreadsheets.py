"""The console's download of a CSV file: escaped if a spreadsheet would run any of its cells, and else as it is."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from typing import BinaryIO, cast

from fastapi import Request, Response

from cloche.api.kit.downloads import download
from cloche.api.kit.routing import Tenant, TheEngine, new_router
from cloche.core.errors import NotFound
from cloche.core.sizes import KIB
from cloche.guard.files import formulas

router = new_router(include_in_schema=False)


@router.api_route("/containers/{container_id}/files/{file_id}/for_spreadsheet", methods=["GET", "HEAD"])
def download_table(container_id: str, file_id: str, request: Request, engine: TheEngine, tenant: Tenant) -> Response:
    """The header `X-Cloche-Escaped` says that it was escaped. Nothing is stored."""
    file = engine.containers.file(tenant, file_id)
    if file.container_id != container_id or file.media_type not in formulas.MEDIA_TYPES:
        raise NotFound("This container has no CSV or TSV file with that id.", param="file_id")

    def chunks() -> Iterator[bytes]:
        with engine.containers.open_file(tenant, file_id) as content:
            yield from iter(partial(content.read, 256 * KIB), b"")

    is_escaped = formulas.has_formulas(chunks())
    if request.method == "HEAD":
        response = Response(headers={"cache-control": "no-store"})
    elif is_escaped:
        with ExitStack() as on_failure:
            copy = cast(BinaryIO, on_failure.enter_context(tempfile.TemporaryFile(dir=engine.settings.home)))
            size = sum(map(copy.write, formulas.escaped(chunks())))
            copy.seek(0)
            on_failure.pop_all()
        response = download(copy, name=file.name, size=size)
    else:
        response = download(engine.containers.open_file(tenant, file_id), name=file.name, size=file.bytes)
    if is_escaped:
        response.headers["x-cloche-escaped"] = "true"
    return response
