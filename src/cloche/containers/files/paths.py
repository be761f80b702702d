"""Paths in a workspace: how they are shown, and which are offered as results."""

from cloche.core.filenames import MAX_NAME_BYTES
from cloche.core.files import WORKSPACE


def prefixed(prefix: str, name: str) -> str:
    """`prefix-name`, shortened in front of its extension where the two are too long for one name."""
    stem, dot, extension = name.rpartition(".")
    stem, ending = (stem, dot + extension) if dot and len(extension) <= 16 else (name, "")
    room = MAX_NAME_BYTES - len(ending.encode())
    return f"{prefix}-{stem}".encode()[:room].decode(errors="ignore") + ending


def is_scratch(path: bytes) -> bool:
    """In /tmp, /dev/shm or the home folder. A manifest has these by absolute path, which no caller can name."""
    return path.startswith(b"/")


def shown(path: bytes) -> str:
    """Bytes that are not UTF-8 appear as `\\xe9`."""
    return ("" if is_scratch(path) else f"{WORKSPACE}/") + path.decode(errors="backslashreplace")


def is_offered(path: bytes) -> bool:
    """What tools leave in scratch folders, `__pycache__` and hidden folders is kept, but is no result."""
    return not is_scratch(path) and not any(
        folder == b"__pycache__" or folder.startswith(b".") for folder in path.split(b"/")[:-1]
    )


def parents(path: bytes) -> list[bytes]:
    parts = path.split(b"/")
    return [b"/".join(parts[:depth]) for depth in range(1, len(parts))]
