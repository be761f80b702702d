"""What an archive's member may be called, and what it may be."""

import re

from cloche.guard.files.formats.faults import Fault, Rejected

_MAX_NAME_CHARS = 4096
_ABSOLUTE = re.compile(r"/|[A-Za-z]:")
_DESKTOP_LITTER = re.compile(r"(?:.*/)?(?:\._[^/]*|\.DS_Store|Thumbs\.db)", re.DOTALL)


class Listing:
    """The members of one archive. Refuses a name that would unpack outside its folder or over another member."""

    def __init__(self) -> None:
        self._seen: set[int] = set()

    def add(self, name: str, *, folder: bool) -> None:
        path = name.replace("\\", "/")
        parts = tuple(part for part in path.split("/") if part not in ("", "."))
        if len(name) > _MAX_NAME_CHARS or "\0" in name or not (parts or folder):
            raise unsafe(name, "has a name that no file can have")
        if ".." in parts or (parts and _ABSOLUTE.match(path)):
            raise unsafe(name, "would unpack outside the archive's folder")
        if not folder:
            if hash(parts) in self._seen:
                raise unsafe(name, "is there twice")
            self._seen.add(hash(parts))


def is_desktop_litter(name: str) -> bool:
    """Finder and Explorer slip these into archives unasked."""
    return _DESKTOP_LITTER.fullmatch(name) is not None


def unsafe(name: str, reason: str) -> Rejected:
    rejected = Rejected(Fault.UNSAFE_ARCHIVE, f"{reason}. Pack plain files under relative names")
    rejected.members.append(name)
    return rejected
