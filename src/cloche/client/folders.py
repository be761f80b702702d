"""Saves a sandbox's files on the user's machine. Their names are hostile, and the user's own files are never lost."""

import hashlib
import itertools
import logging
import os
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from pathlib import Path

import platformdirs

from cloche.core.errors import InvalidInput, explain_os_error
from cloche.core.filenames import harmless_name

_MAX_DEPTH = 12
_log = logging.getLogger("cloche.client")


class Folder:
    """A folder that receives files. It is made at once, so that a bad one is reported before any work is done.

    `inputs` count as the user's own even if cloche once saved them. `say` is told of each file that was moved aside.
    """

    def __init__(self, path: Path, inputs: Collection[Path] = (), say: Callable[[str], None] = _log.warning) -> None:
        self._root, self._say = path, say
        self._inputs = {each.resolve() for each in inputs}
        self._written: set[str] = set()
        try:
            path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            cause = InvalidInput(f"Cannot make the folder {path}: {error.strerror}. Choose another.")
            raise explain_os_error(error) or cause from None
        if not os.access(path, os.W_OK | os.X_OK):
            raise InvalidInput(f"Cannot write in the folder {path}. Choose another.")

    def save(self, name: str, chunks: Iterable[bytes]) -> Path:
        """Never follows a link, and never replaces what this object wrote."""
        *folders, last = map(harmless_name, name.split("/")[-_MAX_DEPTH:])
        parent = self._root
        for folder in folders:
            parent = self._free(parent / folder, as_folder=True)
            parent.mkdir(exist_ok=True)
        path = self._free(parent / last, as_folder=False)
        aside = write_whole(path, chunks, is_input=path.resolve() in self._inputs, say=self._say)
        self._written.update(str(each).casefold() for each in (path, aside) if each)
        return path

    def _free(self, wanted: Path, *, as_folder: bool) -> Path:
        path, number = wanted, 1
        while str(path).casefold() in self._written or path.is_symlink() or _is_other_kind(path, as_folder):
            number += 1
            path = wanted.with_stem(f"{wanted.stem}-{number}")
        return path


def _is_other_kind(path: Path, as_folder: bool) -> bool:
    return path.exists() and not (path.is_dir() if as_folder else path.is_file())


def write_whole(
    path: Path, chunks: Iterable[bytes], *, is_input: bool = False, say: Callable[[str], None] = _log.warning
) -> Path | None:
    """Replaces only what cloche saved there and nobody has changed since. Returns where any other file was moved.

    A download that fails leaves what was there before.
    """
    partial, aside = path.with_name(f".{os.urandom(8).hex()}.partial"), None
    try:
        with partial.open("xb") as sink:
            sink.writelines(chunks)
        new, old = _digest(partial), _digest(path)
        if old and old == new:
            return None  # and no mark is made: a user's file that came back unchanged is still the user's
        if os.path.lexists(path) and (is_input or not old or not os.path.exists(_mark(path, old))):
            aside = path.rename(_backup_name(path))
            say(f"Moved your {path} to {aside}, so that it is not overwritten.")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    with suppress(OSError):  # without its mark, the file is only moved aside next time
        _mark(path, old).unlink(missing_ok=True)
        _mark(path, new).parent.mkdir(parents=True, exist_ok=True)
        _mark(path, new).touch()
    return aside


def _digest(path: Path) -> bytes:
    """Empty unless it is a plain file that can be read."""
    with suppress(OSError):
        if path.is_file() and not path.is_symlink():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").digest()
    return b""


def _mark(path: Path, digest: bytes) -> Path:
    """An empty file whose being there says that cloche saved this content at this path."""
    name = hashlib.sha256(digest + os.fsencode(path.parent.resolve() / path.name)).hexdigest()
    return platformdirs.user_state_path("cloche") / "saved" / name


def _backup_name(path: Path) -> Path:
    endings = ("" if number == 1 else f"-{number}" for number in itertools.count(1))
    names = (path.with_name(f"{path.stem}.backup{ending}{path.suffix}") for ending in endings)
    return next(name for name in names if not os.path.lexists(name))
