"""What a tier must supply for a `Sandbox`: a running guest, and control over it."""

from typing import Protocol

from cloche.linux.pipes import Arrival, Piece
from cloche.sandbox.interface import Usage, Workspace

CROWDED = 1.9
"""The standby's allowance lets variables creep toward twice the memory limit. Past this multiple, no cell fits."""


class Wires(Protocol):
    """The interpreter's channel and output. `Ended` is raised once it has ended and its frames have all been read."""

    arrivals: list[Arrival]
    """The guest's connections, for the caller to take."""

    def write(self, data: memoryview) -> int:
        """To the channel. Returns how much was taken, which may be nothing."""

    def read(self, timeout_s: float, *, output: bool, writing: bool = False, accepting: bool = False) -> list[Piece]:
        """Wait for frames, or for room to write if `writing`, and for output and `arrivals` if asked."""

    def rest_of_output(self) -> list[Piece]:
        """At least all that was written before the last frame that has been read."""

    def discard_frames(self) -> None: ...

    def wait_for_death(self, timeout_s: float) -> bool: ...


class Enclosure(Protocol):
    """An isolated place where `cloche.guest.interpreter` is serving."""

    @property
    def wires(self) -> Wires: ...

    @property
    def workspace(self) -> Workspace: ...

    def set_memory_limit(self, limit_bytes: int) -> None: ...

    def open_proxy_port(self) -> None:
        """Listen on the sandbox's loopback. Call it before any user code has run."""

    def open_terminals(self) -> None:
        """Give it pseudo-terminals of its own, if it has none."""

    def make_room(self) -> None:
        """Before work starts: raise the memory limit by what the standby holds, which is not the user's."""

    def police(self) -> None:
        """Called many times a second while a cell runs, for limits that the kernel cannot keep alone."""

    def memory_kills(self) -> int:
        """How many processes have been killed for memory so far."""

    def was_over_its_memory(self) -> bool:
        """Whether a process was killed for this enclosure's own limit, as opposed to the machine's."""

    def is_gone(self) -> bool:
        """Whether the enclosure itself has been ended, and not only the interpreter in it."""

    def is_asleep(self) -> bool:
        """Whether the interpreter is waiting for something that it asked for, as opposed to a processor or a disk."""

    def is_crowded(self) -> bool:
        """Whether the variables alone leave no room to run another cell."""

    def interrupt(self) -> None:
        """Send the interpreter SIGINT."""

    def kill(self) -> None:
        """Kill the interpreter, and leave its standby."""

    def exit_status(self) -> int | None:
        """How the interpreter ended, as `subprocess` gives it, where that can be known."""

    def promote_standby(self, timeout_s: float) -> bool:
        """Have the standby become the interpreter. False when there is none."""

    def freeze(self) -> None: ...

    def thaw(self) -> None: ...

    def set_cpu_share(self, share: float) -> None: ...

    def usage(self) -> Usage: ...

    def cpu_s(self) -> float:
        """As in `usage`, but of this moment, which may take a question to the guest."""

    def close(self) -> None: ...
