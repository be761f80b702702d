"""`cloche backup`, `restore` and `copy`."""

from pathlib import Path

import click

from cloche.cli import options
from cloche.cli.exits import Exit
from cloche.cli.terminal import say, tell
from cloche.core.settings import Settings
from cloche.core.sizes import format_size
from cloche.engine import backups

_MAX_NAMED = 20


@click.command("backup")
@click.argument("folder", type=click.Path(path_type=Path))
@options.with_settings
def backup(settings: Settings, folder: Path) -> None:
    """Copy everything, as it is at one moment, into a new FOLDER. Servers may keep running.

    The folder holds every tenant's data and the key that signs receipts, so only its owner may read it.
    """
    _report("Backed up", backups.back_up(settings, folder))


@click.command("restore")
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@options.with_settings
def restore(settings: Settings, folder: Path) -> None:
    """Bring back the backup in FOLDER, into a store that has no containers, files or conversations yet.

    The backup may come from either kind of store, and is only read.
    """
    _report("Restored", backups.restore(settings, folder))


@click.command("copy")
@click.argument("home", type=click.Path(exists=True, file_okay=False, path_type=Path), required=False)
@options.with_settings
def copy(settings: Settings, home: Path | None) -> None:
    """Copy a single machine's HOME (by default CLOCHE_HOME) into CLOCHE_DATABASE_URL and CLOCHE_BLOB_URL.

    The home stays as it is. Stop its server first, or what it does from now on is left behind.
    """
    _report("Copied", backups.copy_in(home or settings.home, settings))


def _report(verb: str, copied: backups.Copied) -> None:
    """Exits 1 when the source had lost blobs."""
    say(f"{verb} {copied.containers:,} containers and {copied.blobs:,} blobs ({format_size(copied.blob_bytes)}).")
    if copied.damaged:
        tell(f"{len(copied.damaged):,} blobs were missing or damaged at the source. All else was copied.")
        tell("\n".join(copied.damaged[:_MAX_NAMED]))
        raise SystemExit(Exit.FAILED)
