"""What a tier must supply so that `driver.Driver` can make a `Sandbox` of it: a running guest, and control over it."""

from typing import Protocol

from cloche.sandbox.interface import Usage, Workspace


class Enclosure(Protocol):
    """An isolated place where `cloche.guest.interpreter` is serving. Its descriptors do not block."""

    @property
    def channel(self) -> int:
        """A stream socket that carries the guest's frames. It ends when neither interpreter nor standby is left."""

    @property
    def stdout(self) -> int:
        """All that the guest wrote before a frame can be read here by the time that frame has arrived."""

    @property
    def stderr(self) -> int: ...

    @property
    def death(self) -> int:
        """Readable once the current interpreter has ended."""

    @property
    def workspace(self) -> Workspace: ...

    def set_memory_limit(self, limit_bytes: int) -> None: ...

    def make_room(self) -> None:
        """Before work starts: raise the memory limit by what the standby holds, which is not the user's."""

    def police(self) -> None:
        """Called many times a second while a cell runs, for limits that the kernel cannot keep alone."""

    def memory_kills(self) -> int:
        """How many processes have been killed for memory so far."""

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

    def usage(self) -> Usage: ...

    def close(self) -> None: ...
