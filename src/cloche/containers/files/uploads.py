"""Files that a tenant uploads once and attaches to any of its containers."""

import time
from collections.abc import Iterable
from typing import BinaryIO

from cloche.containers.files.auditing import audit_acceptance, auditing_refusal
from cloche.core.errors import TooLarge
from cloche.core.filenames import checked_path
from cloche.core.files import Upload
from cloche.core.ids import new_id
from cloche.core.paging import Page, Window
from cloche.core.policy import Policy
from cloche.core.settings import Settings
from cloche.core.sizes import format_size
from cloche.store.blobs.blobs import Blob, Staging
from cloche.store.store import Store

Content = BinaryIO | Iterable[bytes]
# How long a file that came inside a request is kept if nothing comes to use it, as when the request is refused.
_UNUSED_S = 600


def through_the_gate(
    staging: Staging, name: str, content: Content, policy: Policy, *, as_member: bool = False
) -> tuple[Blob, str]:
    """Stage a caller's file and judge the staged copy. Returns it with its media type."""
    from cloche.guard.files.inputs import check_upload, check_upload_size, shown_name  # slow to import

    if (size := _size_ahead(content)) is not None:
        check_upload_size(name, size, policy)
    try:
        blob = staging.add(content, policy.max_file_bytes)
    except TooLarge:
        limit = format_size(policy.max_file_bytes)
        raise TooLarge(
            f"{shown_name(name)} is over the limit of {limit} (CLOCHE_MAX_FILE_BYTES).", param="file"
        ) from None
    with staging.open(blob) as staged:
        return blob, check_upload(name, staged, blob.size, policy, as_member=as_member)


def _size_ahead(content: Content) -> int | None:
    if not (hasattr(content, "seek") and hasattr(content, "tell")):
        return None
    try:
        start: int = content.tell()
        content.seek(0, 2)
        end: int = content.tell()
        content.seek(start)
    except OSError:  # a pipe
        return None
    return end - start


class Uploads:
    def __init__(self, settings: Settings, store: Store) -> None:
        self._settings, self._store = settings, store

    def add(
        self,
        tenant: str,
        name: str,
        content: Content,
        purpose: str = "user_data",
        *,
        keep_s: float | None = None,
        automatic: bool = False,
    ) -> Upload:
        """Of a name with folders, the last part is kept. An `automatic` one is deleted with its last user."""
        keep_s = _UNUSED_S if automatic else keep_s
        name = checked_path(name).decode().rpartition("/")[2]
        with auditing_refusal(self._store, tenant, name), self._store.blobs.staging(tenant) as staging:
            blob, media_type = through_the_gate(staging, name, content, self._settings.policy_of(tenant))
            upload = Upload(
                id=new_id("file-"),
                name=name,
                bytes=blob.size,
                media_type=media_type,
                sha256=blob.sha256,
                purpose=purpose,
                created_at=(now := time.time()),
                expires_at=keep_s and now + keep_s,
            )
            with staging.commit() as connection:
                self._store.uploads.add(connection, tenant, upload, automatic=automatic)
        audit_acceptance(self._store, tenant, name, upload.sha256)
        return upload

    def get(self, tenant: str, upload_id: str) -> Upload:
        return self._store.uploads.get(tenant, upload_id)

    def list(self, tenant: str, window: Window, purpose: str | None = None) -> Page[Upload]:
        return self._store.uploads.list(tenant, window, purpose)

    def open(self, tenant: str, upload_id: str) -> BinaryIO:
        return self._store.blobs.open(tenant, self.get(tenant, upload_id).sha256)

    def delete(self, tenant: str, upload_id: str) -> None:
        """Containers that it was attached to keep their copies."""
        self._store.deletion.upload(tenant, upload_id)
        self._store.blobs.collect(tenant)
