"""Copies between the store that the settings name and a home in a folder."""

import os
import shutil
import tempfile
from contextlib import closing
from pathlib import Path

from cloche.core.errors import Conflict, InvalidInput
from cloche.core.settings import Settings
from cloche.core.syncing import sync_way_to
from cloche.store.blobs.space import writing_to
from cloche.store.copying import Copied as Copied
from cloche.store.copying import copy
from cloche.store.store import Store


def back_up(settings: Settings, folder: Path) -> Copied:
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
    return copied


def restore(settings: Settings, folder: Path) -> Copied:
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
        return copy_in(Path(stand_in), settings)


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
