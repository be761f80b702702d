"""`cloche backup`."""

import os
import tempfile
from contextlib import closing
from pathlib import Path

import click

from cloche.cli import options
from cloche.cli.copies import report
from cloche.core.errors import Conflict, InvalidInput
from cloche.core.settings import Settings
from cloche.core.syncing import sync_way_to
from cloche.store.copying import copy
from cloche.store.store import Store


@click.command("backup")
@click.argument("folder", type=click.Path(path_type=Path))
@options.with_settings
def command(settings: Settings, folder: Path) -> None:
    """Copy everything, as it is at one moment, into a new FOLDER. Servers may keep running.

    The folder holds every tenant's data and the key that signs receipts, so only its owner may read it.
    """
    if os.path.lexists(folder):
        raise Conflict(f"{folder} already exists. Name a new folder for each backup.")
    if not settings.database_url and not (settings.home / "cloche.db").exists():
        raise InvalidInput(f"{settings.home} holds nothing to back up. Set CLOCHE_HOME or CLOCHE_DATABASE_URL.")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        workroom = tempfile.TemporaryDirectory(prefix=f"{folder.name}.partial-", dir=folder.parent)
    except OSError as error:
        raise InvalidInput(f"Cannot make {folder}: {error.strerror}.") from None
    # It gets its name only when it is whole, and on the disk.
    with workroom as partial:
        home = Path(partial, "home").absolute()
        with closing(Store(settings)) as source, closing(Store(Settings(home=home))) as target:
            copied = copy(source, target)
        home.rename(folder)
    sync_way_to(folder.parent)
    report("Backed up", copied)
