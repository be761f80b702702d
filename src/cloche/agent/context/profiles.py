"""What the model is told about a file before it writes code. A throwaway sandbox reads the file."""

import csv
import hashlib
import io
import json
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

import msgspec

from cloche.containers.service import Containers
from cloche.core.actors import Actor
from cloche.core.errors import Damaged
from cloche.core.executions import Cell, CellResult, Status
from cloche.core.files import WORKSPACE
from cloche.core.retention import DAY_S
from cloche.store.blobs.collection import PROFILE_KIND
from cloche.store.store import Store

TIMEOUT_S = 20
MAX_REPLY_CHARS = 256_000
MAX_TEXT_CHARS = 8000
# Raise it when `read_table` or the guest's profiles change what they say of a file.
_VERSION = 2
_SAFE_CHARS = 1000  # a briefing cuts no profile shorter than this
_CUT = "…\nleft out: the rest of this profile, for its length"
_SHARED_KIND = "dataset_profile"
_DAMAGED = "No profile: the stored file is damaged. It must be uploaded again."
# A time-out may be the machine's fault. It is remembered for a while, or every turn would wait for it again.
_RETRY_AFTER_S = 3600
_SUFFIXES = re.compile(r"(\.[a-z0-9]{1,8}(?=\.(gz|bz2|xz|zst)$))?\.[a-z0-9]{1,8}$")
_TEXT_CALL = "text = open({path}, encoding={encoding}).read()"
_CALLS = {
    **dict.fromkeys(("pdf", "docx", "pptx", "document"), "text = read_text({path})"),
    "text": _TEXT_CALL,
    "python": _TEXT_CALL,
    "zip": "import zipfile; archive = zipfile.ZipFile({path})",
    "tar": "import tarfile; archive = tarfile.open({path})",
    "sqlite": "import sqlite3; db = sqlite3.connect({path})",
    "duckdb": "import duckdb; db = duckdb.connect({path}, read_only=True)",
    "7z": "import py7zr; archive = py7zr.SevenZipFile({path})",
    "hdf5": "import h5py; file = h5py.File({path})",
    "netcdf": "import xarray; data = xarray.open_dataset({path})",
    "matlab": "import scipy.io; data = scipy.io.loadmat({path}, simplify_cells=True)",
    "r": "import rdata; data = (rdata.read_rds if {path}.lower().endswith('.rds') else rdata.read_rda)({path})",
    "dicom": "import pydicom; scan = pydicom.dcmread({path})",
    "geo": "import geopandas; places = geopandas.read_file({path})",
    "font": "from matplotlib import font_manager; font_manager.fontManager.addfont({path})",
    "numpy": "import numpy as np; array = np.load({path})",
    "image": "from PIL import Image; image = Image.open({path})",
}


@dataclass(frozen=True)
class Profile:
    """`text` is not fenced yet, and comes from the file: treat it like any output.

    `short_text` has no sample rows: they cost a small model as much as all the rest, and it copies their figures.
    It quotes one cell of each text column, which may hold a duration or a number with a unit.
    """

    text: str
    short_text: str
    data: dict[str, Any]


@dataclass(frozen=True)
class _Column:
    name: str | int
    type: str
    missing: int
    values: tuple[str, ...]


@dataclass(frozen=True)
class _Table:
    """Unless `whole`, the counts are of the first rows only."""

    rows: int
    whole: bool
    column_count: int
    columns: tuple[_Column, ...]
    notes: tuple[str, ...]
    doubts: tuple[str, ...]
    sample: tuple[tuple[str, ...], ...]
    sheet: str | None = None
    member: str | None = None


@dataclass(frozen=True)
class _Findings:
    """`doubts` are of the sheets and members that `tables` leaves out. A problem that `may_pass` is not the file's."""

    kind: str
    summary: str = ""
    outline: tuple[str, ...] = ()
    excerpt: str = ""
    encoding: str = "utf-8"
    tables: tuple[_Table, ...] = ()
    doubts: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()
    problem: str = ""
    may_pass: bool = False


class Profiles:
    def __init__(self, store: Store, containers: Containers) -> None:
        self._store = store
        self._containers = containers

    def of(self, tenant: str, name: str, sha256: str, *, rows: int) -> Profile:
        """`name` is the file's path below /mnt/data. With `rows` at 0, no cell or sentence of it is quoted."""
        suffix = found[0] if (found := _SUFFIXES.search(name.lower())) else ""
        key = f"{sha256}:{suffix}:{rows}:{_VERSION}"
        kept = self._store.documents.get(tenant, PROFILE_KIND, key)
        if kept is None or kept.get("retry_at", float("inf")) < time.time():
            try:
                kept = self._look(tenant, f"upload{suffix}", sha256, rows)
            except Damaged:
                return profile_of({"kind": "unknown", "problem": _DAMAGED}, f"{WORKSPACE}/{name}", sha256)
            # Scoped by the hash, so that it is deleted with the content.
            with self._store.database.write() as connection:
                if self._store.blobs.lock(connection, tenant, sha256):  # or it was deleted while the sandbox looked
                    self._store.documents.put(tenant, PROFILE_KIND, key, kept, scope=sha256)
        return profile_of(kept["findings"], f"{WORKSPACE}/{name}", sha256)

    def of_shared(self, tenant: str, dataset: str, path: str, stamp: str, *, rows: int) -> Profile:
        """A file of a data set, by its whole path. `stamp` changes when it does."""
        key = hashlib.sha256(f"{path}:{stamp}:{rows}:{_VERSION}".encode()).hexdigest()
        tenant = Actor(tenant)  # a data set is the whole tenant's, so its users share the profile
        kept = self._store.documents.get(tenant, _SHARED_KIND, key)
        if kept is None or kept.get("retry_at", float("inf")) < time.time():
            kept = self._findings(self._containers.run_once(tenant, _looking_at(path, rows), {}, (dataset,)))
            self._store.documents.put(tenant, _SHARED_KIND, key, kept, expires_at=time.time() + DAY_S)
        return profile_of(kept["findings"], path, "")

    def _look(self, tenant: str, name: str, sha256: str, rows: int) -> dict[str, Any]:
        cell = _looking_at(f"{WORKSPACE}/{name}", rows)
        return self._findings(self._containers.run_once(tenant, cell, {name: sha256}))

    def _findings(self, outcome: CellResult) -> dict[str, Any]:
        # A slow last step, such as OCR, follows a plainer outline.
        if len(outcome.stdout) <= MAX_REPLY_CHARS:
            with suppress(msgspec.DecodeError):
                findings = msgspec.json.decode(outcome.stdout.rstrip().rpartition("\n")[2], type=_Findings)
                is_final = outcome.status is Status.OK and not findings.may_pass
                retry = {} if is_final else {"retry_at": time.time() + _RETRY_AFTER_S}
                return {"findings": msgspec.to_builtins(findings)} | retry
        reasons = {Status.TIMEOUT: "took too long", Status.OUT_OF_MEMORY: "took too much memory"}
        problem = f"No profile: looking at the file {reasons.get(outcome.status, 'failed')}. Read it with care."
        return {"findings": {"kind": "unknown", "problem": problem}, "retry_at": time.time() + _RETRY_AFTER_S}


