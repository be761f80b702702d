"""A sandbox's whole file system, by absolute paths, as its user sees it. A running cell holds up none of this.

The guard judges a file both ways, as it would a member of an archive: a script, an empty file or data of an unknown
kind passes, and a program does not. A change is stored before it is acknowledged, or else with the running cell.
"""

import hashlib
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Annotated, Any, BinaryIO, Literal, cast

import msgspec

from cloche.containers.daemons.service import CHUNK_BYTES, decoded
from cloche.containers.files.auditing import audit_acceptance, auditing_refusal
from cloche.core.errors import Conflict, DaemonLost, Forbidden, InvalidInput, NotFound, TooLarge
from cloche.core.files import WORKSPACE, WORKSPACE_ALIAS, WORKSPACE_LINK
from cloche.core.ids import new_id
from cloche.core.policy import Policy
from cloche.core.sizes import KIB, format_size
from cloche.core.verdicts import ArtifactVerdict
from cloche.engine.engine import Engine
from cloche.guard.files.inputs import check_upload, check_upload_size
from cloche.guard.outputs.quarantine import judge_file

MAX_METADATA_BYTES = 4 * KIB
_Size = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]


class Entry(msgspec.Struct):
    """For a link, `target` is where it leads, and the rest describes that, where it exists."""

    path: str
    mode: Annotated[int, msgspec.Meta(ge=0, le=0xFFFF)]
    size: _Size
    mtime_s: float
    is_users: bool
    target: str | None
    metadata: dict[str, str]


class Change(msgspec.Struct):
    kind: Literal["create", "write", "remove", "rename", "chmod"]
    name: str
    entry: Entry | None = None


class _Opened(msgspec.Struct):
    inode: int
    size: _Size


