"""`cloche restore`."""

from pathlib import Path

import click

from cloche.cli import options
from cloche.cli.copies import report
from cloche.core.settings import Settings
from cloche.engine.backups import restore


@click.command("restore")
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@options.with_settings
def command(settings: Settings, folder: Path) -> None:
    """Bring back the backup in FOLDER, into a store that has no containers, files or conversations yet.

    The backup may come from either kind of store, and is only read.
    """
    report("Restored", restore(settings, folder))
