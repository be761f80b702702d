"""The workspace, as calls that the host can make. Paths and link targets travel as hexadecimal."""

import contextlib
import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any, BinaryIO

from cloche.linux.workspace import Folder
from cloche.protocol.packets import PIECE_BYTES, from_row, to_row


class Files:
    """`send` puts bytes in front of the current call's reply."""

    def __init__(self, workspace: Folder, send: Callable[[bytes], None]) -> None:
        self._workspace = workspace
        self._send = send
        self._open = contextlib.ExitStack()
        self._file: BinaryIO | None = None
        self._failure: OSError | None = None

    def scan(self) -> bool:
        scan = self._workspace.scan()
        listing = json.dumps([to_row(entry) for entry in scan.entries]).encode()
        for start in range(0, len(listing), PIECE_BYTES):
            self._send(listing[start : start + PIECE_BYTES])
        return scan.complete

    def open(self, path: str) -> None:
        self.close()
        self._file = self._open.enter_context(self._workspace.open(bytes.fromhex(path)))

    def read(self, offset: int, size: int) -> None:
        if self._file:
            self._file.seek(offset)
            self._send(self._file.read(size))

    def close(self) -> None:
        self._file = self._failure = None
        self._open.close()

    def create(self, row: Any) -> None:
        """Its content follows as data, and then `finish`."""
        self.close()
        self._file = self._open.enter_context(self._workspace.create(from_row(row)))

    def receive(self, data: bytes) -> None:
        try:
            if self._file and not self._failure:
                self._file.write(data)
        except OSError as error:
            self._failure = error

    def finish(self, row: Any) -> list[Any]:
        entry, file, failure = from_row(row), self._file, self._failure
        self._file = self._failure = None
        with self._open:
            if failure or not file:
                raise failure or FileNotFoundError
            return to_row(self._workspace.settle(replace(entry, stamp=None), file))

    def put(self, row: Any) -> list[Any]:
        return to_row(self._workspace.put(from_row(row)))

    def remove(self, path: str) -> None:
        self._workspace.remove(bytes.fromhex(path))
