"""Reads the formats that state their columns' types, so that there is nothing to decide."""

import contextlib
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import pandas as pd

from .options import Options
from .packages import needed
from .report import Report, listed
from .source import Format, Source, damaged
from .typed_options import with_options


def read_typed(source: Source, found: Format, options: Options, report: Report) -> pd.DataFrame:
    try:
        frame = _READERS[found](source, options, report)
    except (ImportError, MemoryError):
        raise
    except Exception as error:  # each library fails in its own way
        raise damaged(source.name) from error
    return with_options(frame, found, options, report)


def _stata(source: Source, options: Options, report: Report) -> pd.DataFrame:
    with source.open() as file, warnings.catch_warnings(action="ignore"), pd.read_stata(file, iterator=True) as reader:
        # pandas refuses a file in which two codes share a label.
        labels = [list(each.values()) for each in reader.value_labels().values()]
        are_distinct = all(len(set(each)) == len(each) for each in labels)
    with source.open() as file, warnings.catch_warnings(action="ignore"):
        frame = pd.read_stata(file, convert_categoricals=are_distinct, preserve_dtypes=False)
    if not are_distinct:
        report.note("codes kept, since some share a label")
    _note_labels(frame, "pd.read_stata(path, convert_categoricals=False)", report)
    return frame


def _spss(source: Source, options: Options, report: Report) -> pd.DataFrame:
    pyreadstat = needed("pyreadstat", "Reading an SPSS file")
    with _on_disk(source) as path:
        frame, _ = pyreadstat.read_sav(
            path, apply_value_formats=True, dates_as_pandas_datetime=True, encoding=options.encoding
        )
    _note_labels(frame, "pd.read_spss(path, convert_categoricals=False)", report)
    return frame


def _note_labels(frame: pd.DataFrame, call: str, report: Report) -> None:
    if labelled := [name for name, dtype in frame.dtypes.items() if dtype == "category"]:
        report.note(f"{listed(labelled)}: codes read as their labels", fix=f"{call} keeps the codes")


def _sas(source: Source, options: Options, report: Report) -> pd.DataFrame:
    pyreadstat = needed("pyreadstat", "Reading a SAS file")
    read = pyreadstat.read_xport if source.read(6) == b"HEADER" else pyreadstat.read_sas7bdat
    with _on_disk(source) as path:
        return read(path, dates_as_pandas_datetime=True, encoding=options.encoding)[0]


def _dbase(source: Source, options: Options, report: Report) -> pd.DataFrame:
    dbfread = needed("dbfread", "Reading a dBase file")
    with _on_disk(source) as path:

        def read(encoding: str | None) -> pd.DataFrame:
            table = dbfread.DBF(path, encoding, ignore_missing_memofile=True)
            if source.size < table.header.headerlen + table.header.numrecords * table.header.recordlen:
                raise EOFError
            return pd.DataFrame(iter(table), columns=table.field_names)

        # Maps' tables are mostly UTF-8 and do not say so. Older ones name a code page, or are Windows-1252.
        for encoding in [options.encoding] if options.encoding else ["utf-8", None]:
            with contextlib.suppress(UnicodeDecodeError):
                return read(encoding)
        report.note("read as cp1252", fix="else give encoding=")
        return read("cp1252")


def _avro(source: Source, options: Options, report: Report) -> pd.DataFrame:
    with source.open() as file:
        return pd.DataFrame(needed("fastavro", "Reading an Avro file").reader(file))


@contextlib.contextmanager
def _on_disk(source: Source) -> Iterator[str]:
    if isinstance(source.content, Path):
        yield str(source.content)
        return
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(source.content)
        yield file.name


_READERS: dict[Format, Callable[[Source, Options, Report], pd.DataFrame]] = {
    Format.PARQUET: lambda source, *_: pd.read_parquet(source.for_library()),
    Format.ARROW: lambda source, *_: pd.read_feather(source.for_library()),
    Format.ORC: lambda source, *_: pd.read_orc(source.for_library()),
    Format.AVRO: _avro,
    Format.STATA: _stata,
    Format.SPSS: _spss,
    Format.SAS: _sas,
    Format.XPORT: _sas,
    Format.DBASE: _dbase,
}
