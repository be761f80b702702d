"""What a command's exit code means. Scripts depend on these."""

from enum import IntEnum


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    BAD_INPUT = 2
    REFUSED = 3
    CANNOT_REPLAY = 4
