"""One sandbox's daemon as its container holds it, with the commands that the host knows to be running."""

import threading
import time
from dataclasses import dataclass, field

from cloche.core.executions import Execution, Status
from cloche.sandbox.daemon import Daemon

# A sandbox is not frozen between the calls of one burst, as it would be if no cell had opened a session.
_LINGER_S = 30


@dataclass
class Run:
    """A command from its start until it is in the history. `stopped` says why the host killed it, if it did."""

    pid: int = 0
    stopped: Status | None = None
    has_ended: bool = False
    execution: Execution | None = None
    settled: threading.Event = field(default_factory=threading.Event)


class Attended:
    def __init__(self, daemon: Daemon) -> None:
        self.daemon = daemon
        self.runs: dict[str, Run] = {}
        self.lock = threading.Lock()
        """Over `runs`."""
        self.recording = threading.Lock()
        """Commands that have ended wait for the container one at a time, so that they leave room in its queue."""
        self.asked_at = 0.0

    @property
    def running(self) -> list[Run]:
        return [run for run in list(self.runs.values()) if not run.has_ended]

    @property
    def is_in_use(self) -> bool:
        return bool(self.running) or time.monotonic() - self.asked_at < _LINGER_S
