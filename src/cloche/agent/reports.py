"""Reads the text of the reports that an answer delivers. They are hostile files, so a throwaway sandbox parses them."""

import posixpath
from collections.abc import Sequence
from contextlib import suppress

import msgspec

from cloche.containers.service import Containers
from cloche.core.errors import ClocheError
from cloche.core.executions import Cell, Execution
from cloche.core.files import WORKSPACE, ContainerFile
from cloche.guard.deliveries.files import is_deliverable
from cloche.guard.draft import Document
from cloche.guard.outputs.visible import visible

SUFFIXES = (".docx", ".pptx", ".pdf", ".html", ".htm")
MAX_REPORTS = 50
MAX_REPORT_CHARS = 200_000
TIMEOUT_S = 20
_AT_ONCE = 10


class _Reply(msgspec.Struct):
    text: str = ""
    whole: bool = False


class Reports:
    """For one answer. A file is read once, however often the answer is judged."""

    def __init__(self, containers: Containers, tenant: str) -> None:
        self._containers, self._tenant = containers, tenant
        self._read: dict[str | None, _Reply] = {}

    def delivered(self, answer: str, files: Sequence[ContainerFile], executions: Sequence[Execution]) -> list[Document]:
        """Those that this turn made, and earlier ones that the answer names."""
        made = {file.id for execution in executions for file in execution.files}
        reports = [
            file
            for file in files
            if file.name.lower().endswith(SUFFIXES)
            and file.source != "user"
            and is_deliverable(file)
            and (file.id in made or posixpath.basename(file.name) in answer)
        ]
        unread = [file for file in reports[:MAX_REPORTS] if file.sha256 not in self._read]
        for start in range(0, len(unread), _AT_ONCE):
            self._look(unread[start : start + _AT_ONCE])
        replies = [self._read.get(file.sha256, _Reply()) for file in reports]
        return [
            Document(file.name, visible(reply.text[:MAX_REPORT_CHARS]), reply.whole)
            for file, reply in zip(reports, replies, strict=True)
        ]

    def _look(self, files: Sequence[ContainerFile]) -> None:
        blobs = {
            f"{index}{posixpath.splitext(file.name)[1].lower()}": file.sha256 or "" for index, file in enumerate(files)
        }
        paths = [f"{WORKSPACE}/{name}" for name in blobs]
        code = f"from cloche.guest.profiles.report_text import main\nmain({paths!r}, {MAX_REPORT_CHARS})"
        self._read |= {file.sha256: _Reply() for file in files}
        with suppress(ClocheError, msgspec.DecodeError):  # the guard says which were not read
            lines = self._containers.run_once(self._tenant, Cell(code, timeout_s=TIMEOUT_S), blobs).stdout.split("\n")
            for file, line in zip(files, lines, strict=False):
                self._read[file.sha256] = msgspec.json.decode(line, type=_Reply)
