"""Picks the outline that suits a file's content, and prints it as JSON."""

import json
import warnings
import zipfile
from pathlib import Path
from typing import Any

from cloche.guest.profiles import documents, tabular
from cloche.guest.tables import TableError
from cloche.guest.tables.source import OLE, TABLE_SUFFIXES, Source

_TABLE_STARTS = (OLE, b"PAR1", b"ARROW1")
_IMAGE_STARTS = (b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"II*\0", b"MM\0*", b"RIFF")
_PACKED_SUFFIXES = (".gz", ".bz2", ".xz")


def main(path: str, rows: int) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        print(json.dumps(describe(Path(path), rows)))


def describe(path: Path, rows: int) -> dict[str, Any]:
    """With `rows` at 0, nothing that it returns quotes a cell or a sentence."""
    try:
        return _outline(path, rows)
    except TableError as error:
        return {"kind": "unreadable", "problem": str(error).replace(path.name, "The file")}
    except Exception as error:  # noqa: BLE001 - a damaged document can fail anywhere in its parser
        # The message may quote the content.
        return {"kind": "unreadable", "problem": f"The file is damaged or of an unknown kind ({type(error).__name__})."}


def _outline(path: Path, rows: int) -> dict[str, Any]:
    source = Source(path.name, path)
    start = source.read(512)
    if start.startswith(b"%PDF-"):
        return documents.pdf(path, rows)
    if start.startswith(b"PK") and zipfile.is_zipfile(path):
        return _zipped(source, path, rows)
    if start.startswith(b"SQLite format 3"):
        return documents.database(path)
    if start.startswith(b"\x93NUMPY"):
        return documents.array(path)
    if start[257:262] == b"ustar" or path.name.endswith((".tar.gz", ".tgz")):
        return documents.tar(path)
    if start.startswith(_IMAGE_STARTS) and b"\0" in start:
        return documents.image(path)
    return _table_or_text(source, path, start, rows)


def _table_or_text(source: Source, path: Path, start: bytes, rows: int) -> dict[str, Any]:
    if source.suffix == ".py":
        return documents.python(path, rows)
    if start.startswith(_TABLE_STARTS) or source.suffix in {*TABLE_SUFFIXES, *_PACKED_SUFFIXES} - {".txt"}:
        return tabular.tables(source, rows)
    if source.suffix not in (".md", ".ipynb", ".svg", ".xml", ".html", ".htm") and tabular.is_table(source):
        return tabular.tables(source, rows)
    return documents.text(path, rows)


def _zipped(source: Source, path: Path, rows: int) -> dict[str, Any]:
    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
        if "word/document.xml" in names:
            return documents.word(path, rows)
        if "ppt/presentation.xml" in names:
            return documents.slides(path, rows)
        if "content.xml" in names or any(name.startswith("xl/") for name in names):
            return tabular.tables(source, rows)
        members = [
            member
            for member in archive.infolist()
            if not member.is_dir() and not member.filename.startswith("__MACOSX/")
        ]
        return documents.archive("zip", [(member.filename, member.file_size) for member in members]) | {
            "tables": tabular.members(archive, members, rows)
        }
