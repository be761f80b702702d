"""Paths in a workspace: those that callers may name, how they are shown, and which are offered as results."""

from cloche.core.errors import InvalidInput
from cloche.core.files import WORKSPACE

MAX_NAME_BYTES = 255
MAX_PATH_BYTES = 1024
MAX_DEPTH = 32


def checked(name: str) -> bytes:
    """A caller's name for a file, with or without folders and /mnt/data, as a path below the workspace."""
    relative = name.removeprefix(WORKSPACE + "/")
    parts = [part for part in relative.split("/") if part not in ("", ".")]
    path = "/".join(parts).encode(errors="replace")
    if not parts or relative.endswith("/"):
        fault = "is missing"
    elif relative.startswith("/") or ".." in relative.replace("\\", "/").split("/"):
        fault = f"leads out of {WORKSPACE}"
    elif any(letter < " " or letter == "\x7f" or "\ud800" <= letter <= "\udfff" for letter in name):
        fault = "has a control character, or is not valid Unicode"
    elif len(path) > MAX_PATH_BYTES or max(map(len, path.split(b"/"))) > MAX_NAME_BYTES:
        fault = f"is too long: the limit is {MAX_NAME_BYTES} bytes, and {MAX_PATH_BYTES} with its folders"
    elif len(parts) > MAX_DEPTH:
        fault = f"is more than {MAX_DEPTH} folders deep"
    else:
        return path
    raise InvalidInput(
        f"The file's name {fault}. Use one such as sales.csv or data/sales.csv.", code="invalid_name", param="file"
    )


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
