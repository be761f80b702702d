"""SIGINT from the host stops user code, and never the interpreter's own work."""

import _signal  # `signal` wraps each number in an enum, at the price of pages that every cell would copy
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_allowed = False
_arrived = False


def arrived() -> bool:
    """Whether an interrupt has come since `reset`."""
    return _arrived


def reset() -> None:
    """Also undoes whatever earlier code did to the handler or the mask."""
    global _allowed, _arrived
    _allowed = _arrived = False
    _signal.signal(_signal.SIGINT, _handle)
    _signal.pthread_sigmask(_signal.SIG_UNBLOCK, (_signal.SIGINT,))


@contextmanager
def allowed() -> Iterator[None]:
    global _allowed
    _allowed = True
    try:
        yield
    finally:
        _allowed = False


@contextmanager
def deferred() -> Iterator[None]:
    """Hold an interrupt until the block ends, so that a frame is never cut in two."""
    global _allowed
    if not _allowed or threading.current_thread() is not threading.main_thread():
        yield
        return
    _allowed, before = False, _arrived
    try:
        yield
    finally:
        _allowed = True
    if _arrived and not before:
        raise KeyboardInterrupt


def _handle(*_: object) -> None:
    global _arrived
    _arrived = True
    if _allowed:
        raise KeyboardInterrupt
