"""Turns Ctrl-C, and a callback that fails, into a cancellation. Unwinding through a running cell would lose it."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from cloche.core.cancellation import Cancellation
from cloche.core.executions import Output


@contextmanager
def cancelled_by_signals(*numbers: signal.Signals) -> Iterator[Cancellation]:
    """The first signal cancels, and a second one aborts. A signal that the program handles or ignores is left alone."""
    cancellation = Cancellation()

    def on_signal(*_: object) -> None:
        if cancellation.cancelled:
            raise KeyboardInterrupt
        # This thread may be holding a lock that the callbacks need.
        threading.Thread(target=cancellation.cancel, daemon=True).start()

    in_main = threading.current_thread() is threading.main_thread()
    untouched = (signal.SIG_DFL, signal.default_int_handler)
    heeded = [number for number in numbers if in_main and signal.getsignal(number) in untouched]
    before = {number: signal.signal(number, on_signal) for number in heeded}
    try:
        yield cancellation
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def cancelled_by_failure(
    on_output: Callable[[Output], None] | None, cancellation: Cancellation
) -> Iterator[Callable[[Output], None] | None]:
    """A callback to use in place of `on_output`. What that raises is raised when the block ends."""
    failures: list[Exception] = []

    def guarded(output: Output) -> None:
        try:
            if on_output and not failures:
                on_output(output)
        except Exception as error:  # noqa: BLE001 - raised below
            failures.append(error)
            cancellation.cancel()

    yield guarded if on_output else None
    if failures:
        raise failures[0]
