"""How much one file may unpack to, shared by every archive nested in it."""

from collections.abc import Iterable, Iterator

from cloche.core.policy import Policy
from cloche.core.sizes import GIB, MIB, format_size
from cloche.guard.files.formats.faults import Fault, Rejected

MAX_MEMBERS = 20_000
MAX_DEPTH = 4  # a workbook in a ZIP in a tar in a gzip
# The ratio only ever adds room: an honest table of one repeated value packs 670 to 1.
_USUAL_RATIO = 100
# Office XML is tens of times its file's size, so a small `max_file_bytes` must not apply to it.
_LEAST_OFFICE_BYTES, _MOST_OFFICE_BYTES = 128 * MIB, 4 * GIB


class Room:
    """Bytes that may still be unpacked. They are counted as they come, whatever the headers say."""

    def __init__(self, total_bytes: int, member_bytes: int, setting: str = "") -> None:
        self._total_bytes = self._left_bytes = total_bytes
        self._member_bytes = member_bytes
        self._setting = setting

    def expect(self, total_bytes: int, largest_bytes: int) -> None:
        """Refuse at once what is already declared to be too large."""
        if largest_bytes > self._member_bytes or total_bytes > self._left_bytes:
            limit = self._member_bytes if largest_bytes > self._member_bytes else self._total_bytes
            reason = (
                f"unpacks to more than the limit of {format_size(limit)}{self._setting}. Split it into smaller files"
            )
            raise Rejected(Fault.OVERSIZED, reason)

    def counted(self, chunks: Iterable[bytes], *, one_file: bool = True) -> Iterator[bytes]:
        size = 0
        for chunk in chunks:
            size += len(chunk)
            self.expect(len(chunk), size if one_file else 0)
            self._left_bytes -= len(chunk)
            yield chunk


class Allowance:
    def __init__(self, packed_bytes: int, policy: Policy) -> None:
        usual_bytes = packed_bytes * _USUAL_RATIO
        total_bytes = max(policy.max_file_bytes, min(usual_bytes, policy.max_input_bytes))
        office_bytes = max(_LEAST_OFFICE_BYTES, min(usual_bytes, _MOST_OFFICE_BYTES))
        self.archives = Room(total_bytes, policy.max_file_bytes, " (CLOCHE_MAX_FILE_BYTES, CLOCHE_MAX_INPUT_BYTES)")
        self.office = Room(office_bytes, office_bytes)
        self._members = 0

    def count_members(self, count: int) -> None:
        self._members += count
        if self._members > MAX_MEMBERS:
            raise too_many_members()


def too_many_members() -> Rejected:
    return Rejected(Fault.OVERSIZED, f"has more than {MAX_MEMBERS:,} members. Split it into smaller archives")
