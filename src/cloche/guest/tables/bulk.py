"""Reads a large, regular file with Arrow's parser, which refuses ragged rows and leaves each cell as written."""

from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from .columns import series_of
from .dialect import Dialect
from .numbers import decimal_shown_by, has_telling_zeros, is_plain, looks_like_code, may_be_grouped
from .options import Options
from .source import Source
from .text import MISSING, Texts, among, any_match, blanked, buffers

_MAX_EXACT_DIGITS = 15


def read(source: Source, dialect: Dialect, start: int, sample: list[list[str]], options: Options) -> Any:
    """The cells from row `start` on, or None when the file needs reading record by record."""
    if dialect.sep == " " or not dialect.sep.isascii():
        return None
    first = list(zip(*sample, strict=True))
    try:
        columns = _parsed(source, dialect, start, len(first))
    except pa.ArrowInvalid:
        return None  # ragged rows, or bytes that are not UTF-8
    if any(_is_misquoted(texts, dialect, cells) for texts, cells in zip(columns, first, strict=True)):
        return None
    if _ends_inside_quotes(source, columns[-1], dialect.quote):
        return None
    by_text = options.dtype is not None or options.na_values is not None or options.decimal == ","
    numeric, mixed = [] if by_text else _plain_numbers(first, dialect), 0
    for position in numeric:
        try:
            columns[position] = _numbers(columns[position], first[position])
        except pa.ArrowInvalid:
            mixed += 1
    if mixed == len(numeric) > 1:
        return None  # perhaps another table's header, which shows only by the blank line above it
    cells = pd.DataFrame({position: series_of(columns.pop(0)) for position in range(len(columns))}, copy=False)
    return cells.set_axis(pd.RangeIndex(start, start + len(cells)))


def _parsed(source: Source, dialect: Dialect, start: int, width: int) -> list[Texts]:
    names = [str(position) for position in range(width)]
    # Arrow's workers and its watcher for signals never end, and a rollback is only exact without threads.
    reading = pa.csv.ReadOptions(use_threads=False, column_names=names, skip_rows_after_names=start)
    parsing = pa.csv.ParseOptions(
        delimiter=dialect.sep, quote_char=dialect.quote, escape_char=dialect.escape or False, newlines_in_values=True
    )
    types = dict.fromkeys(names, pa.large_string())
    converting = pa.csv.ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True)
    pa.enable_signal_handlers(False)
    try:
        with source.open() as file:
            return [*map(_unpadded, pa.csv.read_csv(file, reading, parsing, converting).columns)]
    finally:
        pa.enable_signal_handlers(True)


def _has_byte_up_to(texts: Texts, highest: str) -> bool:
    return any(data.min() <= ord(highest) for _, data in buffers(texts))


def _unpadded(texts: Texts) -> Texts:
    """Without the spaces after a separator, as when it is read record by record."""
    if _has_byte_up_to(texts, " ") and pc.any(pc.starts_with(texts, " ")).as_py():
        texts = pc.ascii_ltrim(texts, " ")
        return blanked(texts, pc.equal(texts, ""))
    return texts


def _is_misquoted(texts: Texts, dialect: Dialect, first: tuple[str, ...]) -> bool:
    """Arrow honours no quote after a space, and a stray quote makes it swallow the lines that follow."""
    if not _has_byte_up_to(texts, dialect.quote):
        return False
    if pc.any(pc.starts_with(texts, dialect.quote)).as_py() and not any(cell[:1] == dialect.quote for cell in first):
        return True
    return _has_byte_up_to(texts, "\r") and not any("\n" in cell for cell in first) and any_match(texts, "[\r\n]")


def _ends_inside_quotes(source: Source, last: Texts, quote: str) -> bool:
    """Arrow closes a quotation at the end of a truncated file, and says nothing."""
    ending = (quote + (last[-1].as_py() or "").replace(quote, 2 * quote)).encode()
    with source.open() as file:
        file.seek(max(0, source.size - len(ending)))
        return file.read() == ending


def _plain_numbers(columns: list[tuple[str, ...]], dialect: Dialect) -> list[int]:
    """The columns that need no interpreting: plain numbers, where a point can only be a decimal point."""
    plain = [
        position
        for position, cells in enumerate(columns)
        if any(cells) and all(is_plain(cell) or not cell or cell in MISSING for cell in cells)
        if not any(map(looks_like_code, cells)) and not has_telling_zeros(cells)
    ]
    others = (cell for position in set(range(len(columns))).difference(plain) for cell in columns[position][:20])
    grouped = any(may_be_grouped(pa.array(columns[at])) for at in plain)
    if dialect.sep != ";" and "," not in decimal_shown_by(others) and not grouped:
        return plain
    return [at for at in plain if decimal_shown_by(columns[at]) or not any("." in cell for cell in columns[at])]


def _numbers(texts: Texts, first: tuple[str, ...]) -> Any:
    """The text itself where there is more to decide: codes, long ids, and gaps that may belong to a footer."""
    whole = not any("." in cell or "e" in cell.lower() for cell in first)
    if whole:
        lengths = pc.binary_length(texts)
        is_code = pc.and_(pc.starts_with(texts, "0"), pc.greater(lengths, 1))
        if pc.any(is_code).as_py() or pc.max(lengths).as_py() > _MAX_EXACT_DIGITS or not texts[-1].is_valid:
            return texts
    kind = pa.int64() if whole else pa.float64()
    try:
        return texts.cast(kind)
    except pa.ArrowInvalid:
        return blanked(texts, among(texts, MISSING)).cast(kind)
