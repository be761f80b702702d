"""Reads a large, regular file with pandas' parser, and checks what the first rows suggested against all of it.

pandas pads short rows and drops leading zeros in silence. Both show in counts: the file's bytes must hold exactly the
separators, and exactly the zeros that start a number, that the parsed table accounts for.
"""

import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from .columns import texts_of
from .dialect import Dialect
from .numbers import decimal_shown_by, is_plain
from .options import Options
from .source import Source
from .text import MISSING, buffers

_BLOCK_BYTES = 1 << 18  # stays in the processor's cache through the passes over it
_ZERO, _COMMA = ord("0"), ord(",")


def read(source: Source, dialect: Dialect, start: int, sample: list[list[str]], options: Options) -> Any:
    """The cells from row `start` on, or None when the file needs reading record by record."""
    if dialect.sep == " " or not dialect.sep.isascii():
        return None
    columns = list(zip(*sample, strict=True))
    by_text = options.dtype is not None or options.na_values is not None or options.decimal == ","
    numeric = [] if by_text else _plain_numbers(columns, dialect)
    try:
        cells = _parse(source, dialect, start, len(columns), numeric)
        if not _is_regular(cells, source, dialect, start, any("\n" in cell for row in sample for cell in row)):
            return None
        if suspects := _suspects(cells, numeric, columns, source, dialect, start):
            cells[suspects] = _parse(source, dialect, start, len(columns), [], suspects)
    except (pd.errors.ParserError, pd.errors.ParserWarning, OverflowError):
        return None
    cells.index = pd.RangeIndex(start, start + len(cells))
    return cells


def _plain_numbers(columns: list[tuple[str, ...]], dialect: Dialect) -> list[int]:
    """The columns that pandas can be left to parse: plain numbers, where a point can only be a decimal point."""
    plain = [
        position
        for position, cells in enumerate(columns)
        if any(cells) and all(is_plain(cell) or not cell or cell in MISSING for cell in cells)
        if not any(cell[:1] == "0" and cell[1:2].isdigit() for cell in cells)
    ]
    others = (cell for position, cells in enumerate(columns) if position not in plain for cell in cells[:20])
    if dialect.sep != ";" and "," not in decimal_shown_by(others):
        return plain
    return [at for at in plain if decimal_shown_by(columns[at]) or not any("." in cell for cell in columns[at])]


def _parse(
    source: Source, dialect: Dialect, start: int, width: int, numeric: list[int], only: list[int] | None = None
) -> pd.DataFrame:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        warnings.simplefilter("error", pd.errors.ParserWarning)
        return pd.read_csv(
            source.for_library(),
            sep=dialect.sep,
            quotechar=dialect.quote,
            escapechar=dialect.escape,
            skipinitialspace=True,
            compression=None,
            header=None,
            skiprows=start,
            usecols=only,
            dtype=dict.fromkeys(set(range(width)) - set(numeric), "str"),
            keep_default_na=False,
            na_values={position: [""] for position in range(width)} | {at: ["", *MISSING] for at in numeric},
        )


def _is_regular(cells: pd.DataFrame, source: Source, dialect: Dialect, start: int, multiline: bool) -> bool:
    # A line break in a value, where the first rows had none, may be a stray quote that swallowed rows.
    if not multiline and any(data.min() <= 13 and np.isin(data, (10, 13)).any() for _, data in _text_buffers(cells)):
        return False
    if not cells.iloc[:, -1].hasnans:
        return True

    def separators(data: Any) -> int:
        return int(np.count_nonzero(data == ord(dialect.sep)))

    inside = sum(separators(data) for _, data in _text_buffers(cells))
    in_file = _count(source, dialect, start, lambda block: separators(block[2:]))
    return in_file == len(cells) * (len(cells.columns) - 1) + inside


def _suspects(
    cells: pd.DataFrame, numeric: list[int], sample: list[tuple[str, ...]], source: Source, dialect: Dialect, start: int
) -> list[int]:
    """The columns of numbers that must be read again as text."""
    suspects, whole = [], []
    for position in numeric:
        values = cells[position].to_numpy()
        if values.dtype.kind not in "if":
            suspects.append(position)
        elif not any("." in cell or "e" in cell.lower() for cell in sample[position]):
            too_long = np.fmax.reduce(values) >= 10**15
            pointed = values.dtype.kind == "f" and dialect.sep == ";" and (np.trunc(values) < values).any()
            phones = any(cell.startswith("+") for cell in sample[position])
            (suspects if too_long or pointed or phones else whole).append(position)
    if whole and (in_file := _count(source, dialect, start, lambda block: _leading_zeros(block, dialect))):
        in_text = 0
        for bounds, data in _text_buffers(cells):
            starts = bounds[:-1][np.diff(bounds) > 1]
            starts = starts[data[starts] == _ZERO]
            in_text += _leading_zeros(data, dialect) + int(np.count_nonzero(data[starts + 1] - _ZERO < 10))
        if in_file != in_text:
            return numeric
    return suspects


def _leading_zeros(data: Any, dialect: Dialect) -> int:
    """Zeros between a digit and what can precede a field: a separator, a quote, a space or a line end."""
    found = data[:-2] <= _COMMA
    if ord(dialect.sep) > _COMMA:
        found |= data[:-2] == ord(dialect.sep)
    found &= data[1:-1] == _ZERO
    found &= data[2:] - _ZERO < 10
    return int(np.count_nonzero(found))


def _text_buffers(cells: pd.DataFrame) -> Iterator[tuple[Any, Any]]:
    for _, column in cells.items():
        if column.dtype == "str":
            yield from buffers(texts_of(column))


def _count(source: Source, dialect: Dialect, start: int, count: Callable[[Any], int]) -> int:
    """The sum of `count` over the data's blocks. Each begins with the last two bytes of the one before."""
    block = bytearray(b"\n" * (2 + _BLOCK_BYTES))
    data, total = np.frombuffer(block, np.uint8), 0
    with source.open() as file:
        file.seek(_offset(source, dialect, start))
        while size := file.readinto(memoryview(block)[2:]):  # type: ignore[attr-defined]
            total += count(data[: size + 2])
            block[:2] = block[size : size + 2]
    return total


def _offset(source: Source, dialect: Dialect, start: int) -> int:
    """Where row `start` begins, in bytes."""
    sizes = []

    def lines() -> Iterator[str]:
        for line in source.read(1 << 20).splitlines(keepends=True):
            sizes.append(len(line))
            yield line.decode("utf-8-sig", "replace")

    for _ in zip(range(start), dialect.reader(lines()), strict=False):
        pass
    return sum(sizes) or (3 if source.read(3) == b"\xef\xbb\xbf" else 0)
