"""Makes Ctrl-C stop the work in hand without losing it."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from cloche.core.cancellation import Cancellation

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def cancelled_by_signals() -> Iterator[Cancellation]:
    """The first signal cancels, so that the container is still stored. A second one aborts."""
    cancellation = Cancellation()

    def on_signal(*_: object) -> None:
        if cancellation.cancelled:
            raise KeyboardInterrupt
        # This thread may be holding a lock that the callbacks need.
        threading.Thread(target=cancellation.cancel, daemon=True).start()

    heeded = [number for number in _SIGNALS if signal.getsignal(number) is not signal.SIG_IGN]
    before = {number: signal.signal(number, on_signal) for number in heeded}
    try:
        yield cancellation
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
