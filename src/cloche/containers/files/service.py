"""Callers' ways to a container's files. None of them wakes it."""

import time
from contextlib import suppress
from dataclasses import replace
from typing import BinaryIO

from cloche.containers.files import paths
from cloche.containers.files.auditing import audit_acceptance, auditing_refusal
from cloche.containers.files.uploads import Content, Uploads, through_the_gate
from cloche.containers.owned.container import OwnedContainer
from cloche.containers.owned.owner import Owner
from cloche.containers.owned.shared import Shared
from cloche.core.errors import Forbidden, InvalidInput
from cloche.core.filenames import as_typed, checked_path
from cloche.core.files import WORKSPACE, ContainerFile
from cloche.core.ids import new_id
from cloche.core.paging import Page, Window
from cloche.core.verdicts import ArtifactVerdict
from cloche.sandbox.interface import Kind, SandboxLost
from cloche.store.blobs.blobs import Blob, Staging
from cloche.store.records import uses
from cloche.store.records.files import Kept, Revision, no_such_file
from cloche.store.sql.database import paced

_FILE_MODE = 0o644


class ContainerFiles:
    """The part of `Containers` that deals in files."""

    def __init__(self, shared: Shared, owner: Owner) -> None:
        self._settings, self._store, self._owner = shared.settings, shared.store, owner
        self.uploads = Uploads(shared.settings, shared.store)

    def put_file(
        self, tenant: str, container_id: str, name: str, content: Content, *, as_member: bool = False
    ) -> ContainerFile:
        """`name` may have folders. A file that is already there is replaced, and its old version stays.

        With `as_member` it is judged as part of an archive would be, so it may be a script, or empty.
        """
        path, policy = checked_path(as_typed(name)), self._settings.policy_of(tenant)
        self._store.containers.get(tenant, container_id)
        with auditing_refusal(self._store, tenant, name, container_id), self._store.blobs.staging(tenant) as staging:
            blob, media_type = through_the_gate(staging, path.decode(), content, policy, as_member=as_member)
            staging.publish()
            file = self._put(tenant, container_id, path, blob, media_type, staging)
        audit_acceptance(self._store, tenant, file.name, blob.sha256, container_id)
        return file

    def put_copy(self, tenant: str, container_id: str, name: str, owner: str, file: ContainerFile) -> ContainerFile:
        """Of a file that `owner` may download. It was judged already, and the gate refuses some that code may write."""
        path = checked_path(as_typed(name))
        self._store.containers.get(tenant, container_id)
        with self.open_file(owner, file.id) as content, self._store.blobs.staging(tenant) as staging:
            blob = staging.add(content, file.bytes)
            staging.publish()
            return self._put(tenant, container_id, path, blob, file.media_type, staging)

    def _put(
        self, tenant: str, container_id: str, path: bytes, blob: Blob, media_type: str, staging: Staging | None
    ) -> ContainerFile:
        with self._owner.hold(tenant, container_id) as (_, owned):
            return self._add(owned, path, blob, media_type, staging)

    def attach(self, tenant: str, container_id: str, upload_id: str, *, prefixed: bool = True) -> ContainerFile:
        """Puts an upload at /mnt/data/{file-id}-{name}. Attaching it again changes nothing."""
        upload = self.uploads.get(tenant, upload_id)
        path = checked_path(as_typed(paths.prefixed(upload.id, upload.name) if prefixed else upload.name))

        def attached() -> ContainerFile | None:
            # A file whose name has the upload's id is not replaced, because code may have changed it.
            file = self._store.files.at(tenant, container_id, paths.shown(path))
            return file if file and (prefixed or file.sha256 == upload.sha256) else None

        if file := attached():
            return file
        with self._owner.hold(tenant, container_id) as (_, owned):
            blob = Blob(upload.sha256, upload.bytes)
            with auditing_refusal(self._store, tenant, upload.name, container_id):
                return attached() or self._add(owned, path, blob, upload.media_type, None, upload_id)

    def _add(
        self,
        owned: OwnedContainer,
        path: bytes,
        blob: Blob,
        media_type: str,
        staging: Staging | None,
        upload_id: str | None = None,
    ) -> ContainerFile:
        from cloche.guard.files.inputs import check_upload_size  # slow to import

        file = ContainerFile(
            id=new_id("cfile_"),
            container_id=owned.id,
            path=paths.shown(path),
            bytes=blob.size,
            media_type=media_type,
            sha256=blob.sha256,
            source="user",
            created_at=time.time(),
        )
        held_bytes = self._store.files.uploaded_bytes(owned.id, except_path=file.path)
        check_upload_size(file.name, blob.size, self._settings.policy_of(owned.tenant), held_bytes=held_bytes)
        record = owned.record
        kept = Kept(path, Kind.FILE, _FILE_MODE, blob.size, time.time_ns(), sha256=blob.sha256, file_id=file.id)
        revision = record.manifest.adding(kept)
        revision.versions.append(file)
        with record.writing(staging, last_active_at=file.created_at) as connection:
            if upload_id:
                self._store.uploads.get(owned.tenant, upload_id, connection)  # its bytes are still held
                uses.add(self._store.database, connection, owned.tenant, owned.id, [upload_id])
            self._store.files.revise(connection, record.container, revision)
        _impose(owned, revision)
        return file

    def escaped_copy(self, tenant: str, container_id: str, file_id: str) -> ContainerFile:
        """A copy of a CSV file in which no cell runs as a formula. It is not put in the workspace either."""
        from cloche.guard.files import formulas
        from cloche.guard.files.formats.content import Extent

        file = self.file(tenant, file_id)
        if file.container_id != container_id:
            raise no_such_file(file_id)
        with self.open_file(tenant, file_id) as content, self._store.blobs.staging(tenant) as staging:
            if file.media_type not in formulas.MEDIA_TYPES:
                raise InvalidInput(f"{file.id} is {file.media_type}; only CSV and TSV are escaped.", param="file_id")
            blob = staging.add(formulas.escaped(Extent(content, file.bytes).chunks()), 2 * file.bytes)
            stem, _, suffix = file.name.rpartition(".")
            path = paths.shown(checked_path(f"{stem}.escaped.{suffix}"))
            copy = replace(file, id=new_id("cfile_"), path=path, bytes=blob.size, sha256=blob.sha256)
            copy = replace(copy, source="assistant", created_at=time.time())
            with staging.commit() as connection:
                self._store.containers.lock(connection, tenant, container_id)
                self._store.files.add_loose(connection, tenant, copy)
        return copy

    def files(self, tenant: str, container_id: str, window: Window) -> Page[ContainerFile]:
        """The current version of each file."""
        self._store.containers.get(tenant, container_id)
        return self._store.files.list(tenant, container_id, window)

    def current_files(self, tenant: str, container_id: str) -> list[ContainerFile]:
        self._store.containers.get(tenant, container_id)
        return self._store.files.current(container_id)

    def unchanged_since(self, tenant: str, container_id: str) -> dict[str, float]:
        """By path, when each upload got the bytes that it has now. Uploading the same bytes again changes nothing."""
        self._store.containers.get(tenant, container_id)
        first: dict[str, ContainerFile] = {}
        for file in self._store.files.history_of_uploads(container_id):
            if file.path not in first or not file.sha256 or file.sha256 != first[file.path].sha256:
                first[file.path] = file
        return {path: file.created_at for path, file in first.items()}

    def entries(self, tenant: str, container_id: str) -> list[Kept]:
        """Every stored path in /mnt/data, with the folders, links and hidden files that are not offered as files."""
        self._store.containers.get(tenant, container_id)
        return [kept for kept in self._store.files.manifest(container_id) if not paths.is_scratch(kept.path)]

    def file(self, tenant: str, file_id: str) -> ContainerFile:
        return self._store.files.get(tenant, file_id)

    def file_at(self, tenant: str, container_id: str, path: str) -> ContainerFile:
        """`path` is below /mnt/data, with or without that."""
        parts = [part for part in path.removeprefix(WORKSPACE + "/").split("/") if part not in ("", ".")]
        given = "/".join([WORKSPACE, *parts])
        for spelling in dict.fromkeys((given, as_typed(given))):
            if file := self._store.files.at(tenant, container_id, spelling):
                return file
        self._store.containers.get(tenant, container_id)
        raise no_such_file(path)

    def open_file(self, tenant: str, file_id: str) -> BinaryIO:
        file = self.file(tenant, file_id)
        if file.verdict is not ArtifactVerdict.ACCEPTED or file.sha256 is None:
            raise Forbidden(
                f"The file {file.id} is blocked ({file.verdict}) and cannot be downloaded. Code in its container can "
                "still use it: have it saved as an allowed type, within the size limit.",
                code=file.verdict.value,
            )
        return self._store.blobs.open(tenant, file.sha256)

    def delete_file(self, tenant: str, container_id: str, file_id: str) -> None:
        """Deleting the current version takes the file out of the workspace, and its earlier versions with it."""
        with self._owner.hold(tenant, container_id) as (_, owned):
            file, record = self.file(tenant, file_id), owned.record
            if file.container_id != container_id:
                raise no_such_file(file_id)
            revision = Revision(old=[kept for kept in record.manifest.kept.values() if kept.file_id == file_id])
            versions = self._store.files.versions(container_id, file.path) if revision.old else [file]
            with record.writing(last_active_at=time.time()) as connection:
                self._store.files.revise(connection, record.container, revision)
                self._store.files.remove(connection, [version.id for version in versions])
                self._store.deletion.quotations(connection, tenant, container_id, [file])
            _impose(owned, revision)
        self._store.blobs.collect(tenant)

    def delete_versions(self, tenant: str, container_id: str, name: str) -> None:
        """Delete the earlier versions of a file, or of the files in a folder, after its removal from the workspace."""
        self._store.containers.get(tenant, container_id)
        gone = self._store.files.superseded(container_id, paths.shown(checked_path(name)))
        for batch in paced(self._store.database, gone):
            with self._store.database.write() as connection:
                self._store.containers.locked(connection, tenant, container_id)
                self._store.files.remove(connection, [file.id for file in batch])
                self._store.deletion.quotations(connection, tenant, container_id, batch)
        self._store.blobs.collect(tenant)


def _impose(owned: OwnedContainer, revision: Revision) -> None:
    owned.record.manifest.impose(revision)
    with suppress(SandboxLost):  # the next cell finds that out, and its sandbox gets the file
        owned.place_files()
