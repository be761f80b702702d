"""Uploads that do not come as one file: inside a request, as the id of a file that code made, or in parts."""

import contextlib
import hashlib
import io
from collections.abc import Callable
from typing import BinaryIO

from cloche.containers.files.auditing import audit_refusal, auditing_refusal
from cloche.containers.service import Containers
from cloche.core.errors import ClocheError, InvalidInput, NotFound, TooLarge
from cloche.core.files import ContainerFile, Upload
from cloche.store.records.partial_uploads import PartialUpload as PartialUpload
from cloche.store.records.uploads import AUTOMATIC_KIND
from cloche.store.store import Store


class Files:
    def __init__(self, store: Store, containers: Containers) -> None:
        self._documents, self._containers, self._uploads = store.documents, containers, containers.uploads
        self._store, self.partial = store, store.partial_uploads

    def inline(self, tenant: str, name: str, content: bytes) -> Upload:
        """Replayed history repeats its attachments, so the same name and bytes give the same upload."""
        key = hashlib.sha256(hashlib.sha256(content).digest() + name.encode(errors="replace")).hexdigest()
        return self._once(tenant, key, lambda: self._uploads.add(tenant, name, io.BytesIO(content), automatic=True))

    def copied(self, tenant: str, file_id: str) -> Upload:
        """An upload that holds a container's file. It is the same each time, while anything uses it."""

        def copy() -> Upload:
            with self._containers.open_file(tenant, file_id) as content:
                return self._uploads.add(tenant, self._containers.file(tenant, file_id).name, content, automatic=True)

        return self._once(tenant, file_id, copy)

    def versions(self, tenant: str, container_id: str) -> list[ContainerFile]:
        """Every version of a container's files that has not been deleted, and its charts. Oldest first."""
        return self._store.files.history(self._containers.get(tenant, container_id).id)

    def audit_refusal(self, tenant: str, name: str, refusal: TooLarge, container_id: str | None) -> None:
        """`container_id` comes from the request, so it is recorded only if the tenant has such a container."""
        try:
            known = self._containers.get(tenant, container_id).id if container_id else None
        except ClocheError:
            known = None
        audit_refusal(self._store, tenant, name, refusal, known)

    def add_part(self, upload: PartialUpload, content: BinaryIO) -> None:
        with auditing_refusal(self._store, upload.actor, upload.name):
            self.partial.append(upload, content)

    def finish_partial(self, upload: PartialUpload, last: BinaryIO) -> Upload:
        """A temporary error keeps the parts, so the last can be sent again. A refusal removes them."""
        try:
            file = self._uploads.add(upload.actor, upload.name, self.partial.chunks(upload, last))
        except (InvalidInput, TooLarge):
            self.partial.discard(upload)
            raise
        self.partial.discard(upload)
        return file

    def _once(self, tenant: str, key: str, add: Callable[[], Upload]) -> Upload:
        if known := self._documents.get(tenant, AUTOMATIC_KIND, key):
            with contextlib.suppress(NotFound):
                return self._uploads.get(tenant, known["upload_id"])
        upload = add()
        self._documents.put(tenant, AUTOMATIC_KIND, key, {"upload_id": upload.id}, scope=upload.id)
        return upload
