"""Saves a sandbox's files on the user's machine. Their names are hostile."""

import os
from collections.abc import Iterable
from pathlib import Path

from cloche.core.errors import InvalidInput, explain_os_error
from cloche.core.filenames import harmless_name

_MAX_DEPTH = 12


class Folder:
    """A folder that receives files. It is made at once, so that a bad one is reported before any work is done."""

    def __init__(self, path: Path) -> None:
        self._root = path
        self._written: set[str] = set()
        try:
            path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            cause = InvalidInput(f"Cannot make the folder {path}: {error.strerror}. Choose another.")
            raise explain_os_error(error) or cause from None
        if not os.access(path, os.W_OK | os.X_OK):
            raise InvalidInput(f"Cannot write in the folder {path}. Choose another.")

    def save(self, name: str, chunks: Iterable[bytes]) -> Path:
        """Replaces a file from an earlier run. Never follows a link, and never replaces what this object wrote."""
        *folders, last = map(harmless_name, name.split("/")[-_MAX_DEPTH:])
        parent = self._root
        for folder in folders:
            parent = self._free(parent / folder, as_folder=True)
            parent.mkdir(exist_ok=True)
        path = self._free(parent / last, as_folder=False)
        write_whole(path, chunks)
        self._written.add(str(path).casefold())
        return path

    def _free(self, wanted: Path, *, as_folder: bool) -> Path:
        path, number = wanted, 1
        while str(path).casefold() in self._written or path.is_symlink() or _is_other_kind(path, as_folder):
            number += 1
            path = wanted.with_stem(f"{wanted.stem}-{number}")
        return path


def _is_other_kind(path: Path, as_folder: bool) -> bool:
    return path.exists() and not (path.is_dir() if as_folder else path.is_file())


def write_whole(path: Path, chunks: Iterable[bytes]) -> None:
    """A download that fails leaves what was there before."""
    partial = path.with_name(f".{os.urandom(8).hex()}.partial")
    try:
        with partial.open("xb") as sink:
            sink.writelines(chunks)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
