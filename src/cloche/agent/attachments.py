"""Files that arrive inside a request, as bytes or as the id of a file that code made."""

import contextlib
import hashlib
import io
from collections.abc import Callable

from cloche.containers.service import Containers
from cloche.core.errors import NotFound
from cloche.core.files import Upload
from cloche.store.records.uploads import AUTOMATIC_KIND
from cloche.store.store import Store


def inline_upload(store: Store, containers: Containers, tenant: str, name: str, content: bytes) -> Upload:
    """Replayed history repeats its attachments, so the same name and bytes give the same upload."""
    key = hashlib.sha256(hashlib.sha256(content).digest() + name.encode(errors="replace")).hexdigest()
    return _once(
        store,
        containers,
        tenant,
        key,
        lambda: containers.uploads.add(tenant, name, io.BytesIO(content), automatic=True),
    )


def copied_upload(store: Store, containers: Containers, tenant: str, file_id: str) -> str:
    """The id of an upload that holds a container's file. It is the same each time, while anything uses it."""

    def copy() -> Upload:
        with containers.open_file(tenant, file_id) as content:
            return containers.uploads.add(tenant, containers.file(tenant, file_id).name, content, automatic=True)

    return _once(store, containers, tenant, file_id, copy).id


def _once(store: Store, containers: Containers, tenant: str, key: str, add: Callable[[], Upload]) -> Upload:
    if known := store.documents.get(tenant, AUTOMATIC_KIND, key):
        with contextlib.suppress(NotFound):
            return containers.uploads.get(tenant, known["upload_id"])
    upload = add()
    store.documents.put(tenant, AUTOMATIC_KIND, key, {"upload_id": upload.id}, scope=upload.id)
    return upload
