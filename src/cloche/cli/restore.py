"""`cloche restore`."""

import shutil
import tempfile
from pathlib import Path

import click

from cloche.cli import options
from cloche.cli.copies import copy_in, report
from cloche.core.errors import InvalidInput
from cloche.core.settings import Settings
from cloche.store.blobs.space import writing_to


@click.command("restore")
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@options.with_settings
def command(settings: Settings, folder: Path) -> None:
    """Bring back the backup in FOLDER, into a store that has no containers, files or conversations yet.

    The backup may come from either kind of store, and is only read.
    """
    if not ((folder / "cloche.db").is_file() and (folder / "blobs").is_dir()):
        raise InvalidInput(f"{folder} lacks cloche.db or blobs, so it is not a backup. `cloche backup` makes one.")
    with writing_to(settings.home):
        settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        workroom = tempfile.TemporaryDirectory(prefix="restoring-", dir=settings.home)
    # Opening a store writes to it, and may migrate it, so what is opened is a stand-in.
    with workroom as stand_in:
        with writing_to(settings.home):
            for file in folder.glob("cloche.db*"):
                shutil.copyfile(file, Path(stand_in, file.name))
            Path(stand_in, "blobs").symlink_to(folder.absolute() / "blobs")
        copied = copy_in(Path(stand_in), settings)
    report("Restored", copied)
