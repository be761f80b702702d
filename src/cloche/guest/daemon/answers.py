"""The two ways in which the daemon's handlers answer, other than with a plain value."""

from typing import NamedTuple


class NotYet(Exception):
    """The handler is called again whenever something has happened, until the host's `wait_s` is over."""


class WithBytes(NamedTuple):
    value: object
    payload: bytes