@dataclass(frozen=True)
class FileSystem:
    engine: Engine
    tenant: str
    container_id: str

    def entry(self, path: str) -> Entry:
        return cast(Entry, self._value(Entry, "describe", path=path))

    def below(self, path: str, depth: int) -> list[Entry]:
        return cast(list[Entry], self._value(list[Entry], "list_folder", path=path, depth=depth))

    def make_folder(self, path: str) -> Entry:
        """Raises `Conflict` if it is there already."""
        made: Entry = self._value(Entry, "make_folder", path=path)
        self._keep()
        return made

    def move(self, source: str, destination: str) -> Entry:
        moved: Entry = self._value(Entry, "move", source=source, destination=destination)
        self._keep()
        return moved

    def remove(self, path: str) -> None:
        """As when a file is deleted by its id, its earlier versions go too. For that, a running cell must end."""
        self._value(None, "remove", path=path)
        name = _in_workspace(path)
        self._keep(after_the_cell=name is not None)
        with suppress(InvalidInput):  # code can make names that no caller could have had versions under
            if name:
                self.engine.containers.delete_versions(self.tenant, self.container_id, name)

    def write(self, files: Iterable[tuple[str, Iterable[bytes]]], metadata: Mapping[str, str]) -> list[Entry]:
        """Each file is a path and its chunks. Those before one that is refused are written."""
        if sum(len(name) + len(value) for name, value in metadata.items()) > MAX_METADATA_BYTES:
            raise InvalidInput(f"A file's metadata may be {format_size(MAX_METADATA_BYTES)}.", param="metadata")
        written = []
        try:
            for path, chunks in files:
                written.append(self._write(path, chunks, dict(metadata)))
        finally:
            if written:
                self._keep()
        return written

    def read(self, path: str) -> tuple[BinaryIO, int]:
        """A copy that has been judged, for the caller to close, and its size."""
        with ExitStack() as unless_given:
            copy, digest, first = unless_given.enter_context(self._spool()), hashlib.sha256(), None
            while True:
                answer, data = self._ask("read", {"path": path, "offset": copy.tell()})
                opened: _Opened = decoded(answer, _Opened)
                if (first := first or opened).inode != opened.inode:
                    raise Conflict(f"{path} was replaced while it was being read. Read it again.")
                if max(first.size, copy.tell() + len(data)) > (limit := self._policy.max_file_bytes):
                    raise TooLarge(f"{path} is over the limit of {format_size(limit)} (CLOCHE_MAX_FILE_BYTES).")
                copy.write(data)
                digest.update(data)
                if len(data) < CHUNK_BYTES:
                    break
            size = copy.tell()
            copy.seek(0)
            verdict, _ = judge_file(path.rpartition("/")[2], copy, size, self._policy, as_member=True)
            if verdict is not ArtifactVerdict.ACCEPTED and not self._is_accepted(path, digest.hexdigest()):
                raise Forbidden(
                    f"{path} is blocked ({verdict}) and cannot be read. Code in its sandbox can still use it.",
                    code=verdict.value,
                )
            unless_given.pop_all()
        return copy, size

    def watch(self, path: str, *, recursive: bool) -> str:
        """The watcher's id. It lasts until the sandbox is dropped."""
        self._value(None, "watch", id=(watcher_id := new_id("watch_")), path=path, recursive=recursive)
        return watcher_id

    def changes(self, watcher_id: str, *, with_entries: bool, wait_s: float = 0) -> list[Change]:
        """Those since the last call."""
        asked = {"id": watcher_id, "with_entries": with_entries}
        answer, _ = self.engine.containers.ask_daemon(self.tenant, self.container_id, "changes", asked, b"", wait_s)
        return decoded(answer, list[Change] | None) or []

    def unwatch(self, watcher_id: str) -> None:
        with suppress(DaemonLost):
            self.engine.containers.ask_daemon(self.tenant, self.container_id, "unwatch", {"id": watcher_id})

    @property
    def _policy(self) -> Policy:
        return self.engine.settings.policy_of(self.tenant)

    def _write(self, path: str, chunks: Iterable[bytes], metadata: dict[str, str]) -> Entry:
        store, digest, name = self.engine._store, hashlib.sha256(), _in_workspace(path) or path
        with self._spool() as copy:
            with auditing_refusal(store, self.tenant, name, self.container_id):
                for chunk in chunks:
                    check_upload_size(name, copy.tell() + len(chunk), self._policy)
                    copy.write(chunk)
                    digest.update(chunk)
                size = copy.tell()
                held_bytes = store.files.uploaded_bytes(self.container_id, except_path=f"{WORKSPACE}/{name}")
                media_type = self._through_the_gate(name, copy, size, held_bytes)
            self.engine.containers.expect_upload(self.tenant, self.container_id, name, digest.hexdigest(), media_type)
            for offset in range(0, size or 1, CHUNK_BYTES):
                asked = {"path": path, "offset": offset, "metadata": None if offset + CHUNK_BYTES < size else metadata}
                written: Entry = decoded(self._ask("write", asked, copy.read(CHUNK_BYTES))[0], Entry)
        audit_acceptance(store, self.tenant, name, digest.hexdigest(), self.container_id)
        return written

    def _through_the_gate(self, name: str, content: BinaryIO, size: int, held_bytes: int) -> str | None:
        """Its media type, if any API would have taken it. What only this one takes, only this one gives out."""
        content.seek(0)
        with suppress(InvalidInput):
            return check_upload(name, content, size, self._policy, held_bytes=held_bytes)
        check_upload(name, content, size, self._policy, held_bytes=held_bytes, as_member=True)
        return None

    def _is_accepted(self, path: str, sha256: str) -> bool:
        """As is a workbook whose macros all came in an upload."""
        with suppress(NotFound):
            file = self.engine.containers.file_at(self.tenant, self.container_id, _in_workspace(path) or "")
            return file.sha256 == sha256 and file.verdict is ArtifactVerdict.ACCEPTED
        return False

    def _spool(self) -> BinaryIO:
        return cast(BinaryIO, tempfile.SpooledTemporaryFile(CHUNK_BYTES, dir=str(self.engine.settings.home)))

    def _keep(self, *, after_the_cell: bool = False) -> None:
        self.engine.containers.keep_files(self.tenant, self.container_id, after_the_cell)

    def _value(self, kind: Any, name: str, **arguments: object) -> Any:
        return decoded(self._ask(name, arguments)[0], kind)

    def _ask(self, name: str, arguments: dict[str, Any], payload: bytes = b"") -> tuple[bytes, bytes]:
        return self.engine.containers.ask_daemon(self.tenant, self.container_id, name, arguments, payload, wakes=True)


def _in_workspace(path: str) -> str | None:
    roots = (WORKSPACE, WORKSPACE_ALIAS, WORKSPACE_LINK)
    return next((path.removeprefix(f"{root}/") for root in roots if path.startswith(f"{root}/")), None)
