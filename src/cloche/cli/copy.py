"""`cloche copy`."""

from pathlib import Path

import click

from cloche.cli import options
from cloche.cli.copies import report
from cloche.core.settings import Settings
from cloche.engine.backups import copy_in


@click.command("copy")
@click.argument("home", type=click.Path(exists=True, file_okay=False, path_type=Path), required=False)
@options.with_settings
def command(settings: Settings, home: Path | None) -> None:
    """Copy a single machine's HOME (by default CLOCHE_HOME) into CLOCHE_DATABASE_URL and CLOCHE_BLOB_URL.

    The home stays as it is. Stop its server first, or what it does from now on is left behind.
    """
    report("Copied", copy_in(home or settings.home, settings))
