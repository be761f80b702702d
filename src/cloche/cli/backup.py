"""`cloche backup`."""

from pathlib import Path

import click

from cloche.cli import options
from cloche.cli.copies import report
from cloche.core.settings import Settings
from cloche.engine.backups import back_up


@click.command("backup")
@click.argument("folder", type=click.Path(path_type=Path))
@options.with_settings
def command(settings: Settings, folder: Path) -> None:
    """Copy everything, as it is at one moment, into a new FOLDER. Servers may keep running.

    The folder holds every tenant's data and the key that signs receipts, so only its owner may read it.
    """
    report("Backed up", back_up(settings, folder))
