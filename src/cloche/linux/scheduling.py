"""What the kernel says that a process is doing."""

from contextlib import suppress


def is_asleep(pid: int) -> bool:
    """Waiting for something that it asked for: not for a processor or a disk, and not stopped."""
    with suppress(OSError), open(f"/proc/{pid}/stat", "rb") as file:
        return file.read().rpartition(b") ")[2].startswith(b"S")
    return False
