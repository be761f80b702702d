"""Files that arrive inside a request, as bytes."""

import contextlib
import hashlib
import io

from cloche.containers.service import Containers
from cloche.core.errors import NotFound
from cloche.core.files import Upload
from cloche.store.store import Store

_KIND = "inline_upload"


def inline_upload(store: Store, containers: Containers, tenant: str, name: str, content: bytes) -> Upload:
    """Replayed history repeats its attachments, so the same name and bytes give the same upload."""
    key = hashlib.sha256(hashlib.sha256(content).digest() + name.encode(errors="replace")).hexdigest()
    if known := store.documents.get(tenant, _KIND, key):
        with contextlib.suppress(NotFound):
            return containers.uploads.get(tenant, known["upload_id"])
    upload = containers.uploads.add(tenant, name, io.BytesIO(content), "user_data")
    store.documents.put(tenant, _KIND, key, {"upload_id": upload.id})
    return upload
