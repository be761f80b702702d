"""The one gate that every upload passes."""

from typing import BinaryIO

from cloche.core.errors import InvalidInput, TooLarge
from cloche.core.policy import Policy
from cloche.core.sizes import format_size
from cloche.guard.files.formats.faults import Fault, Rejected
from cloche.guard.files.formats.sniffer import examine
from cloche.guard.files.secrets import has_secret, refuse_secrets

_MAX_SHOWN_NAME_CHARS = 120


def check_upload(
    name: str, content: BinaryIO, size: int, policy: Policy, *, held_bytes: int = 0, as_member: bool = False
) -> str:
    """The media type of a file that may come in, or else `InvalidInput` or `TooLarge` with a `Fault` as its code.

    `held_bytes` is what the container's other uploads add up to. `content` is left at its start, and never changed.
    With `as_member`, it may be whatever an archive may hold, such as a script or an empty file.
    """
    check_upload_size(name, size, policy, held_bytes=held_bytes)
    try:
        if size == 0 and not as_member and name.rpartition("/")[2] != "__init__.py":  # that one is meant to be empty
            raise Rejected(Fault.EMPTY, "is empty (0 bytes). Check that it was saved, and send it again")
        if has_secret(name):
            raise Rejected(Fault.SECRET, "has what looks like a credential in its name. Rename it")
        return examine(name, content, size, policy, refuse_secrets, as_member=as_member).media_type
    except Rejected as rejected:
        place = " in ".join(shown_name(part) for part in reversed([name, *rejected.members]))
        error = TooLarge if rejected.fault is Fault.OVERSIZED else InvalidInput
        raise error(f"{place} {rejected.reason}.", code=rejected.fault.value, param="file") from None


def check_upload_size(name: str, size: int, policy: Policy, *, held_bytes: int = 0) -> None:
    """The caps alone, for a file whose content has already passed."""
    if size > policy.max_file_bytes:
        found, limit = _told_apart(size, policy.max_file_bytes)
        raise TooLarge(f"{shown_name(name)} is {found}; the limit is {limit} (CLOCHE_MAX_FILE_BYTES).", param="file")
    if held_bytes + size > policy.max_input_bytes:
        found, limit = _told_apart(held_bytes + size, policy.max_input_bytes)
        raise TooLarge(
            f"{shown_name(name)} would bring the container's uploads to {found}; the limit is {limit} "
            "(CLOCHE_MAX_INPUT_BYTES). Delete a file, or use another container.",
            param="file",
        )


def shown_name(name: str) -> str:
    """A file's name as it may stand in a message or a log."""
    if has_secret(name):
        return "A file"
    shown = "".join(letter if letter.isprintable() else "?" for letter in name[: _MAX_SHOWN_NAME_CHARS + 1])
    return shown if len(shown) <= _MAX_SHOWN_NAME_CHARS else shown[:-1] + "…"


def _told_apart(size: int, limit: int) -> tuple[str, str]:
    if format_size(size) == format_size(limit):
        return f"{size:,} bytes", f"{limit:,} bytes"
    return format_size(size), format_size(limit)
