"""The text inside the binary formats that may be uploaded. Each library loads only when a file needs it."""

import contextlib
import io
from collections.abc import Iterator
from typing import IO, Any

_ARROW_STREAM = b"\xff\xff\xff\xff"


def _signed(rows: Any) -> Iterator[str]:
    return (cell for row in rows for cell in row if isinstance(cell, str) and "=" in cell)


def _old_workbook(file: IO[bytes]) -> Iterator[str]:
    from python_calamine import CalamineError, CalamineWorkbook

    with contextlib.suppress(CalamineError):  # Office embeds other things than workbooks in the same wrapping
        book = CalamineWorkbook.from_filelike(io.BytesIO(file.read()))
        for name in book.sheet_names:
            yield from _signed(book.get_sheet_by_name(name).to_python())


def _batches(batches: Any) -> Iterator[str]:
    for batch in batches:
        yield from batch.schema.names
        yield from (text for column in batch.columns for text in _column(column))


def _column(values: Any) -> Iterator[str]:
    import pyarrow as pa
    import pyarrow.compute as pc

    if pa.types.is_dictionary(values.type):
        yield from _column(values.dictionary)
    elif pa.types.is_struct(values.type):
        yield from (text for field in values.flatten() for text in _column(field))
    elif pa.types.is_nested(values.type):
        yield from _column(values.values)
    elif values.type in (pa.string(), pa.large_string(), pa.string_view()):
        texts = values.cast(pa.large_string())
        yield from texts.filter(pc.match_substring(texts, "=")).unique().to_pylist()


def _parquet(file: IO[bytes]) -> Iterator[str]:
    import pyarrow.parquet as pq

    # With no threads, which would make the next rollback inexact.
    return _batches(pq.ParquetFile(file, pre_buffer=False).iter_batches(use_threads=False))


def _arrow(file: IO[bytes]) -> Iterator[str]:
    import pyarrow as pa

    options = pa.ipc.IpcReadOptions(use_threads=False)
    is_stream = file.read(4) == _ARROW_STREAM
    file.seek(0)
    if is_stream:
        return _batches(pa.ipc.open_stream(file, options=options))
    reader = pa.ipc.open_file(file, options=options)
    return _batches(map(reader.get_batch, range(reader.num_record_batches)))


def _database(file: IO[bytes]) -> Iterator[str]:
    import sqlite3

    content = bytearray(file.read())
    content[18:20] = b"\1\1"  # a database in memory cannot be in WAL mode
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        database.deserialize(content)
        database.text_factory = lambda text: text.decode(errors="replace")
        for (table,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage").fetchall():
            rows = database.execute('SELECT * FROM "{}"'.format(table.replace('"', '""')))
            yield from _signed([[column[0] for column in rows.description]])
            yield from _signed(rows)


def _array(file: IO[bytes]) -> Iterator[str]:
    import numpy as np

    values = np.load(file)
    fields = [values[name] for name in values.dtype.names] if values.dtype.names else [values]
    texts = (np.char.decode(field, "latin-1") if field.dtype.kind == "S" else field for field in fields)
    return _signed(field.flat for field in texts if field.dtype.kind == "U")


def _pdf(file: IO[bytes]) -> Iterator[str]:
    import pypdfium2

    with contextlib.closing(pypdfium2.PdfDocument(file.read())) as document:
        yield from (page.get_textpage().get_text_bounded() for page in document)


READERS = {
    b"\xd0\xcf\x11\xe0": _old_workbook,
    b"PAR1\x15": _parquet,
    b"ARROW1\0": _arrow,
    _ARROW_STREAM: _arrow,
    b"SQLite format 3\0": _database,
    b"\x93NUMPY": _array,
    b"%PDF-": _pdf,
}
"""By a file's first bytes. A reader may leave out values that hold no "="."""
