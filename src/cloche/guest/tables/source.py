"""Finds out what a file really is, whatever its name says, and unpacks it if it is compressed."""

import bz2
import difflib
import gzip
import io
import lzma
import os
import re
import struct
import tempfile
import zipfile
import zlib
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa

from .packages import needed
from .report import Report, TableError, listed

# The default disk limit. The sandbox's memory limit is the real bound; this makes a bomb fail with a reason.
MAX_UNPACKED_BYTES = 2 << 30
OLE = b"\xd0\xcf\x11\xe0"


class Format(StrEnum):
    TEXT = "text"
    WORKBOOK = "a workbook"
    PARQUET = "Parquet"
    ARROW = "Arrow"
    ORC = "ORC"
    AVRO = "Avro"
    STATA = "Stata"
    SPSS = "SPSS"
    SAS = "SAS"
    XPORT = "SAS transport"
    DBASE = "dBase"


_SUFFIXES = {
    Format.TEXT: (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson"),
    Format.WORKBOOK: (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    Format.PARQUET: (".parquet",),
    Format.ARROW: (".arrow", ".feather"),
    Format.ORC: (".orc",),
    Format.AVRO: (".avro",),
    Format.STATA: (".dta",),
    Format.SPSS: (".sav", ".zsav"),
    Format.SAS: (".sas7bdat",),
    Format.XPORT: (".xpt",),
    Format.DBASE: (".dbf",),
}
_STARTS = {
    Format.WORKBOOK: rb"PK\x03\x04|" + OLE,
    Format.PARQUET: rb"PAR1[\x15\x19]",
    Format.ARROW: rb"ARROW1\0",
    Format.ORC: rb"ORC.{0,60}[\0-\x08]",
    Format.AVRO: rb"Obj\x01",
    Format.STATA: rb"<stata_dta>|[oqrs][\x01\x02]\x01",
    Format.SPSS: rb"\$FL[23]@",
    Format.SAS: rb"\0{12}\xc2\xea\x81\x60",
    Format.XPORT: rb"HEADER RECORD\*{7}LIB",
    Format.DBASE: rb"[\x03\x04\x30-\x32\x83\x8b\xf5].[\x01-\x0c][\x01-\x1f].{12}\0{4}",
}
TABLE_SUFFIXES = tuple(suffix for suffixes in _SUFFIXES.values() for suffix in suffixes)
_UNPACKERS: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd": lambda file: pa.CompressedInputStream(file, "zstd"),
}
_NO_TABLES = {
    b"%PDF-": "a PDF; use read_text(path), or pdfplumber.open(path).pages[0].extract_tables()",
    b"\x89PNG": "a PNG image; read_text(path) reads its words",
    b"\xff\xd8\xff": "a JPEG image; read_text(path) reads its words",
    b"GIF89a": "a GIF image",
    b"SQLite format 3": "an SQLite database; use pd.read_sql(query, sqlite3.connect(path))",
    b"\x89HDF\r\n": "an HDF5 or NetCDF file; use h5py.File(path) or xarray.open_dataset(path)",
    b"CDF\x01": "a NetCDF file; use xarray.open_dataset(path)",
    b"CDF\x02": "a NetCDF file; use xarray.open_dataset(path)",
    b"MATLAB 5.0 MAT": "a MATLAB file; use scipy.io.loadmat(path)",
    b"MATLAB 7.3 MAT": "a MATLAB file; use h5py.File(path)",
    b"\0\0\x27\x0a": "a shapefile; use geopandas.read_file(path)",
    b"{\\rtf": "an RTF document; use read_text(path)",
    b"\x93NUMPY": "a NumPy array; use np.load(path)",
}
_DOCUMENTS = {
    "word/document.xml": "a Word document; docx.Document(path).tables holds its tables",
    "ppt/presentation.xml": "a PowerPoint presentation; open it with pptx.Presentation(path)",
}


@dataclass(frozen=True)
class Source:
    """A file on disk, or bytes in memory."""

    name: str
    content: Path | bytes
    is_calculated: bool = False
    """Whether a workbook's formulas were already calculated, so that reading another sheet does not repeat that."""

    @property
    def size(self) -> int:
        return len(self.content) if isinstance(self.content, bytes) else self.content.stat().st_size

    @property
    def suffix(self) -> str:
        return Path(self.name).suffix.lower()

    def open(self) -> BinaryIO:
        return io.BytesIO(self.content) if isinstance(self.content, bytes) else self.content.open("rb")

    def read(self, count: int = -1) -> bytes:
        with self.open() as file:
            return file.read(count)

    def for_library(self) -> str | BinaryIO:
        """A path where there is one: pandas reads only paths in parallel."""
        return self.open() if isinstance(self.content, bytes) else str(self.content)


def locate(path: Any) -> Source:
    if hasattr(path, "read"):
        content = path.read()
        name = os.path.basename(str(getattr(path, "name", "the file")))
        return Source(name, content.encode() if isinstance(content, str) else content)
    if str(path).lower().startswith(("http://", "https://")) and "https_proxy" in os.environ:
        from urllib import parse, request

        with request.urlopen(str(path)) as reply:
            return Source(os.path.basename(parse.urlsplit(reply.url).path) or "the reply", reply.read())
    if "://" in str(path):
        raise TableError(f"{path} is an address, and there is no network here. Upload the file instead.")
    file = Path(path).expanduser()
    if file.is_dir():
        raise IsADirectoryError(f"{file} is a folder. It holds: {listed(sorted(os.listdir(file)), 10) or 'nothing'}.")
    if not file.exists():
        folder = file.parent if file.parent.is_dir() else Path.cwd()
        names = difflib.get_close_matches(file.name, os.listdir(folder), n=5, cutoff=0)
        there = ", ".join(repr(str(folder / name)) for name in names) or "none"
        raise FileNotFoundError(f"There is no file {str(file)!r}. The nearest files are: {there}.")
    return Source(file.name, file)


def identify(source: Source, report: Report) -> tuple[Source, Format]:
    source = unpacked(source, report)
    start = source.read(64)
    if not start:
        raise TableError(f"{source.name} is empty (0 bytes). Export or upload it again.")
    for magic, what in _NO_TABLES.items():
        if start.startswith(magic):
            raise TableError(f"{source.name} is not a table: it is {what}.")
    if start[8:12] == b"DUCK" and b"\0" in start:
        raise TableError(f"{source.name} is not a table: it is a DuckDB database; use duckdb.connect(path, True).")
    found = next((form for form, magic in _STARTS.items() if re.match(magic, start, re.DOTALL)), Format.TEXT)
    if source.suffix in TABLE_SUFFIXES and source.suffix not in _SUFFIXES[found]:
        report.note(f"mislabelled: it is {found}, not {source.suffix}")
    return source, found


def unpacked(source: Source, report: Report) -> Source:
    start = source.read(8)
    try:
        for magic, unpack in _UNPACKERS.items():
            if re.match(magic, start):
                with source.open() as packed, unpack(packed) as file:
                    return Source(Path(source.name).stem, _bounded(file, source.name))
        if start.startswith(b"7z\xbc\xaf\x27\x1c"):
            return _from_7z(source, report)
        if start.startswith(b"PK\x03\x04"):
            with source.open() as packed, zipfile.ZipFile(packed) as archive:
                return _only_member(source, archive, report)
    except (EOFError, zipfile.BadZipFile, OSError, lzma.LZMAError, zlib.error) as error:
        if getattr(error, "errno", None):  # the fault is not in the content
            raise
        raise damaged(source.name) from None
    return source


def _only_member(source: Source, archive: zipfile.ZipFile, report: Report) -> Source:
    names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX/")]
    for marker, what in _DOCUMENTS.items():
        if marker in names:
            raise TableError(f"{source.name} is not a table: it is {what}.")
    if "META-INF/manifest.xml" in names and b"encryption-data" in archive.read("META-INF/manifest.xml"):
        raise encrypted(source.name)
    if "content.xml" in names or any(name.startswith("xl/") for name in names):
        return source
    if any(name.lower().endswith(".shp") for name in names):
        report.note("the shapes were left out", fix="geopandas.read_file(path) reads them too")
    tables = _tables_among(names)
    if len(tables) != 1:
        raise TableError(
            f"{source.name} is a ZIP archive of {listed(names) or 'nothing'}. "
            "Read one member with read_table(zipfile.ZipFile(path).open(member))."
        )
    if archive.getinfo(tables[0]).flag_bits & 1:
        raise encrypted(source.name)
    report.note(f"read {tables[0]} from the archive")
    with archive.open(tables[0]) as file:
        return Source(Path(tables[0]).name, _bounded(file, source.name))


def _from_7z(source: Source, report: Report) -> Source:
    py7zr = needed("py7zr", "Reading a 7-Zip archive")
    try:
        with source.open() as packed, py7zr.SevenZipFile(packed) as archive, tempfile.TemporaryDirectory() as folder:
            if len(tables := _tables_among(archive.getnames())) != 1:
                raise TableError(
                    f"{source.name} is a 7-Zip archive of {listed(archive.getnames()) or 'nothing'}. "
                    "Unpack it with py7zr.SevenZipFile(path).extractall(folder)."
                )
            archive.extract(folder, tables)
            report.note(f"read {tables[0]} from the archive")
            with Path(folder, tables[0]).open("rb") as file:
                return Source(Path(tables[0]).name, _bounded(file, source.name))
    except py7zr.PasswordRequired:
        raise encrypted(source.name) from None
    except (py7zr.exceptions.ArchiveError, struct.error):
        raise damaged(source.name) from None


def _tables_among(names: list[str]) -> list[str]:
    """A .txt member counts only when there is no other table, because it is usually a README."""
    tables = [name for name in names if name.lower().endswith(TABLE_SUFFIXES)]
    return [name for name in tables if not name.lower().endswith(".txt")] or tables


def _bounded(file: Any, name: str) -> bytes:
    content = io.BytesIO()
    while chunk := file.read(1 << 20):
        content.write(chunk)
        if content.tell() > MAX_UNPACKED_BYTES:
            raise TableError(f"{name} unpacks to more than 2 GiB. Read it in parts: pd.read_csv(path, chunksize=...).")
    return content.getvalue()


def damaged(name: str) -> TableError:
    return TableError(f"{name} is truncated or damaged: part of it is missing. Export or upload it again.")


def encrypted(name: str) -> TableError:
    return TableError(f"{name} is encrypted. Save a copy without the password and upload that.")
