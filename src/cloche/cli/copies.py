"""What `cloche backup`, `restore` and `copy` share: a home folder as one side of a copy."""

from contextlib import closing
from pathlib import Path

from cloche.cli.exits import Exit
from cloche.cli.terminal import say, tell
from cloche.core.errors import InvalidInput
from cloche.core.settings import Settings
from cloche.core.sizes import format_size
from cloche.store.copying import Copied, copy
from cloche.store.store import Store

_MAX_NAMED = 20


def copy_in(home: Path, settings: Settings) -> Copied:
    """From the home or backup in a folder, into the store that the settings name."""
    if not (home / "cloche.db").is_file():
        raise InvalidInput(f"{home} has no cloche.db, so it is neither a home nor a backup.")
    if home.resolve() == settings.home.resolve() and not (settings.database_url and settings.blob_url):
        raise InvalidInput(
            f"{home} would be copied onto itself. Set both CLOCHE_DATABASE_URL and CLOCHE_BLOB_URL, "
            "or another CLOCHE_HOME."
        )
    with closing(Store(Settings(home=home.absolute()))) as source, closing(Store(settings)) as target:
        return copy(source, target)


def report(verb: str, copied: Copied) -> None:
    """Exits 1 when the source had lost blobs."""
    say(f"{verb} {copied.containers:,} containers and {copied.blobs:,} blobs ({format_size(copied.blob_bytes)}).")
    if copied.damaged:
        tell(f"{len(copied.damaged):,} blobs were missing or damaged at the source. All else was copied.")
        tell("\n".join(copied.damaged[:_MAX_NAMED]))
        raise SystemExit(Exit.FAILED)
