"""Remembers which text came from uploads. That is kept in a file in `~`, so that it outlasts the upload itself, a
rollback and hibernation, and so that a child process finds it too.
"""

import contextlib
import hashlib
import itertools
import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from cloche.guest.formulas import scanning
from cloche.guest.processes import opened_to_read
from cloche.protocol.account import UPLOADED_TEXT, WORKSPACE

MAX_KEYS = 1_000_000
# Before a cell, only what takes milliseconds is read. The rest waits until a formula is about to be written.
_AT_ONCE_BYTES = 256 << 10
_AT_ONCE_PLAIN_BYTES = 64 << 20
_AT_ONCE_FILES = 50


@dataclass
class _Known:
    """`waiting` has each unread upload's path and size, by SHA-256. `unsure` says that one can no longer be read."""

    keys: set[str] = field(default_factory=set)
    read: set[str] = field(default_factory=set)
    waiting: dict[str, tuple[str, int]] = field(default_factory=dict)
    unsure: bool = False
    stamp: int | None = None


_known = _Known()


def note(uploads: Iterable[tuple[str, int, str]]) -> None:
    """Takes the path, size and SHA-256 of uploads, which may be known already."""
    _load()
    new = {sha256: (path, size) for path, size, sha256 in uploads if sha256 not in _known.read}
    for number, (sha256, (path, size)) in enumerate(new.items()):
        _known.waiting[sha256] = (path, size)
        with contextlib.suppress(OSError), opened_to_read(path) as file:
            if number < _AT_ONCE_FILES and size <= _AT_ONCE_PLAIN_BYTES and scanning.is_plainly_free(file):
                _mark_read(sha256)
            elif number < _AT_ONCE_FILES and size <= _AT_ONCE_BYTES:
                _read(sha256)
    if new:
        _save()


def catch_up(path: object = None) -> None:
    """Reads the waiting uploads; with `path`, only the one that is there."""
    _load()
    wanted = os.path.realpath(path) if isinstance(path, str | os.PathLike) else path
    if due := [sha256 for sha256, (own, _) in _known.waiting.items() if path is None or own == wanted]:
        for sha256 in due:
            _read(sha256)
        _save()


def may_hold(text: str) -> bool:
    catch_up()
    return _known.unsure or (bool(_known.keys) and not _known.keys.isdisjoint(scanning.keys_of_text(text)))


def _read(sha256: str) -> None:
    try:
        path = next(path for path in _places(*_known.waiting[sha256]) if _digest(path) == sha256)
        with opened_to_read(path) as file:
            keys = scanning.keys_in(file, path.name)
            while batch := set(itertools.islice(keys, 10_000)):
                _known.keys |= batch
                if len(_known.keys) > MAX_KEYS:
                    raise MemoryError
    except Exception:  # noqa: BLE001 - it is gone or too large, or its parser failed in a way of its own
        _known.keys, _known.unsure = set(), True
    _mark_read(sha256)


def _mark_read(sha256: str) -> None:
    _known.read.add(sha256)
    del _known.waiting[sha256]


def _places(path: str, size: int) -> Iterator[Path]:
    """Code may have moved it."""
    everywhere = itertools.chain([Path(path)], Path(WORKSPACE).rglob("*"))
    return (each for each in everywhere if each.is_file() and each.stat().st_size == size)


def _digest(path: Path) -> str:
    with opened_to_read(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _load() -> None:
    """Adds what another process, or this container before it slept, has saved."""
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        if (stamp := os.stat(UPLOADED_TEXT).st_mtime_ns) != _known.stamp:
            saved = json.loads(Path(UPLOADED_TEXT).read_bytes())
            _known.keys.update(saved["keys"])
            _known.read.update(saved["read"])
            waiting = _known.waiting | saved["waiting"]
            _known.waiting = {sha256: place for sha256, place in waiting.items() if sha256 not in _known.read}
            _known.unsure, _known.stamp = _known.unsure or saved["unsure"], stamp


def _save() -> None:
    """Most containers have nothing to remember, and so get no file."""
    if _known.keys or _known.waiting or _known.unsure or _known.stamp:
        partial = Path(f"{UPLOADED_TEXT}.{os.getpid()}")
        with contextlib.suppress(OSError):  # with a full disk, this process still knows
            partial.parent.mkdir(exist_ok=True)
            partial.write_text(json.dumps(vars(_known), default=sorted))
            _known.stamp = partial.replace(UPLOADED_TEXT).stat().st_mtime_ns