def _looking_at(path: str, rows: int) -> Cell:
    return Cell(f"from cloche.guest.profiles.describe import main\nmain({path!r}, {rows})", timeout_s=TIMEOUT_S)


def profile_of(found: dict[str, Any], path: str, sha256: str) -> Profile:
    findings = msgspec.convert(found, _Findings)
    text, short_text = (_worded(findings, path, short=short) for short in (False, True))
    data = {"path": path, "sha256": sha256, "call": _call(findings, path), **asdict(findings)}
    data["tables"] = [asdict(table) | {"call": _table_call(table, path)} for table in findings.tables]
    return Profile(text, short_text, data)


def _worded(findings: _Findings, path: str, *, short: bool) -> str:
    text = "\n".join(_lines(findings, path, short=short, doubts_lead=False))
    if len(text) > _SAFE_CHARS:
        text = "\n".join(_lines(findings, path, short=short, doubts_lead=True))
    if len(text) <= MAX_TEXT_CHARS:
        return text
    return text[: MAX_TEXT_CHARS - len(_CUT)].rstrip("0123456789.,") + _CUT


def _lines(findings: _Findings, path: str, *, short: bool, doubts_lead: bool) -> Iterator[str]:
    """Calls come first and sample rows last, so that a cut loses the least. Where one may come, doubts lead."""
    if call := _call(findings, path):
        yield call
    if findings.problem:
        yield findings.problem
    if findings.summary:
        yield findings.summary + (f": {'; '.join(findings.outline)}" if findings.outline else "")
    if findings.excerpt:
        yield f"starts: {findings.excerpt}"
    yield from (f"doubt: {doubt}" for doubt in (*(_doubts(findings) if doubts_lead else ()), *findings.doubts))
    yield from (f"left out: {what}" for what in findings.left_out)
    yield from _table_lines(findings, path, short=short, with_doubts=not doubts_lead)


def _doubts(findings: _Findings) -> Iterator[str]:
    for table in findings.tables:
        place = f"sheet {table.sheet!r}: " if table.sheet else f"member {table.member!r}: " if table.member else ""
        yield from (place + doubt for doubt in table.doubts)


def _table_lines(findings: _Findings, path: str, *, short: bool, with_doubts: bool) -> Iterator[str]:
    for table in findings.tables:
        yield _table_call(table, path)
        rows = f"{table.rows} row{'' if table.rows == 1 else 's'}"
        if not (short and table.whole):
            yield rows if table.whole else f"a large file; this is of its first {rows}"
        more = table.column_count - len(table.columns)
        quoted = table.sample if short else ()
        columns = (
            _column(column, [row[at] for row in quoted if at < len(row)]) for at, column in enumerate(table.columns)
        )
        yield "columns: " + ", ".join(columns) + (f" and {more} more" if more else "")
        yield from (f"doubt: {doubt}" for doubt in table.doubts if with_doubts)
        if table.notes and not short:
            yield "read as: " + "; ".join(table.notes)
        if table.sample and not short:
            sample = io.StringIO()
            csv.writer(sample, lineterminator="\n").writerows(table.sample)
            yield "first rows:\n" + sample.getvalue().rstrip("\n")


def _column(column: _Column, cells: list[str]) -> str:
    values = f" ({'|'.join(column.values)})" if column.values else ""
    if column.type == "str" and not values and any(cells):
        values = f" like {_literal(next(filter(None, cells)))}"
    missing = f" ({column.missing} missing)" if column.missing else ""
    return f"{_literal(column.name)} {column.type}{values}{missing}"


def _call(findings: _Findings, path: str) -> str | None:
    call = _CALLS.get(findings.kind)
    return call and call.format(path=_literal(path), encoding=_literal(findings.encoding))


def _table_call(table: _Table, path: str) -> str:
    file = _literal(path) if table.member is None else f"archive.open({_literal(table.member)})"
    return f"df = read_table({file}{'' if table.sheet is None else f', sheet={_literal(table.sheet)}'})"


def _literal(value: str | int) -> str:
    """As Python source. A name comes from the file, so it must not be able to end its string or its line."""
    return json.dumps(value, ensure_ascii=False) if str(value).isprintable() else repr(value)
