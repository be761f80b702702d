"""Opens the database and the storage that the settings name, and makes sure that they belong together."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cloche.core.errors import InvalidInput, Unavailable, Unsupported
from cloche.core.extras import install_command
from cloche.core.ids import new_id
from cloche.core.settings import Settings
from cloche.store.blobs.disk import BlobStorage, DiskStorage, name_of
from cloche.store.records.documents import Documents
from cloche.store.sql.database import Database
from cloche.store.sql.schema import blobs, holds
from cloche.store.sql.sqlite import Sqlite

PAIRING_KIND = "pairing"
_PAIRING = ("", PAIRING_KIND, "storage")
_MARK = ("~cloche", "installation")


def open_database(settings: Settings) -> Database:
    if not settings.database_url:
        return Sqlite(settings.home / "cloche.db", survive_power_loss=settings.survive_power_loss)
    if not settings.database_url.startswith(("postgresql://", "postgres://")):
        raise Unsupported("CLOCHE_DATABASE_URL must begin with postgresql://. Unset it to use SQLite in CLOCHE_HOME.")
    with _needing("postgres", "CLOCHE_DATABASE_URL"):
        from cloche.store.sql.postgres import Postgres
    return Postgres(
        settings.database_url, connections=settings.database_connections, survive_power_loss=settings.survive_power_loss
    )


def open_storage(settings: Settings) -> BlobStorage:
    if not settings.blob_url:
        return DiskStorage(settings.home / "blobs", survive_power_loss=settings.survive_power_loss)
    if not settings.blob_url.startswith("s3://"):
        raise Unsupported("CLOCHE_BLOB_URL must begin with s3://. Unset it to use files in CLOCHE_HOME.")
    with _needing("s3", "CLOCHE_BLOB_URL"):
        from cloche.store.blobs.s3 import S3Storage
    return S3Storage(settings.blob_url)


@contextmanager
def _needing(extra: str, setting: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise Unavailable(f"{setting} needs {error.name or 'a driver'}. Run: {install_command(extra)}") from None


def pair(settings: Settings, database: Database, storage: BlobStorage, scratch: Path) -> None:
    """With another's storage a process would take every file for lost, and collect blobs that the other still needs.

    So once either is outside the home, both carry one random mark.
    """
    documents = Documents(database)
    pairing = documents.get(*_PAIRING)
    if pairing is None and not (settings.database_url or settings.blob_url):
        return
    storage.check()
    if pairing is None:
        found = _mark_on(storage)
        # Another node may have got this far in the meantime. Its record comes before its mark and before any blob.
        if (found or not _has_the_blobs(database, storage)) and documents.get(*_PAIRING) is None:
            raise _mismatch(settings)
        pairing = documents.update(*_PAIRING, lambda known: known or {"mark": new_id(""), "placed": False})
    found = _mark_on(storage)
    if found is None and not pairing["placed"]:
        (scratch / "mark").write_text(pairing["mark"])
        storage.put(*_MARK, scratch / "mark")
        storage.settle(_MARK[:1])
        (scratch / "mark").unlink(missing_ok=True)
    elif found != pairing["mark"]:
        raise _mismatch(settings)
    if not pairing["placed"]:
        documents.put(*_PAIRING, pairing | {"placed": True})


def _mark_on(storage: BlobStorage) -> str | None:
    try:
        with storage.open(*_MARK) as content:
            return content.read(64).decode(errors="replace")
    except FileNotFoundError:
        return None


def _has_the_blobs(database: Database, storage: BlobStorage) -> bool:
    with database.read() as connection:
        sample = connection.execute(blobs.select().join(holds).limit(5)).all()
    for row in sample:
        try:
            storage.open(row.tenant, name_of(row.sha256, row.edition)).close()
        except FileNotFoundError:
            continue
        return True
    return not sample


def _mismatch(settings: Settings) -> InvalidInput:
    storage = "at CLOCHE_BLOB_URL" if settings.blob_url else f"in {settings.home}"
    return InvalidInput(
        f"The blobs {storage} do not belong to this database. Give every node the same CLOCHE_DATABASE_URL and "
        "CLOCHE_BLOB_URL, and each installation a prefix of its own. `cloche copy` moves a home into empty ones.",
        code="stores_mismatched",
    )
