"""What `cloche backup`, `restore` and `copy` say when they are done."""

from cloche.cli.exits import Exit
from cloche.cli.terminal import say, tell
from cloche.core.sizes import format_size
from cloche.engine.backups import Copied

_MAX_NAMED = 20


def report(verb: str, copied: Copied) -> None:
    """Exits 1 when the source had lost blobs."""
    say(f"{verb} {copied.containers:,} containers and {copied.blobs:,} blobs ({format_size(copied.blob_bytes)}).")
    if copied.damaged:
        tell(f"{len(copied.damaged):,} blobs were missing or damaged at the source. All else was copied.")
        tell("\n".join(copied.damaged[:_MAX_NAMED]))
        raise SystemExit(Exit.FAILED)
