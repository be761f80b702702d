"""A container's uploads, as the originals of the files that code wrote: their macros, and what an edit dropped."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import BinaryIO

from cloche.core.errors import Damaged, NotFound
from cloche.core.files import ContainerFile
from cloche.core.policy import Policy
from cloche.guard.caveats.lineage import Flaw
from cloche.store.store import Store

_MAX_COMPARED = 20
_WORKBOOKS = (".spreadsheetml.sheet", "excel.sheet.macroenabled.12")


class Originals:
    """For one scan. Nothing is read until a file with macros, or a workbook, needs it."""

    def __init__(self, store: Store, tenant: str, container_id: str, policy: Policy) -> None:
        self._store, self._tenant, self._container_id, self._policy = store, tenant, container_id, policy
        self._macros: set[str] = set()
        self._unread = self._macros_of_each()

    def had_macros(self, macros: frozenset[str]) -> bool:
        while not macros <= self._macros and (more := next(self._unread, None)) is not None:
            self._macros |= more
        return macros <= self._macros

    def flaws_of(self, name: str, media_type: str, content: BinaryIO) -> Iterator[Flaw]:
        """A workbook is an edit of the upload that it replaced, or else of the latest that it comes from."""
        if not media_type.endswith(_WORKBOOKS):
            return
        from cloche.guard.files.workbook_contents import contents_of

        made = contents_of(content)
        if made.without_result:
            yield Flaw("uncalculated", made.without_result, made.counts["formulas"], file=name)
        workbooks = [file for file in reversed(self._uploads) if file.media_type.endswith(_WORKBOOKS)]
        for file in sorted(workbooks, key=lambda file: file.name != name)[:_MAX_COMPARED]:
            with suppress(Damaged, NotFound), self._open(file) as original:
                if file.name == name or made.comes_from(contents_of(original, briefly=True)):
                    if lost := made.lacking(contents_of(original)):
                        yield Flaw("parts_dropped", file=name, what=file.name, columns=tuple(lost))
                    return

    @cached_property
    def _uploads(self) -> list[ContainerFile]:
        return self._store.files.given(self._container_id)

    def _open(self, file: ContainerFile) -> BinaryIO:
        return self._store.blobs.open(self._tenant, file.sha256 or "")

    def _macros_of_each(self) -> Iterator[frozenset[str]]:
        yield from map(self._macros_of, sorted(self._uploads, key=lambda file: file.bytes))

    def _macros_of(self, file: ContainerFile) -> frozenset[str]:
        from cloche.guard.files.formats.faults import Rejected
        from cloche.guard.files.formats.sniffer import examine

        if file.media_type.startswith(("application/", "message/")):
            with suppress(Rejected, Damaged, NotFound), self._open(file) as content:
                return examine(file.name, content, file.bytes, self._policy).macros
        return frozenset()
